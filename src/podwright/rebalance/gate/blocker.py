"""Why one disruption can't be made."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from podwright.results.plan import Ground


@dataclass(frozen=True)
class MoveBlocker:
    ground: Ground
    words: str | Callable[[], str]
    """A function where the wording is costly: most are found again in the next round, and never shown."""
    transient: bool = False
    flags: tuple[str, ...] = ()
    """The command-line flags that together lift it."""
    advice: str | Callable[[], str] = ""
    """What to do, where the usual remedy for its ground would not help."""
    names_flags: bool = False
    """Whether `words` tell of `flags`."""

    @property
    def remedy(self) -> str:
        return self.advice if isinstance(self.advice, str) else self.advice()

    @property
    def reason(self) -> str:
        return self.words if isinstance(self.words, str) else self.words()

    def also(self, other: "MoveBlocker") -> "MoveBlocker":
        """`other` has flags, and they are needed too."""
        unnamed = "" if other.names_flags else " ".join(other.flags)
        words = f"{self.reason}. Also, {other.reason}" + (f"; {unnamed} accepts that" if unnamed else "")
        return replace(self, words=words, flags=(*self.flags, *other.flags))
