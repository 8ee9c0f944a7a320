from collections.abc import Iterator

from podwright.checks.context import Context
from podwright.checks.evidence.quotes import clip
from podwright.checks.evidence.stopping import Stopping, delay_patch, stoppings, wanted_delay
from podwright.checks.evidence.traffic import traffic
from podwright.checks.fixes import patch_workload
from podwright.checks.rule import Problem, Stage, Unjudged, Verdict, note, rule, warning
from podwright.lifecycle.shell import program_name
from podwright.lifecycle.signals import CHORES, Delivery, Swallowed
from podwright.model.words import duration
from podwright.model.workload import Workload
from podwright.results.findings import Fix, Patch

_DEPENDS = {
    "most shells": "Only BusyBox and bash 5.1 or later exec a last command unasked; Debian's sh never does.",
    "some shells": "Whether the shell replaces itself with that command depends on which shell the image has.",
}


@rule("pid1-swallows-signal", Stage.STOP)
def pid1_swallows_signal(workload: Workload, context: Context) -> Iterator[Verdict]:
    """A shell stays PID 1 and doesn't pass the stop signal on, so the server is killed when the grace period ends.

    PID 1 ignores every signal that it has no handler for. The server never hears of the stop, every deletion takes
    the whole grace period, and SIGKILL then cuts whatever is open. Under an init such as tini the shell dies instead,
    and takes the server along at once.

    The rule reads `sh -c` scripts, and scripts mounted from a ConfigMap in the input: `exec`, pipelines, loops,
    background jobs and `trap`. It is a note where the outcome depends on the shell, or where nothing but a loop or a
    sleep runs. An image's own entrypoint is skipped.

    Fix: start the server with `exec`. The swallowed signal was an accidental drain delay, so the patch adds a preStop
    delay where a Service sends requests.
    """
    if workload.runs_to_completion or not workload.spec.termination_grace_period_seconds:
        return
    route = traffic(workload, context)
    for stopping in stoppings(workload, context).values():
        serves = route is not None and stopping.container in route.containers
        if stopping.budget.hook_signal or not stopping.budget.hook_known:
            continue  # The hook may well stop the server itself.
        for delivery in stopping.deliveries:
            if delivery.swallowed:
                yield _problem(workload, context, stopping, delivery, delivery.swallowed, serves)
            elif not delivery.argv and serves:
                yield Unjudged("the entrypoint or start script is inside the image")


def _problem(
    workload: Workload, context: Context, stopping: Stopping, delivery: Delivery, shell: Swallowed, serves: bool
) -> Problem:
    container, server, grace = stopping.container, program_name(delivery.argv), duration(stopping.budget.grace)
    if shell.is_pid1:
        stays = "stays" if shell.certainty == "certain" else "may stay"
        summary = (
            f"{shell.shell} {stays} PID 1 in {container.name} and ignores the stop signal, "
            f"so {server} runs on until SIGKILL, {grace} after the deletion."
        )
    else:
        summary = (
            f"{shell.shell} dies of the stop signal in {container.name}, and {server} is killed before it can finish."
        )
    chore = server in CHORES or (shell.looped and not serves)
    doubtful = shell.certainty == "some shells" or delivery.to_group
    evidence = [f"In its script, {shell.why}: {clip(shell.script, 160)}", _DEPENDS.get(shell.certainty)]
    fix = _fix(workload, context, stopping, shell, server, serves)
    field = "/args" if shell.script in container.args else "/command"
    return (note if chore or doubtful else warning)(summary, evidence, fix, container, field)


def _fix(workload: Workload, context: Context, stopping: Stopping, shell: Swallowed, server: str, serves: bool) -> Fix:
    container, route = stopping.container, traffic(workload, context)
    needs_delay = serves and not stopping.keeps_serving
    also = " Add a preStop delay too, since the ignored signal was serving as one." if needs_delay else ""
    path = workload.container_path(container)
    words = {f"/command/{i}": word for i, word in enumerate(container.command)}
    words |= {f"/args/{i}": word for i, word in enumerate(container.args)}
    place = next((place for place, word in words.items() if word == shell.script), None)
    if shell.exec_at is None or place is None or path is None or server in CHORES:
        return Fix(
            f"End the script with `exec {server} ...`, outside any pipeline or loop; "
            f"or run it in the background, pass the signal on from a trap, and `wait`.{also}"
        )
    script = f"{shell.script[: shell.exec_at]}exec {shell.script[shell.exec_at :]}"
    patch: Patch = [{"op": "replace", "path": path + place, "value": script}]
    if needs_delay and route:
        patch += delay_patch(workload, context, wanted_delay(route))
    return patch_workload(workload, f"Start {server} with exec.{also}", patch)
