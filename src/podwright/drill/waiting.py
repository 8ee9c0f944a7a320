"""Waits that end when the user wants to stop."""

import time
from collections.abc import Callable

_GLANCE = 0.05


class StoppedError(Exception):
    """A signal asked the drill to stop."""


def wait_for(condition: Callable[[], object], seconds: float, check: Callable[[], None]) -> bool:
    """False if the time ran out. `check` raises when there is no point in waiting on."""
    end = time.monotonic() + seconds
    while True:
        check()
        if condition():
            return True
        if time.monotonic() >= end:
            return False
        time.sleep(_GLANCE)
