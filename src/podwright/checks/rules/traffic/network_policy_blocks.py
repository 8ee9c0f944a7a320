from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from podwright.checks.context import Context
from podwright.checks.effects import Awaited, Effect
from podwright.checks.evidence.calls import CALL_KINDS, effects_of, failed_calls
from podwright.checks.evidence.dependencies.complaints import Complaint
from podwright.checks.evidence.dependencies.targets import configured
from podwright.checks.evidence.kinds import TRAFFIC_KINDS
from podwright.checks.evidence.paths.callers import ServiceCall, calls_of, service_calls
from podwright.checks.evidence.paths.health_checks import unhealthy_targets
from podwright.checks.evidence.paths.policies import (
    dns_opening,
    dns_ruling,
    entry_of,
    flow_to,
    flows_by_endpoints,
    has_other_policies,
    most_open,
    network_policies,
    opening,
    peer_of,
    refusal,
    service_port_note,
    service_port_rules,
)
from podwright.checks.rule import Problem, Stage, Unjudged, Verdict, error, rule, warning
from podwright.model.logs.messages import CallError
from podwright.model.objects.network import EndpointSlice, Service, ServicePort, is_scrape_port
from podwright.model.objects.nodes import Namespace
from podwright.model.objects.traffic.network_policies import NetworkPolicy
from podwright.model.traffic.routes import routes_to
from podwright.model.words import some_of
from podwright.model.workload import Workload
from podwright.network.peers import OUTSIDE, Peer
from podwright.network.policies import PacketFlow, Ruling
from podwright.results.findings import Fix, Severity


class _Blocked(Struct, frozen=True):
    who: str
    flow: PacketFlow
    ruling: Ruling
    call: ServiceCall | None = None


@rule(
    "network-policy-blocks", Stage.SERVE, reads=(NetworkPolicy, Namespace, EndpointSlice, *TRAFFIC_KINDS, *CALL_KINDS)
)
def network_policy_blocks(workload: Workload, context: Context) -> Iterator[Verdict]:
    """A NetworkPolicy drops connections that a workload needs: its callers', its own, or its DNS lookups.

    Once any policy selects a pod, only what some policy allows gets through, and the rest times out while every pod
    is Ready. Policies see the pod's port, not the Service's. Egress rules must allow DNS too. The need is known from
    a route or a load balancer, from an address in a caller's settings, or from a failed call in its log. The finding
    is on the workload that the policy selects, and a failing caller is listed under it. Without a failed call it is a
    warning, since not every network plugin enforces policies.

    Nothing is reported where the answer rests on labels or addresses that the input lacks. Cilium's, Calico's and
    cluster-wide policies are not read; where the input has any, only failed calls are reported.

    Fix: allow the pod's port from that caller, or port 53 to the DNS pods. `podwright trace` tests one path.
    """
    if not context.snapshot.has(NetworkPolicy) or workload.replicas == 0:
        return
    problems = [*_incoming(workload, context), *_lookups(workload, context), *_outgoing(workload, context)]
    if problems and has_other_policies(workload.namespace, context):
        problems = [each for each in problems if each.severity is Severity.ERROR]
        if not problems:
            yield Unjudged("no NetworkPolicy allows one of its connections, but a policy of another kind may")
    yield from problems


def _incoming(workload: Workload, context: Context) -> Iterator[Problem]:
    if not network_policies(context).isolating(peer_of(workload), "Ingress"):
        return
    for service in context.services(workload):
        calls = calls_of(service, context)
        for port in dict.fromkeys([*service.spec.ports, *(call.port for call in calls)]):
            if blocked := list(_blocked(workload, service, port, [c for c in calls if c.port == port], context)):
                yield _unreachable(workload, service, port, blocked, context)


def _blocked(
    workload: Workload, service: Service, port: ServicePort, calls: list[ServiceCall], context: Context
) -> Iterator[_Blocked]:
    policies, anyone = network_policies(context), flow_to(None, workload, port)
    if not anyone:
        return
    routed = {each.route.ref: each for each in routes_to(service, context.snapshot) if each.port_of(service) == port}
    needs: list[tuple[list[Peer], str, ServiceCall | None]] = [
        *(([peer_of(call.caller)], call.caller.ref.name, call) for call in calls),
        *((*entry_of(backend, service, context), None) for backend in routed.values()),
    ]
    if service.spec.type == "LoadBalancer" and not is_scrape_port(port):
        needs.append(([OUTSIDE], "its load balancer", None))
    for sources, who, call in needs:
        ruling = most_open([policies.ruling(anyone._replace(source=source), "Ingress") for source in sources])
        if ruling.allowed is False:
            yield _Blocked(who, anyone._replace(source=sources[0]), ruling, call)
    ruling = policies.ruling(anyone, "Ingress")
    if not needs and ruling.allowed is False:
        # A rule for every pod, or for a port that these pods have, may be meant for something else.
        own = {each.container_port for each in anyone.destination.ports}
        meant = (match for match in service_port_rules(ruling, port) if not match.policy.spec.pod_selector.empty)
        if port.port not in own and any(meant):
            yield _Blocked("any caller", anyone, ruling)


def _unreachable(
    workload: Workload, service: Service, port: ServicePort, blocked: list[_Blocked], context: Context
) -> Problem:
    first = max(blocked, key=lambda each: bool(each.call and each.call.complaint))
    unhealthy = unhealthy_targets(workload, context) if any(each.flow.source is OUTSIDE for each in blocked) else None
    failing = bool(unhealthy or (first.call and first.call.complaint))
    return (error if failing else warning)(
        f"No NetworkPolicy lets {some_of(each.who for each in blocked)} reach its pods on port {first.flow.port}.",
        [*_why(first.flow, first.ruling, service, port), first.call.evidence[0] if first.call else None],
        opening(first.flow, first.ruling, port),
        explains=Effect.UNREACHABLE,
        key=f"from/{first.flow.port}/{port.protocol}",
        ongoing=True,
    )


def _why(flow: PacketFlow, ruling: Ruling, service: Service, port: ServicePort) -> list[str]:
    return [*refusal(ruling), *service_port_note(flow, ruling, service, port)]


def _lookups(workload: Workload, context: Context) -> Iterator[Problem]:
    ruling = dns_ruling(workload, context)
    if not ruling or ruling.allowed is not False:
        return
    calls = [call for call in failed_calls(workload, context) if call.complaint.is_current]
    by_name = [call for call in calls if call.target and not call.target.address.is_ip]
    failed = [call for call in calls if call.complaint.trouble is CallError.UNRESOLVED] or by_name
    given = (each for c in workload.spec.all_containers for each in configured(c, workload.namespace, context))
    aliases = {host for alias in workload.spec.host_aliases for host in alias.hostnames}
    names = [
        f"It must look up {each.address.host}, from {each.setting}."
        for each in given
        if each.is_surely_one and not (each.address.is_ip or each.address.is_loopback or each.address.host in aliases)
    ]
    calls_pods = not workload.stored and any(not peer.ip_block for each in ruling.rules for peer in each.rule.to)
    if failed or names or calls_pods:
        complaint = failed[0].complaint if failed else None
        evidence = [*refusal(ruling), *(complaint.evidence if complaint else names[:1])]
        summary = "No NetworkPolicy lets its pods reach the cluster's DNS on port 53/UDP, so no name resolves."
        yield _dropped(summary, evidence, dns_opening(ruling, context), "dns", complaint)


def _outgoing(workload: Workload, context: Context) -> Iterator[Problem]:
    policies, source = network_policies(context), peer_of(workload)
    for call in service_calls(workload, context):
        service, backends = call.service, context.backends(call.service)
        flows = [(each, flow) for each in backends if (flow := flow_to(source, each, call.port))]
        ways = [flow for _, flow in flows] or flows_by_endpoints(source, service, call.port, context)
        ruling = most_open([policies.ruling(flow, "Egress") for flow in ways]) if ways else None
        key = f"to/{service.namespace}/{service.name}/{call.port.port}"
        if ruling and ruling.allowed is False:
            summary = (
                f"No NetworkPolicy lets its pods call Service {service.name}, whose pods have port {ways[0].port}."
            )
            evidence = [*_why(ways[0], ruling, service, call.port), *call.evidence]
            yield _dropped(summary, evidence, opening(ways[0], ruling, call.port), key, call.complaint)
        elif call.complaint and (
            closed := [b for b, flow in flows if policies.ruling(flow, "Ingress").allowed is False]
        ):
            summary = f"Its calls to Service {service.name} are dropped by the NetworkPolicies of {closed[0].ref.name}."
            problem = _dropped(summary, call.evidence, None, key, call.complaint)
            yield replace(problem, waits_on=[Awaited(closed[0].ref, Effect.UNREACHABLE)])
    yield from _leaving(workload, source, context)


def _leaving(workload: Workload, source: Peer, context: Context) -> Iterator[Problem]:
    """A failed call to an address of no known Service. It may be outside, or a pod's that the input lacks."""
    for call in failed_calls(workload, context):
        complaint, address = call.complaint, call.target.address if call.target else None
        if call.services or not address or not address.port or address.is_loopback:
            continue
        if complaint.trouble is not CallError.UNREACHABLE or not complaint.is_current:
            continue
        ip = next((each.host for each in complaint.addresses if each.is_ip), "")
        flow = PacketFlow(source, replace(OUTSIDE, ip=ip), address.port)
        ruling = network_policies(context).ruling(flow, "Egress")
        is_outside = not address.is_ip and address.host.count(".") > 1 and ".svc" not in address.host
        may_be_pod = not is_outside and any(not p.ip_block for each in ruling.rules if each.port for p in each.rule.to)
        if ruling.allowed is False and not may_be_pod:
            fix = Fix(f"Add an egress rule for port {address.port}/TCP, with an ipBlock that holds {address.host}.")
            evidence = [*refusal(ruling), *complaint.evidence]
            yield _dropped(f"No NetworkPolicy lets its pods call {address}.", evidence, fix, f"to/{address}", complaint)


def _dropped(summary: str, evidence: list[str], fix: Fix | None, key: str, complaint: Complaint | None) -> Problem:
    if complaint is None:
        return warning(summary, evidence, fix, key=key)
    return error(summary, evidence, fix, complaint.container, explains=effects_of(complaint) | Effect.DROPPED, key=key)
