"""Turns the guard's decisions and moves into metrics, Events and log lines. A caller's retries are only counted."""

import threading
import time
import traceback
from collections.abc import Iterable
from concurrent.futures import Executor
from functools import partial
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from podwright.cluster.watch.cache import Cache
from podwright.cluster.write.recorder import Notice, Recorder
from podwright.daemon.guard.callers import Caller
from podwright.daemon.guard.decision import DecisionKind, GuardDecision
from podwright.daemon.guard.pacing import WritePacing
from podwright.daemon.runtime.log import Log
from podwright.model.decoding.sharing import Recent
from podwright.model.objects.meta import Object
from podwright.model.objects.pods import Pod
from podwright.results.execution import MoveStep, Outcome

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_EVENT_PAUSE = 0.05  # In a large drain, the requests and the moves must reach the API server first.
_REMEMBERED = 10_000
_SAME_REQUEST_SECONDS = 120
_EVENTS = {
    DecisionKind.HELD: ("EvictionHeld", "is held"),
    DecisionKind.WOULD_HOLD: ("EvictionObserved", "would have been held"),
    DecisionKind.CANNOT_HELP: ("EvictionNotHeld", "is let through"),
    DecisionKind.GAVE_WAY: ("EvictionHoldExpired", "is let through"),
    DecisionKind.FAILED_OPEN: ("EvictionGuardFailed", "is let through"),
}
_WORRYING = (DecisionKind.GAVE_WAY, DecisionKind.FAILED_OPEN)


class GuardReporter:
    """Safe for threads. Events are written in `pool`."""

    def __init__(self, log: Log, recorder: Recorder, pool: Executor, pacing: WritePacing) -> None:
        self.log, self._recorder, self._pool, self._pacing = log, recorder, pool, pacing
        self._said, self._lock = Recent[float](_REMEMBERED), threading.Lock()
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        own: dict[str, Any] = {"namespace": "podwright", "subsystem": "guard", "registry": registry}
        self._decisions = Counter("decisions", "Evictions answered.", ("decision", "caller"), **own)
        self._seconds = Histogram("decision_duration_seconds", "One decision.", buckets=_BUCKETS, **own)
        self._moves = Counter("moves", "Moves, by how they ended.", ("result",), **own)
        self._strangers = Counter("unauthorized_calls", "Calls without the secret path.", **own)
        self._versions = Gauge("resource_version", "How far its cache has got.", ("resource",), **own)
        self.waiting = Gauge("requests", "Requests that the leader has in hand.", **own)
        self.leading = Gauge("leader", "Whether this replica leads.", **own)

    def follow(self, cache: Cache, kinds: Iterable[type[Object]]) -> None:
        for kind in kinds:
            self._versions.labels(kind.plural).set_function(partial(cache.reached, kind))

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def turned_away(self) -> None:
        self._strangers.inc()

    def crashed(self, error: Exception) -> None:
        self.log.error("Internal error", trace="".join(traceback.format_exception(error)))

    def decided(self, decision: GuardDecision, caller: Caller, user: str, seconds: float) -> None:
        kind, pod = decision.kind, decision.pod
        self._decisions.labels(kind.value, caller.name).inc()
        self._seconds.observe(seconds)
        if pod and self._is_news((pod.metadata.uid, kind, user)):
            reason, verb = _EVENTS[kind]
            self.log.info(f"Eviction {verb}", pod=f"{pod.namespace}/{pod.name}", user=user, reason=decision.reason)
            note, warning = f"the eviction by {user} {verb}: {decision.reason}", kind in _WORRYING
            self._queue(Notice(pod.ref, reason, note, pod.metadata.uid, warning))

    def declined(self, pod: Pod, reason: str) -> None:
        self.log.info("Not moving", pod=f"{pod.namespace}/{pod.name}", reason=reason)

    def stepped(self, step: MoveStep) -> None:
        self.log.info("Moving", pod=f"{step.move.pod.namespace}/{step.move.pod.name}", step=step.text)

    def ended(self, outcome: Outcome) -> None:
        move, result, cause = outcome.move, outcome.result, outcome.cause.summary if outcome.cause else ""
        self._moves.labels(result.value).inc()
        write = self.log.warning if result.trouble else self.log.info
        write(
            "Move ended", pod=f"{move.pod.namespace}/{move.pod.name}", result=result, detail=outcome.detail, cause=cause
        )
        if result.holds_workload:
            note = ". ".join(filter(None, (outcome.detail, cause)))
            self._queue(Notice(move.pod, "ReplacementFailed", note, move.uid, True))

    def _queue(self, notice: Notice) -> None:
        self._pool.submit(self._record, notice, time.monotonic())

    def _record(self, notice: Notice, queued_at: float) -> None:
        self._recorder.record(notice)
        self._pacing.pause(_EVENT_PAUSE, queued_at)

    def _is_news(self, key: object) -> bool:
        with self._lock:
            now, last = time.monotonic(), self._said.get(key)
            self._said.put(key, now)
        return last is None or now - last > _SAME_REQUEST_SECONDS
