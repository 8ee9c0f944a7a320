"""Says where one more pod of each workload could go."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from podwright.app.naming import workloads_named
from podwright.app.scheduler_config import read_profiles
from podwright.app.session import Session
from podwright.manifests.namespaces import in_namespace
from podwright.manifests.parsing.files import display_name
from podwright.manifests.reader import Reading
from podwright.model.errors import PodwrightError
from podwright.model.objects.kinds import kind_named
from podwright.model.objects.meta import Object
from podwright.model.objects.pods import Pod, PodTemplate
from podwright.model.snapshot import Snapshot
from podwright.model.workload import Workload, workloads
from podwright.placement.profile import Profile
from podwright.placement.survey import survey, with_manifests
from podwright.results.fit import PodFit


@dataclass(frozen=True)
class FitRequest:
    manifests: Sequence[str] = ()
    """The files with the workloads, and any claims, quotas or nodes that come with them."""
    names: Sequence[str] = ()
    """Workloads or pods of the cluster, such as `deploy/web`."""
    cluster: Sequence[str] = ()
    """The files that hold the cluster. Empty for the live one."""
    scheduler_config: str | None = None


def fit(session: Session, request: FitRequest) -> list[PodFit]:
    paths, names, files, target = request.manifests, request.names, request.cluster, session.target
    profiles = read_profiles(request.scheduler_config)
    # Which namespace a manifest without one is in may be up to the kubeconfig, so that is filled in afterwards.
    manifests = list(session.complete(session.read_files(paths, target.namespace or ""))) if paths else []
    if paths and not workloads(Snapshot(manifests)) and not names:
        raise PodwrightError(f"{', '.join(map(display_name, paths))}: no workload or pod to place")
    reading = _read_cluster(session, files, manifests, names)
    cluster = reading.snapshot
    manifests = [in_namespace(found, reading.namespace) for found in manifests]
    namespace = (
        target.namespace
        or cluster.coverage.namespace
        or (None if files or target.all_namespaces else reading.namespace)
    )
    with session.listener.working("Judging the nodes"):
        return fit_workloads(cluster, manifests, names, namespace, profiles)


def fit_workloads(
    cluster: Snapshot,
    manifests: Sequence[Object],
    names: Sequence[str],
    namespace: str | None,
    profiles: Sequence[Profile],
) -> list[PodFit]:
    """Each is judged alone. `namespace` is where to look for `names`."""
    everything = workloads(with_manifests(cluster, manifests))
    given = {found.ref for found in manifests}
    chosen = {workload.ref: workload for workload in everything if not given.isdisjoint(workload.refs)}
    chosen |= {workload.ref: workload for name in names for workload in _named(name, everything, namespace)}
    # The pods among the manifests are questions, and take no room from each other.
    snapshot = with_manifests(cluster, (found for found in manifests if not isinstance(found, Pod)))
    return survey(list(chosen.values()), snapshot, profiles)


def _named(word: str, everything: Sequence[Workload], namespace: str | None) -> list[Workload]:
    """`pod/web-1` asks about that very pod, which may be Pending, and not about its owner's next one."""
    owners = workloads_named(word, everything, namespace)
    kind, _, name = word.partition("/")
    if kind_named(kind) is not Pod:
        return owners
    pods = (pod for owner in owners for pod in owner.pods if pod.name == name)
    return [Workload(p.ref, p, PodTemplate(p.metadata, replace(p.spec, node_name="")), [p]) for p in pods]


def _read_cluster(session: Session, files: Sequence[str], manifests: Sequence[Object], names: Sequence[str]) -> Reading:
    """The cluster with the quotas and claims of every namespace in question."""
    target, stated = session.target, {found.namespace for found in manifests if found.namespaced}
    if not files and not names and len(stated) == 1 and "" not in stated:
        target = replace(target, namespace=min(stated))
    if not files and stated - {"", target.namespace or session.namespace}:
        target = replace(target, all_namespaces=True)
    reading = session.read(files, diagnose=False, scope=target)
    session.complete(reading)
    return reading
