"""Moves that are asked for outright, not proposed by a strategy: `move`, `drain` and making room."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from podwright.model.descheduling.policy import Policy
from podwright.model.objects.records.move_record import is_moving
from podwright.model.snapshot import Snapshot
from podwright.placement.profile import Profile
from podwright.placement.verdicts import Fits
from podwright.rebalance.gaps import podless_input, unverified
from podwright.rebalance.gate.blocker import MoveBlocker
from podwright.rebalance.landing import Prediction
from podwright.rebalance.move_evaluator import MoveEvaluator, MoveOptions
from podwright.rebalance.plan_state import PlannedReplica, PlanState
from podwright.rebalance.ties import Ties
from podwright.rebalance.utilization import Utilizations, requested_percentages
from podwright.rebalance.waiting import waiting_replicas
from podwright.results.plan import Ground, Move, NodeLoad, Plan, Refusal

_NO_POLICY = Policy()


class RequestedMoves:
    """Takes pods off their nodes one after another, each judged with the earlier ones made."""

    def __init__(self, state: PlanState, move_options: MoveOptions, strategy: str) -> None:
        self.state = state
        self.evaluator, self._ties, self._strategy = MoveEvaluator(state, move_options), Ties(state), strategy
        self._loads = Utilizations(state, None, ())
        self._before = requested_percentages(self._loads, _NO_POLICY)
        self._changing = bool(state.leaving) or any(is_moving(replica.origin) for replica in state.replicas)
        self.moves: list[Move] = []

    def admit_waiting(self) -> None:
        """Places the Pending pods that now fit, as the scheduler is about to."""
        for replica, rows in waiting_replicas(self.state):
            verdicts = self._ties.elsewhere(partial(self.state.ledger.refit, replica.origin))
            elsewhere = [self.state.sampling.likely(v) if isinstance(v, Fits) else rows for v in verdicts]
            self._ties.settle(replica, replica.origin, rows, elsewhere)

    def judge(self, replica: PlannedReplica) -> Prediction | MoveBlocker:
        """The state is left as it was."""
        prediction = self.evaluator.blocker(replica) or self.evaluator.prediction(replica)
        if isinstance(prediction, Prediction) and replica.row is not None and replica.row in prediction.rows:
            how = "would" if len(prediction.rows) == 1 else "may"
            reason = f"its replacement {how} land on {replica.origin.spec.node_name} again"
            pinned = prediction.replacement and prediction.replacement.spec.node_name
            return MoveBlocker(Ground.USELESS, reason, advice="Remove nodeName from its template." if pinned else "")
        return prediction

    def take(self, replica: PlannedReplica, why: str) -> Move | Refusal:
        """Adds the move to the plan if it works, wherever the earlier replacements land."""
        prediction = self.judge(replica)
        if isinstance(prediction, MoveBlocker):
            return self.refuse(replica, prediction)
        elsewhere = []
        for other in self._ties.elsewhere(partial(self.judge, replica)):
            if isinstance(other, MoveBlocker) or other.landing is not prediction.landing:
                detail = other.reason if isinstance(other, MoveBlocker) else "whether it fits"
                return self.refuse(replica, MoveBlocker(Ground.TIE, f"it depends on where earlier pods land: {detail}"))
            elsewhere.append(other.rows)
        rows = [row for each in (prediction.rows, *elsewhere) for row in each.tolist()]
        self.moves.append(self.evaluator.move(replica, prediction, rows, strategy=self._strategy, why=why))
        self._ties.settle(replica, prediction.replacement, prediction.rows, elsewhere)
        self.evaluator.displace_victims(prediction)
        return self.moves[-1]

    def refuse(self, replica: PlannedReplica, blocker: MoveBlocker) -> Refusal:
        if self._changing and blocker.ground in (Ground.NO_FIT, Ground.NOT_ADMITTED, Ground.DOWNTIME, Ground.BUDGET):
            blocker = replace(blocker, transient=True)
        return self.evaluator.refusal(replica, blocker, strategy=self._strategy)

    def plan(self, refusals: list[Refusal], notes: Sequence[str] = (), waits: Sequence[Refusal] = ()) -> Plan:
        after = requested_percentages(self._loads, _NO_POLICY)
        return Plan(
            moves=self.moves,
            refusals=refusals,
            waits=list(waits),
            nodes=list(map(NodeLoad, self.state.nodes.names, self._before, after)),
            unverified=list(unverified(self.state.snapshot, _NO_POLICY)),
            notes=[*notes, *podless_input(self.state.snapshot)],
        )


def recheck_requested(
    move: Move, snapshot: Snapshot, profiles: Sequence[Profile], move_options: MoveOptions, closed: Sequence[str] = ()
) -> Move | Refusal:
    """Judges one move again, on fresh state. `closed` are the nodes being drained."""
    requested = RequestedMoves(PlanState(snapshot, profiles), move_options, move.strategy)
    state = requested.state
    for node in closed:
        if node in state.nodes.rows:
            state.ledger.cordon(node)
    replica = state.replica(move.pod.namespace, move.pod.name)
    if replica is None or replica.origin.metadata.uid != move.uid:
        return move.outdated("the pod is gone, or is on its way out")
    requested.admit_waiting()
    return requested.take(replica, move.why)
