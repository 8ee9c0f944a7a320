"""What a rule is, and what it may say."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from functools import partial
from typing import Any, Protocol, TypeVar

from msgspec import Struct

from podwright.checks.context import Context
from podwright.checks.effects import Awaited, Effect
from podwright.model.image.images import Place
from podwright.model.objects.containers import Container
from podwright.model.objects.meta import Object, Ref
from podwright.model.workload import Workload
from podwright.results.findings import Fix, Severity

T = TypeVar("T", bound=Object)
Kinds = tuple[type[Object], ...]


class Stage(StrEnum):
    PLACE = "Place"
    START = "Start"
    SERVE = "Serve"
    ROLL = "Roll"
    STOP = "Stop"


class Problem(Struct, frozen=True):
    """A finding, before the engine has added its rule, its object, its source and its cause."""

    severity: Severity
    summary: str
    evidence: Sequence[str | None] = ()
    """Empty entries are dropped."""
    fix: Fix | None = None
    container: Container | None = None
    field: str = ""
    """A JSON Pointer to the field at fault, from the container if there is one, and else from the object."""
    explains: Effect = Effect.NONE
    """What it does. Findings on the same object and container that are such a symptom are folded under it."""
    object: Ref | None = None
    """For a rule on the whole input, which has no workload of its own."""
    unexplained: Sequence[str] = ()
    """More evidence, which is worth showing only when no other problem explains this one."""
    last_resort: bool = False
    """Whether to drop it, as having nothing to add, when another problem explains it."""
    fallback: bool = False
    """Whether it is shown wherever no shown cause explains it, and so outlives a cause that is silenced."""
    place: Place | None = None
    """The line at fault, when that is in a Dockerfile, a script or settings, and not in the object."""
    key: str = ""
    """Tells apart two findings of one rule on one container, such as two missing Secrets. It is stable over time."""
    waits_on: Sequence[Awaited] = ()
    """The other objects whose failure this is a symptom of, the likeliest first."""
    covers: Sequence[Ref] = ()
    """Other broken objects that it accounts for, which then need no finding of their own."""
    symptom: Effect = Effect.NONE
    """What this problem is a symptom of, besides what all of its rule's are."""
    ongoing: bool = False
    """For a warning about what is happening now, and not about what will."""


NOT_READY = Effect.UNREADY
"""The effect of anything that keeps a pod from becoming Ready."""
RESTARTS = Effect.UNREADY | Effect.EXITS
"""The effects of anything that also restarts its container."""


class Level(Protocol):
    """Makes a Problem of one severity."""

    def __call__(
        self,
        summary: str,
        evidence: Sequence[str | None] = (),
        fix: Fix | None = None,
        container: Container | None = None,
        field: str = "",
        explains: Effect = Effect.NONE,
        object: Ref | None = None,
        *,
        key: str = "",
        waits_on: Sequence[Awaited] = (),
        covers: Sequence[Ref] = (),
        symptom: Effect = Effect.NONE,
        ongoing: bool = False,
    ) -> Problem: ...


error: Level = partial(Problem, Severity.ERROR)
warning: Level = partial(Problem, Severity.WARNING)
note: Level = partial(Problem, Severity.NOTE)


class Unjudged(Struct, frozen=True):
    """The rule applies, but the input can't show the answer."""

    reason: str
    object: Ref | None = None


Verdict = Problem | Unjudged
WorkloadCheck = Callable[[Workload, Context], Iterable[Verdict]]
InputCheck = Callable[[Context], Iterable[Verdict]]


class Rule(Struct, frozen=True, eq=False):
    id: str
    stage: Stage
    docstring: str | None
    subject: type[Workload] | type[Object] | None
    """What `check` is given, one at a time. None for a rule on the whole input."""
    check: Callable[[Any, Context], Iterable[Verdict]]
    reads: Kinds = ()
    """The kinds that it needs besides workloads and pods. What is fetched, and what is said to be skipped, follow."""
    symptom: Effect = Effect.NONE
    """Its findings are folded under a cause that has one of these effects."""
    fallback: bool = False
    """Whether it only says that something is broken, and is shown where no shown cause explains that."""

    @property
    def page(self) -> str:
        """Markdown. Its first paragraph is the one-line description."""
        return inspect.cleandoc(self.docstring or "")

    @property
    def description(self) -> str:
        return " ".join(self.page.partition("\n\n")[0].split())

    @property
    def names_cause(self) -> bool:
        return not self.fallback and not self.symptom & RESTARTS


def rule(
    rule_id: str, stage: Stage, *, reads: Kinds = (), symptom: Effect = Effect.NONE, fallback: bool = False
) -> Callable[[WorkloadCheck], Rule]:
    """A rule that judges each workload."""
    return lambda check: Rule(rule_id, stage, check.__doc__, Workload, check, reads, symptom, fallback)


def object_rule(
    rule_id: str, stage: Stage, subject: type[T], *, reads: Kinds = (), symptom: Effect = Effect.NONE
) -> Callable[[Callable[[T, Context], Iterable[Verdict]]], Rule]:
    """A rule that judges each object of one kind."""
    kinds: Kinds = (subject, *reads)
    return lambda check: Rule(rule_id, stage, check.__doc__, subject, check, kinds, symptom)


def input_rule(
    rule_id: str, stage: Stage, *, reads: Kinds = (), symptom: Effect = Effect.NONE, fallback: bool = False
) -> Callable[[InputCheck], Rule]:
    """A rule on the whole input, which names the object of each problem itself."""

    def define(check: InputCheck) -> Rule:
        return Rule(rule_id, stage, check.__doc__, None, lambda _, context: check(context), reads, symptom, fallback)

    return define
