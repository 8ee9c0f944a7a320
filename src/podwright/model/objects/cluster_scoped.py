"""Well-known kinds without a type of their own that belong to no namespace. A manifest can't say so itself."""

_KINDS_BY_GROUP = {
    "": "ComponentStatus",
    "admissionregistration.k8s.io": """
        MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
        ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
    """,
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
    "extensions": "PodSecurityPolicy",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "metrics.k8s.io": "NodeMetrics",
    "networking.k8s.io": "IngressClass IPAddress ServiceCIDR",
    "policy": "PodSecurityPolicy",
    "rbac.authorization.k8s.io": "ClusterRole",
    "resource.k8s.io": "DeviceTaintRule ResourceSlice",
    "storage.k8s.io": "VolumeAttachment VolumeAttributesClass",
    "cert-manager.io": "ClusterIssuer",
    "cilium.io": "CiliumClusterwideNetworkPolicy",
    "crd.projectcalico.org": "GlobalNetworkPolicy",
    "external-secrets.io": "ClusterExternalSecret ClusterSecretStore",
    "gateway.networking.k8s.io": "GatewayClass",
    "karpenter.k8s.aws": "EC2NodeClass",
    "keda.sh": "ClusterTriggerAuthentication",
    "kueue.x-k8s.io": "ClusterQueue ResourceFlavor",
    "kyverno.io": "ClusterPolicy",
    "policy.networking.k8s.io": "AdminNetworkPolicy BaselineAdminNetworkPolicy ClusterNetworkPolicy",
    "projectcalico.org": "GlobalNetworkPolicy",
    "security.openshift.io": "SecurityContextConstraints",
    "snapshot.storage.k8s.io": "VolumeSnapshotClass VolumeSnapshotContent",
}


def is_cluster_scoped(group: str, kind: str) -> bool:
    return kind in _KINDS_BY_GROUP.get(group, "").split()
