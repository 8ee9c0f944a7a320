"""Containers that don't start, or don't stay up."""

from podwright.model.objects.config import ConfigMap, Secret

QUIET_ON_MANIFESTS = ("container_runs_short", "cpu_throttled", "crash_loop", "image_pull_fails", "read_only_root_write")

MANIFESTS_NEED_ONE_OF = {
    "config_missing": (ConfigMap, Secret),
    "out_of_memory": ("memory",),
    "run_as_non_root_fails": ("runAsNonRoot",),
    "wrong_architecture": ("nodeSelector",),
}
