"""Makes text safe to print, and colours it."""

import textwrap

from msgspec import Struct

from podwright.model.patterns import regex
from podwright.model.runner_commands import without_runner_commands

# Control characters, and the marks that reorder or hide text.
_UNSAFE = regex("[\x00-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")
_CODES = {"bold": "1", "dim": "2", "red": "1;31", "green": "32", "yellow": "1;33", "blue": "1;34", "cyan": "36"}


def plain(text: str) -> str:
    """Shows, in place of obeying, whatever a terminal or a CI runner would act on. The result is one line."""
    if not text.isprintable():
        text = _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    return without_runner_commands(text)


class Terminal(Struct, frozen=True):
    colour: bool = False
    width: int = 110

    @classmethod
    def detect(cls, *, interactive: bool, no_colour: bool) -> "Terminal":
        if not interactive:
            return cls()
        import shutil

        return cls(colour=not no_colour, width=max(60, min(shutil.get_terminal_size().columns, 120)))

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{_CODES[style]}m{plain(text)}\x1b[0m" if self.colour else plain(text)

    def wrap(self, text: str, indent: int, label: str = "") -> list[str]:
        """Lines indented by `indent`, the first with `label` in the margin."""
        # A line that began with :: would need an escape, so there is no break before that.
        glued = plain(text).replace(" ::", "\0::")
        wrapped = textwrap.wrap(glued, self.width - indent, break_long_words=False, break_on_hyphens=False)
        lines = [line.replace("\0", " ") for line in wrapped] or [""]
        margin = f"  {self.paint(label.ljust(indent - 2), 'bold')}" if label else " " * indent
        return [margin + lines[0], *(" " * indent + line for line in lines[1:])]
