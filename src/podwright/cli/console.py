"""Standard output is for results, and standard error for everything else."""

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

from podwright.cli.progress import Progress, status_cleared
from podwright.cli.unread import unread_input
from podwright.report.terminal import Terminal, plain

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")

EXIT_TROUBLE = 1
EXIT_FAILED = 2


def format_option(*formats: str) -> Callable[[F], F]:
    choice = click.Choice(formats)
    return click.option("-o", "--output", type=choice, default="text", help="Output format.  [default: text]")


def output_option(command: F) -> F:
    """For a command whose result goes to `emit`."""
    return format_option("text", "json", "html")(command)


def emit(result: R, output: str, as_text: Callable[[R, Terminal], str], as_json: Callable[[R], str]) -> None:
    """Prints a result in the format that -o chose."""
    if output == "html":
        from podwright.report.html.page import html_page

        command = click.get_current_context().command_path.partition(" ")[2]
        with Progress("Drawing the page"):
            rendered = html_page(result, command, unread=[str(error) for error in unread_input()])
    else:
        rendered = as_json(result) if output == "json" else as_text(result, terminal())
    with status_cleared():
        click.echo(rendered)


def terminal() -> Terminal:
    no_colour = bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
    return Terminal.detect(interactive=sys.stdout.isatty(), no_colour=no_colour)


def say(message: str) -> None:
    with status_cleared():
        click.echo(plain(message), err=True)


def warn(message: str) -> None:
    say(f"podwright: warning: {message}")


def complain(message: str) -> None:
    say(f"podwright: {message}")
