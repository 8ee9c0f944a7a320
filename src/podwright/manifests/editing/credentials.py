"""Finds the text that a diff must not show."""

from collections.abc import Iterator
from typing import Any

from podwright.manifests.editing.layout import Layout
from podwright.manifests.editing.spans import Node, own_entries
from podwright.model.redact import names_credential, redact

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def credentials_in(layout: Layout) -> list[Node]:
    """A Secret's values, and whatever else is named as a credential or looks like one."""
    return [
        node.target or node
        for document, root in zip(layout.documents, layout.roots, strict=True)
        for found in _search(document, root, in_secret=False)
        for node in found.walk()
        if node is found or node.target
    ]


def _search(value: Any, node: Node, *, in_secret: bool) -> Iterator[Node]:
    if isinstance(value, str):
        if redact(value) != value:
            yield node
    elif node.kind == "sequence":
        flag = ""
        for item, member in zip(value, node.members, strict=True):
            if flag.startswith("-") and names_credential(flag):
                yield member.value
            yield from _search(item, member.value, in_secret=in_secret)
            flag = item if isinstance(item, str) else ""
    elif node.kind == "mapping":
        in_secret = in_secret or value.get("kind") in ("Secret", "SecretList")
        own = own_entries(node)
        for member in node.members:
            label = str(value.get("name")) if member.name == "value" else member.name
            named = names_credential(label) and member.value.kind in ("scalar", "alias")
            whole = member.name == _LAST_APPLIED or (in_secret and member.name in ("data", "stringData"))
            if whole or (named and not isinstance(value.get(member.name), bool)):
                yield member.value
            elif own.get(member.name) is member:
                yield from _search(value[member.name], member.value, in_secret=in_secret)
