"""The one planner: it puts the strategies' candidates to the judge until no more of them pass."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from podwright.model.descheduling.policy import Policy
from podwright.model.descheduling.usage import Usage
from podwright.model.meta import Ref
from podwright.model.snapshot import Snapshot
from podwright.model.words import count_of
from podwright.placement.profile import Profile
from podwright.rebalance.board import Board, Seat
from podwright.rebalance.courses import ONLY_EVICT, Manner
from podwright.rebalance.gaps import unverified
from podwright.rebalance.judge import AnyStrategy, Approval, Judge
from podwright.rebalance.node_loads import requested_percentages, used_percentages
from podwright.rebalance.obstacle import Obstacle
from podwright.rebalance.sampling import ALWAYS_SCORED
from podwright.results.plan import Landing, Move, NodeLoad, Plan, Refusal

_MOST_ROUNDS = 10
_MOST_LANDINGS = 5000
"""No further round begins once this many have been judged."""
_PATIENCE = 3
"""In a large cluster: after this many like pods in a row have found no good landing, the rest are not tried."""


def plan(
    snapshot: Snapshot,
    policy: Policy,
    *,
    usage: Usage | None = None,
    manner: Manner = ONLY_EVICT,
    profiles: Sequence[Profile] = (),
    held: Mapping[Ref, str] | None = None,
    spent: Sequence[Move] = (),
    namespace: str | None = None,
) -> Plan:
    """The moves that the policy asks for and that will work, in order.

    `profiles` is the scheduler's configuration. `held` names workloads not to move, each with the reason. `spent` holds
    the moves already made in this cycle, which count against the caps, and which `usage` is taken to predate.
    `namespace` limits which pods may move.
    """
    board = Board(snapshot, profiles)
    judge = Judge(board, policy, usage=usage, manner=manner, held=held or {}, spent=spent)
    before, used_before = requested_percentages(judge.loads, policy), used_percentages(judge.loads)
    search = _Search(judge, namespace)
    if (count := np.count_nonzero(judge.scope)) < 2:
        notes = [
            f"nothing moves with fewer than two Ready nodes, and the policy selects {count_of(int(count), 'node')}"
        ]
    else:
        search.run()
        notes = [f"{each.arguments.name} is idle: {each.idle}" for each in judge.strategies if search.was_idle(each)]
    after, used_after = requested_percentages(judge.loads, policy), used_percentages(judge.loads)
    return Plan(
        moves=search.moves,
        refusals=search.refusals(),
        nodes=list(map(NodeLoad, board.nodes.names, before, after, used_before, used_after)),
        unverified=list(unverified(snapshot, policy)),
        notes=notes,
        open_ended=search.is_open_ended(),
    )


def recheck(
    move: Move,
    snapshot: Snapshot,
    policy: Policy,
    *,
    usage: Usage | None = None,
    manner: Manner = ONLY_EVICT,
    profiles: Sequence[Profile] = (),
    held: Mapping[Ref, str] | None = None,
    spent: Sequence[Move] = (),
) -> Move | Refusal:
    """Judges one move of a plan again, on fresh state. The move that it returns has the likely nodes of now."""
    board = Board(snapshot, profiles)
    seat = board.seat(move.pod.namespace, move.pod.name)
    if seat is None or seat.origin.metadata.uid != move.uid or seat.origin.spec.node_name != move.source:
        return move.outdated("the pod is gone, or is on its way out")
    judge = Judge(board, policy, usage=usage, manner=manner, held=held or {}, spent=spent)
    judge.admit_waiting()
    answer: Move | Refusal = move.outdated("there is no longer a reason to move it")
    for strategy in judge.strategies:  # Profiles need not have distinct names.
        named = (strategy.setting.profile, strategy.arguments.name) == (move.profile, move.strategy)
        if named and strategy.covers(seat) and (complaint := strategy.complaint(seat)):
            verdict = judge.obstacle(strategy, seat) or judge.approve(strategy, seat, complaint)
            if isinstance(verdict, Approval):
                return verdict.move
            answer = judge.refusal(strategy, seat, verdict)
    return answer


class _Search:
    """One move can clear the way for another, so the strategies take turns until a whole round adds nothing."""

    def __init__(self, judge: Judge, namespace: str | None) -> None:
        self._judge, self._namespace = judge, namespace
        self._obstacles: dict[AnyStrategy, dict[Seat, Obstacle]] = {}
        self._landings, self._cut_short = 0, False
        self.moves: list[Move] = []

    def run(self) -> None:
        self._judge.admit_waiting()
        strategies, quiet_turns = self._judge.strategies, 0
        for _ in range(_MOST_ROUNDS):
            for strategy in strategies:
                planned = len(self.moves)
                self._obstacles[strategy] = dict(self._take_turn(strategy))
                quiet_turns = quiet_turns + 1 if len(self.moves) == planned else 0
                if quiet_turns == len(strategies):
                    return
            if self._landings >= _MOST_LANDINGS:
                break
        self._cut_short = True

    def refusals(self) -> list[Refusal]:
        return [
            self._judge.refusal(strategy, seat, obstacle)
            for strategy, obstacles in self._obstacles.items()
            for seat, obstacle in obstacles.items()
            if not seat.moved and (not self._cut_short or strategy.complaint(seat))
        ]

    def was_idle(self, strategy: AnyStrategy) -> bool:
        return strategy.idle is not None and not any(move.strategy == strategy.arguments.name for move in self.moves)

    def is_open_ended(self) -> bool:
        """A plan can't name a replacement, so it can't move one."""
        judge = self._judge
        newcomers = [seat for seat in judge.board.seats if seat.pod and (seat.moved or seat.row != seat.home)]
        return bool(self.moves) and (
            self._cut_short
            or judge.ties.open
            or any(move.landing is Landing.NEEDS_NEW_NODE for move in self.moves)
            or any(each.complaint(seat) and each.covers(seat) for seat in newcomers for each in judge.strategies)
        )

    def _take_turn(self, strategy: AnyStrategy) -> Iterator[tuple[Seat, Obstacle]]:
        judge = self._judge
        impatient = judge.board.nodes.size > ALWAYS_SCORED
        failures: Counter[Hashable] = Counter()
        last: dict[Hashable, Obstacle] = {}
        for seat in strategy.candidates():
            if seat.moved or seat.home is None or self._namespace not in (None, seat.origin.namespace):
                continue
            if not strategy.covers(seat) or (complaint := strategy.complaint(seat)) is None:
                continue
            if obstacle := judge.obstacle(strategy, seat):
                yield seat, obstacle
                continue
            kind = (judge.board.shape(seat), seat.origin.finished)
            if impatient and failures[kind] >= _PATIENCE and not strategy.restarts:
                yield seat, last[kind]
                continue
            self._landings += 1
            verdict = judge.approve(strategy, seat, complaint)
            if isinstance(verdict, Approval):
                judge.commit(seat, verdict)
                self.moves.append(verdict.move)
                failures[kind] = 0
            else:
                failures[kind] += 1
                last[kind] = _like(seat, verdict)
                yield seat, verdict


def _like(tried: Seat, obstacle: Obstacle) -> Obstacle:
    name = tried.origin.name
    return Obstacle(obstacle.ground, lambda: f"not tried, as it is like {name}: {obstacle.reason}", obstacle.transient)
