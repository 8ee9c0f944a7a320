"""Shows the way of a request to a URL, a Service, a route or a workload. It sends no traffic."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from msgspec.structs import replace

from podwright.app.naming import refs_named
from podwright.app.session import Session
from podwright.checks.context import Context
from podwright.checks.evidence.dependencies.targets import service_named
from podwright.checks.tracing.masking import masked_trace
from podwright.checks.tracing.paths import direct_path, routed_path
from podwright.checks.tracing.unrouted import unrouted_hop
from podwright.model.errors import PodwrightError
from podwright.model.objects.kinds import kind_named
from podwright.model.objects.meta import Ref
from podwright.model.objects.network import Ingress, Service, ServicePort, is_scrape_port
from podwright.model.objects.traffic.gateways import GatewayRoute
from podwright.model.redact import shown_path
from podwright.model.snapshot import Snapshot
from podwright.model.traffic.addresses import Address
from podwright.model.traffic.routes import all_routes, backends_of, routes_to
from podwright.model.words import some_of
from podwright.model.workload import Workload, workloads
from podwright.network.matching import UrlOrigin, backends_at, backends_for
from podwright.results.trace import RequestHop, RequestPath, Trace

_SCHEME_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class TraceRequest:
    target: str
    """A URL, or a name such as `svc/web:80`, `deploy/web` or `Ingress/shop/web`."""
    caller: str | None = None
    paths: Sequence[str] = ()
    """Empty for the live cluster."""


@dataclass(frozen=True)
class _Url:
    address: Address
    path: str
    scheme: str

    @property
    def origin(self) -> UrlOrigin:
        return UrlOrigin(*self.address, self.scheme)

    def __str__(self) -> str:
        """Without the login and the query, which may be secrets."""
        host, port = self.address
        return f"{host if port in _SCHEME_PORTS.values() else self.address}{shown_path(self.path)}"


def trace(session: Session, request: TraceRequest) -> Trace:
    target, url = session.target, _url(request.target)
    if not request.paths:
        # A host's route may be in any namespace, and a call between two needs the policies of both.
        named = {
            word.split("/")[1] for word in (request.caller or "", "" if url else request.target) if word.count("/") == 2
        }
        if url and "." in url.address.host and (request.caller or not target.namespace or ".svc" in url.address.host):
            named.add(next(url.address.service_names(""), ("",))[0] if ".svc" in url.address.host else "*")
        if named - {session.namespace}:
            target = replace(target, namespace=None, all_namespaces=True)
    snapshot = session.complete(session.read(request.paths, scope=target))
    namespace = session.target.namespace or snapshot.coverage.namespace
    if not namespace and not request.paths and not session.target.all_namespaces:
        namespace = session.namespace
    return trace_in(snapshot, request.target, request.caller, namespace or None)


def trace_in(snapshot: Snapshot, target: str, caller: str | None, namespace: str | None) -> Trace:
    """`namespace` is where to look for names that have none."""
    everything = workloads(snapshot)
    context = Context(snapshot, everything, everything)
    source = context.workload(_one(caller, snapshot, namespace)) if caller else None
    if caller and not source:
        raise PodwrightError(f"{caller}: the caller must be a workload or a pod")
    url = _url(target)
    paths = _to_url(url, source, namespace, context) if url else _to_object(target, source, namespace, context)
    paths.sort(key=lambda path: path.broken is None)
    return masked_trace(Trace(str(url or target), source.ref if source else None, paths), snapshot)


def _url(word: str) -> _Url | None:
    """`shop.example.com/cart` and `db:5432` are URLs too, and `deploy/web` and `rollout/web` are not."""
    first, slash, _ = word.partition("/")
    if "://" not in word and slash and (kind_named(first) or first.isalnum()):
        return None
    try:
        parts = urlsplit(word if "://" in word else f"//{word}")
        port = parts.port or _SCHEME_PORTS.get(parts.scheme)
    except ValueError:
        raise PodwrightError("the target is no valid URL; its host or its port is malformed") from None
    if not parts.hostname:
        raise PodwrightError("the target needs a host, as in https://shop.example.com/cart, or a name, as in svc/web")
    return _Url(Address(parts.hostname.rstrip("."), port), parts.path or "/", parts.scheme)


def _one(word: str, snapshot: Snapshot, namespace: str | None) -> Ref:
    if word.count("/") == 2:
        kind, namespace, name = word.split("/")
        word = f"{kind}/{name}"
    if "/" not in word:
        raise PodwrightError(f"{word}: give its kind too, as in deploy/{word}")
    found = sorted(refs_named([word], snapshot, namespace) or ())
    if len(found) > 1:
        raise PodwrightError(f"{word} is in namespaces {some_of(ref.namespace for ref in found)}; choose one with -n")
    return found[0]


def _to_url(url: _Url, caller: Workload | None, namespace: str | None, context: Context) -> list[RequestPath]:
    snapshot, (host, number) = context.snapshot, url.address
    home = caller.namespace if caller else namespace
    homes = [home] if home else sorted({each.namespace for each in snapshot.all(Service) if each.name == host}) or [""]
    if len(homes) > 1:
        raise PodwrightError(f"Service {host} is in namespaces {some_of(homes)}; choose one with -n")
    near = list(backends_at(url.origin, snapshot))
    # shop.dev may be a route's host, and also Service shop of namespace dev.
    is_routed = not caller and "." in host and ".svc" not in host and any(host in each.hosts for each in near)
    if not is_routed and (service := service_named(url.address, homes[0], context)):
        return [direct_path(service, port, caller, context, url.address) for port in _ports(service, str(number or ""))]
    if "." not in host or ".svc" in host:
        ref = Ref("Service", *next(url.address.service_names(homes[0]), ("", host)))
        namesakes = [each.ref for each in snapshot.all(Service) if each.name == ref.name]
        if not snapshot.coverage.known_missing(Service, ref.namespace, ref.name):
            elsewhere = f" in namespace {ref.namespace}; there is {some_of(namesakes)}" if namesakes else ""
            raise PodwrightError(f"{host}: the input has no such Service{elsewhere}")
        others = [f"There is {each}." for each in namesakes]
        return [RequestPath(str(url), [RequestHop("service", ref, False, "There is no such Service.", others[:3])])]
    if caller:
        raise PodwrightError(f"{host} is no Service's name, and a caller is followed only to a Service")
    if backends := backends_for(url.origin, url.path, snapshot):
        return [routed_path(backend, context, url.origin) for backend in backends]
    if hop := unrouted_hop(url.origin, str(url), near, snapshot):
        return [RequestPath(str(url), [hop])]
    routed = (each for route in all_routes(snapshot) for each in backends_of(route, snapshot))
    hosts = some_of(host for each in routed for host in each.hosts)
    raise PodwrightError(f"no route or Service in the input has the host {host}{hosts and f'; there is {hosts}'}")


def _to_object(word: str, caller: Workload | None, namespace: str | None, context: Context) -> list[RequestPath]:
    snapshot, (name, _, port) = context.snapshot, word.partition(":")
    ref = _one(name, snapshot, namespace)
    found, workload = snapshot.find(ref), context.workload(ref)
    if isinstance(found, Ingress | GatewayRoute):
        if caller or port:
            raise PodwrightError(f"{word}: a route takes neither a caller nor a port; name its Service for that")
        paths = [routed_path(backend, context) for backend in backends_of(found, context.snapshot)]
    elif isinstance(found, Service) or workload:
        services = [found] if isinstance(found, Service) else context.services(workload) if workload else []
        services = [each for each in services if not each.headless] or services
        having = [each for each in services if any(port in ("", str(p.port), p.name) for p in each.spec.ports)]
        paths = [path for service in having or services[:1] for path in _to_service(service, port, caller, context)]
    else:
        raise PodwrightError(f"{word}: the target must be a URL, a route, a Service or a workload")
    if not paths:
        raise PodwrightError(
            f"{word}: {'no Service in the input selects its pods' if workload else 'it leads nowhere'}"
        )
    return paths


def _to_service(service: Service, wanted: str, caller: Workload | None, context: Context) -> list[RequestPath]:
    paths = []
    for port in _ports(service, wanted):
        routes = (
            [] if caller else [each for each in routes_to(service, context.snapshot) if each.port_of(service) == port]
        )
        once = {each.route.ref: each for each in reversed(routes)}
        paths += [routed_path(each, context) for each in once.values()] or [direct_path(service, port, caller, context)]
    lost = (
        [] if caller or wanted else [each for each in routes_to(service, context.snapshot) if not each.port_of(service)]
    )
    return [*paths, *(routed_path(each, context) for each in lost)]


def _ports(service: Service, wanted: str) -> list[ServicePort]:
    """Without a wish, all but those for metrics."""
    ports = list(service.spec.ports)
    if not wanted:
        return (
            [port for port in ports if not is_scrape_port(port)]
            or ports
            or [ServicePort()] * (not service.has_selector)
        )
    if wanted.isdecimal():
        ports = service.callable_ports
    if found := [port for port in ports if wanted in (str(port.port), port.name)]:
        return found
    if not wanted.isdecimal() or len(wanted) > 5:
        raise PodwrightError(f"Service {service.name} has no port named {wanted}")
    return [ServicePort(int(wanted))]
