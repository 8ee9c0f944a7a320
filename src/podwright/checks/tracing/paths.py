"""Puts the hops of a route, or of a Service's port, in a row."""

from collections.abc import Iterator

from podwright.checks.context import Context
from podwright.checks.evidence.paths.policies import entry_of, peer_of
from podwright.checks.evidence.paths.routes import RouteFault, backend_fault, parent_faults, quoted
from podwright.checks.health.conditions import reported_health
from podwright.checks.tracing.hops import balancer_hops, dns_hops, endpoints_hop, leaving_hops, policy_hops, port_hop
from podwright.checks.tracing.names import alias_end_hop, aliased, member_hop
from podwright.model.objects.meta import Ref
from podwright.model.objects.network import Service, ServicePort
from podwright.model.objects.traffic.gateways import Gateway, GatewayRoute
from podwright.model.traffic.addresses import Address
from podwright.model.traffic.routes import RouteBackend
from podwright.model.words import some_of
from podwright.model.workload import Workload
from podwright.network.matching import UrlOrigin, listeners_for
from podwright.network.peers import OUTSIDE, Peer
from podwright.results.findings import Fix
from podwright.results.trace import RequestHop, RequestPath, Step


def routed_path(backend: RouteBackend, context: Context, origin: UrlOrigin | None = None) -> RequestPath:
    return RequestPath(f"{backend.requests}, by {backend.route.ref}", list(_routed(backend, origin, context)))


def direct_path(
    service: Service, port: ServicePort, caller: Workload | None, context: Context, address: Address | None = None
) -> RequestPath:
    """`address` is what the caller uses, if that is known."""
    number = port.target if service.headless else port.port
    shown = f"{number}{'' if port.protocol == 'TCP' else f'/{port.protocol}'}" if number else ""
    by_name = not (address and address.is_ip)
    hops, sources, who = list[RequestHop](), list[Peer](), "any caller"
    if caller:
        sources, who = [peer_of(caller)], caller.ref.name
        hops.append(RequestHop("caller", caller.ref, True, f"It calls {service.name}{shown and f' on port {shown}'}."))
        hops += dns_hops(caller, context) if by_name else ()
    elif service.spec.type == "LoadBalancer":
        sources, who = [OUTSIDE], "the load balancer"
        hops += balancer_hops(service, None, context)
    if address and (domain := address.host.partition(".svc.")[2]) not in ("", "cluster.local"):
        reason = f"The name resolves only if the cluster's domain is {domain}, and not the usual cluster.local."
        hops.append(RequestHop("dns", service.ref, None, reason))
    if address and by_name and (hostname := address.host.partition(".")[0]) != service.name:
        hops.append(member_hop(hostname, service, context))
    hops += _served(service, port, sources, who, caller, context)
    return RequestPath(f"{service.name}.{service.namespace}{shown and f':{shown}'}, from {who}", hops)


def _routed(backend: RouteBackend, origin: UrlOrigin | None, context: Context) -> Iterator[RequestHop]:
    route, ref = backend.route, backend.service
    if isinstance(route, GatewayRoute):
        gateways = list(_gateway_hops(route, origin, context))
        if working := some_of(each.object.name for each in gateways if each.ok):
            for hop in (each for each in gateways if each.ok is False):
                hop.evidence.append(f"Through Gateway {working} it is attached all the same.")
        yield from gateways
    given = f", given {some_of(backend.match.conditions)}" if backend.match.conditions else ""
    if backend.weightless:
        reason = f"Every backend for {backend.requests} has weight 0{given}, so the Gateway answers with an error."
        yield RequestHop("route", route.ref, False, reason, fix=Fix("Give one of them a weight."))
        return
    if ref is None and backend.pointer:
        reason = f"It sends {backend.requests} to a backend that is no Service{given}, which is not followed."
        yield RequestHop("route", route.ref, None, reason)
        return
    if ref is None:
        yield RequestHop("route", route.ref, True, f"It handles {backend.requests} without a Service{given}.")
        return
    yield RequestHop("route", route.ref, True, f"It sends {backend.requests} to {ref.name}:{backend.port}{given}.")
    service = context.snapshot.get(Service, ref.namespace, ref.name)
    if fault := backend_fault(backend, context):
        yield _fault_hop("service", ref, fault)
    elif not service:
        yield RequestHop("service", ref, None, "It is not in the input.")
    elif port := backend.port_of(service) or (service.spec.type == "ExternalName" and _unlisted(backend.port)):
        yield from balancer_hops(service, backend, context)
        yield from _served(service, port, *entry_of(backend, service, context), None, context)
    else:
        yield RequestHop("service", ref, None, "The route or the Service names no port.")


def _unlisted(port: int | str) -> ServicePort:
    return ServicePort(port) if isinstance(port, int) else ServicePort()


def _gateway_hops(route: GatewayRoute, origin: UrlOrigin | None, context: Context) -> Iterator[RequestHop]:
    if not route.spec.parent_refs:
        reason = "It has no parentRefs, so no Gateway takes it."
        yield RequestHop("gateway", route.ref, False, reason, fix=Fix("Name its Gateway in parentRefs."))
    for ref, fault in parent_faults(route, context):
        gateway = context.snapshot.get(Gateway, ref.namespace, ref.name)
        if fault:
            yield _fault_hop("gateway", ref, fault)
        elif gateway and gateway.stored and reported_health(gateway, context).down:
            unmet = [quoted(each) for each in gateway.status.conditions if not each.holds]
            yield RequestHop("gateway", ref, False, "It is not serving.", unmet)
        elif gateway and origin and (ports := _other_ports(origin, gateway)):
            reason = f"It has no listener on port {origin.port}, only {ports}. Something in front may map the port."
            yield RequestHop("gateway", ref, None, reason)
        else:
            yield RequestHop("gateway", ref, True, f"It takes {route.kind} {route.name}.")


def _other_ports(origin: UrlOrigin, gateway: Gateway) -> str:
    """Those of the listeners for its host, if the URL's port is none of them."""
    ports = [each.port for each in listeners_for(origin, gateway)]
    return some_of(ports) if origin.port and origin.port not in ports else ""


def _fault_hop(step: Step, ref: Ref, fault: RouteFault) -> RequestHop:
    if fault.certain is None:
        return RequestHop(step, ref, None, f"{fault.summary[:1].upper()}{fault.summary[1:]}.")
    return RequestHop(step, ref, False, fault.summary, [fault.evidence] if fault.evidence else [], fault.fix)


def _served(
    service: Service, port: ServicePort, sources: list[Peer], who: str, caller: Workload | None, context: Context
) -> Iterator[RequestHop]:
    if service.spec.type == "ExternalName":
        yield RequestHop("service", service.ref, True, f"It is an alias for {service.spec.external_name}.")
        meant = aliased(service, context)
        if meant and meant.spec.type == "ExternalName":
            yield RequestHop("service", meant.ref, None, "It is another alias, which is not followed.")
        elif meant:
            for each in _ports_behind_alias(port.port, meant):
                yield from _served(meant, each, sources, who, caller, context)
        else:
            yield alias_end_hop(service, context)
        return
    if port not in service.spec.ports and not service.headless:
        ports = some_of(each.port for each in service.spec.ports) or "none"
        yield RequestHop("service", service.ref, False, f"It has no port {port.port}, only {ports}.")
        return
    yield _forwarding_hop(service, port)
    yield endpoints_hop(service, caller, context)
    yield from leaving_hops(caller, service, port, context) if caller else ()
    backends = context.backends(service)
    for backend in [each for each in backends if each.replicas != 0 and not each.runs_to_completion] or backends:
        yield from policy_hops(sources, who, backend, service, port, context)
        yield port_hop(backend, service, port, context)


def _ports_behind_alias(number: int, service: Service) -> list[ServicePort]:
    """An alias is only a name, so the caller's port stays as it is."""
    return [each for each in service.callable_ports if number in (0, each.port)] or [ServicePort(number)]


def _forwarding_hop(service: Service, port: ServicePort) -> RequestHop:
    if not service.headless:
        return RequestHop("service", service.ref, True, f"It forwards port {port.port} to {port.target}.")
    evidence = [
        f"Nothing forwards its port {each.port} to the targetPort, {each.target}."
        for each in service.spec.ports
        if each != port and each.port == port.port and isinstance(each.target, int) and each.target != each.port
    ]
    return RequestHop("service", service.ref, True, "It is headless, so callers reach the pods' own ports.", evidence)
