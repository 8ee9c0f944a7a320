"""Judges each deployment unit by itself, and puts the results together."""

import dataclasses
from collections import ChainMap, defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

from msgspec.structs import replace

from podwright.manifests.reader import Reading
from podwright.manifests.rendering.repository_files import RepositoryFiles, is_remote
from podwright.manifests.rendering.written import Steps
from podwright.manifests.repository.layers import path_of, value_under
from podwright.manifests.repository.provenance import Provenance
from podwright.manifests.repository.units import Repository, UnitReading
from podwright.model.objects.meta import Ref
from podwright.model.workload import Workload, workloads
from podwright.results.baseline import Baseline
from podwright.results.causes import by_cause
from podwright.results.findings import CheckResult, Finding, Identity, Severity, Source

Judge = Callable[..., CheckResult]
"""The engine's `check`, which is given a Snapshot, `only` and `baseline`, and told whether it was `rendered`."""


def enrich_units(reading: Reading, repository: Repository, enrich: Callable[[Reading], Reading]) -> Reading:
    """For what is looked up after reading, such as images, whose tags differ from one unit to the next."""
    units, errors, skipped = [], list(reading.errors), list(reading.skipped)
    for unit in repository.units:
        own = enrich(Reading(unit.snapshot, [], []))
        variant = unit.variant and enrich(Reading(unit.variant, [], [])).snapshot
        units.append(unit._replace(snapshot=own.snapshot, variant=variant))
        errors += own.errors
        skipped += own.skipped
    return replace(
        reading,
        errors=list({str(error): error for error in errors}.values()),
        skipped=list(dict.fromkeys(skipped)),
        repository=dataclasses.replace(repository, units=units),
    )


def judge_units(
    repository: Repository, judge: Judge, only: Collection[Ref] | None, baseline: Baseline | None
) -> CheckResult:
    accepted = defaultdict[str, dict[Identity, Severity]](dict)
    for identity, severity in (baseline or {}).items():
        accepted[identity.unit][identity._replace(unit="")] = severity
    asked, has_context = None if only is None else set(only), any(unit.name is None for unit in repository.units)
    results = []
    for unit in repository.units:
        scope = unit.own if asked is None else unit.own & asked
        whole = asked is None and not (has_context and unit.name)
        own = ChainMap(accepted[unit.name or ""], accepted[""]) if baseline else None
        result = judge_unit(unit, judge, only=None if whole else scope, baseline=own, rendered=unit.name is not None)
        results.append(_attributed(result, unit, repository.files))
    return _joined(results)


def judge_unit(unit: UnitReading, judge: Judge, **scope: Any) -> CheckResult:
    result = judge(unit.snapshot, **scope)
    if not unit.variant:
        return result
    others = {(Identity.of(each), each.summary): each for each in judge(unit.variant, **scope).findings}
    certain = []
    for finding in result.findings:
        if other := others.get((Identity.of(finding), finding.summary)):
            evidence = [line for line in finding.evidence if line in other.evidence]
            certain.append(replace(finding, evidence=evidence, fix=finding.fix if finding.fix == other.fix else None))
    return replace(result, findings=certain)


def _attributed(result: CheckResult, unit: UnitReading, files: RepositoryFiles) -> CheckResult:
    if unit.name is None:
        return result

    by_ref = {workload.ref: workload for workload in workloads(unit.snapshot)} if result.findings else {}

    def attributed(finding: Finding) -> Finding:
        finding = replace(finding, unit=unit.name)
        return finding if finding.severity is Severity.NOTE else _at_its_source(finding, unit, files, by_ref)

    explained = {identity._replace(unit=unit.name): severity for identity, severity in result.explained.items()}
    return replace(result, findings=list(map(attributed, result.findings)), explained=explained)


def _at_its_source(finding: Finding, unit: UnitReading, files: RepositoryFiles, by_ref: dict[Ref, Workload]) -> Finding:
    """A patch or a value that overrides the base or the chart is the likelier mistake."""
    holder = (finding.fix and finding.fix.target) or finding.object
    if not unit.unit or not (rendered := unit.objects.get(holder)) or not finding.source:
        return finding
    provenance = Provenance(rendered, unit.unit, files)
    found = (provenance.setting(path) for path in _paths_at_fault(finding, holder, rendered.tree, by_ref.get(holder)))
    settings = [each for each in found if each and not is_remote(each.written.file)]
    places = [Source(files.shown(each.written.file), each.written.line) for each in settings]
    source = next((place for place, each in zip(places, settings, strict=True) if each.overrides), finding.source)
    if others := [f"{each.file}:{each.line}" for each in dict.fromkeys([finding.source, *places]) if each != source]:
        finding = replace(finding, evidence=[*finding.evidence, f"See also {', '.join(others[:3])}."])
    return replace(finding, source=source)


def _paths_at_fault(finding: Finding, holder: Ref, tree: dict[str, Any], workload: Workload | None) -> Iterator[Steps]:
    for step in (finding.fix and finding.fix.patch_to_apply) or ():
        yield path_of(tree, step["path"])
    prefix: str | None = ""
    if finding.container and holder == finding.object:
        containers = (*workload.spec.containers, *workload.spec.init_containers) if workload else ()
        own = next((each for each in containers if each.name == finding.container), None)
        prefix = workload.container_path(own) if workload and own else None
    if finding.field and prefix is not None:
        yield from _scalars(tree, path_of(tree, prefix + finding.field))


def _scalars(tree: Any, path: Steps) -> Iterator[Steps]:
    if not isinstance(value := value_under(tree, path), dict | list):
        yield path
        return
    for step in value if isinstance(value, dict) else range(len(value)):
        yield from _scalars(tree, (*path, step))


def _joined(results: list[CheckResult]) -> CheckResult:
    causes = [cause for result in results for cause in by_cause(result.findings)]
    causes.sort(key=lambda cause: (not cause.finding.failing, cause.finding.severity.rank))
    count, chains = sum(result.workloads for result in results), [r.chains for r in results if r.chains is not None]
    dated = next((result for result in results if result.clock.now), CheckResult([], [], 0))
    return CheckResult(
        [finding for cause in causes for finding in (cause.finding, *cause.symptoms)],
        list(dict.fromkeys(each for result in results for each in result.skipped)),
        count,
        silenced=sum(result.silenced for result in results),
        accepted=sum(result.accepted for result in results),
        chains=[chain for own in chains for chain in own] if chains else None,
        # That one unit has nothing to judge is among the skipped. It decides only if none has.
        incomplete=list(dict.fromkeys(why for r in results for why in r.incomplete if r.clock.now or not count))[:3],
        progressing=[ref for result in results for ref in result.progressing],
        down=[ref for result in results for ref in result.down],
        explained=dict(pair for result in results for pair in result.explained.items()),
        context=dated.context,
        clock=dated.clock,
    )
