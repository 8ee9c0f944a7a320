"""The failed calls that a workload's containers report, and whether they still fail."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from podwright.checks.context import Context, per_workload
from podwright.checks.evidence.failures import Failure, failures, outlasts_last_run
from podwright.checks.evidence.quotes import clip
from podwright.model.logs.messages import CallError, Recognised, ServerKind, recognise, server_named_in
from podwright.model.logs.records import LogRecord, records_of
from podwright.model.objects.containers import Container
from podwright.model.objects.pods import Pod
from podwright.model.patterns import regex
from podwright.model.snapshot import LogKey
from podwright.model.traffic.addresses import Address, addresses_in
from podwright.model.words import count_of
from podwright.model.workload import Workload

# The kubelet's own connection to the pod, the near end of a call, the resolver, and a place in the source.
_NOT_THE_CALLED = regex(
    r"\b(?:client|host|referrer): \S+(?=,|$)|\b(?:read|write) tcp \S+?->|\b(?:on|udp) \S+:53\b|'@'[^']*'"
    r"|\b\w+\.(?:go|java|py|js|ts|rb|cs|rs|cc?|php|conf):\d+"
)
_TELEMETRY = regex(r"jaeger|zipkin|otlp|\botel|telemetry|statsd|datadog|sentry|newrelic|skywalking|tracing", re.I)
_GOES_WITHOUT = regex(
    r"using (?:the )?(?:default|cached|fallback)|fall(?:ing|s)? ?back (?:to|on)"
    r"|(?:continuing|proceeding) (?:with|anyway)|[,;] (?:ignoring|skipping|continuing)\b|\bnon-?fatal\b",
    re.I,
)
_ROUTINE = regex(r"^.{0,60}(?:\b(?:INFO|DEBUG)\b|level=(?:info|debug))")
_GRPC_STATUS = regex(r"rpc error: code = (\w+)")
_INDIRECT = (CallError.POOL_TIMEOUT, CallError.NO_INSTANCES)
"""A server that is down empties a pool or a registry too, so these are first judged as any call that got nowhere."""
_LAST_WORDS = 3
_LAST_RECORDS = 12
_MANY = 10
_RECENT = 300
_STILL = 60
_WIDEST_ZONE = 14 * 3600
_GAPS = 3
"""A failure is over once it has stayed away this many times as long as it usually did."""


class Complaint(Struct, frozen=True, eq=False):
    """One way in which one container's calls fail."""

    pod: Pod
    container: Container
    failure: Failure | None
    """None while the container is Ready, and stays up."""
    trouble: CallError
    server: ServerKind | None
    addresses: tuple[Address, ...]
    line: str
    count: int = 1
    records_after: int = 0
    persists: bool = False
    """Whether it keeps coming, to the end of the log."""
    has_trace: bool = False
    is_fresh: bool = False
    """Whether its time shows that it was written in the log's last minute."""
    detail: CallError | None = None
    """What the line says, where `trouble` only has that the call got nowhere."""
    written: datetime | None = None
    """When it was last written, if the log gives a time with its zone."""
    repeated_by: Workload | None = None
    """The caller or the server whose log has the line, where its own log doesn't."""
    in_log: bool = True
    """Or else in a probe's output."""

    @property
    def is_last_word(self) -> bool:
        return self.in_log and self.records_after < _LAST_WORDS

    @property
    def ended_it(self) -> bool:
        """Whether the container exited by itself, soon after."""
        failure = self.failure
        return bool(failure and failure.last_exit and not failure.was_stopped and self.in_log and self.is_fatal)

    @property
    def is_fatal(self) -> bool:
        """Whether the container fails, and this is what it last had to say."""
        if self.failure is None or (self.is_optional and (self.failure.was_stopped or self.records_after)):
            return False
        if self.records_after and not self.persists and _GOES_WITHOUT.search(self.line):
            return False
        return self.records_after < _LAST_RECORDS or self.persists

    @property
    def is_current(self) -> bool:
        """Enough to stand as evidence by itself. One stack trace can fill all that is kept of a log."""
        goes_on = self.persists or (self.has_trace and self.is_last_word)
        return self.is_fatal or (goes_on and not self.is_optional)

    @property
    def is_steady(self) -> bool:
        """Too often to be the odd failure that any busy program has."""
        return self.persists and self.count >= _MANY and not self.is_optional

    @property
    def is_init_waiting(self) -> bool:
        """An init container that loops until something answers has a rule of its own."""
        runs = self.failure is not None and self.failure.status.state.running is not None
        return runs and self.container not in self.pod.spec.running_containers

    @property
    def is_passed_on(self) -> bool:
        """Whether a gRPC backend sent this error. A call that itself got nowhere has one status, of these two."""
        statuses = _GRPC_STATUS.findall(self.line)
        return len(statuses) > 1 or not set(statuses) <= {"Unavailable", "DeadlineExceeded"}

    @property
    def is_routine(self) -> bool:
        """By the level that the program gives the line."""
        return _ROUTINE.search(self.line) is not None

    @property
    def is_optional(self) -> bool:
        """Programs work on without their traces and metrics."""
        return _TELEMETRY.search(self.line) is not None

    @property
    def evidence(self) -> list[str]:
        if self.repeated_by:
            return [self.as_told_by(self.repeated_by)]
        times = f", {count_of(self.count, 'time')}" if self.count > 1 else ""
        said = f"Its log says{times}: {clip(self.line)}" if self.in_log else clip(self.line)
        return [said, self.failure.history if self.failure else f"Seen in pod {self.pod.name}, which is Ready."]

    def as_told_by(self, workload: Workload) -> str:
        return f"The log of {workload.ref.name} says: {clip(self.line)}"


class _Gist(NamedTuple):
    trouble: CallError
    server: ServerKind | None
    addresses: tuple[Address, ...]


@per_workload
def complaints(workload: Workload, context: Context) -> list[Complaint]:
    """Those of failing containers first, and of each log the latest first. What is over is left out."""
    found: list[Complaint] = []
    failing = [failure for failure in failures(workload, context) if fails_now(failure, context)]
    for failure in (failure for failure in failing if not failure.out_of_memory):
        pod, container = failure.pod, failure.container
        found += _among(records_of(failure.log), pod, container, failure, None)
        probed = [LogRecord([e.message], None) for e in failure.events[-_LAST_RECORDS:] if e.reason == "Unhealthy"]
        found += (replace(each, in_log=False) for each in _among(probed, pod, container, failure, None))
    for pod in workload.active_pods if context.snapshot.logs else ():
        for container in pod.spec.all_containers:
            if log := context.snapshot.logs.get(LogKey(pod.namespace, pod.name, container.name, running=True)):
                own = next((f for f in failing if f.container.name == container.name and pod in f.pods), None)
                own = None if own and own.out_of_memory else own
                found += _among(records_of(log), pod, container, own, context)
    return found


def fails_now(failure: Failure, context: Context) -> bool:
    """One that is Ready has recovered once it has outlasted its last run by far."""
    running, ended = failure.status.state.running, failure.last_exit
    if failure.recovered or not (failure.status.ready and running and ended):
        return not failure.recovered
    return not outlasts_last_run(failure, context)


def exits_without_a_word(failure: Failure, context: Context) -> bool:
    """A dump has no log of the run that failed once the next has begun, or only the end of its stack trace."""
    return _exits(failure, context) and all(line[:1].isspace() for line in failure.log.splitlines() if line)


def ends_without_a_reason(failure: Failure, workload: Workload, context: Context) -> bool:
    """Also where it says only that it got no connection to its database, as Hibernate does whatever the cause."""
    said = [each for each in complaints(workload, context) if each.failure is failure and each.is_fatal]
    if not said:
        return exits_without_a_word(failure, context)
    vague = (each.trouble is CallError.UNREACHABLE and each.server and not each.addresses for each in said)
    return _exits(failure, context) and all(vague)


def _exits(failure: Failure, context: Context) -> bool:
    by_itself = not (failure.was_stopped or failure.out_of_memory or failure.killer)
    return failure.is_new and by_itself and fails_now(failure, context)


def _among(
    records: Sequence[LogRecord], pod: Pod, container: Container, failure: Failure | None, context: Context | None
) -> Iterator[Complaint]:
    """`context` is given for a run that goes on, in which a complaint can be too old."""
    places: dict[_Gist, list[tuple[int, str]]] = defaultdict(list)
    known = recognise(line for record in records for line in record.lines)
    for index in reversed(range(len(records))):
        lines = records[index].lines
        if not (telling := [line for line in reversed(lines) if line in known]):
            continue
        line = min(telling, key=lambda each: known[each].rank)
        if known[line].trouble is CallError.POOL_TIMEOUT:
            line = _cause_of_pool_timeout(telling, known) or line
        _, trouble, server, host = known[line]
        if trouble is CallError.RECOVERED:
            break
        if trouble is CallError.UNREACHABLE:
            line = next(filter(_called_in, telling), line)
        named = tuple(dict.fromkeys(each for text in (line, *telling) for each in _called_in(text)))
        if host:
            named = (next((each for each in named if each.host == host and each.port), Address(host)),)
        elif trouble is CallError.UNRESOLVED:  # "No such host is known" names none.
            named = tuple(each for each in named if each.port or "." in each.host)
        server = server or server_named_in(" ".join(lines))
        places[_Gist(trouble, server, named)].append((index, line))
    for gist, seen in places.items():
        (last, line), (first, _) = seen[0], seen[-1]
        after, gaps = len(records) - 1 - last, max(1, len(seen) - 1)
        quiet = _seconds_since(records, last, context) if context else 0
        if quiet <= _RECENT:
            span = _seconds_between(records[first], records[last])
            lately = quiet <= max(_STILL, _GAPS * span / gaps)
            persists = len(seen) > 1 and lately and after <= max(_LAST_WORDS, _GAPS * (last - first) / gaps)
            detail, written = gist.trouble if gist.trouble in _INDIRECT else None, records[last].written
            yield Complaint(
                pod,
                container,
                failure,
                *(gist._replace(trouble=CallError.UNREACHABLE) if detail else gist),
                line,
                count=len(seen),
                records_after=after,
                persists=persists,
                has_trace=len(records[last].lines) > 1,
                is_fresh=bool(written) and quiet <= _STILL,
                detail=detail,
                written=written.at if written and written.has_zone else None,
            )


def _cause_of_pool_timeout(last_first: list[str], known: dict[str, Recognised]) -> str | None:
    """A pool adds its last failure to connect, if it had one. The lines above its own only wrap it."""
    below = takewhile(lambda line: known[line].trouble is not CallError.POOL_TIMEOUT, last_first)
    return min(below, key=lambda line: known[line].rank, default=None)


@lru_cache(maxsize=1024)
def _called_in(line: str) -> tuple[Address, ...]:
    found = addresses_in(_NOT_THE_CALLED.sub("", line))
    return tuple(each for each in found if each.host.count(".") == 3 or not each.host[0].isdigit())


def _seconds_since(records: Sequence[LogRecord], index: int, context: Context) -> float:
    """At least."""
    if not (written := records[index].written):
        return 0
    by_clock = (context.snapshot.age(written.at) or 0) - (0 if written.has_zone else _WIDEST_ZONE)
    return max(by_clock, _seconds_between(records[index], records[-1]))


def _seconds_between(first: LogRecord, last: LogRecord) -> float:
    if not first.written or not last.written or first.written.has_zone != last.written.has_zone:
        return 0
    return (last.written.at - first.written.at).total_seconds()
