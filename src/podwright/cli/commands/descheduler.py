"""`podwright descheduler`, which is also installed as `descheduler`."""

import contextlib
import ipaddress
import platform
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from podwright import __version__
from podwright.app.moves.rebalance import Cycle
from podwright.app.scheduler_config import read_profiles
from podwright.app.session import Session
from podwright.cli.options.client import client_options
from podwright.cli.options.durations import duration_option
from podwright.cli.options.go_flags import GoCommand
from podwright.cli.options.inputs import request_timeout_option, version_option
from podwright.cli.options.limits import limit_options
from podwright.cli.options.permissions import permission_options, take_permissions
from podwright.cli.options.scheduler_config import scheduler_config_option
from podwright.cli.options.timeouts import timeout_flags
from podwright.cluster.client.access import Target
from podwright.daemon.descheduler.loop import DeschedulerSettings, run_descheduler
from podwright.daemon.descheduler.metrics import Metrics
from podwright.daemon.runtime.certificate import Certificate
from podwright.daemon.runtime.election import LeaseSettings
from podwright.daemon.runtime.log import Log
from podwright.daemon.runtime.server import OK, Handler, HttpResponse, metrics_route, serving
from podwright.manifests.config.policy import load_policy
from podwright.model.descheduling.policy import Policy
from podwright.model.errors import PodwrightError
from podwright.moves.interrupts import Interrupts
from podwright.rebalance.gate.permissions import ALLOW_JOB_FAILURE, ALLOW_PREEMPTION
from podwright.rebalance.move_evaluator import MoveOptions

_EXIT_FAILED = 1  # The descheduler's, in place of podwright's 2.
_CLIENT_GO_BURST = 10
_EPILOG = """\b
A switch takes =false, and _ equals -. The descheduler's flags for verbosity, log files,
tracing, TLS tuning and feature gates are accepted, and do nothing.

\b
Examples:
  podwright descheduler --policy-config-file policy.yaml --dry-run
  podwright descheduler --policy-config-file policy.yaml --descheduling-interval 5m --leader-elect
"""

_Flags = dict[str, Any]
_duration = partial(duration_option, go_only=True)


def _switch(name: str, help: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(name, type=click.BOOL, default=False, metavar="", help=help)


@click.command("descheduler", cls=GoCommand, epilog=_EPILOG)
@click.argument("subcommand", required=False, type=click.Choice(["version"]))
@click.option("--policy-config-file", metavar="FILE", help="The policy: v1alpha2 or v1alpha1. Required.")
@_duration("--descheduling-interval", default="0", help="From one cycle's start to the next; 0 runs once.")
@_switch("--dry-run", "Log the moves, and make none.")
@_switch("--allow-pending", "Also make moves that need a new node from an autoscaler.")
@scheduler_config_option
@click.option(
    "--replacement-first",
    type=click.BOOL,
    default=None,
    metavar="",
    help="Start each replacement before its pod is evicted.  [default: where the account may]",
)
@permission_options(ALLOW_JOB_FAILURE, ALLOW_PREEMPTION, option=_switch)
@limit_options
@timeout_flags
@client_options
@click.option("--client-connection-kubeconfig", metavar="FILE", help="As --kubeconfig, and it wins.")
@click.option("--client-connection-qps", type=float, default=0, help="Requests a second.  [default: no limit]")
@click.option(
    "--client-connection-burst", type=click.IntRange(0), default=0, help="Requests at once, under that limit."
)
@request_timeout_option
@version_option
@click.option("--bind-address", type=ipaddress.ip_address, default="0.0.0.0", show_default=True, metavar="IP")
@click.option(
    "--secure-port", type=click.IntRange(0, 65535), default=10258, show_default=True, help="0 serves nothing."
)
@_switch("--disable-metrics", "Serve /healthz without /metrics.")
@click.option("--tls-cert-file", default="", metavar="FILE", help="In place of a self-signed certificate.")
@click.option("--tls-private-key-file", default="", metavar="FILE")
@_switch("--leader-elect", "Act only while holding a Lease. Needs an interval; off in a dry run.")
@_duration("--leader-elect-lease-duration", default="137s", help="How long others wait for a silent leader.")
@_duration("--leader-elect-renew-deadline", default="107s", help="How long a leader goes on without renewing.")
@_duration("--leader-elect-retry-period", default="26s", help="The time between tries.")
@click.option("--leader-elect-resource-lock", default="leases", hidden=True)
@click.option("--leader-elect-resource-name", default="descheduler", show_default=True, metavar="NAME")
@click.option("--leader-elect-resource-namespace", default="kube-system", show_default=True, metavar="NAME")
@click.option("--logging-format", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option("--node-selector", default="", metavar="SELECTOR", help="Where the policy has no nodeSelector.")
@click.option("--max-pods-to-evict-per-node", type=int, default=0, help="Where the policy has no such cap.")
@_switch("--evict-local-storage-pods", "Where the policy does not say.")
def command(subcommand: str | None, **flags: Any) -> None:
    """Stand in for the Kubernetes descheduler, making only the moves that will work.

    It takes that program's flags and policies, and like it, evicts pods unless given --dry-run.
    """
    if subcommand:
        major, minor, *_ = __version__.split(".")
        click.echo(
            f"Descheduler version {{Major:{major} Minor:{minor} GitVersion:podwright-{__version__} "
            f"Platform:{sys.platform}/{platform.machine()}}}"
        )
        return
    log = Log(as_json=flags["logging_format"] == "json")
    try:
        with Interrupts() as interrupts:
            _run(flags, log, interrupts)
    except PodwrightError as error:
        log.error(str(error))
        raise SystemExit(_EXIT_FAILED) from None
    if interrupts():
        log.info("Stopped by a signal")


def _run(flags: _Flags, log: Log, interrupts: Interrupts) -> None:
    profiles = read_profiles(flags["scheduler_config"])
    first = bool(flags["replacement_first"])
    move_options = MoveOptions(
        replacement_first=first, steer=first, allow_pending=flags["allow_pending"], **take_permissions(flags)
    )
    cycle, settings = Cycle(_policy(flags, log), move_options, profiles), _settings(flags, log)
    given = {name: flags[name] for name in Target.__struct_fields__ if name in flags}
    given["kubeconfig"] = flags["client_connection_kubeconfig"] or flags["kubeconfig"]
    target = Target(**given)
    if not settings.dry_run:
        target.require_own_release("without --dry-run, the descheduler")
    metrics = Metrics()
    with Session(target) as session, contextlib.ExitStack() as stack:
        session.connect()
        if port := flags["secure_port"]:
            certificate = Certificate(flags["tls_cert_file"], flags["tls_private_key_file"])
            # Healthy even while the API server is away: a restart would not bring it back.
            routes: dict[str, Handler | HttpResponse] = {"/healthz": OK}
            if not flags["disable_metrics"]:
                routes["/metrics"] = metrics_route(metrics.render)
            advice = "--secure-port chooses another, and 0 none"
            stack.enter_context(serving(str(flags["bind_address"]), port, routes, certificate, advice=advice))
        log.info("Starting", version=f"podwright-{__version__}", port=port or None, dry_run=settings.dry_run or None)
        run_descheduler(session, cycle, settings, log, metrics, interrupts)


def _policy(flags: _Flags, log: Log) -> Policy:
    if not flags["policy_config_file"]:
        raise PodwrightError("--policy-config-file is required")
    policy = load_policy(flags["policy_config_file"], lenient=True, warn=log.warning)
    try:
        return policy.with_flags(
            node_selector=flags["node_selector"],
            max_pods_to_evict_per_node=flags["max_pods_to_evict_per_node"],
            evict_local_storage_pods=flags["evict_local_storage_pods"],
        )
    except ValueError as error:
        raise PodwrightError(f"--node-selector: {error}") from None


def _settings(flags: _Flags, log: Log) -> DeschedulerSettings:
    return DeschedulerSettings(
        interval=flags["descheduling_interval"],
        dry_run=flags["dry_run"],
        timeouts=flags["timeouts"],
        lease=_lease(flags, log) if flags["leader_elect"] else None,
        qps=flags["client_connection_qps"],
        burst=flags["client_connection_burst"] or _CLIENT_GO_BURST,
        limits=flags["limits"],
        method_by_rights=flags["replacement_first"] is None,
        kubernetes_version=flags["kubernetes_version"],
    )


def _lease(flags: _Flags, log: Log) -> LeaseSettings | None:
    if not flags["descheduling_interval"]:
        raise PodwrightError("--leader-elect needs --descheduling-interval")
    if flags["dry_run"]:
        log.warning("A dry run takes no part in leader election")
        return None
    if flags["leader_elect_resource_lock"] != "leases":
        raise PodwrightError("--leader-elect-resource-lock: only leases is supported")
    names = ("resource_namespace", "resource_name", "lease_duration", "renew_deadline", "retry_period")
    return LeaseSettings(*(flags[f"leader_elect_{name}"] for name in names))
