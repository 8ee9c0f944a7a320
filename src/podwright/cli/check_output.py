"""How `check` shows its result."""

from dataclasses import dataclass

import click

from podwright.cli.console import output_option, terminal
from podwright.cli.option_groups import option_group
from podwright.report.check import check_json, check_text
from podwright.results.findings import CheckResult


@dataclass
class Reporting:
    output: str
    notes: bool

    def without_accepted(self, result: CheckResult) -> CheckResult:
        return result

    def show(self, result: CheckResult, *, fail_on: str) -> None:
        if self.output == "json":
            click.echo(check_json(result))
        else:
            click.echo(check_text(result, terminal(), notes=self.notes or fail_on == "note"))


report_options = option_group(
    "reporting",
    Reporting,
    output_option,
    click.option("--notes", is_flag=True, help="Also show notes, and the checks that the input can't decide."),
)
