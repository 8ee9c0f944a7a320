from collections.abc import Iterator

from podwright.checks.context import Context, per_input
from podwright.checks.effects import Awaited
from podwright.checks.evidence.calls import CALL_KINDS, down_backends, service_at
from podwright.checks.evidence.containers.mount_errors import IN_CONTAINER, UNREGISTERED_DRIVER, mount_error
from podwright.checks.evidence.failures import failures
from podwright.checks.evidence.missing_config import use_named
from podwright.checks.evidence.mounts import is_overdue, only_times_out, ownership_events, unmounted_pods, volume_events
from podwright.checks.evidence.quotes import clip
from podwright.checks.fixes import kubectl
from podwright.checks.rule import NOT_READY, RESTARTS, Problem, Stage, error, rule
from podwright.model.objects.events import Event
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import Pod, claim_names
from podwright.model.objects.volumes import PersistentVolumeClaim
from podwright.model.patterns import regex
from podwright.model.traffic.addresses import Address
from podwright.model.workload import Workload
from podwright.results.findings import Fix

_VOLUME = regex(r'(?:volume|volumeMount) "([^"]+)"|unmounted volumes=\[([^\] ]+)')
_EXPORT = regex(r"\s([\w.-]+):/(?!/)")
"""As `mount` is given it."""
_PASSING = regex(r"failed to sync \w+ cache|not registered$|registered CSI drivers")
"""What an ordinary start also says for a while, so that any other error tells more."""


@rule("volume-mount-fails", Stage.START, reads=(*CALL_KINDS, PersistentVolumeClaim))
def volume_mount_fails(workload: Workload, context: Context) -> Iterator[Problem]:
    """A pod has a node, but one of its volumes can't be mounted there.

    The rule tells apart a CSI driver that doesn't run on the node, a missing
    hostPath, a server that refuses or can't be reached, a damaged file system, and a `subPath` or mount point that the
    runtime rejects. An error must repeat five times, or outlast a start. A missing ConfigMap or Secret is
    `config-missing`, and a disk that can't be attached is `volume-unschedulable`. If an NFS server runs in this
    cluster and is down, the finding is listed under that.

    Fix: it depends on the message, which is quoted. The kubelet tries again by itself, every two minutes at most.
    """
    for failure in failures(workload, context):
        said = failure.runtime_error
        if IN_CONTAINER.search(said) and not failure.status.state.running:
            cause, fix = _explained(said, failure.pod)
            summary = f"The runtime can't mount a volume into {failure.container.name}{cause}."
            yield error(summary, [clip(said, 480), failure.history], fix, failure.container, "/volumeMounts", RESTARTS)
    for pod in unmounted_pods(workload, context):
        if event := _telling_event(pod, workload, context):
            yield _not_mounted(pod, event, workload, context)
            return


def _telling_event(pod: Pod, workload: Workload, context: Context) -> Event | None:
    events = volume_events(pod, context)
    if any(event.reason == "FailedAttachVolume" for event in events):
        return None
    errors = [event for event in events if not only_times_out(event)]
    own = [event for event in errors if not use_named(event.message, pod, "")]
    steady = [event for event in own if not _PASSING.search(event.message)]
    if not events or (errors and not steady and own != errors) or (not errors and ownership_events(pod, context)):
        return None
    return (steady or own or events)[-1] if is_overdue(pod, workload, context) else None


def _not_mounted(pod: Pod, event: Event, workload: Workload, context: Context) -> Problem:
    named, node = _VOLUME.search(event.message), pod.spec.node_name
    volume = (named[1] or named[2]) if named else ""
    claims = [found for name in claim_names(pod.spec) if (found := _claim(pod, name, context))]
    claim = next((each for each in claims if each.spec.volume_name == volume), None)
    subject = f"Claim {claim.name}" if claim else f"Volume {volume}" if volume else "A volume"
    evidence: list[str | None] = [f"{event.reason} in pod {pod.name}: {clip(event.message, 480)}"]
    waits_on = [Awaited(each.ref) for each in claims if each.status.phase == "Lost"]
    if unregistered := UNREGISTERED_DRIVER.search(event.message):
        driver = unregistered[1]
        cause = f": the CSI driver {driver} doesn't run there"
        why, fix, awaited = _absent_driver(driver, node, context)
        evidence, waits_on = [*evidence, why], [*waits_on, *awaited]
    else:
        cause, fix = _explained(event.message, pod)
        if down := _servers_down(event.message, pod.namespace, context):
            cause, fix = f": its server, {down[0].ref}, is down", Fix(f"Bring {down[0].ref} back.")
            waits_on += (Awaited(server.ref) for server in down)
    summary, field = f"{subject} can't be mounted on {node}{cause}.", f"{workload.spec_path}/volumes"
    return error(summary, evidence, fix, field=field, explains=NOT_READY, waits_on=waits_on)


def _servers_down(message: str, namespace: str, context: Context) -> list[Workload]:
    export = _EXPORT.search(message)
    service = service_at(Address(export[1]), namespace, context) if export else None
    return down_backends(service, context) if service else []


def _explained(message: str, pod: Pod) -> tuple[str, Fix]:
    command = kubectl(pod.namespace, "describe", "pod", pod.name)
    if known := mount_error(message):
        return f": {known.cause}", Fix(known.remedy, command=command)
    return "", Fix(f"Read the logs of the kubelet and the storage driver on {pod.spec.node_name}.", command=command)


def _claim(pod: Pod, name: str, context: Context) -> PersistentVolumeClaim | None:
    return context.snapshot.get(PersistentVolumeClaim, pod.namespace, name)


@per_input
def _per_node_workloads(context: Context) -> list[Workload]:
    return [workload for workload in context.workloads if workload.is_per_node]


def _absent_driver(driver: str, node_name: str, context: Context) -> tuple[str | None, Fix, list[Awaited]]:
    """A driver's DaemonSet is known by its socket's folder, which has the driver's name."""
    node = context.snapshot.get(Node, "", node_name)
    for plugin in _per_node_workloads(context):
        texts = [volume.host_path.path for volume in plugin.spec.volumes if volume.host_path]
        if not any(driver in text for text in (*texts, *(word for c in plugin.spec.containers for word in c.argv))):
            continue
        if there := next((pod for pod in plugin.active_pods if pod.spec.node_name == node_name), None):
            fix = Fix("Look at the driver's pod:", command=kubectl(there.namespace, "describe", "pod", there.name))
            return f"The driver's pod there is {there.name}.", fix, [] if there.ready else [Awaited(plugin.ref)]
        for taint in node.spec.taints if node else ():
            if taint.effect != "PreferNoSchedule" and not any(t.tolerates(taint) for t in plugin.spec.tolerations):
                why = f"The driver's {plugin.ref} doesn't tolerate that node's taint {taint.key}."
                return why, Fix(f"Add a toleration for {taint.key} to {plugin.ref}."), []
        return None, Fix(f"Have {plugin.ref} run on {node_name}: check its nodeSelector and affinity."), []
    return None, Fix("Install the driver, or see that its DaemonSet tolerates and selects that node."), []
