"""Lines, columns and comments of a file's text, and edits to it."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from podwright.manifests.editing.spans import YamlNode

_COMMENT = re.compile(r"""(?<![^\s,\[\]{}"'])#[^\r\n]*""")


class Edit(NamedTuple):
    start: int
    end: int
    text: str = ""


def in_order(edits: Iterable[Edit]) -> list[Edit]:
    """Insertions at one place stay in the order given."""
    return sorted(edits, key=lambda edit: (edit.start, edit.end))


def spliced(text: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
    """A part of the text, with the edits that lie in it."""
    pieces = []
    for edit in in_order(edits):
        pieces += [text[start : edit.start], edit.text]
        start = max(start, edit.end)
    return "".join([*pieces, text[start:end]])


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def line_end(text: str, position: int) -> int:
    """Before the line break."""
    end = text.find("\n", position)
    return len(text) if end < 0 else end - text.endswith("\r", position, end)


def end_of_line_above(text: str, position: int) -> int:
    start = line_start(text, position)
    return max(0, start - 1 - text.endswith("\r\n", 0, start))


def margin(text: str, position: int) -> str:
    """What stands before a position on its line."""
    return text[line_start(text, position) : position]


def begins_line(text: str, position: int) -> bool:
    """Looks no further back than it must, since all of a JSON file may be one line."""
    while position and text[position - 1] in " \t":
        position -= 1
    return not position or text[position - 1] == "\n"


def indentation(text: str, position: int) -> str:
    before = margin(text, position)
    return before[: len(before) - len(before.lstrip())]


def newline_at(text: str, position: int) -> str:
    end = line_end(text, position)
    return "\r\n" if text.startswith("\r\n", end if end < len(text) else end_of_line_above(text, end)) else "\n"


def comments(text: str, start: int, end: int, nodes: Iterable[YamlNode]) -> Iterator[re.Match[str]]:
    """Those between two positions. `nodes` are all that stand there, since a # inside a scalar starts none."""
    for node in (inner for outer in nodes for inner in outer.walk() if inner.kind == "scalar"):
        content = line_end(text, node.start) if node.style in ("|", ">") else node.start
        yield from _COMMENT.finditer(text, start, content)
        start = max(start, content, node.end)
    yield from _COMMENT.finditer(text, start, end)
