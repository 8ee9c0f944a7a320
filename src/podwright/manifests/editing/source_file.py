"""A manifest file as it was read, and its replacement in one step."""

import contextlib
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from podwright.atomic_write import AtomicFile
from podwright.manifests.parsing.byte_order import encoding_of
from podwright.manifests.parsing.files import STDIN, display_name
from podwright.model.errors import InputError, cause_of
from podwright.results.patches import UnfixableError

CHANGED = "it has changed since it was read"


@dataclass(frozen=True, eq=False)
class SourceFile:
    name: str
    path: Path
    """With every link followed."""
    data: bytes
    mark: bytes
    encoding: str
    text: str

    @classmethod
    def read(cls, name: str) -> "SourceFile":
        """Raises UnfixableError."""
        if name == display_name(STDIN):
            raise UnfixableError("It came from standard input, so there is no file to edit.")
        path = Path(os.path.realpath(name))
        try:
            # A pipe would be empty by now, or would never answer.
            if not stat.S_ISREG(os.stat(name).st_mode):  # noqa: PTH116
                raise UnfixableError(f"{name} is not a regular file.")
            data = path.read_bytes()
            if data.startswith(b"\x1f\x8b"):
                raise UnfixableError(f"{name} is compressed; unpack it first.")
            mark, encoding = encoding_of(data)
            return cls(name, path, data, mark, encoding, data[len(mark) :].decode(encoding, "surrogateescape"))
        except OSError as error:
            raise UnfixableError(f"{name} can't be read again: {cause_of(error)}.") from None
        except UnicodeError:
            raise UnfixableError(f"{name} holds bytes that are not Unicode text.") from None

    @property
    def read_only(self) -> bool:
        """Replacing needs only the folder's permission, but the file's says what its owner wants."""
        with contextlib.suppress(OSError):
            return not self.path.stat().st_mode & 0o222 or not os.access(self.path, os.W_OK)
        return False


def replace_all(texts: Mapping[SourceFile, str]) -> None:
    """Writes every new file beside its old one before it renames any. Raises InputError."""
    staged: dict[SourceFile, AtomicFile] = {}
    done: list[str] = []
    try:
        with contextlib.ExitStack() as drafts:
            for file, text in texts.items():
                new = staged[file] = drafts.enter_context(AtomicFile(file.path))
                new.file.write(file.mark + text.encode(file.encoding, "surrogateescape"))
                new.prepare()
            for file in texts:
                if file.path.read_bytes() != file.data:
                    raise InputError(file.name, None, f"{CHANGED}, so no file was written")
            for file in texts:
                staged[file].commit()
                done.append(file.name)
    except OSError as error:
        outcome = f"these were written: {', '.join(done)}" if done else "no file was written"
        raise InputError(file.name, None, f"can't be replaced ({cause_of(error)}); {outcome}") from None
