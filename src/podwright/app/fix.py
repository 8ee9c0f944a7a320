"""Plans the fixes for what `check` found, and makes them in the files or in the cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from podwright.app.check import Checker, CheckReport
from podwright.app.listener import Listener
from podwright.checks.autofix import AutofixResult, FixStep, Store, choose_fixes, key_of
from podwright.checks.silence import Silence
from podwright.manifests.editing.diff import unified
from podwright.manifests.editing.source_file import replace_all
from podwright.manifests.editing.store import FileChange, Manifests
from podwright.manifests.reader import read_files
from podwright.model.errors import InputError, PodwrightError
from podwright.model.objects.meta import Ref
from podwright.model.snapshot import Snapshot
from podwright.model.workload import workloads
from podwright.rebalance.gate.permissions import Permissions
from podwright.results.findings import CheckResult, Finding, FixOutcome, Patch, Severity
from podwright.results.patches import UnfixableError

if TYPE_CHECKING:
    from podwright.app.fix_rollouts import FixRollout
    from podwright.cluster.write.patching import Cluster

_NEEDS_REVIEW = "It needs judgement; --include-review makes it."
_NO_VERSION = (
    "With no version known, a delay runs the image's `sleep`. From Kubernetes 1.30 it needs none; "
    "--kubernetes-version gives that fix."
)


@dataclass(frozen=True, kw_only=True)
class FixRequest:
    write: bool = False
    """Whether to edit the files, or patch the cluster. Without it, the fixes are only planned."""
    diff: bool = False
    include_review: bool = False
    only: Sequence[Silence] = ()
    """Rules, or `*`, with globs of objects. Empty for all."""
    permissions: Permissions = field(default_factory=Permissions)
    timeout: float | None = None
    """For each rollout in a cluster."""


class FixSummary(NamedTuple):
    tried: list[FixOutcome]
    unasked: list[FixOutcome]
    """Those that wait for a review."""
    advice: str
    diffs: list[str]
    """One for each file or object, if they were asked for."""


class FixReport(NamedTuple):
    result: CheckResult
    """What is left, and in `fixes` what was done."""
    failures: list[InputError]
    """The objects that the cluster would not let it patch, or whose rollout failed."""


def fix(checker: Checker, report: CheckReport, request: FixRequest, tell: Callable[[FixSummary], None]) -> FixReport:
    """Fixes what `checker` found. `tell` is called once the writes have ended, even if Ctrl-C ended them."""
    if repository := report.reading.repository:
        from podwright.app.repository.fixes import RepositoryFix

        return RepositoryFix(checker, report, repository, request).run(tell)
    return _FixRun(checker, report, request, tell).run()


class FixChoice:
    """Which fixes a request asks for."""

    def __init__(self, request: FixRequest) -> None:
        self._request = request

    def sorted(self, outcomes: Iterable[tuple[Finding, FixOutcome]]) -> tuple[list[FixOutcome], ...]:
        """Those that were tried, those that wait for a review, and the rest."""
        tried, unasked, rest = list[FixOutcome](), list[FixOutcome](), list[FixOutcome]()
        for finding, outcome in outcomes:
            (tried if not self.passed_over(finding) else unasked if self._awaits_review(finding) else rest).append(
                outcome
            )
        return tried, unasked, rest

    def passed_over(self, finding: Finding) -> str | None:
        """Why its fix is not even tried."""
        return _NEEDS_REVIEW if self._awaits_review(finding) else self._excluded(finding)

    def _awaits_review(self, finding: Finding) -> bool:
        risky = finding.fix is not None and finding.fix.safety == "review"
        return risky and not self._request.include_review and not self._excluded(finding)

    def _excluded(self, finding: Finding) -> str | None:
        fix = finding.fix
        if not fix or not fix.patch_to_apply or fix.safety == "manual":
            return "It has to be made by hand."
        if finding.caused_by:
            return f"It is a symptom of {finding.caused_by}."
        if self._request.only and not any(
            rule in ("*", finding.rule) and fnmatchcase(str(ref).lower(), objects.lower())
            for rule, objects in self._request.only
            for ref in (finding.object, fix.target)
        ):
            return "--fix-only leaves it out."
        if fix.safety == "safe":
            return None
        if finding.severity is Severity.NOTE and all(rule != finding.rule for rule, _ in self._request.only):
            return f"It is only advice; --include-review --fix-only {finding.rule} takes it."
        return None


class _FixRun:
    def __init__(
        self, checker: Checker, report: CheckReport, request: FixRequest, tell: Callable[[FixSummary], None]
    ) -> None:
        result, reading = report
        self._checker, self._request, self._reading, self._result, self._tell = checker, request, reading, result, tell
        self._session, self._live, self._only = (
            checker.session,
            not checker.request.paths,
            checker.only(reading.snapshot),
        )
        self._start = AutofixResult(reading.snapshot, self._checker.all_findings(reading.snapshot))
        # What a baseline accepts is not to be fixed, but must not get worse either.
        self._accepted = set(map(key_of, self._start.findings)) - set(map(key_of, result.findings))
        self._choice = FixChoice(request)
        self._outcomes: list[FixOutcome] = []
        self._diffs: list[str] = []
        self._failures: list[InputError] = []
        self._failed_rollout: Ref | None = None

    def run(self) -> FixReport:
        snapshot = self._in_cluster() if self._live else self._in_files()
        result = self._result
        if snapshot is not self._reading.snapshot:
            result = self._checker.judge(replace(self._reading, snapshot=snapshot))
        return FixReport(replace(result, fixes=self._outcomes), self._failures)

    def _in_files(self) -> Snapshot:
        snapshot, namespace = self._reading.snapshot, self._reading.namespace
        store = Manifests(snapshot, namespace, writing=self._request.write)
        plan = self._plan(store)
        changes = store.changes(plan.patches)
        self._diffs += diffs_of(changes, self._session.listener, wanted=self._request.diff)
        if self._request.write:
            replace_all({change.file: change.after.text for change in changes})
        for step in plan.steps:
            self._record(step, state="fixed" if self._request.write else "planned", file=store.file_of(step.target))
        self._report(plan, version_advice(snapshot, [step.patch for step in plan.steps]))
        if not self._request.write or not changes:
            return snapshot
        # The lines have moved.
        origins = read_files([change.file.name for change in changes], namespace).snapshot.origins
        known = snapshot.origins
        return plan.snapshot.revised(
            origins={r: o for r, o in origins.items() if r in known and known[r].file == o.file}
        )

    def _in_cluster(self) -> Snapshot:
        from podwright.app.fix_rollouts import FixRollout
        from podwright.cluster.write.patching import Cluster

        snapshot, writing = self._reading.snapshot, self._request.write
        cluster = Cluster(self._session.api, snapshot, writing=writing)
        plan, done = self._plan(cluster), list[FixStep]()
        by_ref = {ref: each for each in workloads(snapshot) for ref in (each.ref, each.template_holder)}
        try:
            for target, steps in plan.steps_by_target.items():
                workload, patch = by_ref.get(target), [part for step in steps for part in step.patch]
                rollout = workload and FixRollout(self._checker, workload, steps[-1].result, self._request.permissions)
                fields = self._patch(cluster, target, patch, rollout if rollout and rollout.replaces_pods else None)
                for step in steps:
                    self._record(step, **fields)
                done += steps if fields["state"] == "fixed" else ()
        finally:  # Ctrl-C must not cost the user the way back.
            advice = "--fix --apply patches the cluster." if plan.steps and not writing else ""
            self._report(plan, advice)
        for target, cause in cluster.failures.items():
            self._failures.append(failure := InputError(str(target), None, cause))
            self._session.listener.error(str(failure))
        return snapshot.revised(step.result for step in done) if done else snapshot

    def _patch(self, cluster: "Cluster", target: Ref, patch: Patch, rollout: "FixRollout | None") -> dict[str, Any]:
        """The fields of its outcomes."""
        if self._failed_rollout:
            return {"state": "left", "reason": f"It was not tried, as the rollout of {self._failed_rollout} failed."}
        try:
            if rollout and (refusal := rollout.refusal(self._reading.snapshot, refresh=self._request.write)):
                return {"state": "left", "reason": refusal}
        except PodwrightError as error:
            cluster.failures[target] = str(error)
            return {"state": "left", "reason": str(error)}
        warnings, undo = cluster.warnings(target, patch), cluster.undo(target, patch)
        if self._request.diff:
            self._diffs.append(cluster.diff(target, patch))
        if not self._request.write:
            return {"state": "planned", "warnings": warnings}
        try:
            cluster.write(target, patch)
            if rollout and (failed := self._roll_out(cluster, target, patch, rollout)):
                self._failed_rollout, cluster.failures[target] = target, failed["reason"]
                return failed
        except UnfixableError as error:
            if target not in cluster.unconfirmed:
                return {"state": "left", "reason": str(error)}
            warnings = ["A write got no answer, so the patch may have been made."]
            return {"state": "left", "reason": str(error), "warnings": warnings, "undo": undo}
        except KeyboardInterrupt:
            self._session.listener.warn(
                f"interrupted while patching {target}; if the patch was made, undo it with: {undo}"
            )
            raise
        return {"state": "fixed", "warnings": warnings, "undo": undo}

    def _roll_out(self, cluster: "Cluster", target: Ref, patch: Patch, rollout: "FixRollout") -> dict[str, Any] | None:
        """Follows the rollout, and undoes the patch if that fails. None if it went well."""
        stays = {"state": "left", "undo": cluster.undo(target, patch)}
        try:
            why = rollout.follow(self._request.timeout)
        except PodwrightError as error:
            return stays | {"reason": f"The patch was made, but its rollout could not be followed: {error}"}
        if why is None:
            return None
        self._session.listener.say(f"undoing the patch of {target}")
        try:
            cluster.revert(target, patch)
        except UnfixableError as error:
            return stays | {"reason": f"Its rollout failed ({why}), and the patch could not be undone. {error}"}
        trouble = rollout.follow_undo(self._request.timeout)
        warnings = [f"Its earlier pods are not all back: {trouble}."] if trouble else []
        return {
            "state": "left",
            "reason": f"Its rollout failed ({why}), so the patch was undone.",
            "warnings": warnings,
        }

    def _plan(self, store: Store) -> AutofixResult:
        return choose_fixes(
            self._start,
            self._checker.all_findings,
            store,
            lambda f: self._in_scope(f) and not self._choice.passed_over(f),
        )

    def _in_scope(self, finding: Finding) -> bool:
        return key_of(finding) not in self._accepted and (self._only is None or finding.object in self._only)

    def _record(self, step: FixStep, **fields: Any) -> None:
        self._outcomes.append(outcome_of(step.finding, **fields))

    def _report(self, plan: AutofixResult, advice: str) -> None:
        failed, unasked, rest = self._choice.sorted(self._left(plan))
        tried = [*self._outcomes, *failed]
        self._outcomes = [*tried, *unasked, *rest]
        self._tell(FixSummary(tried, unasked, advice, self._diffs))

    def _left(self, plan: AutofixResult) -> Iterator[tuple[Finding, FixOutcome]]:
        made, origins = {key_of(step.finding): step.finding for step in plan.steps}, plan.snapshot.origins
        for finding in plan.findings:
            key = key_of(finding)
            # Running pods go on showing a fault whose fix has just been made.
            lingers = key in made and (made[key].summary == finding.summary or self._live)
            if finding.fix and self._in_scope(finding) and not lingers:
                origin = origins.get(finding.fix.target or finding.object)
                reason = self._choice.passed_over(finding) or plan.refused.get(key)
                yield finding, outcome_of(finding, state="left", reason=reason, file=origin and origin.file)


def diffs_of(changes: Sequence[FileChange], listener: Listener, *, wanted: bool) -> list[str]:
    """Warns of what is amiss with the changes, even if no diff is wanted."""
    diffs = [unified(change) for change in changes] if wanted else []
    for change, diff in zip(changes, diffs, strict=False):
        if diff.flaw:
            listener.warn(f"the diff of {change.file.name} can't be applied, as {diff.flaw}; --fix can make the edit")
    for change in changes:
        if change.generated:
            listener.warn(f"{change.file.name} says that it is generated; fix its source too")
    return [diff.text for diff in diffs]


def version_advice(snapshot: Snapshot, patches: list[Patch]) -> str:
    return _NO_VERSION if snapshot.version is None and _runs_sleep(patches) else ""


def _runs_sleep(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_runs_sleep, value.values()))
    return isinstance(value, list) and (value[:1] == ["sleep"] or any(map(_runs_sleep, value)))


def outcome_of(finding: Finding, **fields: Any) -> FixOutcome:
    assert finding.fix
    fix, target = finding.fix, finding.fix.target
    return FixOutcome(
        rule=finding.rule,
        object=str(finding.object),
        container=finding.container,
        summary=fix.summary,
        safety=fix.safety,
        target=target and str(target),
        patch=fix.patch,
        **fields,
    )
