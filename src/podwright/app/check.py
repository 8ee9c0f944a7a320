"""Names the cause of each failure or risk, in files or in a live cluster."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from msgspec import Struct, structs

from podwright.app.images import ImageLookup, ImageSources
from podwright.app.naming import refs_labelled, refs_named
from podwright.app.repository.tracked import has_source_file
from podwright.app.session import Session
from podwright.checks.engine import check
from podwright.checks.fixes import fixed_in_files
from podwright.checks.silence import Silence
from podwright.checks.verdicts import WorkloadJudge, judge_all
from podwright.manifests.reader import Reading
from podwright.manifests.unit_options import UnitOptions
from podwright.model.errors import NothingToReadError, UnreadInputError
from podwright.model.objects.events import Event
from podwright.model.objects.meta import Ref
from podwright.model.objects.nodes import Namespace
from podwright.model.objects.pods import Pod
from podwright.model.objects.selectors import LabelSelector
from podwright.model.snapshot import Snapshot
from podwright.model.workload_kinds import WorkloadKind
from podwright.results.baseline import Baseline, for_any_unit
from podwright.results.findings import CheckResult, Finding, Severity


class CheckRequest(Struct, frozen=True, kw_only=True):
    paths: Sequence[str] = ()
    """Empty for the live cluster."""
    names: Sequence[str] = ()
    """Words such as `deploy/web`. Empty for everything."""
    selector: LabelSelector | None = None
    """Only the objects that have these labels, or whose pods do."""
    severity: Severity | None = None
    """The least that reports show."""
    among: Collection[Ref] | None = None
    """The objects to judge, where no names are given."""
    silences: Sequence[Silence] = ()
    workload_kinds: Sequence[WorkloadKind] = ()
    """Custom kinds that run pods, besides those that podwright knows."""
    baseline: Baseline | None = None
    images: ImageSources = ImageSources()
    chains: bool = False
    """Whether the result also tells the way of each stop signal."""
    fetch: bool = False
    """Whether remote charts and bases may be downloaded."""
    changed: frozenset[str] | None = None
    """Files. Only the deployment units that these reach are judged."""


class CheckReport(NamedTuple):
    result: CheckResult
    reading: Reading
    """What was judged. If it has `errors`, the result covers only the rest."""


class Checker:
    """`run` reads and judges. `judge` alone serves a caller that has its own snapshot, as often as it likes.

    What it has learnt about images is kept from one reading to the next.
    """

    def __init__(self, session: Session, request: CheckRequest) -> None:
        self.session, self.request = session, request
        self._images = ImageLookup(session, request.images, request.paths)

    def run(self) -> CheckReport:
        """One bad file doesn't hide the rest. Raises UnreadInputError if nothing could be read."""
        try:
            reading = self.read()
        except NothingToReadError as nothing:
            self.session.listener.error(str(nothing))
            result = CheckResult(
                [], [], 0, incomplete=[str(nothing)], context=self.session.api.connection.context or None
            )
            return CheckReport(result, Reading(Snapshot([]), [], []))
        if reading.errors and not any(reading.snapshot):
            raise UnreadInputError(reading.errors)
        for error in reading.errors:
            self.session.listener.error(str(error))
        return CheckReport(self.judge(reading), reading)

    def read(self) -> Reading:
        session, paths = self.session, self.request.paths
        if not paths:
            return self.enrich(session.read(paths))
        return self.enrich(session.read_files(paths, session.target.namespace or None, self.unit_options))

    @property
    def unit_options(self) -> UnitOptions:
        request, version = self.request, self.session.target.kubernetes_version
        stated = f"{version.major}.{version.minor}.{max(version.patch, 0)}" if version else ""
        return UnitOptions(fetch=request.fetch, kubernetes_version=stated, changed=request.changed)

    def enrich(self, reading: Reading) -> Reading:
        """Adds what the objects only point to: images, and the scripts that a live cluster's pods mount."""
        reading = self._with_workload_kinds(reading)
        only = cache(partial(self.only, reading.snapshot))

        def enriched(part: Reading) -> Reading:
            part, version = self._images.add_to(part, only), self.session.target.kubernetes_version
            return structs.replace(part, snapshot=part.snapshot.revised(version=version)) if version else part

        if reading.repository:
            from podwright.app.repository.judging import enrich_units

            reading = enrich_units(reading, reading.repository, enriched)
        else:
            reading = enriched(reading)
        self._images.warn_of_unused_links()
        if self.request.paths:
            return reading
        from podwright.app.mounted_scripts import with_mounted_scripts

        return with_mounted_scripts(reading, self.session.api, self.only(reading.snapshot))

    def judge(self, reading: Reading, on_workloads: WorkloadJudge = judge_all) -> CheckResult:
        """It reads nothing, neither files nor the cluster."""
        reading = self._with_workload_kinds(reading)
        request, only = self.request, self.only(reading.snapshot)
        namespace = "" if reading.snapshot.coverage.namespace else self._namespace_in_files

        def judge(snapshot: Snapshot, *, rendered: bool = False, **scope: Any) -> CheckResult:
            with fixed_in_files(has_source_file(snapshot, rendered=rendered)):
                return check(
                    snapshot,
                    silences=request.silences,
                    namespace=namespace,
                    chains=request.chains,
                    on_workloads=on_workloads,
                    **scope,
                )

        if reading.repository:
            from podwright.app.repository.judging import judge_units

            result = judge_units(reading.repository, judge, only, request.baseline)
        else:
            result = judge(reading.snapshot, only=only, baseline=request.baseline and for_any_unit(request.baseline))
        result = structs.replace(result, skipped=[*reading.skipped, *result.skipped])
        incomplete = [*result.incomplete, *self._unjudged(reading, result)]
        return structs.replace(result, incomplete=incomplete, least_shown=request.severity)

    def all_findings(self, snapshot: Snapshot) -> Sequence[Finding]:
        """Whatever the request's names and baseline, since a fix to one workload can harm another."""
        return check(snapshot, silences=self.request.silences).findings

    def only(self, snapshot: Snapshot) -> Collection[Ref] | None:
        """The objects that the request is about, or None for all."""
        request, namespace = self.request, snapshot.coverage.namespace or self.session.target.namespace
        named = refs_named(request.names, snapshot, namespace) if request.names else request.among
        if request.selector is None:
            return named
        return [ref for ref in refs_labelled(request.selector, snapshot, namespace) if named is None or ref in named]

    def _with_workload_kinds(self, reading: Reading) -> Reading:
        kinds = self.request.workload_kinds
        if not kinds:
            return reading

        def extended(part: Reading) -> Reading:
            return structs.replace(part, snapshot=part.snapshot.with_workload_kinds(kinds))

        if not reading.repository:
            return extended(reading)
        from podwright.app.repository.judging import enrich_units

        return enrich_units(extended(reading), reading.repository, extended)

    def _unjudged(self, reading: Reading, result: CheckResult) -> Iterator[str]:
        """What only the reading knows to be missing."""
        if reading.errors:
            yield "part of the input could not be read"
        elif (
            not result.workloads
            and not result.incomplete
            and self.request.changed is None
            and any(each.runs_pods for each in reading.skipped)
        ):
            yield "all that would run pods was skipped"
        if (asked := self._namespace_in_files) and (reason := _why_not_of(asked, reading)):
            yield reason

    @property
    def _namespace_in_files(self) -> str:
        target = self.session.target
        return (target.namespace or "") if self.request.paths and not target.all_namespaces else ""


def _why_not_of(namespace: str, reading: Reading) -> str | None:
    """Why files can't speak for the namespace that was asked about. Manifests alone need not be of it."""
    snapshot, coverage = reading.snapshot, reading.snapshot.coverage
    only_stored = not reading.repository and all(each.stored for each in snapshot)
    if coverage.namespace:
        is_other = only_stored and coverage.namespace != namespace
        return f"the snapshot is of namespace {coverage.namespace}, not of {namespace}" if is_other else None
    # A Node's Events are kept in `default`, and a bundle lists namespaces that it didn't collect.
    if any(each.namespace == namespace and not isinstance(each, Event) for each in snapshot):
        return None
    has_others = any(each.stored and each.namespace for each in snapshot)
    if snapshot.get(Namespace, "", namespace) and (coverage.complete(Pod, namespace) or not has_others):
        return None
    return f"the input has nothing of namespace {namespace}" if only_stored or has_others else None
