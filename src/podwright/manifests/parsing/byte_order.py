"""Byte order marks: the one that begins a file, and those that `cat a.yaml b.yaml` leaves before later documents."""

import codecs
import json

from podwright.model.patterns import regex

OPTIONAL_MARK = b"(?:%b)?" % codecs.BOM_UTF8
"""For a pattern that finds where a document begins."""

_STRING_OR_MARK = regex(r'("(?:[^"\\]+|\\.)*+"?)|\ufeff')


def encoding_of(head: bytes) -> tuple[bytes, str]:
    """The mark that a file begins with, if any, and the codec for what follows it."""
    encoding: str = json.detect_encoding(head)
    mark = head[: len("".encode(encoding))]  # A codec that reads a mark also writes one.
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if mark.startswith(codecs.BOM_LE) else "-be"
    return mark, encoding.removesuffix("-sig")


def mark_length(data: bytes, position: int = 0) -> int:
    """In UTF-8. 0 if none stands there."""
    return len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8, position) else 0


def unmarked_yaml(text: str) -> str:
    """With a line break for each mark that begins a line, so that all else keeps its position and its column."""
    return text.replace("\n\ufeff", "\n\n")


def unmarked_json(text: str) -> str:
    """With a space for each mark outside a string, so that all else keeps its position."""
    return _STRING_OR_MARK.sub(lambda found: found[1] or " ", text) if "\ufeff" in text else text
