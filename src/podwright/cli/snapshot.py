"""`podwright snapshot`."""

import json
import sys
from collections import Counter
from pathlib import Path

import click

from podwright.cli.console import output_option, warn
from podwright.cli.inputs import cluster_options
from podwright.cluster.access import Target
from podwright.model.words import count_of, some_of


@click.command("snapshot")
@click.argument("file")
@cluster_options
@output_option
def command(file: str, target: Target, output: str) -> None:
    """Save the cluster as a plain Kubernetes List, without secrets.

    FILE is JSON, or YAML if it ends in .yaml or .yml; a further .gz compresses it, and - is standard output.
    `podwright check -f FILE` then finds what `podwright check` finds now.
    """
    from podwright.cluster.reader import capture_cluster
    from podwright.cluster.saving import as_json, save

    capture = capture_cluster(target, warn=warn)
    snapshot = capture.snapshot
    if snapshot.coverage.denied:
        warn(f"the snapshot lacks what this account may not read: {some_of(sorted(snapshot.coverage.denied), 8)}")
    if file == "-":
        sys.stdout.buffer.writelines(as_json(capture))
        sys.stdout.buffer.flush()
        return
    save(capture, Path(file))
    kinds = Counter(found.kind for found in snapshot)
    if output == "json":
        summary = {
            "version": 1,
            "file": file,
            "objects": kinds.total(),
            "kinds": dict(sorted(kinds.items())),
            "logs": len(snapshot.logs),
            "denied": snapshot.coverage.denied,
        }
        click.echo(json.dumps(summary, indent=2))
    else:
        click.echo(f"Saved {count_of(kinds.total(), 'object')} and {count_of(len(snapshot.logs), 'log')} to {file}")
