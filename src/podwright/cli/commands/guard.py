"""`podwright guard`."""

import gc
import ipaddress
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from podwright import __version__
from podwright.app.scheduler_config import read_profiles
from podwright.app.session import Session
from podwright.cli.options.client import client_options
from podwright.cli.options.durations import duration_option
from podwright.cli.options.inputs import request_timeout_of, version_option
from podwright.cli.options.scheduler_config import scheduler_config_option
from podwright.cli.options.timeouts import timeout_flags
from podwright.cluster.client.access import Target
from podwright.daemon.guard.callers import Caller
from podwright.daemon.guard.service import run_guard, uninstall_guard
from podwright.daemon.guard.settings import GuardSettings
from podwright.daemon.runtime.log import Log
from podwright.model.descheduling.selector_syntax import parse_selector
from podwright.model.durations import parse_seconds
from podwright.model.errors import PodwrightError
from podwright.model.objects.selectors import LabelSelector
from podwright.moves.interrupts import Interrupts

_PORT = 10250  # The control plane of a private GKE cluster reaches only this and 443.
_DAY = 86400
_SHORTEST_LIFETIME = 6
_SWITCH_SECONDS = 0.0005
_YOUNG_OBJECTS = 5000
_EPILOG = """\b
Examples:
  podwright guard --url https://10.0.0.5:8443              from a machine that the API server can reach
  podwright guard --url https://10.0.0.5:8443 --observe    only record what it would do
  podwright guard --uninstall                              after a guard was killed
"""


@click.command("guard", epilog=_EPILOG)
@click.option("--url", metavar="URL", help="https://HOST:PORT, at which the API server can reach this process.")
@click.option("--service", metavar="NAME", help="In place of --url: the Service in front of it, as in the chart.")
@click.option("--namespace-selector", default="", metavar="SELECTOR", help="Guard only namespaces with these labels.")
@click.option("--observe", is_flag=True, help="Let every eviction through, and record what would have been done.")
@duration_option("--max-hold", default="5m", longest=_DAY, help="The longest that an eviction is put off.")
@click.option(
    "--caller-deadline",
    "callers",
    multiple=True,
    metavar="USER=DURATION",
    help="When a user gives up, such as '*:upgrader=90s'. Repeatable.",
)
@click.option("--allow-pending", is_flag=True, help="Count on a node autoscaler, even if none is found.")
@scheduler_config_option
@timeout_flags
@click.option("--uninstall", is_flag=True, help="Remove the webhook and all that a guard has left, and exit.")
@click.option("--name", default="podwright-guard", show_default=True, help="Of its webhook, Secret and Lease.")
@click.option("-n", "--namespace", metavar="NAME", help="Of its Secret and Lease.  [default: the context's]")
@click.option("--bind-address", type=ipaddress.ip_address, metavar="IP", help="[default: all, or a loopback URL's]")
@click.option("--port", type=click.IntRange(1, 65535), help=f"[default: the URL's, or {_PORT}]")
@duration_option("--certificate-lifetime", default="90d", longest=3650 * _DAY, help="Of the certificates it makes.")
@click.option("--tls-cert-file", default="", metavar="FILE", help="In place of the certificates that it makes.")
@click.option("--tls-private-key-file", default="", metavar="FILE")
@click.option("--tls-ca-file", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Its authority.")
@click.option("--logging-format", type=click.Choice(["text", "json"]), default="text", show_default=True)
@client_options
@request_timeout_of(default="10s")
@version_option
def command(**flags: Any) -> None:
    """Make everyone's evictions wait until a replacement serves.

    It is an admission webhook on pods/eviction, so kubectl drain, node upgrades and autoscalers need no change. What it
    can't help, it lets through. It moves pods, unless given --observe.
    """
    log = Log(as_json=flags["logging_format"] == "json")
    if not flags["uninstall"] and bool(flags["url"]) == bool(flags["service"]):
        raise click.UsageError("pass either --url https://HOST:PORT or --service NAME")
    given = _settings(flags)
    target = Target(**{key: flags[key] for key in flags.keys() & set(Target.__struct_fields__)})
    if not flags["observe"]:
        target.require_own_release("without --observe, the guard")
    with Session(target) as session:
        session.connect()
        settings = GuardSettings(namespace=session.namespace, kubernetes_version=target.kubernetes_version, **given)
        if flags["uninstall"]:
            uninstall_guard(session.api, settings, log)
            return
        # While a move is planned, an answer waits that long at each of its reads and writes.
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.set_threshold(_YOUNG_OBJECTS, 10)  # Many short collections, since each one stops every thread.
        log.info("Starting", version=f"podwright-{__version__}", port=settings.port, observe=settings.observe or None)
        with Interrupts() as interrupts:
            run_guard(session.api, settings, log, interrupts)


def _settings(flags: dict[str, Any]) -> dict[str, Any]:
    """All but the namespace, so that a mistake in them is reported before any in the kubeconfig."""
    url, host, port = _parse_url(flags["url"]) if flags["url"] else ("", "", _PORT)
    if flags["certificate_lifetime"] < _SHORTEST_LIFETIME:
        raise PodwrightError(f"--certificate-lifetime must be at least {_SHORTEST_LIFETIME}s")
    if flags["tls_ca_file"] and not flags["tls_cert_file"]:
        raise PodwrightError("--tls-ca-file needs --tls-cert-file")
    loopback = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "::1": "::1"}.get(host)
    same = ("name", "observe", "max_hold", "allow_pending", "timeouts", "certificate_lifetime")
    return {key: flags[key] for key in same} | {
        "url": url,
        "service": flags["service"] or "",
        "address": str(flags["bind_address"] or loopback or "0.0.0.0"),
        "port": flags["port"] or port,
        "namespace_selector": _parse_selector(flags["namespace_selector"]),
        "callers": [_parse_caller(text) for text in flags["callers"]],
        "profiles": read_profiles(flags["scheduler_config"]),
        "cert_file": flags["tls_cert_file"],
        "key_file": flags["tls_private_key_file"],
        "ca_file": flags["tls_ca_file"],
    }


def _parse_url(text: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(text)
        extra = parts.path.strip("/") or parts.query or parts.fragment or parts.username or parts.port == 0
        if parts.scheme == "https" and parts.hostname and text.isascii() and not extra:
            return f"https://{parts.netloc}", parts.hostname, parts.port or 443
    except ValueError:
        pass
    raise PodwrightError("--url must be https://HOST:PORT, with no path")


def _parse_selector(text: str) -> LabelSelector:
    try:
        selector = parse_selector(text) if text else LabelSelector()
    except ValueError as error:
        raise PodwrightError(f"--namespace-selector: {error}") from None
    if any(each.operator in ("Gt", "Lt") for each in selector.match_expressions):
        raise PodwrightError("--namespace-selector: a webhook's selector can't compare numbers")
    return selector


def _parse_caller(text: str) -> Caller:
    user, _, deadline = text.rpartition("=")
    if not user or (seconds := parse_seconds(deadline)) is None:
        raise PodwrightError(f"--caller-deadline: {text} is not USER=DURATION, such as '*:upgrader=90s'")
    return Caller("configured", user, seconds)
