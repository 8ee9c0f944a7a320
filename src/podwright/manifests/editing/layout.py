"""A file's text with the place of each value, and the proof that edits to it did what was meant."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from podwright.manifests.editing.spans import Placed, YamlNode, json_spans, placed, yaml_spans
from podwright.manifests.editing.splice import splice
from podwright.manifests.editing.text import Edit, comments, spliced
from podwright.manifests.parsing.byte_order import unmarked_json, unmarked_yaml
from podwright.manifests.parsing.yaml_tree import load_documents
from podwright.model.errors import InputError
from podwright.results.patches import UnfixableError, same

_BLANKS = re.compile(r"\s*")


class Layout:
    def __init__(self, text: str) -> None:
        """Raises InputError."""
        self.text = text
        values = _json_values(unmarked_json(text))
        self.is_json = values is not None
        if values is None:
            values = list(load_documents("the text", text.encode(errors="surrogateescape")))
        try:
            self.nodes = json_spans(unmarked_json(text)) if self.is_json else yaml_spans(unmarked_yaml(text))
            # The reader passes over some empty documents, in which there is nothing to edit anyway.
            self.roots = [node for node in self.nodes if node.kind != "scalar"]
            trees = [value for value in values if isinstance(value, dict | list)]
            self.documents = [placed(tree, node) for tree, node in zip(trees, self.roots, strict=True)]
        except (yaml.YAMLError, ValueError, LookupError, TypeError):
            raise InputError("the text", None, "it is YAML only to a lenient reader") from None

    def objects(self) -> Iterator[tuple[str, Placed]]:
        """Each object with its kind, those in lists too."""
        return _objects(self.documents, "")

    def comments(self) -> Counter[str]:
        return Counter(found[0].rstrip() for found in comments(self.text, 0, len(self.text), self.nodes))

    def edited(self, changes: Mapping[YamlNode, tuple[Placed, Any]]) -> tuple[list[Edit], "Layout"]:
        """The edits that give objects their new values, and the result. Raises UnfixableError.

        The result is parsed afresh, and must hold just those values, all else as it was, and every comment.
        """
        edits = [edit for old, new in changes.values() for edit in splice(self.text, old, new)]
        try:
            result = Layout(spliced(self.text, edits))
        except InputError:
            result = None
        if not result or result.is_json != self.is_json or not same(result.documents, _with(self.documents, changes)):
            raise UnfixableError("Its text is laid out in a way that podwright can't edit exactly.")
        if self.comments() - result.comments():
            raise UnfixableError("The edit would lose a comment.")
        return edits, result


def _json_values(text: str) -> list[Any] | None:
    if not text.lstrip().startswith(("{", "[")):
        return None
    values, position, decoder = [], 0, json.JSONDecoder()
    try:
        while (blanks := _BLANKS.match(text, position)) and blanks.end() < len(text):
            value, position = decoder.raw_decode(text, blanks.end())
            values.append(value)
    except ValueError:
        return None
    return values


def _objects(value: Any, listed_kind: str) -> Iterator[tuple[str, Placed]]:
    if isinstance(value, list):
        for item in value:
            yield from _objects(item, listed_kind)
    elif isinstance(value, Placed):
        kind = str(value.get("kind") or listed_kind)
        if "items" in value and (kind.endswith("List") or not kind):
            yield from _objects(value["items"], kind.removesuffix("List"))
        else:
            yield kind, value


def _with(value: Any, changes: Mapping[YamlNode, tuple[Placed, Any]]) -> Any:
    if isinstance(value, list):
        return [_with(item, changes) for item in value]
    if not isinstance(value, Placed):
        return value
    if value.node in changes:
        return changes[value.node][1]
    return value | {"items": _with(value["items"], changes)} if "items" in value else value
