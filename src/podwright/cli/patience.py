"""The flags that bound the waits of a move."""

import functools
from collections.abc import Callable
from typing import Any

from podwright.cli.durations import duration_option
from podwright.moves.way import Patience


def patience_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes them to the command as `patience`."""

    @duration_option(
        "--schedule-timeout", default=f"{Patience.schedule:g}s", help="How long a replacement may take to get a node."
    )
    @duration_option("--ready-timeout", default=f"{Patience.ready:g}s", help="How long it may then take to be Ready.")
    @duration_option("--outage-timeout", default=f"{Patience.outage:g}s", help="How long to wait out an API outage.")
    @functools.wraps(command)
    def with_patience(*, schedule_timeout: float, ready_timeout: float, outage_timeout: float, **others: Any) -> Any:
        return command(patience=Patience(schedule_timeout, ready_timeout, outage_timeout), **others)

    return with_patience
