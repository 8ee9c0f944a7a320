"""Keeps of a result what a change introduces, and says what applying that change will do."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from podwright.app.check import Checker, CheckReport
from podwright.app.session import Session
from podwright.manifests.reader import Reading, read_files
from podwright.manifests.rendering.git import export, git
from podwright.manifests.rendering.repository_files import RenderError
from podwright.manifests.rendering.written import text_at
from podwright.manifests.repository.deployer_context import remotes_of
from podwright.model.errors import PodwrightError
from podwright.model.objects.meta import Ref
from podwright.model.snapshot import Snapshot
from podwright.model.workload import ROLLED_KINDS
from podwright.results.baseline import accepts
from podwright.results.causes import Cause, by_cause
from podwright.results.findings import CheckResult, Comparison, Finding, Identity, Severity, Update
from podwright.validation.updates import immutable_changes, template_changes

# An object with one of these is deleted and made again, so no field of it is immutable.
_RECREATED = {
    "helm.sh/hook": "",
    "argocd.argoproj.io/hook": "",
    "argocd.argoproj.io/sync-options": "force=true",
    "kustomize.toolkit.fluxcd.io/force": "enabled",
}


class _Deployed(NamedTuple):
    unit: str | None
    tree: Mapping[str, Any]
    forced: bool


class GitRevision(NamedTuple):
    name: str
    root: Path
    commit: str


def check_since(name: str, checker: Checker) -> CheckReport:
    revision = _find_revision(name, checker.request.paths)
    report = checker.run()
    return report._replace(result=_introduced(revision, checker, report))


def _find_revision(name: str, paths: Sequence[str]) -> GitRevision:
    """Where the work left that revision, so that what others have changed since doesn't count."""
    if not paths or not all(os.path.isdir(path) or os.path.isfile(path) for path in paths):  # noqa: PTH112, PTH113
        raise PodwrightError("--since takes the paths of files or folders in a Git repository")
    first = Path(paths[0]).resolve()
    try:
        top = git(first if first.is_dir() else first.parent, "rev-parse", "--show-toplevel")
    except RenderError as error:
        raise PodwrightError(f"--since {name}: {error}") from None
    root = Path(os.fsdecode(top.rstrip(b"\r\n"))).resolve()
    if stray := next((path for path in paths if not Path(path).resolve().is_relative_to(root)), None):
        raise PodwrightError(f"--since {name}: {stray} is not in the repository at {root}")
    try:
        commit = git(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").decode().strip()
    except RenderError:
        raise PodwrightError(f"--since {name}: no such revision; a shallow clone must fetch it first") from None
    with suppress(RenderError):  # A shallow clone may lack the common ancestor.
        commit = git(root, "merge-base", commit, "HEAD").decode().strip()
    return GitRevision(name, root, commit)


def _introduced(revision: GitRevision, checker: Checker, report: CheckReport) -> CheckResult:
    result, reading = report
    with tempfile.TemporaryDirectory(prefix="podwright-") as folder:
        copy = Path(folder, revision.root.name or "repository").resolve()
        with checker.session.listener.working(f"Checking {revision.name}"):
            earlier, old = _check_copy(revision, copy, checker, reading)
            updates = list(
                _updates(_deployed(old, copy), _deployed(reading, revision.root), checker.only(reading.snapshot))
            )
        known = dict[Identity, Severity]()
        renderable = _rendered(old)
        for finding in sorted(earlier.findings, key=lambda each: -each.severity.rank):
            known[_identity(finding, renderable, copy)] = finding.severity
    rendered = _rendered(reading)
    causes = by_cause(result.findings)
    new = [c for c in causes if not accepts(known, _identity(c.finding, rendered, revision.root), c.finding.severity)]
    broken = [unit.name for unit in reading.repository.failed if unit.name in renderable] if reading.repository else []
    old_gaps = set(earlier.skipped)
    return replace(
        result,
        findings=[finding for cause in new for finding in (cause.finding, *cause.symptoms)],
        skipped=[each for each in result.skipped if each.runs_pods or each not in old_gaps],
        incomplete=[*result.incomplete, *(f"{name} could be rendered before this change" for name in broken)],
        comparison=Comparison(revision.name, revision.commit, _troubles(causes) - _troubles(new), updates),
    )


def _troubles(causes: list[Cause]) -> int:
    return sum(cause.finding.severity is not Severity.NOTE for cause in causes)


def _check_copy(revision: GitRevision, copy: Path, checker: Checker, reading: Reading) -> CheckReport:
    try:
        (copy / ".git").mkdir(parents=True)
        export(revision.root, revision.commit, copy)
    except (RenderError, OSError) as error:
        raise PodwrightError(f"--since {revision.name}: {error}") from None

    def moved(path: str) -> str:
        real = Path(path).resolve()
        return str(copy / real.relative_to(revision.root)) if real.is_relative_to(revision.root) else path

    request = checker.request
    if not (paths := [path for path in map(moved, request.paths) if os.path.lexists(path)]):
        return CheckReport(CheckResult([], [], 0), Reading(Snapshot([]), [], []))
    links = [
        (name, moved(path))
        for name, path in request.images.links
        if os.path.lexists(moved(path).rpartition("#")[0] or moved(path))
    ]
    images = replace(request.images, links=links)
    whole = replace(request, paths=paths, names=(), selector=None, among=None, baseline=None, images=images)
    earlier = Checker(Session(checker.session.target), whole)
    renderer = reading.repository.options.renderer if reading.repository else None
    options = replace(earlier.unit_options, renderer=renderer, remotes=remotes_of(revision.root))
    old = earlier.enrich(read_files(paths, checker.session.target.namespace or None, options))
    return CheckReport(earlier.judge(old), old)


def _rendered(reading: Reading) -> set[str | None]:
    return {each.name for each in reading.repository.units if each.unit} if reading.repository else set()


def _identity(finding: Finding, rendered: set[str | None], root: Path) -> Identity:
    """How plain files fall into units depends on their neighbours, so their folder stands for the unit."""
    identity = Identity.of(finding)
    if finding.unit in rendered:
        return identity
    return identity._replace(unit=_folder(finding.source.file, root) if finding.source else "")


def _folder(file: str, root: Path) -> str:
    return os.path.relpath(Path(file).resolve().parent, root)


def _deployed(reading: Reading, root: Path) -> dict[Ref, dict[str, _Deployed]]:
    """Each object's copies, by their unit or their folder."""
    found = defaultdict[Ref, dict[str, _Deployed]](dict)
    units = reading.repository.units if reading.repository else ()
    for each in units:
        if unit := each.unit:
            forced = bool(unit.deployer) and text_at(unit.deployer and unit.deployer.tree, "spec", "force") == "true"
            for ref, rendered in each.objects.items():
                found[ref][unit.name] = _Deployed(unit.name, rendered.tree, forced)
    plain = [(u.name, u.snapshot, u.own) for u in units if not u.unit] if units else []
    for name, snapshot, own in (
        plain if reading.repository else [(None, reading.snapshot, frozenset(reading.snapshot.origins))]
    ):
        for ref in own:
            if (origin := snapshot.origins.get(ref)) and origin.is_manifest and (tree := origin.tree()):
                found[ref][_folder(origin.file, root)] = _Deployed(name, tree, forced=False)
    return found


def _updates(
    old: dict[Ref, dict[str, _Deployed]], new: dict[Ref, dict[str, _Deployed]], only: Collection[Ref] | None
) -> Iterator[Update]:
    for ref, copies in sorted(new.items()):
        earlier = old.get(ref, {}) if only is None or ref in only else {}
        for place, now in copies.items():
            moved = next(iter(earlier.values())) if len(earlier) == len(copies) == 1 else None
            if not (was := earlier.get(place, moved)) or was.tree == now.tree:
                continue
            fields = list(immutable_changes(was.tree, now.tree))
            if fields and not now.forced and not _is_recreated(now.tree):
                yield Update(ref, now.unit, "refused", fields)
            elif fields := template_changes(was.tree, now.tree) or (fields if ref.kind in ROLLED_KINDS else []):
                yield Update(ref, now.unit, "restarts", fields)


def _is_recreated(tree: Mapping[str, Any]) -> bool:
    values = {key: text_at(tree, "metadata", "annotations", key).lower() for key in _RECREATED}
    return any(value and _RECREATED[key] in value for key, value in values.items())
