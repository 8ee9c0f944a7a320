"""Gives memory back to the system, which neither Python nor glibc does soon by itself."""

import contextlib
import ctypes
import gc
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def collected_afterwards(*, old_too: bool) -> Iterator[None]:
    """Frees the cycles that the block leaves, and spares the older objects, which in a large cluster are most.

    That takes two passes: the first frees a Snapshot, and only then do weak tables let go of what they keep for it.
    A collection inside the block would make those objects old.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        gc.collect(0)
        gc.collect(2 if old_too else 1)


def release_unused_memory() -> None:
    """Also that of objects which `gc.freeze` has set aside. It stops every thread, so it is for rare moments."""
    gc.unfreeze()
    gc.collect()
    trim_heap()


def trim_heap() -> None:
    """Gives back what has been freed already."""
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError):  # musl has no malloc_trim
            ctypes.CDLL(None).malloc_trim(0)
