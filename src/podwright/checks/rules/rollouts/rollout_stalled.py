from collections.abc import Iterator

from msgspec.structs import replace

from podwright.checks.changes.recent import recent_change
from podwright.checks.context import Context
from podwright.checks.effects import Effect
from podwright.checks.evidence.failures import failures
from podwright.checks.evidence.rollouts import limits_of, unavailable_sum
from podwright.checks.evidence.unready import unready_for, why_unready
from podwright.checks.fixes import kubectl, kubectl_name
from podwright.checks.health.nodes import awaited_nodes, dead_nodes
from podwright.checks.health.pods import unready_since
from podwright.checks.rule import NOT_READY, Problem, Stage, error, note, rule, warning
from podwright.lifecycle.rollout import strategy_type
from podwright.model.objects.controllers import DaemonSet, Deployment, StatefulSet
from podwright.model.objects.events import Event
from podwright.model.objects.pods import Pod
from podwright.model.words import count_of
from podwright.model.workload import Workload
from podwright.results.findings import Fix


@rule("rollout-stalled", Stage.ROLL, reads=(Event,), symptom=Effect.UNREADY)
def rollout_stalled(workload: Workload, context: Context) -> Iterator[Problem]:
    """A rollout has stopped part of the way, because its new pods don't become Ready.

    This is a symptom, listed under its cause when a rule knows that. It adds how far the rollout got, and why. The
    controller replaces one batch, of `maxSurge` plus `maxUnavailable` pods, and then waits for ever: Kubernetes never
    rolls back by itself. Deleting old pods doesn't help, since the old ReplicaSet still wants them and makes more.

    A StatefulSet also waits for a broken pod after its template has been fixed, until that pod is deleted. A paused
    Deployment, a `partition` and `OnDelete` hold a rollout on purpose, and are reported as such.

    Fix: apply a working template, or go back to the revision whose pods are Ready, which may not be the last one.
    """
    owner = workload.object
    if not workload.stored or not isinstance(owner, Deployment | StatefulSet | DaemonSet) or not workload.replicas:
        return
    if isinstance(owner, Deployment):
        problems = _deployment(workload, owner, context)
    else:
        problems = _one_by_one(workload, owner, context) if workload.old_pods else iter(())
    yield from (_in_context(problem, workload, context) if problem.explains else problem for problem in problems)


def _in_context(stall: Problem, workload: Workload, context: Context) -> Problem:
    """Going back helps only where the template is at fault."""
    unready = [pod for pod in workload.active_pods if not pod.ready]
    if unready and all(pod.spec.node_name in dead_nodes(context) for pod in unready):
        return replace(stall, fix=None, waits_on=awaited_nodes(unready))
    change = recent_change(workload, context)
    if change and (change.object != workload.ref or not change.remedy):
        return replace(stall, fix=change.remedy or Fix("Find what the new pods lack; the rollout then goes on."))
    return stall


def _stuck(workload: Workload, pods: list[Pod], deadline: int, context: Context) -> Pod | None:
    """A pod that is past the deadline, or that has already shown that it won't start."""
    failing = {
        pod.name
        for failure in failures(workload, context)
        if not failure.status.ready and (failure.status.restart_count >= 2 or not failure.status.state.running)
        for pod in failure.pods
    }
    return next((p for p in pods if not p.ready and (p.name in failing or unready_for(p, context) > deadline)), None)


def _deployment(workload: Workload, owner: Deployment, context: Context) -> Iterator[Problem]:
    replicas, status = owner.replicas, owner.status
    if status.updated_replicas == status.replicas == status.available_replicas >= replicas:
        return
    if owner.spec.paused:
        if status.updated_replicas < status.replicas:
            resume = kubectl(workload.namespace, "rollout", "resume", kubectl_name(workload.ref))
            summary = f"The rollout is paused with {status.updated_replicas} of {replicas} pods updated."
            yield warning(summary, ["spec.paused is true."], Fix("Resume it:", command=resume), field="/spec/paused")
        return
    progressing = status.condition("Progressing")
    timed_out = progressing is not None and progressing.reason == "ProgressDeadlineExceeded"
    stuck = _stuck(workload, workload.new_pods, owner.spec.progress_deadline_seconds, context)
    if not timed_out and not (stuck and workload.old_pods):
        return
    ready = sum(pod.ready for pod in workload.new_pods)
    summary = f"The rollout is stuck with {ready} of {count_of(replicas, 'new pod')} Ready."
    if not workload.pods:
        summary = f"The rollout is stuck with {status.updated_replicas} of {count_of(replicas, 'pod')} updated."
    evidence: list[str | None] = []
    if (limits := limits_of(workload)) and status.replicas > status.updated_replicas:
        evidence.append(
            f"{unavailable_sum(limits, replicas)}, so {replicas - limits.unavailable} must stay available, "
            "and no more old pods may go until new ones are Ready."
        )
    old = [rs for rs in workload.replica_sets[:-1] if rs.replicas]
    for replica_set in old:
        wants = count_of(replica_set.replicas, "pod")
        evidence.append(f"The old ReplicaSet {replica_set.name} still wants {wants}, so deleted old pods come back.")
    unready = stuck or next((pod for pod in workload.new_pods if not pod.ready), None)
    working = max(old, key=lambda rs: rs.status.ready_replicas, default=None)
    fix = Fix("Apply a template that works; the rollout then goes on by itself.")
    if unready and len(workload.replica_sets) == 1:  # Nothing shows that the template is at fault.
        look = kubectl(unready.namespace, "describe", "pod", unready.name)
        fix = Fix("Find what the new pods lack; the rollout then goes on.", command=look)
    if working and working.status.ready_replicas and working.revision:
        revision = f"--to-revision={working.revision}"
        way_out = f"Deleting pods won't help. Apply a working template, or go back to revision {working.revision}:"
        fix = Fix(
            way_out,
            command=kubectl(workload.namespace, "rollout", "undo", kubectl_name(workload.ref), flags=[revision]),
        )
    yield _stalled(summary, evidence, fix, _account(workload, unready, context))


def _one_by_one(workload: Workload, owner: StatefulSet | DaemonSet, context: Context) -> Iterator[Problem]:
    deadline, name = owner.spec.progress_deadline_seconds, kubectl_name(workload.ref)
    progress = f"{len(workload.new_pods)} of {workload.replicas} pods updated"
    strategy = owner.spec.update_strategy
    partition = strategy.rolling_update.partition if strategy and strategy.rolling_update else 0
    if new := _stuck(workload, workload.new_pods, deadline, context):
        summary = f"The rollout is stuck at {progress}: it waits for pod {new.name} to become Ready."
        then = f" Then delete pod {new.name}, which a StatefulSet never replaces while it is unready."
        way_out = "Apply a template that works, or undo." + (then if workload.kind == "StatefulSet" else "")
        fix = Fix(way_out, command=kubectl(workload.namespace, "rollout", "undo", name))
        yield _stalled(summary, [], fix, _account(workload, new, context))
    elif strategy_type(workload) == "OnDelete" or partition:
        held = f"partition: {partition}" if partition else "updateStrategy: OnDelete"
        yield note(f"The rollout rests at {progress}, because of {held}.", field="/spec/updateStrategy")
    elif workload.kind == "StatefulSet" and (old := _stuck(workload, workload.old_pods, deadline, context)):
        summary = f"The new template is not rolled out: the StatefulSet waits for the old pod {old.name} to be Ready."
        fix = Fix(
            "Delete that pod, so that it is made from the new template:",
            command=kubectl(old.namespace, "delete", "pod", old.name),
        )
        yield _stalled(summary, [f"It stands at {progress}."], fix, _account(workload, old, context))


def _account(workload: Workload, pod: Pod | None, context: Context) -> list[str]:
    if pod is None:
        leaving = next((pod for pod in workload.pods if pod.terminating), None)
        return [f"Pod {leaving.name} is still terminating."] if leaving else []
    lasted = context.snapshot.clock.how_long(unready_since(pod))
    return [f"Pod {pod.name} has not been Ready{lasted}.", *why_unready(pod, context)]


def _stalled(summary: str, evidence: list[str | None], fix: Fix, account: list[str]) -> Problem:
    return replace(error(summary, evidence, fix, explains=NOT_READY), unexplained=account)
