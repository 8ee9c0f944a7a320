"""Whether a node can run pods."""

from datetime import datetime, timedelta

from podwright.checks import waits
from podwright.checks.context import Context, per_input
from podwright.checks.effects import Awaited, Effect
from podwright.checks.evidence.nodes.control_plane import control_plane_nodes
from podwright.checks.health.state import PROGRESSING, Ailment, Health, from_condition, overdue
from podwright.lifecycle.node_removal import is_draining
from podwright.model.objects.meta import Ref
from podwright.model.objects.nodes import NODE_LEASES, Lease, Node
from podwright.model.objects.pods import Pod

_PROBLEMS = (
    *("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"),
    *("KernelDeadlock", "ReadonlyFilesystem", "ContainerRuntimeUnhealthy", "KubeletUnhealthy"),  # node-problem-detector
)
_PARTS = ("AcceleratedHardwareReady", "ContainerRuntimeReady", "KernelReady", "NetworkingReady", "StorageReady")
"""The conditions of EKS's node monitoring agent, which are False for a fault that needs a repair."""
_RENEWAL = timedelta(seconds=waits.LEASE_RENEWAL)
_LONGEST_READ = 300
"""Seconds by which a large cluster's Leases may have been listed before its last pods."""


@per_input
def node_health(context: Context) -> dict[str, Health]:
    """By name, for those that are not healthy."""
    expired = expired_leases(context)
    judged = ((node.name, _health(node, expired.get(node.name), context)) for node in context.snapshot.all(Node))
    return {name: health for name, health in judged if health.ailments or health is PROGRESSING}


@per_input
def dead_nodes(context: Context) -> frozenset[str]:
    """What their pods' statuses say is stale, or is the node's doing."""
    return frozenset(name for name, health in node_health(context).items() if health.down)


def awaited_nodes(pods: list[Pod], effect: Effect = Effect.UNREADY) -> list[Awaited]:
    return [Awaited(Ref("Node", "", name), effect) for name in sorted({pod.spec.node_name for pod in pods})]


@per_input
def expired_leases(context: Context) -> dict[str, datetime]:
    """When each silent kubelet was last heard. A Lease shows that before, or without, the node lifecycle controller."""
    clock, leases = context.snapshot.clock, context.snapshot.in_namespace(Lease, NODE_LEASES)
    beats = {lease.name: lease.heartbeat for lease in leases if lease.heartbeat}
    if not beats or not clock.now:
        return {}
    # Leases come in one list, so they are compared with each other, and only at length with the clock.
    latest = min(max(beats.values()), clock.now)
    return {
        name: beat
        for name, beat in beats.items()
        if (latest - beat).total_seconds() > waits.LEASE_RENEWAL or (clock.exact and clock.lasted(beat, _LONGEST_READ))
    }


def _health(node: Node, last_heard: datetime | None, context: Context) -> Health:
    ready = node.status.condition("Ready")
    if ready and not ready.holds:
        if _comes_or_goes(node, ready.last_transition_time, context):
            return PROGRESSING
        return Health.of(from_condition(ready))
    if ready and last_heard and not (node.heartbeat and node.heartbeat > last_heard + _RENEWAL):
        return Health.of(Ailment(Effect.UNREADY, "Lease expired", last_heard, total=True))
    problems = [each for each in node.status.conditions if each.holds and each.type in _PROBLEMS]
    problems += (each for each in node.status.conditions if each.status == "False" and each.type in _PARTS)
    if problems and not overdue(context.snapshot.clock, node.metadata.creation_timestamp, waits.FURTHER_POD):
        return PROGRESSING
    return Health.of(*(from_condition(problem, Effect.PRESSURE, total=False) for problem in problems))


def _comes_or_goes(node: Node, since: datetime | None, context: Context) -> bool:
    """A node is not Ready while it boots, nor once it has been drained, to be restarted or switched off."""
    created = node.metadata.creation_timestamp
    booting = since and created and (since - created).total_seconds() < 30
    leaving = node.metadata.deletion_timestamp or is_draining(node)
    if not (booting or leaving) or overdue(context.snapshot.clock, since, waits.NEW_NODE):
        return False
    pods = context.snapshot.pods_on(node.name)
    if not booting and node.name in control_plane_nodes(context):  # Its static pods are its work.
        return False
    return all(pod.static or (pod.controller and pod.controller.kind == "DaemonSet") for pod in pods)
