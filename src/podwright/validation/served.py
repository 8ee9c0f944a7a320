"""Whether a release serves a kind under an apiVersion."""

from podwright.model.words import closest
from podwright.validation.field import Field, Reason
from podwright.validation.schema import kinds, schemas

# From the Deprecated API Migration Guide: what went before the oldest release whose schema is kept.
_REMOVED = {
    "extensions/v1beta1": {16: "Deployment DaemonSet ReplicaSet NetworkPolicy PodSecurityPolicy", 22: "Ingress"},
    "apps/v1beta1": {16: "Deployment StatefulSet"},
    "apps/v1beta2": {16: "Deployment StatefulSet DaemonSet ReplicaSet"},
    "admissionregistration.k8s.io/v1beta1": {22: "MutatingWebhookConfiguration ValidatingWebhookConfiguration"},
    "apiextensions.k8s.io/v1beta1": {22: "CustomResourceDefinition"},
    "apiregistration.k8s.io/v1beta1": {22: "APIService"},
    "certificates.k8s.io/v1beta1": {22: "CertificateSigningRequest"},
    "coordination.k8s.io/v1beta1": {22: "Lease"},
    "networking.k8s.io/v1beta1": {22: "Ingress IngressClass"},
    "rbac.authorization.k8s.io/v1beta1": {22: "ClusterRole ClusterRoleBinding Role RoleBinding"},
    "scheduling.k8s.io/v1beta1": {22: "PriorityClass"},
    "storage.k8s.io/v1beta1": {22: "CSIDriver CSINode StorageClass VolumeAttachment", 27: "CSIStorageCapacity"},
    "batch/v1beta1": {25: "CronJob"},
    "discovery.k8s.io/v1beta1": {25: "EndpointSlice"},
    "policy/v1beta1": {25: "PodDisruptionBudget PodSecurityPolicy"},
    "node.k8s.io/v1beta1": {25: "RuntimeClass"},
    "autoscaling/v2beta1": {25: "HorizontalPodAutoscaler"},
    "autoscaling/v2beta2": {26: "HorizontalPodAutoscaler"},
    "flowcontrol.apiserver.k8s.io/v1beta1": {26: "FlowSchema PriorityLevelConfiguration"},
}


def served_type(root: Field, release: int | None) -> str | None:
    """The object's type in the schema. None for a custom resource, and for what the release doesn't serve."""
    api_version, kind = root["apiVersion"].text, root["kind"].text
    versions = kinds().get(kind, {})
    if versions and not api_version:
        root["apiVersion"].required()
        return None
    known = release if release and schemas().oldest <= release <= schemas().newest else None
    entry = versions.get(api_version)
    if entry and entry.exists_in(known):
        return entry.type
    removals = _REMOVED.get(api_version, {})
    removed = next((minor for minor, names in removals.items() if kind in names.split()), None)
    group = api_version.rpartition("/")[0]
    if entry:
        cause = f"was removed in 1.{entry.last + 1}" if root.release > entry.last else f"arrives in 1.{entry.first}"
    elif removed and root.release >= removed:
        cause = f"was removed in 1.{removed}"
    elif release != known or not _is_built_in(group):
        return None
    elif versions:
        cause = "is served by no supported release"
    else:
        # Tools such as kustomize and kubectl keep kinds of their own under v1.
        if close := closest(kind[:100], _kinds_in(api_version), cutoff=0.85):
            root["kind"].refuse(Reason.UNSERVED, f"{kind} is not in {api_version}", f"Use {close}.")
        return None
    current = [name for name, each in versions.items() if each.exists_in(known or schemas().newest)]
    best = min(current, key=lambda name: ("alpha" in name, "beta" in name, not name.endswith("v2")), default=None)
    remedy = f"Move to {best}, whose fields may differ." if best else "Remove the object; no other version serves it."
    root["apiVersion"].refuse(Reason.UNSERVED, f"{api_version} of {kind} {cause}", remedy)
    return None


def _kinds_in(api_version: str) -> list[str]:
    return [kind for kind, versions in kinds().items() if api_version in versions]


def _is_built_in(group: str) -> bool:
    """A custom resource's group has a dot."""
    return "." not in group or any(name.startswith(f"{group}/") for name in schemas().kinds)
