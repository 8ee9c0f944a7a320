"""The settings file."""

import difflib
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from podwright.checks.catalogue import rule_named
from podwright.checks.silence import Silence
from podwright.manifests.files import read_utf8
from podwright.manifests.yaml_tree import Mapping, Sequence, load_documents
from podwright.model.errors import InputError, PodwrightError

FILE_NAME = ".podwright.yaml"
FORMAT_VERSION = 1
FAIL_LEVELS = ("error", "warning", "note", "never")


class Settings(NamedTuple):
    silences: tuple[Silence, ...] = ()
    fail_on: str = "warning"


def load_settings(path: str | None) -> Settings:
    """The named file, or else the nearest one in or above the working folder, up to the repository's root."""
    file = path or _nearest()
    if file is None:
        return Settings()
    documents = [document for document in load_documents(file, read_utf8(file)) if document is not None]
    if not documents:
        return Settings()
    tree = _mapping(file, 1, documents[0] if len(documents) == 1 else None, ("version", "failOn", "ignore"))
    if tree.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(file, tree.lines["version"], f"this release reads version {FORMAT_VERSION} only")
    if tree.get("failOn", "warning") not in FAIL_LEVELS:
        raise InputError(file, tree.lines["failOn"], f"failOn must be one of {', '.join(FAIL_LEVELS)}")
    entries = tree.get("ignore")
    if entries is not None and not isinstance(entries, Sequence):
        raise InputError(file, tree.lines["ignore"], "ignore must be a list")
    listed = zip(entries, entries.lines, strict=True) if entries else ()
    silences = tuple(silence for entry, line in listed for silence in _silences(file, line, entry))
    return Settings(silences, tree.get("failOn", "warning"))


def _nearest() -> str | None:
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / FILE_NAME).is_file():
            return str(folder / FILE_NAME)
        if (folder / ".git").exists():
            break
    return None


def _mapping(file: str, line: int, value: Any, keys: Collection[str]) -> Mapping:
    if not isinstance(value, Mapping):
        raise InputError(file, line, f"expected one mapping with the keys {', '.join(keys)}")
    for key in value:
        if key not in keys:
            close = difflib.get_close_matches(key, keys, n=1)
            hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(keys)}"
            raise InputError(file, value.lines[key], f"unknown key {key}; {hint}")
    return value


def _silences(file: str, line: int, entry: Any) -> list[Silence]:
    fields = {"rule": entry} if isinstance(entry, str) else _mapping(file, line, entry, ("rule", "objects", "reason"))
    objects = fields.get("objects", "*")
    globs = objects if isinstance(objects, list) else [objects]
    if not all(isinstance(text, str) for text in (fields.get("rule"), *globs)):
        raise InputError(file, line, "an entry needs a rule, and its objects must be names such as Deployment/shop/*")
    try:
        return [Silence(rule_named(fields["rule"]).id, glob) for glob in globs]
    except PodwrightError as error:
        raise InputError(file, line, str(error)) from None
