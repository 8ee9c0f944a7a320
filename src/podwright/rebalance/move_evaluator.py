"""Chooses how one pod is moved, and judges that move's landing and its cost. It knows nothing of policies."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from msgspec import structs

from podwright.lifecycle.side_by_side import why_not_side_by_side
from podwright.model.objects.pods import Pod
from podwright.model.objects.records.move_record import steering_taint
from podwright.placement.plugins.taint_toleration import REPELLING
from podwright.rebalance.gate.blocker import MoveBlocker
from podwright.rebalance.gate.gate import Forecast, Gate
from podwright.rebalance.gate.permissions import Permissions
from podwright.rebalance.landing import LandingPredictor, Prediction, Screen, accept
from podwright.rebalance.plan_state import PlannedReplica, PlanState
from podwright.results.plan import Ground, MethodName, Move, Refusal

_STEER = steering_taint("planned")


class MoveOptions(Permissions, frozen=True, kw_only=True):
    """What a plan may do. The default only evicts, and accepts no loss."""

    replacement_first: bool = False
    steer: bool = False
    """Whether the source may be tainted for a moment, to send the replacement elsewhere."""
    allow_pending: bool = False
    forecast: Forecast | None = None

    def under_policy(self) -> "MoveOptions":
        """A policy has its own protections for local storage and for pods without an owner, and is asked first."""
        return structs.replace(self, delete_emptydir_data=True, force=True)


ONLY_EVICT = MoveOptions()


class MoveEvaluator:
    def __init__(self, state: PlanState, move_options: MoveOptions) -> None:
        self._state, self._move_options = state, move_options
        self.gate = Gate(state.owners, move_options, move_options.forecast, state.evicted)
        self._landings = LandingPredictor(state, self.gate, allow_pending=move_options.allow_pending)
        self._why_not: dict[PlannedReplica, str | None] = {}

    def blocker(self, replica: PlannedReplica) -> MoveBlocker | None:
        """What stands in the way wherever the pod would land."""
        blocker = self.gate.by_any_method(replica.origin)
        if blocker is None:
            return self._by_method(replica)
        if blocker.ground is Ground.PROTECTED and self._move_options.by_hand:
            # So that nobody has to find the flags one run at a time.
            further = self._by_method(replica)
            if further and further.flags:
                return blocker.also(further)
        return blocker

    def _by_method(self, replica: PlannedReplica) -> MoveBlocker | None:
        if self._move_options.replacement_first and not self._why_evict(replica):
            return self.gate.by_method(replica.origin, MethodName.REPLACEMENT_FIRST)
        return self._against_eviction(replica, self._why_evict(replica))

    def has_room_beside(self, pod: Pod) -> bool:
        return self._landings.has_room_beside(pod)

    def prediction(
        self, replica: PlannedReplica, screen: Screen = accept, *, away: bool = True
    ) -> Prediction | MoveBlocker:
        """For a replica without a blocker. `away`: the replacement is meant for another node."""
        steered = (
            away
            and self._move_options.steer
            and replica.row is not None
            and not self._state.nodes.unschedulable[replica.row]
            and not self._is_repelled(replica)
        )
        why = self._why_evict(replica)
        with self._steering(replica, steered):
            if self._move_options.replacement_first and not why:
                beside = self._landings.beside(replica, away=away)
                if isinstance(beside, Prediction):
                    return screen(beside.replacement or replica.origin, beside.rows) or replace(beside, steered=steered)
                why = beside.reason
            prediction = self._landings.after_eviction(replica, screen)
        if isinstance(prediction, MoveBlocker):
            return prediction
        return self._against_eviction(replica, why) or replace(
            prediction, steered=steered and replica.home not in prediction.rows, why_evict=why or ""
        )

    def move(
        self,
        replica: PlannedReplica,
        prediction: Prediction,
        rows: list[int],
        *,
        strategy: str,
        why: str,
        profile: str = "",
    ) -> Move:
        pod, first = replica.origin, prediction.method is MethodName.REPLACEMENT_FIRST
        may_patch = self._move_options.replacement_first
        losses = self.gate.request_losses(pod, prediction.method, may_patch=may_patch)
        victims = prediction.preemption.first.victims if prediction.preemption else ()
        return Move(
            pod=pod.ref,
            uid=pod.metadata.uid,
            workload=self._state.workload(pod).ref,
            source=pod.spec.node_name,
            to=tuple(map(self._state.nodes.names.__getitem__, sorted(set(rows)))),
            strategy=strategy,
            profile=profile,
            why=why,
            landing=prediction.landing,
            replaced=prediction.replacement is not None,
            downtime=not first and self.gate.means_downtime(pod),
            way=prediction.method,
            way_reason=prediction.why_evict,
            steer=prediction.steered,
            withdraw=may_patch and not first and self.gate.withdraws(pod),
            allow_downtime=self._move_options.allow_downtime,
            caution=". ".join((*self.gate.costs(pod, prediction.method), *losses, *self._preemption_costs(prediction))),
            victims=tuple(victim.ref for victim in victims),
            min_ready_seconds=self._state.workload(pod).min_ready_seconds,
        )

    def displace_victims(self, prediction: Prediction) -> None:
        """For a move that has become part of the plan."""
        if prediction.preemption:
            self._landings.displace(prediction.preemption)

    def refusal(self, replica: PlannedReplica, blocker: MoveBlocker, *, strategy: str, profile: str = "") -> Refusal:
        return Refusal(
            pod=replica.origin.ref,
            workload=self._state.workload(replica.origin).ref,
            source=replica.origin.spec.node_name,
            strategy=strategy,
            profile=profile,
            reason=blocker.reason,
            ground=blocker.ground,
            transient=blocker.transient,
            flags=blocker.flags,
            remedy=blocker.remedy,
        )

    def _preemption_costs(self, prediction: Prediction) -> Iterator[str]:
        if preemption := prediction.preemption:
            choice = preemption.sampled or len(preemption.candidates) > 1
            yield f"Its replacement preempts {preemption.first}{', or pods on another node' if choice else ''}"

    def _is_repelled(self, replica: PlannedReplica) -> bool:
        """Whether a taint already keeps such pods off its node."""
        repelled = self._state.nodes.untolerated(self._state.shape(replica).spec.tolerations, REPELLING)
        return repelled is not None and bool(repelled[replica.row])

    def _why_evict(self, replica: PlannedReplica) -> str | None:
        if not self._move_options.replacement_first or replica.origin.finished:
            return "it has finished" if self._move_options.replacement_first else None
        if replica not in self._why_not:
            pod = replica.origin
            self._why_not[replica] = why_not_side_by_side(pod, self._state.workload(pod), self._state.snapshot)
        return self._why_not[replica]

    def _against_eviction(self, replica: PlannedReplica, why: str | None) -> MoveBlocker | None:
        blocker = self.gate.by_method(replica.origin, MethodName.EVICT)
        if blocker and why:
            return replace(blocker, words=f"{blocker.reason}; its replacement can't come first, as {why}")
        return blocker

    @contextmanager
    def _steering(self, replica: PlannedReplica, steered: bool) -> Iterator[None]:
        if not steered:
            yield
            return
        with self._state.ledger.trial():
            self._state.ledger.add_taint(replica.origin.spec.node_name, _STEER)
            yield
