from collections.abc import Iterator
from datetime import datetime

from msgspec import structs

from podwright.checks.context import Context, per_key
from podwright.checks.effects import Effect
from podwright.checks.evidence.calls import CALL_KINDS, REFUSALS, calls_to, configured_addresses, service_at
from podwright.checks.evidence.probes.default_ports import default_port_instead
from podwright.checks.evidence.probes.listeners import configured_listeners, loopback_only, mentions_port
from podwright.checks.fixes import kubectl, patch_object, put
from podwright.checks.rule import Level, Problem, Stage, error, note, rule, warning
from podwright.model.image.images import ImageName
from podwright.model.logs.messages import CallError
from podwright.model.objects.containers import Container, ContainerPort
from podwright.model.objects.meta import Ref
from podwright.model.objects.network import Service, ServicePort, is_scrape_port
from podwright.model.objects.pods import Pod
from podwright.model.patterns import regex
from podwright.model.words import some_of
from podwright.model.workload import Workload
from podwright.results.findings import Fix, Severity

_Doubt = tuple[Level, str, int | str | None]
_REFUSED = regex(r"(?i)connection refused|ECONNREFUSED")
_SETTLING = 180


@rule("service-wrong-port", Stage.SERVE, reads=CALL_KINDS)
def service_wrong_port(workload: Workload, context: Context) -> Iterator[Problem]:
    """A Service forwards to a port on which its pods don't listen, or with another protocol than theirs.

    The pods are Ready and the Service has endpoints, yet connections are refused. `targetPort` defaults to `port`. A
    name must be declared by a container, with the same protocol. A number need not be declared, so it is reported
    only when the container's flags or probes point at another, and nothing in its settings mentions this one; or
    when it runs an official image, such as nginx, whose port no command, variable or mount could have changed.

    It is an error once a caller's log shows connections to that port failing. The Service's own `port` is blamed when
    all callers are given its `targetPort`, and they are several or older than the Service. A headless Service
    forwards nothing, so there a caller that is given `port` is reported, if the pods declare only the `targetPort`.
    Where the settings agree, it is a warning if a caller keeps being refused by pods that have long been Ready, on a
    port that no probe tests. So is a workload without any port that the selector takes in beside one that has it.

    Fix: set `targetPort` and `protocol` to those that the program opens.
    """
    if workload.runs_to_completion:
        return
    for service in context.services(workload):
        for each in service.spec.ports:
            if problem := port_problem(workload, context, service, each) or _refuses(workload, context, service, each):
                yield problem
        if stray := _selected_by_mistake(workload, context, service):
            yield stray
        if service.headless:
            yield from filter(None, (_not_forwarded(workload, context, service, port) for port in service.spec.ports))
        if service.stored:
            yield from _called_on_target(service, context)


def _called_on_target(service: Service, context: Context) -> Iterator[Problem]:
    from podwright.checks.evidence.dependencies.dead_ends import callers_using_target_port

    if misled := callers_using_target_port(service, context):
        port, callers = service.spec.ports[0], some_of(caller.ref.name for caller, _ in misled)
        summary = f"Service {service.name} has port {port.port}, but is called on {port.target}, by {callers}."
        fix = patch_object(service.ref, f"Set port to {port.target}.", put("/spec/ports/0/port", port.target))
        level = error if any(end.call for _, end in misled) else warning
        evidence = [f"{port.target} is its targetPort. No variable gives port {port.port}."]
        yield level(summary, evidence, fix, None, "/spec/ports/0/port", Effect.UNREACHABLE, ongoing=True)


def port_problem(workload: Workload, context: Context, service: Service, port: ServicePort) -> Problem | None:
    index = service.spec.ports.index(port)
    problem = _wrong_protocol(workload, context, service, index) or _wrong_target(workload, context, service, index)
    return problem and _with_failed_calls(problem, workload, context, service, port)


def _selected_by_mistake(workload: Workload, context: Context, service: Service) -> Problem | None:
    """Such as a worker that shares its web server's labels. A port's name, unlike its number, would leave it out."""
    if service.headless or _declared(workload) or _probed(workload) or workload.replicas == 0:
        return None
    for port in service.spec.ports:
        if isinstance(port.target, str) or is_scrape_port(port):
            continue
        meant = _declaring((service.ref, port.target), context)
        if not meant or _programs(workload) & _programs(meant):  # A canary need not repeat the ports.
            continue
        if not any(mentions_port(c, context.files(workload, c), port.target) for c in _containers(workload)):
            return warning(
                f"Service {service.name} also selects the pods of {workload.ref.name}, "
                f"which show no sign of listening on {port.target}.",
                [f"{meant.ref} declares that port. These pods have none, yet get their share of the requests."],
                Fix(f"Add a label that only the pods of {meant.ref.name} have to the Service's selector."),
                explains=Effect.UNREACHABLE | Effect.STOPS_SERVING_EARLY,
                key=f"selected/{service.name}",
                ongoing=bool(workload.ready_pods),
            )
    return None


def _programs(workload: Workload) -> set[object]:
    """What it runs, in whatever version."""
    return {(ImageName.parse(c.image).basename, *c.argv, *c.env) for c in workload.spec.containers}


@per_key
def _declaring(target: tuple[Ref, int], context: Context) -> Workload | None:
    service = context.snapshot.get(Service, target[0].namespace, target[0].name)
    backends = context.backends(service) if service else ()
    return next((each for each in backends if target[1] in (p.container_port for p in _declared(each))), None)


def _not_forwarded(workload: Workload, context: Context, service: Service, port: ServicePort) -> Problem | None:
    declared = _declared(workload)
    from podwright.checks.evidence.paths.callers import calls_of

    right = next((p.container_port for p in declared if port.target in (p.name, p.container_port)), None)
    if not right or port.port in (p.container_port for each in context.backends(service) for p in _declared(each)):
        return None
    # A call whose address has no port is given the Service's own, though the client may use any.
    calls = [call for call in calls_of(service, context) if call.port.port == port.port and call.port is not port]
    if not calls or port.port in _probed(workload):
        return None
    if any(mentions_port(c, context.files(workload, c), port.port) for c in _containers(workload)):
        return None
    call, callers = max(calls, key=lambda each: bool(each.complaint)), some_of(each.caller.ref.name for each in calls)
    return (error if call.complaint and workload.ready_pods else warning)(
        f"Service {service.name} is headless, so nothing forwards port {port.port} to {right} for {callers}.",
        [*call.evidence, f"The pods declare {_list(declared)}."],
        Fix(f"Have {callers} call port {right}, or a Service that has a cluster IP."),
        key=f"headless/{service.name}/{port.port}",
        explains=Effect.UNREACHABLE,
    )


def _wrong_protocol(workload: Workload, context: Context, service: Service, index: int) -> Problem | None:
    port = service.spec.ports[index]
    same = [p for p in _declared(workload) if port.target in (p.name, p.container_port)]
    number = same[0].container_port if same else port.target
    is_probed = number in _probed(workload)
    right = same[0].protocol if same else "TCP" if is_probed else port.protocol
    if right == port.protocol or any(p.protocol == port.protocol for p in same):
        return None
    by_name = isinstance(port.target, str)
    if not by_name and (service.headless or any((p.target, p.protocol) == (number, right) for p in service.spec.ports)):
        return None
    # A declared protocol opens nothing, and defaults to TCP. Only a name is resolved by it.
    level = error if len(service.spec.ports) == 1 and (by_name or (same and is_probed)) else warning
    summary = f"Service {service.name} forwards port {port.port} as {port.protocol}, but the pods serve {right} there."
    evidence = [
        f"They declare port {number} as {right}." if same else None,
        "Their probes reach it over TCP." if is_probed else None,
    ]
    field = f"/spec/ports/{index}/protocol"
    fix = Fix("Give the Service's port and the container's the protocol that the program speaks.")
    if all((other.port, other.protocol) != (port.port, right) for other in service.spec.ports):
        fix = patch_object(service.ref, f"Set the Service's protocol to {right}.", put(field, right))
    return level(summary, evidence, fix, field=field, explains=Effect.UNREACHABLE)


def _wrong_target(workload: Workload, context: Context, service: Service, index: int) -> Problem | None:
    port = service.spec.ports[index]
    judge = _judge_name if isinstance(port.target, str) else _judge_number
    if not (doubt := _judge_image(workload, context, service, port) or judge(workload, context, service, port)):
        return None
    level, reason, right = doubt
    field = f"/spec/ports/{index}/targetPort"
    fix = Fix("Make the Service's targetPort and protocol those that the program listens on, on 0.0.0.0.")
    if right:
        fix = patch_object(service.ref, f"Set targetPort to {right}.", put(field, right))
    implied = "" if port.target_port else " (targetPort is not set)"
    there = "which the pods don't declare" if level is note else "where nothing answers"
    summary = f"Service {service.name} forwards port {port.port} to {port.target}{implied}, {there}."
    return level(summary, [reason], fix, field=field if right else "", explains=Effect.UNREACHABLE)


def _with_failed_calls(
    problem: Problem, workload: Workload, context: Context, service: Service, port: ServicePort
) -> Problem:
    """Callers that can't connect while the pods are Ready settle any doubt."""
    if not workload.ready_pods:
        return problem
    for call in calls_to(service, context):
        called = (call.target and call.target.address.port) or service.spec.ports[0].port
        if called == port.port and call.complaint.trouble is CallError.UNREACHABLE and call.complaint.is_current:
            evidence = [*problem.evidence, call.complaint.as_told_by(call.caller)]
            return structs.replace(problem, severity=Severity.ERROR, evidence=evidence)
    return structs.replace(problem, ongoing=len(service.spec.ports) == 1)


def _refuses(workload: Workload, context: Context, service: Service, port: ServicePort) -> Problem | None:
    """Ready says nothing about a port that no probe tests, so there the callers' word stands."""
    for call in () if service.headless else calls_to(service, context):
        told = call.complaint
        called = call.target and (call.target.address.port or service.spec.ports[0].port)
        steady = told.is_steady and not told.is_passed_on
        if called != port.port or not steady or not _REFUSED.search(told.line) or told.trouble in REFUSALS:
            continue
        containers, pods = _containers(workload), workload.active_pods
        target = next(filter(None, (container.port_number(port.target) for container in containers)), None)
        by_command = any(probe.exec for container in containers for _, probe in container.probes())
        if not target or target in _probed(workload) or by_command or len(context.backends(service)) > 1:
            return None
        if pods and all(_has_settled(pod, told.written, context) for pod in pods):
            return warning(
                f"Service {service.name} forwards port {port.port} to {target}, where its callers are refused.",
                [told.as_told_by(call.caller), f"The pods are Ready, but no probe tests port {target}."],
                Fix(
                    f"Make the program listen on 0.0.0.0:{target}, and probe that. Its log may say where it listens:",
                    command=kubectl(workload.namespace, "logs", pods[0].name),
                ),
                explains=Effect.UNREACHABLE,
                ongoing=True,
            )
    return None


def _has_settled(pod: Pod, at: datetime | None, context: Context) -> bool:
    """Without a probe, a pod is Ready while its program still starts."""
    ready = pod.status.condition("Ready")
    age = context.snapshot.age(ready.last_transition_time) if ready and ready.holds else None
    return (age or 0) - (context.snapshot.age(at) or 0) >= _SETTLING


def _probed(workload: Workload) -> set[int | None]:
    containers = _containers(workload)
    return {c.port_number(probe.port) for c in containers for _, probe in c.probes() if not probe.host} - {None}


def _containers(workload: Workload) -> list[Container]:
    """The template's, and any that were injected."""
    injected = workload.new_pods[-1].spec.running_containers if workload.new_pods else ()
    return [*workload.spec.running_containers, *(c for c in injected if not workload.spec.container(c.name))]


def _without_calls(container: Container, workload: Workload, context: Context) -> Container:
    """The port in another Service's address is none that it opens."""
    calls = {
        name
        for name, address in configured_addresses(workload, container, context)
        if (service := service_at(address, workload.namespace, context)) and service not in context.services(workload)
    }
    return structs.replace(container, env=tuple(variable for variable in container.env if variable.name not in calls))


def _declared(workload: Workload) -> list[ContainerPort]:
    return [port for container in _containers(workload) for port in container.ports]


def _unreached(workload: Workload, context: Context, protocol: str) -> list[ContainerPort]:
    targets = {port.target for service in context.services(workload) for port in service.spec.ports}
    ports = [port for port in _declared(workload) if port.protocol == protocol]
    return [port for port in ports if not {port.name, port.container_port} & targets]


def _list(ports: list[ContainerPort]) -> str:
    named = (
        f"{port.name} ({port.container_port}/{port.protocol})" if port.name else port.container_port for port in ports
    )
    return some_of(named, 5) or "no ports"


def _twin_port(workload: Workload, context: Context, port: ServicePort) -> tuple[str, int | str] | None:
    """Another of its Services that has this port, and the declared port to which that one forwards it."""
    declared = {key for each in _declared(workload) for key in (each.name, each.container_port)}
    ports = ((service, each) for service in context.services(workload) for each in service.spec.ports)
    same = ((service, each) for service, each in ports if (each.port, each.name) == (port.port, port.name))
    return next(((service.name, each.target) for service, each in same if each.target in declared), None)


def _judge_image(workload: Workload, context: Context, service: Service, port: ServicePort) -> _Doubt | None:
    if service.headless or port.protocol != "TCP":
        return None
    numbers = {p.name: p.container_port for p in _declared(workload)}
    target = numbers.get(port.target) if isinstance(port.target, str) else port.target
    if not target or not (default := default_port_instead(workload, context, target)):
        return None
    # Beside a port that works, a spare one such as 443 is often never used.
    if any(numbers.get(str(other.target), other.target) == default.port for other in service.spec.ports):
        return None
    return error, default.reason, default.port


def _judge_name(workload: Workload, context: Context, service: Service, port: ServicePort) -> _Doubt | None:
    # Pods without the name are just left out, which is one way to send a port to only some of them.
    for backend in context.backends(service):
        if any((p.name, p.protocol) == (port.target, port.protocol) for p in _declared(backend)):
            return None
    meta = workload.template.metadata
    may_be_injected = not workload.pods and any("inject" in key for key in (*meta.annotations, *meta.labels))
    every_port = not any(
        p.target in {x for d in _declared(workload) for x in (d.name, d.container_port)} for p in service.spec.ports
    )
    level = note if may_be_injected or (not every_port and is_scrape_port(port)) else error if every_port else warning
    candidates = _unreached(workload, context, port.protocol)
    right = candidates[0].name or candidates[0].container_port if len(candidates) == 1 else None
    reason = (
        f"No container has a {port.protocol} port named {port.target}. The pods declare {_list(_declared(workload))}."
    )
    if str(port.target).isdecimal():
        reason = f'In quotes, "{port.target}" is a name, and one that the API server refuses. {reason}'
    return level, reason, right


def _judge_number(workload: Workload, context: Context, service: Service, port: ServicePort) -> _Doubt | None:
    target, containers, declared = int(port.target), _containers(workload), _declared(workload)
    if service.headless:
        return None  # Clients connect to the pods on whatever port they like.
    same_number = [p for p in declared if p.container_port == target]
    probed = _probed(workload)
    if target in probed or (same_number and all(p.protocol != port.protocol for p in same_number)):
        return None
    files = {container.name: context.files(workload, container) for container in containers}
    listeners = [found for c in containers for found in configured_listeners(c, files[c.name])]
    if (bound := loopback_only(listeners, target)) and bound.port and len(containers) == 1:
        return warning, f"The program listens on {bound.host} only: {bound.source}.", None
    if any(mentions_port(_without_calls(c, workload, context), files[c.name], target) for c in containers):
        return None
    targets = {other.target for s in context.services(workload) for other in s.spec.ports}
    main = next((found for found in listeners if found.port and not found.side and found.port not in targets), None)
    said = f" It is started with {main.source}." if main else ""
    if same_number:
        return (warning, f"Its probes pass on {main.port}.{said}", main.port) if main and main.port in probed else None
    candidates = [
        p for p in _unreached(workload, context, port.protocol) if not is_scrape_port(ServicePort(name=p.name))
    ]
    namesake = [p for p in candidates if p.name and p.name == port.name]
    misses_all = not any({p.name, p.container_port} & {other.target for other in service.spec.ports} for p in declared)
    if namesake or (misses_all and candidates):
        right = (namesake or [p for p in candidates if p.container_port in probed] or candidates)[0].container_port
        probes = f" Its probes go to {right}." if right in probed else ""
        # A declared port opens nothing and is often stale, so it takes a probe or a setting to bear it out.
        started_on = main is not None and main.port == right
        is_proved = started_on or (right == port.port and right in probed and bool(workload.ready_pods))
        level = error if is_proved and misses_all else warning if started_on or right in probed else note
        return level, f"The pods declare {_list(declared)}, and not {target}.{probes}{said}", right
    if misses_all and (twin := _twin_port(workload, context, port)):
        return warning, f"Service {twin[0]} forwards the same port to {twin[1]}, which the pods declare.", twin[1]
    if main and not declared and len(service.spec.ports) == 1:
        return warning, said.strip(), main.port
    if declared or probed:
        return (
            note,
            f"They declare {_list(declared)}" + (f", and are probed on {some_of(probed)}." if probed else "."),
            None,
        )
    return None
