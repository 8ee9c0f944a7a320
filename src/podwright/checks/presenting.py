"""Turns entries into findings: masked, with their cause, their place in a file and what changed."""

from collections.abc import Iterator

from msgspec.structs import replace

from podwright.checks.context import Context
from podwright.checks.effects import Effect
from podwright.checks.entries import Group, RuleProblem
from podwright.checks.health.objects import health_of
from podwright.checks.links import onset
from podwright.checks.masking import masked_text
from podwright.checks.rule import Problem
from podwright.model.objects.meta import Ref
from podwright.results.findings import Change, Finding, Source


def findings_of(group: Group, context: Context) -> Iterator[Finding]:
    head = finding_of(group.head, group.cause.head if group.cause else None, context)
    if group.failing:
        ailments = health_of(group.object, context).ailments
        status = next((each.status for each in ailments if group.has_effect(each.effect)), None)
        head = replace(head, failing=True, severity=group.severity, status=status, since=onset(group, context))
    if change := _change(group, context):
        # Where the rule has nothing better than "read the log", going back is the fix.
        vague = not group.head.rule.names_cause and not (head.fix and head.fix.patch)
        head = replace(head, change=change, fix=change.remedy if vague and change.remedy else head.fix)
    yield head
    for entry in group.symptoms:
        yield replace(finding_of(entry, group.head, context), failing=group.failing)


def _change(group: Group, context: Context) -> Change | None:
    workload = context.workload(group.object)
    if not workload or group.cause or not group.failing or not group.has_effect(Effect.UNREADY):
        return None
    from podwright.checks.changes.recent import recent_change

    change = recent_change(workload, context)
    # A mere restart says nothing more about a cause that is known.
    return None if change and not change.remedy and group.head.rule.names_cause else change


def finding_of(entry: RuleProblem, cause: RuleProblem | None, context: Context) -> Finding:
    def masked(text: str) -> str:
        return text if entry.masked else masked_text(text, context.snapshot, entry.object.namespace)

    problem = entry.problem
    evidence = (*(() if cause else problem.unexplained), *problem.evidence)
    return Finding(
        rule=entry.rule.id,
        severity=problem.severity,
        object=entry.object,
        container=entry.container,
        key=problem.key or None,
        summary=masked(problem.summary),
        evidence=[masked(line) for line in dict.fromkeys(evidence) if line],
        caused_by=cause.rule.id if cause else None,
        cause_object=cause.object if cause else None,
        fix=problem.fix and replace(problem.fix, summary=masked(problem.fix.summary)),
        source=_source(problem, entry.object, context),
        field=problem.field,
    )


def _source(problem: Problem, ref: Ref, context: Context) -> Source | None:
    if problem.place and problem.place.local:
        return Source(problem.place.file, problem.place.line)
    origins, workload = context.snapshot.origins, context.workload(ref)
    if not origins:
        return None
    holder = (problem.fix and problem.fix.target) or ref
    if origin := origins.get(holder):
        prefix: str | None = ""
        if workload and problem.container and holder == workload.template_holder:
            prefix = workload.container_path(problem.container)
        return Source(origin.file, origin.line("" if prefix is None else prefix + problem.field))
    origin = next((origins[part] for part in workload.refs if part in origins), None) if workload else None
    return Source(origin.file, origin.line()) if origin else None
