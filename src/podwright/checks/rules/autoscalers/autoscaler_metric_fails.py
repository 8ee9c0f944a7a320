import re
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from podwright.checks import waits
from podwright.checks.context import Context, per_input
from podwright.checks.effects import Awaited, Effect
from podwright.checks.evidence.autoscalers import Scaler, scalers_of
from podwright.checks.evidence.outage import OUTAGE_KINDS
from podwright.checks.evidence.quotes import clip
from podwright.checks.fixes import kubectl, kubectl_name
from podwright.checks.health.state import PROGRESSING, overdue
from podwright.checks.health.workloads import workload_health
from podwright.checks.rule import Problem, Stage, rule, warning
from podwright.model.objects.add_ons.keda import ScaledObject
from podwright.model.objects.autoscaling import HorizontalPodAutoscaler
from podwright.model.objects.events import Event
from podwright.model.objects.meta import Object
from podwright.model.patterns import regex
from podwright.model.workload import Workload
from podwright.results.findings import Fix

_FAILED_METRIC = regex(r"FailedGet(\w+)Metric|InvalidMetricSourceType")
_METRIC_NAME = regex(r" to get (?:external metric [^/\s]+/|metric )?([\w.:-]+)(?:[/:]| util| usa)")
_NOT_SERVED = regex(r"could not find the requested resource|unable to handle the request|no \w+ metrics API")
_REQUEST_MISSING = "missing request for"
_OF_PODS = ("Resource", "ContainerResource", "Pods")
_RESOURCE_ADAPTERS = ("metrics-server",)
_CUSTOM_ADAPTERS = ("prometheus-adapter", "metrics-adapter", "stackdriver-adapter")
_KEDA_PARTS = ("keda-operator", "keda-metrics-apiserver")
_REPEATS = 3
_TWO_POLLS = 60


class _MetricFailure(Struct, frozen=True):
    source: str
    """The metric's type, such as Pods or External."""
    message: str
    since: datetime | None


@rule("autoscaler-metric-fails", Stage.SERVE, reads=(*OUTAGE_KINDS, HorizontalPodAutoscaler, ScaledObject, Event))
def autoscaler_metric_fails(workload: Workload, context: Context) -> Iterator[Problem]:
    """An autoscaler can't get its metric, so the replica count doesn't follow the load.

    A HorizontalPodAutoscaler says so in `ScalingActive`, and a ScaledObject in `Ready` or `Fallback` (as of KEDA
    2.20.2), or by an Event at most of its polls. With several metrics, one that fails stops all scaling down. The first
    three minutes are waited out, since new pods have no metrics yet.

    It is a warning, since the pods still serve. Where they don't, or where the metrics adapter is down, it is listed
    under that failure. `ScalingDisabled` is no failure: the target is at zero, as when KEDA has idled it.

    Fix: correct the metric or the trigger, or bring back what serves it.
    """
    health = workload_health(workload, context)
    for scaler in scalers_of(workload, context):
        failure = _of_keda(scaler, context) or (scaler.hpa and _of_hpa(scaler.hpa, workload, context))
        if not failure or (failure.source in _OF_PODS and (health is PROGRESSING or workload.replicas == 0)):
            continue
        is_keda = isinstance(scaler.object, ScaledObject)
        if not is_keda and not overdue(context.snapshot.clock, failure.since, waits.FIRST_METRIC):
            continue
        causes = [*([workload] if health.unready else []), *_adapters_down(failure, context, is_keda=is_keda)]
        named = _METRIC_NAME.search(failure.message)
        metric = f"the metric {named[1]}" if named else "a trigger's metric" if is_keda else "a metric"
        lasted = context.snapshot.clock.how_long(failure.since)
        yield warning(
            f"{scaler} has failed to get {metric}{lasted}, so the replicas don't follow the load.",
            [f"It says: {clip(failure.message, 400)}"],
            _fix(scaler, failure),
            explains=Effect.NOT_SCALED,
            key=scaler.object.name,
            waits_on=[Awaited(cause.ref) for cause in causes],
            covers=[scaler.object.ref],
            ongoing=bool(causes) or workload.replicas == 0,  # Nothing will wake it.
        )


def _of_hpa(hpa: HorizontalPodAutoscaler, workload: Workload, context: Context) -> _MetricFailure | None:
    if active := hpa.status.condition("ScalingActive"):
        reason, message, since = "" if active.holds else active.reason, active.message, active.last_transition_time
    elif event := _latest_warning(hpa, _FAILED_METRIC, context):  # autoscaling/v1 has no conditions.
        reason, message, since = event.reason if event.count >= _REPEATS else "", event.message, event.first_seen
    else:
        return None
    failed = _FAILED_METRIC.fullmatch(reason)
    # A request or a container that the pods lack is the spec's fault, and not the metric's.
    measured = [target.container for target in hpa.utilization_targets if target.container]
    specs = [workload.spec, *(pod.spec for pod in workload.active_pods)]
    if not failed or _REQUEST_MISSING in message or not all(any(s.container(c) for s in specs) for c in measured):
        return None
    return _MetricFailure(
        failed[1] or "", message.removeprefix("the HPA was unable to compute the replica count: "), since
    )


def _of_keda(scaler: Scaler, context: Context) -> _MetricFailure | None:
    own = scaler.object
    if not isinstance(own, ScaledObject) or own.paused:
        return None
    ready, fallback = own.status.condition("Ready"), own.status.condition("Fallback")
    if ready and not ready.holds and "scaleTargetRef" in ready.message:
        return None
    failed = ready and not ready.holds and (ready.reason.endswith("TriggerError") or _is_about_scaler(ready.message))
    condition = ready if failed else fallback if fallback and fallback.holds else None
    # The condition only says that a trigger fails; the Event says how.
    event = _latest_warning(own, re.compile("KEDAScalerFailed"), context)
    if condition is None:
        return _MetricFailure("External", event.message, event.first_seen) if event and _never_lets_up(event) else None
    message = f"{condition.message}: {event.message}" if event else condition.message
    return _MetricFailure("External", message, condition.last_transition_time)


def _never_lets_up(event: Event) -> bool:
    """`Ready` may hold while every poll fails. An Event's count also grows by the odd failure, over days."""
    span = (event.last_seen - event.first_seen).total_seconds() if event.last_seen and event.first_seen else 0
    return span >= waits.FIRST_METRIC and event.count >= max(_REPEATS, span / _TWO_POLLS)


def _is_about_scaler(message: str) -> bool:
    return re.search(r"(?i)scaler|trigger|metadata|metric|failed to ensure HPA", message) is not None


def _latest_warning(subject: Object, reason: re.Pattern[str], context: Context) -> Event | None:
    events = reversed(context.snapshot.events_about(subject))
    return next((each for each in events if reason.fullmatch(each.reason) and context.is_recent(each, 600)), None)


def _adapters_down(failure: _MetricFailure, context: Context, *, is_keda: bool) -> list[Workload]:
    if not _NOT_SERVED.search(failure.message):
        return []
    names = _RESOURCE_ADAPTERS if "Resource" in failure.source else _KEDA_PARTS if is_keda else _CUSTOM_ADAPTERS
    return [each for each in _down(context) if any(name in each.ref.name for name in names)]


@per_input
def _down(context: Context) -> list[Workload]:
    names = (*_RESOURCE_ADAPTERS, *_CUSTOM_ADAPTERS, *_KEDA_PARTS)
    adapters = (each for each in context.judged if any(name in each.ref.name for name in names))
    return [each for each in adapters if workload_health(each, context).down]


def _fix(scaler: Scaler, failure: _MetricFailure) -> Fix:
    own = scaler.object
    if _NOT_SERVED.search(failure.message):
        server = "metrics-server" if "Resource" in failure.source else "the metrics adapter"
        advice = f"Install or repair {server}. Its APIService says whether it answers:"
        return Fix(advice, command=kubectl("", "get", "apiservices"))
    advice = "Use a name and a selector that the metrics adapter serves, or add a rule for it there:"
    if isinstance(own, ScaledObject):
        advice = "Correct the trigger's address, query or credentials:"
    elif "Resource" in failure.source:
        advice = "See whether metrics-server can reach the kubelets of these pods:"
    return Fix(advice, command=kubectl(own.namespace, "describe", kubectl_name(own.ref)))
