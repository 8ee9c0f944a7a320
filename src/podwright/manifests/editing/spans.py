"""Where each value stands in YAML or JSON text."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from podwright.manifests.parsing.scalars import as_key, resolve

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_PROPERTIES = re.compile(r"(?:(?:!<[^>]*>|[&!][^\s,\[\]{}]*)(?:\s+(?:#[^\n]*)?)*)*")
_GAP = re.compile(r"(?:\s|#[^\n]*)*")
_KEEPS_BLANK_LINES = re.compile(r"[|>]\d?\+")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]+|\\.)*+"|[\[\]{}]|[^\s,:\[\]{}"]+')
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(eq=False, slots=True)
class YamlNode:
    kind: Literal["scalar", "alias", "mapping", "sequence"]
    start: int
    """After its anchor and its tag."""
    end: int
    """After its last character; what follows on that line is a comment at most."""
    style: str = ""
    """A scalar's quote or block indicator; a flow collection's opening bracket."""
    anchor: str = ""
    """Its own, or the one that an alias names."""
    tagged: bool = False
    aliased: bool = False
    target: "YamlNode | None" = None
    """What an alias stands for."""
    members: list["Member"] = field(default_factory=list)

    @property
    def is_block(self) -> bool:
        return self.kind in ("mapping", "sequence") and not self.style

    def walk(self) -> Iterator["YamlNode"]:
        """Itself and all that it holds, keys too, in the order of the text."""
        yield self
        for member in self.members:
            if member.key:
                yield from member.key.walk()
            yield from member.value.walk()


@dataclass(eq=False, slots=True)
class Member:
    """An entry of a mapping, or an item of a sequence."""

    start: int
    """Of its key or its dash."""
    opened: int
    """After its colon or its dash."""
    value: YamlNode
    key: YamlNode | None = None
    name: str = ""

    @property
    def merges(self) -> bool:
        return self.name == "<<" and self.key is not None and not self.key.style


class Placed(dict[str, Any]):
    """A mapping that remembers its text, wherever a patch moves it."""

    node: YamlNode


def placed(value: Any, node: YamlNode) -> Any:
    """`value`, with each mapping that is spelt out in `node` made a Placed."""
    if node.kind == "sequence":
        return [placed(item, member.value) for item, member in zip(value, node.members, strict=True)]
    if node.kind != "mapping":
        return value
    mapping = Placed(value)
    mapping.node = node
    for name, member in own_entries(node).items():
        mapping[name] = placed(value[name], member.value)
    return mapping


def own_entries(node: YamlNode) -> dict[str, Member]:
    """The entries that count: of equal keys the later, and none that a merge below it overrides."""
    entries: dict[str, Member] = {}
    for member in node.members:
        if not member.merges:
            entries[member.name] = member
        elif entries:
            for name in merged_names(member.value):
                entries.pop(name, None)
    return entries


def merged_names(node: YamlNode) -> set[str]:
    """The keys that a `<<` with this value brings in."""
    if node.kind == "alias":
        return merged_names(node.target) if node.target else set()
    return {
        name
        for member in node.members
        for name in (merged_names(member.value) if member.merges or not member.key else (member.name,))
    }


def skip_gap(text: str, position: int) -> int:
    """The next position that is neither blank nor in a comment."""
    return _end_of(_GAP, text, position)


def yaml_spans(text: str) -> list[YamlNode]:
    """Each document of text that is known to be valid."""
    readable = _STRAY_BYTE.sub("\ufffd", text)  # kubectl lets one pass. Its stand-in keeps every position.
    return list(_YamlSpans(readable).documents())


def json_spans(text: str) -> list[YamlNode]:
    """Each document of text that is known to be valid. libyaml would refuse `{} {}` and surrogate pairs."""
    tokens = _JSON_TOKEN.finditer(text)

    def node_from(token: re.Match[str]) -> YamlNode:
        if token[0] not in ("{", "["):
            return YamlNode("scalar", token.start(), token.end(), '"' if token[0][0] == '"' else "")
        node = YamlNode("mapping" if token[0] == "{" else "sequence", token.start(), 0, token[0])
        while (inner := next(tokens))[0] not in ("}", "]"):
            if node.kind == "mapping":
                opened = text.index(":", inner.end()) + 1
                member = Member(inner.start(), opened, node_from(next(tokens)), node_from(inner), json.loads(inner[0]))
            else:
                member = Member(inner.start(), inner.start(), node_from(inner))
            node.members.append(member)
        node.end = inner.end()
        return node

    return [node_from(token) for token in tokens]


def _end_of(pattern: re.Pattern[str], text: str, start: int, limit: int | None = None) -> int:
    match = pattern.match(text, start, len(text) if limit is None else limit)
    return match.end() if match else start


class _YamlSpans:
    def __init__(self, text: str) -> None:
        self._text = text
        self._next = _Parser(text).get_event
        self._anchors: dict[str, YamlNode] = {}

    def documents(self) -> Iterator[YamlNode]:
        while (event := self._next()) is not None:
            if type(event) is yaml.DocumentStartEvent:
                self._anchors = {}
                yield self._node(self._next())

    def _node(self, event: Any) -> YamlNode:
        start, end = event.start_mark.index, event.end_mark.index
        if type(event) is yaml.AliasEvent and event.anchor:
            target = self._anchors[event.anchor]
            target.aliased = True
            return YamlNode("alias", start, end, anchor=event.anchor, target=target)
        if event.anchor or event.tag:
            start = _end_of(_PROPERTIES, self._text, start, end)
        if type(event) is yaml.ScalarEvent:
            node = YamlNode("scalar", start, self._scalar_end(start, end, event.style), event.style or "")
        else:
            node = self._collection(event, start)
        node.anchor, node.tagged = event.anchor or "", event.tag is not None
        if node.anchor:
            self._anchors[node.anchor] = node
        return node

    def _scalar_end(self, start: int, end: int, style: str | None) -> int:
        """libyaml counts a block scalar's trailing line breaks in."""
        if style not in ("|", ">"):
            return end
        body = self._text[start:end]
        if _KEEPS_BLANK_LINES.match(body):
            return start + len(re.sub(r"\r?\n *\Z", "", body))
        content = len(body.rstrip())
        return start + content + len(re.split(r"[\r\n]", body[content:], maxsplit=1)[0])

    def _collection(self, opening: Any, start: int) -> YamlNode:
        text, is_mapping = self._text, type(opening) is yaml.MappingStartEvent
        style = ("{" if is_mapping else "[") if opening.flow_style else ""
        start = start if style else skip_gap(text, start)
        node = YamlNode("mapping" if is_mapping else "sequence", start, start, style)
        while not isinstance(event := self._next(), yaml.CollectionEndEvent):
            member_start = event.start_mark.index if style else skip_gap(text, node.end)
            first = self._node(event)
            if is_mapping:
                colon = skip_gap(text, first.end)
                opened = colon + 1 if text.startswith(":", colon) else first.end
                member = Member(member_start, opened, self._node(self._next()), first, self._name(event))
            else:
                member = Member(member_start, member_start + (not style), first)
            node.members.append(member)
            node.end = max(member.value.end, member.opened)
        if style:
            node.end = event.end_mark.index if event.end_mark else node.end
        return node

    @staticmethod
    def _name(key: Any) -> str:
        if type(key) is not yaml.ScalarEvent:
            return ""
        return str(key.value) if key.style or key.tag else as_key(resolve(key.value))
