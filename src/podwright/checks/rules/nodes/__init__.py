"""Nodes and the control plane."""

QUIET_ON_MANIFESTS = (
    "ephemeral_storage_exceeded",
    "node_impaired",
    "node_not_ready",
    "node_pressure_eviction",
    "pod_ip_exhausted",
    "pod_network_setup_fails",
    "pods_fail_on_one_node",
    "scheduler_down",
    "service_proxy_down",
    "upgrade_breaks",
)
