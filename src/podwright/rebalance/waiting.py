"""Pending pods, which take any room that suits them as soon as there is some."""

from collections.abc import Iterator

from podwright.placement.node_table import Rows
from podwright.placement.shape import PodShape
from podwright.placement.verdicts import Fits
from podwright.rebalance.board import Board, Seat

_MOST_SHAPES = 20
"""How many kinds of pod that fit nowhere are tried before the rest are taken not to fit either."""


def waiting_seats(board: Board) -> Iterator[tuple[Seat, Rows]]:
    """Those that fit, with their likely nodes, in the scheduler's order. The caller seats each before the next."""
    hopeless: set[PodShape] = set()
    for seat in queued(board):
        if seat.row is not None or (shape := board.shape(seat)) in hopeless:
            continue
        verdict = board.ledger.refit(seat.origin)
        if isinstance(verdict, Fits):
            yield seat, board.sampling.likely(verdict)
        else:
            hopeless.add(shape)
            if len(hopeless) >= _MOST_SHAPES:
                return


def queued(board: Board) -> list[Seat]:
    return sorted(board.unscheduled, key=_queue_order)


def _queue_order(seat: Seat) -> tuple[bool, int]:
    """Pods that it has not turned down yet come first, so that the bound never hides a replacement on its way."""
    return seat.origin.status.condition("PodScheduled") is not None, -(seat.origin.spec.priority or 0)
