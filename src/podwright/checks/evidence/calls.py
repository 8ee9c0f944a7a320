"""Which Services a workload's containers say that they can't use."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from podwright.checks.context import Context, per_input, per_workload
from podwright.checks.effects import Effect
from podwright.checks.evidence.dependencies.complaints import Complaint, complaints
from podwright.checks.evidence.dependencies.targets import (
    CallTarget,
    configured,
    service_named,
    services_for,
    targets_of,
)
from podwright.checks.health.workloads import workload_health
from podwright.checks.rule import RESTARTS, Kinds
from podwright.model.logs.messages import CallError
from podwright.model.objects.autoscaling import HorizontalPodAutoscaler
from podwright.model.objects.config import ConfigMap
from podwright.model.objects.containers import Container
from podwright.model.objects.events import Event
from podwright.model.objects.meta import Ref
from podwright.model.objects.network import Service
from podwright.model.objects.nodes import Lease, Node
from podwright.model.patterns import regex
from podwright.model.traffic.addresses import Address
from podwright.model.workload import Workload

CALL_KINDS: Kinds = (Service, Event, ConfigMap, Node, Lease, HorizontalPodAutoscaler)
HANDSHAKES = (CallError.CERTIFICATE, CallError.NO_TLS)
REFUSALS = (
    *HANDSHAKES,
    CallError.CREDENTIALS,
    CallError.NO_DATABASE,
    CallError.NO_SCHEMA,
    CallError.READ_ONLY,
    CallError.NO_QUORUM,
    CallError.SEALED,
    CallError.NO_ROOM,
    CallError.NO_CONNECTIONS,
    CallError.LOCKED_OUT,
    CallError.NOT_GRANTED,
)
"""The server was reached, and said no."""
SHORTAGES = (CallError.NO_FILES, CallError.NO_THREADS, CallError.NO_SPACE)
_NO_BACKENDS = (CallError.FORBIDDEN, CallError.NO_TOKEN, CallError.NO_IDENTITY, CallError.OUT_OF_MEMORY, *SHORTAGES)
_REPEATED = regex(r"rpc error|StatusRuntimeException|HttpServerErrorException|FeignException|WebClientResponse")
"""Marks an error that a backend sent along with its answer, and that is the backend's own."""


class FailedCall(Struct, frozen=True, eq=False):
    caller: Workload
    complaint: Complaint
    target: CallTarget | None
    """None where neither the log nor a setting that may be read gives the address."""
    services: list[Service]
    """The one at that address, if any. Without an address, all that offer that kind of server."""
    reply: str | None = None
    """What the backend's own log says of it."""


@per_workload
def failed_calls(workload: Workload, context: Context) -> list[FailedCall]:
    """The latest of each log first. A workload's calls to its own pods are left out."""
    own = context.services(workload)
    calls = (call for complaint in complaints(workload, context) for call in _calls(complaint, workload, context))
    return [call for call in calls if not any(service in own for service in call.services)]


def calls_to(service: Service, context: Context) -> list[FailedCall]:
    """The failed ones that are known to go to it."""
    return _calls_by_service(context).get(service.ref, [])


def failing_callers(workload: Workload, context: Context) -> list[Workload]:
    """Of the Services that have nothing else to serve them."""
    empty = [service for service in context.services(workload) if down_backends(service, context)]
    return [call.caller for service in empty for call in calls_to(service, context) if call.complaint.is_current]


def down_backends(service: Service, context: Context) -> list[Workload]:
    """All that it selects, if none of them serves."""
    selected = context.backends(service) or _without_leader(service, context)
    backends = [backend for backend in selected if backend.stored and not backend.runs_to_completion]
    down = [b for b in backends if workload_health(b, context).down or (b.replicas == 0 and not b.ready_pods)]
    return down if len(down) == len(backends) else []


def unready_member(call: FailedCall, backends: list[Workload]) -> tuple[Workload, str] | None:
    """Through a headless Service, one pod is called by its name or its address."""
    host = call.target.address.host if call.target else None
    for backend in backends if host else ():
        for pod in backend.active_pods:
            if not pod.ready and host and (host.startswith(f"{pod.name}.") or host == pod.status.pod_ip):
                return backend, pod.name
    return None


def has_no_record(call: FailedCall, context: Context) -> bool:
    """Whether a lookup failed for want of Ready pods, the only ones for which a headless Service has names."""
    if call.complaint.trouble is not CallError.UNRESOLVED or not call.target or not call.services:
        return False
    service, backends = call.services[0], context.backends(call.services[0])
    return bool(
        down_backends(service, context) or (service.headless and (not backends or unready_member(call, backends)))
    )


def memory_errors(workload: Workload, context: Context) -> Iterator[Complaint]:
    """Of Ready containers that keep running out of their own heap."""
    own = own_troubles(workload, context, CallError.OUT_OF_MEMORY)
    return (told for told in own if told.persists and not told.failure)


def own_troubles(workload: Workload, context: Context, *troubles: CallError) -> Iterator[Complaint]:
    """Leaves out what a backend said of itself, and the container only repeats; and what a Ready one thinks routine."""
    for told in complaints(workload, context) if context.snapshot.logs else ():
        if told.trouble in troubles and not _REPEATED.search(told.line) and (told.failure or not told.is_routine):
            yield told


def effects_of(complaint: Complaint | None) -> Effect:
    """What the cause of a failed call does to the caller."""
    if complaint and complaint.is_fatal:
        return RESTARTS | Effect.SLOW_START | Effect.PROBE_FAILS
    return Effect.UNREACHABLE


def unanswered_services(workload: Workload, context: Context) -> Iterator[Ref]:
    """The Services, and their backends, that its failing containers last say they can't reach."""
    for call in failed_calls(workload, context):
        if call.target and call.complaint.is_fatal and call.complaint.trouble is CallError.UNREACHABLE:
            for service in call.services:
                yield from (service.ref, *(backend.ref for backend in context.backends(service)))


def suspected_backends(workload: Workload, context: Context) -> Iterator[str]:
    """An address in a variable is no evidence that the program fails for it, so this links nothing."""
    for container in workload.spec.all_containers:
        for name, address in configured_addresses(workload, container, context):
            service = service_at(address, workload.namespace, context)
            if service and service not in context.services(workload) and down_backends(service, context):
                yield f"It may be waiting for Service {service.name}, which is down: {name} names it."


def configured_addresses(workload: Workload, container: Container, context: Context) -> Iterator[tuple[str, Address]]:
    """From its variables and flags, each with that one's name."""
    return ((each.setting.name, each.address) for each in configured(container, workload.namespace, context))


def service_at(address: Address, namespace: str, context: Context) -> Service | None:
    """As a pod of that namespace would reach it. A port that the Service doesn't have leads nowhere."""
    service = service_named(address, namespace, context)
    if service and ".svc" in (alias := service.spec.external_name):
        service = service_named(Address(alias.removesuffix(".")), namespace, context) or service
    if not service or service.headless or service.spec.type == "ExternalName":
        return service
    return service if address.port in (None, *(port.port for port in service.spec.ports)) else None


def _without_leader(service: Service, context: Context) -> list[Workload]:
    """A database's pods get the label for their role only once they run."""
    others = {key: value for key, value in service.spec.selector.items() if "role" not in key}
    if not others or others == service.spec.selector:
        return []
    return context.workloads_labelled(service.namespace, others)


def _calls(complaint: Complaint, workload: Workload, context: Context) -> Iterator[FailedCall]:
    server, trouble = complaint.server, complaint.trouble
    if trouble in _NO_BACKENDS or (trouble in REFUSALS and is_servers_own(complaint)):
        return
    if trouble in REFUSALS and _REPEATED.search(complaint.line):
        return
    targets = targets_of(complaint, context)
    for target in targets:
        service = service_at(target.address, workload.namespace, context)
        yield FailedCall(workload, complaint, target, [service] if service else [])
    if server and not targets and not is_servers_own(complaint):
        yield FailedCall(workload, complaint, None, services_for(server, workload, context))


def is_servers_own(complaint: Complaint) -> bool:
    """A server logs the same words as the clients that it turns away."""
    server, container = complaint.server, complaint.container
    if not server:
        return False
    program = container.image.rpartition("/")[2].partition(":")[0]
    ports = (port.container_port for each in complaint.pod.spec.containers for port in each.ports)
    is_server = any(port in server.ports for port in ports) or (program in server.words and not container.command)
    return is_server or ("'@'localhost'" in complaint.line and not complaint.failure)


@per_input
def _calls_by_service(context: Context) -> dict[Ref, list[FailedCall]]:
    index = defaultdict(list)
    for workload in context.judged:
        for call in failed_calls(workload, context):
            if len({tuple(context.backends(service)) for service in call.services}) == 1:
                for service in call.services:
                    index[service.ref].append(call)
    return index
