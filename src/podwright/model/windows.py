"""Weekly time windows, such as `Mon-Fri 22:00-06:00 Europe/Berlin`."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_FORM = re.compile(r"(?:([A-Za-z,-]+) +)?(\d\d?):([0-5]\d)-(\d\d?):([0-5]\d)(?: +(\S+))?")
_DAY = 24 * 60


@dataclass(frozen=True)
class Window:
    text: str
    days: frozenset[int]
    """Those on which it opens. One that ends after midnight runs into the next day."""
    opens: int
    closes: int
    zone: tzinfo

    @classmethod
    def parse(cls, text: str) -> "Window":
        """Raises ValueError."""
        match = _FORM.fullmatch(text.strip())
        if not match:
            raise ValueError(f"{text!r} is not [DAYS] HH:MM-HH:MM [ZONE], such as 'Mon-Fri 22:00-06:00 Europe/Berlin'")
        opens, closes = int(match[2]) * 60 + int(match[3]), int(match[4]) * 60 + int(match[5])
        if opens >= _DAY or closes > _DAY or opens == closes:
            raise ValueError(f"{text!r} must lie between 00:00 and 24:00, and not be empty")
        try:
            zone = ZoneInfo(match[6]) if match[6] else UTC
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{match[6]!r} is not a time zone known here") from None
        return cls(text, _days(match[1] or "Mon-Sun"), opens, closes, zone)

    def holds(self, moment: datetime) -> bool:
        local = moment.astimezone(self.zone)
        minute, day = local.hour * 60 + local.minute, local.weekday()
        if self.opens < self.closes:
            return day in self.days and self.opens <= minute < self.closes
        return (day in self.days and minute >= self.opens) or ((day - 1) % 7 in self.days and minute < self.closes)


def _days(text: str) -> frozenset[int]:
    found: set[int] = set()
    for span in text.lower().split(","):
        ends = span.split("-")
        if len(ends) > 2 or not set(ends) <= set(_DAYS):
            raise ValueError(f"{span!r} is not a day such as Sat, or a range such as Mon-Fri")
        first, last = _DAYS.index(ends[0]), _DAYS.index(ends[-1])
        found |= {(first + offset) % 7 for offset in range((last - first) % 7 + 1)}
    return frozenset(found)
