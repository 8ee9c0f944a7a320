"""Finds input files, and reads each as UTF-8 whatever it was saved as."""

import codecs
import gzip
import io
import os
import sys
import zlib
from pathlib import Path

from podwright.model.errors import InputError

STDIN = "-"
MAX_GZIP_RATIO = 1000
"""A dump of near-identical pods packs about 50 times; zeros pack 1,030 times."""
MAX_UNPACKED_BYTES = 8 * 1024**3
_SUFFIXES = tuple(suffix + packed for suffix in (".yaml", ".yml", ".json") for packed in ("", ".gz"))
_CHUNK = 16 * 1024**2


def display_name(path: str) -> str:
    return "<stdin>" if path == STDIN else path


def files_under(folder: str) -> list[str]:
    """The YAML and JSON files at any depth, in a stable order, leaving out hidden folders."""

    def refuse(error: OSError) -> None:
        raise InputError(error.filename, None, _cause(error))

    found: list[str] = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        found += (str(Path(parent, name)) for name in sorted(names) if name.lower().endswith(_SUFFIXES))
    return found


def read_utf8(path: str) -> bytes:
    name = display_name(path)
    try:
        data = sys.stdin.buffer.read() if path == STDIN else Path(path).read_bytes()
    except OSError as error:
        raise InputError(name, None, _cause(error)) from None
    if data.startswith(b"\x1f\x8b"):
        data = _unpack(name, data)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            return data.decode("utf-16").encode()
        except UnicodeDecodeError:
            raise InputError(name, None, "starts as UTF-16 text, but is damaged or cut short") from None
    return data.removeprefix(codecs.BOM_UTF8)


def _unpack(name: str, packed: bytes) -> bytes:
    limit = min(MAX_UNPACKED_BYTES, max(_CHUNK, len(packed) * MAX_GZIP_RATIO))
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(packed)) as stream:
            while chunk := stream.read(_CHUNK):
                unpacked.write(chunk)
                if unpacked.tell() > limit:
                    raise InputError(name, None, f"unpacks to more than {limit // 1024**2} MiB, the limit for its size")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(name, None, f"the gzip data is damaged or cut short ({error})") from None
    return unpacked.getvalue()


def _cause(error: OSError) -> str:
    return (error.strerror or str(error)).lower()
