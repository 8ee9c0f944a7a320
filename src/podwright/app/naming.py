"""Finds objects by kubectl's names for them, or by their labels."""

from collections.abc import Sequence

from podwright.model.errors import PodwrightError
from podwright.model.objects.generic import GenericObject
from podwright.model.objects.kinds import group_of, kind_named
from podwright.model.objects.meta import Object, Ref
from podwright.model.objects.selectors import LabelSelector
from podwright.model.snapshot import Snapshot
from podwright.model.workload import WORKLOAD_KINDS, Workload, workloads

_PARTS = ("Pod", "ReplicaSet", "Endpoints", "EndpointSlice", "Event", "ControllerRevision")


def refs_named(names: Sequence[str], snapshot: Snapshot, namespace: str | None) -> set[Ref] | None:
    """None, which means all, if there are no names."""
    if not names:
        return None
    return {ref for name in names for ref in _objects_named(name, snapshot, namespace)}


def refs_labelled(selector: LabelSelector, snapshot: Snapshot, namespace: str | None) -> set[Ref]:
    """A workload counts by its own labels and by its pods'. Raises PodwrightError if nothing matches."""
    found = {each.ref for each in snapshot if each.kind not in _PARTS and selector.matches(each.labels)}
    found |= {
        workload.ref
        for workload in workloads(snapshot)
        if selector.matches(workload.labels) or any(selector.matches(pod.labels) for pod in workload.pods)
    }
    if not (found := {ref for ref in found if namespace in (None, "", ref.namespace)}):
        raise PodwrightError(f"nothing{_within(namespace)} has the labels {selector}")
    return found


def _objects_named(word: str, snapshot: Snapshot, namespace: str | None) -> list[Ref]:
    kind_word, _, name = word.partition("/")
    known = kind_named(kind_word)
    kinds: list[type[Object]] = [
        kind for kind in snapshot.kinds if issubclass(kind, GenericObject) and _is_called(kind, kind_word)
    ]
    kinds = kinds or ([known] if known and known not in WORKLOAD_KINDS else [])
    if not kinds:
        return [workload.ref for workload in workloads_named(word, workloads(snapshot), namespace)]
    namesakes = [each for kind in kinds for each in snapshot.all(kind) if each.name == name]
    found = [each.ref for each in namesakes if not each.namespace or namespace in (None, "", each.namespace)]
    if not found:
        raise PodwrightError(f"{word}: no such {kinds[0].__name__}{_within(namespace) if kinds[0].namespaced else ''}")
    return found


def _is_called(kind: type[Object], word: str) -> bool:
    """`certificate`, `certificates` or `certificates.cert-manager.io`. A bare word means a built-in kind, if any."""
    own, (typed, _, group) = kind.__name__.partition(".")[0].lower(), word.lower().partition(".")
    fits = group_of(kind.api).startswith(group) if group else kind_named(word) is None
    return fits and typed in (own, f"{own}s", f"{own}es", f"{own[:-1]}ies")


def _within(namespace: str | None) -> str:
    return f" in namespace {namespace}" if namespace else ""


def workloads_named(word: str, workloads: Sequence[Workload], namespace: str | None) -> list[Workload]:
    """The workloads that `deploy/web` names, or that own what `pod/web-1` names."""
    kind_word, _, name = word.partition("/")
    kind = kind_named(kind_word)
    wanted = (kind.__name__ if kind else kind_word).lower(), name
    found = [
        workload
        for workload in workloads
        if namespace in (None, "", workload.namespace)
        and any((ref.kind.lower(), ref.name) == wanted for ref in workload.refs)
    ]
    if not found:
        raise PodwrightError(f"{word}: no such workload{_within(namespace)}")
    return found
