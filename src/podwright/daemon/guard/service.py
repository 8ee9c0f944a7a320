"""Puts one replica of the guard together, runs it, and takes it down."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from podwright.app.moves.execution import ExecutorFactory, ExecutorSettings
from podwright.cluster.client.api import Api
from podwright.cluster.watch.cache import Cache, StaleError
from podwright.daemon.guard.pacing import WritePacing
from podwright.daemon.guard.planning import GuardPlanner
from podwright.daemon.guard.registration import PATH, Registration
from podwright.daemon.guard.replica import GuardReplica
from podwright.daemon.guard.reporter import GuardReporter
from podwright.daemon.guard.requests import RequestWriter
from podwright.daemon.guard.settings import GuardSettings
from podwright.daemon.guard.uninstall import remove_own_objects, remove_requests, unregister
from podwright.daemon.guard.webhook import EvictionWebhook
from podwright.daemon.runtime.certificate import Certificate
from podwright.daemon.runtime.election import Election, LeaseSettings
from podwright.daemon.runtime.log import Log
from podwright.daemon.runtime.memory import release_unused_memory
from podwright.daemon.runtime.server import OK, PromptHandler, Routes, metrics_route, serving
from podwright.daemon.runtime.trimming import Trimmer
from podwright.model.objects.records.eviction_request import REQUEST_ANNOTATION
from podwright.model.releases.features import unsupported
from podwright.moves.timeouts import Timeouts
from podwright.rebalance.gaps import KINDS_FOR_REPLACEMENT_FIRST

_LEASE = {"lease_duration": 15, "renew_deadline": 10, "retry_period": 2}
_WRITERS = 2


def run_guard(api: Api, settings: GuardSettings, log: Log, stopping: Callable[[], bool]) -> None:
    """Raises PodwrightError if it can't start. With a URL, the leader uninstalls the guard as it stops."""
    certificate = Certificate(settings.cert_file, settings.key_file)
    with (
        _cache(api, settings, log) as cache,
        _pool(_WRITERS) as writers,
        _pool(1) as recorders,
    ):
        if note := unsupported(cache.version):
            log.warning(note)
        executors = _executors(api, settings.timeouts, log)
        pacing, planner = WritePacing(), GuardPlanner(api, cache, settings)
        reporter = GuardReporter(log, executors.recorder, recorders, pacing)
        reporter.follow(cache, KINDS_FOR_REPLACEMENT_FIRST)
        registration = Registration(api, settings, certificate, log)
        election = Election(api, LeaseSettings(settings.namespace, settings.name, **_LEASE), log)
        replica = GuardReplica(settings, cache, executors, planner, reporter, registration, election)
        writer = RequestWriter(api, writers, pacing)
        webhook = EvictionWebhook(
            settings, cache, planner, writer, reporter, path=lambda: registration.path, led=lambda: election.led
        )
        routes: Routes = {
            "/healthz": OK,
            "/readyz": replica.ready,
            "/metrics": metrics_route(reporter.render),
            PATH: PromptHandler(webhook.answer_at_once, webhook.answer),
        }
        with serving(settings.address, settings.port, routes, certificate, on_error=reporter.crashed):
            if not _has_read(cache, stopping):
                return
            release_unused_memory()  # That of the lists' pages.
            with election:
                led_last = replica.run(stopping)
                if leaving := bool(settings.url) and led_last:
                    unregister(api, settings.name)
                    replica.wind_down()
                    remove_requests(executors.client, cache, settings, log)
                replica.step_down()
            if leaving:
                remove_own_objects(api, settings.namespace, settings.name)
                log.info("Uninstalled")


def uninstall_guard(api: Api, settings: GuardSettings, log: Log) -> None:
    with _cache(api, settings, log) as cache:
        unregister(api, settings.name)
        remove_requests(_executors(api, settings.timeouts, log).client, cache, settings, log)
        remove_own_objects(api, settings.namespace, settings.name)
    log.info("Uninstalled")


def _cache(api: Api, settings: GuardSettings, log: Log) -> Cache:
    return Cache(
        api,
        KINDS_FOR_REPLACEMENT_FIRST,
        warn=log.warning,
        trim=Trimmer(),
        judged_as=settings.kubernetes_version,
        annotation=REQUEST_ANNOTATION,
    )


def _has_read(cache: Cache, stopping: Callable[[], bool]) -> bool:
    try:
        cache.snapshot(stopping=stopping)
    except StaleError:
        if not stopping():
            raise
    return not stopping()


def _executors(api: Api, timeouts: Timeouts, log: Log) -> ExecutorFactory:
    settings = ExecutorSettings("Guard", timeouts, heeds_holds=False, controller="podwright.io/guard")
    return ExecutorFactory(api, settings, log.warning)


@contextlib.contextmanager
def _pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """What is still queued at the end is dropped."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
