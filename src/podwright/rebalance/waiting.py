"""Pending pods, which take any room that suits them as soon as there is some."""

from collections.abc import Collection, Iterator

from podwright.placement.node_table import Rows
from podwright.placement.shape import PodShape
from podwright.placement.verdicts import Fits
from podwright.rebalance.board import Board, Seat

_MOST_SHAPES = 20
"""How many kinds of pod that fit nowhere are tried before the rest are taken not to fit either."""


def waiting_seats(board: Board, shut_out: Collection[PodShape] = ()) -> Iterator[tuple[Seat, Rows]]:
    """Those that fit, with their likely nodes, in the scheduler's order. The caller seats each before the next."""
    hopeless: set[PodShape] = set()
    for seat in board.unscheduled:
        if seat.row is not None or (shape := board.shape(seat)) in hopeless:
            continue
        if shape not in shut_out and isinstance(verdict := board.ledger.refit(seat.origin), Fits):
            yield seat, board.sampling.likely(verdict)
        else:
            hopeless.add(shape)
            if len(hopeless) >= _MOST_SHAPES:
                return


class Queue:
    """`waiting_seats` for one who asks after each of thousands of moves, and changes the board in no other way."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._shapes = list(dict.fromkeys(map(board.shape, board.unscheduled)))[:_MOST_SHAPES]
        self._shut_out: set[PodShape] = set()

    def note_departure(self, row: int) -> None:
        self._shut_out = {shape for shape in self._shut_out if self._board.ledger.is_closed_to(shape, row)}

    def admissible(self) -> Iterator[tuple[Seat, Rows]]:
        unsure = (shape for shape in self._shapes if shape not in self._shut_out)
        self._shut_out |= {shape for shape in unsure if not self._board.ledger.open_to(shape).any()}
        return iter(()) if len(self._shut_out) == len(self._shapes) else waiting_seats(self._board, self._shut_out)
