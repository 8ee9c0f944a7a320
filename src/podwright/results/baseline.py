"""The findings that a team has accepted."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import asdict, replace

from podwright.results.causes import by_cause
from podwright.results.findings import CheckResult, Finding, Severity


class Identity(NamedTuple):
    """What stays the same about a finding while lines move, counts change and pods come and go."""

    object: str
    rule: str
    container: str

    @classmethod
    def of(cls, finding: Finding) -> "Identity":
        return cls(str(finding.object), finding.rule, finding.container or "")


Baseline = Mapping[Identity, Severity]
"""Each finding is accepted up to that severity."""


class BaselinedResult(CheckResult, frozen=True):
    accepted: int = 0
    """How many causes the baseline took out."""


def baseline_of(findings: Iterable[Finding]) -> Baseline:
    """Causes only: a symptom that outlives its cause is news."""
    return {Identity.of(cause.finding): cause.finding.severity for cause in by_cause(findings)}


def without(baseline: Baseline, result: CheckResult) -> BaselinedResult:
    """A symptom goes or stays with its cause."""
    causes = by_cause(result.findings)
    new = [cause for cause in causes if not _accepts(baseline, cause.finding)]
    findings = [finding for cause in new for finding in (cause.finding, *cause.symptoms)]
    accepted = accepted_in(result) + len(causes) - len(new)
    return replace(BaselinedResult(**asdict(result)), findings=findings, accepted=accepted)


def accepted_in(result: CheckResult) -> int:
    return result.accepted if isinstance(result, BaselinedResult) else 0


def _accepts(baseline: Baseline, finding: Finding) -> bool:
    severity = baseline.get(Identity.of(finding))
    return severity is not None and finding.severity.rank >= severity.rank
