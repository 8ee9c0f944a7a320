"""The one planner: it puts the strategies' candidates to the judge until no more of them pass."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from podwright.model.descheduling.policy import Policy
from podwright.model.descheduling.usage import Usage
from podwright.model.objects.meta import Ref
from podwright.model.snapshot import Snapshot
from podwright.model.words import count_of
from podwright.placement.profile import Profile
from podwright.rebalance.gaps import podless_input, unverified
from podwright.rebalance.gate.blocker import MoveBlocker
from podwright.rebalance.move_evaluator import ONLY_EVICT, MoveOptions
from podwright.rebalance.plan_state import PlannedReplica, PlanState
from podwright.rebalance.policy_evaluator import AnyStrategy, Approval, PolicyEvaluator
from podwright.rebalance.sampling import ALWAYS_SCORED
from podwright.rebalance.utilization import requested_percentages, used_percentages
from podwright.results.plan import Landing, Move, NodeLoad, Plan, Refusal

_MOST_ROUNDS = 10
_MOST_LANDINGS = 5000
"""No further round begins once this many have been judged."""
_MOST_LIKE_FAILURES = 3
"""In a large cluster: after this many like pods in a row have found no good landing, the rest are not tried."""


def plan(
    snapshot: Snapshot,
    policy: Policy,
    *,
    usage: Usage | None = None,
    move_options: MoveOptions = ONLY_EVICT,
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
    state = PlanState(snapshot, profiles)
    evaluator = PolicyEvaluator(state, policy, usage=usage, move_options=move_options, held=held or {}, spent=spent)
    before, used_before = requested_percentages(evaluator.loads, policy), used_percentages(evaluator.loads)
    search = _MoveSearch(evaluator, namespace)
    if (count := np.count_nonzero(evaluator.scope)) < 2:
        notes = [
            f"nothing moves with fewer than two Ready nodes, and the policy selects {count_of(int(count), 'node')}"
        ]
    else:
        search.run()
        notes = [
            f"{each.arguments.name} is idle: {each.idle}" for each in evaluator.strategies if search.was_idle(each)
        ]
    after, used_after = requested_percentages(evaluator.loads, policy), used_percentages(evaluator.loads)
    return Plan(
        moves=search.moves,
        refusals=search.refusals(),
        nodes=list(map(NodeLoad, state.nodes.names, before, after, used_before, used_after)),
        unverified=list(unverified(snapshot, policy)),
        notes=[*notes, *podless_input(snapshot)],
        open_ended=search.is_open_ended(),
    )


def recheck(
    move: Move,
    snapshot: Snapshot,
    policy: Policy,
    *,
    usage: Usage | None = None,
    move_options: MoveOptions = ONLY_EVICT,
    profiles: Sequence[Profile] = (),
    held: Mapping[Ref, str] | None = None,
    spent: Sequence[Move] = (),
) -> Move | Refusal:
    """Judges one move of a plan again, on fresh state. The move that it returns has the likely nodes of now."""
    state = PlanState(snapshot, profiles)
    replica = state.replica(move.pod.namespace, move.pod.name)
    if replica is None or replica.origin.metadata.uid != move.uid or replica.origin.spec.node_name != move.source:
        return move.outdated("the pod is gone, or is on its way out")
    evaluator = PolicyEvaluator(state, policy, usage=usage, move_options=move_options, held=held or {}, spent=spent)
    evaluator.admit_waiting()
    answer: Move | Refusal = move.outdated("there is no longer a reason to move it")
    for strategy in evaluator.strategies:  # Profiles need not have distinct names.
        named = (strategy.context.profile, strategy.arguments.name) == (move.profile, move.strategy)
        if named and strategy.covers(replica) and (violation := strategy.violation(replica)):
            verdict = evaluator.blocker(strategy, replica) or evaluator.approve(strategy, replica, violation)
            if isinstance(verdict, Approval):
                return verdict.move
            answer = evaluator.refusal(strategy, replica, verdict)
    return answer


class _MoveSearch:
    """One move can clear the way for another, so the strategies take turns until a whole round adds nothing."""

    def __init__(self, evaluator: PolicyEvaluator, namespace: str | None) -> None:
        self._evaluator, self._namespace = evaluator, namespace
        self._blockers: dict[AnyStrategy, dict[PlannedReplica, MoveBlocker]] = {}
        self._landings, self._cut_short = 0, False
        self.moves: list[Move] = []

    def run(self) -> None:
        self._evaluator.admit_waiting()
        strategies, without_moves = self._evaluator.strategies, 0
        for _ in range(_MOST_ROUNDS):
            for strategy in strategies:
                planned = len(self.moves)
                self._blockers[strategy] = dict(self._run_strategy(strategy))
                without_moves = without_moves + 1 if len(self.moves) == planned else 0
                if without_moves == len(strategies):
                    return
            if self._landings >= _MOST_LANDINGS:
                break
        self._cut_short = True

    def refusals(self) -> list[Refusal]:
        return [
            self._evaluator.refusal(strategy, replica, blocker)
            for strategy, blockers in self._blockers.items()
            for replica, blocker in blockers.items()
            if not replica.moved and (not self._cut_short or strategy.violation(replica))
        ]

    def was_idle(self, strategy: AnyStrategy) -> bool:
        return strategy.idle is not None and not any(move.strategy == strategy.arguments.name for move in self.moves)

    def is_open_ended(self) -> bool:
        """A plan can't name a replacement, so it can't move one."""
        evaluator = self._evaluator
        newcomers = [
            replica
            for replica in evaluator.state.replicas
            if replica.pod and (replica.moved or replica.row != replica.home)
        ]
        return bool(self.moves) and (
            self._cut_short
            or evaluator.ties.open
            or any(move.landing is Landing.NEEDS_NEW_NODE for move in self.moves)
            or any(
                each.violation(replica) and each.covers(replica)
                for replica in newcomers
                for each in evaluator.strategies
            )
        )

    def _run_strategy(self, strategy: AnyStrategy) -> Iterator[tuple[PlannedReplica, MoveBlocker]]:
        evaluator = self._evaluator
        large = evaluator.state.nodes.size > ALWAYS_SCORED
        failures: Counter[Hashable] = Counter()
        last: dict[Hashable, MoveBlocker] = {}
        for replica in strategy.candidates():
            if replica.moved or replica.home is None or self._namespace not in (None, replica.origin.namespace):
                continue
            if not strategy.covers(replica) or (violation := strategy.violation(replica)) is None:
                continue
            if blocker := evaluator.blocker(strategy, replica):
                yield replica, blocker
                continue
            kind = (evaluator.state.shape(replica), replica.origin.finished)
            if large and failures[kind] >= _MOST_LIKE_FAILURES and not strategy.restarts:
                yield replica, last[kind]
                continue
            self._landings += 1
            verdict = evaluator.approve(strategy, replica, violation)
            if isinstance(verdict, Approval):
                evaluator.commit(replica, verdict)
                self.moves.append(verdict.move)
                failures[kind] = 0
            else:
                failures[kind] += 1
                last[kind] = _like(replica, verdict)
                yield replica, verdict


def _like(tried: PlannedReplica, blocker: MoveBlocker) -> MoveBlocker:
    name = tried.origin.name
    return MoveBlocker(blocker.ground, lambda: f"not tried, as it is like {name}: {blocker.reason}", blocker.transient)
