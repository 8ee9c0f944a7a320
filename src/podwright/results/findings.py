"""What `check` says: causes, their evidence and their fixes."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, NamedTuple

import msgspec

from podwright.model.clock import Clock
from podwright.model.objects.meta import Ref
from podwright.results.chains import SignalChain

Patch = list[dict[str, Any]]
"""A JSON Patch (RFC 6902)."""


class Severity(StrEnum):
    ERROR = "error"
    """Failing now, or certain to."""
    WARNING = "warning"
    """Ordinary operations will lose requests or hang."""
    NOTE = "note"
    """Advice."""

    @property
    def rank(self) -> int:
        """0 for the gravest."""
        return _BY_GRAVITY.index(self)


_BY_GRAVITY = tuple(Severity)


class UnprintedPatch(msgspec.Struct, frozen=True):
    """A patch that repeats text which is masked. `--fix` applies it, and no report or `repr` holds it."""

    steps: Patch

    def __repr__(self) -> str:
        return "UnprintedPatch()"


class Fix(msgspec.Struct, frozen=True):
    summary: str
    safety: Literal["safe", "review", "manual"] = "manual"
    patch: Patch | None = None
    command: str | None = None
    target: Ref | None = None
    """What `patch` applies to: the finding's object, or its Service, budget, quota or autoscaler."""
    then: str | None = None
    """A command that tidies up afterwards."""
    unprinted: UnprintedPatch | None = None
    """In place of `patch`."""

    @property
    def patch_to_apply(self) -> Patch | None:
        return self.unprinted.steps if self.unprinted else self.patch


class Source(msgspec.Struct, frozen=True):
    file: str
    line: int


class ChangedField(msgspec.Struct, frozen=True):
    """Values are masked. None is a field that was not set, or whose value is not known."""

    path: str
    before: str | None
    after: str | None


class Change(msgspec.Struct, frozen=True, kw_only=True):
    """What was changed just before a failure began."""

    object: Ref
    at: datetime | None
    summary: str
    fields: list[ChangedField] = []
    remedy: Fix | None = None
    """The rollback, or the edit of a ConfigMap or a Secret. None where taking the change back would not help."""


class UnitCopy(msgspec.Struct, frozen=True):
    unit: str
    object: Ref


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    rule: str
    severity: Severity
    object: Ref
    container: str | None = None
    summary: str
    evidence: list[str] = []
    caused_by: str | None = None
    """The rule of the finding of which this is a symptom."""
    fix: Fix | None = None
    source: Source | None = None
    cause_object: Ref | None = None
    """That finding's object."""
    change: Change | None = None
    unit: str | None = None
    """The deployment unit, such as an overlay, in which it was found."""
    context: str | None = None
    """Its cluster, in a check of several."""
    copies: list[UnitCopy] = []
    """In a report for people, the same fault at the same line in other units, or in other clusters."""
    key: str | None = None
    """Tells apart two findings of one rule on one container."""
    failing: bool = False
    """Whether it is happening now, as opposed to being predicted."""
    status: str | None = None
    """How its object is doing, such as `0 of 2 Ready`. None for a healthy one."""
    since: datetime | None = None
    """When that began."""

    @property
    def is_first_on_object(self) -> bool:
        """Whether it is a root, or its cause is on another object."""
        return not self.caused_by or self.cause_object not in (None, self.object)

    field: str = ""
    """A JSON Pointer to the field at fault, from the container if there is one, and else from the object."""


class Skipped(msgspec.Struct, frozen=True):
    """Something that could not be judged."""

    reason: str
    rule: str | None = None
    object: Ref | None = None
    kind: str | None = None
    """The kind that could not be listed."""
    denied: bool = False
    """Whether the API server refused that."""
    runs_pods: bool = False
    """Whether what was passed over would run pods, as a chart or a part of a workload would."""
    unit: str | None = None
    """The deployment unit that it is about."""
    context: str | None = None
    """Its cluster, in a check of several."""

    @property
    def subject(self) -> str:
        return " in ".join(str(part) for part in (self.object or self.unit, self.context) if part)


class FixOutcome(msgspec.Struct, frozen=True, kw_only=True):
    """What `check --fix` did about one finding. Objects are named `Kind/namespace/name`."""

    rule: str
    object: str
    container: str | None = None
    summary: str
    safety: str
    state: Literal["fixed", "planned", "left"]
    """`planned` is a fix that would work, in a run that was asked to change nothing."""
    reason: str | None = None
    """Why it was left."""
    target: str | None = None
    """The object that the fix changes."""
    file: str | None = None
    patch: Patch | None = None
    undo: str | None = None
    """On a live cluster, the command that takes back every change to `target`."""
    warnings: list[str] = []
    unit: str | None = None


class Update(msgspec.Struct, frozen=True):
    """What applying a change will do to one object."""

    object: Ref
    unit: str | None
    effect: Literal["refused", "restarts"]
    fields: list[str]


class Comparison(msgspec.Struct, frozen=True):
    """For `--since`."""

    revision: str
    commit: str
    known: int
    """How many errors and warnings were there already, and are left out."""
    updates: list[Update]


class FleetMember(msgspec.Struct, frozen=True):
    """One cluster, or one namespace of it, in a check of several."""

    context: str | None
    namespace: str | None
    verdict: str
    workloads: int
    down: list[Ref]


class Identity(NamedTuple):
    """What stays the same about a finding while lines move, counts change and pods come and go."""

    object: str
    rule: str
    container: str
    key: str = ""
    unit: str = ""

    @classmethod
    def of(cls, finding: Finding) -> "Identity":
        return cls(str(finding.object), finding.rule, finding.container or "", finding.key or "", finding.unit or "")


class CheckResult(msgspec.Struct, frozen=True):
    findings: list[Finding]
    skipped: list[Skipped]
    workloads: int
    """How many were judged."""
    silenced: int = 0
    fixes: list[FixOutcome] = []
    """Empty without `--fix`."""
    chains: list[SignalChain] | None = None
    """None without `--chains`."""
    accepted: int = 0
    """How many causes a baseline took out."""
    incomplete: list[str] = []
    """Why too little could be judged to say that nothing is wrong."""
    progressing: list[Ref] = []
    """What is not ready yet, and has not been so for long."""
    down: list[Ref] = []
    """The workloads of which no pod serves."""
    context: str | None = None
    """The kubeconfig's context, for a live cluster."""
    clock: Clock = Clock()
    """When the cluster was read; for a dump, a lower bound."""
    explained: dict[Identity, Severity] = {}
    """What would say that an object is broken, if its cause were not shown. A baseline records these too."""
    least_shown: Severity | None = None
    """What reports leave out is still counted, and still decides the verdict."""
    comparison: Comparison | None = None
    members: list[FleetMember] = []
    """Empty unless several contexts or namespaces were checked."""

    @property
    def refused(self) -> list[Update]:
        return [each for each in self.comparison.updates if each.effect == "refused"] if self.comparison else []

    @property
    def verdict(self) -> Literal["clean", "trouble", "incomplete"]:
        if self.incomplete:
            return "incomplete"
        return (
            "trouble"
            if self.refused or any(finding.severity is not Severity.NOTE for finding in self.findings)
            else "clean"
        )
