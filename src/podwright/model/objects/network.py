"""Services, their endpoints, and the Ingresses in front of them."""

from typing import ClassVar

from msgspec import field

from podwright.model.objects.meta import Count, Int32, Labels, Object, Struct
from podwright.model.patterns import regex

_SCRAPE = regex(r"metric|telemetry|prometheus|monitoring|exporter")


class ServicePort(Struct, frozen=True):
    port: Count = 0
    name: str = ""
    protocol: str = "TCP"
    target_port: Int32 | str = 0
    node_port: Int32 = 0

    @property
    def target(self) -> int | str:
        return self.target_port or self.port


def is_scrape_port(port: ServicePort) -> bool:
    return _SCRAPE.search(f"{port.name} {port.target}") is not None


class ServiceSpec(Struct, frozen=True):
    type: str = "ClusterIP"
    selector: Labels = {}
    ports: tuple[ServicePort, ...] = ()
    cluster_ip: str = field(default="", name="clusterIP")
    external_traffic_policy: str = ""
    internal_traffic_policy: str = ""
    external_name: str = ""
    external_ips: tuple[str, ...] = field(default=(), name="externalIPs")
    publish_not_ready_addresses: bool = False


class Service(Object, frozen=True):
    plural: ClassVar[str] = "services"

    spec: ServiceSpec = ServiceSpec()

    @property
    def headless(self) -> bool:
        return self.spec.cluster_ip == "None"

    @property
    def callable_ports(self) -> list[ServicePort]:
        """Those that a caller can use by their number. Nothing forwards a headless Service's port to another."""
        return [port for port in self.spec.ports if not self.headless or port.port == port.target]

    @property
    def has_selector(self) -> bool:
        """Without one, the endpoints are someone else's to write."""
        return bool(self.spec.selector) and self.spec.type != "ExternalName"

    def selects(self, labels: Labels) -> bool:
        return self.has_selector and self.spec.selector.items() <= labels.items()


class EndpointConditions(Struct, frozen=True):
    ready: bool = True
    terminating: bool = False


class Endpoint(Struct, frozen=True):
    addresses: tuple[str, ...] = ()
    conditions: EndpointConditions = EndpointConditions()
    node_name: str = ""


class EndpointPort(Struct, frozen=True):
    name: str = ""
    port: Int32 = 0


class EndpointSlice(Object, frozen=True):
    api: ClassVar[str] = "discovery.k8s.io/v1"
    plural: ClassVar[str] = "endpointslices"

    endpoints: tuple[Endpoint, ...] = ()
    ports: tuple[EndpointPort, ...] = ()

    @property
    def service_name(self) -> str:
        return self.labels.get("kubernetes.io/service-name", "")


class EndpointAddress(Struct, frozen=True):
    ip: str = ""
    node_name: str = ""


class EndpointSubset(Struct, frozen=True):
    addresses: tuple[EndpointAddress, ...] = ()
    not_ready_addresses: tuple[EndpointAddress, ...] = ()
    ports: tuple[EndpointPort, ...] = ()


class Endpoints(Object, frozen=True):
    """Read only from files. A live cluster has EndpointSlices that say the same."""

    plural: ClassVar[str] = "endpoints"

    subsets: tuple[EndpointSubset, ...] = ()

    def as_slices(self) -> list[EndpointSlice]:
        """One for each subset, or an empty one, as a Service without pods has."""
        return [
            EndpointSlice(
                metadata=self.metadata,
                endpoints=tuple(
                    Endpoint((each.ip,), EndpointConditions(ready), each.node_name)
                    for ready, addresses in ((True, subset.addresses), (False, subset.not_ready_addresses))
                    for each in addresses
                ),
                ports=subset.ports,
            )
            for subset in self.subsets or [EndpointSubset()]
        ]


class BackendPort(Struct, frozen=True):
    name: str = ""
    number: Int32 = 0


class BackendService(Struct, frozen=True):
    name: str = ""
    port: BackendPort = BackendPort()


class IngressBackend(Struct, frozen=True):
    service: BackendService = BackendService()
    service_name: str = ""  # v1beta1
    service_port: Int32 | str = 0  # v1beta1


class IngressPath(Struct, frozen=True):
    path: str = ""
    path_type: str = ""
    backend: IngressBackend = IngressBackend()


class IngressHttp(Struct, frozen=True):
    paths: tuple[IngressPath, ...] = ()


class IngressRule(Struct, frozen=True):
    host: str = ""
    http: IngressHttp = IngressHttp()


class IngressSpec(Struct, frozen=True):
    ingress_class_name: str = ""
    default_backend: IngressBackend = IngressBackend()
    backend: IngressBackend = IngressBackend()  # v1beta1
    rules: tuple[IngressRule, ...] = ()


class Ingress(Object, frozen=True):
    api: ClassVar[str] = "networking.k8s.io/v1"
    plural: ClassVar[str] = "ingresses"

    spec: IngressSpec = IngressSpec()

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get("kubernetes.io/ingress.class") or self.spec.ingress_class_name
