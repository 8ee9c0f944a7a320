"""The kinds that podwright reads. All others are kept as generic objects."""

from functools import lru_cache

from podwright.model.objects.add_ons.argo_rollouts import AnalysisRun, Rollout
from podwright.model.objects.add_ons.karpenter import NodeClaim, NodePool
from podwright.model.objects.add_ons.keda import ScaledObject
from podwright.model.objects.add_ons.releases import Application, HelmRelease, Kustomization
from podwright.model.objects.autoscaling import HorizontalPodAutoscaler
from podwright.model.objects.cluster_scoped import is_cluster_scoped
from podwright.model.objects.config import ConfigMap, Secret
from podwright.model.objects.controllers import (
    ControllerRevision,
    CronJob,
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
)
from podwright.model.objects.devices import DeviceClass
from podwright.model.objects.events import Event
from podwright.model.objects.generic import AddOnObject, GenericObject
from podwright.model.objects.meta import Object
from podwright.model.objects.metrics import PodMetrics
from podwright.model.objects.network import Endpoints, EndpointSlice, Ingress, Service
from podwright.model.objects.nodes import Lease, Namespace, Node, PriorityClass, RuntimeClass
from podwright.model.objects.pods import Pod
from podwright.model.objects.policies import LimitRange, PodDisruptionBudget, ResourceQuota
from podwright.model.objects.rbac import ClusterRoleBinding, RoleBinding
from podwright.model.objects.traffic.gateways import Gateway, GRPCRoute, HTTPRoute, ReferenceGrant
from podwright.model.objects.traffic.load_balancers import BackendConfig, HealthCheckPolicy, TargetGroupBinding
from podwright.model.objects.traffic.network_policies import NetworkPolicy
from podwright.model.objects.traffic.webhooks import MutatingWebhookConfiguration, ValidatingWebhookConfiguration
from podwright.model.objects.volumes import CSIDriver, CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass

_SHORT_NAMES: dict[type[Object], str] = {
    Namespace: "ns",
    Node: "no",
    PriorityClass: "pc",
    RuntimeClass: "",
    StorageClass: "sc",
    CSIDriver: "",
    CSINode: "",
    DeviceClass: "",
    PersistentVolume: "pv",
    PersistentVolumeClaim: "pvc",
    ConfigMap: "cm",
    Secret: "",
    LimitRange: "limits",
    ResourceQuota: "quota",
    Deployment: "deploy",
    StatefulSet: "sts",
    DaemonSet: "ds",
    ReplicaSet: "rs",
    ReplicationController: "rc",
    ControllerRevision: "",
    CronJob: "cj",
    Job: "",
    Pod: "po",
    PodMetrics: "",
    Service: "svc",
    EndpointSlice: "",
    Endpoints: "ep",
    Ingress: "ing",
    HorizontalPodAutoscaler: "hpa",
    PodDisruptionBudget: "pdb",
    RoleBinding: "",
    ClusterRoleBinding: "",
    Lease: "",
    Event: "ev",
    NetworkPolicy: "netpol",
    MutatingWebhookConfiguration: "",
    ValidatingWebhookConfiguration: "",
    Gateway: "gtw",
    HTTPRoute: "",
    GRPCRoute: "",
    ReferenceGrant: "refgrant",
    BackendConfig: "",
    HealthCheckPolicy: "",
    TargetGroupBinding: "",
    Rollout: "ro",
    AnalysisRun: "ar",
    ScaledObject: "so",
    NodePool: "",
    NodeClaim: "",
    HelmRelease: "hr",
    Kustomization: "ks",
    Application: "app",
}
KINDS: dict[str, type[Object]] = {kind.__name__: kind for kind in _SHORT_NAMES}
_ONLY_FOR_DIAGNOSIS = (PodMetrics, ConfigMap, Secret, Event, Lease, ControllerRevision, RoleBinding, ClusterRoleBinding)
_ONLY_FOR_TRAFFIC = (Endpoints, MutatingWebhookConfiguration, ValidatingWebhookConfiguration)
ADD_ON_KINDS = tuple(kind for kind in _SHORT_NAMES if issubclass(kind, AddOnObject))
STATE_KINDS = tuple(kind for kind in _SHORT_NAMES if kind not in _ONLY_FOR_DIAGNOSIS + _ONLY_FOR_TRAFFIC + ADD_ON_KINDS)
"""Those that say where pods run and could run, which every command reads."""
_OTHER_GROUPS: dict[type[Object], str] = {
    Deployment: "extensions",
    DaemonSet: "extensions",
    ReplicaSet: "extensions",
    Ingress: "extensions",
    Event: "events.k8s.io",
}
_MOST_GENERIC_KINDS = 10_000
_generic_kinds: dict[tuple[str, str], type[GenericObject]] = {}


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


@lru_cache(maxsize=1024)
def kind_for(api_version: str, kind: str) -> type[Object] | None:
    """Any version of the right group. A custom resource that shares a name, such as Knative's Service, gives None."""
    found = KINDS.get(kind)
    if found and (
        (not api_version and found not in ADD_ON_KINDS)
        or group_of(api_version) in (group_of(found.api), _OTHER_GROUPS.get(found))
    ):
        return found
    return None


def generic_kind(api_version: str, kind: str) -> type[GenericObject]:
    """The type for a kind that `kind_for` doesn't know. Raises ValueError past the limit.

    One that shares a known kind's name takes its group too, as with kubectl: `Service.serving.knative.dev`.
    """
    group = group_of(api_version)
    if (group, kind) not in _generic_kinds:
        if len(_generic_kinds) >= _MOST_GENERIC_KINDS:
            raise ValueError(f"more than {_MOST_GENERIC_KINDS:,} kinds, the limit")
        name = f"{kind}.{group or api_version}" if kind in KINDS else kind
        members = {"api": api_version, "namespaced": not is_cluster_scoped(group, kind), "__module__": __name__}
        _generic_kinds.setdefault((group, kind), type(name, (GenericObject,), members))
    return _generic_kinds[group, kind]


def kind_name(api_version: str, kind: str) -> str:
    """What a Ref calls the kind that an owner reference or a scale target spells so."""
    group = group_of(api_version)
    return f"{kind}.{group}" if kind in KINDS and "." in group and not kind_for(api_version, kind) else kind


def kind_named(word: str) -> type[Object] | None:
    """The kind as kubectl's user types it: `deploy`, `deployment`, `deployments.apps`."""
    word = word.lower().partition(".")[0]
    return next(
        (k for k, short in _SHORT_NAMES.items() if word and word in (k.__name__.lower(), k.plural, short)), None
    )
