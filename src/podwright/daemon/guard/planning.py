"""Plans guarded moves, for the webhook and for the leader, on one placement state that follows the cache."""

import contextlib
import gc
import threading
import time
from collections.abc import Sequence

from msgspec.structs import replace

from podwright.cluster.client.api import Api
from podwright.cluster.read.config_keys import ConfigKeys
from podwright.cluster.watch.cache import Cache, StaleError
from podwright.cluster.watch.cache_copy import ObjectChange
from podwright.daemon.guard.settings import GuardSettings
from podwright.daemon.runtime.memory import release_unused_memory
from podwright.lifecycle.node_removal import AUTOSCALER_STATUS, has_node_autoscaler
from podwright.model.objects.config import ConfigMap
from podwright.model.objects.devices import DeviceClass
from podwright.model.objects.nodes import Namespace, Node
from podwright.model.objects.pods import Pod
from podwright.model.objects.volumes import CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass
from podwright.moves.forecast import CheckForecast
from podwright.rebalance.gate.blocker import MoveBlocker
from podwright.rebalance.guarded_move import GuardedMove
from podwright.rebalance.plan_state import PlanState
from podwright.results.plan import Ground, Move

_STORAGE = (PersistentVolumeClaim, PersistentVolume, StorageClass, CSINode)
_WAIT_SECONDS, _MOMENT = 2, 0.02
_IDLE_REBUILD_SECONDS = 30
_WARM_UP_PODS = 10
_NEW_PODS_KEPT = 5000
"""The state remembers each shape of pod that it has seen, so it is built again after that many."""
_GONE = MoveBlocker(Ground.USELESS, "the pod has gone by itself", transient=True)


class MustWaitError(Exception):
    """Another thread keeps the state for long, or it has yet to be built."""


class GuardPlanner:
    """Safe for threads. `blocker` and `plan` may raise StaleError.

    Building the state costs as much as reading the whole cluster. It then follows pods, cordons and taints, and is
    built again only after a change that it can't follow, such as a new node.
    """

    def __init__(self, api: Api, cache: Cache, settings: GuardSettings) -> None:
        self._config, self._cache, self._settings = ConfigKeys(api), cache, settings
        self._lock = threading.Lock()
        self._state: PlanState | None = None
        self._built_at = -float(_IDLE_REBUILD_SECONDS)
        self._new_pods, self._storage_changed = 0, False
        self._autoscaler_status = self._autoscaler_seen = False

    def look_for_autoscaler(self) -> None:
        """The one question that the cache can't answer, so it is asked now and then, and never by the webhook."""
        self._autoscaler_status = isinstance(self._config.look_up(AUTOSCALER_STATUS), ConfigMap)
        with self._lock:
            self._autoscaler_seen = has_node_autoscaler(self._cache.copy)

    def keep_current(self) -> None:
        """To be called often, so that a request seldom has anything to wait for."""
        with self._lock, contextlib.suppress(StaleError):
            self._catch_up()
            if self._state is None and time.monotonic() - self._built_at >= _IDLE_REBUILD_SECONDS:
                self._build()

    def blocker(self, pod: Pod, *, may_wait: bool) -> MoveBlocker | None:
        """For the webhook. Where an autoscaler adds nodes there is nearly always room, so that is worth little wait."""
        grows = self._grows
        # Unless the state is being built, the lock is soon free. Threads that queued for it would slow each other down.
        wait = (_MOMENT if grows else _WAIT_SECONDS) if may_wait else _MOMENT * (self._state is not None)
        if self._lock.acquire(timeout=wait):
            try:
                if (move := self._current(pod)) is None:
                    return _GONE
                if (blocker := move.blocker()) or (grows and self._state is None):
                    return blocker
                if self._state or may_wait:
                    return move.lack_of_room(self._state or self._build(), allow_pending=grows)
            finally:
                self._lock.release()
        if not may_wait:
            raise MustWaitError
        return GuardedMove(pod, self._cache.part(pod.namespace), CheckForecast()).blocker()

    def plan(self, pod: Pod, user: str, reserved: Sequence[Pod]) -> Move | MoveBlocker:
        """For the leader. `reserved` take the room of the replacements that are on their way."""
        with self._lock:
            if (move := self._current(pod)) is None:
                return _GONE
            why = f"{user} asked for its eviction"
            return move.blocker() or move.plan(self._state or self._build(), why, reserved, allow_pending=self._grows)

    @property
    def _grows(self) -> bool:
        return self._settings.allow_pending or self._autoscaler_status or self._autoscaler_seen

    def _current(self, asked: Pod) -> GuardedMove | None:
        self._catch_up()
        snapshot = self._cache.copy
        pod = snapshot.get(Pod, asked.namespace, asked.name)
        if pod is None or pod.metadata.uid != asked.metadata.uid or not pod.active:
            return None
        move = GuardedMove(pod, snapshot, CheckForecast())
        if self._storage_changed and move.depends_on_storage:
            self._drop()
        return move

    def _catch_up(self) -> None:
        coverage, was_down = self._cache.copy.coverage, self._cache.down
        changes = self._cache.update_copy()
        if down := was_down or self._cache.down:
            self._drop()
            raise StaleError(f"the cluster's present state is not known: {down}")
        self._storage_changed |= any(change.kind in _STORAGE for change in changes)
        self._new_pods += sum(change.kind is Pod and change.before is None for change in changes)
        followed = False
        try:
            usable = coverage == self._cache.copy.coverage and self._new_pods <= _NEW_PODS_KEPT
            followed = usable and all(self._follow(change) for change in changes)
        finally:
            if not followed:
                self._drop()

    def _follow(self, change: ObjectChange) -> bool:
        """Whether the state could. It reads any other kind from the Snapshot when it needs it."""
        kind, before, after = change
        if self._state is None:
            return False
        if kind is Pod:
            self._state.follow_pod(before, after)
        elif kind is Node:
            return after is not None and self._state.follow_node(after)
        elif kind is Namespace:
            return before is None or after is None or before.labels == after.labels
        return kind is not DeviceClass

    def _drop(self) -> None:
        if self._state:
            self._state = None
            release_unused_memory()  # The state is cyclic and large, and two must not be held at once.

    def _build(self) -> PlanState:
        state = PlanState(self._cache.copy, self._settings.profiles)
        _warm_up(state)
        self._state = state
        gc.freeze()  # Or each full collection would walk it, and hold up answers.
        self._built_at, self._new_pods, self._storage_changed = time.monotonic(), 0, False
        return state


def _warm_up(state: PlanState) -> None:
    """The first pod that is scored fills tables of every node's images, for which no answer should have to wait."""
    pods = state.snapshot.all(Pod)
    for pod in pods[:: len(pods) // _WARM_UP_PODS + 1]:
        state.ledger.fit(state.ledger.shape(replace(pod, spec=replace(pod.spec, node_name=""))))
