"""Rules about the way of a request: routes, policies, load balancers, webhooks and meshes."""

from podwright.model.objects.network import EndpointSlice
from podwright.model.objects.traffic.load_balancers import TargetGroupBinding
from podwright.model.objects.traffic.network_policies import NetworkPolicy
from podwright.model.objects.traffic.webhooks import MutatingWebhookConfiguration, ValidatingWebhookConfiguration
from podwright.model.traffic.routes import ROUTE_KINDS

_BALANCERS = (*ROUTE_KINDS, TargetGroupBinding, "annotations", "readinessGates")

MANIFESTS_NEED_ONE_OF = {
    "init_before_mesh_proxy": ("initContainers",),
    "keep_alive_too_short": ROUTE_KINDS,
    "lb_deregistration_too_slow": _BALANCERS,
    "lb_health_check_fails": _BALANCERS,
    "local_traffic_no_endpoint": ("internalTrafficPolicy", EndpointSlice),
    "network_policy_blocks": (NetworkPolicy,),
    "readiness_gate_unmet": ("readinessGates",),
    "route_backend_missing": ROUTE_KINDS,
    "webhook_unavailable": (MutatingWebhookConfiguration, ValidatingWebhookConfiguration),
}
