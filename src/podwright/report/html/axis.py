"""Scales, which turn a value into a percentage of a picture, so that pictures stretch and their text does not."""

import math
from typing import NamedTuple

_MOST_TICKS = 6
_CLOCK_STEPS = (15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14_400, 21_600, 43_200, 86_400)


class TimeAxis(NamedTuple):
    first: float
    last: float

    @classmethod
    def around(cls, *seconds: float) -> "TimeAxis":
        """It includes zero, and leaves room at both ends."""
        first, last = min((0, *seconds)), max((0, *seconds))
        margin = max(last - first, 1) / 25
        return cls(first - margin, max(last, first + 1) + margin)

    def at(self, seconds: float) -> float:
        return (seconds - self.first) * 100 / (self.last - self.first)

    def ticks(self) -> list[tuple[float, str]]:
        least = (self.last - self.first) / _MOST_TICKS
        step = round_up(least) if least <= 10 else next((step for step in _CLOCK_STEPS if step >= least), least)
        unit, size = ("h", 3600) if step >= 3600 else ("min", 60) if step >= 60 else ("s", 1)
        numbers = range(math.ceil(self.first / step), math.floor(self.last / step) + 1)
        return [(self.at(n * step), f"{round(n * step / size, 3):g} {unit}") for n in numbers]


def round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= value)
