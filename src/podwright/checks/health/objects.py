"""The health of every object: of workloads, nodes, claims and Services by what they are, of others by convention."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from podwright.checks import waits
from podwright.checks.context import Context, per_input
from podwright.checks.effects import Effect
from podwright.checks.evidence.quotes import clip
from podwright.checks.health.conditions import reported_health
from podwright.checks.health.nodes import node_health
from podwright.checks.health.state import HEALTHY, Ailment, Health, HealthState, overdue
from podwright.checks.health.workloads import workload_health
from podwright.model.objects.controllers import ControllerRevision
from podwright.model.objects.events import Event
from podwright.model.objects.generic import GenericObject
from podwright.model.objects.meta import Condition, Object, Ref
from podwright.model.objects.network import Ingress, Service
from podwright.model.objects.nodes import Lease, Namespace, Node
from podwright.model.objects.pods import Pod, claim_names
from podwright.model.objects.volumes import PersistentVolume, PersistentVolumeClaim
from podwright.model.words import some_of

_NOT_JUDGED_ALONE = (Pod, Event, Lease, ControllerRevision)
_IN_USE = {"kubernetes.io/pv-protection", "kubernetes.io/pvc-protection"}
_BALANCER_FAILS = (
    *("SyncLoadBalancerFailed", "FailedBuildModel", "FailedDeployModel"),  # cloud-provider's, and AWS's controller's
    *("AllocationFailed", "Sync", "Translate"),  # MetalLB's, and GKE's
)
_BALANCER_WORKS = ("EnsuredLoadBalancer", "SuccessfullyReconciled", "IPAllocated", "IPChanged")
_FLAPS = 5
_LONGEST_RETRY = 1200
"""Seconds. Controllers back off to 1,000."""


def health_of(ref: Ref, context: Context) -> Health:
    workload = context.workload(ref)
    own = workload_health(workload, context) if workload else HEALTHY
    return own if own.ailments else other_health(context).get(ref, own)


@per_input
def other_health(context: Context) -> dict[Ref, Health]:
    """For the objects that are not healthy, apart from what a workload's pods show."""
    found = {}
    for kind in context.snapshot.kinds:
        for each in context.judged_objects(kind) if kind not in _NOT_JUDGED_ALONE else ():
            health = _health(each, context) if each.stored else HEALTHY
            if each.metadata.deletion_timestamp and (held := list(_held(each, context))):
                health = Health.of(*health.ailments, *held)
            if health.state is not HealthState.HEALTHY:
                found[each.ref] = health
    return found


def _health(found: Object, context: Context) -> Health:
    match found:
        case Node():
            return node_health(context).get(found.name) or Health.of(*_flapping(found, context))
        case PersistentVolumeClaim():
            return Health.of(*_claim(found, context))
        case PersistentVolume() if found.status.phase == "Failed":
            return Health.of(Ailment(Effect.UNREADY, "Failed", None, total=False, quote=_warning(found, context)))
        case Service():
            balancer = _balancer(found, context) if found.spec.type == "LoadBalancer" else ()
            return Health.of(*_service(found, context), *balancer)
        case Ingress():
            return Health.of(*_balancer(found, context))
        case GenericObject() if not _is_judged_as_workload(found.ref, context):
            return reported_health(found, context)
    return HEALTHY


def _is_judged_as_workload(ref: Ref, context: Context) -> bool:
    workload = context.workload(ref)
    return workload is not None and bool(workload.status or workload_health(workload, context).unready)


def _held(found: Object, context: Context) -> Iterator[Ailment]:
    meta = found.metadata
    if overdue(context.snapshot.clock, meta.deletion_timestamp, waits.DELETION):
        quote = f"Its finalizers are {some_of(meta.finalizers)}." if meta.finalizers else ""
        if meta.finalizers and _IN_USE.issuperset(meta.finalizers):
            quote = "It goes once nothing uses it, and a new pod can't mount it."
        elif isinstance(found, Namespace):
            quote = clip("; ".join(each.message for each in found.status.conditions if each.holds), 400) or quote
        yield Ailment(Effect.NOT_DELETED, "Terminating", meta.deletion_timestamp, total=False, quote=quote)


def _flapping(node: Node, context: Context) -> Iterator[Ailment]:
    """An Event's count starts again after an hour without it."""
    for event in context.snapshot.events_about(node):
        if event.reason == "NodeNotReady" and event.count >= _FLAPS and context.is_recent(event, _LONGEST_RETRY):
            quote = f"It is Ready now, and has been marked NotReady {event.count} times."
            yield Ailment(Effect.PRESSURE, "it keeps turning NotReady", event.first_seen, False, quote)
            return


def _claim(claim: PersistentVolumeClaim, context: Context) -> Iterator[Ailment]:
    if claim.status.phase == "Lost":
        yield Ailment(Effect.UNREADY, "Lost", None, total=True, quote=_warning(claim, context))
    # A Pending claim that a pod needs shows in that pod. One that nobody needs may wait for its first consumer.
    elif claim.status.phase == "Pending" and claim.ref not in claims_in_use(context):
        created = claim.metadata.creation_timestamp
        if (quote := _warning(claim, context)) and context.snapshot.clock.lasted(created, waits.FURTHER_POD):
            yield Ailment(Effect.UNREADY, "Pending", created, total=False, quote=quote)
    elif resizing := claim.status.conditions:
        yield from _resize(claim, resizing, context)


def _resize(claim: PersistentVolumeClaim, conditions: Sequence[Condition], context: Context) -> Iterator[Ailment]:
    """Without a condition for the error, as on older clusters, only Events tell a failing resize from a slow one."""
    failed = next((each for each in conditions if each.holds and each.type.endswith("ResizeError")), None)
    events = context.snapshot.events_about(claim) if claim.status.holds("Resizing") else ()
    said = [
        e for e in events if e.reason == "VolumeResizeFailed" and e.count >= 3 and context.is_recent(e, _LONGEST_RETRY)
    ]
    if failed or said:
        since, message = (
            (failed.last_transition_time, failed.message) if failed else (said[-1].first_seen, said[-1].message)
        )
        if overdue(context.snapshot.clock, since, waits.FURTHER_POD):
            yield Ailment(Effect.NOT_SCALED, "its volume can't be resized", since, False, clip(message, 400))


@per_input
def claims_in_use(context: Context) -> set[Ref]:
    return {
        Ref("PersistentVolumeClaim", pod.namespace, name)
        for workload in context.workloads
        for pod in workload.active_pods
        for name in claim_names(pod.spec)
    }


def _service(service: Service, context: Context) -> Iterator[Ailment]:
    """One with pods behind it is as healthy as they are. One that nothing is known to need may well be empty."""
    if context.backends(service) or service.spec.type == "ExternalName":
        return
    slices = context.endpoint_slices(service)
    endpoints = [endpoint.conditions for each in slices for endpoint in each.endpoints]
    if any(endpoint.ready or endpoint.terminating for endpoint in endpoints):
        return
    if not service.has_selector and not (endpoints and context.ingresses(service)):
        return  # Its endpoints are someone else's to write.
    known_empty = bool(slices) or context.snapshot.coverage.complete(Pod, service.namespace)
    namesake = context.workload(Ref("Deployment", service.namespace, service.name))
    needed = context.ingresses(service) or (namesake and namesake.active_pods and not context.services(namesake))
    if endpoints or (known_empty and needed):
        yield Ailment(Effect.UNREACHABLE, "no ready endpoint", None, total=bool(endpoints))


def _balancer(found: Service | Ingress, context: Context) -> Iterator[Ailment]:
    """By its controller's last word. Where there is no such controller, a Service may wait for ever on purpose."""
    events = context.snapshot.events_about(found)
    said = [e for e in events if e.reason in _BALANCER_WORKS or (e.type == "Warning" and e.reason in _BALANCER_FAILS)]
    failed = list(takewhile(lambda event: event.type == "Warning", reversed(said)))
    if sum(event.count for event in failed) < 3 or not context.is_recent(failed[0], _LONGEST_RETRY):
        return
    since, created = min(filter(None, (e.first_seen for e in failed)), default=None), found.metadata.creation_timestamp
    if overdue(context.snapshot.clock, since, waits.FURTHER_POD):
        never = bool(since and created and (since - created).total_seconds() < waits.CREATION) and failed == said[::-1]
        status = f"its load balancer can't be {'made' if never else 'updated'}"
        yield Ailment(Effect.UNREADY, status, since, never, f"{failed[0].reason}: {clip(failed[0].message, 400)}")


def _warning(found: Object, context: Context) -> str:
    warnings = [event for event in context.snapshot.events_about(found) if event.type == "Warning"]
    return f"{warnings[-1].reason}: {clip(warnings[-1].message, 400)}" if warnings else ""
