"""Times each step of `check`, each rule and each report, on a cluster and on one ten times as large."""

import gc
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import podwright
from benchmarks.scale.cluster import write_dump
from benchmarks.scale.copies import samples_by_rule
from benchmarks.scale.running import verdict
from benchmarks.scale.troubles import CASES
from podwright.checks import engine, presenting, verdicts
from podwright.checks.evidence.dependencies.complaints import complaints
from podwright.checks.health.objects import other_health
from podwright.checks.health.workloads import workload_health
from podwright.report.diagnosis.document import check_json
from podwright.report.diagnosis.github import check_github
from podwright.report.diagnosis.markdown import check_markdown
from podwright.report.diagnosis.sarif import RulePage, check_sarif
from podwright.report.diagnosis.text import check_text
from podwright.report.html.page import html_page
from podwright.report.terminal import Terminal

_MOST_GROWTH = 25
"""Linear is 10 and the square is 100. The rest is room for the processor's caches and for chance."""
_LEAST_SECONDS = 0.05
"""Below this, a ratio is noise."""
_REPORTS = {
    "text": partial(check_text, terminal=Terminal(), notes=True),
    "markdown": partial(check_markdown, notes=True),
    "github": partial(check_github, notes=True),
    "json": check_json,
    "sarif": lambda result: check_sarif(
        result, [RulePage(rule.id, rule.stage, rule.description, rule.page) for rule in verdicts.all_rules().values()]
    ),
    "html": partial(html_page, command="check"),
}


def growth(size, cases=CASES):
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            _compare(case.__name__.replace("_", " "), partial(_dump_reader, Path(folder, "dump.json"), case), size)


def growth_of_each_rule(size, rules=()):
    rules = rules or verdicts.all_rules()
    samples, by_sample = samples_by_rule(rules), {}
    for rule, sample in samples.items():
        by_sample.setdefault(id(sample), []).append(rule)
    linear = [
        _compare(f"copies that set off {', '.join(own)}", partial(_copies_reader, samples[own[0]]), size, quiet=True)
        for own in by_sample.values()
    ]
    figure = f"{sum(linear)} of {len(linear)} inputs, which set off {len(samples)} rules"
    verdict(f"no step grows too fast from {size} to {10 * size} copies", figure, "all", all(linear))
    quiet = [rule for rule in rules if rule not in samples]
    verdict("rules that no input sets off", ", ".join(quiet) or "none", "none", not quiet)


def _compare(name, reader_for, size, *, quiet=False):
    """Whether every step stays in the limit. With `quiet`, it prints only those that don't."""
    with _without_collections():
        _steps(reader_for(size // 2))  # Imports, and compiles patterns and templates.
        small, large = _steps(reader_for(size)), _steps(reader_for(10 * size))
    ratios = {step: spent / max(small[step], 1e-4) for step, spent in large.items() if spent >= _LEAST_SECONDS}
    steepest = sorted(ratios, key=ratios.get, reverse=True)
    missed = [step for step in steepest if ratios[step] > _MOST_GROWTH]
    if missed or not quiet:
        print(f"{name}, {size} and {10 * size}: {small.total():.2f} and {large.total():.2f} s of CPU")
        for step in missed or steepest[:1]:
            figure = f"{ratios[step]:.0f} times, to {large[step]:.2f} s"
            verdict(f"growth of {step}", figure, f"at most {_MOST_GROWTH}", not missed)
    return not missed


def _dump_reader(path, case, size):
    write_dump(path, case(size), indent=False)
    return lambda: podwright.load([path]).snapshot


def _copies_reader(sample, size):
    return sample.times(size).read


def _steps(read):
    """CPU seconds by step. Evidence that several rules share counts for the first that asks."""
    spent, counted = Counter(), 0

    def timed(step, function, *args, **named):
        nonlocal counted
        began, before = time.process_time(), counted
        result = function(*args, **named)
        own = time.process_time() - began - (counted - before)
        spent[step] += own
        counted += own
        return result

    def run_rules(context, *args):
        timed("health", lambda: (other_health(context), [workload_health(w, context) for w in context.workloads]))
        # Some rules ask for only a few workloads' logs, and would take most of the small input's off a later rule.
        timed("logs", lambda: [complaints(w, context) for w in context.workloads if context.snapshot.logs])
        return verdicts.run_rules(context, *args)

    snapshot, judge = timed("reading", read), verdicts._judge
    with (
        _replaced(verdicts, _judge=lambda rule, *args: timed(rule.id, judge, rule, *args)),
        _replaced(presenting, masked_text=partial(timed, "masking", presenting.masked_text)),
        _replaced(engine, run_rules=run_rules, link=partial(timed, "links", engine.link)),
        _replaced(engine, ranked=partial(timed, "rank", engine.ranked)),
    ):
        result = timed("the engine's other steps", engine.check, snapshot)
    if broken := {each.rule for each in result.skipped if "bug in podwright" in each.reason}:
        raise SystemExit(f"These rules failed, so their time says nothing: {', '.join(sorted(broken))}")
    for name, report in _REPORTS.items():
        timed(f"-o {name}", report, result)
    return spent


@contextmanager
def _without_collections():
    """A collection of the whole heap would be charged to whichever step happened to be running."""
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def _replaced(module, **functions):
    before = {name: getattr(module, name) for name in functions}
    vars(module).update(functions)
    try:
        yield
    finally:
        vars(module).update(before)
