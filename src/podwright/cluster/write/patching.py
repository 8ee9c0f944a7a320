"""A live cluster, as a place to make fixes in.

Only a fix's patch is sent, never an object, and each holds only for the spec that was judged.
"""

import difflib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import yaml
from msgspec.structs import replace

from podwright.cluster.client.api import Api, ApiError, path_of
from podwright.cluster.write.edits import Tree
from podwright.cluster.write.gitops_owners import revert_warnings
from podwright.model.commands import kubectl, kubectl_name
from podwright.model.decoding.decode import Decoder
from podwright.model.errors import PodwrightError
from podwright.model.masking.objects import ObjectMasker
from podwright.model.objects.add_ons.argo_rollouts import Rollout
from podwright.model.objects.kinds import KINDS
from podwright.model.objects.meta import Object, Ref
from podwright.model.redact import MASK, redact
from podwright.model.snapshot import Snapshot
from podwright.model.workload import Workload, workloads
from podwright.results.findings import Patch
from podwright.results.patches import UnfixableError, applied, between, escape, keys_of, plain_copy, same, strings_in

_TRIES = 8
_LONGEST_REASON = 400


class Cluster:
    def __init__(self, api: Api, snapshot: Snapshot, *, writing: bool) -> None:
        """Without `writing` it only reads, so not even a dry run needs permission."""
        self._api, self._snapshot, self._writing = api, snapshot, writing
        self._unfollowed = dict(_unfollowed(workloads(snapshot)))
        self._originals: dict[Ref, Tree] = {}
        self._trials: dict[tuple[Ref, str], Tree | str] = {}
        self.failures: dict[Ref, str] = {}
        """What the API server refused or never answered, and what changed meanwhile."""
        self.unconfirmed: set[Ref] = set()
        """Those that a write without an answer may have changed."""

    def patched(self, target: Ref, patch: Patch) -> Object:
        judged: Any = self._judged(target)
        result: Object = replace(judged, spec=_spec(target, self._trial(target, patch)))
        return result

    def refusals(self, patches: Mapping[Ref, Patch]) -> dict[Ref, str]:
        return {}  # One object's patch has no bearing on another's.

    def write(self, target: Ref, patch: Patch) -> None:
        """Raises UnfixableError."""
        self._send(target, patch, self._trial(target, patch))
        self.unconfirmed.discard(target)

    def revert(self, target: Ref, patch: Patch) -> None:
        """Takes back a patch that was written, unless the template has changed again. Raises UnfixableError."""
        after, current = self._trial(target, patch), self._request(target)
        replaced = current["metadata"]["uid"] != after["metadata"]["uid"]
        if replaced or not same(current["spec"].get("template"), after["spec"].get("template")):
            raise UnfixableError("Someone else has changed it meanwhile.")
        try:
            self._call(target, _way_back(after, self._original(target)), dry_run=False)
        except PodwrightError as error:
            raise self._failure(target, error, "the undo") from None

    def undo(self, target: Ref, patch: Patch) -> str | None:
        back = json.dumps(_way_back(self._trial(target, patch), self._original(target)), separators=(",", ":"))
        return kubectl(target.namespace, "patch", kubectl_name(target), flags=["--type", "json", "-p", back])

    def warnings(self, target: Ref, patch: Patch) -> list[str]:
        before, after = self._original(target), self._trial(target, patch)
        rolls = not same(before["spec"].get("template"), after["spec"].get("template"))
        return [*revert_warnings(before["metadata"]), *(_rollout_warnings(target, after["spec"]) if rolls else ())]

    def diff(self, target: Ref, patch: Patch) -> str:
        """Of the masked spec, as YAML."""
        before, after = (
            yaml.safe_dump({"spec": _masked(tree)["spec"]}).splitlines(keepends=True)
            for tree in (self._original(target), self._trial(target, patch))
        )
        return "".join(difflib.unified_diff(before, after, f"live/{target}", f"fixed/{target}"))

    def _judged(self, target: Ref) -> Object:
        if target in self._unfollowed:
            raise UnfixableError(f"podwright can't follow {self._unfollowed[target]}; patch it with kubectl.")
        judged = self._snapshot.find(target)
        if judged is None:
            raise UnfixableError(f"{target} could not be read.")
        if target.kind in ("Pod", "Job"):
            raise UnfixableError(f"A {target.kind}'s spec can't be changed; edit its manifest and create it again.")
        return judged

    def _original(self, target: Ref) -> Tree:
        if target not in self._originals:
            judged: Any = self._judged(target)
            tree = self._request(target)
            if tree["metadata"]["uid"] != judged.metadata.uid or _spec(target, tree) != judged.spec:
                raise self._overtaken(target)
            self._originals[target] = tree
        return self._originals[target]

    def _trial(self, target: Ref, patch: Patch) -> Tree:
        """The whole object as the patch would leave it, unmasked."""
        key = target, json.dumps(patch)
        if key not in self._trials:
            try:
                self._trials[key] = self._try(target, patch)
            except UnfixableError as error:
                self._trials[key] = str(error)
        if isinstance(trial := self._trials[key], str):
            raise UnfixableError(trial)
        return trial

    def _try(self, target: Ref, patch: Patch) -> Tree:
        if MASK in json.dumps(patch):
            raise UnfixableError("The patch was made from text in which a credential is masked.")
        before = self._original(target)
        after: Tree = applied(before, patch)
        if self._writing:
            after = self._send(target, patch, None)
        if not same(_way_back(after, before), _way_back(_masked(after), _masked(before))):
            raise UnfixableError("The command to undo it would have to show a credential.")
        return after

    def _send(self, target: Ref, patch: Patch, expected: Tree | None) -> Tree:
        """A dry run, unless a result is `expected`. A status update is no reason to give up, but a new spec is."""
        original = current = self._original(target)
        for tries_left in reversed(range(_TRIES)):
            guard = {
                "op": "replace",
                "path": "/metadata/resourceVersion",
                "value": current["metadata"]["resourceVersion"],
            }
            try:
                return self._call(target, [guard, *patch], dry_run=expected is None)
            except PodwrightError as error:
                final = isinstance(error, ApiError) and error.status != 409 and error.status < 500
                if final or not tries_left:
                    raise self._failure(target, error, "the dry run" if expected is None else "the patch") from None
                conflict = isinstance(error, ApiError) and error.status == 409
                if expected and not conflict:
                    self.unconfirmed.add(target)
            current = self._request(target, "a read to see whether the patch was made" if expected else "a read")
            if current["metadata"]["uid"] != original["metadata"]["uid"]:
                raise self._overtaken(target)
            if expected and target in self.unconfirmed and same(current["spec"], expected["spec"]):
                return current  # Only the answer was lost.
            if not same(current["spec"], original["spec"]):
                raise self._overtaken(target)
        raise AssertionError("the last try returns or raises")

    def _request(self, target: Ref, what: str = "a read") -> Tree:
        try:
            tree = self._api.request("GET", _path(target), _tree)
        except PodwrightError as error:
            raise self._failure(target, error, what) from None
        return tree

    def _call(self, target: Ref, patch: Patch, *, dry_run: bool) -> Tree:
        # Strict, or a server that doesn't know a field would drop it and report success.
        query = {"fieldManager": "podwright", "fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        content_type = "application/json-patch+json"
        return self._api.request("PATCH", _path(target), _tree, query=query, body=patch, content_type=content_type)

    def _overtaken(self, target: Ref) -> UnfixableError:
        self.failures[target] = "Someone else has changed it since it was read; run again."
        return UnfixableError(self.failures[target])

    def _failure(self, target: Ref, error: PodwrightError, what: str) -> UnfixableError:
        """A refusal may quote any part of the object."""
        reason = error.reason if isinstance(error, ApiError) else str(error)
        if original := self._originals.get(target):
            hidden = set(strings_in(original["spec"])) - set(strings_in(_masked(original)["spec"]))
            for text in sorted(hidden, key=len, reverse=True):
                reason = reason.replace(text, MASK).replace(json.dumps(text)[1:-1], MASK)
        verdict = "refused" if isinstance(error, ApiError) else "did not answer"
        self.failures[target] = f"The API server {verdict} {what}: {redact(reason)[:_LONGEST_REASON]}"
        return UnfixableError(self.failures[target])


def _unfollowed(everything: Sequence[Workload]) -> Iterator[tuple[Ref, str]]:
    """The objects whose patch would start a rollout that can't be watched, each with that rollout."""
    users = Counter(ref for each in everything for ref in {each.ref, each.template_holder})
    for each in (each for each in everything if each.custom):
        if not isinstance(each.object, Rollout):
            yield each.ref, f"the rollout of a {each.kind}"
        elif users[each.template_holder] > 1:
            yield each.template_holder, "the rollouts of several workloads that share a template"


def _path(target: Ref) -> str:
    return path_of(KINDS[target.kind], target.namespace, target.name)


def _tree(text: bytes) -> Tree:
    return msgspec.json.decode(text, type=Tree)


def _masked(tree: Tree) -> Tree:
    masked: Tree = plain_copy(tree)
    ObjectMasker().mask(masked)
    return masked


def _spec(target: Ref, tree: Tree) -> Any:
    decoded: Any = Decoder().from_tree(KINDS[target.kind], plain_copy(tree))
    return decoded.spec


def _way_back(after: Tree, before: Tree) -> Patch:
    """A container that became a native sidecar is moved back, so that the patch repeats none of its text."""
    path, now, then = "", after, before
    while key := next((key for key in ("spec", "jobTemplate", "template") if key in now and key in then), None):
        path, now, then = f"{path}/{key}", now[key], then[key]
    sidecars = [container["name"] for container in now.get("initContainers", ())]
    for index, container in enumerate(then.get("containers", ())):
        if container["name"] in sidecars:
            source = f"{path}/initContainers/{sidecars.index(container['name'])}"
            move = {"op": "move", "from": source, "path": f"{path}/containers/{index}"}
            test = {"op": "test", "path": f"{source}/name", "value": container["name"]}
            return [test, move, *_way_back(applied(after, [move]), before)]
    return _guarded_difference(after, before)


def _guarded_difference(after: Tree, before: Tree) -> Patch:
    """Begins by testing the name of each container, port or the like that it addresses by position."""
    patch, tests = between(after["spec"], before["spec"], "/spec"), {}
    for step in patch:
        holder, path, keys = after, "", keys_of(step["path"])
        for key in keys[:-1] if step["op"] == "add" else keys:
            in_list, path = isinstance(holder, list), f"{path}/{escape(key)}"
            holder = holder[int(key) if in_list else key]  # type: ignore[index]
            if in_list and isinstance(holder, dict) and "name" in holder:
                tests[f"{path}/name"] = holder["name"]
    return [*({"op": "test", "path": path, "value": name} for path, name in tests.items()), *patch]


def _rollout_warnings(target: Ref, spec: Tree) -> Iterator[str]:
    strategy = (spec.get("strategy") or spec.get("updateStrategy") or {}).get("type")
    if spec.get("paused"):
        yield "Its rollout is paused, so the pods get this only when it is resumed."
    elif target.kind == "Rollout":
        yield "The update follows the Rollout's own steps. Where those wait for promotion, that is left to you."
    elif strategy == "OnDelete" or target.kind in ("ReplicaSet", "ReplicationController"):
        yield "Its pods get this only when they are deleted."
    elif spec.get("replicas") and (strategy == "Recreate" or (target.kind == "StatefulSet" and spec["replicas"] == 1)):
        yield "The patch starts a rollout that stops every pod before a new one starts."
