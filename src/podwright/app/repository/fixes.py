"""Makes fixes where their faults are written: in a base, a patch, a values file or a deployer.

Each unit's fixes are chosen on its rendered objects. Edits of the sources are then proposed, and the repository is
rendered with them. An edit stays only if every object of every unit is then as it was, or as its own fixes want it.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from msgspec.structs import replace

from podwright.app.check import Checker, CheckReport
from podwright.app.fix import FixChoice, FixReport, FixRequest, FixSummary, diffs_of, outcome_of, version_advice
from podwright.app.repository.source_edits import SourceEdits
from podwright.checks.autofix import AutofixResult, FixStep, Store, choose_fixes, key_of
from podwright.manifests.editing.draft import Draft
from podwright.manifests.editing.source_file import replace_all
from podwright.manifests.editing.store import Manifests
from podwright.manifests.reader import Reading, read_files
from podwright.manifests.rendering.rendering import RenderedObject
from podwright.manifests.rendering.repository_files import RepositoryFiles
from podwright.manifests.repository.layers import manifest_of
from podwright.manifests.repository.units import Repository, UnitReading
from podwright.manifests.repository.variables import with_stand_ins
from podwright.model.decoding.decode import Decoder
from podwright.model.objects.kinds import KINDS
from podwright.model.objects.meta import Object, Ref
from podwright.model.snapshot import Snapshot
from podwright.results.findings import Finding, FixOutcome, Patch
from podwright.results.patches import UnfixableError, applied, between, same

_MOST_ROUNDS = 12


@dataclass(eq=False)
class _Proposal:
    unit: UnitReading
    target: Ref
    steps: list[FixStep]
    wanted: dict[str, Any]
    edits: SourceEdits
    objection: str = ""

    @property
    def files(self) -> set[str]:
        return {placement.holder.file for placement in self.edits.placements}

    def reject(self, why: str, fields: Collection[str] = ()) -> None:
        self.objection = self.objection or why
        self.edits.try_next(fields)


@dataclass
class _Objection:
    why: str
    fields: set[str] = field(default_factory=set)
    """JSON Pointers to what came out wrong in an object that is made from the same source."""


class _Sources:
    """A unit's rendered objects, as a place to plan fixes in."""

    def __init__(self, reading: UnitReading, files: RepositoryFiles) -> None:
        assert reading.unit
        self._objects, self._unit, self._files = reading.objects, reading.unit, files
        self._latest: dict[Ref, tuple[Any, SourceEdits]] = {}

    def patched(self, target: Ref, patch: Patch) -> Object:
        self.edits(target, tree := self.tree(target, patch))
        try:
            return Decoder(self._unit.namespace).from_tree(KINDS[target.kind], with_stand_ins(tree))
        except ValueError as error:
            raise UnfixableError(f"The result would not be valid: {error}.") from None

    def refusals(self, patches: Mapping[Ref, Patch]) -> Mapping[Ref, str]:
        return {}

    def tree(self, target: Ref, patch: Patch) -> Any:
        if target not in self._objects:
            raise UnfixableError(f"{target} is not part of {self._unit.name}.")
        return applied(self._objects[target].tree, patch)

    def edits(self, target: Ref, wanted: Any) -> SourceEdits:
        """What is proposed in the end is mostly what was planned last."""
        if target not in self._latest or not same(self._latest[target][0], wanted):
            self._latest[target] = wanted, SourceEdits(self._objects[target], wanted, self._unit, self._files)
        return self._latest[target][1]


class RepositoryFix:
    def __init__(self, checker: Checker, report: CheckReport, repository: Repository, request: FixRequest) -> None:
        self._checker, self._report, self._repository, self._request = checker, report, repository, request
        self._choice, self._draft = FixChoice(request), Draft(repository.files, writing=request.write)
        self._outcomes: list[tuple[Finding, FixOutcome]] = []
        self._patches: list[Patch] = []

    def run(self, tell: Callable[[FixSummary], None]) -> FixReport:
        result, listener = self._report.result, self._checker.session.listener
        reported = defaultdict[str | None, list[Finding]](list)
        for finding in result.findings:
            reported[finding.unit] += [finding] if finding.fix else []
        with listener.working("Planning fixes, and rendering them"):
            units = (unit for unit in self._repository.units if reported[unit.name])
            proposals = [each for unit in units for each in self._plan(unit, reported[unit.name])]
            after = self._settle(proposals)
        for each in proposals:
            for step in each.steps:
                file = each.edits.file_of([operation["path"] for operation in step.patch])
                shown = file and self._repository.files.shown(file)
                self._record([step], each.unit, shown, "" if file else each.objection)
        changes = self._draft.changes()
        diffs = diffs_of(changes, listener, wanted=self._request.diff)
        if self._request.write and changes:
            replace_all({change.file: change.after.text for change in changes})
            result = self._checker.judge(self._checker.enrich(after or self._read_again()))
        tried, unasked, rest = self._choice.sorted(self._outcomes)
        advice = version_advice(next((each.snapshot for each in self._repository.units), Snapshot([])), self._patches)
        tell(FixSummary(self._once_each(tried), self._once_each(unasked), advice, diffs))
        return FixReport(replace(result, fixes=[*tried, *unasked, *rest]), [])

    def _once_each(self, outcomes: list[FixOutcome]) -> list[FixOutcome]:
        """One edit of a base fixes many units."""
        sources, first = (
            {id(outcome): finding.source for finding, outcome in self._outcomes},
            dict[object, FixOutcome](),
        )
        for each in outcomes:
            name = each.object.rpartition("/")[2] if not each.unit or not sources[id(each)] else ""
            first.setdefault((each.state, each.file, each.rule, each.container, sources[id(each)], name), each)
        return list(first.values())

    def _plan(self, unit: UnitReading, reported: list[Finding]) -> Iterator[_Proposal]:
        plan, shown = AutofixResult(unit.snapshot, reported), {key_of(finding): finding for finding in reported}
        sources = _Sources(unit, self._repository.files) if unit.unit else None
        manifests = Manifests(unit.snapshot, self._report.reading.namespace, writing=self._request.write)
        store: Store = sources or manifests
        unreported = set[Any]()
        if not all(map(self._choice.passed_over, reported)):
            start = AutofixResult(unit.snapshot, self._checker.all_findings(unit.snapshot))
            unreported = set(map(key_of, start.findings)) - shown.keys()
            plan = choose_fixes(start, self._checker.all_findings, store, partial(self._wants, unit, unreported))
        for finding in plan.findings:
            if finding.fix and (key := key_of(finding)) not in unreported:
                reason = self._choice.passed_over(finding) or plan.refused.get(key)
                file = finding.source.file if finding.source else None
                self._outcomes.append(
                    (finding, outcome_of(finding, state="left", reason=reason, file=file, unit=unit.name))
                )
        for target, steps in plan.steps_by_target.items():
            if sources:
                wanted = sources.tree(target, plan.patches[target])
                yield _Proposal(unit, target, steps, wanted, sources.edits(target, wanted))
            else:
                self._record(steps, unit, manifests.file_of(target), "")
        if not sources:
            self._draft.adopt(manifests.changes(plan.patches))

    def _wants(self, unit: UnitReading, unreported: set[Any], finding: Finding) -> bool:
        is_own = finding.fix is not None and finding.fix.target in unit.own
        return is_own and key_of(finding) not in unreported and not self._choice.passed_over(finding)

    def _record(self, steps: list[FixStep], unit: UnitReading, file: str | None, objection: str) -> None:
        state = "left" if objection or not file else "fixed" if self._request.write else "planned"
        for finding, _, patch, _ in steps:
            outcome = outcome_of(finding, state=state, reason=objection or None, file=file, unit=unit.name)
            self._outcomes.append((finding, outcome))
            self._patches += [] if objection else [patch]

    def _settle(self, proposals: list[_Proposal]) -> Reading | None:
        """Leaves in the draft the edits that hold. Returns the repository as they leave it, if there are any."""
        rounds = 0
        while live := self._draft_all(proposals):
            after, rounds = self._read_again(), rounds + 1
            if not (objections := _objections(live, self._repository, after) or self._harm_elsewhere(live)):
                return after
            for proposal, objection in objections.items():
                proposal.reject(objection.why, objection.fields)
                if rounds >= _MOST_ROUNDS:
                    proposal.edits.give_up()
        return None

    def _harm_elsewhere(self, live: list[_Proposal]) -> dict[_Proposal, _Objection]:
        """A base that lies outside what was named may serve units that were not read."""
        reaching = [each for each in live if not all(map(self._repository.was_asked_for, each.files))]
        if not reaching or not (others := self._others):
            return {}
        after = others.read_again(replace(others.options, edits=self._draft.texts))
        return _objections(reaching, others, after)

    @cached_property
    def _others(self) -> Repository | None:
        own, names = self._repository, {each.name for each in self._repository.units}
        options = replace(own.options, changed=None)
        if not (whole := read_files([own.files.root], self._report.reading.namespace, options).repository):
            return None

        def is_other(reading: UnitReading) -> bool:
            overlay = reading.unit and reading.unit.rendering.overlay
            return reading.name not in names and not (overlay and own.was_asked_for(overlay.file))

        return dataclasses.replace(whole, units=list(filter(is_other, whole.units)))

    def _draft_all(self, proposals: list[_Proposal]) -> list[_Proposal]:
        self._draft.clear()
        for proposal in proposals:
            while proposal.edits.placements:
                try:
                    self._draft.make(proposal.edits.placements)
                    break
                except UnfixableError as error:
                    proposal.reject(str(error))
        return [proposal for proposal in proposals if proposal.edits.placements]

    def _read_again(self) -> Reading:
        return self._repository.read_again(replace(self._repository.options, edits=self._draft.texts))


def _objections(live: list[_Proposal], before: Repository, after: Reading) -> dict[_Proposal, _Objection]:
    assert after.repository
    by_file, own = defaultdict[str, list[_Proposal]](list), {(each.unit.name, each.target): each for each in live}
    for each in live:
        for file in each.files:
            by_file[file].append(each)
    origins = {each: _origin(each.unit.objects[each.target], before.files) for each in live}
    old, new, found = _contents(before), _contents(after.repository), dict[_Proposal, _Objection]()
    for reading in before.units:
        if not (unit := reading.unit):
            continue
        was, now = old[unit.name], new.get(unit.name)
        for ref in was.keys() | (now or {}).keys():
            proposal, got = own.get((unit.name, ref)), (now or {}).get(ref)
            if not (fields := _differences(proposal.wanted if proposal else was.get(ref), got)):
                continue
            if proposal and not (now and _differences(was[ref], got)):
                why = "No edit that podwright tried has that effect, so the value must come from elsewhere."
                found.setdefault(proposal, _Objection(why))
                continue
            files = {file for each in unit.lineage() for file in each.sources}
            suspects = [each for file in files for each in by_file.get(file, ())]
            origin = _origin(reading.objects[ref], before.files) if ref in reading.objects else None
            alike = [each for each in suspects if origins[each] == origin]
            effect = f"also change {ref} in {unit.name}" if now else f"keep {unit.name} from rendering"
            for each in [each for each in alike if each.edits.touches(fields)] or alike or suspects:
                found.setdefault(each, _Objection(f"The edit would {effect}.")).fields |= fields if alike else set()
    return found


def _origin(rendered: RenderedObject, files: RepositoryFiles) -> tuple[str, object]:
    """Equal for the copies that units make of one manifest or template."""
    manifest = manifest_of(rendered, files)
    return rendered.file, manifest and (manifest.document, manifest.path)


def _contents(repository: Repository) -> dict[str, dict[Ref, Any]]:
    """Without the ConfigMaps that hold values for other units, since to edit those is the point."""
    units = [(each.unit, each.objects) for each in repository.units if each.unit]
    consulted = {id(found) for unit, _ in units for _, found in unit.consulted}
    return {
        unit.name: {ref: each.tree for ref, each in objects.items() if id(each) not in consulted}
        for unit, objects in units
    }


def _differences(wanted: Any, got: Any) -> set[str]:
    """A chart may make up a Secret's values at each rendering, and put a checksum of what it renders on its pods."""
    if not wanted or not got:
        return {""} if wanted or got else set()
    changes = ((step["op"], step["path"]) for step in between(wanted, got))
    is_secret = wanted.get("kind") == "Secret"
    return {
        path
        for op, path in changes
        if op != "replace"
        or not ("/annotations/checksum" in path or (is_secret and path.startswith(("/data/", "/stringData/"))))
    }
