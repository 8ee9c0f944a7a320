from collections.abc import Iterator
from datetime import datetime

from podwright.checks import waits
from podwright.checks.context import Context
from podwright.checks.effects import Effect
from podwright.checks.evidence.autoscalers import Scaler, scalers_of
from podwright.checks.evidence.outage import OUTAGE_KINDS
from podwright.checks.evidence.probes.probe_faults import Fault, faults_of
from podwright.checks.health.state import overdue
from podwright.checks.health.workloads import workload_health
from podwright.checks.rule import Problem, Stage, error, note, rule, warning
from podwright.model.objects.autoscaling import HorizontalPodAutoscaler, MetricReading
from podwright.model.workload import Workload
from podwright.results.findings import Fix

_IDLE_CORES = 0.025
"""A pod that uses no more is doing next to nothing, whatever share of its request that is."""

_OVERLOAD = 1.5


@rule("hpa-pinned-at-max", Stage.SERVE, reads=(*OUTAGE_KINDS, HorizontalPodAutoscaler))
def hpa_pinned_at_max(workload: Workload, context: Context) -> Iterator[Problem]:
    """An autoscaler stays at its maximum, because of a target that more pods can't lower, or of too much load.

    The autoscaler assumes that twice the pods halve the metric. That fails in three ways, each a warning:

    - Memory is above its target while the other metrics are below half of theirs. Most runtimes keep their heap.
    - CPU is above its target at 25m a pod or less, so the request is too small for even an idle pod.
    - Memory alone, or an Object or External metric with a `Value` target, which is not divided by the pods, has held
      it there for six hours.

    The first two get ten minutes. Any other autoscaler at its maximum may simply have that much load, and gets a note.
    If its pods are far above the target and also answer their probes late, the overload is the cause of that.

    Fix: take the metric out, or raise the request or the target above what an idle pod shows.
    """
    for scaler in scalers_of(workload, context):
        hpa = scaler.hpa
        limited = hpa.status.condition("ScalingLimited") if hpa else None
        if not hpa or not limited or not limited.holds or limited.reason != "TooManyReplicas":
            continue
        at_max = hpa.spec.min_replicas < hpa.spec.max_replicas <= hpa.status.current_replicas
        if at_max and (overload := _overload(workload, scaler, hpa.readings, context)):
            yield overload
        # Pods that crash or are missing leave the others with their load.
        elif at_max and not workload_health(workload, context).unready:
            since = max(filter(None, (limited.last_transition_time, hpa.status.last_scale_time)), default=None)
            yield from _judge(scaler, hpa.readings, since, context)


def _overload(workload: Workload, scaler: Scaler, readings: list[MetricReading], context: Context) -> Problem | None:
    """More load than all the pods could take, even if it were spread over those that are not Ready."""
    share = max(1, len(workload.ready_pods)) / scaler.most
    busy = [each for each in readings if each.name != "memory" and each.ratio * share > _OVERLOAD]
    over = next((each for each in busy if not _remedy(each, idle=False, for_long=False)), None)
    late = next(faults_of(Fault.TIMEOUT, workload, context), None) if over else None
    if not over or not late:
        return None
    return (warning if late.failure.recovered else error)(
        f"{workload.ref.name} is too busy to answer its probes, with {scaler} at its maximum of {scaler.most}.",
        [f"{over.name} is at {over.current} against a target of {over.target}."],
        Fix("Raise the maximum so that it can scale out, or shed load."),
        explains=Effect.PROBE_FAILS,
        key=scaler.object.name,
        ongoing=True,
    )


def _judge(
    scaler: Scaler, readings: list[MetricReading], since: datetime | None, context: Context
) -> Iterator[Problem]:
    clock = context.snapshot.clock
    over, others = [each for each in readings if each.ratio > 1], [each for each in readings if each.ratio <= 1]
    if not over or not overdue(clock, since, waits.LOAD_PEAK):
        return
    stands = f"{scaler} has been at its maximum of {scaler.most}{clock.how_long(since)}"
    evidence = [f"{each.name} is at {each.current} against a target of {each.target}." for each in (*over, *others)]
    idle = bool(others) and all(each.ratio < 0.5 for each in others)
    for_long = bool(clock.lasted(since, waits.LONG_LOAD_PEAK))
    remedies = [_remedy(each, idle=idle, for_long=for_long) for each in over]
    if all(remedies):
        summary = f"{stands}: {over[0].name} is at {over[0].current}, and more pods don't lower it."
        yield warning(summary, evidence, Fix(remedies[0]), key=scaler.object.name)
    else:
        fix = Fix("If the load is real, raise the maximum.")
        yield note(f"{stands}, and wants more pods.", evidence, fix, key=scaler.object.name)


def _remedy(reading: MetricReading, *, idle: bool, for_long: bool) -> str:
    """Empty where more pods may well lower it."""
    if reading.name == "memory" and (idle or for_long):
        return "Take the memory metric out, or raise the memory request or target above what an idle pod uses."
    if reading.name == "cpu" and reading.per_pod is not None and reading.per_pod <= _IDLE_CORES:
        return "Raise the CPU request to what a busy pod uses, so that an idle one is below the target."
    if not reading.averaged and for_long:
        return "Use an AverageValue target, which is divided by the pods, or a metric that more pods lower."
    return ""
