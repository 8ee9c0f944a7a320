"""Limits for unattended runs: how many moves at once, how many for a workload in an hour, and when."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from podwright.cluster.client.api import Api
from podwright.cluster.write.edits import Tree, edit
from podwright.model.errors import PodwrightError
from podwright.model.objects.kinds import KINDS
from podwright.model.objects.meta import Ref, Struct, Time
from podwright.model.objects.pods import Pod
from podwright.model.snapshot import Snapshot
from podwright.model.windows import Window
from podwright.model.words import count_of, some_of
from podwright.moves.replacement import family_of, pods_of_family
from podwright.results.plan import Move

ANNOTATION = "podwright.io/recent-moves"
_VERSION = 1
_HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class Limits:
    at_once: int | None = None
    per_workload_hour: int | None = None
    windows: Sequence[Window] = ()


class _History(Struct, frozen=True):
    version: int
    times: list[Time]


class MoveLimiter:
    """Counts moves against Limits. The count is kept on the workload, so that later runs see it, and in memory."""

    def __init__(self, api: Api, limits: Limits) -> None:
        self._api, self.limits = api, limits
        self._remembered: dict[Ref, list[datetime]] = defaultdict(list)

    def closed(self, now: datetime) -> str | None:
        windows = self.limits.windows
        if windows and not any(window.holds(now) for window in windows):
            return f"moves begin only during {some_of(window.text for window in windows)}"
        return None

    def objection(self, move: Move, pod: Pod, snapshot: Snapshot) -> str | None:
        now, most = snapshot.now or self._api.server_time, self.limits.per_workload_hour
        if reason := self.closed(now):
            return reason
        if most is None or pod.finished:
            return None
        kind = KINDS.get(move.workload.kind)
        owner = snapshot.get(kind, move.workload.namespace, move.workload.name) if kind else None
        self._remembered[move.workload] = _recent(self._remembered[move.workload], now)
        if owner:
            known = _written(owner.metadata.annotations.get(ANNOTATION, ""), now)
        else:  # An owner that can't be read can't be written either. Each young pod may have come of a move.
            family = pods_of_family(family_of(pod), pod.namespace, snapshot)
            known = _recent(
                [made for other in family if other.active and (made := other.metadata.creation_timestamp)], now
            )
        if max(len(known), len(self._remembered[move.workload])) >= most:
            return f"{move.workload} has had its {count_of(most, 'move')} for this hour"
        return None

    def spend(self, move: Move, pod: Pod) -> None:
        if self.limits.per_workload_hour is None or pod.finished:
            return
        now = self._api.server_time
        self._remembered[move.workload].append(now)

        def change(tree: Tree) -> Tree:
            times = [*_written(tree["metadata"].get("annotations", {}).get(ANNOTATION, ""), now), now]
            return {"metadata": {"annotations": {ANNOTATION: msgspec.json.encode(_History(_VERSION, times)).decode()}}}

        if kind := KINDS.get(move.workload.kind):
            with contextlib.suppress(PodwrightError):
                edit(self._api, kind, move.workload.namespace, move.workload.name, change)


def _written(text: str, now: datetime) -> list[datetime]:
    with contextlib.suppress(msgspec.DecodeError):
        return _recent(msgspec.json.decode(text, type=_History).times, now)
    return []


def _recent(times: list[datetime], now: datetime) -> list[datetime]:
    return [moment for moment in times if now - moment < _HOUR]
