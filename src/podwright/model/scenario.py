"""A scenario: timed steps to play on a cluster, and how they are expected to end. Its JSON Schema is made from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import msgspec

from podwright.model.descheduling.policy import Policy
from podwright.model.objects.meta import Labels, Ref
from podwright.model.objects.quantity import Quantity
from podwright.model.objects.scheduling import Taint
from podwright.model.snapshot import Snapshot

ExpectedOutcome = Literal["settled", "stalled", "looping"]
FORMAT_VERSION = 1
MOST_REPLICAS = 150_000
LONGEST_RUN = 7 * 86_400
Replicas = Annotated[int, msgspec.Meta(ge=0, le=MOST_REPLICAS)]
Rate = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Name = Annotated[str, msgspec.Meta(min_length=1)]


class Seconds(float):
    """Written as a number of seconds, or as `1m30s`."""


class _Part(msgspec.Struct, rename="camel", frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Pace(_Part, frozen=True, kw_only=True):
    """How quick the cluster itself is."""

    pod_start: Seconds | None = None
    pod_removal: Seconds | None = None
    proxy_delay: Seconds | None = None
    hpa_period: Seconds | None = None

    def __post_init__(self) -> None:
        if self.hpa_period is not None and self.hpa_period < 1:
            raise ValueError("hpaPeriod must be at least 1s")


class Conduct(_Part, frozen=True, kw_only=True):
    """How programs behave. It holds for the containers that match all of workload, container and image, where given."""

    workload: Name | None = None
    container: Name | None = None
    image: Name | None = None
    startup: Seconds | None = None
    stop: Seconds | None = None
    request_time: Seconds | None = None
    crash_after: Seconds | None = None
    never_ready: bool | None = None
    ignores_signal: bool | None = None


class Scale(_Part, frozen=True, kw_only=True):
    """Sets a workload's replicas."""

    workload: Name
    replicas: Replicas


class Load(_Part, frozen=True, kw_only=True):
    """Requests a second, the CPU that all pods use together, or both; reached in a straight line over a time."""

    workload: Name
    rate: Rate | None = None
    cpu: Quantity | None = None
    over: Seconds | None = None

    def __post_init__(self) -> None:
        if self.rate is None and self.cpu is None:
            raise ValueError("a load needs rate, cpu or both")
        if self.cpu is not None and self.cpu.milli < 0:
            raise ValueError("cpu must not be negative")


class Removal(_Part, frozen=True, kw_only=True):
    """So many of a workload's pods, oldest first."""

    workload: Name
    pods: Annotated[int, msgspec.Meta(ge=1)] = 1


class NewNode(_Part, frozen=True, kw_only=True):
    """A node like the one that `like` names, or else like the first, in all that is not given here."""

    name: Name
    like: Name | None = None
    allocatable: dict[str, Quantity] = {}
    labels: Labels = {}
    taints: tuple[Taint, ...] | None = None


class Deschedule(_Part, frozen=True, kw_only=True):
    """One cycle of a descheduler policy file, or of the default policy."""

    policy: Name | None = None


class Step(_Part, frozen=True, kw_only=True):
    """One action, at a time since the start. Without `at`, it follows the step before it at once."""

    at: Seconds | None = None
    apply: Name | None = None
    scale: Scale | None = None
    restart: Name | None = None
    load: Load | None = None
    delete: Name | Removal | None = None
    evict: Name | Removal | None = None
    drain: Name | None = None
    lose_node: Name | None = None
    add_node: NewNode | None = None
    deschedule: Deschedule | None = None

    def __post_init__(self) -> None:
        if sum(value is not None for value in msgspec.structs.astuple(self)[1:]) != 1:
            raise ValueError(f"a step needs exactly one of {', '.join(self.__struct_encode_fields__[1:])}")


class Between(_Part, frozen=True, kw_only=True):
    """Bounds on a count."""

    at_least: int | None = None
    at_most: int | None = None


class ExpectedWorkload(_Part, frozen=True, kw_only=True):
    """Counts at the end. `nodes` is the number of nodes that hold its pods."""

    desired: int | Between | None = None
    ready: int | Between | None = None
    updated: int | Between | None = None
    pending: int | Between | None = None
    failed_pods: int | Between | None = None
    restarts: int | Between | None = None
    nodes: int | Between | None = None


class Expect(_Part, frozen=True, kw_only=True):
    """What must hold at the end for exit code 0."""

    outcome: ExpectedOutcome | None = None
    settled_within: Seconds | None = None
    requests_lost: int | Between | None = None
    workloads: dict[str, ExpectedWorkload] = {}
    findings: tuple[Name, ...] = ()
    no_findings: tuple[Name, ...] = ()


class Scenario(_Part, frozen=True, kw_only=True):
    """A scenario for podwright simulate run. Paths are relative to its file."""

    version: Literal[1]
    cluster: tuple[Name, ...] = ()
    namespace: Name | None = None
    duration: Seconds | None = msgspec.field(default=None, name="for")
    seed: int = 0
    rate: Annotated[float, msgspec.Meta(gt=0, le=1e9)] | None = None
    pace: Pace | None = None
    programs: tuple[Conduct, ...] = ()
    timings: tuple[Name, ...] = ()
    steps: tuple[Step, ...] = ()
    expect: Expect | None = None


@dataclass(frozen=True)
class Measurement:
    """What a saved `try` or `drill` result says about a workload."""

    file: str
    workload: Ref
    conduct: Conduct
    stop_includes_hook: bool = False
    proxy_delay: float | None = None


@dataclass(frozen=True)
class Script:
    """A scenario with everything that it refers to."""

    scenario: Scenario
    file: str = ""
    """Empty when it was put together from a command line."""
    places: Mapping[str, str] = field(default_factory=dict)
    """Where a part such as `steps/2` or `rate` was written: `file:line`, or a flag."""
    manifests: Mapping[str, Snapshot] = field(default_factory=dict)
    policies: Mapping[str, Policy] = field(default_factory=dict)
    measurements: Sequence[Measurement] = ()
    stored: Mapping[Ref, Mapping[str, Any]] = field(default_factory=dict)
    """From a live cluster, the whole objects that the manifests' workloads would replace."""

    def place(self, part: str) -> str:
        return self.places.get(part, self.file)
