"""Flags that take a length of time."""

import math
import re
from collections.abc import Callable
from typing import Any

import click

from podwright.cli.console import F
from podwright.model.descheduling.durations import parse_duration
from podwright.model.words import duration
from podwright.report.terminal import plain

_BARE = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(d?)")
_DAY = 86_400


def duration_option(
    *names: str, help: str, default: str | float | None = None, longest: float = math.inf, go_only: bool = False
) -> Callable[[F], F]:
    """Passes seconds. It takes Go's spelling, and unless `go_only`, a number of seconds or of days."""

    def seconds_in(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
        if text is None:
            return None
        bare = None if go_only else _BARE.fullmatch(text)
        try:
            seconds = float(bare[1]) * (_DAY if bare[2] else 1) if bare else parse_duration(text)
        except ValueError as error:
            raise click.BadParameter(plain(str(error))) from None
        if seconds < 0:
            raise click.BadParameter(f"{text} is negative")
        if seconds > longest:
            raise click.BadParameter(f"{text} is not a duration of up to {duration(longest)}")
        return seconds

    return click.option(
        *names, type=str, default=default, show_default=True, metavar="DURATION", callback=seconds_in, help=help
    )
