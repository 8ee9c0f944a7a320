import re
from collections.abc import Iterator

from podwright.checks.context import Context
from podwright.checks.evidence.quotes import clip
from podwright.checks.evidence.stopping import Stopping, stoppings
from podwright.checks.evidence.traffic import traffic
from podwright.checks.fixes import patch_container, put
from podwright.checks.rule import Stage, Unjudged, Verdict, note, rule, warning
from podwright.lifecycle.servers import Server, server_in, server_run_by
from podwright.lifecycle.signals import Delivery
from podwright.model.images import ImageName
from podwright.model.workload import Workload
from podwright.results.findings import Fix

_NO_CONTROL_TIMEOUT = re.compile(r"^[ \t]*process_control_timeout *= *0s?[ \t]*$", re.M)


@rule("wrong-stop-signal", Stage.STOP)
def wrong_stop_signal(workload: Workload, context: Context) -> Iterator[Verdict]:
    """The server gets a signal on which it drops open requests, where another would let it finish them.

    nginx, php-fpm and unicorn drain on SIGQUIT, httpd on SIGWINCH and HAProxy on SIGUSR1; SIGTERM stops them all at
    once. gunicorn is the other way round. A preStop delay doesn't help a long response that is still under way.

    The signal is known from `lifecycle.stopSignal`, a pod's status, a hook or trap that sends it, `dumb-init
    --rewrite`, supervisord's settings in a ConfigMap, or a Docker Official Image whose tag settles it. Otherwise it is
    the image's `STOPSIGNAL`, and the check is skipped: the official nginx and php-fpm images set SIGQUIT themselves.

    Fix: send the graceful signal. php-fpm also needs `process_control_timeout` above 0.
    """
    if workload.runs_to_completion:
        return
    level = warning if traffic(workload, context) or any(c.ports for c in workload.spec.containers) else note
    for stopping in stoppings(workload, context).values():
        container = stopping.container
        for delivery in stopping.deliveries:
            server = server_run_by(delivery.argv) if delivery.argv else server_in(ImageName.parse(container.image))
            if server is None:
                continue
            signal, chosen_by = _first_signal(stopping, delivery, server)
            files = context.files(workload, container) if server.name == "php-fpm" else {}
            hasty = next((path for path, text in files.items() if _NO_CONTROL_TIMEOUT.search(text)), None)
            if hasty and signal not in server.abrupt:
                summary = f"php-fpm (container {container.name}) drops open requests even on {server.graceful}."
                fix = Fix("Set process_control_timeout above 0, to the length of its longest request.")
                yield level(summary, [f"{hasty} sets process_control_timeout to 0."], fix, container)
            elif signal is None and chosen_by and server.graceful != "SIGTERM":
                yield Unjudged(f"{server.name} needs {server.graceful}, and the STOPSIGNAL is inside the image")
            elif signal in server.abrupt:
                yield level(
                    f"{server.name} (container {container.name}) gets {signal}, on which it drops open requests; "
                    f"it finishes them only on {server.graceful}.",
                    [f"The signal comes from {chosen_by}."],
                    _fix(workload, stopping, server, delivery),
                    container,
                    "/lifecycle/stopSignal",
                )


def _first_signal(stopping: Stopping, delivery: Delivery, server: Server) -> tuple[str | None, str]:
    """The signal that ends the server, and who sends it. No sender means that there is nothing to judge."""
    budget, hook = stopping.budget, stopping.container.pre_stop
    if budget.hook_signal in server.abrupt:
        return budget.hook_signal, f"the preStop hook, {clip(str(hook), 100)}"
    if delivery.swallowed or not budget.hook_known or (budget.hook_signal and budget.hook > budget.serving):
        return None, ""
    if budget.hook_signal:
        return delivery.signal, f"{delivery.chosen_by}, right after a preStop hook that doesn't wait for the drain"
    return delivery.signal, delivery.chosen_by


def _fix(workload: Workload, stopping: Stopping, server: Server, delivery: Delivery) -> Fix:
    container, name = stopping.container, server.graceful.removeprefix("SIG")
    php = " Also set process_control_timeout above 0." if server.name == "php-fpm" else ""
    if stopping.budget.hook_signal or delivery.chooser == "script":
        return Fix(f"Send {server.graceful} there, and wait until {server.name} has exited.{php}")
    if delivery.chooser == "spec":
        patch = put("/lifecycle/stopSignal", server.graceful)
        return patch_container(workload, container, f"Set stopSignal to {server.graceful}.{php}", patch)
    if delivery.chooser == "supervisord":
        return Fix(f"Set stopsignal={name} for that program.{php}")
    return Fix(f"Use an image with STOPSIGNAL {server.graceful}, or send it from the preStop hook and wait there.{php}")
