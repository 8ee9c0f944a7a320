from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from podwright.checks.context import RECENT, Context
from podwright.checks.effects import Effect
from podwright.checks.evidence.calls import memory_errors
from podwright.checks.evidence.containers.memory import (
    JVM_CANT_FIT,
    LEAST_TO_START,
    MI,
    OWN_HEAP,
    TOO_LOW_TO_START,
    WORKER_KILLED,
    largest_heap,
    sandbox_kill,
)
from podwright.checks.evidence.failures import Failure, failures
from podwright.checks.evidence.mounts import has_run
from podwright.checks.evidence.quotes import clip, line_matching
from podwright.checks.fixes import patch_container, put, set_resource
from podwright.checks.rule import RESTARTS, Problem, Stage, error, note, rule, warning
from podwright.model.objects.containers import Container
from podwright.model.objects.events import Event
from podwright.model.objects.quantity import format_amount
from podwright.model.patterns import regex
from podwright.model.words import duration
from podwright.model.workload import Workload
from podwright.results.findings import Fix, Severity

_NO_UNIT = regex(r"[0-9]+m?")
_SHELL_SAYS_KILLED = regex(r"(?m)^Killed$|line \d+: +\d+ Killed ")
_STARVED = RESTARTS | Effect.PROBE_FAILS
_FRESH = 600
"""Seconds for which a single kill is news."""


@rule("out-of-memory", Stage.START, reads=(Event,), symptom=Effect.OTHER_BUILD)
def out_of_memory(workload: Workload, context: Context) -> Iterator[Problem]:
    """A container is killed for using more memory than its limit, or than its node has.

    The sign is `OOMKilled`, or a runtime's own heap error in the log. Exit code 137 alone is not enough, since a
    probe's kill looks the same. It is an error while the container is down or keeps dying, also when it is Ready
    between two kills; a warning within an hour of a single kill; and a note after that. The rule warns of a Java or
    Node.js heap that is as large as the limit. It also reports an amount in the wrong unit: `256m` is a quarter of a
    byte.

    A limit of a few Mi kills the pod's sandbox or the runtime's own init, so the pod stays in ContainerCreating. Exit
    code 137 with the reason `Error` counts where no probe killed it, and the heap is as large as the limit or a shell
    logs `Killed`. So does a server that lives on, and logs that one worker after another is killed. A Ready
    container that keeps logging a heap error is a warning.

    Fix: raise the limit or lower the heap. The input doesn't show how much the program needs, so the patch doubles.
    """
    for container in workload.spec.all_containers:
        yield from _wrong_unit(workload, container)
    for failure in failures(workload, context):
        if TOO_LOW_TO_START.search(failure.runtime_error) and not failure.status.state.running:
            yield _cant_start(workload, failure.container, [clip(failure.runtime_error, 360), failure.history])
        elif failure.out_of_memory or _outgrew_limit(failure):
            yield _killed(workload, failure, context)
        elif not failure.recovered and (line := line_matching(failure.log, OWN_HEAP)):
            heap = largest_heap(failure.container)
            evidence = [f"Its log says: {line}", heap and f"The heap is set by {heap.flag}.", failure.history]
            fix = Fix("Raise the runtime's heap size, and the memory limit with it.")
            if heap and 2 * heap.size <= _limit(failure.container):
                limit = failure.container.resources.limits.get("memory")
                fix = Fix(f"Raise the runtime's heap size. The memory limit of {limit} leaves room for that.")
            summary = f"{failure.container.name} runs out of its own heap memory."
            yield error(summary, evidence, fix, failure.container, "/resources", RESTARTS)
        elif not failure.recovered and _loses_workers(failure):
            container = failure.container
            evidence = [f"Its log says: {line_matching(failure.log, WORKER_KILLED)}", failure.history]
            summary = f"The workers of {container.name} keep being killed, probably for memory."
            yield error(summary, evidence, _raise_limit(workload, container), container, "/resources", _STARVED)
        elif not failure.recovered and (line := line_matching(failure.log, JVM_CANT_FIT)):
            container, evidence = failure.container, [f"Its log says: {line}", failure.history]
            summary = f"{container.name} can't start: its JVM needs more than the memory limit, even without a heap."
            yield error(summary, evidence, _raise_limit(workload, container), container, "/resources", RESTARTS)
    for told in islice(memory_errors(workload, context), 1):
        summary = f"{told.container.name} keeps running out of its own memory, while its probes pass."
        fix = Fix("Restart it, and give the runtime more of the memory that the message names.")
        yield warning(summary, told.evidence, fix, told.container, "/resources", Effect.UNREACHABLE, ongoing=True)
    yield from _too_low(workload, context)
    for container in workload.spec.running_containers:
        limit, heap = container.resources.limits.get("memory"), largest_heap(container)
        if limit and heap and heap.size >= limit.value > 0:
            summary = f"The heap of {container.name} may outgrow its memory limit of {limit}."
            evidence = [f"The heap is set by {heap.flag}, and the runtime needs memory beyond it."]
            level = note if workload.ready_pods and heap.size == limit.value else warning
            yield level(summary, evidence, _raise_limit(workload, container), container, "/resources/limits/memory")


def _too_low(workload: Workload, context: Context) -> Iterator[Problem]:
    for pod in workload.active_pods:
        if pod.status.phase == "Pending" and (event := sandbox_kill(pod, context)):
            least = min(pod.spec.containers, key=lambda each: _limit(each) or float("inf"))
            yield _cant_start(workload, least, [f"{event.reason} in pod {pod.name}: {clip(event.message, 360)}"])
            return
    # crun, unlike runc, starts a process in less, so a pod that has run settles it.
    for container in () if any(map(has_run, workload.new_pods)) else workload.spec.all_containers:
        if MI // 16 <= _limit(container) < LEAST_TO_START:
            problem = _cant_start(workload, container, ["runc and Docker need about 6Mi, and CRI-O asks for 12Mi."])
            yield replace(problem, severity=Severity.WARNING, ongoing=True)


def _limit(container: Container) -> int:
    limit = container.resources.limits.get("memory")
    return limit.value if limit else 0


def _cant_start(workload: Workload, container: Container, evidence: list[str]) -> Problem:
    limit = container.resources.limits.get("memory")
    summary = (
        f"{container.name} can't start: its memory limit{f' of {limit}' if limit else ''} is too low for any process."
    )
    return error(summary, evidence, _raise_limit(workload, container), container, "/resources/limits/memory", RESTARTS)


def _outgrew_limit(failure: Failure) -> bool:
    """The runtime may miss a kill, above all that of a shell's child, and then says only `Error`."""
    ended, limit, heap = failure.last_exit, _limit(failure.container), largest_heap(failure.container)
    if not ended or ended.exit_code != 137 or ended.reason != "Error" or not limit or failure.probe_kills:
        return False
    if failure.pod.finished and (failure.pod.status.reason or failure.pod.status.holds("DisruptionTarget")):
        return False
    return bool(heap and heap.size >= limit) or _SHELL_SAYS_KILLED.search(failure.log[-500:]) is not None


def _loses_workers(failure: Failure) -> bool:
    """Under cgroup v1 the kernel kills one process, and the container's status shows nothing while the first lives."""
    several = len(WORKER_KILLED.findall(failure.log)) > 2
    return several and _limit(failure.container) > 0 and "WORKER TIMEOUT" not in failure.log


def _wrong_unit(workload: Workload, container: Container) -> Iterator[Problem]:
    resources = container.resources
    amounts = {"limits": resources.limits.get("memory"), "requests": resources.requests.get("memory")}
    # The server also writes a fraction such as 1.2Gi in thousandths, but that is a large number.
    wrong = {side: q.text for side, q in amounts.items() if q and 0 < q.value < MI // 16 and _NO_UNIT.fullmatch(q.text)}
    if not wrong:
        return
    side, text = next(iter(wrong.items()))
    meant = {side: f"{text.removesuffix('m')}Mi" for side, text in wrong.items()}
    patch = [step for side, amount in meant.items() for step in put(f"/resources/{side}/memory", amount)]
    fix = patch_container(workload, container, f"Write {meant[side]}.", patch)
    evidence = ["m means thousandths of a byte." if text.endswith("m") else "A number without a unit counts bytes."]
    field = f"/resources/{side}/memory"
    if side == "limits":
        summary = f"{container.name} has a memory limit of {text}, too little for any process to start."
        yield error(summary, evidence, fix, container, field, RESTARTS)
    else:
        summary = f"{container.name} requests {text} of memory, so no room is kept for it and it is evicted early."
        yield warning(summary, evidence, fix, container, field)


def _killed(workload: Workload, failure: Failure, context: Context) -> Problem:
    container, ended = failure.container, failure.last_exit
    limit = container.resources.limits.get("memory") or failure.pod.spec.resources.limits.get("memory")
    ago = context.snapshot.age(ended.finished_at if ended else None) or 0
    heap, restarts = largest_heap(container), failure.status.restart_count
    killed = "OOMKilled" if failure.out_of_memory else "probably killed for memory"
    # The count is for the pod's whole life, so only a short last run shows that a second restart is of a series.
    again = not failure.recovered or (restarts > 1 and ended is not None and (ended.seconds or 0) < RECENT)
    if not failure.status.ready or (ago <= RECENT and (again or (heap and limit and heap.size >= limit.value))):
        level, when = error, f"is {killed}"
    else:
        # One that is killed every few hours is between two kills for as long as its last run took.
        between = restarts >= 3 and ended is not None and ago <= 2 * (ended.seconds or 0) <= 48 * RECENT
        level, when = warning if ago <= RECENT or between else note, f"was {killed} {duration(ago)} ago"
    evidence = [
        failure.history,
        heap and f"{heap.flag} lets the heap alone grow to {format_amount('memory', heap.size)}.",
    ]
    if limit:
        summary = f"{container.name} {when}: it needs more memory than its limit of {limit}."
        fix = _raise_limit(workload, container)
    else:
        summary = f"{container.name} {when}: it has no memory limit, so node {failure.pod.spec.node_name} ran out."
        fix = Fix("Request the memory that it really uses, so that the scheduler leaves room for it.")
    own = workload.spec.container(container.name)
    if limit and own and not own.resources.limits.get("memory") and not workload.spec.resources.limits:
        evidence.append("The template sets no limit, so a LimitRange or a webhook added this one.")
    return level(summary, evidence, fix, container, "/resources/limits/memory", RESTARTS, ongoing=ago <= _FRESH)


def _raise_limit(workload: Workload, container: Container) -> Fix:
    limit, heap = container.resources.limits.get("memory"), largest_heap(container)
    own = workload.spec.container(container.name) or container
    if limit is None:
        return Fix("Raise the pod's memory limit.")
    wanted = format_amount("memory", max(2 * limit.value, heap.size * 3 // 2 if heap else 0, 64 * MI))
    patch = set_resource(own, "limits", "memory", wanted)
    if own.resources.requests.get("memory") == limit:
        patch += set_resource(own, "requests", "memory", wanted)
    lower = ", or lower the heap to three quarters of the limit" if heap else ""
    return patch_container(workload, container, f"Raise the memory limit to {wanted}{lower}.", patch)
