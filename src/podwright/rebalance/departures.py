"""Moves that are asked for outright, not proposed by a strategy: `move`, `drain` and making room."""

from collections.abc import Sequence
from functools import partial

from podwright.model.descheduling.policy import Policy
from podwright.model.move_record import is_moving
from podwright.model.snapshot import Snapshot
from podwright.placement.profile import Profile
from podwright.placement.verdicts import Fits
from podwright.rebalance.board import Board, Seat
from podwright.rebalance.courses import Courses, Manner
from podwright.rebalance.gaps import unverified
from podwright.rebalance.landing import Outcome
from podwright.rebalance.load import Loads
from podwright.rebalance.node_loads import requested_percentages
from podwright.rebalance.obstacle import Obstacle
from podwright.rebalance.ties import Ties
from podwright.rebalance.waiting import waiting_seats
from podwright.results.plan import Ground, Move, NodeLoad, Plan, Refusal

_NO_POLICY = Policy()


class Departures:
    """Takes pods off their nodes one after another, each judged with the earlier ones made."""

    def __init__(self, snapshot: Snapshot, profiles: Sequence[Profile], manner: Manner, strategy: str) -> None:
        self.board = board = Board(snapshot, profiles)
        self.courses, self._ties, self._strategy = Courses(board, manner), Ties(board), strategy
        self._loads = Loads(board, None, ())
        self._before = requested_percentages(self._loads, _NO_POLICY)
        self._in_flux = bool(board.leaving) or any(is_moving(seat.origin) for seat in board.seats)
        self.moves: list[Move] = []

    def admit_waiting(self) -> None:
        """Seats the Pending pods that now fit, as the scheduler is about to."""
        for seat, rows in waiting_seats(self.board):
            verdicts = self._ties.elsewhere(partial(self.board.ledger.refit, seat.origin))
            elsewhere = [self.board.sampling.likely(v) if isinstance(v, Fits) else rows for v in verdicts]
            self._ties.settle(seat, seat.origin, rows, elsewhere)

    def judge(self, seat: Seat) -> Outcome | Obstacle:
        """The board is left as it was."""
        outcome = self.courses.obstacle(seat) or self.courses.outcome(seat)
        if isinstance(outcome, Outcome) and seat.row is not None and seat.row in outcome.rows:
            how = "would" if len(outcome.rows) == 1 else "may"
            return Obstacle(Ground.USELESS, f"its replacement {how} land on {seat.origin.spec.node_name} again")
        return outcome

    def take(self, seat: Seat, why: str) -> Move | Refusal:
        """Adds the move to the plan if it works, wherever the earlier replacements land."""
        outcome = self.judge(seat)
        if isinstance(outcome, Obstacle):
            return self.refuse(seat, outcome)
        elsewhere = []
        for other in self._ties.elsewhere(partial(self.judge, seat)):
            if isinstance(other, Obstacle) or other.landing is not outcome.landing:
                detail = other.reason if isinstance(other, Obstacle) else "whether it fits"
                return self.refuse(seat, Obstacle(Ground.TIE, f"it depends on where earlier pods land: {detail}"))
            elsewhere.append(other.rows)
        rows = [row for each in (outcome.rows, *elsewhere) for row in each.tolist()]
        self.moves.append(self.courses.move(seat, outcome, rows, strategy=self._strategy, why=why))
        self._ties.settle(seat, outcome.replacement, outcome.rows, elsewhere)
        return self.moves[-1]

    def refuse(self, seat: Seat, obstacle: Obstacle) -> Refusal:
        if self._in_flux and obstacle.ground in (Ground.NO_FIT, Ground.NOT_ADMITTED, Ground.DOWNTIME, Ground.BUDGET):
            obstacle = Obstacle(obstacle.ground, obstacle.words, transient=True)
        return self.courses.refusal(seat, obstacle, strategy=self._strategy)

    def plan(self, refusals: list[Refusal], notes: Sequence[str] = ()) -> Plan:
        after = requested_percentages(self._loads, _NO_POLICY)
        return Plan(
            moves=self.moves,
            refusals=refusals,
            nodes=list(map(NodeLoad, self.board.nodes.names, self._before, after)),
            unverified=list(unverified(self.board.snapshot, _NO_POLICY)),
            notes=list(notes),
        )


def recheck_departure(
    move: Move, snapshot: Snapshot, profiles: Sequence[Profile], manner: Manner, closed: Sequence[str] = ()
) -> Move | Refusal:
    """Judges one move again, on fresh state. `closed` are the nodes being drained."""
    departures = Departures(snapshot, profiles, manner, move.strategy)
    board = departures.board
    for node in closed:
        if node in board.nodes.rows:
            board.ledger.cordon(node)
    seat = board.seat(move.pod.namespace, move.pod.name)
    if seat is None or seat.origin.metadata.uid != move.uid:
        return move.outdated("the pod is gone, or is on its way out")
    departures.admit_waiting()
    return departures.take(seat, move.why)
