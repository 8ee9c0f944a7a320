"""Reads a file, a pipe or standard input as UTF-8, whatever it was saved as."""

import codecs
import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

from podwright.manifests.parsing.byte_order import encoding_of
from podwright.manifests.parsing.confinement import require_readable
from podwright.manifests.parsing.limits import (
    MAX_BYTES_BEFORE_OBJECT,
    MAX_FILE_BYTES,
    MAX_GZIP_RATIO,
    MAX_SMALL_FILE_BYTES,
    MIB,
    LimitError,
    NoObjectError,
)
from podwright.model.errors import InputError, cause_of
from podwright.model.patterns import regex

STDIN = "-"
OUT_OF_MEMORY = "too large for the memory that this process may use"
_URL = regex(r"(https?://)(?:.*@)?([^/?#]*)")
GZIP = b"\x1f\x8b"
FREELY_UNPACKED = 64 * MIB
_PIECE = MIB // 4
"""With larger ones, malloc gives each piece's buffers back to the kernel, and faults them in again for the next."""
_NOT_TEXT = "not YAML or JSON text: it holds binary data"


def display_name(path: str) -> str:
    return "<stdin>" if path == STDIN else path


def read_small(path: str) -> bytes:
    """For a policy, a scenario or settings. Raises InputError."""
    return read_utf8(path, MAX_SMALL_FILE_BYTES)


def read_utf8(path: str, limit: int = MAX_FILE_BYTES) -> bytes:
    """Raises InputError."""
    try:
        return gather(utf8_chunks(path, limit))
    except MemoryError:
        pass  # Leaving the handler lets go of what was read.
    raise LimitError(display_name(path), None, OUT_OF_MEMORY)


def gather(chunks: Iterator[bytes]) -> bytes:
    text = io.BytesIO()  # Unlike a join, this never holds the text twice.
    text.writelines(chunks)
    return text.getvalue()


def utf8_chunks(path: str, limit: int = MAX_FILE_BYTES) -> Iterator[bytes]:
    """Raises InputError."""
    name = display_name(path)
    require_readable(path)
    if path == STDIN and sys.stdin is None:
        raise InputError(name, None, "standard input is closed")
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else Path(path).open("rb") as stream:
            if path != STDIN and stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode) and status.st_size > limit:
                raise _too_large(name, limit)
            yield from checked_text(name, _unpacked(name, stream), limit)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(name, None, f"the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        if url := _URL.match(name):  # kubectl takes one. Its login, path or query may be a credential.
            cause = "a URL is not downloaded; pipe it in: curl URL | podwright check -"
            raise InputError(f"{url[1]}{url[2]}/…", None, cause) from None
        raise InputError(name, None, cause_of(error)) from None
    except ValueError:
        raise InputError(name, None, "not a possible file name") from None


def checked_text(name: str, chunks: Iterator[bytes], limit: int = MAX_FILE_BYTES) -> Iterator[bytes]:
    """As UTF-8, and within the limits. Raises InputError."""
    return _bounded(name, _as_utf8(name, chunks), limit)


class _Counted:
    """A stream whose head has been looked at already, and which knows how much of it was read."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest, self.count = io.BytesIO(head), rest, 0

    def read(self, size: int = MIB) -> bytes:
        chunk = self._head.read(size) or self._rest.read(size)
        self.count += len(chunk)
        return chunk


def _unpacked(name: str, stream: BinaryIO) -> Iterator[bytes]:
    head = stream.read(MIB)
    if not head.startswith(GZIP):
        yield head
        # A short read was the end. Asking again would make a terminal wait for a second Ctrl-D.
        size = MIB
        while len(head) == size:
            yield (head := stream.read(size := _PIECE))
        return
    packed, size = _Counted(head, stream), 0
    with gzip.GzipFile(fileobj=packed, mode="rb") as unpacking:  # type: ignore[call-overload]
        while chunk := unpacking.read(MIB):
            size += len(chunk)
            if size > max(FREELY_UNPACKED, packed.count * MAX_GZIP_RATIO):
                raise LimitError(name, None, f"unpacks to more than {MAX_GZIP_RATIO} times its size, the limit")
            yield chunk


def _as_utf8(name: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    head = next(chunks, b"")
    mark, encoding = encoding_of(head)
    head = head.removeprefix(mark)
    if b"\0" in head[:512].decode(encoding, "ignore").encode():
        raise InputError(name, None, _NOT_TEXT)
    if encoding == "utf-8":
        yield head
        yield from chunks
        return
    decode = codecs.getincrementaldecoder(encoding)().decode
    try:
        yield decode(head).encode()
        yield from (decode(chunk).encode() for chunk in chunks)
        decode(b"", True)
    except UnicodeError:
        raise InputError(name, None, f"starts as {encoding[:6].upper()} text, but is damaged or cut short") from None


def _bounded(name: str, chunks: Iterator[bytes], limit: int) -> Iterator[bytes]:
    size, promising = 0, False
    for chunk in chunks:
        size += len(chunk)
        promising = promising or b"metadata" in chunk
        if size > limit:
            raise _too_large(name, limit)
        if size > MAX_BYTES_BEFORE_OBJECT and not promising:
            raise NoObjectError(name, None, f"no Kubernetes object in its first {MAX_BYTES_BEFORE_OBJECT // MIB} MiB")
        yield chunk


def _too_large(name: str, limit: int) -> LimitError:
    return LimitError(name, None, f"larger than {limit // MIB:,} MiB, the limit")
