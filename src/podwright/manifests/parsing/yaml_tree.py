"""Reads the documents of a YAML file. Importing this does not import PyYAML, which JSON has no need of."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from podwright.manifests.parsing.byte_order import OPTIONAL_MARK
from podwright.manifests.parsing.limits import (
    MAX_ALIASED_VALUES,
    LimitError,
)
from podwright.manifests.parsing.mistakes import comment_in_json, pasted_line
from podwright.manifests.parsing.tree import Mapping, Repeat
from podwright.model.errors import InputError
from podwright.model.patterns import regex

_SEPARATOR = regex(rb"^%b(---)([^\r\n]*)(?:\r*\n)?" % OPTIONAL_MARK, re.M)
_DIRECTIVE = regex(rb"^%(?:YAML|TAG) .*", re.M)


def _stop(error: InputError) -> None:
    raise error


def load_documents(
    file: str,
    data: bytes,
    take_item: Callable[[Mapping], bool] | None = None,
    *,
    failed: Callable[[InputError], None] = _stop,
    repeats: list[Repeat] | None = None,
) -> Iterator[Any]:
    """Each document's value. Raises InputError.

    `take_item` is offered each entry of a top-level `items` list as soon as it is read. Those that it takes are left
    out of the document, so that a large dump is never in memory as a tree. If `failed` returns, reading goes on with
    the next document. `repeats` holds those of the document that was last yielded.
    """
    from podwright.manifests.parsing.yaml_builder import TreeBuilder

    builder = TreeBuilder(file, max(MAX_ALIASED_VALUES, len(data)), take_item, [] if repeats is None else repeats)
    for line, text in _sections(file, data, failed):
        try:
            yield from builder.documents(text, line)
        except LimitError:
            raise
        except InputError as error:
            failed(error)


def load_unambiguous(file: str, data: bytes) -> list[Any]:
    """The documents that hold something, for formats in which a repeated key is a mistake. Raises InputError."""
    if comment := comment_in_json(file, data):
        raise comment
    documents, repeats = [], list[Repeat]()
    for document in load_documents(file, data, repeats=repeats):
        if repeat := next((repeat for repeat in repeats if repeat.differs), None):
            raise InputError(file, repeat.line, str(repeat))
        if isinstance(document, str) and (pasted := pasted_line(file, data)):
            raise pasted
        if document is not None:
            documents.append(document)
    return documents


def _sections(file: str, data: bytes, failed: Callable[[InputError], None]) -> Iterator[tuple[int, bytes]]:
    """Cuts at each `---` before parsing, as kubectl does, so that a mistake stays within its document."""
    start, line = 0, 1
    for separator in _SEPARATOR.finditer(data):
        text = data[start : separator.start()]
        yield line, _DIRECTIVE.sub(b"", text) if b"%YAML" in text or b"%TAG" in text else text
        line += text.count(b"\n")
        rest = separator[2]
        has_content = rest.strip()[:1] not in (b"", b"#")
        if has_content and rest[:1].isspace():
            start = separator.start(1)
            continue
        if has_content:
            failed(InputError(file, line, "not valid YAML: --- needs a line of its own"))
        start, line = separator.end(), line + separator[0].endswith(b"\n")
    yield line, data[start:]
