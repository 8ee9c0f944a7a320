"""For the commands that can't answer from part of their input."""

from podwright.cli.console import EXIT_FAILED, complain, warn
from podwright.manifests.reader import Reading
from podwright.model.snapshot import Snapshot


def usable(reading: Reading) -> Snapshot:
    """An object that could not be read may be the very pod that fills a node, so there is no partial answer."""
    for error in reading.errors:
        complain(str(error))
    if reading.errors:
        raise SystemExit(EXIT_FAILED)
    for skipped in reading.skipped:
        warn(f"{skipped.object}: {skipped.reason}" if skipped.object else skipped.reason)
    return reading.snapshot
