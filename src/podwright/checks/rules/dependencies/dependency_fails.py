from collections.abc import Iterator

from msgspec.structs import replace

from podwright.checks.context import Context
from podwright.checks.effects import Awaited, Effect
from podwright.checks.evidence.calls import (
    CALL_KINDS,
    REFUSALS,
    FailedCall,
    down_backends,
    effects_of,
    failed_calls,
    has_no_record,
    unready_member,
)
from podwright.checks.evidence.dependencies.dead_ends import dead_ends
from podwright.checks.evidence.dependencies.logins import changed_login, refusals_in_servers_logs
from podwright.checks.evidence.dependencies.pools import exhausted_pool, pool_problem
from podwright.checks.evidence.dependencies.refusals import (
    address_source,
    missing_identity,
    refusal_problems,
    refused_by_backend,
    refusing_server,
)
from podwright.checks.evidence.dependencies.selectors import workload_meant_by
from podwright.checks.evidence.idling import idled_by
from podwright.checks.fixes import kubectl, kubectl_name
from podwright.checks.rule import RESTARTS, Problem, Stage, error, rule, warning
from podwright.model.logs.messages import CallError
from podwright.model.objects.controllers import Job
from podwright.model.objects.meta import Ref
from podwright.model.objects.network import EndpointSlice, Service
from podwright.model.objects.pods import Pod
from podwright.model.words import count_of, some_of
from podwright.model.workload import Workload
from podwright.results.findings import Fix


@rule("dependency-fails", Stage.START, reads=(*CALL_KINDS, EndpointSlice))
def dependency_fails(workload: Workload, context: Context) -> Iterator[Problem]:
    """A backend that a container calls is down, refuses its credentials, or answers and can't do the work.

    The container's log, or its probe's output, must show the failed call. Where the line has no address, as in most
    JDBC errors, the container's variables give it, or else the Services that offer that kind of server. The finding is
    listed under whatever took the Service down, and so on along the chain. A backend that is read-only, full, sealed or
    short of a quorum gets a finding of its own, above its callers. An address in a variable alone only adds a "may be"
    to another finding. A Ready container's failed calls count while the Service is broken, or while a refusal keeps
    coming. That includes a cloud provider that finds no valid identity for the pod, and a database that lacks a table
    or a column, which is listed under a failed migration Job.

    Where a container ends without saying why, the server's log counts if it names the pod's address; and so, as
    "probably", does a rollout that changed only the user or the password. A connection pool that times out, while
    nothing shows a fault in its server, is a finding on the pool's own workload, with the callers that fail for it
    below. So is a name of which a registry, such as Nacos or Eureka, has no instance. These two are warnings while no
    container is seen to fail for them. So is a database outside the cluster that a Ready container keeps failing to
    reach. A failed TLS handshake counts with a Service, or with an address that the container is given.

    Fix: repair the backend, or the credentials. If it is back already, the kubelet starts the container again within
    five minutes; a Job that has failed must be created anew.
    """
    claimed = {end.call.complaint for end in dead_ends(workload, context) if end.call}
    calls = [call for call in failed_calls(workload, context) if call.complaint not in claimed]
    refusals = [call if call.complaint.trouble in REFUSALS else refused_by_backend(call, context) for call in calls]
    if not any(refusals):
        refusals += refusals_in_servers_logs(workload, context)
    refused = [
        _yielding(problem, call, workload, context)
        for call in refusals
        if call
        for problem in refusal_problems(call, context)
    ]
    refused += missing_identity(workload, context)
    refused = refused or list(changed_login(workload, context))
    yield from refused
    yield from refusing_server(workload, context)
    # Once the log says why a call fails, the vaguer errors that follow from that add nothing.
    known = refused or any(each.is_fatal for each in claimed)
    known = known or any(call.complaint.trouble is CallError.UNRESOLVED and call.complaint.is_fatal for call in calls)
    if pool := exhausted_pool(workload, context):
        yield pool_problem(pool, workload, context)
    for call in calls:
        complaint = call.complaint
        if complaint.failure and not complaint.is_fatal:
            continue
        if not known and not pool and (outside := _outside(call)):
            yield outside
        if complaint.trouble is CallError.UNREACHABLE or has_no_record(call, context):
            broken = next(filter(None, (_broken(call, service, context) for service in call.services)), None)
            broken = broken or _unregistered(call, context)
            if problem := broken or (None if known or pool else _unexplained(call, context)):
                yield problem if _has_down_backend(call, context) else _yielding(problem, call, workload, context)


def _has_down_backend(call: FailedCall, context: Context) -> bool:
    return any(down_backends(service, context) for service in call.services)


def _yielding(problem: Problem, call: FailedCall, workload: Workload, context: Context) -> Problem:
    """A container that went on after the call may have ended for something else, and then that cause says more."""
    complaint = call.complaint
    if not problem.container or not complaint.ended_it or not complaint.records_after:
        return problem
    others = (each.complaint for each in failed_calls(workload, context) if each.complaint.failure is complaint.failure)
    if any(other.records_after > complaint.records_after for other in others):
        return problem  # An earlier failed call says no more than this one.
    return replace(problem, symptom=Effect.EXITS)


def _broken(call: FailedCall, service: Service, context: Context) -> Problem | None:
    complaint, backends, down = call.complaint, context.backends(service), down_backends(service, context)
    cant, waits_on, fix = _cant_reach(call, service), _awaited(service, context), _look_at(service)
    if down:
        summary, waits_on = f"{cant}, which has no Ready pod.", [*(Awaited(backend.ref) for backend in down), *waits_on]
        fix = Fix(f"Bring {some_of(backend.ref for backend in down)} back.", command=fix.command)
        if scaler := idled_by(down[0], context):
            fix = Fix(f"{scaler} has scaled {down[0].ref} to 0, and this call doesn't wake it. Keep one replica.")
    elif member := unready_member(call, backends):
        summary, waits_on = f"{cant}: its pod {member[1]} is not Ready.", [Awaited(member[0].ref)]
    elif call.target and not backends and service.has_selector and not _has_endpoints(service, context):
        summary = f"{cant}, which selects no pod."
    elif complaint.is_current and (starved := [each for each in backends if exhausted_pool(each, context)]):
        summary = f"{complaint.container.name} gets errors or no answer from {_named(service, call)}."
        fix = Fix(f"Mend the connection pool of {starved[0].ref}.")
    else:
        return None
    if not complaint.failure and complaint.is_optional:
        return None
    return (error if complaint.failure else warning)(
        summary,
        [*complaint.evidence, None if call.target else address_source(call)],
        fix,
        complaint.container,
        explains=effects_of(complaint),
        key=f"{service.namespace}/{service.name}",
        waits_on=waits_on,
        ongoing=True,
    )


def _outside(call: FailedCall) -> Problem | None:
    """Any outside API fails now and then, and programs are written for that. Few work without their database."""
    complaint, target = call.complaint, call.target
    if complaint.failure or not complaint.is_steady or complaint.trouble is not CallError.UNREACHABLE:
        return None
    if not complaint.server or not target or not target.configured or call.services or target.address.is_loopback:
        return None
    return warning(
        f"{call.caller.ref.name} keeps failing to reach {complaint.server.title} at {target.address}, "
        f"from {target.configured.setting}.",
        [*complaint.evidence, "No Service in the input has that address."],
        Fix("Check that the server is up at that address, and that firewalls let the pods reach it."),
        complaint.container,
        key=str(target.address),
        waits_on=[Awaited(Ref("Node", "", complaint.pod.spec.node_name), Effect.UNREACHABLE)],
        symptom=Effect.DROPPED,
        ongoing=True,
    )


def _unregistered(call: FailedCall, context: Context) -> Problem | None:
    complaint = call.complaint
    if complaint.detail is not CallError.NO_INSTANCES or not complaint.is_current or not call.target:
        return None
    name, backends = call.target.address.host, [each for one in call.services for each in context.backends(one)]
    ready = count_of(sum(len(backend.ready_pods) for backend in backends), "Ready pod")
    there = f"Service {name} has {ready}." if backends else "No Service in the input has that name either."
    return (error if complaint.is_fatal else warning)(
        f"{call.caller.ref.name} routes calls to {name}, of which its service registry has no instance.",
        [there, *complaint.evidence],
        Fix("Correct the name in the route. If it is right, see that those pods register, and in the same group."),
        complaint.container,
        explains=effects_of(complaint),
        key=name,
        waits_on=[Awaited(backend.ref) for backend in backends],
        ongoing=True,
    )


def _unexplained(call: FailedCall, context: Context) -> Problem | None:
    """The call ended the container, and nothing shows a fault in what it called."""
    complaint, services = call.complaint, call.services
    if not complaint.ended_it or not (complaint.is_last_word or complaint.server):
        return None
    backends = list(dict.fromkeys(backend for service in services for backend in context.backends(service)))
    evidence = complaint.evidence
    if call.target and backends:
        service, ready = services[0], [pod for backend in backends for pod in backend.ready_pods]
        summary = f"{_cant_reach(call, service)}, although that has {count_of(len(ready), 'Ready pod')}."
        fix, key = _look_at(service), f"{service.namespace}/{service.name}"
    elif complaint.server and backends:
        summary = f"{call.caller.ref.name} can't connect to {complaint.server.title}, although that is up."
        fix, key = Fix("Check the host, the port and the credentials that it is given."), complaint.server.title
        offered = (f"{each.name}:{port.port}" for each in services for port in each.spec.ports[:1])
        evidence += [address_source(call), f"{complaint.server.title} is at {some_of(offered)}."]
    else:
        return None
    if _came_back(call, backends):
        summary = f"{complaint.container.name} ended while {_named(services[0], call)} was down. That is back now."
        fix = _try_again(call)
    waits_on = [awaited for service in services for awaited in _awaited(service, context)]
    waits_on.append(Awaited(Ref("Node", "", complaint.pod.spec.node_name), Effect.UNREACHABLE))
    # Any other cause of its exits says more.
    container = complaint.container
    return error(summary, evidence, fix, container, explains=RESTARTS, key=key, waits_on=waits_on, symptom=Effect.EXITS)


def _try_again(call: FailedCall) -> Fix:
    caller, pod = call.caller, call.complaint.pod
    if pod.finished:
        if caller.kind == "CronJob":
            start = kubectl(
                caller.namespace,
                "create",
                "job",
                f"{caller.ref.name}-again",
                flags=[f"--from={kubectl_name(caller.ref)}"],
            )
            return Fix("The next scheduled run tries again. To start one now:", command=start)
        if isinstance(caller.object, Job) and not caller.object.status.holds("Failed"):
            return Fix("The Job tries again with a new pod, within six minutes.")
        return Fix(f"Nothing starts it again. Delete the {caller.kind}, and create it anew from its manifest.")
    waiting = "The kubelet starts it again within five minutes."
    # Nothing replaces a lone pod, and a Job counts a deleted one as failed.
    if not pod.controller or caller.runs_to_completion:
        return Fix(waiting)
    return Fix(f"{waiting} To skip the wait:", command=kubectl(caller.namespace, "delete", "pod", pod.name))


def _named(service: Service, call: FailedCall) -> str:
    where = "" if service.namespace == call.caller.namespace else f" in namespace {service.namespace}"
    return f"Service {service.name}{where}"


def _cant_reach(call: FailedCall, service: Service) -> str:
    return f"{call.complaint.container.name} can't reach {_named(service, call)}"


def _look_at(service: Service) -> Fix:
    return Fix("Look at its endpoints:", command=kubectl(service.namespace, "describe", kubectl_name(service.ref)))


def _awaited(service: Service, context: Context) -> list[Awaited]:
    refs = [service.ref, *(backend.ref for backend in context.backends(service))]
    return [Awaited(ref, Effect.UNREACHABLE) for ref in refs]


def _has_endpoints(service: Service, context: Context) -> bool:
    """Also where the input can't tell."""
    if slices := context.endpoint_slices(service):
        return any(each.endpoints for each in slices)
    return not context.snapshot.coverage.complete(Pod, service.namespace) and not workload_meant_by(service, context)


def _came_back(call: FailedCall, backends: list[Workload]) -> bool:
    ended = call.complaint.failure and call.complaint.failure.last_exit
    conditions = [pod.status.condition("Ready") for backend in backends for pod in backend.ready_pods]
    first = min((each.last_transition_time for each in conditions if each and each.last_transition_time), default=None)
    return bool(first and ended and ended.finished_at and first >= ended.finished_at)
