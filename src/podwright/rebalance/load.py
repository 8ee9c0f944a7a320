"""How full the nodes are, by requests or by real usage, as the plan moves pods."""

from collections.abc import Mapping, Sequence

import numpy as np

from podwright.model.descheduling.arguments import METRIC_RESOURCE
from podwright.model.descheduling.usage import Usage
from podwright.model.pods import Pod
from podwright.placement.node_table import Column, Mask
from podwright.rebalance.board import Board, Seat
from podwright.results.plan import Move

Weight = Mapping[str, float]


class Load:
    """By requests."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self.known: Mask = board.nodes.everywhere
        """The nodes that there are figures for."""
        self._kept: dict[str, tuple[object, Column, Column]] = {}

    def used(self, resource: str) -> Column:
        return self._board.requested(resource)

    def capacity(self, resource: str) -> Column:
        return self._board.nodes.allocatable.get(resource, self._board.nodes.zeros)

    def weight(self, seat: Seat, pod: Pod) -> Weight | None:
        """What the seat's pod, or its replacement, adds to a node. None if that is not known."""
        shape = self._board.shape(seat) if pod is seat.pod else self._board.ledger.shape(pod)
        return shape.requests | {"pods": 1}

    def percent(self, resource: str, added: float = 0) -> Column:
        """0 on a node that does not have the resource."""
        kept = self._kept.get(resource)
        if kept is None or kept[0] is not self._board.state:
            capacity = self.capacity(resource)
            divisor = np.where(capacity > 0, capacity, np.inf) if kept is None else kept[2]
            kept = self._kept[resource] = (self._board.state, self.used(resource) * 100 / divisor, divisor)
        return (self.used(resource) + added) * 100 / kept[2] if added else kept[1]


class _Measured(Load):
    """Figures that were taken before the plan began, and then follow each pod's own part of them."""

    def __init__(self, board: Board, by_node: Mapping[str, Weight], resources: Sequence[str]) -> None:
        super().__init__(board)
        names = board.nodes.names
        self.known = np.array([name in by_node for name in names], np.bool_)
        self._used = {r: np.array([by_node.get(n, {}).get(r, 0) for n in names], np.float64) for r in resources}
        board.followers.append(lambda seat, row, sign: self._shift(self._part(seat) or {}, row, sign))

    def used(self, resource: str) -> Column:
        return self._used[resource] if resource in self._used else super().used(resource)

    def weight(self, seat: Seat, pod: Pod) -> Weight | None:
        part = self._part(seat)
        return None if part is None else {**(super().weight(seat, pod) or {}), **dict.fromkeys(self._used, 0), **part}

    def _part(self, seat: Seat) -> Weight | None:
        raise NotImplementedError

    def _shift(self, weight: Weight, row: int | None, sign: int) -> None:
        if row is not None:
            for resource, column in self._used.items():
                column[row] += sign * weight.get(resource, 0)


class MetricsLoad(_Measured):
    """CPU and memory from the metrics API. Other resources still go by requests."""

    def __init__(self, board: Board, usage: Usage, spent: Sequence[Move]) -> None:
        super().__init__(board, usage.nodes, ("cpu", "memory"))
        self._pods, rows = usage.pods, board.nodes.rows
        gone = {(pod.namespace, pod.name): row for row, pods in board.leaving.items() for pod in pods}
        for move in spent:
            key = (move.pod.namespace, move.pod.name)
            self._shift(usage.pods.get(key, {}), rows.get(move.source), -1)
            self._shift(usage.pods.get(key, {}), rows.get(move.to[0]) if move.to else None, 1)
            gone.pop(key, None)
        for key, row in gone.items():
            self._shift(usage.pods.get(key, {}), row, -1)

    def _part(self, seat: Seat) -> Weight | None:
        return self._pods.get((seat.origin.namespace, seat.origin.name))


class QueryLoad(_Measured):
    """One figure for each node, from Prometheus, counted as a share of its CPUs.

    Nothing says what a pod adds to it, so the node's pods are taken to have equal parts.
    """

    def __init__(self, board: Board, shares: Mapping[str, float], spent: Sequence[Move]) -> None:
        self._capacity = np.maximum(board.nodes.allocatable.get("cpu", board.nodes.zeros), 1)
        rows = board.nodes.rows
        amounts = {n: {METRIC_RESOURCE: s * self._capacity[rows[n]]} for n, s in shares.items() if n in rows and s >= 0}
        super().__init__(board, amounts, (METRIC_RESOURCE,))
        pods = board.requested("pods")
        made = [(rows[move.source], rows.get(move.to[0])) for move in spent if move.source in rows and move.to]
        for source, _ in made:
            pods[source] += 1
        self._parts = self._used[METRIC_RESOURCE] / np.maximum(pods, 1)
        for source, target in made:
            self._shift({METRIC_RESOURCE: self._parts[source]}, source, -1)
            self._shift({METRIC_RESOURCE: self._parts[source]}, target, 1)

    def capacity(self, resource: str) -> Column:
        return self._capacity

    def _part(self, seat: Seat) -> Weight | None:
        return None if seat.home is None else {METRIC_RESOURCE: float(self._parts[seat.home])}


class Loads:
    """Every measure that there are figures for. Make it before anything moves."""

    def __init__(self, board: Board, usage: Usage | None, spent: Sequence[Move]) -> None:
        self.requested = Load(board)
        self.metrics = MetricsLoad(board, usage, spent) if usage and usage.nodes else None
        shares = usage.shares if usage else {}
        self.queries = {query: QueryLoad(board, by_node, spent) for query, by_node in shares.items() if by_node}
