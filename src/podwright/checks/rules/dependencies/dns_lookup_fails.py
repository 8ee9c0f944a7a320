from collections import Counter
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from podwright.checks.context import Context, per_input
from podwright.checks.effects import Awaited, Effect
from podwright.checks.evidence.calls import (
    CALL_KINDS,
    FailedCall,
    down_backends,
    effects_of,
    failed_calls,
    has_no_record,
)
from podwright.checks.evidence.dependencies.complaints import complaints, ends_without_a_reason
from podwright.checks.evidence.dependencies.dead_ends import dead_ends, is_cluster_name, namesakes
from podwright.checks.evidence.dependencies.lookups import as_made_by_backends, failed_lookups
from podwright.checks.evidence.dependencies.readdressing import readdress
from podwright.checks.evidence.dependencies.targets import configured, service_named
from podwright.checks.evidence.failures import failures
from podwright.checks.evidence.scaling import scaled_to_zero
from podwright.checks.fixes import drop, kubectl, kubectl_name, patch_spec, put
from podwright.checks.rule import RESTARTS, Problem, Stage, error, rule, warning
from podwright.model.logs.messages import CallError
from podwright.model.objects.containers import Container
from podwright.model.objects.meta import Ref
from podwright.model.objects.network import Service
from podwright.model.objects.pods import PodSpec
from podwright.model.patterns import regex
from podwright.model.settings import ConfiguredAddress
from podwright.model.traffic.addresses import Address
from podwright.model.words import some_of
from podwright.model.workload import Workload
from podwright.results.findings import Fix

_DNS_NAMESPACES = ("kube-system", "openshift-dns")
_MOST_BACKENDS = 20
_NODE_CACHE = "169.254."
"""NodeLocal DNSCache listens on a link-local address."""

_NO_ANSWER = regex(r"server misbehaving|i/o timeout|EAI_AGAIN|SERVFAIL|(?i:temporary failure in name)")
_FORWARDING_FAILS = regex(r"plugin/errors: 2 .*(?:udp|tcp) ")
_MANY_FORWARDS = 10


class _Reason(Struct, frozen=True):
    because: str
    fix: Fix
    evidence: str | None = None
    waits_on: tuple[Awaited, ...] = ()
    above: Problem | None = None
    """The fault of another object, which only this lookup proves."""


@rule("dns-lookup-fails", Stage.SERVE, reads=CALL_KINDS)
def dns_lookup_fails(workload: Workload, context: Context) -> Iterator[Problem]:
    """A container's log says that a name doesn't resolve, although a Service has it or it is outside the cluster.

    The finding says why, where the input shows it: `dnsPolicy` sends lookups to the node's resolver (as `ClusterFirst`
    does with `hostNetwork`), `dnsConfig` names another resolver or lacks the search domains, the Service is in another
    namespace, the name ends in a domain that is not the cluster's, or the cluster's DNS or the node's cache is down, or
    gets no answer from upstream. A Ready container must keep reporting it, and is only a warning while the reason is
    unknown. An error that a gRPC caller only repeats counts for the backend that is given the name. Without any log, it
    is a warning where running pods are given a Service's bare name and their DNS settings leave out the cluster's
    search domains; and an error where a container with such settings keeps exiting without saying why.

    Fix: correct the policy or the name, as the finding says.
    """
    claimed = {end.call.complaint.line for end in dead_ends(workload, context) if end.call}
    seen: set[str] = set()
    for call in failed_lookups(workload, context):
        complaint = call.complaint
        if complaint.line in claimed or complaint.is_init_waiting:  # Each has a rule of its own.
            continue
        if complaint.container.name in seen or has_no_record(call, context):
            continue
        if any(_reason(each, context) for each in islice(as_made_by_backends(call, context), _MOST_BACKENDS)):
            continue
        reason = _reason(call, context)
        if complaint.repeated_by and not reason:
            continue  # Any of the workloads that are given the name may have made the lookup.
        service = call.target and service_named(call.target.address, workload.namespace, context)
        is_needed = service or complaint.is_fatal or (complaint.is_steady and call.target and call.target.configured)
        if not reason and (_predates(call, service) or not is_needed):
            continue
        seen.add(complaint.container.name)
        name = call.target.address.host if call.target else "its server's name"
        given = f", from {call.target.configured.setting}" if call.target and call.target.configured else ""
        level = error if reason or complaint.is_fatal else warning
        reason = reason or _unknown(call, service)
        if reason.above:
            yield reason.above
        yield level(
            f"{workload.ref.name} can't resolve {name}{given}{reason.because}.",
            [reason.evidence, *complaint.evidence],
            reason.fix,
            complaint.container,
            explains=effects_of(complaint),
            waits_on=reason.waits_on,
            symptom=Effect.DROPPED,
            ongoing=True,
        )
    if not seen:
        yield from _unlogged(workload, context)


def _unlogged(workload: Workload, context: Context) -> Iterator[Problem]:
    """Where DNS settings can't work for a Service that the container is given, and no log shows the lookup."""
    spec = workload.spec
    if not workload.active_pods or not (reason := _resolver(spec, workload, context, inside=True, is_short=True)):
        return
    ending = {
        each.container.name for each in failures(workload, context) if ends_without_a_reason(each, workload, context)
    }
    searches = spec.dns_config.searches if spec.dns_config else ()
    has_domain = any(each.startswith(f"{workload.namespace}.svc") for each in searches)
    for container in spec.running_containers:
        ends = container.name in ending
        # Any resolver may forward to the cluster's, but only the search domain makes a bare name work.
        given = (
            each
            for each in _service_names(workload, container, context)
            if ends or not ("." in each.address.host or has_domain)
        )
        if first := next(given, None):
            doubt = "It keeps exiting, and this is the likely cause." if ends else "The setting may be unused."
            yield (error if ends else warning)(
                f"{workload.ref.name} can't resolve {first.address.host}, from {first.setting}{reason.because}.",
                [reason.evidence, f"No log that was read shows the lookup. {doubt}"],
                reason.fix,
                container,
                explains=RESTARTS if ends else Effect.UNREACHABLE,
                ongoing=True,
            )


def _service_names(workload: Workload, container: Container, context: Context) -> Iterator[ConfiguredAddress]:
    """The settings that name another workload's Service, and that take a lookup."""
    aliases = {name for alias in workload.spec.host_aliases for name in alias.hostnames}
    for given in configured(container, workload.namespace, context):
        if given.is_surely_one and not given.address.is_ip and given.address.host not in aliases:
            service = service_named(given.address, workload.namespace, context)
            if service and service not in context.services(workload):
                yield given


def _predates(call: FailedCall, service: Service | None) -> bool:
    ended = call.complaint.failure and call.complaint.failure.last_exit
    created = service and service.metadata.creation_timestamp
    return bool(ended and ended.finished_at and created and ended.finished_at < created)


def _reason(call: FailedCall, context: Context) -> _Reason | None:
    address = call.target.address if call.target else None
    service = address and service_named(address, call.caller.namespace, context)
    inside = not address or bool(service) or is_cluster_name(address.host)
    if address and not service and (reason := _other_namespace(call, address, context)):
        return reason
    is_short = bool(address and inside and ".svc." not in address.host)
    if reason := _resolver(call.complaint.pod.spec, call.caller, context, inside=inside, is_short=is_short):
        return reason
    if address and service and (reason := _wrong_name(call, address, service, context)):
        return reason
    node = call.complaint.pod.spec.node_name
    if "no such host" not in call.complaint.line and (cache := _failing_caches(context).get(node)):
        return _Reason(f": the DNS cache on {node} is down", Fix(f"Bring {cache} back."), None, (Awaited(cache),))
    for dns in _dns_services(context):
        if down := down_backends(dns, context):
            fix = Fix(f"Bring {some_of(backend.ref for backend in down)} back.")
            if zero := scaled_to_zero(down[0], context):
                flags = ["--replicas", str(zero.before)]
                command = kubectl(dns.namespace, "scale", kubectl_name(down[0].ref), flags=flags)
                fix = Fix(f"{down[0].ref} was scaled to 0. Scale it up again:", command=command)
            return _Reason(": the cluster's DNS is down", fix, None, tuple(Awaited(backend.ref) for backend in down))
    return _no_upstream(context) if not inside and _NO_ANSWER.search(call.complaint.line) else None


@per_input
def _failing_caches(context: Context) -> dict[str, Ref]:
    """NodeLocal DNSCache, by the nodes on which it is not Ready."""
    agents = (each for name in _DNS_NAMESPACES for each in context.workloads_in(name) if each.is_per_node)
    caches = (each for each in agents if "nodelocaldns" in each.ref.name.replace("-", ""))
    return {pod.spec.node_name: each.ref for each in caches for pod in each.active_pods if not pod.ready}


@per_input
def _no_upstream(context: Context) -> _Reason | None:
    """Any CoreDNS collects such lines over the weeks, so they count only beside a lookup that got no answer."""
    for backend in (backend for dns in _dns_services(context) for backend in context.backends(dns)):
        failed = [each for each in complaints(backend, context) if _FORWARDING_FAILS.search(each.line)]
        if sum(each.count for each in failed) >= _MANY_FORWARDS and any(each.is_last_word for each in failed):
            fix = Fix("Check the resolver in its `forward` line, by default the node's, and the way to its port 53.")
            summary = f"{backend.ref.name} gets no answer from its upstream resolver, so outside names don't resolve."
            above = error(summary, failed[0].evidence, fix, explains=Effect.UNREACHABLE, object=backend.ref)
            waits_on = (Awaited(backend.ref, Effect.UNREACHABLE),)
            return _Reason(": the cluster's DNS gets no answer from upstream", fix, None, waits_on, above)
    return None


def _resolver(spec: PodSpec, workload: Workload, context: Context, *, inside: bool, is_short: bool) -> _Reason | None:
    policy = "ClusterFirstWithHostNet" if spec.host_network else "ClusterFirst"
    patch = put("/dnsPolicy", policy)
    if inside and (spec.dns_policy == "Default" or (spec.host_network and spec.dns_policy == "ClusterFirst")):
        setting = f"dnsPolicy {spec.dns_policy}" + (" with hostNetwork" if spec.host_network else "")
        fix = patch_spec(workload, f"Set dnsPolicy to {policy}.", patch)
        return _Reason(f": {setting} asks the node's resolver, which knows no Services", fix)
    if spec.dns_policy != "None" or not spec.dns_config:
        return None
    patch += drop("/dnsConfig") if workload.spec.dns_config else []
    fix = patch_spec(workload, f"Set dnsPolicy to {policy}, and remove dnsConfig.", patch)
    servers, known = spec.dns_config.nameservers, [each.spec.cluster_ip for each in _dns_services(context)]
    if not any(server in known or server.startswith(_NODE_CACHE) for server in servers[:1]):
        clusters = f"The cluster's DNS is at {some_of(known)}." if known else None
        return _Reason(f": dnsPolicy None sends its lookups to the custom resolver {some_of(servers)}", fix, clusters)
    if is_short and not any(domain.startswith(f"{workload.namespace}.svc") for domain in spec.dns_config.searches):
        return _Reason(": with dnsPolicy None, its dnsConfig lacks the cluster's search domains", fix)
    return None


def _other_namespace(call: FailedCall, address: Address, context: Context) -> _Reason | None:
    if not call.target or not (found := namesakes(address, call.caller.namespace, context)):
        return None
    right = address._replace(host=f"{found[0].name}.{found[0].namespace}.svc")
    given = call.target.configured
    fix = readdress(call.caller, call.complaint.container, given, right)
    if len(found) > 1:
        fix = Fix(f"Add the namespace that is meant, as in {right}.")
    return _Reason(f": Service {found[0].name} is in namespace {some_of(each.namespace for each in found)}", fix)


def _wrong_name(call: FailedCall, address: Address, service: Service, context: Context) -> _Reason | None:
    given = call.target.configured if call.target else None
    short = f"{service.name}.{service.namespace}.svc"
    if service.spec.type == "ExternalName":
        fix = Fix("Correct its externalName:", command=kubectl(service.namespace, "describe", "service", service.name))
        return _Reason(f": Service {service.name} is only an alias, for a name that doesn't resolve", fix)
    first = address.host.partition(".")[0]
    if first != service.name and not service.headless:
        fix = readdress(call.caller, call.complaint.container, given, address._replace(host=short))
        return _Reason(f": only a headless Service gives its pods names, and {service.name} is not one", fix)
    domain, usual = address.host.partition(".svc.")[2], _usual_domain(context)
    if domain and domain != usual:
        right = address._replace(host=address.host.removesuffix(f".{domain}"))
        fix = readdress(call.caller, call.complaint.container, given, right)
        evidence = f"Service {service.name} exists. A name that ends in .svc resolves under any cluster domain."
        return _Reason(f": the cluster's domain seems to be {usual}, not {domain}", fix, evidence)
    return None


def _unknown(call: FailedCall, service: Service | None) -> _Reason:
    pod, target = call.complaint.pod, call.target
    command = kubectl(pod.namespace, "exec", pod.name, flags=["--", "cat", "/etc/resolv.conf"])
    node = (Awaited(Ref("Node", "", pod.spec.node_name), Effect.UNREACHABLE),)
    if not service and _NO_ANSWER.search(call.complaint.line):
        fix = Fix("Check the resolver that the pod asks, and the servers of that domain:", command=command)
        return _Reason("", fix, "The resolver failed or was silent; it did not say that the name is unknown.", node)
    if not service:
        fix = Fix("Correct the name. If it is right, check the resolver that the pod asks:", command=command)
        return _Reason("", fix, "No Service in the input has that name." if target else None, node)
    domain = target.address.host.partition(".svc.")[2] if target else ""
    doubt = f" The cluster's domain may not be {domain}: a name that ends in .svc works with any." if domain else ""
    fix = Fix("Check the pod's resolver, the DNS pods, and that port 53 is open to them:", command=command)
    return _Reason(f", although Service {service.name} exists", fix, f"So the pod's DNS lookups go wrong.{doubt}", node)


@per_input
def _dns_services(context: Context) -> list[Service]:
    system = (each for name in _DNS_NAMESPACES for each in context.snapshot.in_namespace(Service, name))
    return [each for each in system if not each.headless and any(port.port == 53 for port in each.spec.ports)]


@per_input
def _usual_domain(context: Context) -> str:
    """The one that workloads without failed lookups are given."""
    domains = Counter(
        each.address.host.partition(".svc.")[2]
        for workload in context.judged
        if workload.ready_pods
        and all(call.complaint.trouble is not CallError.UNRESOLVED for call in failed_calls(workload, context))
        for container in workload.spec.containers
        for each in configured(container, workload.namespace, context)
        if ".svc." in each.address.host
    )
    return max(sorted(domains), key=domains.__getitem__, default="cluster.local")
