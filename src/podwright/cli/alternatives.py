"""Judges each of several overlays that define the same objects."""

from collections.abc import Callable

from msgspec.structs import replace

from podwright.manifests.reader import Reading
from podwright.results.findings import CheckResult, Finding


def judge_each(reading: Reading, judge: Callable[[Reading], CheckResult]) -> CheckResult:
    """What the overlays share is said once. What only a later one shows says which that is."""
    result = judge(reading)
    if not reading.alternatives:
        return result
    notes = [alternative.note for alternative in reading.alternatives]
    groups = _groups(result.findings)
    skipped = [entry for entry in result.skipped if entry not in notes]
    for alternative in reading.alternatives:
        other = judge(Reading(alternative.snapshot, [], []))
        skipped += other.skipped
        for key, (root, *symptoms) in _groups(other.findings).items():
            evidence = [*root.evidence, f"As rendered from {alternative.label}."]
            groups.setdefault(key, [replace(root, evidence=evidence), *symptoms])
    ordered = sorted(groups.values(), key=lambda group: group[0].severity.rank)
    return replace(result, findings=[f for group in ordered for f in group], skipped=list(dict.fromkeys(skipped)))


def _groups(findings: list[Finding]) -> dict[object, list[Finding]]:
    """Each cause with the symptoms that follow it."""
    groups: dict[object, list[Finding]] = {}
    group: list[Finding] = []
    for finding in findings:
        if not finding.caused_by:
            key = finding.rule, finding.severity, finding.object, finding.container, finding.summary
            group = groups.setdefault(key, [])
        group.append(finding)
    return groups
