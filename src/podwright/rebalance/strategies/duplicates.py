"""RemoveDuplicates."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from podwright.model.descheduling.arguments import RemoveDuplicates
from podwright.model.pods import Pod
from podwright.model.words import count_of
from podwright.placement.node_table import Column
from podwright.placement.plugins.node_affinity import wanted_nodes
from podwright.placement.plugins.taint_toleration import REPELLING
from podwright.rebalance.board import Seat
from podwright.rebalance.strategies.strategy import Complaint, Objection, Rank, Setting, Strategy


@dataclass(frozen=True, eq=False)
class _Group:
    """The evictable pods of one owner that have the same images."""

    seats: list[Seat]
    share: int
    """How many one node may have."""


class Duplicates(Strategy[RemoveDuplicates]):
    def __init__(self, arguments: RemoveDuplicates, setting: Setting) -> None:
        super().__init__(arguments, setting)
        self._groups: dict[Seat, _Group | None] = {}

    def candidates(self) -> Iterator[Seat]:
        for group in dict.fromkeys(filter(None, map(self._group, self._sharing_a_node()))):
            counts = self._counts(group)
            yield from self.fullest_first(
                (seat.row, int(counts[seat.row]), seat)
                for seat in group.seats
                if seat.row is not None and counts[seat.row] > group.share
            )

    def complaint(self, seat: Seat) -> Complaint | None:
        if seat.row is None or (group := self._group(seat)) is None:
            return None
        count = sum(other.row == seat.row for other in group.seats)
        if count <= group.share:
            return None
        return Complaint(
            f"its node has {count} of {len(group.seats)} replicas; its share is {group.share}", Rank.BALANCE
        )

    def shortfalls(self, seat: Seat, row: int, replacement: Pod) -> Iterator[Objection]:
        if group := self._group(seat):
            counts = self._counts(group)
            yield Objection(counts + 1 >= counts[row], lambda to: _already(counts[to]))

    def harms(self, seat: Seat, row: int, replacement: Pod) -> Iterator[Objection]:
        if group := self._group(seat):
            counts = self._counts(group)
            yield Objection(counts >= max(group.share, counts[row]), lambda to: _already(counts[to]))

    def _sharing_a_node(self) -> list[Seat]:
        """A quick pass that spares most workloads the rest."""
        places = [(seat.row, seat.origin.metadata.owner_references) for seat in self.board.seats]
        counts = Counter(places)
        return [seat for seat, place in zip(self.board.seats, places, strict=True) if counts[place] > 1]

    def _counts(self, group: _Group) -> Column:
        rows = np.array([seat.row for seat in group.seats if seat.row is not None], np.intp)
        return np.bincount(rows, minlength=self.board.nodes.size).astype(np.float64)

    def _group(self, seat: Seat) -> _Group | None:
        if seat not in self._groups:
            crew, alike = self.board.crew(self.board.workload(seat.origin)), defaultdict(list)
            self._groups |= dict.fromkeys((seat, *crew))
            for member in filter(self._counts_as_replica, crew):
                pod = member.origin
                alike[pod.controller, *sorted(container.image for container in pod.spec.containers)].append(member)
            for seats in alike.values():
                if (nodes := self._suitable_nodes(seats[0])) > 1:
                    self._groups |= dict.fromkeys(seats, _Group(seats, -(-len(seats) // nodes)))
        return self._groups[seat]

    def _counts_as_replica(self, seat: Seat) -> bool:
        """Also one that is Pending, or on a node that the policy leaves out: a plan may bring it in."""
        pod = seat.origin
        return (
            bool(pod.metadata.owner_references)
            and not any(owner.kind in self.arguments.exclude_owner_kinds for owner in pod.metadata.owner_references)
            and self.arguments.covers(pod.namespace, pod.labels)
            and self.protections.selects(pod)
            and not self.protections.reason(seat)
        )

    def _suitable_nodes(self, seat: Seat) -> int:
        shape = self.board.shape(seat)
        suitable = self.scope & wanted_nodes(self.board.ledger.view(shape), shape)
        if (repelled := self.board.nodes.untolerated(shape.spec.tolerations, REPELLING)) is not None:
            suitable &= repelled == 0
        return int(np.count_nonzero(suitable))


def _already(count: float) -> str:
    return f"which already has {count_of(int(count), 'replica')}"
