"""The flags that bound the waits of a move, in Go's spelling of durations."""

import functools
from collections.abc import Callable
from typing import Any

import click

from podwright.model.descheduling.durations import parse_duration
from podwright.moves.way import Patience


def _seconds(text: str) -> float:
    if (seconds := parse_duration(text)) < 0:
        raise ValueError(f"{text} is negative")
    return seconds


def duration_option(name: str, default: str, help: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(name, type=_seconds, default=default, show_default=True, metavar="DURATION", help=help)


def patience_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes them to the command as `patience`."""

    @duration_option("--schedule-timeout", f"{Patience.schedule:g}s", "How long a replacement may take to get a node.")
    @duration_option("--ready-timeout", f"{Patience.ready:g}s", "How long it may then take to be Ready.")
    @functools.wraps(command)
    def with_patience(*, schedule_timeout: float, ready_timeout: float, **others: Any) -> Any:
        return command(patience=Patience(schedule_timeout, ready_timeout), **others)

    return with_patience
