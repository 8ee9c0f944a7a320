"""For the commands that can't answer from part of their input."""

import dataclasses
from collections.abc import Sequence

from podwright.cli.console import EXIT_FAILED, complain, warn
from podwright.cli.inputs import read_input
from podwright.cluster.access import Target
from podwright.manifests.reader import Reading
from podwright.model.errors import PodwrightError
from podwright.model.nodes import Node
from podwright.model.pods import Pod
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


def whole_cluster(files: Sequence[str], target: Target) -> Snapshot:
    """For a plan. The room on a node depends on the pods of every namespace."""
    everywhere = target if files else dataclasses.replace(target, namespace=None, all_namespaces=True)
    snapshot = usable(read_input(files, everywhere, diagnose=False))
    for kind in (Node, Pod):
        if reason := snapshot.coverage.denied.get(kind.__name__):
            raise PodwrightError(f"a plan needs all {kind.plural}, and they could not be listed: {reason}")
    if not snapshot.has(Node) and not snapshot.coverage.complete(Node):
        raise PodwrightError("the input has no nodes; save the cluster with: podwright snapshot -A FILE")
    return snapshot
