"""Why one move can't be made."""

from collections.abc import Callable
from dataclasses import dataclass

from podwright.results.plan import Ground


@dataclass(frozen=True)
class Obstacle:
    ground: Ground
    words: str | Callable[[], str]
    """A function where the wording is costly: most obstacles are found again in the next round, and never shown."""
    transient: bool = False

    @property
    def reason(self) -> str:
        return self.words if isinstance(self.words, str) else self.words()
