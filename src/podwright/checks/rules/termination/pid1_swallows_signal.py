from collections.abc import Iterator

from msgspec.structs import replace

from podwright.checks.context import Context
from podwright.checks.evidence.kinds import TRAFFIC_KINDS
from podwright.checks.evidence.quotes import clip
from podwright.checks.evidence.termination.stopping import ContainerStop, delay_fix, stoppings, wanted_delay
from podwright.checks.evidence.traffic import traffic
from podwright.checks.fixes import patch_workload
from podwright.checks.rule import Problem, Stage, Unjudged, Verdict, note, rule, warning
from podwright.entrypoint.delivery import Delivery, Swallowed
from podwright.entrypoint.servers import FRONTS, server_run_by
from podwright.entrypoint.wrappers import CHORES
from podwright.model.redact import shown_script
from podwright.model.words import duration
from podwright.model.workload import Workload
from podwright.results.findings import Fix, Patch

_DEPENDS = {
    "most shells": "Only BusyBox and bash 5.1 or later exec a last command unasked; Debian's sh never does.",
    "some shells": "Whether the shell replaces itself with that command depends on which shell the image has.",
    "some ways": "The script also has an exec, under a condition that the input doesn't settle.",
}


@rule("pid1-swallows-signal", Stage.STOP, reads=TRAFFIC_KINDS)
def pid1_swallows_signal(workload: Workload, context: Context) -> Iterator[Verdict]:
    """A shell stays PID 1 and doesn't pass the stop signal on, so the server is killed when the grace period ends.

    PID 1 ignores every signal that it has no handler for. The server never hears of the stop, every deletion takes
    the whole grace period, and SIGKILL then cuts whatever is open. Under an init such as tini the shell dies instead,
    and takes the server along at once.

    The rule follows the signal through `sh -c`, start scripts, tini, dumb-init and supervisord, and prints the chain.
    It reads scripts from the spec, from ConfigMaps in the input and from [images](../images.md): `exec`, pipelines,
    loops, background jobs and `trap`. It also finds a trap that doesn't wait for the server, and a server left running
    beside an `exec`. It is a note where the outcome depends on the shell or on an unknown condition, or where nothing
    but a loop or a sleep runs. An entrypoint that was not read is skipped.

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
            elif stopping.unread and not delivery.argv:
                name, path = next(iter(stopping.unread.items()))
                yield Unjudged(f"{path} is mounted from ConfigMap {name}, whose text is not in the input")
            elif serves and not (delivery.complete and _knows_pid1(stopping)):
                yield Unjudged(_unseen(stopping, delivery))


def _knows_pid1(stopping: ContainerStop) -> bool:
    view = stopping.view
    return not view.seen or bool(stopping.container.command) or view.image.entrypoint is not None


def _unseen(stopping: ContainerStop, delivery: Delivery) -> str:
    view = stopping.view
    if delivery.argv and not delivery.complete:
        return f"whether {delivery.chain[-1].name} passes the stop signal on is not known; `podwright try` shows it"
    if not view.seen:
        return "the entrypoint or start script is inside the image; see --image and --registry"
    if not _knows_pid1(stopping) or not view.argv:
        return f"the entrypoint comes from the base image {view.image.base}; see --image and --registry"
    last = f" past {delivery.parents[-1].name}" if delivery.parents else ""
    return f"the stop signal can't be followed{last} with what {view.image.source} shows"


def _problem(
    workload: Workload, context: Context, stopping: ContainerStop, delivery: Delivery, shell: Swallowed, serves: bool
) -> Problem:
    container, known = stopping.container, server_run_by(delivery.argv)
    beside_servers = len(stopping.deliveries) > 1 and not known
    chore = shell.child in CHORES or (shell.looped and (beside_servers or not serves))
    doubtful = shell.certainty in ("some shells", "some ways") or (delivery.to_group and shell.fate == "dies")
    # Only a server that would drain loses by a parent that doesn't wait; and one behind another has nothing open.
    harmless = {
        "leaves": not (known and delivery.signal == known.graceful),
        "forgets": not (known and known.name in FRONTS),
    }.get(shell.fate, False)
    if shell.place:
        cause = f"At {shell.place}, {shell.why}" + (f": {clip(shown_script(shell.line), 160)}" if shell.line else ".")
    else:
        cause = (
            f"In its script, {shell.why}: {clip(shown_script(shell.script), 160)}"
            if shell.script
            else f"Here {shell.why}."
        )
    evidence = [cause, _DEPENDS.get(shell.certainty), *stopping.chains, *_next_faults(stopping)]
    fix = _fix(workload, context, stopping, shell, shell.child, serves)
    field = "/args" if shell.script in container.args else "/command"
    level = note if chore or doubtful or harmless else warning
    return replace(level(_summary(stopping, shell), evidence, fix, container, field), place=shell.place)


def _next_faults(stopping: ContainerStop) -> Iterator[str]:
    for delivery in stopping.deliveries:
        server = server_run_by(delivery.argv)
        if server and delivery.arriving == "" and delivery.signal in server.abrupt:
            yield (
                f"Once the signal is passed on, {server.name} will get {delivery.signal} from {delivery.chosen_by}, "
                f"where it needs {server.graceful}."
            )


def _summary(stopping: ContainerStop, shell: Swallowed) -> str:
    name, server = stopping.container.name, shell.child
    if shell.fate == "dies":
        return f"{shell.shell} dies of the stop signal in {name}, and {server} is killed before it can finish."
    if shell.fate == "leaves":
        return f"{shell.shell} doesn't wait for {server} to stop in {name}, so it is killed before it can finish."
    if shell.fate == "forgets":
        return f"{server} never gets the stop signal in {name}, and is killed when {shell.shell} exits."
    if not shell.is_pid1:
        return f"{shell.shell} ignores the stop signal in {name}, so {server} runs on until SIGKILL."
    stays = "stays" if shell.certainty == "certain" else "may stay"
    return (
        f"{shell.shell} {stays} PID 1 in {name} and ignores the stop signal, "
        f"so {server} runs on until SIGKILL, {duration(stopping.budget.grace)} after the deletion."
    )


def _fix(
    workload: Workload, context: Context, stopping: ContainerStop, shell: Swallowed, server: str, serves: bool
) -> Fix:
    container, route = stopping.container, traffic(workload, context)
    needs_delay = serves and not stopping.keeps_serving and shell.fate in ("ignores", "dies")
    also = " Add a preStop delay too, since the ignored signal was serving as one." if needs_delay else ""
    path = workload.container_path(container)
    words = {f"/command/{i}": word for i, word in enumerate(container.command)}
    words |= {f"/args/{i}": word for i, word in enumerate(container.args)}
    place = next((place for place, word in words.items() if word == shell.script), None)
    if shell.cure:
        return Fix(shell.cure + also)
    if not shell.script:
        return Fix(f"Give {shell.shell} a stop signal on which it stops {server}, such as SIGTERM.{also}")
    if shell.fate == "leaves":
        return Fix(f"`wait` for {server} again after the trap has passed the signal on.")
    if shell.fate == "forgets":
        return Fix(f"Give {server} a container of its own, or start both under supervisord.")
    if shell.exec_at is not None and shell.place and server not in CHORES:
        return Fix(f"Put `exec` before {server} at {shell.place}.{also}")
    if shell.exec_at is None or place is None or path is None or server in CHORES:
        return Fix(
            f"End the script with `exec {server} ...`, outside any pipeline or loop; "
            f"or run it in the background, pass the signal on from a trap, and `wait`.{also}"
        )
    script = f"{shell.script[: shell.exec_at]}exec {shell.script[shell.exec_at :]}"
    patch: Patch = [{"op": "replace", "path": path + place, "value": script}]
    if needs_delay and route:
        patch += delay_fix(workload, context, wanted_delay(route)).patch_to_apply or []
    return patch_workload(workload, f"Start {server} with exec.{also}", patch)
