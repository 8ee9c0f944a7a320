"""Splits a file's text into objects, unwrapping lists."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import msgspec

from podwright.manifests.parsing.byte_order import OPTIONAL_MARK, mark_length
from podwright.manifests.parsing.json_lines import lines_before
from podwright.manifests.parsing.limits import MAX_ERRORS_PER_FILE, MIB
from podwright.manifests.parsing.mistakes import syntax_error
from podwright.manifests.parsing.tree import Mapping, Repeat, line_of
from podwright.manifests.parsing.yaml_tree import load_documents
from podwright.model.decoding.text_mistakes import COMMENT
from podwright.model.errors import InputError
from podwright.model.patterns import regex
from podwright.model.workload import ROLLED_KINDS
from podwright.results.findings import Skipped
from podwright.results.patches import keys_of

Report = Callable[[InputError | Skipped], None]

_JSON_START = regex(rb"\s*[{\[]")
_BYTE = regex(r" \(byte (\d+)\)")
_NEXT_JSON_DOCUMENT = regex(rb'\n(?<![,\[]\n)(?<![,\[]\r\n)%b(\{)(?:"|\r?\n[ \t])' % OPTIONAL_MARK)
LARGEST_FLOW_YAML = 16 * MIB
"""Beyond this, text that looks like JSON is a damaged dump, which would take minutes to fail as YAML."""


class Document(msgspec.Struct, frozen=True, gc=False):
    """One object's text, still undecoded."""

    api_version: str
    kind: str
    """Empty if it has none."""
    line: int
    body: Mapping | msgspec.Raw


class _CommentError(InputError):
    """YAML might take the comment for a key, or for part of a value."""


class _Envelope(msgspec.Struct, rename="camel"):
    api_version: Any = ""
    kind: Any = ""
    items: list[msgspec.Raw] | dict[str, Any] | str | float | bool | None = False


_decode_envelope = msgspec.json.Decoder(_Envelope | list[msgspec.Raw] | str | float | bool | None).decode
_skip_value = msgspec.json.Decoder(msgspec.Raw).decode


def split(file: str, data: bytes, take: Callable[[Document], None], report: Report) -> bool:
    """Passes each object to `take`, and what is wrong with a document to `report`. Returns whether there was a list.

    Raises LimitError.
    """
    opening = _JSON_START.match(data)
    if not opening:
        return _split_yaml(file, data, take, report)
    errors: list[InputError] = []
    spans = list(_json_spans(file, data, opening.end() - 1, errors))
    if errors and not isinstance(errors[0], _CommentError) and _is_yaml_after_all(data):
        return _split_yaml(file, data, take, report)
    for error in errors:
        report(error)
    splitter = JsonSplitter(data, take)
    for start, end, envelope in spans:
        splitter.visit(start, memoryview(data)[start:end], envelope)
    return splitter.found_list


def _is_yaml_after_all(data: bytes) -> bool:
    """As kubectl does, give text that only looks like JSON a second chance."""
    if b"\n---" in data:
        return True
    try:
        return len(data) <= LARGEST_FLOW_YAML and bool(list(load_documents("", data)))
    except InputError:
        return False


def _identity(api_version: Any, kind: Any, parent: tuple[str, str]) -> tuple[str, str]:
    """The API leaves `kind` out of a typed list's items."""
    api_version = api_version if isinstance(api_version, str) else ""
    if not kind:
        return api_version or parent[0], parent[1].removesuffix("List") if parent[1].endswith("List") else ""
    return api_version, kind if isinstance(kind, str) else ""


def _split_yaml(file: str, data: bytes, take: Callable[[Document], None], report: Report) -> bool:
    found_list = False

    def visit(tree: Any, parent: tuple[str, str] = ("", "")) -> None:
        nonlocal found_list
        if isinstance(tree, list):
            for item in tree:
                visit(item, parent)
        if not isinstance(tree, Mapping):
            return
        api_version, kind = _identity(tree.get("apiVersion"), tree.get("kind"), parent)
        if "items" in tree and kind.endswith("List"):
            found_list = found_list or bool(api_version)
            if not isinstance(tree["items"], list | None):
                report(InputError(file, tree.lines["items"], f"{kind}: items: expected a list"))
            visit(tree["items"], (api_version, kind))
        elif "items" in tree and api_version and not kind:
            # kubectl prints a list's kind after its items.
            report(InputError(file, tree.line, "this list has no kind, so it may be cut short"))
        elif kind or api_version:
            take(Document(api_version, kind, tree.line, tree))

    def take_item(item: Mapping) -> bool:
        if typed := bool(item.get("kind")):
            visit(item)
        return typed

    repeats: list[Repeat] = []
    for document in load_documents(file, data, take_item, failed=report, repeats=repeats):
        if repeats and isinstance(document, Mapping) and "kind" in document:
            _report_repeats(file, repeats, report)
        visit(document)
    return found_list


def _report_repeats(file: str, repeats: list[Repeat], report: Report) -> None:
    identity = [repeat for repeat in repeats if repeat.at_top and repeat.key in ("kind", "metadata")]
    if len({repeat.key for repeat in identity}) == 2 and any(repeat.differs for repeat in identity):
        line = min(repeat.line for repeat in repeats if repeat.at_top)
        report(InputError(file, line, "a second object begins without --- above it; kubectl would drop the first"))
        return
    for repeat in repeats:
        if repeat.differs:
            report(Skipped(f"{file}:{repeat.line}: {repeat}; as for kubectl, only this one counts"))


def _json_spans(file: str, data: bytes, start: int, errors: list[InputError]) -> Iterator[tuple[int, int, Any]]:
    """The documents of a stream such as `{...} {...}`."""
    view, counted, line = memoryview(data), 0, 1
    while start < len(data) and len(errors) <= MAX_ERRORS_PER_FILE:
        try:
            end = end_of_value(data, start)
            envelope = _decode_envelope(view[start:end])
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
            resume = _NEXT_JSON_DOCUMENT.search(data, start)
            end = resume.start(1) if resume else len(data)
            counted, line = start, line + data.count(b"\n", counted, start)
            errors.append(json_error(file, data, range(start, end), line, error))
        else:
            yield start, end, envelope
        start = end + mark_length(data, end)


def end_of_value(data: bytes, start: int) -> int:
    """Where the JSON value at `start` ends, with the blanks after it. Raises what msgspec does."""
    try:
        _skip_value(memoryview(data)[start:])
    except msgspec.DecodeError as error:
        _, trailing, position = str(error).partition("trailing characters (byte ")
        if not trailing:
            raise
        return start + int(position[:-1]) - 1
    return len(data)


def json_error(file: str, data: bytes, span: range, first_line: int, error: Exception) -> InputError:
    if isinstance(error, RecursionError):
        return InputError(file, first_line, "not valid JSON: nested too deeply")
    position = _BYTE.search(str(error))
    at = min(span.start + int(position[1]), span.stop - 1) if position else span.stop - 1
    cause = _BYTE.sub("", str(error)).removeprefix("JSON is malformed: ")
    cause = cause.replace("Input data was truncated", "it is cut short")
    line = first_line + data.count(b"\n", span.start, at)
    start = data.rfind(b"\n", 0, at) + 1
    near = data[max(at - 1, 0) : at + 2]
    if position and (b"//" in near or b"/*" in near):
        return _CommentError(file, line, COMMENT)
    if position and "\xa0".encode() in near:
        return InputError(file, line, "not valid JSON: no-break spaces stand between its parts; use plain spaces")
    return syntax_error(file, data[start : start + 1000], line, line, f"not valid JSON: {cause}")


class JsonSplitter:
    """Walks forward through the text, counting lines as it goes."""

    def __init__(self, data: bytes, take: Callable[[Document], None], line: int = 1) -> None:
        self._data, self._take = data, take
        self._position, self._line = 0, line
        self.found_list = False

    @cached_property
    def _whole(self) -> Any:
        return _decode_envelope(self._data)

    def identity(self) -> tuple[str, str]:
        """The apiVersion and kind that the text states, if it is one value."""
        whole = self._whole
        return _identity(whole.api_version, whole.kind, ("", "")) if isinstance(whole, _Envelope) else ("", "")

    def visit_whole(self, parent: tuple[str, str]) -> None:
        self.visit(0, self._data, self._whole, parent)

    def visit(self, start: int, text: Any, envelope: Any, parent: tuple[str, str] = ("", "")) -> None:
        if isinstance(envelope, list):
            self._visit_items(start + 1, envelope, parent)
        if not isinstance(envelope, _Envelope):
            return
        api_version, kind = _identity(envelope.api_version, envelope.kind, parent)
        if envelope.items is not False and (kind.endswith("List") or not kind):
            self.found_list = self.found_list or bool(kind and api_version and isinstance(envelope.items, list | None))
            if isinstance(envelope.items, list):
                self._visit_items(start + 1, envelope.items, (api_version, kind))
        elif kind or api_version:
            self._line += self._data.count(b"\n", self._position, start)
            self._position = start
            self._take(Document(api_version, kind, self._line, msgspec.Raw(text)))

    def _visit_items(self, start: int, items: list[msgspec.Raw], parent: tuple[str, str]) -> None:
        for index, item in enumerate(items):
            # Only a comma and blanks lie between two items, so one byte is enough to find each after the first.
            start = self._data.find(bytes(memoryview(item)[: 1 if index else None]), start)
            self.visit(start, item, _envelope_of(item), parent)
            start += len(item)


def _envelope_of(item: msgspec.Raw) -> Any:
    """Skipping over a list's item checked neither its numbers' range nor its encoding."""
    try:
        return _decode_envelope(item)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _Envelope(api_version="?", kind=True) if memoryview(item)[0] == ord("{") else None


class LineOrigin(msgspec.Struct, frozen=True, gc=False):
    """Where an object of a large dump starts."""

    file: str
    first_line: int
    rendered = is_manifest = False

    def tree(self) -> None:
        return None

    def line(self, pointer: str = "") -> int:
        return self.first_line


class FileOrigin:
    """Where an object stands. With its body, it can also find a field's line."""

    __slots__ = ("_body", "_line", "file", "is_manifest")
    rendered = False

    def __init__(self, file: str, document: Document, *, keep_body: bool = True, is_manifest: bool = False) -> None:
        body = document.body if keep_body else None
        self.file, self._line, self.is_manifest = file, document.line, is_manifest
        self._body: Mapping | bytes | None
        if isinstance(body, msgspec.Raw):
            text = bytes(body)
            self._body = text if b"\n" in text or is_manifest or document.kind in ROLLED_KINDS else None
        else:
            self._body = body

    def tree(self) -> dict[str, Any] | None:
        return msgspec.json.decode(self._body.decode(errors="replace")) if isinstance(self._body, bytes) else self._body

    def line(self, pointer: str = "") -> int:
        path = keys_of(pointer)
        if isinstance(self._body, bytes):
            return self._line + lines_before(self._body, path)
        if not isinstance(self._body, Mapping):
            return self._line
        return line_of(self._body, [*path]) + self._line - self._body.line
