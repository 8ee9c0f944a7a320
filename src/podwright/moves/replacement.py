"""Tells which new pod stands in for an old one. Kubernetes records no such link."""

from msgspec.structs import replace

from podwright.model.objects.controllers import ReplicaSet, ReplicationController, StatefulSet
from podwright.model.objects.kinds import kind_for
from podwright.model.objects.meta import OwnerReference, Ref
from podwright.model.objects.pods import Pod
from podwright.model.objects.records.move_record import MoveRecord
from podwright.model.snapshot import Snapshot
from podwright.model.workload import TEMPLATE_HASH, owner_by_hash


class ReplacementTracker:
    """Made from a Snapshot taken before the old pod was touched."""

    def __init__(self, old: Pod, snapshot: Snapshot) -> None:
        self.old = old
        self._family = family_of(old)
        self._earlier = {pod.metadata.uid for pod in self._relatives(snapshot)}
        self._chosen = self._pinned = ""

    @classmethod
    def resumed(cls, released: Pod, record: MoveRecord, snapshot: Snapshot) -> "ReplacementTracker":
        tracker = cls(as_before(released, record, snapshot), snapshot)
        made = ((pod, pod.metadata.creation_timestamp) for pod in tracker._relatives(snapshot))
        earlier = (pod for pod, moment in made if moment and moment < record.began)
        tracker._earlier = {pod.metadata.uid for pod in (released, *earlier)}
        return tracker

    def is_earlier(self, pod: Pod) -> bool:
        """Whether it existed before the move."""
        return pod.metadata.uid in self._earlier

    def pin(self, pod: Pod) -> None:
        """That pod is the replacement for as long as it lives, whoever owns it."""
        self._chosen = self._pinned = pod.metadata.uid

    def old_pod(self, snapshot: Snapshot) -> Pod | None:
        found = snapshot.get(Pod, self.old.namespace, self.old.name)
        return found if found and found.metadata.uid == self.old.metadata.uid else None

    def replacement(self, snapshot: Snapshot) -> Pod | None:
        """The first new pod of the old one's controller, for as long as it lives; then the next."""
        # Where ReplicaSets can't be read, nothing tells that a rollout has left the old one no pod to make.
        any_revision = self._family[0] == "Deployment" and not snapshot.coverage.complete(
            ReplicaSet, self.old.namespace
        )
        new = [pod for pod in self._relatives(snapshot) if not self.is_earlier(pod) and self._fits(pod)]
        new = [pod for pod in new if any_revision or pod.metadata.uid == self._pinned or self._is_sibling(pod)]
        new.sort(key=lambda pod: (pod.metadata.uid != self._chosen, pod.metadata.creation_timestamp, pod.name))
        self._chosen = new[0].metadata.uid if new else ""
        return new[0] if new else None

    def unwanted(self, snapshot: Snapshot) -> bool:
        """Whether the owner is known to want no replacement, having been deleted or scaled down meanwhile."""
        reference = self.old.controller
        kind = kind_for(reference.api_version, reference.kind) if reference else None
        if reference is None or kind is None or not snapshot.coverage.complete(kind, self.old.namespace):
            return False
        owner = snapshot.get(kind, self.old.namespace, reference.name)
        if owner is None or owner.metadata.uid != reference.uid or owner.metadata.deletion_timestamp:
            return True
        if not isinstance(owner, ReplicaSet | StatefulSet | ReplicationController):
            return False
        # The cache may not show yet that the old pod has been released.
        others = [pod for pod in self._siblings(snapshot) if pod.metadata.uid != self.old.metadata.uid]
        return owner.spec.replicas is not None and len(others) >= owner.spec.replicas

    def surplus(self, snapshot: Snapshot) -> Pod | None:
        """The pod that the ReplicaSet should delete when it gets the old one back."""
        new = [pod for pod in self._siblings(snapshot) if not self.is_earlier(pod)]
        return next((pod for pod in new if pod.metadata.uid == self._chosen), new[0] if new else None)

    def overfull(self, snapshot: Snapshot) -> bool:
        """Whether the old pod's ReplicaSet has more pods than it wants, and so is about to delete one."""
        own = self._replica_set(snapshot)
        return own is not None and len(self._siblings(snapshot)) > own.replicas

    def superseded(self, snapshot: Snapshot) -> bool:
        """Whether the old pod's ReplicaSet has gone, or its owner has a newer one."""
        if (own := self._replica_set(snapshot)) is None:
            return snapshot.coverage.complete(ReplicaSet, self.old.namespace)
        others = snapshot.in_namespace(ReplicaSet, own.namespace)
        return any(each.controller == own.controller and each.revision > own.revision for each in others)

    def _replica_set(self, snapshot: Snapshot) -> ReplicaSet | None:
        owner = self.old.controller
        return snapshot.get(ReplicaSet, self.old.namespace, owner.name) if owner else None

    def _siblings(self, snapshot: Snapshot) -> list[Pod]:
        return [pod for pod in self._relatives(snapshot) if pod.active and self._is_sibling(pod)]

    def _is_sibling(self, pod: Pod) -> bool:
        """By name, which for a ReplicaSet holds its revision, and which one that is made again has too."""
        own, other = self.old.controller, pod.controller
        return bool(own and other and (own.kind, own.name) == (other.kind, other.name))

    def _relatives(self, snapshot: Snapshot) -> list[Pod]:
        return pods_of_family(self._family, self.old.namespace, snapshot)

    def _fits(self, pod: Pod) -> bool:
        if pod.terminating or pod.status.phase == "Failed":
            return False
        if self._family[0] == "StatefulSet":
            return pod.name == self.old.name
        return self._family[0] != "DaemonSet" or pod.spec.node_name == self.old.spec.node_name


def as_before(released: Pod, record: MoveRecord, snapshot: Snapshot) -> Pod:
    """A released pod with the labels and the controller that it had."""
    labels = released.labels | record.withdrawn | ({TEMPLATE_HASH: record.hash} if record.hash else {})
    found = snapshot.get(ReplicaSet, released.namespace, record.replica_set)
    owner = OwnerReference("ReplicaSet", record.replica_set, found.metadata.uid if found else "", ReplicaSet.api, True)
    return replace(released, metadata=replace(released.metadata, labels=labels, owner_references=(owner,)))


def family_of(pod: Pod) -> tuple[str, str]:
    """The kind and name of its workload, as far as the pod itself says."""
    owner = pod.controller
    if owner is None:
        return pod.kind, pod.name
    top = owner_by_hash(pod, Ref(owner.kind, pod.namespace, owner.name))
    return top.kind, top.name


def pods_of_family(family: tuple[str, str], namespace: str, snapshot: Snapshot) -> list[Pod]:
    """Every move asks at every step, so most pods are passed over by the name of their owner alone."""
    name = family[1]
    return [
        pod
        for pod in snapshot.in_namespace(Pod, namespace)
        if (
            len(owners := pod.metadata.owner_references) != 1
            or owners[0].name.startswith(name)
            or pod.metadata.name == name
        )
        and family_of(pod) == family
    ]
