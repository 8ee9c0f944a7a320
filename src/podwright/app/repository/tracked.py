"""A manifest in Git is fixed in its file. A `kubectl patch` would be undone by the next sync or apply."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from podwright.git_root import git_root
from podwright.model.objects.meta import Ref
from podwright.model.snapshot import Snapshot


def has_source_file(snapshot: Snapshot, *, rendered: bool) -> Callable[[Ref], bool]:
    """A dump's objects have none, wherever it lies.

    What is `rendered`, from a chart or an overlay, has its source in files whether or not they are in Git.
    """

    @cache
    def is_in_git(file: str) -> bool:
        return os.path.isfile(file) and bool(git_root(Path(file).resolve().parent))  # noqa: PTH113 - it never raises

    def has_one(ref: Ref) -> bool:
        if not (found := snapshot.find(ref)) or found.stored:
            return False
        return rendered or ((origin := snapshot.origins.get(ref)) is not None and is_in_git(origin.file))

    return has_one
