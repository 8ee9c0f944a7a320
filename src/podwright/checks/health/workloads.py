"""Whether a workload has the pods that it wants, and whether its Jobs succeed."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from podwright.checks import waits
from podwright.checks.context import RECENT, Context, per_workload
from podwright.checks.effects import Effect
from podwright.checks.evidence.quotes import clip
from podwright.checks.health.conditions import degraded
from podwright.checks.health.nodes import dead_nodes
from podwright.checks.health.pods import (
    is_forgotten_run,
    is_stuck_terminating,
    shows_failure,
    start_wait,
    unready_since,
)
from podwright.checks.health.state import HEALTHY, Ailment, Health, from_condition, overdue
from podwright.model.objects.controllers import Controller, CronJob, Job
from podwright.model.objects.events import Event
from podwright.model.objects.pods import Pod
from podwright.model.words import count_of
from podwright.model.workload import Workload

_NODE_SHUTDOWN = ("Terminated", "Shutdown", "NodeShutdown")
"""What a graceful shutdown, such as a spot node's, leaves behind."""
_FEW_FAILED, _MANY_FAILED = 3, 10


@per_workload
def workload_health(workload: Workload, context: Context) -> Health:
    if not workload.stored:
        return HEALTHY
    if isinstance(workload.object, Pod) and workload.object.finished:
        health = Health.of(*_failed_pod(workload.object, context))
    elif workload.runs_to_completion:
        health = Health.of(*list(_failed_work(workload, context))[:1])
    else:
        from podwright.checks.health.availability import availability

        health = availability(workload, context)
    if not health.unready and (message := workload.degradation) is not None:
        health = Health.of(degraded(message))
    elif not health.ailments and (unseen := _unseen_change(workload, context)):
        health = Health.of(unseen)
    if len(workload.pods) == len(workload.active_pods):
        return health
    leftovers = [*_stuck_terminating(workload, context), *_failed_replicas(workload, context)]
    return Health.of(*health.ailments, *leftovers) if leftovers else health


def unseen_generation(workload: Workload) -> str | None:
    """Says so if its controller has not seen its last change."""
    owner, status = workload.object, workload.status
    if not owner or not status or not 0 < status.observed_generation < owner.metadata.generation:
        return None
    seen = f"Its controller has seen only generation {status.observed_generation} of {owner.metadata.generation}."
    return f"{seen} Is {'that' if workload.custom else 'kube-controller-manager'} running?"


def _unseen_change(workload: Workload, context: Context) -> Ailment | None:
    owner = workload.object
    if not isinstance(owner, Controller) or not (quote := unseen_generation(workload)):
        return None
    written = owner.metadata.last_write
    if not context.snapshot.clock.lasted(written, waits.RECONCILIATION):
        return None
    return Ailment(Effect.NOT_ROLLED_OUT, "its last change is not rolled out", written, False, quote)


def _failed_pod(pod: Pod, context: Context) -> Iterator[Ailment]:
    if pod.status.phase == "Failed" and not pod.terminating and not is_forgotten_run(pod, context):
        status, quote = pod.status.reason or "Failed", clip(pod.status.message)
        yield Ailment(Effect.UNREADY, status, unready_since(pod), True, quote, [pod])


def _failed_work(workload: Workload, context: Context) -> Iterator[Ailment]:
    clock, owner = context.snapshot.clock, workload.object
    jobs = [job for job in (owner, *workload.parts) if isinstance(job, Job) and job.stored]
    ended = [job for job in jobs if job.status.holds("Complete") or job.status.holds("Failed")]
    # Of a CronJob's runs only the latest counts. Another owner's own conditions say whether a failed one matters.
    if ended and (
        isinstance(owner, Job)
        or (isinstance(owner, CronJob) and not owner.spec.suspend)
        or (not owner and _orphans(jobs))
    ):
        failed = ended[-1].status.condition("Failed")
        if failed and failed.holds:
            yield replace(from_condition(failed), status="Failed")
    if isinstance(owner, CronJob) and (refused := _job_refusal(owner, context)):
        yield Ailment(Effect.UNREADY, "it can't create its Job", refused.first_seen, True, clip(refused.message, 400))
    stuck = [pod for pod in workload.active_pods if pod.stored and _cannot_run(pod, context)]
    if stuck:
        since = min(filter(None, map(unready_since, stuck)), default=None)
        total = len(stuck) == len(workload.active_pods)
        yield Ailment(Effect.UNREADY, f"{count_of(len(stuck), 'pod')} can't run", since, total, pods=stuck)
    for job in jobs[-1:] if not workload.active_pods else ():
        status, created = job.status, job.metadata.creation_timestamp
        idle = not (status.conditions or status.active or status.succeeded or status.failed or workload.pods)
        knows = context.snapshot.coverage.complete(Pod, job.namespace) or context.snapshot.events_about(job)
        if idle and knows and job.spec.parallelism and not job.spec.suspend and overdue(clock, created, waits.CREATION):
            yield Ailment(Effect.UNREADY, "no pod", created, total=True)


def _job_refusal(owner: CronJob, context: Context) -> Event | None:
    """The controller's last word, if it has made no Job since."""
    said = [e for e in context.snapshot.events_about(owner) if e.reason in ("FailedCreate", "SuccessfulCreate")]
    if owner.spec.suspend or not said or said[-1].reason != "FailedCreate" or "already exists" in said[-1].message:
        return None
    return said[-1] if said[-1].count > 1 and context.is_recent(said[-1]) else None


def _orphans(jobs: list[Job]) -> bool:
    """Whether they are a CronJob's that is not in the input."""
    return all(job.controller and job.controller.kind == "CronJob" for job in jobs)


def _cannot_run(pod: Pod, context: Context) -> bool:
    """A Job's pod need never be Ready, may be queued behind a gate, and may work long in its init containers."""
    if shows_failure(pod, context):
        return True
    working = any(status.state.running for status in pod.status.init_container_statuses)
    if pod.status.phase != "Pending" or pod.spec.scheduling_gates or working:
        return False
    return overdue(context.snapshot.clock, unready_since(pod), start_wait(pod, context, alone=False))


def _stuck_terminating(workload: Workload, context: Context) -> Iterator[Ailment]:
    """One on a dead node is the node's trouble, and the workload's only if it is left short."""
    living = (pod for pod in workload.pods if pod.spec.node_name not in dead_nodes(context))
    if stuck := [pod for pod in living if is_stuck_terminating(pod, workload, context)]:
        since = min(filter(None, (pod.metadata.deletion_timestamp for pod in stuck)))
        yield Ailment(Effect.NOT_DELETED, f"{count_of(len(stuck), 'pod')} Terminating", since, False, pods=stuck)


def _failed_replicas(workload: Workload, context: Context) -> Iterator[Ailment]:
    """Failed pods stay until someone deletes them, so one or two old ones are history."""
    if workload.runs_to_completion or workload.kind == "Pod":
        return
    failed = [pod for pod in workload.pods if pod.status.phase == "Failed" and not pod.terminating]
    failed = [pod for pod in failed if pod.status.reason not in _NODE_SHUTDOWN]
    recent = [pod for pod in failed if not context.snapshot.clock.lasted(_ended(pod), RECENT)]
    # A pod that its kubelet rejected never served, so it matters only while its controller makes more.
    given_up = {replica_set.name for replica_set in workload.replica_sets if not replica_set.replicas}
    recent = [pod for pod in recent if not (pod.rejected and pod.controller and pod.controller.name in given_up)]
    if sum(not pod.rejected for pod in failed) >= _MANY_FAILED or len(recent) >= _FEW_FAILED:
        reason = Counter(pod.status.reason or "Failed" for pod in failed).most_common(1)[0][0]
        quote = next((clip(pod.status.message) for pod in reversed(failed) if pod.status.reason == reason), "")
        since = min(filter(None, map(_ended, failed)), default=None)
        yield Ailment(Effect.FAILED_PODS, f"{count_of(len(failed), 'pod')} {reason}", since, False, quote, failed)


def _ended(pod: Pod) -> datetime | None:
    moments = (condition.last_transition_time for condition in pod.status.conditions)
    return max(filter(None, moments), default=pod.metadata.creation_timestamp)
