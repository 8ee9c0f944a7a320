"""Pods that lose requests when they stop."""

MANIFESTS_NEED_ONE_OF = {
    "prestop_exceeds_grace": ("preStop",),
    "prestop_hook_fails": ("preStop",),
}
