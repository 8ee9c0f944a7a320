"""Which nodes the scheduler may pick, given that beyond 100 it stops looking once it has found enough."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest

import numpy as np

from podwright.placement.node_table import ZONE, Column, NodeTable, Rows
from podwright.placement.verdicts import Fits

ALWAYS_SCORED = 100
_REGION = "topology.kubernetes.io/region"


class Sampling:
    """The scheduler walks a ring of the nodes from wherever it last stopped, so any stretch of it can come up."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._enough = max(ALWAYS_SCORED, nodes.size * max(5, 50 - nodes.size // 125) // 100)

    def likely(self, verdict: Fits) -> Rows:
        """Every node that has the top score of some stretch. The first has the top score of all."""
        rows, scores = verdict.columns
        best: Rows = rows[scores == scores.max()]
        if len(rows) <= self._enough:
            return best
        others = np.zeros(self._nodes.size, np.bool_)
        feasible, by_node = np.zeros(self._nodes.size, np.bool_), np.zeros(self._nodes.size)
        feasible[rows], by_node[rows] = True, scores
        for ring in self._rings:
            order = ring[feasible.take(ring)]
            others[order.take(_winners(by_node.take(order), self._enough))] = True
        others[best] = False
        return np.concatenate((best, np.flatnonzero(others)))

    @cached_property
    def _rings(self) -> list[Rows]:
        """It learns of nodes by name when it starts, and of later ones as they join. Which was when is not known."""
        by_name = range(self._nodes.size)
        joined = [node.metadata.creation_timestamp for node in self._nodes.objects]
        seconds = [moment.timestamp() if moment else 0 for moment in joined]
        orders = dict.fromkeys((tuple(by_name), tuple(sorted(by_name, key=seconds.__getitem__))))
        return [self._ring(order) for order in orders]

    def _ring(self, rows: Sequence[int]) -> Rows:
        """The ring takes one node from each zone in turn."""
        zones = defaultdict(list)
        for row in rows:
            labels = self._nodes.objects[row].labels
            zones[labels.get(_REGION), labels.get(ZONE)].append(row)
        return np.array([row for turn in zip_longest(*zones.values()) for row in turn if row is not None], np.intp)


def _winners(scores: Column, length: int) -> Rows:
    """The positions on a ring that hold the maximum of some stretch of that length."""
    size = len(scores)
    bars = _sliding(np.maximum, np.concatenate((scores, scores[: length - 1])), length)
    lowest_bar = _sliding(np.minimum, np.concatenate((bars[size - length + 1 :], bars)), length)
    return np.flatnonzero(scores >= lowest_bar)


def _sliding(extreme: np.ufunc, values: Column, length: int) -> Column:
    """Over each stretch of that length, by doubling."""
    covered = 1
    while covered < length:
        step = min(covered, length - covered)
        values = extreme(values[:-step], values[step:])
        covered += step
    return values
