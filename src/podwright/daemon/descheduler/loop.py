"""Runs cycles: once, or on an interval; always, or while it leads."""

import dataclasses
import gc
import time
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import force_setattr

from podwright.app.moves.execution import ExecutorFactory, ExecutorSettings
from podwright.app.moves.rebalance import Cycle
from podwright.app.session import Session
from podwright.cluster.client.api import Api
from podwright.cluster.read.usage import UsageReader
from podwright.cluster.watch.cache import Cache, StaleError
from podwright.daemon.descheduler.cycle_reporter import CycleReporter
from podwright.daemon.descheduler.metrics import Metrics
from podwright.daemon.descheduler.rights import within_rights
from podwright.daemon.runtime.election import Election, LeaseSettings
from podwright.daemon.runtime.log import Log
from podwright.daemon.runtime.memory import trim_heap
from podwright.daemon.runtime.trimming import Trimmer
from podwright.model.objects.meta import Object, Version
from podwright.model.releases.features import unsupported
from podwright.moves.interrupts import pause
from podwright.moves.limits import Limits
from podwright.moves.recovery import recover
from podwright.moves.timeouts import Timeouts
from podwright.rebalance.gaps import KINDS_FOR_REPLACEMENT_FIRST, KINDS_NEEDED

# Admission webhooks and Event queries match on these.
_REQUESTER = "sigs.k8s.io/descheduler"
_CONTROLLER, _ACTION = "sigs.k8s.io.descheduler", "Descheduled"


@dataclass(frozen=True)
class DeschedulerSettings:
    interval: float
    """From the start of one cycle to the start of the next; 0 for one cycle."""
    dry_run: bool
    timeouts: Timeouts
    lease: LeaseSettings | None
    qps: float
    """0 or less for no limit."""
    burst: int
    limits: Limits
    method_by_rights: bool = False
    """Whether the account's rights, in place of the cycle's options, decide if replacements come first."""
    kubernetes_version: Version | None = None
    """For a dry run, the release to judge by."""


def run_descheduler(
    session: Session,
    cycle: Cycle,
    settings: DeschedulerSettings,
    log: Log,
    metrics: Metrics,
    stopping: Callable[[], bool],
) -> None:
    """Raises PodwrightError if the cluster can't be reached at the start, or can't be read for the only cycle."""
    api = session.throttled_api(settings.qps, settings.burst) if settings.qps > 0 else session.api
    if settings.method_by_rights:
        cycle = dataclasses.replace(cycle, move_options=within_rights(cycle.move_options, api, log))
    loop = _Loop(api, cycle.with_forecast(api), settings, log, metrics)
    if settings.lease is None:
        loop.run(stopping)
        return
    # The Lease is renewed without the limit, so that it never waits behind evictions.
    with Election(session.api, settings.lease, log) as election:
        while not stopping():
            if (leading := election.term())():
                _lead(loop, log, leading, stopping)
            pause(0.1, stopping)


def _lead(loop: "_Loop", log: Log, leading: Callable[[], bool], stopping: Callable[[], bool]) -> None:
    log.info("Started leading")
    loop.run(lambda: stopping() or not leading())
    if not stopping():
        log.warning("Lost the lease, and stopped moving pods")


class _CycleTrimmer(Trimmer):
    """Unlike the guard, a cycle makes no write that depends on a cached object's version."""

    def __call__(self, found: Object) -> None:
        super().__call__(found)
        if found.metadata.uid:  # Either shows that the object is stored.
            force_setattr(found.metadata, "resource_version", "")


class _Loop:
    def __init__(self, api: Api, cycle: Cycle, settings: DeschedulerSettings, log: Log, metrics: Metrics) -> None:
        self._api, self._cycle, self._settings, self._log = api, cycle, settings, log
        grace = cycle.policy.grace_period_seconds
        moving = ExecutorSettings(
            _ACTION, settings.timeouts, settings.limits, grace, controller=_CONTROLLER, requester=_REQUESTER
        )
        self._executors = ExecutorFactory(api, moving, log.warning)
        self._reporter = CycleReporter(cycle.policy, log, metrics, self._executors.recorder, dry_run=settings.dry_run)
        self._just_listed = False

    def run(self, stopping: Callable[[], bool]) -> None:
        interval, self._just_listed = self._settings.interval, True
        with (
            Cache(
                self._api,
                KINDS_FOR_REPLACEMENT_FIRST if self._cycle.move_options.replacement_first else KINDS_NEEDED,
                warn=self._log.warning,
                judged_as=self._settings.kubernetes_version,
                trim=None if self._cycle.policy.reads_pod_conditions else _CycleTrimmer(),
            ) as cache,
            UsageReader(self._api, self._cycle.policy, smooth=bool(interval)) as usage,
        ):
            if note := unsupported(cache.version):
                self._log.warning(note)
            while not stopping():
                began = time.monotonic()
                try:
                    self._run_once(cache, usage, stopping)
                except StaleError as error:
                    if stopping():
                        return
                    if not interval:
                        raise
                    self._log.error("Cycle skipped", reason=error)
                if not interval:
                    return
                gc.collect()  # A plan's working state is cyclic and large, and the collector is set to run rarely.
                pause(began + interval - time.monotonic(), stopping)

    def _run_once(self, cache: Cache, usage: UsageReader, stopping: Callable[[], bool]) -> None:
        settings, reporter, began = self._settings, self._reporter, time.monotonic()
        executor = self._executors.build(cache, reporter.tell, stopping, dry_run=settings.dry_run)
        executor.snapshot()  # First, so that the usage is not as old as the wait for it.
        if self._just_listed:  # The lists' pages leave gaps that a plan's small objects can't fill.
            trim_heap()
            self._just_listed = False
        if self._cycle.move_options.replacement_first and not settings.dry_run:
            for repair in recover(self._executors.client, cache, settings.timeouts, stopping=stopping):
                (self._log.warning if repair.failed else self._log.info)(str(repair))
        if closed := self._executors.limiter.closed(executor.snapshot().now or self._api.server_time):
            self._log.info("Cycle skipped", reason=closed)
            return
        execution = self._cycle.run(executor, usage.read(reporter.usage_failed), reporter.planned)
        reporter.finished(execution, time.monotonic() - began)
