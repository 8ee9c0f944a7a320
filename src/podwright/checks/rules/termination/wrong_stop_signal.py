from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from podwright.checks.context import Context
from podwright.checks.evidence.kinds import TRAFFIC_KINDS
from podwright.checks.evidence.quotes import clip
from podwright.checks.evidence.termination.stopping import ContainerStop, stoppings
from podwright.checks.evidence.traffic import traffic
from podwright.checks.fixes import patch_container, put
from podwright.checks.rule import Level, Problem, Stage, Unjudged, Verdict, note, rule, warning
from podwright.entrypoint.delivery import Delivery
from podwright.entrypoint.server_settings import as_configured, last_value, settings_files
from podwright.entrypoint.servers import FRONTS, Server, server_in, server_run_by
from podwright.model.image.images import ImageName
from podwright.model.releases.features import Feature
from podwright.model.workload import Workload
from podwright.results.findings import Fix

_UWSGI_HOOK = "hook-master-start = unix_signal:{} gracefully_kill_them_all"
_DROPPED = "The API server drops lifecycle.stopSignal: the feature gate ContainerStopSignals is off by default."
_NUMBERS = {"SIGINT": 2, "SIGQUIT": 3}


@rule("wrong-stop-signal", Stage.STOP, reads=TRAFFIC_KINDS)
def wrong_stop_signal(workload: Workload, context: Context) -> Iterator[Verdict]:
    """The server gets a signal on which it drops open requests, where another would let it finish them.

    nginx, php-fpm and unicorn drain on SIGQUIT, httpd on SIGWINCH and HAProxy on SIGUSR1; SIGTERM stops them all at
    once. gunicorn is the other way round. PostgreSQL needs SIGINT, since on SIGTERM it waits for every client to
    disconnect. uWSGI drains only with a master, on a signal that is hooked to `gracefully_kill_them_all`; otherwise a
    master reloads on SIGTERM. A preStop delay doesn't help a long response that is still under way.

    The signal is known from `lifecycle.stopSignal`, a pod's status, a hook or trap that sends it, `dumb-init
    --rewrite`, supervisord's settings, the [image's](../images.md) `STOPSIGNAL`, or a Docker Official Image whose tag
    settles it. Otherwise the check is skipped: the official nginx and php-fpm images set SIGQUIT themselves.
    A manifest's `stopSignal` counts only where a stored object shows that the cluster [keeps it](../versions.md).

    Fix: send the graceful signal. php-fpm also needs `process_control_timeout` above 0.
    """
    if workload.runs_to_completion:
        return
    level = warning if traffic(workload, context) or any(c.ports for c in workload.spec.containers) else note
    for stopping in stoppings(workload, context).values():
        verdicts = [_verdict(workload, stopping, delivery, level) for delivery in stopping.deliveries]
        if context.snapshot.version is None and not any(isinstance(verdict, Problem) for verdict in verdicts):
            verdicts = _with_gate_on(workload, context, stopping.container.name, level) or verdicts
        yield from (verdict for verdict in verdicts if isinstance(verdict, Unjudged))
        problems = sorted((v for v in verdicts if isinstance(v, Problem)), key=lambda problem: problem.severity.rank)
        if problems:  # A container gets one finding of a rule, so that speaks for all its servers.
            more = [f"Also, {other.summary} {other.fix.summary if other.fix else ''}" for other in problems[1:]]
            yield structs.replace(problems[0], evidence=[*problems[0].evidence, *stopping.chains, *more])


def _with_gate_on(workload: Workload, context: Context, name: str, level: Level) -> list[Verdict | None]:
    """A manifest for an unknown cluster must also stop well on one that keeps its stopSignal."""
    if workload.written is None or Feature.CONTAINER_STOP_SIGNALS not in workload.dropped:
        return []
    written = replace(workload, template=workload.written, dropped=())
    stopping = stoppings(written, context)[name]
    verdicts = (_verdict(written, stopping, delivery, level) for delivery in stopping.deliveries)
    fix = Fix(
        "Remove stopSignal, which only some clusters keep, and set the graceful signal as the image's STOPSIGNAL."
    )
    return [structs.replace(verdict, fix=fix) for verdict in verdicts if isinstance(verdict, Problem)]


def _verdict(workload: Workload, stopping: ContainerStop, delivery: Delivery, level: Level) -> Verdict | None:
    container, view = stopping.container, stopping.view
    by_name = None if view.seen and view.argv else server_in(ImageName.parse(container.image))
    usual = server_run_by(delivery.argv) if delivery.argv else by_name
    if usual is None:
        return None
    server = as_configured(usual, delivery, view)
    if server is None:
        return Unjudged(
            f"what {usual.name} does on a signal depends on its version, or on settings that are not in sight"
        )
    signal, chosen_by = _first_signal(stopping, delivery, server)
    drains = server.name == "php-fpm" and signal not in server.abrupt
    if drains and (hasty := _hasty(stopping, delivery, server, level)):
        return hasty
    if signal is None:
        unknown = chosen_by and server.graceful != "SIGTERM"
        needs = f"{server.name} needs {server.graceful or 'a hook'}"
        return Unjudged(f"{needs}, and the STOPSIGNAL is inside the image") if unknown else None
    gets = f"{server.name} (container {container.name}) gets {signal}"
    if signal == "SIGTERM" and server.stalls:
        summary = f"{gets}, on which it {server.stalls}, so it may run on until SIGKILL."
    elif signal in server.abrupt and not (server.name == "uWSGI" and _drained_first(stopping, delivery)):
        finishes = f"; it finishes them only on {server.graceful}" if server.drains else ""
        summary = f"{gets}, on which it drops open requests{finishes}."
    else:
        return None
    fix = _fix(workload, stopping, server, delivery)
    dropped = _DROPPED if Feature.CONTAINER_STOP_SIGNALS in workload.dropped else None
    problem = level(summary, [f"The signal comes from {chosen_by}.", dropped], fix, container, "/lifecycle/stopSignal")
    in_image = not stopping.budget.hook_signal and delivery.chooser != "spec"
    return structs.replace(problem, place=delivery.chosen_at or view.argv_at) if in_image else problem


def _hasty(stopping: ContainerStop, delivery: Delivery, server: Server, level: Level) -> Problem | None:
    """php-fpm gives its workers `process_control_timeout` to finish, and that is 0 unless it is set."""
    name, view = "process_control_timeout", stopping.view
    settings = settings_files(server, delivery, view)
    written = last_value(settings.files, name) or last_value([*map(view.file, view.mounted)], name)
    # A build step or a start script may set it, and so may a file that comes later.
    elsewhere = any(name in text for text in (view.image.build_steps, *delivery.scripts))
    if elsewhere or delivery.swallowed or _drained_first(stopping, delivery):
        return None
    if written and written[0] in ("0", "0s"):
        why = f"{written[1]} sets {name} to 0."
    elif not written and settings.whole and settings.files:
        why = f"Neither {settings.files[0].name} nor what it includes sets {name}, which is 0 by default."
    elif not written and view.seen and delivery.signal == server.graceful:
        why, level = f"No file in sight sets {name}, which is 0 by default.", note
    else:
        return None
    summary = f"php-fpm (container {stopping.container.name}) drops open requests even on {server.graceful}."
    fix = Fix(f"Set {name} above 0, to the length of its longest request.")
    return structs.replace(level(summary, [why], fix, stopping.container), place=written[1] if written else None)


def _drained_first(stopping: ContainerStop, delivery: Delivery) -> bool:
    """Whether supervisord stops it only after the server in front of it has finished its requests."""
    for other in stopping.deliveries:
        front, own, its = server_run_by(other.argv), delivery.supervised, other.supervised
        if own and its and front and front.name in FRONTS and other.arriving == front.graceful:
            return its.group > own.group
    return False


def _first_signal(stopping: ContainerStop, delivery: Delivery, server: Server) -> tuple[str | None, str]:
    """The signal that ends the server, and who sends it. No sender means that there is nothing to judge."""
    budget, hook = stopping.budget, stopping.container.pre_stop
    if budget.hook_signal in server.abrupt:
        return budget.hook_signal, f"the preStop hook, {clip(str(hook), 100)}"
    if delivery.arriving == "" or not budget.hook_known or (budget.hook_signal and budget.hook > budget.serving):
        return None, ""
    if budget.hook_signal:
        return delivery.signal, f"{delivery.chosen_by}, right after a preStop hook that doesn't wait for the drain"
    return delivery.signal, delivery.chosen_by


def _fix(workload: Workload, stopping: ContainerStop, server: Server, delivery: Delivery) -> Fix:
    container, name = stopping.container, server.graceful.removeprefix("SIG")
    php = " Also set process_control_timeout above 0." if server.name == "php-fpm" else ""
    if not server.graceful:
        hook = _UWSGI_HOOK.format(_NUMBERS.get(delivery.signal or "", 15))
        return Fix(f"Add `master = true` and `{hook}` to uWSGI's settings, with `http-socket` for any `http`.")
    if stopping.budget.hook_signal or delivery.chooser == "script":
        return Fix(f"Send {server.graceful} there, and wait until {server.name} has exited.{php}")
    if delivery.chooser == "spec":
        patch = put("/lifecycle/stopSignal", server.graceful)
        return patch_container(workload, container, f"Set stopSignal to {server.graceful}.{php}", patch)
    if delivery.chooser == "supervisord":
        return Fix(f"Set stopsignal={name} for that program.{php}")
    if stopping.view.seen:
        return Fix(f"Set `STOPSIGNAL {server.graceful}` in the image's Dockerfile.{php}")
    return Fix(f"Use an image with STOPSIGNAL {server.graceful}, or send it from the preStop hook and wait there.{php}")
