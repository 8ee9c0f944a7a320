"""Makes cached objects smaller: it drops what no decision about a move reads, and shares parts that are equal."""

from msgspec.structs import force_setattr, replace

from podwright.model.decoding.interning import interned_part, interned_parts
from podwright.model.decoding.json_codec import encode
from podwright.model.decoding.sharing import Recent
from podwright.model.objects.controllers import Controller, ReplicaSet
from podwright.model.objects.meta import ManagedObjectMeta, Object, ObjectMeta, Struct
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import ContainerState, ContainerStatus, Pod, PodSpec, PodTemplate, Running

_IMPLIED_BY_READY = ("PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady")
_TEMPLATES_REMEMBERED = 1000
_RUNNING = ContainerState(running=Running())


class Trimmer:
    """Changes an object that nobody else has seen yet, but not its containers, which the decoder shares among threads.

    msgspec holds no reference to what it is encoding, so replacing a part of one could crash the process.
    """

    def __init__(self) -> None:
        self._latest: tuple[ContainerStatus, ...] = ()
        self._templates = Recent[PodSpec](_TEMPLATES_REMEMBERED)

    def __call__(self, found: Object) -> None:
        if isinstance(found, Pod) and found.ready:
            self._trim_ready(found)
        elif isinstance(found, Controller):
            self._trim_controller(found)
        elif isinstance(found, Node):
            share(found.status, "allocatable", "capacity", "node_info")

    def _trim_controller(self, found: Controller) -> None:
        meta, template = found.metadata, found.spec.template
        if isinstance(found, ReplicaSet) and not found.replicas and not found.status.replicas:
            # A Deployment keeps ten of these, and none makes a pod.
            force_setattr(found.spec, "template", PodTemplate(ObjectMeta(labels=template.metadata.labels)))
        elif template.spec.containers:  # Or else it is a default, which everybody sees.
            force_setattr(template, "spec", self._shared_template(template.spec))
        if isinstance(found, ReplicaSet):
            share(found, "status")
        share(found.spec, "strategy")
        if isinstance(meta, ManagedObjectMeta):
            share(meta, "managed_fields")

    def _shared_template(self, spec: PodSpec) -> PodSpec:
        """A Deployment and its newest ReplicaSet have the same."""
        known = self._templates.get(key := hash(encode(spec)))
        return known if known is not None and known == spec else self._templates.put(key, spec)

    def _trim_ready(self, pod: Pod) -> None:
        """Without the times at which they started, replicas' containers mostly have one status."""
        status = pod.status
        conditions = tuple(each for each in status.conditions if not (each.holds and each.type in _IMPLIED_BY_READY))
        containers = tuple(replace(c, state=_RUNNING) if c.state.running else c for c in status.container_statuses)
        if containers != self._latest:
            self._latest = containers
            for container in containers:
                share(container, "allocated_resources")
        force_setattr(status, "conditions", conditions)
        force_setattr(status, "container_statuses", self._latest)
        if status.start_time and status.start_time == pod.metadata.creation_timestamp:
            force_setattr(status, "start_time", pod.metadata.creation_timestamp)


def share(holder: Struct, *names: str) -> None:
    """For parts that are worth the time only in a process that keeps them for long."""
    for name in names:
        if part := getattr(holder, name):
            force_setattr(holder, name, interned_parts(part) if isinstance(part, tuple) else interned_part(part))
