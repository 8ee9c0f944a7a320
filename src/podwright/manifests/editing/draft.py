"""A repository's files with some changes made, and not yet written."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from podwright.manifests.editing.layout import Layout
from podwright.manifests.editing.source_file import CHANGED, SourceFile
from podwright.manifests.editing.store import FileChange
from podwright.manifests.editing.text import Edit
from podwright.manifests.rendering.repository_files import RepositoryFiles
from podwright.manifests.rendering.written import Steps
from podwright.manifests.repository.layers import value_under
from podwright.manifests.repository.provenance import Placement
from podwright.model.errors import InputError
from podwright.results.findings import Patch
from podwright.results.patches import UnfixableError, applied, pointer_of, same


class Draft:
    def __init__(self, files: RepositoryFiles, *, writing: bool) -> None:
        self._files, self._writing = files, writing
        self._opened: dict[str, tuple[SourceFile, Layout]] = {}
        self._adopted: dict[str, Layout] = {}
        self._edited: dict[str, Layout] = {}
        self._made: dict[object, Any] = {}

    @property
    def texts(self) -> dict[str, bytes]:
        return {path: layout.text.encode(errors="surrogateescape") for path, layout in self._edited.items()}

    def changes(self) -> list[FileChange]:
        pairs = ((*self._opened[path], after) for path, after in sorted(self._edited.items()))
        return [FileChange(file, old, [Edit(0, len(old.text), new.text)], new) for file, old, new in pairs]

    def adopt(self, changes: Sequence[FileChange]) -> None:
        """Those to plain files, which stay whatever else is tried."""
        for change in changes:
            path = self._files.path_of(change.file.name)
            self._opened[path], self._adopted[path] = (change.file, change.before), change.after

    def clear(self) -> None:
        self._edited, self._made = dict(self._adopted), {}

    def make(self, placements: Sequence[Placement]) -> None:
        """All of them or none. Raises UnfixableError."""
        edited, made = dict[str, Layout](), dict[object, Any]()
        for each in placements:
            path, steps = each.holder.file, each.holder.path + each.missing
            place = path, each.holder.document, each.holder.string, steps, steps[0] == "patches" and repr(each.value)
            if (earlier := made.get(place, self._made.get(place))) is not None:  # Units share a base.
                if earlier != (each.op, each.value):
                    raise UnfixableError(f"Units that share {self._files.shown(path)} need different values there.")
                continue
            made[place] = each.op, each.value
            edited[path] = _placed(edited.get(path) or self._edited.get(path) or self._open(path), each)
        self._edited |= edited
        self._made |= made

    def _open(self, path: str) -> Layout:
        if path not in self._opened:
            file = SourceFile.read(self._files.shown(path))
            if file.data != self._files.read(path):
                raise UnfixableError(f"{file.name} was left alone, as {CHANGED}.")
            if self._writing and file.read_only:
                raise UnfixableError(f"{file.name} is read-only.")
            if "ENC[AES256_GCM," in file.text:
                raise UnfixableError(f"{file.name} is encrypted in part, and an edit would break its checksum.")
            self._opened[path] = file, _layout(file.text, file.name)
        return self._opened[path][1]


def _layout(text: str, name: str) -> Layout:
    try:
        return Layout(text)
    except InputError:
        raise UnfixableError(f"{name} is not valid YAML as a whole, so an edit could not be verified.") from None


def _placed(layout: Layout, placement: Placement) -> Layout:
    holder, index = placement.holder, placement.holder.document
    if holder.string is not None:
        inner = _layout(value_under(layout.documents[index], holder.string), holder.file)
        text = _patched(inner, 0, _patch(inner.documents[0], placement)).text
        result = _patched(layout, index, [{"op": "replace", "path": pointer_of(holder.string), "value": text}])
        return _as_block(layout, index, holder.string, result)
    result = _patched(layout, index, _patch(layout.documents[index], placement))
    if placement.missing and (holder.path + placement.missing)[0] == "patches":
        return _as_block(result, index, ("patches", len(result.documents[index]["patches"]) - 1, "patch"), result)
    return result


def _as_block(layout: Layout, index: int, path: Steps, wanted: Layout) -> Layout:
    """The splicer puts a string of several lines in quotes. YAML within YAML is better read as a literal block."""
    node, text, start = layout.roots[index], value_under(wanted.documents[index], path), 0
    for step in path:
        keys = [each.name if each.key else position for position, each in enumerate(node.members)]
        if not node.is_block or step not in keys:
            return wanted
        member = node.members[keys.index(step)]
        node, start = member.value, member.start
    if not isinstance(text, str) or "\n" not in text or node.kind != "scalar":
        return wanted
    old, ending = layout.text[node.start : node.end], "\r\n" if "\r\n" in layout.text else "\n"
    column = start - layout.text.rfind("\n", 0, start) - 1
    header, margin = "|" if text.endswith("\n") else "|-", " " * (column + 2)
    if found := re.match(r"(\|[^\r\n]*+)\s*?\n( +)\S", old):
        header, margin = found.groups()
    block = ending.join([header, *(margin + line if line else "" for line in text.removesuffix("\n").split("\n"))])
    with suppress(InputError):
        result = Layout(layout.text[: node.start] + block + layout.text[node.end :])
        if same(result.documents, wanted.documents):
            return result
    return wanted


def _patch(document: Any, placement: Placement) -> Patch:
    """Another change may have added some of what was missing."""
    path, value = placement.holder.path + placement.missing, placement.value
    if not placement.missing:
        return [{"op": placement.op, "path": pointer_of(path), "value": value}]
    while len(path) > 1 and value_under(document, path[:-1]) is None:
        path, value = path[:-1], [value] if isinstance(path[-1], int) else {path[-1]: value}
    if isinstance(path[-1], int):
        path = (*path[:-1], min(path[-1], len(value_under(document, path[:-1]))))
    elif path == ("patches",) and isinstance(listed := value_under(document, path), list):
        path, value = ("patches", len(listed)), value[0]
    return [{"op": "add", "path": pointer_of(path), "value": value}]


def _patched(layout: Layout, index: int, patch: Patch) -> Layout:
    old = layout.documents[index]
    if isinstance(old, list):  # A JSON Patch, of which one operation changes.
        _, position, *rest = patch[0]["path"].split("/")
        old, patch = old[int(position)], [patch[0] | {"path": "/" + "/".join(rest)}]
    return layout.edited({old.node: (old, applied(old, patch))})[1]
