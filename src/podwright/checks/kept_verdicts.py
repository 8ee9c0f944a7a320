"""Spares a caller that checks one large cluster again and again the rules on most of its healthy workloads."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from msgspec import structs

from podwright.checks.context import Context
from podwright.checks.health.state import HEALTHY
from podwright.checks.health.workloads import workload_health
from podwright.checks.masking import masked_text
from podwright.checks.rule import Problem, Unjudged
from podwright.checks.verdicts import RuleVerdict, judge_workloads
from podwright.model.objects.meta import Ref
from podwright.model.workload import Workload
from podwright.results.findings import Severity

IN_TURN = 300
_IN_TURN_IF_HURRIED = 30


class _Kept(NamedTuple):
    inputs: object
    verdicts: list[RuleVerdict]


class KeptVerdicts:
    """Each check judges the workloads that are in trouble or have changed, and `IN_TURN` of the others.

    A `hurried` one judges fewer of those. The rest keep what the rules last said, which is only of risks.
    Rules on other objects always run.
    """

    def __init__(self) -> None:
        self._kept: dict[Ref, _Kept] = {}
        """Those that were judged longest ago first."""

    def __call__(self, context: Context, *, hurried: bool = False) -> Iterator[RuleVerdict]:
        logged = {(key.namespace, key.pod) for key in context.snapshot.logs}
        inputs = {each.ref: _inputs(each, context) for each in context.judged if _is_quiet(each, logged, context)}
        unchanged = [(ref, kept) for ref, kept in self._kept.items() if inputs.get(ref) == kept.inputs]
        self._kept = dict(unchanged[_IN_TURN_IF_HURRIED if hurried else IN_TURN :])
        for workload in context.judged:
            if kept := self._kept.get(workload.ref):
                yield from kept.verdicts
                continue
            known = len(context.memo[workload])
            verdicts = judge_workloads([workload], context)
            if workload.ref in inputs and not any(map(_is_happening, verdicts)):
                verdicts = [_masked(each, context) for each in verdicts]
                self._kept[workload.ref] = _Kept(inputs[workload.ref], verdicts)
                context.forget_evidence(workload, keep=known)
            yield from verdicts


def _is_quiet(workload: Workload, logged: set[tuple[str, str]], context: Context) -> bool:
    has_logs = logged and any((pod.namespace, pod.name) in logged for pod in workload.pods)
    return not has_logs and workload_health(workload, context) is HEALTHY


def _inputs(workload: Workload, context: Context) -> object:
    """What is most often changed. Controllers keep writing statuses, and replace pods with their like."""
    meta = workload.object.metadata if workload.object else workload.template.metadata
    around = (*context.services(workload), *context.budgets(workload), *context.autoscalers(workload))
    restarts = sum(status.restart_count for pod in workload.pods for status in pod.status.container_statuses)
    return meta.uid, meta.generation, meta.annotations, restarts, [getattr(each, "spec", None) for each in around]


def _is_happening(found: RuleVerdict) -> bool:
    return isinstance(found.verdict, Problem) and (found.verdict.severity is Severity.ERROR or found.verdict.ongoing)


def _masked(found: RuleVerdict, context: Context) -> RuleVerdict:
    """Now, since a later Snapshot may no longer hold the value that a text repeats."""
    namespace, verdict = found.object.namespace if found.object else "", found.verdict
    masked = partial(masked_text, snapshot=context.snapshot, namespace=namespace)
    if isinstance(verdict, Unjudged):
        return found._replace(verdict=structs.replace(verdict, reason=masked(verdict.reason)), masked=True)
    problem = structs.replace(
        verdict,
        summary=masked(verdict.summary),
        evidence=[masked(line) for line in verdict.evidence if line],
        unexplained=[masked(line) for line in verdict.unexplained if line],
        fix=verdict.fix and structs.replace(verdict.fix, summary=masked(verdict.fix.summary)),
    )
    return found._replace(verdict=problem, masked=True)
