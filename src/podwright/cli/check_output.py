"""How `check` shows its result, and which findings a baseline takes out of it."""

from dataclasses import dataclass, field

import click

from podwright.checks.catalogue import all_rules
from podwright.cli.console import complain, emit, format_option, say
from podwright.cli.option_groups import option_group
from podwright.cli.unread import unread_input
from podwright.model.words import count_of
from podwright.report.check import check_json, check_text
from podwright.results.baseline import Baseline, baseline_of, without
from podwright.results.findings import CheckResult

_NOT_WITH_WRITING = {"--baseline", "--fix", "--diff", "--watch"}


@dataclass
class Reporting:
    output: str
    notes: bool
    baseline: str | None = None
    write_baseline: str | None = None
    _accepted: Baseline | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.baseline is None and self.write_baseline is None:
            return
        from podwright.cli.baseline_file import load_baseline, refuse_to_overwrite_others

        if {self.baseline, self.write_baseline} & {"", "-"}:
            raise click.UsageError("a baseline needs the name of a file")
        if self.write_baseline:
            _refuse_other_work()
            refuse_to_overwrite_others(self.write_baseline)
        elif self.baseline:
            self._accepted = load_baseline(self.baseline)

    def without_accepted(self, result: CheckResult) -> CheckResult:
        if self.write_baseline and not unread_input():
            self._accepted = baseline_of(result.findings)
        return result if self._accepted is None else without(self._accepted, result)

    def show(self, result: CheckResult, *, fail_on: str) -> None:
        notes, unread = self.notes or fail_on == "note", [str(error) for error in unread_input()]
        if self.write_baseline:
            self._write(self.write_baseline)
        if self.output == "sarif":
            from podwright.report.sarif import RulePage, check_sarif

            rules = [RulePage(rule.id, rule.stage, rule.description, rule.page) for rule in all_rules().values()]
            click.echo(check_sarif(result, rules, unread=unread))
        elif self.output == "github":
            from podwright.report.github import check_github

            click.echo(check_github(result, notes=notes, unread=unread))
        else:
            emit(result, self.output, lambda result, terminal: check_text(result, terminal, notes=notes), check_json)

    def _write(self, path: str) -> None:
        from podwright.cli.baseline_file import save_baseline

        if self._accepted is None:
            complain(f"{path} was not written, since part of the input could not be read")
        else:
            save_baseline(self._accepted, path)
            say(f"Wrote {count_of(len(self._accepted), 'finding')} to {path}")


def _refuse_other_work() -> None:
    """With everything accepted, there would be nothing to fix and no rollout could fail."""
    context = click.get_current_context()
    for parameter in context.command.params:
        if context.params.get(parameter.name or "") and (flags := _NOT_WITH_WRITING.intersection(parameter.opts)):
            raise click.UsageError(f"--write-baseline does not go with {min(flags)}")


report_options = option_group(
    "reporting",
    Reporting,
    format_option("text", "json", "html", "sarif", "github"),
    click.option("--notes", is_flag=True, help="Also show notes, and the checks that the input can't decide."),
    click.option("--baseline", metavar="FILE", help="Accept the findings that this file lists."),
    click.option("--write-baseline", metavar="FILE", help="Record today's findings in this file, as accepted."),
)
