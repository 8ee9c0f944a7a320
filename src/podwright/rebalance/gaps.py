"""What a plan needs to read, and what it can't verify without."""

from collections.abc import Iterator

from podwright.model.descheduling.policy import Policy
from podwright.model.errors import PodwrightError
from podwright.model.objects.add_ons.argo_rollouts import ROLLOUT_HASH, Rollout
from podwright.model.objects.devices import DeviceClass
from podwright.model.objects.kinds import group_of
from podwright.model.objects.meta import Object
from podwright.model.objects.network import EndpointSlice, Ingress, Service
from podwright.model.objects.nodes import Namespace, Node, PriorityClass, RuntimeClass
from podwright.model.objects.pods import Pod
from podwright.model.objects.policies import LimitRange, PodDisruptionBudget, ResourceQuota
from podwright.model.objects.traffic.network_policies import NetworkPolicy
from podwright.model.objects.volumes import CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass
from podwright.model.snapshot import Snapshot
from podwright.rebalance.gate.owners import OWNER_KINDS
from podwright.results.plan import Unverified

_STORAGE = (PersistentVolumeClaim, PersistentVolume, StorageClass, CSINode)
_ADMISSION = (ResourceQuota, LimitRange)
KINDS_NEEDED: tuple[type[Object], ...] = (
    *(Node, Pod, Namespace, PriorityClass, RuntimeClass, Service, PodDisruptionBudget, DeviceClass),
    *OWNER_KINDS,
    *_ADMISSION,
    *_STORAGE,
)
"""Only the first two are indispensable."""
KINDS_FOR_REPLACEMENT_FIRST: tuple[type[Object], ...] = (*KINDS_NEEDED, EndpointSlice, NetworkPolicy, Ingress)
"""Such a move also waits for endpoints and load balancers, and removes no label that a NetworkPolicy needs."""


def require_whole_cluster(snapshot: Snapshot) -> None:
    for kind in (Node, Pod):
        if reason := snapshot.coverage.denied.get(kind.__name__):
            raise PodwrightError(f"a plan needs all {kind.plural}, and they could not be listed: {reason}")
    if not snapshot.has(Node) and not snapshot.coverage.complete(Node):
        raise PodwrightError("the input has no nodes; save the cluster with: podwright snapshot -A FILE")


def podless_input(snapshot: Snapshot) -> list[str]:
    """A note for an empty plan that says nothing about the cluster."""
    if snapshot.has(Pod) or snapshot.coverage.complete(Pod):
        return []
    return ["The input has no pods, so none is moved; save the cluster with: podwright snapshot -A FILE"]


def unverified(snapshot: Snapshot, policy: Policy) -> Iterator[Unverified]:
    """One entry for each consequence of a denied list."""
    evictors = [profile.evictor for profile in policy.profiles]
    in_use = any(ROLLOUT_HASH in pod.labels for pod in snapshot.all(Pod))
    owners = tuple(kind for kind in OWNER_KINDS if in_use or kind is not Rollout)
    gaps: list[tuple[tuple[type[Object], ...], str]] = [
        (owners, "owners' templates can't be read, so a replacement is taken to be like the pod that it replaces"),
        ((PodDisruptionBudget,), "disruption budgets can't be read; the eviction API still enforces them"),
        ((EndpointSlice,), "endpoints can't be read, so a replacement is taken to serve once it is Ready"),
        ((Ingress,), "Ingresses can't be read, so a pod may stop before their load balancer has dropped it"),
        (_ADMISSION, "a quota or a LimitRange may refuse a replacement"),
    ]
    if any(volume.persistent_volume_claim or volume.ephemeral for p in snapshot.all(Pod) for volume in p.spec.volumes):
        gaps.append((_STORAGE, "where a volume can be used is not known, so pods with claims stay where they are"))
    if any(evictor.namespace_label_selector for evictor in evictors):
        gaps.append(((Namespace,), "namespaceLabelSelector needs the namespaces' labels"))
    if any(evictor.priority_threshold.name for evictor in evictors):
        gaps.append(((PriorityClass,), "the threshold's PriorityClass is known only if a pod has it"))
    coverage = snapshot.coverage
    for kinds, what in gaps:
        if denied := [kind for kind in kinds if kind.__name__ in coverage.denied and not coverage.complete(kind)]:
            yield Unverified(what, f"list and watch {', '.join(map(_resource, denied))}")


def _resource(kind: type[Object]) -> str:
    return ".".join(filter(None, (kind.plural, group_of(kind.api))))
