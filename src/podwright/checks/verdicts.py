"""Runs the rules. One that raises is skipped, so that the others still speak."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from podwright.checks.catalogue import all_rules, rules_for_manifests
from podwright.checks.context import Context, per_input
from podwright.checks.health.state import HEALTHY
from podwright.checks.health.workloads import workload_health
from podwright.checks.rule import Kinds, Rule, Unjudged, Verdict
from podwright.model.objects.events import Event
from podwright.model.objects.meta import Object, Ref
from podwright.model.objects.nodes import Lease, Node
from podwright.model.objects.pods import Pod
from podwright.model.workload import Workload

_BATCH = 32
_OF_A_CLUSTER: Kinds = (Pod, Event, Node, Lease)


class RuleVerdict(NamedTuple):
    rule: Rule
    object: Ref | None
    verdict: Verdict
    masked: bool = False
    """Whether its texts are masked already."""


WorkloadJudge = Callable[[Context], Iterable[RuleVerdict]]


def judge_all(context: Context) -> Iterator[RuleVerdict]:
    # A few workloads go through all the rules while their pods are still in the processor's cache.
    for start in range(0, len(context.judged), _BATCH):
        batch = context.judged[start : start + _BATCH]
        healthy = {each: len(context.memo[each]) for each in batch if workload_health(each, context) is HEALTHY}
        yield from judge_workloads(batch, context)
        for workload, known in healthy.items():
            context.forget_evidence(workload, keep=known)


def judge_workloads(workloads: Sequence[Workload], context: Context) -> list[RuleVerdict]:
    verdicts: list[RuleVerdict] = []
    for rule in _rules(context):
        if rule.subject is Workload:
            _judge(rule, workloads, context, verdicts)
    return verdicts


def run_rules(context: Context, on_workloads: WorkloadJudge = judge_all) -> Iterator[RuleVerdict]:
    """In the catalogue's order."""
    found: dict[Rule, list[RuleVerdict]] = {rule: [] for rule in _rules(context)}
    for each in on_workloads(context):
        found[each.rule].append(each)
    for rule, verdicts in found.items():
        if rule.subject is None:
            _judge(rule, [None], context, verdicts)
        elif issubclass(rule.subject, Object):
            _judge(rule, context.judged_objects(rule.subject), context, verdicts)
        yield from verdicts


@per_input
def _rules(context: Context) -> Iterable[Rule]:
    return (rules_for_manifests(_contents(context)) if _is_bare(context) else all_rules()).values()


def _contents(context: Context) -> set[type | str]:
    """The input's kinds, and the names of all fields that it sets. A custom kind's template is decoded apart."""
    found: set[type | str] = {base for kind in context.snapshot.kinds for base in kind.__mro__}
    for each in (*context.snapshot, *(workload.template for workload in context.workloads if workload.custom)):
        pending = [msgspec.to_builtins(each, enc_hook=str)]
        for value in pending:
            if isinstance(value, dict):
                found.update(value)
                pending += value.values()
            elif isinstance(value, list | tuple):
                pending += value
    return found


def _is_bare(context: Context) -> bool:
    """Whether the input is only manifests, with nothing that a cluster could have written."""
    snapshot = context.snapshot
    return not (
        snapshot.coverage.listed
        or any(snapshot.has(kind) for kind in _OF_A_CLUSTER)
        or any(workload.stored for workload in context.workloads)
        or any(found.stored or _has_status(found) for found in snapshot)
        or snapshot.features.running
    )


def _has_status(found: Object) -> bool:
    status = getattr(found, "status", None)
    return status is not None and status != type(status)()


def _judge(rule: Rule, subjects: Sequence[Workload | Object | None], context: Context, into: list[RuleVerdict]) -> None:
    for subject in subjects:
        try:
            for verdict in rule.check(subject, context):
                into.append(RuleVerdict(rule, verdict.object or (subject.ref if subject else None), verdict))
        except Exception as error:
            into.append(RuleVerdict(rule, subject.ref if subject else None, skip_for(error)))


def skip_for(error: Exception) -> Unjudged:
    """The error's own text is left out, since it may quote a value."""
    return Unjudged(f"the rule failed with {type(error).__name__}, which is a bug in podwright")
