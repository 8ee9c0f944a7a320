"""What is unhealthy, for a cause that no other rule shows."""

QUIET_ON_MANIFESTS = ("pod_not_ready", "workload_down")

MANIFESTS_NEED_ONE_OF = {
    "unhealthy": ("deletionTimestamp",),
}
