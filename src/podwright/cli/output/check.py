"""How `check` shows its result."""

from collections.abc import Sequence

import click

from podwright.checks.catalogue import all_rules
from podwright.cli.output.console import emit
from podwright.report.diagnosis.text import check_text
from podwright.results.findings import CheckResult


def show_check(result: CheckResult, output: str, *, notes: bool, unread: Sequence[str] = ()) -> None:
    """`unread` is the input that was left out, for the reports that must not pass for whole."""
    if output == "sarif":
        from podwright.report.diagnosis.sarif import RulePage, check_sarif

        rules = [RulePage(rule.id, rule.stage, rule.description, rule.page) for rule in all_rules().values()]
        click.echo(check_sarif(result, rules, unread=unread))
    elif output == "markdown":
        from podwright.report.diagnosis.markdown import check_markdown

        click.echo(check_markdown(result, notes=notes))
    elif output == "github":
        from podwright.report.diagnosis.github import check_github

        click.echo(check_github(result, notes=notes, unread=unread))
    else:
        emit(result, output, lambda result, terminal: check_text(result, terminal, notes=notes), _as_json, unread)


def _as_json(result: CheckResult) -> str:
    from podwright.report.diagnosis.document import check_json

    return check_json(result)
