"""Numbers, durations and lists, as messages spell them."""

from collections.abc import Iterable


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def duration(seconds: float) -> str:
    """Exact up to ten minutes, where probe and grace settings lie, and rounded beyond."""
    for unit, size, start in (("days", 86_400, 172_800), ("h", 3600, 7200), ("min", 60, 601)):
        if seconds >= start:
            return f"{seconds / size:,.0f} {unit}"
    return f"{round(seconds, 1):g} s"


def some_of(names: Iterable[object], most: int = 3, *, total: int = 0) -> str:
    """`a, b and c`, or `a, b, c and 9 more`, without repeats. Given their `total`, `most` + 1 names are enough."""
    shown = list(dict.fromkeys(map(str, names)))
    if (total := total or len(shown)) > most + 1:
        shown[most:] = [f"{total - most:,} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def closest(word: str, known: Iterable[str], cutoff: float) -> str | None:
    """For "did you mean". `cutoff` is the least likeness, from 0 to 1."""
    import difflib

    return next(iter(difflib.get_close_matches(word, known, n=1, cutoff=cutoff)), None)
