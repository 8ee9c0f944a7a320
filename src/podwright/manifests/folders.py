"""Finds the input in a folder."""

import os
from collections.abc import Callable
from pathlib import Path

from podwright.manifests.cluster_info import is_log_file
from podwright.manifests.files import cause_of
from podwright.model.errors import InputError

_SUFFIXES = tuple(suffix + packed for suffix in (".yaml", ".yml", ".json") for packed in ("", ".gz"))


def files_under(folder: str, failed: Callable[[InputError], None]) -> list[str]:
    """The YAML and JSON files at any depth, in a stable order, leaving out what is hidden."""
    found: list[str] = []
    for parent, folders, names in os.walk(folder, onerror=lambda e: failed(InputError(e.filename, None, cause_of(e)))):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        for name in sorted(names):
            path = Path(parent, name)
            # An editor's lock and macOS's resource fork take the file's name, behind `.#` and `._`.
            if (name.lower().endswith(_SUFFIXES) and not name.startswith((".#", "._"))) or is_log_file(path):
                found.append(str(path))
    return found
