"""Reads what the kubelet's Unhealthy Events say about a probe."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import Enum, auto

import msgspec

from podwright.checks.evidence.quotes import clip
from podwright.model.objects.containers import Probe, ProbeRole
from podwright.model.objects.events import Event
from podwright.model.patterns import regex


class ProbeEventOutcome(Enum):
    REFUSED = auto()
    TIMED_OUT = auto()
    UNHEALTHY = auto()
    """The program answered, and said no. It may be starting, or broken, or lack something that it calls."""
    STARTING = auto()
    """The program answered that it is starting."""
    NOT_FOUND = auto()
    REJECTED = auto()
    """400, 401, 403, 405 and the like: the request is wrong, not the program."""
    WANTS_PLAIN = auto()
    WANTS_TLS = auto()
    NOT_HTTP = auto()
    NOT_GRPC = auto()
    DROPPED = auto()
    CANT_RUN = auto()
    """The command is missing, or can't be executed."""
    COMMAND_FAILED = auto()


CLASHES = (
    ProbeEventOutcome.WANTS_PLAIN,
    ProbeEventOutcome.WANTS_TLS,
    ProbeEventOutcome.NOT_HTTP,
    ProbeEventOutcome.NOT_GRPC,
)
"""The server answered in another protocol, which time doesn't change."""
_HEAD = regex(r"(Startup|Liveness|Readiness) probe (?:failed|errored)[^:]*:?\s*(.*)", re.S)
_ANY = (
    (
        ProbeEventOutcome.WANTS_PLAIN,
        r"HTTP response to HTTPS client|does not look like a TLS handshake|wrong version number",
    ),
    (
        ProbeEventOutcome.WANTS_TLS,
        r'malformed HTTP (?:response|status code) "\\x1[56]|HTTP request (?:was sent )?to (?:an )?HTTPS',
    ),
    (ProbeEventOutcome.NOT_GRPC, r"server preface: http2: frame too large|looked like an HTTP/1\.1 header"),
    (ProbeEventOutcome.REFUSED, r"(?i)connection refused|failed to connect|could(?: not|n't) connect|can't connect"),
    (ProbeEventOutcome.REFUSED, r" - no response"),  # pg_isready
)
_NETWORK = (
    (ProbeEventOutcome.NOT_HTTP, r"malformed HTTP"),
    (
        ProbeEventOutcome.NOT_FOUND,
        r"statuscode: (?:404|410)|code = (?:NotFound|Unimplemented)|does not implement the grpc health",
    ),
    (ProbeEventOutcome.UNHEALTHY, r"statuscode: (?:5\d\d|408|425|429)|service unhealthy"),
    (
        ProbeEventOutcome.REJECTED,
        r"statuscode: 4\d\d|stopped after \d+ redirects|code = (?:Unauthenticated|PermissionDenied)",
    ),
    (ProbeEventOutcome.TIMED_OUT, r"(?i)deadline exceeded|timeout|timed out"),
    (ProbeEventOutcome.DROPPED, r"EOF|connection reset|broken pipe"),
)
_COMMAND = (
    # The probe raced with the container's death, which says nothing about the probe.
    (
        None,
        r"CONTAINER_EXITED|stopped (?:state|container)|not (?:running|created)|No such container|failed to load task",
    ),
    (ProbeEventOutcome.TIMED_OUT, r"command .*timed out|DeadlineExceeded|timeout \S+ exceeded"),
    (
        ProbeEventOutcome.CANT_RUN,
        r"executable file not found|unable to start container process|starting container process",
    ),
    (
        ProbeEventOutcome.CANT_RUN,
        r"(?i)command not found|sh: (?:line )?(?:\d+: )?\S+: (?:not found|no such file|permission denied)",
    ),
    (
        ProbeEventOutcome.CANT_RUN,
        r"(?i)exec format error|syntax error|usage:|unknown (?:flag|option)|(?:unrecognized|invalid) option",
    ),
    (ProbeEventOutcome.STARTING, r"(?i)rejecting connections|\bloading\b|starting up"),
    (ProbeEventOutcome.UNHEALTHY, r"(?i)no response|not ready|service unhealthy|sealed +true"),
    (ProbeEventOutcome.UNHEALTHY, r"error: 50[23]|HTTP/1.[01] 50[23]"),
)


class ProbeReport(msgspec.Struct, frozen=True):
    """The way in which a probe mostly fails, of those that have not given way to another."""

    outcome: ProbeEventOutcome
    detail: str
    count: int
    event: Event

    @property
    def status_code(self) -> int | None:
        match = re.search(r"statuscode: (\d+)", self.detail)
        return int(match[1]) if match else None

    def quote(self, role: ProbeRole) -> str:
        times = "once" if self.count == 1 else f"{self.count:,} times"
        return f"The {role} probe failed {times}" + (f": {clip(self.detail)}" if self.detail else ", with no output.")


def probe_report(events: Iterable[Event], role: ProbeRole, probe: Probe) -> ProbeReport | None:
    counts: Counter[ProbeEventOutcome] = Counter()
    latest: dict[ProbeEventOutcome, tuple[str, Event]] = {}
    seen: dict[ProbeEventOutcome, list[Event]] = defaultdict(list)
    for event in events:
        head = _HEAD.match(event.message) if event.reason == "Unhealthy" else None
        if head and head[1].lower() == role and (outcome := _outcome(head[2], probe)):
            counts[outcome] += event.count
            latest[outcome] = head[2], event
            seen[outcome].append(event)
    if not counts:
        return None
    steady = [seen[outcome] for outcome, count in counts.items() if count >= probe.failures]
    counts = Counter({o: n for o, n in counts.items() if not any(_ended_before(seen[o], later) for later in steady)})
    # Every start begins with refusals. Any answer after them says more, unless it was a one-off.
    answered = [
        (count, o) for o, count in counts.items() if o is not ProbeEventOutcome.REFUSED and count >= probe.failures
    ]
    rivals = [
        o
        for count, o in answered
        if o not in (ProbeEventOutcome.TIMED_OUT, ProbeEventOutcome.DROPPED) or 2 * count >= counts.total()
    ]
    outcome = max([o for o in counts if o in CLASHES] or rivals or counts, key=lambda o: counts[o])
    return ProbeReport(outcome, latest[outcome][0], counts[outcome], latest[outcome][1])


def _ended_before(earlier: list[Event], later: list[Event]) -> bool:
    """Whether one way of failing has given way to another."""
    ends = [moment for event in earlier for moment in (event.first_seen, event.last_seen) if moment]
    starts = [event.first_seen for event in later if event.first_seen]
    return earlier is not later and bool(ends and starts) and max(ends) < min(starts)


def _outcome(detail: str, probe: Probe) -> ProbeEventOutcome | None:
    for outcome, pattern in (*_ANY, *(_COMMAND if probe.exec else _NETWORK)):
        if re.search(pattern, detail):
            return outcome
    return ProbeEventOutcome.COMMAND_FAILED if probe.exec else ProbeEventOutcome.DROPPED
