"""The result of `check`, as text and as JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec

from podwright.model.words import count_of, some_of
from podwright.report.json_output import render_json
from podwright.report.terminal import Terminal
from podwright.results.baseline import accepted_in
from podwright.results.causes import by_cause
from podwright.results.chains import Hop, SignalChain, chain_text
from podwright.results.findings import CheckResult, Finding, Fix, Severity, Skipped

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.NOTE: "blue"}
_MARGIN = 8
_STALL = "rollout-stalled"


def check_json(result: CheckResult) -> str:
    counts = _counts(result)
    return render_json(
        {
            "findings": [finding_json(finding) for finding in result.findings],
            "skipped": [_skipped_json(skipped) for skipped in result.skipped],
            "summary": {
                "workloads": result.workloads,
                **{f"{severity}s": counts[severity] for severity in Severity},
                "silenced": result.silenced,
                "accepted": accepted_in(result),
            },
            **({"fixes": msgspec.to_builtins(result.fixes)} if result.fixes else {}),
            **({} if result.chains is None else {"chains": [chain_json(chain) for chain in result.chains]}),
        }
    )


def finding_json(finding: Finding) -> dict[str, Any]:
    fix, source = finding.fix, finding.source
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "object": str(finding.object),
        "container": finding.container,
        "summary": finding.summary,
        "evidence": finding.evidence,
        "caused_by": finding.caused_by,
        "fix": fix
        and {
            "summary": fix.summary,
            "safety": fix.safety,
            "patch": fix.patch,
            "target": fix.target and str(fix.target),
            "command": fix.command,
            "then": fix.then,
        },
        "source": source and {"file": source.file, "line": source.line},
    }


def _skipped_json(skipped: Skipped) -> dict[str, Any]:
    name = skipped.object and str(skipped.object)
    return {"rule": skipped.rule, "object": name, "kind": skipped.kind, "reason": skipped.reason}


def chain_json(chain: SignalChain) -> dict[str, Any]:
    return {
        "object": str(chain.object),
        "container": chain.container,
        "image": chain.image,
        "read_from": chain.read_from,
        "hops": [{"name": hop.name, "gets": "none" if hop.signal == "" else hop.signal} for hop in chain.hops],
        "complete": chain.complete,
    }


def check_text(result: CheckResult, terminal: Terminal, *, notes: bool) -> str:
    blocks = [
        "\n".join(finding_lines(root, symptoms, terminal))
        for root, symptoms in by_cause(result.findings)
        if notes or root.severity is not Severity.NOTE
    ]
    if result.chains:
        blocks.append("\n".join(_chain_lines(result.chains, terminal)))
    # What the input can't show about one rule is detail; a list or a file that is missing changes the whole result.
    shown = [skipped for skipped in result.skipped if notes or not skipped.rule]
    if shown:
        blocks.append("\n".join(_skipped_lines(shown, terminal)))
    return "\n\n".join([*blocks, check_total(result, notes=notes)])


def finding_lines(finding: Finding, symptoms: list[Finding], terminal: Terminal) -> Iterator[str]:
    heading = [
        terminal.paint(finding.severity, _COLOURS[finding.severity]),
        terminal.paint(str(finding.object), "bold"),
        terminal.paint(finding.rule, "cyan"),
    ]
    if finding.source:
        heading.append(terminal.paint(f"{finding.source.file}:{finding.source.line}", "dim"))
    yield "  ".join(heading)
    yield from terminal.wrap(finding.summary, 2)
    for index, evidence in enumerate(finding.evidence):
        yield from terminal.wrap(evidence, _MARGIN, "" if index else "Why")
    for symptom in sorted(symptoms, key=lambda symptom: symptom.rule == _STALL):
        yield from terminal.wrap(f"{symptom.rule}: {symptom.summary}", _MARGIN, "So")
    # A stalled rollout has facts and a way out of its own; other symptoms only repeat their cause.
    stall = next((symptom for symptom in symptoms if symptom.rule == _STALL), None)
    for evidence in stall.evidence if stall else ():
        yield from terminal.wrap(evidence, _MARGIN)
    if finding.fix:
        yield from _fix_lines("Fix", finding.fix, terminal)
    if stall and stall.fix and stall.fix.command:
        yield from _fix_lines("Or", stall.fix, terminal)


def finding_prose(finding: Finding, symptoms: list[Finding]) -> Iterator[str]:
    """For a tool that shows the rule, the severity and the place by itself. The lines are not yet safe to print."""
    yield f"{finding.object}: {finding.summary}"
    yield from finding.evidence
    yield from (f"So {symptom.rule}: {symptom.summary}" for symptom in symptoms)
    if finding.fix:
        yield f"Fix: {finding.fix.summary}"


def _fix_lines(label: str, fix: Fix, terminal: Terminal) -> Iterator[str]:
    yield from terminal.wrap(fix.summary, _MARGIN, label)
    for command in filter(None, (fix.command, fix.then)):
        yield " " * (_MARGIN + 2) + terminal.paint(command, "green")  # Unwrapped, to be pasted.


def grouped_chains(chains: list[SignalChain]) -> dict[str, list[str]]:
    """The lines of each container."""
    grouped = {}
    for (ref, container), group in groupby(chains, lambda chain: (chain.object, chain.container)):
        own = list(group)
        lines = [chain_text(one.hops if one.complete else [*one.hops, Hop("(not in sight)", None)]) for one in own]
        grouped[f"{ref}, container {container}"] = [
            *lines,
            *(f"Read from {one.read_from}." for one in own[:1] if one.read_from),
        ]
    return grouped


def _chain_lines(chains: list[SignalChain], terminal: Terminal) -> Iterator[str]:
    yield terminal.paint("stop signals", "dim")
    for heading, lines in grouped_chains(chains).items():
        yield f"  {terminal.paint(heading, 'bold')}"
        yield from (part for line in lines for part in terminal.wrap(line, 4))


def grouped_skips(entries: list[Skipped]) -> dict[tuple[str | None, str], list[str]]:
    """The objects, by rule and reason."""
    grouped: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for skipped in entries:
        grouped[skipped.rule, skipped.reason] += [str(skipped.object)] if skipped.object else []
    return grouped


def _skipped_lines(entries: list[Skipped], terminal: Terminal) -> Iterator[str]:
    yield terminal.paint("skipped", "dim")
    for (rule, reason), objects in grouped_skips(entries).items():
        subject = " on ".join(filter(None, (rule, some_of(objects))))
        yield from terminal.wrap(f"{subject}: {reason}" if subject else reason, 4, "-")


def _counts(result: CheckResult) -> Counter[Severity]:
    return Counter(finding.severity for finding in result.findings if not finding.caused_by)


def check_verdict(result: CheckResult) -> str:
    counts = _counts(result)
    trouble = [count_of(counts[level], level) for level in (Severity.ERROR, Severity.WARNING) if counts[level]]
    return f"{' and '.join(trouble) or 'No errors or warnings'} in {count_of(result.workloads, 'workload')}."


def check_total(result: CheckResult, *, notes: bool) -> str:
    counts, line = _counts(result), check_verdict(result)
    extras = [count_of(counts[Severity.NOTE], "note")] if counts[Severity.NOTE] else []
    if unjudged := sum(1 for skipped in result.skipped if skipped.rule):
        extras.append(count_of(unjudged, "skipped check"))
    if extras:
        line += f" Also {' and '.join(extras)}{'' if notes else '; --notes shows them'}."
    left_out = (("silenced", result.silenced), ("accepted by the baseline", accepted_in(result)))
    return " ".join([line, *(f"{count:,} {how}." for how, count in left_out if count)])
