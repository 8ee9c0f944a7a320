"""The steps of a diagnosis: rules, silences, cover, links, rank, filter."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from podwright.checks.catalogue import all_rules
from podwright.checks.chains import signal_chains
from podwright.checks.context import Context
from podwright.checks.cover import Cover
from podwright.checks.entries import Group, RuleProblem
from podwright.checks.gaps import gaps, why_incomplete
from podwright.checks.health.objects import other_health
from podwright.checks.health.state import PROGRESSING
from podwright.checks.health.workloads import workload_health
from podwright.checks.links import link
from podwright.checks.masking import forget_namespace, masked_text
from podwright.checks.presenting import findings_of
from podwright.checks.rank import ranked
from podwright.checks.rule import Problem, Unjudged
from podwright.checks.scope import Scope
from podwright.checks.silence import Silence, is_silenced
from podwright.checks.verdicts import WorkloadJudge, judge_all, run_rules
from podwright.model.objects.meta import Ref
from podwright.model.snapshot import Snapshot
from podwright.results.baseline import Baseline
from podwright.results.findings import CheckResult, Finding, Skipped


def check(
    snapshot: Snapshot,
    *,
    silences: Sequence[Silence] = (),
    baseline: Baseline | None = None,
    only: Collection[Ref] | None = None,
    namespace: str = "",
    chains: bool = False,
    on_workloads: WorkloadJudge = judge_all,
) -> CheckResult:
    """Reports on everything in the Snapshot's scope, or in `namespace`, or `only` on those objects; and on causes."""
    scope = Scope(snapshot, only, namespace)
    context = scope.context
    entries, skipped, unmasked = list[RuleProblem](), list(gaps(scope)), list[int]()
    for rule, ref, verdict, masked in run_rules(context, on_workloads):
        if not isinstance(verdict, Unjudged):
            if ref:
                entries.append(RuleProblem(rule, ref, verdict, masked))
        elif not ref or (scope.holds(ref) and not is_silenced(rule.id, [ref], silences, context)):
            if not masked:
                unmasked.append(len(skipped))
            skipped.append(Skipped(verdict.reason, rule.id, ref))
    cover = Cover(context, silences, baseline)
    groups = cover.shown(entries)
    link(groups, context)
    shown = scope.filter(ranked(groups, context))
    health = {workload.ref: workload_health(workload, context) for workload in scope.asked}
    others = {ref: state for ref, state in other_health(context).items() if scope.holds(ref)}
    failing = {group.object for group in shown if group.failing}
    findings = _presented(shown, skipped, unmasked, context)
    return CheckResult(
        findings,
        list(dict.fromkeys(skipped)),
        len(scope.asked),
        silenced=sum(map(scope.holds, cover.silenced)),
        accepted=sum(map(scope.holds, cover.accepted)),
        chains=list(signal_chains(Context(snapshot, context.workloads, scope.asked))) if chains else None,
        incomplete=list(why_incomplete(scope)),
        progressing=[ref for ref, state in (health | others).items() if state is PROGRESSING and ref not in failing],
        down=[w.ref for w in scope.asked if health[w.ref].down and not w.runs_to_completion],
        explained={each.identity: each.problem.severity for each in cover.explained if scope.holds(each.object)},
        context=snapshot.coverage.context or None,
        clock=snapshot.clock,
    )


def _presented(groups: Sequence[Group], skipped: list[Skipped], unmasked: list[int], context: Context) -> list[Finding]:
    """Also masks the skipped checks at those positions. One namespace at a time, since its masker is bulky."""
    by_namespace: dict[str, tuple[list[int], list[Group]]] = defaultdict(lambda: ([], []))
    for index in unmasked:
        by_namespace[ref.namespace if (ref := skipped[index].object) else ""][0].append(index)
    for group in groups:
        by_namespace[group.object.namespace][1].append(group)
    findings: dict[Group, list[Finding]] = {}
    for namespace, (indexes, own) in by_namespace.items():
        for index in indexes:
            reason = masked_text(skipped[index].reason, context.snapshot, namespace)
            skipped[index] = replace(skipped[index], reason=reason)
        findings |= {group: list(findings_of(group, context)) for group in own}
        forget_namespace(context.snapshot, namespace)
    return [finding for group in groups for finding in findings[group]]


def findings_from(problems: Sequence[tuple[str, Problem]], ref: Ref, context: Context) -> list[Finding]:
    """For problems that were measured on one container, each with its rule's id."""
    by_gravity = sorted(problems, key=lambda found: found[1].severity.rank)
    entries = [RuleProblem(all_rules()[rule_id], ref, problem) for rule_id, problem in by_gravity]
    return [finding for group in Cover(context).shown(entries) for finding in findings_of(group, context)]
