"""Probes that fail a healthy container, or pass a failing one."""

QUIET_ON_MANIFESTS = ("liveness_checks_dependency",)

_PROBES = ("startupProbe", "livenessProbe", "readinessProbe")

MANIFESTS_NEED_ONE_OF = {
    "liveness_kills_slow_start": ("livenessProbe",),
    "probe_command_fails": ("exec",),
    "probe_loopback_bind": _PROBES,
    "probe_timeout_too_short": _PROBES,
    "probe_wrong_path": ("httpGet",),
    "probe_wrong_port": _PROBES,
    "probe_wrong_scheme": _PROBES,
    "startup_budget_too_short": ("startupProbe",),
    "startup_liveness_mismatch": ("startupProbe",),
}
