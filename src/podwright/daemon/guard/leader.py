"""Carries out the requests that are recorded on pods. All that it knows can be read from the cluster again."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice

from msgspec.structs import replace

from podwright.app.moves.execution import ExecutorFactory
from podwright.daemon.guard.planning import GuardPlanner
from podwright.daemon.guard.reporter import GuardReporter
from podwright.daemon.guard.requests import change_request
from podwright.daemon.guard.settings import GuardSettings
from podwright.lifecycle.node_removal import is_draining
from podwright.model.errors import PodwrightError
from podwright.model.objects.meta import Ref
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import Pod
from podwright.model.objects.records.eviction_request import EvictionRequest, request_on
from podwright.model.objects.records.move_record import record_of
from podwright.model.snapshot import Snapshot
from podwright.moves.recovery import Recovery, has_mark
from podwright.moves.replacement import family_of
from podwright.rebalance.gate.blocker import MoveBlocker
from podwright.rebalance.guarded_move import STRATEGY
from podwright.results.execution import MoveStep, Outcome, Result
from podwright.results.plan import Landing, MethodName, Move, Refusal

_RETRY_SECONDS = 1
_RECOVERY_SECONDS = 10
_REMOVALS_A_STEP = 20  # The moves under way must renew their leases in time.
# A request that has come to nothing stays until its caller has surely asked again, and been let through.
_KEPT, _KEPT_BETWEEN_CYCLES = timedelta(minutes=5), timedelta(hours=24)


@dataclass(frozen=True)
class _Asked:
    pod: Pod
    request: EvictionRequest

    @property
    def workload(self) -> Ref:
        kind, name = family_of(self.pod)
        return Ref(kind, self.pod.namespace, name)


class GuardLeader:
    """For one term and one thread. Like the executor it never waits, and is stepped while it `has_work`."""

    def __init__(
        self, executors: ExecutorFactory, settings: GuardSettings, planner: GuardPlanner, reporter: GuardReporter
    ) -> None:
        self._client, self._settings, self._planner, self._reporter = executors.client, settings, planner, reporter
        self.executor = executors.executor(self._hear)
        self._taken: dict[str, _Asked] = {}
        """By the pod's uid: those that the executor has."""
        self._blocked: dict[str, MoveBlocker] = {}
        self._outcomes: list[Outcome] = []
        self._resting: dict[tuple[str, EvictionRequest], float] = {}
        """Until when to leave a request alone, as while the cache has yet to show what was done about it."""
        self._recovery: Recovery | None = None
        self._recovery_due = 0.0

    def has_work(self, now: float) -> bool:
        """Besides new requests."""
        return self.executor.busy or self._recovery is not None or now >= self._recovery_due

    def step(self, snapshot: Snapshot, annotated: Iterable[Pod], now: float) -> None:
        """`annotated` are the Snapshot's pods that may have a request."""
        pods = self._settings.guarded(annotated, snapshot)
        asked = {request.uid: _Asked(pod, request) for pod in pods if (request := request_on(pod)) and pod.active}
        self._resting = {key: until for key, until in self._resting.items() if until > now}
        for uid, taken in self._taken.items():
            pod = snapshot.get(Pod, taken.pod.namespace, taken.pod.name)
            if uid not in asked and pod and pod.active:
                self.executor.cancel("its eviction is no longer asked for", uid)
        for each in islice(self._take_up(asked, snapshot, now), _REMOVALS_A_STEP):
            self._write(each, None, now)
        self._advance(snapshot, now)
        self._recover(asked, snapshot, now)

    def wind_down(self, snapshot: Snapshot, now: float) -> None:
        """In place of `step`, for as long as the executor is busy: each move is finished or undone."""
        self.executor.cancel("the guard was stopped")
        self._advance(snapshot, now)

    def _take_up(self, asked: dict[str, _Asked], snapshot: Snapshot, now: float) -> Iterator[_Asked]:
        """Hands the executor the requests that are due, oldest first, and yields those that are over."""
        for each in sorted(asked.values(), key=lambda each: each.request.since):
            pod, request = each.pod, each.request
            if (request.uid, request) in self._resting:
                continue
            if _is_withdrawn(each, snapshot):
                yield each
            elif request.uid in self._taken:
                continue
            elif _has_expired(request, snapshot) or (not request.declined and self._is_one_too_many(each)):
                yield each
            elif request.declined:
                continue
            elif (record := record_of(pod)) is None:
                self._taken[request.uid] = each
                self.executor.submit(_unplanned(each), self._judge)
            elif (snapshot.age(record.until) or 0) > 0:
                self._taken[request.uid] = each
                self.executor.resume(pod, record, snapshot, now)

    def _is_one_too_many(self, asked: _Asked) -> bool:
        """Such a caller asks for the rest again in its next cycle, if it still wants them to go."""
        return asked.request.tries_others and any(
            other.workload == asked.workload or other.pod.spec.node_name == asked.pod.spec.node_name
            for other in self._taken.values()
        )

    def _judge(self, move: Move, _: Snapshot) -> Move | Refusal:
        taken = self._taken[move.uid]
        verdict = self._planner.plan(taken.pod, taken.request.user, self.executor.reservations)
        if isinstance(verdict, Move):
            return verdict
        self._blocked[move.uid] = verdict
        return move.refused(verdict.ground, verdict.reason)

    def _hear(self, news: MoveStep | Outcome) -> None:
        if isinstance(news, Outcome):
            self._outcomes.append(news)
        else:
            self._reporter.stepped(news)

    def _advance(self, snapshot: Snapshot, now: float) -> None:
        self.executor.step(snapshot, now)
        # The executor would keep a refused move until the others have ended, but its caller is waiting.
        while self._blocked:
            uid, blocker = self._blocked.popitem()
            self.executor.cancel(blocker.reason, uid)
            asked = self._taken.pop(uid)
            if blocker.transient:
                self._resting[uid, asked.request] = now + _RETRY_SECONDS
            else:
                self._reporter.declined(asked.pod, blocker.reason)
                self._write(asked, blocker.reason, now)
        while self._outcomes:
            outcome = self._outcomes.pop(0)
            if ended := self._taken.pop(outcome.move.uid, None):
                self._end(ended, outcome, now)
        self._reporter.waiting.set(len(self._taken))

    def _end(self, asked: _Asked, outcome: Outcome, now: float) -> None:
        self._reporter.ended(outcome)
        if outcome.evicted or outcome.result in (Result.UNDONE, Result.STOPPED):
            self._resting[asked.request.uid, asked.request] = now + _RETRY_SECONDS
        else:
            self._write(asked, outcome.detail, now)

    def _write(self, asked: _Asked, declined: str | None, now: float) -> None:
        """Declines a request with that reason, or with None removes it."""

        def change(found: EvictionRequest | None) -> EvictionRequest | None:
            if found is None or found.since != asked.request.since:
                return found
            if declined is None:
                return None
            return replace(found, declined=declined, deadline=min(found.deadline, self._client.server_time))

        self._resting[asked.request.uid, asked.request] = now + 5 * _RETRY_SECONDS
        try:
            change_request(self._client.api, asked.pod, change)
        except PodwrightError as error:
            self._reporter.log.error("Can't update a request", pod=asked.pod.ref, reason=error)

    def _recover(self, asked: dict[str, _Asked], snapshot: Snapshot, now: float) -> None:
        """Puts right what a dead process left, apart from the moves that are still asked for, which are resumed."""
        if self._recovery is None and now >= self._recovery_due:
            wanted = {uid for uid, each in asked.items() if not each.request.declined} | self._taken.keys()
            marked = self._settings.guarded(filter(has_mark, snapshot.all(Pod)), snapshot)
            others = (pod for pod in marked if pod.metadata.uid not in wanted)
            self._recovery = Recovery(self._client, self._settings.timeouts, Snapshot(others), now)
        if self._recovery:
            log = self._reporter.log
            for repair in self._recovery.step(snapshot, now):
                if repair.done or repair.failed:
                    (log.warning if repair.failed else log.info)(str(repair))
            if not self._recovery.busy:
                self._recovery, self._recovery_due = None, now + _RECOVERY_SECONDS


def _is_withdrawn(asked: _Asked, snapshot: Snapshot) -> bool:
    node = snapshot.get(Node, "", asked.pod.spec.node_name)
    return asked.request.draining and node is not None and not is_draining(node)


def _has_expired(request: EvictionRequest, snapshot: Snapshot) -> bool:
    kept = _KEPT_BETWEEN_CYCLES if request.tries_others and request.declined else _KEPT
    return (snapshot.age(request.deadline) or 0) > kept.total_seconds()


def _unplanned(asked: _Asked) -> Move:
    """It is planned when its turn comes."""
    pod = asked.pod
    return Move(
        pod=pod.ref,
        uid=pod.metadata.uid,
        workload=asked.workload,
        source=pod.spec.node_name,
        to=(),
        strategy=STRATEGY,
        profile="",
        why="",
        landing=Landing.FITS,
        way=MethodName.REPLACEMENT_FIRST,
    )
