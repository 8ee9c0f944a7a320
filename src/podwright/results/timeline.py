"""What happened, in order, on one clock."""

from collections.abc import Iterable

import msgspec


class Moment(msgspec.Struct, frozen=True):
    seconds: float
    """Since the clock's zero, which the command chooses. It may be negative."""
    kind: str
    """A stable word for programs, such as `ready` or `killed`."""
    subject: str
    """What it happened to: a pod, a container or a probe."""
    text: str


Timeline = list[Moment]


def in_order(moments: Iterable[Moment]) -> Timeline:
    """Moments of the same instant keep their order."""
    return sorted(moments, key=lambda moment: moment.seconds)


def rounded(seconds: float | None) -> float | None:
    """To the millisecond, as results give times."""
    return None if seconds is None else round(seconds, 3)
