"""Builds plain values from libyaml's events, and remembers the line of each."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from podwright.manifests.scalars import as_key, resolve
from podwright.model.errors import InputError

MAX_DEPTH = 200
MAX_ALIASED_VALUES = 2_000_000
"""How many values the aliases of one document may stand for."""
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_TEMPLATE_ACTION = re.compile(rb"\{\{-? *(?:[.$/]|(?:if|range|with|end|include|template|define|toYaml|tpl)\b)")
_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Mapping(dict[str, Any]):
    __slots__ = ("line", "lines")
    line: int
    lines: dict[str, int]


class Sequence(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


def line_of(tree: Mapping, path: list[str | int]) -> int:
    """The line of the value at a path, or of the nearest enclosing value that exists."""
    node: Any = tree
    line = tree.line
    for step in path:
        if isinstance(node, Mapping) and str(step) in node:
            line, node = node.lines[str(step)], node[str(step)]
        elif isinstance(node, Sequence) and str(step).isdecimal() and int(step) < len(node):
            line, node = node.lines[int(step)], node[int(step)]
        else:
            break
    return line


def load_documents(file: str, data: bytes, take_item: Callable[[Mapping], bool] | None = None) -> Iterator[Any]:
    """Each document's value. Raises InputError.

    `take_item` is offered each entry of a top-level `items` list as soon as it is read. Those that it takes are left
    out of the document, so that a large dump is never in memory as a tree.
    """
    builder = _Builder(file, data, take_item)
    try:
        yield from builder.documents()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = str(error.problem)
        if error.context_mark and mark and error.context_mark.line != mark.line:
            cause += f" ({error.context} from line {error.context_mark.line + 1})"
        raise builder.broken(mark.line + 1 if mark else 1, cause) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise InputError(file, line, f"not UTF-8 text ({error.reason})") from None
    except UnicodeDecodeError:
        raise InputError(file, None, "not valid YAML: an escape stands for no character") from None


class _Builder:
    def __init__(self, file: str, data: bytes, take_item: Callable[[Mapping], bool] | None) -> None:
        self._file, self._data, self._take_item = file, data, take_item
        self._next: Callable[[], Any] = _Parser(data).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = self._aliased = 0

    def documents(self) -> Iterator[Any]:
        while (event := self._next()) is not None:
            if type(event) is yaml.DocumentStartEvent:
                self._anchors, self._aliased = {}, 0
                yield self._value(self._next(), 0)

    def broken(self, line: int, cause: str) -> InputError:
        """A syntax error, with what usually lies behind it."""
        lines = self._data.split(b"\n", line)[:line]
        if action := _TEMPLATE_ACTION.search(b"\n".join(lines)):
            line = self._data.count(b"\n", 0, action.start()) + 1
            return InputError(self._file, line, "an unrendered template; try: helm template CHART | podwright check -")
        if re.match(rb"[^:#\n]*(?:[$%>] |:[~/]\S*[$#] )?(?:kubectl|oc|helm|kustomize|cat) ", lines[0]):
            return InputError(self._file, 1, "a shell command stands above the YAML; delete that line")
        if re.match(rb" *\t", lines[-1]):
            cause = "the line is indented with a tab; use spaces"
        return InputError(self._file, line, f"not valid YAML: {cause}")

    def _value(self, event: Any, depth: int, *, items: bool = False) -> Any:
        kind, before = type(event), self._values
        self._values += 1
        value: Any
        if kind is yaml.ScalarEvent:
            plain = not event.style and event.tag is None
            value = resolve(event.value) if plain or event.tag in _TYPED_TAGS else event.value
        elif kind is yaml.AliasEvent:
            return self._alias(event)
        elif depth >= MAX_DEPTH:
            raise InputError(self._file, event.start_mark.line + 1, f"nested more than {MAX_DEPTH} levels deep")
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(event, depth + 1)
        else:
            value = self._sequence(depth + 1, self._take_item if items else None)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _alias(self, event: Any) -> Any:
        line = event.start_mark.line + 1
        if event.anchor not in self._anchors:
            raise self.broken(line, "an alias has no anchor before it; quote a value that starts with *")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise InputError(self._file, line, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        return value

    def _mapping(self, start: Any, depth: int) -> Mapping:
        mapping = Mapping()
        mapping.line, mapping.lines = start.start_mark.line + 1, {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            line = event.start_mark.line + 1
            key = self._value(event, depth)
            if isinstance(key, dict | list):
                raise self.broken(line, "a key is itself a mapping or a list")
            value = self._value(self._next(), depth, items=depth == 1 and key == "items")
            if key == "<<" and not getattr(event, "style", None):
                self._merge(mapping, value, line)
            else:
                key = key if type(key) is str else as_key(key)
                mapping[key], mapping.lines[key] = value, line
        return mapping

    def _merge(self, mapping: Mapping, merged: Any, line: int) -> None:
        # Unlike the specification, go-yaml v2 lets a merge override the keys above it.
        for source in reversed(merged if isinstance(merged, list) else [merged]):
            if not isinstance(source, Mapping):
                raise self.broken(line, "<< needs a mapping or a list of mappings")
            mapping.update(source)
            mapping.lines.update(source.lines)

    def _sequence(self, depth: int, take: Callable[[Mapping], bool] | None) -> Sequence:
        sequence = Sequence()
        sequence.lines = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            value = self._value(event, depth)
            if not (take and isinstance(value, Mapping) and take(value)):
                sequence.append(value)
                sequence.lines.append(event.start_mark.line + 1)
        return sequence
