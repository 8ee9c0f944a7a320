"""The flags that say how `check` shows its result, and which baseline it goes by."""

import click
from msgspec import Struct

from podwright.cli.options.formats import format_option
from podwright.cli.options.groups import option_group
from podwright.results.baseline import Baseline

_NOT_WITH_WRITING = {"--baseline", "--fix", "--diff", "--watch"}


class ReportFlags(Struct, frozen=True):
    output: str
    notes: bool
    severity: str | None = None
    baseline: str | None = None
    write_baseline: str | None = None

    def accepted(self) -> Baseline | None:
        """Also refuses a baseline that could not be written, before any work is done for it."""
        if self.baseline is None and self.write_baseline is None:
            return None
        from podwright.app.baselines import load_baseline, refuse_to_overwrite_others

        if {self.baseline, self.write_baseline} & {"", "-"}:
            raise click.UsageError("a baseline needs the name of a file")
        if self.write_baseline:
            _refuse_other_work()
            refuse_to_overwrite_others(self.write_baseline)
        return load_baseline(self.baseline) if self.baseline else None


def _refuse_other_work() -> None:
    """With everything accepted, there would be nothing to fix and no rollout could fail."""
    context = click.get_current_context()
    for parameter in context.command.params:
        if context.params.get(parameter.name or "") and (flags := _NOT_WITH_WRITING.intersection(parameter.opts)):
            raise click.UsageError(f"--write-baseline does not go with {min(flags)}")


report_options = option_group(
    "reporting",
    ReportFlags,
    format_option("text", "json", "markdown", "html", "sarif", "github"),
    click.option("--notes", is_flag=True, help="Also show notes, and the checks that the input can't decide."),
    click.option("--severity", type=click.Choice(["error", "warning", "note"]), help="The least severity to show."),
    click.option("--baseline", metavar="FILE", help="Accept the findings that this file lists."),
    click.option("--write-baseline", metavar="FILE", help="Record today's findings in this file, as accepted."),
)
