"""Tells a Kubernetes object from other YAML, and a misspelt kind from one that podwright doesn't read."""

from functools import lru_cache
from typing import Any

import msgspec

from podwright.manifests.parsing.documents import Document
from podwright.model.objects.kinds import ADD_ON_KINDS, KINDS, group_of
from podwright.model.words import closest


class _Head(msgspec.Struct):
    metadata: Any = None


def metadata_of(document: Document) -> Any:
    if isinstance(document.body, msgspec.Raw):
        return msgspec.json.decode(valid_utf8(document.body), type=_Head).metadata
    return document.body.get("metadata")


def is_named(document: Document) -> bool:
    """A kubeconfig, or the API's `Status` that says Forbidden, has an apiVersion and a kind but is no object."""
    metadata = metadata_of(document)
    return isinstance(metadata, dict) and bool(metadata.get("name") or metadata.get("generateName"))


def valid_utf8(text: msgspec.Raw) -> bytes:
    return bytes(text).decode(errors="replace").encode()


@lru_cache(maxsize=1024)
def misspelling(api_version: str, kind: str) -> str | None:
    """For a pair that podwright doesn't read. A custom resource's group has a dot, so it is never taken for one."""
    if not api_version or "." in group_of(api_version) or kind.endswith("List"):
        return None
    if kind in KINDS:
        return f"{api_version} has no such kind; did you mean apiVersion: {KINDS[kind].api}?"
    by_case = {name.lower(): name for name, each in KINDS.items() if each not in ADD_ON_KINDS}
    close = closest(kind[:100].lower(), by_case, cutoff=0.85)
    return f"unknown kind; did you mean {by_case[close]}?" if close else None
