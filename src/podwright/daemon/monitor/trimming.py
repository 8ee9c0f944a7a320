"""Makes the monitor's objects smaller: it shares parts that are equal, and drops only what changes no finding."""

from msgspec.structs import force_setattr

from podwright.daemon.runtime.trimming import share
from podwright.model.objects.containers import Container
from podwright.model.objects.controllers import Controller, ReplicaSet
from podwright.model.objects.meta import ManagedObjectMeta, Object
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import Pod

_IMPLIED_BY_RUNNING = ("PodReadyToStartContainers", "Initialized")


class DiagnosisTrimmer:
    """Rules read what a move doesn't: former revisions' templates, and when a Ready pod was bound and started."""

    def __init__(self) -> None:
        self._latest_containers: tuple[Container, ...] = ()

    def __call__(self, found: Object) -> None:
        if isinstance(found, Pod):
            self._share_pod(found)
            _drop_implied(found)
        elif isinstance(found, Controller):
            if isinstance(found.metadata, ManagedObjectMeta):
                share(found.metadata, "managed_fields")
            if isinstance(found, ReplicaSet):
                share(found, "status")
        elif isinstance(found, Node):
            share(found.status, "allocatable", "capacity", "node_info")

    def _share_pod(self, pod: Pod) -> None:
        """The decoder gives the replicas that follow the parts of the first."""
        if pod.spec.containers is not self._latest_containers:
            for container in pod.status.container_statuses:
                share(container, "allocated_resources")
        self._latest_containers = pod.spec.containers
        if (created := pod.metadata.creation_timestamp) and pod.status.start_time == created:
            force_setattr(pod.status, "start_time", created)


def _drop_implied(pod: Pod) -> None:
    status = pod.status
    if pod.metadata.uid:  # Either shows that the pod is stored.
        force_setattr(pod.metadata, "resource_version", "")
    if pod.ready and any(each.state.running for each in status.container_statuses):
        kept = tuple(each for each in status.conditions if not (each.holds and each.type in _IMPLIED_BY_RUNNING))
        force_setattr(status, "conditions", kept)
