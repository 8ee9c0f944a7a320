"""Pods that get no node."""

QUIET_ON_MANIFESTS = (
    "host_port_conflict",
    "insufficient_resources",
    "node_affinity_unsatisfied",
    "node_pod_limit",
    "pod_affinity_unsatisfied",
    "preempted",
    "topology_spread_unsatisfied",
    "untolerated_taint",
    "volume_unschedulable",
)

MANIFESTS_NEED_ONE_OF = {
    "node_admission_storm": ("nodeName",),
}
