"""The loop of one replica: it follows the Secret, and while it leads, keeps the registration and makes the moves."""

import contextlib
import time
from collections.abc import Callable

from podwright.app.moves.execution import ExecutorFactory
from podwright.cluster.watch.cache import Cache, StaleError
from podwright.daemon.guard.leader import GuardLeader
from podwright.daemon.guard.planning import GuardPlanner
from podwright.daemon.guard.registration import Registration
from podwright.daemon.guard.reporter import GuardReporter
from podwright.daemon.guard.settings import GuardSettings
from podwright.daemon.runtime.election import Election
from podwright.daemon.runtime.server import OK, HttpRequest, HttpResponse
from podwright.model.errors import PodwrightError
from podwright.model.objects.records.eviction_request import request_on
from podwright.moves.interrupts import pause

_TICK, _LEAST_PAUSE = 0.2, 0.02
_SYNC_SECONDS = 5


class GuardReplica:
    def __init__(
        self,
        settings: GuardSettings,
        cache: Cache,
        executors: ExecutorFactory,
        planner: GuardPlanner,
        reporter: GuardReporter,
        registration: Registration,
        election: Election,
    ) -> None:
        self._settings, self._cache, self._executors, self._planner = settings, cache, executors, planner
        self._reporter, self._registration, self._election, self._log = reporter, registration, election, reporter.log
        self._leader: GuardLeader | None = None
        self._leading: Callable[[], bool] = bool
        self._sync_due = self._outage_seconds = 0.0
        self._complaint = ""

    def ready(self, _: HttpRequest) -> HttpResponse:
        reason = self._cache.down or ("" if self._registration.path else "its Secret has not been read")
        return HttpResponse(503, reason.encode()) if reason else OK

    def run(self, stopping: Callable[[], bool]) -> bool:
        """Whether it led when it was stopped."""
        while not stopping():
            began = time.monotonic()
            self._planner.keep_current()
            self._follow_election()
            if began >= self._sync_due:
                self._sync()
            if self._settings.url and self._election.complaint and not self._registration.path:
                raise PodwrightError(f"can't use the Lease {self._settings.name}: {self._election.complaint}")
            stale = self._leader is not None and not self._settings.observe and not self._step(self._leader)
            pause(_LEAST_PAUSE if self._leader and self._leader.executor.eager else _TICK, stopping)
            # The controllers and the scheduler were cut off too, and must not be blamed for it.
            self._outage_seconds += (time.monotonic() - began) * stale
        return self._leading()

    def wind_down(self) -> None:
        with contextlib.suppress(StaleError):
            while self._leader and self._leader.executor.busy and self._leading():
                self._leader.wind_down(self._cache.snapshot(), self._now)
                time.sleep(_TICK)

    def step_down(self) -> None:
        """Its moves stay as they are, with the old pods serving, for the next leader to resume."""
        if self._leader:
            self._leader.executor.abandon("it no longer leads", self._now)
            self._log.info("Stopped leading")
        self._leader = None
        self._reporter.leading.set(0)
        self._reporter.waiting.set(0)

    @property
    def _now(self) -> float:
        return time.monotonic() - self._outage_seconds

    def _follow_election(self) -> None:
        if self._leading():
            return
        self.step_down()
        self._leading = self._election.term()
        if self._leading():
            self._log.info("Started leading")
            self._leader = GuardLeader(self._executors, self._settings, self._planner, self._reporter)
            self._reporter.leading.set(1)
            self._sync_due = 0

    def _sync(self) -> None:
        registration = self._registration
        try:
            self._planner.look_for_autoscaler()
            (registration.lead if self._leader else registration.follow)()
            self._complaint = ""
        except PodwrightError as error:
            if self._settings.url and self._leader and not registration.registered:
                raise
            if str(error) != self._complaint:
                self._log.error("Can't keep the webhook registered", reason=error)
            self._complaint = str(error)
        interval = min(_SYNC_SECONDS if registration.path else 1, self._settings.certificate_lifetime / 12)
        self._sync_due = time.monotonic() + interval

    def _step(self, leader: GuardLeader) -> bool:
        """False if the cluster's state is not known."""
        try:
            if leader.has_work(self._now) or self._is_asked():
                leader.step(*self._cache.annotated_snapshot(), self._now)
        except StaleError:
            return False
        return True

    def _is_asked(self) -> bool:
        requests = filter(None, map(request_on, self._cache.annotated()))
        return any(not request.declined for request in requests)
