"""Whether a pod that someone else is evicting can be moved replacement first. A transient blocker is worth a wait."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import msgspec

from podwright.lifecycle.side_by_side import why_not_side_by_side
from podwright.model.objects.add_ons.argo_rollouts import Rollout
from podwright.model.objects.controllers import Deployment, ReplicaSet
from podwright.model.objects.pods import Pod
from podwright.model.objects.policies import PodDisruptionBudget, ResourceQuota
from podwright.model.objects.records.move_record import is_moving, record_of
from podwright.model.snapshot import Snapshot
from podwright.model.workload import Workload
from podwright.placement.shape import placed_volumes
from podwright.rebalance.gate.blocker import MoveBlocker
from podwright.rebalance.gate.gate import Forecast, Gate
from podwright.rebalance.gate.owners import Owners
from podwright.rebalance.landing import Prediction
from podwright.rebalance.move_evaluator import MoveEvaluator, MoveOptions
from podwright.rebalance.plan_state import PlannedReplica, PlanState
from podwright.rebalance.waiting import waiting_replicas
from podwright.results.plan import Ground, MethodName, Move

STRATEGY = "ReplacedFirst"
# The caller has accepted whatever an eviction loses. Nor does an eviction keep a replacement off the old node.
_OPTIONS = MoveOptions(
    replacement_first=True, allow_downtime=True, delete_emptydir_data=True, force=True, ignore_do_not_disrupt=True
)


class GuardedMove:
    """One pod's. `blocker` reads only its namespace. The rest is for a pod without one, and changes no state."""

    def __init__(self, pod: Pod, snapshot: Snapshot, forecast: Forecast) -> None:
        self._pod, self._forecast, self._owners = pod, forecast, Owners(_around(pod, snapshot))

    @property
    def depends_on_storage(self) -> bool:
        return bool(placed_volumes(self._pod.spec.volumes))

    def blocker(self) -> MoveBlocker | None:
        """Wherever the replacement would land."""
        pod, owners = self._pod, self._owners
        if (record := record_of(pod)) and record.available and pod.ready:
            return MoveBlocker(Ground.HELD, "it is already being moved", transient=True)
        if reason := why_not_side_by_side(pod, owners.workload(pod), owners.snapshot):
            return MoveBlocker(Ground.PROTECTED, reason)
        blocker = Gate(owners, _OPTIONS, self._forecast).blocker(pod, MethodName.REPLACEMENT_FIRST)
        return replace(blocker, transient=False) if blocker and blocker.ground is Ground.REPLACEMENT_FAILS else blocker

    def lack_of_room(self, state: PlanState, *, allow_pending: bool) -> MoveBlocker | None:
        """Quicker than `plan`, which may still refuse: it asks neither which node, nor who else is about to land."""
        evaluator = self._evaluator(state, allow_pending)
        found = None if evaluator.has_room_beside(self._pod) else self._predict(state, evaluator)
        return found if isinstance(found, MoveBlocker) else None

    def plan(self, state: PlanState, why: str, reserved: Sequence[Pod], *, allow_pending: bool) -> Move | MoveBlocker:
        """`reserved` take the room of the replacements that are on their way."""
        evaluator = self._evaluator(state, allow_pending)
        with _reserving(state, reserved), state.trial():
            for waiting, rows in waiting_replicas(state):
                state.relocate(waiting, waiting.origin, int(rows[0]))
            if not isinstance(found := self._predict(state, evaluator), MoveBlocker):
                replica, prediction = found
                move = evaluator.move(replica, prediction, prediction.rows.tolist(), strategy=STRATEGY, why=why)
                return msgspec.structs.replace(move, restart=True)
        # A reservation is only a forecast, and it is soon known where that replacement lands.
        only_reserved = bool(reserved) and isinstance(self.plan(state, why, (), allow_pending=allow_pending), Move)
        return replace(found, transient=True) if only_reserved else found

    def _evaluator(self, state: PlanState, allow_pending: bool) -> MoveEvaluator:
        state.reread(_NearOwnersFirst(state.snapshot, self._owners))
        return MoveEvaluator(state, msgspec.structs.replace(_OPTIONS, allow_pending=allow_pending))

    def _predict(self, state: PlanState, evaluator: MoveEvaluator) -> tuple[PlannedReplica, Prediction] | MoveBlocker:
        replica = state.replica(self._pod.namespace, self._pod.name)
        if replica is None or replica.home is None:
            return MoveBlocker(Ground.USELESS, "it is not running on a node")
        prediction = evaluator.prediction(replica, away=False)
        if isinstance(prediction, MoveBlocker) or prediction.method is MethodName.EVICT:
            reason = prediction.reason if isinstance(prediction, MoveBlocker) else prediction.why_evict
            return MoveBlocker(Ground.NO_FIT, reason, transient=_quota_is_lent(self._pod.namespace, state.snapshot))
        return replica, prediction


class _NearOwnersFirst(Owners):
    """A whole namespace is grouped only for a pod that would be preempted."""

    def __init__(self, snapshot: Snapshot, near: Owners) -> None:
        super().__init__(snapshot)
        self._near = near

    def workload(self, pod: Pod) -> Workload:
        if self._near.snapshot.get(Pod, pod.namespace, pod.name):
            return self._near.workload(pod)
        return super().workload(pod)


@contextmanager
def _reserving(state: PlanState, reserved: Sequence[Pod]) -> Iterator[None]:
    """A replacement that has got its node meanwhile needs no reservation."""
    stored = ((state.snapshot.get(Pod, pod.namespace, pod.name), pod) for pod in reserved)
    changes = [(before, pod) for before, pod in stored if not (before and before.spec.node_name)]
    for before, pod in changes:
        state.follow_pod(before, pod)
    try:
        yield
    finally:
        for before, pod in changes:
            state.follow_pod(pod, before)


def _around(pod: Pod, snapshot: Snapshot) -> Snapshot:
    """Its namespace with only its own workload and those that share a budget with it, since grouping is costly."""
    namespace = pod.namespace
    replica_sets = snapshot.in_namespace(ReplicaSet, namespace)
    parents = {each.name: each.controller.name for each in replica_sets if each.controller}

    def top(found: Pod) -> str:
        return parents.get(owner.name, owner.name) if (owner := found.controller) else ""

    selectors = (each.spec.selector for each in snapshot.in_namespace(PodDisruptionBudget, namespace))
    covering = (each for each in selectors if each and each.matches(pod.labels))
    tops = {"", top(pod), *(top(other) for each in covering for other in snapshot.pods_matching(namespace, each))}
    tops |= {ref.name for each in snapshot.in_namespace(Rollout, namespace) if (ref := each.spec.workload_ref)}
    controllers = tops | {name for name, parent in parents.items() if parent in tops}
    others = (kind for kind in snapshot.kinds if kind.namespaced and kind not in (Pod, ReplicaSet, Deployment))
    kept = (
        *(each for kind in others for each in snapshot.in_namespace(kind, namespace)),
        *(each for each in snapshot.in_namespace(Deployment, namespace) if each.name in tops),
        *(each for each in replica_sets if each.metadata.name in controllers),
        *(each for name in sorted(controllers) for each in snapshot.pods_controlled_by(namespace, name)),
        pod,
    )
    return Snapshot(kept, coverage=snapshot.coverage, now=snapshot.now, version=snapshot.version)


def _quota_is_lent(namespace: str, snapshot: Snapshot) -> bool:
    """A moved pod counts against a quota until it has stopped."""
    pods = snapshot.in_namespace(Pod, namespace)
    return bool(snapshot.in_namespace(ResourceQuota, namespace)) and any(map(is_moving, pods))
