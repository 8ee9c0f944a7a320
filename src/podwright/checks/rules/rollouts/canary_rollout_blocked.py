from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from podwright.checks import waits
from podwright.checks.context import Context, per_input
from podwright.checks.effects import Effect
from podwright.checks.evidence.quotes import clip
from podwright.checks.evidence.spelling import Spellings
from podwright.checks.evidence.unready import why_unready
from podwright.checks.fixes import kubectl, kubectl_name, patch_object, put
from podwright.checks.rule import Problem, Stage, Unjudged, Verdict, error, note, object_rule, warning
from podwright.model.objects.add_ons.argo_rollouts import ROLLOUT_HASH, AnalysisRun, MetricResult, Rollout
from podwright.model.objects.events import Event
from podwright.model.objects.meta import Condition, Ref
from podwright.model.objects.network import Service
from podwright.results.findings import Fix

_BLOCKED = Effect.NOT_ROLLED_OUT
_OUTCOMES = {"Error": "could not be measured", "Failed": "failed", "Inconclusive": "was inconclusive"}
_REMEDIES = {
    "Error": "That says nothing about the new version. Correct the metric's query, address or condition, and retry:",
    "Failed": "Apply a version that passes, or go back to the stable one. If the condition is too strict, retry:",
}


@object_rule("canary-rollout-blocked", Stage.ROLL, Rollout, reads=(AnalysisRun, Event, Service))
def canary_rollout_blocked(rollout: Rollout, context: Context) -> Iterator[Verdict]:
    """An Argo Rollout's update has stopped, and won't go on by itself.

    For canary and blue-green updates, as of Argo Rollouts 1.9.1. It is an error when an analysis has aborted the
    update, when the spec is invalid, or when the progress deadline has passed. The finding names the metric, and tells
    one that failed from one that could not be measured. Where the new pods don't become Ready, it is listed under
    their cause. A Service that the strategy names and that doesn't exist makes the spec invalid. Among manifests that
    is a warning, and only if another Service selects the pods, since the one that is named may be in another file.

    It is a warning when someone aborted the update and the spec still asks for it, when an analysis was inconclusive,
    when the controller can't reconcile it, or when it has waited a day for promotion. A shorter wait is a note, and a
    pause with a duration is not reported.

    Fix: correct the version or the analysis and retry, or promote or abort the update.
    """
    status = rollout.status
    progressing = status.condition("Progressing") or Condition()
    invalid = status.condition("InvalidSpec")
    is_refused = (invalid and invalid.holds) or status.message.startswith("InvalidSpec")
    missing = list(_missing_services(rollout, context, is_refused=is_refused))
    yield from missing
    if is_refused:
        if any(isinstance(each, Problem) for each in missing):
            return
        said = clip(invalid.message if invalid else status.message, 400)
        fix = Fix("Correct the field, or create the object, that the message names.")
        yield error(
            "Its controller refuses its spec, and neither updates nor scales it.", [said], fix, explains=_BLOCKED
        )
    elif status.abort or progressing.reason == "RolloutAborted":
        yield _aborted(rollout, progressing, context)
    elif progressing.reason == "ProgressDeadlineExceeded":
        yield _timed_out(rollout, progressing, context)
    elif progressing.reason in ("ReconciliationError", "ReplicaSetCreateError"):
        fix = Fix("Look at its Events:", command=kubectl(rollout.namespace, "describe", kubectl_name(rollout.ref)))
        summary = "Its controller can't go on with the update."
        yield warning(summary, [clip(progressing.message, 400)], fix, explains=_BLOCKED, ongoing=True)
    else:
        yield from _paused(rollout, context)


def _missing_services(rollout: Rollout, context: Context, *, is_refused: bool) -> Iterator[Verdict]:
    snapshot, workload, named = context.snapshot, context.workload(rollout.ref), rollout.services
    for path, name in named.items():
        if snapshot.get(Service, rollout.namespace, name):
            continue
        is_said = is_refused and f'"{name}" not found' in rollout.status.message
        certain = is_said or snapshot.coverage.known_missing(Service, rollout.namespace, name)
        selecting = context.services(workload) if workload and (certain or not rollout.stored) else ()
        spare = [each.name for each in selecting if each.name not in named.values() and not each.headless]
        meant = Spellings(spare).closest(name, 0.5)
        if not certain and not meant:
            if not rollout.stored:
                yield Unjudged(f"Service {name} is not in the input")
            continue
        field, fix = f"/spec/strategy/{path}", Fix(f"Create Service {name}, or correct the name.")
        if meant:
            fix = patch_object(rollout.ref, f"Name Service {meant}.", put(field, meant))
        holder = f"namespace {rollout.namespace}" if certain else "the input"
        yield (error if certain else warning)(
            f"Its {path.partition('/')[2]} is {name}, but {holder} has no such Service.",
            [
                "Without it the controller refuses the spec, and makes no pod for it.",
                f"Service {meant} selects its pods, and the strategy doesn't name it." if meant else None,
            ],
            fix,
            field=field,
            explains=_BLOCKED | (Effect.NONE if workload and workload.pods else Effect.UNREADY),
            key=name,
        )


def _aborted(rollout: Rollout, progressing: Condition, context: Context) -> Problem:
    said = clip(progressing.message or rollout.status.message, 400)
    retry = _plugin(rollout, "retry", "rollout")
    if failed := _metric(rollout, ("Failed", "Error"), context):
        result, evidence = failed
        summary = f"The update was aborted: the metric {result.name} {_OUTCOMES[result.phase]}."
        return error(summary, [said, *evidence], Fix(_REMEDIES[result.phase], command=retry), explains=_BLOCKED)
    if "timed out" in said:
        return _timed_out(rollout, progressing, context)
    # The controller adds a colon and its reason, and has none when a person aborts.
    if reason := progressing.message.partition(": ")[2]:
        remedy = _REMEDIES["Error" if "assessed Error" in reason else "Failed"]
        return error(f"The update was aborted: {clip(reason)}", [], Fix(remedy, command=retry), explains=_BLOCKED)
    fix = Fix("Put the stable version back into the spec, or retry:", command=retry)
    return warning("The update was aborted, and the spec still asks for it.", [said], fix, explains=_BLOCKED)


def _timed_out(rollout: Rollout, progressing: Condition, context: Context) -> Problem:
    workload = context.workload(rollout.ref)
    unready = next((pod for pod in workload.new_pods if not pod.ready), None) if workload else None
    fix = Fix("Apply a template that works, or go back to the last revision:", command=_plugin(rollout, "undo"))
    # An abort takes the new pods away, so whatever ails the remaining ones is another matter.
    effect = Effect.UNREADY if unready or not rollout.status.abort else Effect.NONE
    summary = f"The update has passed its progress deadline{_step(rollout)}."
    problem = error(summary, [clip(progressing.message)], fix, explains=_BLOCKED | effect, symptom=effect)
    return replace(problem, unexplained=why_unready(unready, context) if unready else ())


def _paused(rollout: Rollout, context: Context) -> Iterator[Problem]:
    clock, promote = context.snapshot.clock, _plugin(rollout, "promote")
    for pause in rollout.status.pause_conditions:
        waited = f"The update has waited{_step(rollout)}{clock.how_long(pause.start_time)}"
        if pause.reason.startswith("Inconclusive"):
            found = _metric(rollout, ("Inconclusive",), context)
            what = f"the metric {found[0].name}" if found else "its analysis"
            fix = Fix("Judge the new version yourself, and abort the update or promote it:", command=promote)
            yield warning(f"{waited}: {what} was inconclusive.", found[1] if found else [], fix, explains=_BLOCKED)
        elif rollout.awaits_promotion(pause):
            level = warning if clock.lasted(pause.start_time, waits.PROMOTION) else note
            fix = Fix("Abort the update, or promote it:", command=promote)
            yield level(f"{waited}, paused until someone promotes it.", ["The pause has no duration."], fix)
    if rollout.spec.paused and rollout.status.updated_replicas < rollout.status.replicas:
        fix = Fix("Resume it:", command=promote)
        yield warning(f"The update is paused{_step(rollout)}.", ["spec.paused is true."], fix, field="/spec/paused")


def _step(rollout: Rollout) -> str:
    canary, index = rollout.spec.strategy.canary, rollout.status.current_step_index
    if canary is None or index is None or index >= len(canary.steps) or rollout.status.abort:
        return ""
    return f" at step {index + 1} of {len(canary.steps)}"


def _metric(rollout: Rollout, phases: tuple[str, ...], context: Context) -> tuple[MetricResult, list[str]] | None:
    """The metric that ended the latest such analysis of the version that the spec asks for."""
    wanted = rollout.status.current_pod_hash
    for run in reversed(_runs(context).get(rollout.ref, ())):
        if run.status.phase not in phases or run.labels.get(ROLLOUT_HASH, wanted) != wanted:
            continue
        for result in (each for each in run.status.metric_results if each.phase == run.status.phase):
            return result, list(_measured(run, result))
    return None


def _measured(run: AnalysisRun, result: MetricResult) -> Iterator[str]:
    last = next((each for each in reversed(result.measurements) if each.phase == result.phase), None)
    if last and (last.value or last.message):
        yield f"AnalysisRun {run.name} last got: {clip(last.value or last.message)}"
    if last and (last.value == "[]" or "index out of range" in last.message):
        yield "The query returned no series, so the condition has no result[0] to judge."
    for metric in (each for each in run.spec.metrics if each.name == result.name):
        conditions = {"successCondition": metric.success_condition, "failureCondition": metric.failure_condition}
        yield from (f"Its {name} is {clip(text)}" for name, text in conditions.items() if text)


def _plugin(rollout: Rollout, *verb: str) -> str | None:
    """kubectl takes no flag before a plugin's name."""
    command = kubectl(rollout.namespace, *verb, rollout.name)
    return command and command.replace("kubectl", "kubectl argo rollouts", 1)


@per_input
def _runs(context: Context) -> dict[Ref, list[AnalysisRun]]:
    """Oldest first."""
    index = defaultdict(list)
    for run in sorted(context.snapshot.all(AnalysisRun), key=lambda run: str(run.metadata.creation_timestamp)):
        if owner := run.controller:
            index[Ref(owner.kind, run.namespace, owner.name)].append(run)
    return index
