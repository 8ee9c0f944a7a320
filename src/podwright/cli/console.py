"""Standard output is for results, and standard error for everything else."""

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

from podwright.report.terminal import Terminal, plain

F = TypeVar("F", bound=Callable[..., Any])

EXIT_TROUBLE = 1
EXIT_FAILED = 2


def output_option(command: F) -> F:
    formats = click.Choice(["text", "json"])
    return click.option("-o", "--output", type=formats, default="text", help="Output format.  [default: text]")(command)


def terminal() -> Terminal:
    no_colour = bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
    return Terminal.detect(interactive=sys.stdout.isatty(), no_colour=no_colour)


def warn(message: str) -> None:
    click.echo(f"podwright: warning: {plain(message)}", err=True)


def complain(message: str) -> None:
    click.echo(f"podwright: {plain(message)}", err=True)
