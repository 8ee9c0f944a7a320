"""Adds to a live reading the ConfigMaps that hold start scripts and servers' settings."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from podwright.checks.scope import to_judge
from podwright.cluster.client.api import Api
from podwright.cluster.read.config_texts import read_config_texts
from podwright.lifecycle.stop_files import wanted_config_maps
from podwright.manifests.reader import Reading
from podwright.model.objects.meta import Ref
from podwright.model.snapshot import Snapshot
from podwright.model.words import some_of
from podwright.model.workload import Workload, workloads
from podwright.results.findings import Skipped

_MOST_CONFIG_MAPS = 200


def with_mounted_scripts(reading: Reading, api: Api, only: Collection[Ref] | None = None) -> Reading:
    """For the workloads in the Snapshot's scope, or `only` those. What can't be read is skipped."""
    snapshot = reading.snapshot
    wanted = _wanted(snapshot, to_judge(workloads(snapshot), snapshot, only), ())
    if not wanted:
        return reading
    asked: set[Ref] = set()
    failures: dict[Ref, str] = {}
    while refs := list(wanted)[: _MOST_CONFIG_MAPS - len(asked)]:
        found, failed = read_config_texts(api, refs)
        snapshot, failures = snapshot.revised(found), failures | failed
        asked.update(refs)
        wanted = _wanted(snapshot, list(dict.fromkeys(w for users in wanted.values() for w in users)), asked)
    return replace(reading, snapshot=snapshot, skipped=[*reading.skipped, *_skipped(failures, len(wanted))])


def _wanted(snapshot: Snapshot, judged: Sequence[Workload], asked: Collection[Ref]) -> dict[Ref, list[Workload]]:
    wanted: dict[Ref, list[Workload]] = {}
    for workload in judged:
        if workload.spec.volumes and not workload.runs_to_completion:
            for name in wanted_config_maps(snapshot, workload.namespace, workload.spec):
                if (ref := Ref("ConfigMap", workload.namespace, name)) not in asked:
                    wanted.setdefault(ref, []).append(workload)
    return wanted


def _skipped(failures: Mapping[Ref, str], over: int) -> Iterator[Skipped]:
    if failures:
        names, reason = some_of([str(ref) for ref in failures]), next(iter(failures.values())).rstrip(".")
        lost = "Not judged: the start scripts and settings there."
        yield Skipped(f"{names} could not be read: {reason}. {lost}", kind="ConfigMap")
    if over:
        limit = f"Only {_MOST_CONFIG_MAPS} ConfigMaps with start scripts or settings were read, and {over:,} more not"
        yield Skipped(f"{limit}; check one namespace or workload at a time.", kind="ConfigMap")
