"""Builds plain values from libyaml's events, and remembers the line of each."""

import base64
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from podwright.manifests.parsing.byte_order import mark_length
from podwright.manifests.parsing.limits import (
    CHARACTERS_PER_VALUE,
    MAX_DEPTH,
    MAX_VALUES,
    LimitError,
)
from podwright.manifests.parsing.mistakes import syntax_error
from podwright.manifests.parsing.scalars import as_key, resolve
from podwright.manifests.parsing.tree import Mapping, Repeat, Sequence
from podwright.manifests.parsing.yaml_events import event_source
from podwright.model.decoding.text_mistakes import misplaced_space
from podwright.model.errors import InputError
from podwright.model.patterns import regex

_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_BINARY_TAG = "tag:yaml.org,2002:binary"
_MERGE_TAGS = ("!", "tag:yaml.org,2002:merge")
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, the limit"
_CONTENT = regex(rb"^(?!\.\.\.\s*$|\.\.\.\s+#)[ \t]*[^\s#]", re.M)


def _is_merge(key: Any) -> bool:
    """Quotes or another tag make `<<` a key like any other."""
    tag = getattr(key, "tag", None)
    return tag in _MERGE_TAGS if tag else not getattr(key, "style", None)


class TreeBuilder:
    def __init__(
        self, file: str, most_aliased: int, take_item: Callable[[Mapping], bool] | None, repeats: list[Repeat]
    ) -> None:
        self._file, self._most_aliased, self._take_item, self._repeats = file, most_aliased, take_item, repeats
        self._text, self._first_line = b"", 1
        self._next: Callable[[], Any]
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        """To the value, its weight and its height."""
        self._values = self._weight = self._aliased = self._deepest = 0

    def documents(self, text: bytes, first_line: int) -> Iterator[Any]:
        if not text:
            return
        if not text.isascii():
            # kubectl too lets a stray byte pass, such as a comment's accent in Windows-1252.
            text = text[mark_length(text) :].decode(errors="replace").encode()
        self._text, self._first_line = text, first_line
        if b"..." in text and not _CONTENT.search(text):
            return  # The --- that began this empty document has been cut off.
        try:
            self._next = event_source(text)
            while (event := self._next()) is not None:
                if type(event) is yaml.DocumentStartEvent:
                    self._anchors, self._values = {}, 0
                    self._repeats.clear()
                    value = self._value(self._next(), 0)
                    self._next()
                    yield value
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            cause = str(error.problem)
            if "nesting depth" in cause:  # libyaml's own limit is higher, but it looks ahead.
                raise LimitError(self._file, first_line + (mark.line if mark else 0), _TOO_DEEP) from None
            if error.context_mark and mark and error.context_mark.line != mark.line:
                cause += f" ({error.context} from line {error.context_mark.line + first_line})"
            # The line break that the parser's text may have gained is not the file's.
            raise self._broken(first_line + min(mark.line if mark else 0, text.count(b"\n")), cause) from None
        except yaml.reader.ReaderError as error:
            what = "a terminal's colour code" if error.character == 0x1B else f"the character U+{error.character:04X}"
            line = first_line + text.count(b"\n", 0, text.find(chr(error.character).encode()))
            raise InputError(self._file, line, f"not valid YAML: {what} is not allowed") from None
        except UnicodeDecodeError:
            raise InputError(self._file, first_line, "not valid YAML: an escape stands for no character") from None

    def _broken(self, line: int, cause: str) -> InputError:
        return syntax_error(self._file, self._text, self._first_line, line, f"not valid YAML: {cause}")

    def _beyond(self, event: Any, cause: str) -> LimitError:
        return LimitError(self._file, event.start_mark.line + self._first_line, cause)

    def _value(self, event: Any, depth: int, *, items: bool = False) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise self._beyond(event, f"one document holds more than {MAX_VALUES:,} values, the limit")
        if event.anchor is None:
            return self._node(event, depth, items)
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        weight, deepest, self._deepest = self._weight, self._deepest, depth
        self._anchors.pop(event.anchor, None)
        value = self._node(event, depth, items)
        # An anchor of the same name within this value is the later one.
        self._anchors.setdefault(event.anchor, (value, self._weight - weight, self._deepest - depth))
        self._deepest = max(deepest, self._deepest)
        return value

    def _node(self, event: Any, depth: int, items: bool) -> Any:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            text = event.value
            self._weight += 1 + len(text) // CHARACTERS_PER_VALUE
            if event.tag is None:
                return text if event.style else resolve(text)
            return self._tagged(event)
        self._weight += 1
        if depth >= self._deepest:
            self._reach(event, depth + 1)
        if kind is yaml.MappingStartEvent:
            return self._mapping(event, depth + 1)
        return self._sequence(depth + 1, items)

    def _tagged(self, event: Any) -> Any:
        if event.tag != _BINARY_TAG:
            return resolve(event.value) if event.tag in _TYPED_TAGS else event.value
        try:
            return base64.b64decode(event.value).decode(errors="replace")
        except ValueError:
            raise self._broken(event.start_mark.line + self._first_line, "!!binary needs base64") from None

    def _reach(self, event: Any, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._beyond(event, _TOO_DEEP)

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            line = event.start_mark.line + self._first_line
            raise self._broken(line, "an alias has no anchor before it; quote a value that starts with *")
        value, weight, height = self._anchors[event.anchor]
        self._reach(event, depth + height)
        self._weight += weight
        self._aliased += weight
        if self._aliased > self._most_aliased:
            raise self._beyond(event, f"aliases expand to more than {self._most_aliased:,} values, the limit")
        return value

    def _mapping(self, start: Any, depth: int) -> Mapping:
        mapping, merged = Mapping(), False
        mapping.line, mapping.lines = start.start_mark.line + self._first_line, {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            line = event.start_mark.line + self._first_line
            key = self._value(event, depth)
            if type(key) is not str:
                if isinstance(key, dict | list):
                    raise self._broken(line, "a key is itself a mapping or a list")
                key = as_key(key)
            elif not key.isascii():
                self._refuse_misplaced_space(event)
            value = self._value(written := self._next(), depth, items=depth == 1 and key == "items")
            if type(value) is str and not value.isascii() and written.start_mark.line > event.start_mark.line:
                self._refuse_misplaced_space(written)
            if key == "<<" and _is_merge(event):
                self._merge(mapping, value, line)
                merged = True
                continue
            if key in mapping and not merged:
                self._repeats.append(Repeat(key, mapping.lines[key], line, depth == 1, mapping[key] != value))
            mapping[key], mapping.lines[key] = value, line
        return mapping

    def _refuse_misplaced_space(self, event: Any) -> None:
        """For a key, or a value on a line of its own, which was meant as a key."""
        if not getattr(event, "style", None) and (cause := misplaced_space(getattr(event, "value", ""))):
            raise InputError(self._file, event.start_mark.line + self._first_line, cause)

    def _merge(self, mapping: Mapping, merged: Any, line: int) -> None:
        # Unlike the specification, go-yaml v2 lets a merge override the keys above it.
        for source in reversed(merged if isinstance(merged, list) else [merged]):
            if not isinstance(source, Mapping):
                raise self._broken(line, "<< needs a mapping or a list of mappings")
            mapping.update(source)
            mapping.lines.update(source.lines)

    def _sequence(self, depth: int, items: bool) -> Sequence:
        sequence = Sequence()
        sequence.lines = []
        take = self._take_item if items else None
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            before = self._values
            value = self._value(event, depth)
            if (items or depth == 1) and isinstance(value, Mapping) and "metadata" in value:
                self._values = before
            if not (take and isinstance(value, Mapping) and take(value)):
                sequence.append(value)
                sequence.lines.append(event.start_mark.line + self._first_line)
        return sequence
