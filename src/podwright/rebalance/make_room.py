"""For a Pending pod that would fit if others moved: a short list of moves that frees one node."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice

from msgspec.structs import replace

from podwright.model.descheduling.evictor import DefaultEvictor
from podwright.model.meta import Ref
from podwright.model.pods import Pod
from podwright.model.snapshot import Snapshot
from podwright.placement.profile import Profile
from podwright.placement.reasons import Cause, Reason
from podwright.placement.verdicts import Fits, NoFit, Unknown
from podwright.rebalance.board import Seat
from podwright.rebalance.courses import Manner
from podwright.rebalance.departures import Departures, recheck_departure
from podwright.rebalance.landing import CAUSED_BY_PODS, Outcome
from podwright.rebalance.obstacle import Obstacle
from podwright.rebalance.protections import Protections
from podwright.rebalance.waiting import waiting_seats
from podwright.results.plan import Ground, Move, Plan, Refusal

STRATEGY = "MakeRoom"
MOST_MOVES = 5
_MOST_PENDING = 50
_MOST_NODES = 20
_MOST_RESIDENTS = 12
_MOST_LISTS = 40
"""For each node and length. Lists with the largest pods come first, so the bound costs little."""


def plan_room(
    snapshot: Snapshot,
    evictor: DefaultEvictor,
    profiles: Sequence[Profile],
    manner: Manner,
    *,
    held: Mapping[Ref, str],
    namespace: str | None = None,
) -> Plan:
    """`evictor` says which pods may move. `namespace` limits both them and the Pending pods."""
    search = _Search(Departures(snapshot, profiles, manner, STRATEGY), evictor, held, namespace)
    return search.run()


def recheck_room(move: Move, snapshot: Snapshot, profiles: Sequence[Profile], manner: Manner) -> Move | Refusal:
    waiting = snapshot.get(Pod, move.serves.namespace, move.serves.name) if move.serves else None
    if waiting is None or waiting.spec.node_name or not waiting.active:
        return move.outdated("the pod that it was to make room for no longer waits")
    verdict = recheck_departure(move, snapshot, profiles, manner)
    return replace(verdict, serves=move.serves) if isinstance(verdict, Move) else verdict


class _Search:
    def __init__(
        self, departures: Departures, evictor: DefaultEvictor, held: Mapping[Ref, str], namespace: str | None
    ) -> None:
        self._departures, self._board = departures, departures.board
        self._protections = Protections(self._board, departures.courses.disruptions, evictor)
        self._held, self._namespace = held, namespace

    def run(self) -> Plan:
        departures, refusals = self._departures, []
        departures.admit_waiting()
        pending = [seat for seat in self._board.unscheduled if self._namespace in (None, seat.origin.namespace)]
        for seat in pending[:_MOST_PENDING]:
            if seat.row is None and (obstacle := self._make_room(seat)):
                refusals.append(departures.refuse(seat, obstacle))
        notes = [] if pending else ["no pod is Pending"]
        if len(pending) > _MOST_PENDING:
            notes.append(f"only the first {_MOST_PENDING} of {len(pending):,} Pending pods were looked at")
        return departures.plan(refusals, notes)

    def _make_room(self, waiting: Seat) -> Obstacle | None:
        verdict = self._board.ledger.refit(waiting.origin)
        if isinstance(verdict, Unknown):
            return Obstacle(Ground.UNKNOWN, f"where it can go is not known: {verdict.reason}")
        if not isinstance(verdict, NoFit):
            return None
        hopeful = [(node, reasons) for node, reasons in verdict.rejected.items() if all(map(_can_be_cleared, reasons))]
        if not hopeful:
            return Obstacle(Ground.NO_FIT, "it is Pending, and would fit on no node even if that were empty")
        hopeful.sort(key=lambda entry: sum(1 - r.free / r.needed if r.needed else 1 for r in entry[1]))
        residents = [self._movable(node, reasons) for node, reasons in hopeful[:_MOST_NODES]]
        for length in range(1, MOST_MOVES + 1):
            for seats in residents:
                for chosen in islice(combinations(seats, length), _MOST_LISTS):
                    if self._frees_enough(chosen, waiting) and self._works(chosen, waiting):
                        return self._take(chosen, waiting)
        return Obstacle(
            Ground.NO_FIT, f"it is Pending, and no list of up to {MOST_MOVES} moves was found that makes room"
        )

    def _movable(self, node: str, reasons: Sequence[Reason]) -> list[Seat]:
        """Those that a reason names come first, and then those that hold most of what is short."""
        board, named = self._board, {pod for reason in reasons for pod in reason.pods}

        def relief(seat: Seat) -> tuple[bool, float]:
            requests = board.shape(seat).requests
            return seat.origin.ref in named, sum(requests.get(r.resource, 0) / r.needed for r in reasons if r.needed)

        seats = sorted(board.residents(board.nodes.rows[node]), key=relief, reverse=True)
        return list(islice(self._free_to_go(seats), _MOST_RESIDENTS))

    def _free_to_go(self, seats: Sequence[Seat]) -> Iterator[Seat]:
        for seat in seats:
            pod = seat.origin
            if self._namespace not in (None, pod.namespace) or self._board.workload(pod).ref in self._held:
                continue
            if self._protections.selects(pod) and not self._protections.reason(seat):
                outcome = self._departures.judge(seat)
                if isinstance(outcome, Outcome) and len(outcome.rows):
                    yield seat

    def _frees_enough(self, chosen: Sequence[Seat], waiting: Seat) -> bool:
        with self._board.trial():
            for seat in chosen:
                self._board.reseat(seat, None, None)
            return isinstance(self._board.ledger.refit(waiting.origin), Fits)

    def _works(self, chosen: Sequence[Seat], waiting: Seat) -> bool:
        """Whether all of them land, and no other Pending pod gets the room first."""
        board = self._board
        with board.trial():
            for seat in chosen:
                outcome = self._departures.judge(seat)
                if isinstance(outcome, Obstacle) or not len(outcome.rows):
                    return False
                board.reseat(seat, outcome.replacement, int(outcome.rows[0]))
                for other, rows in waiting_seats(board):
                    board.reseat(other, other.pod, int(rows[0]))
            return waiting.row is not None

    def _take(self, chosen: Sequence[Seat], waiting: Seat) -> Obstacle | None:
        departures, pod = self._departures, waiting.origin
        for seat in chosen:
            verdict = departures.take(seat, f"to make room for {pod.namespace}/{pod.name}, which is Pending")
            if isinstance(verdict, Refusal):
                return Obstacle(
                    verdict.ground, f"it is Pending, and {seat.origin.name} can't make room: {verdict.reason}"
                )
            departures.moves[-1] = replace(verdict, serves=pod.ref)
            departures.admit_waiting()
        return None


def _can_be_cleared(reason: Reason) -> bool:
    return reason.cause in CAUSED_BY_PODS and not (
        reason.cause is Cause.RESOURCE and reason.needed > reason.allocatable
    )
