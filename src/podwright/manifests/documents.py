"""Splits a file's text into objects, unwrapping lists."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec

from podwright.manifests.yaml_tree import Mapping, line_of, load_documents
from podwright.model.errors import InputError

_JSON_START = re.compile(rb"\s*[{\[]")
_BYTE = re.compile(r" \(byte (\d+)\)")


class Document(NamedTuple):
    """One object's text, still undecoded."""

    api_version: str
    kind: str
    line: int
    body: Mapping | msgspec.Raw


class _Envelope(msgspec.Struct, rename="camel"):
    api_version: Any = ""
    kind: Any = ""
    items: list[msgspec.Raw] | dict[str, Any] | str | float | bool | None = False


_decode_envelope = msgspec.json.Decoder(_Envelope | list[msgspec.Raw] | str | float | bool | None).decode


def split(file: str, data: bytes, take: Callable[[Document], None]) -> bool:
    """Passes each object to `take`. Returns whether there was anything of Kubernetes', be it an empty list."""
    opening = _JSON_START.match(data)
    if not opening:
        return _split_yaml(file, data, take)
    try:
        spans = list(_json_spans(file, data, opening.end() - 1))
    except InputError as json_error:
        # As kubectl does, give text that only looks like JSON a second chance as YAML.
        try:
            return _split_yaml(file, data, take)
        except InputError:
            raise json_error from None
    splitter = _JsonSplitter(data, take)
    for start, end, envelope in spans:
        splitter.visit(start, memoryview(data)[start:end], envelope)
    return splitter.found


def _identity(api_version: Any, kind: Any, parent: tuple[str, str]) -> tuple[str, str]:
    """The API leaves `kind` out of a typed list's items."""
    if not kind:
        return parent[0], parent[1].removesuffix("List") if parent[1].endswith("List") else ""
    return api_version if isinstance(api_version, str) else "", kind if isinstance(kind, str) else ""


def _split_yaml(file: str, data: bytes, take: Callable[[Document], None]) -> bool:
    found = False

    def visit(tree: Any, parent: tuple[str, str] = ("", "")) -> bool:
        nonlocal found
        if isinstance(tree, list):
            for item in tree:
                visit(item, parent)
        if not isinstance(tree, Mapping):
            return False
        api_version, kind = _identity(tree.get("apiVersion"), tree.get("kind"), parent)
        if "items" in tree and kind.endswith("List"):
            visit(tree["items"], (api_version, kind))
        elif kind:
            take(Document(api_version, kind, tree.line, tree))
        found = found or bool(kind and api_version)
        return bool(kind)

    for document in load_documents(file, data, visit):
        if not visit(document) and isinstance(document, Mapping) and {"apiVersion", "metadata"} <= document.keys():
            raise InputError(file, document.line, "this object has no kind")
    return found


def _json_spans(file: str, data: bytes, start: int) -> Iterator[tuple[int, int, Any]]:
    """The documents of a stream such as `{...} {...}`."""
    view = memoryview(data)
    while start < len(data):
        end = len(data)
        try:
            try:
                envelope = _decode_envelope(view[start:])
            except msgspec.DecodeError as error:
                position = _BYTE.search(str(error))
                if not position or "trailing characters" not in str(error):
                    raise
                end = start + int(position[1]) - 1
                envelope = _decode_envelope(view[start:end])
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
            position = _BYTE.search(str(error))
            line = data.count(b"\n", 0, start + int(position[1]) if position else len(data.rstrip())) + 1
            cause = "nested too deeply" if isinstance(error, RecursionError) else _BYTE.sub("", str(error))
            cause = cause.removeprefix("JSON is malformed: ").replace("Input data was truncated", "it is cut short")
            raise InputError(file, line, f"not valid JSON: {cause}") from None
        yield start, end, envelope
        start = end


class _JsonSplitter:
    """Walks forward through the text, counting lines as it goes."""

    def __init__(self, data: bytes, take: Callable[[Document], None]) -> None:
        self._data, self._take = data, take
        self._position, self._line = 0, 1
        self.found = False

    def visit(self, start: int, text: Any, envelope: Any, parent: tuple[str, str] = ("", "")) -> None:
        if isinstance(envelope, list):
            self._visit_items(start + 1, envelope, parent)
        if not isinstance(envelope, _Envelope):
            return
        api_version, kind = _identity(envelope.api_version, envelope.kind, parent)
        self.found = self.found or bool(kind and api_version)
        if envelope.items is not False and (kind.endswith("List") or not kind):
            if isinstance(envelope.items, list):
                self._visit_items(start + 1, envelope.items, (api_version, kind))
        elif kind:
            self._line += self._data.count(b"\n", self._position, start)
            self._position = start
            self._take(Document(api_version, kind, self._line, msgspec.Raw(text)))

    def _visit_items(self, start: int, items: list[msgspec.Raw], parent: tuple[str, str]) -> None:
        for index, item in enumerate(items):
            # Only a comma and blanks lie between two items, so one byte is enough to find each after the first.
            start = self._data.find(bytes(memoryview(item)[: 1 if index else None]), start)
            self.visit(start, item, _decode_envelope(item), parent)
            start += len(item)


class FileOrigin:
    """Where an object stands. With its body, it can also find a field's line."""

    __slots__ = ("_body", "_line", "file")
    rendered = False

    def __init__(self, file: str, document: Document, *, keep_body: bool = True) -> None:
        body = document.body if keep_body else None
        self.file, self._line = file, document.line
        self._body = bytes(body) if isinstance(body, msgspec.Raw) else body

    def line(self, pointer: str = "") -> int:
        return self.line_at([step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]])

    def line_at(self, path: list[str | int]) -> int:
        if isinstance(self._body, bytes) and path and b"\n" in self._body:
            try:
                self._body = next(load_documents(self.file, self._body))
            except InputError:  # JSON that YAML can't read, such as a surrogate pair
                self._body = None
        if not isinstance(self._body, Mapping):
            return self._line
        return line_of(self._body, path) + self._line - self._body.line
