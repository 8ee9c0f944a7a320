"""The cluster as a plan changes it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from podwright.model.controllers import (
    CronJob,
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
)
from podwright.model.meta import Object, Ref
from podwright.model.pods import Pod
from podwright.model.snapshot import Snapshot
from podwright.model.workload import Workload, workloads
from podwright.placement.ledger import Ledger
from podwright.placement.node_table import Column, Mask
from podwright.placement.profile import Profile
from podwright.placement.shape import PodShape
from podwright.rebalance.sampling import Sampling

OWNER_KINDS: tuple[type[Object], ...] = (
    *(Deployment, ReplicaSet, StatefulSet, DaemonSet),
    *(ReplicationController, Job, CronJob),
)


@dataclass(eq=False, slots=True)
class Seat:
    """One replica: a pod of the snapshot, and after a move its replacement."""

    origin: Pod
    home: int | None
    """The row of the origin's node."""
    pod: Pod | None
    """None once it is evicted and nothing replaces it."""
    row: int | None
    """None while it takes no room: it has finished, is gone, or waits for a node."""
    shape: PodShape | None = None
    """Kept here by `Board.shape`."""
    _was_ready: bool | None = None

    @property
    def moved(self) -> bool:
        return self.pod is not self.origin

    @property
    def ready(self) -> bool:
        """A replacement that has a node is taken to become as Ready as its predecessor was."""
        if self._was_ready is None:
            self._was_ready = self.origin.ready and not self.origin.finished
        return self._was_ready and (self.row is not None or self.pod is self.origin)


class Board:
    """A Ledger that also knows which pod replaces which. Terminating pods have no seat, but keep their room."""

    def __init__(self, snapshot: Snapshot, profiles: Sequence[Profile] = ()) -> None:
        self.snapshot = snapshot
        self.ledger = Ledger(snapshot, profiles)
        self.nodes = self.ledger.view().nodes
        self.sampling = Sampling(self.nodes)
        self.followers: list[Callable[[Seat, int, int], None]] = []
        """Each is told the row and +1 or -1 whenever a seat takes up or gives back room."""
        self.state = object()
        """A new token whenever a seat changes, so that what is worked out from the seats can be kept until then."""
        self.seats: list[Seat] = []
        self.unscheduled: list[Seat] = []
        """In the scheduler's order."""
        self.leaving: dict[int, list[Pod]] = defaultdict(list)
        self._seats: dict[tuple[str, str], Seat] = {}
        self._workloads: dict[str, dict[str, Workload]] = {}
        self._crews: dict[Ref, list[Seat]] = {}
        self._leaving_requests: dict[str, Column] = {}
        self._undo: list[list[tuple[Seat, Pod | None, int | None]]] = []
        for pod in snapshot.all(Pod):
            self._enter(pod)
        self.unscheduled.sort(key=_queue_order)

    def seat(self, namespace: str, name: str) -> Seat | None:
        return self._seats.get((namespace, name))

    def seats_of(self, pods: Sequence[Pod]) -> list[Seat]:
        return [seat for pod in pods if (seat := self.seat(pod.metadata.namespace, pod.metadata.name))]

    def residents(self, row: int) -> list[Seat]:
        """The snapshot's pods that still take room on that node."""
        return [seat for seat in self.seats_of(self.snapshot.pods_on(self.nodes.names[row])) if not seat.moved]

    def shape(self, seat: Seat) -> PodShape:
        if seat.shape is None:
            seat.shape = self.ledger.shape(seat.pod or seat.origin)
        return seat.shape

    def workload(self, pod: Pod) -> Workload:
        """Worked out one namespace at a time, so that checking one move does not pay for the whole cluster."""
        namespace = pod.metadata.namespace
        if namespace not in self._workloads:
            kinds: list[type[Object]] = [*OWNER_KINDS, Pod]
            inside = (found for kind in kinds for found in self.snapshot.in_namespace(kind, namespace))
            self._workloads[namespace] = {p.name: w for w in workloads(Snapshot(inside)) for p in w.pods}
        return self._workloads[namespace][pod.metadata.name]

    def crew(self, workload: Workload) -> list[Seat]:
        """The seats of the workload's active pods."""
        if workload.ref not in self._crews:
            self._crews[workload.ref] = self.seats_of(workload.active_pods)
        return self._crews[workload.ref]

    def requested(self, resource: str) -> Column:
        """Without terminating pods, which nothing need be moved to get rid of."""
        if resource not in self._leaving_requests:
            column = self._leaving_requests[resource] = np.zeros(self.nodes.size)
            for row, pods in self.leaving.items():
                column[row] = sum((self.ledger.shape(pod).requests | {"pods": 1}).get(resource, 0) for pod in pods)
        return self.ledger.requested_column(resource) - self._leaving_requests[resource]

    @cached_property
    def ready_nodes(self) -> Mask:
        """A node that does not say, as one written by hand, counts as Ready."""
        return np.array([node.ready or not node.status.condition("Ready") for node in self.nodes.objects], np.bool_)

    @cached_property
    def lowest_priority(self) -> int:
        return min((seat.origin.spec.priority or 0 for seat in self.seats), default=0)

    def reseat(self, seat: Seat, pod: Pod | None, row: int | None) -> None:
        """The seat's pod is gone, and `pod` stands on that row in its place."""
        if self._undo:
            self._undo[-1].append((seat, seat.pod, seat.row))
        if seat.pod:
            self.ledger.remove(seat.pod)
        if pod and row is not None:
            self.ledger.add(pod, self.nodes.names[row])
        self._mark(seat, pod, row)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Undoes on exit whatever was changed inside, on the Ledger too."""
        self._undo.append([])
        state = self.state
        try:
            with self.ledger.trial():
                yield
        finally:
            for earlier in reversed(self._undo.pop()):
                self._mark(*earlier)
            self.state = state

    def _mark(self, seat: Seat, pod: Pod | None, row: int | None) -> None:
        for follower in self.followers:
            for place, sign in ((seat.row, -1), (row, 1)):
                if place is not None:
                    follower(seat, place, sign)
        seat.pod, seat.row, seat.shape, self.state = pod, row, None, object()

    def _enter(self, pod: Pod) -> None:
        meta, row, finished = pod.metadata, self.nodes.rows.get(pod.spec.node_name), pod.finished
        if meta.deletion_timestamp is not None:
            if row is not None and not finished:
                self.leaving[row].append(pod)
        elif pod.spec.node_name or pod.stored or pod.status.phase:
            seat = self._seats[meta.namespace, meta.name] = Seat(pod, row, pod, None if finished else row)
            self.seats.append(seat)
            if not pod.spec.node_name and not finished:
                self.unscheduled.append(seat)


def _queue_order(seat: Seat) -> tuple[bool, int]:
    """Pods that it has not turned down yet come first, so that a bound never hides a replacement on its way."""
    return seat.origin.status.condition("PodScheduled") is not None, -(seat.origin.spec.priority or 0)
