"""`podwright drain`: the plan that it would make, carried out as its executor does."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from msgspec.structs import replace

from podwright.lifecycle.move_waits import SETTLE_SECONDS, is_ready_before_serving, withdrawal_seconds
from podwright.model.errors import PodwrightError
from podwright.model.objects.meta import Ref
from podwright.model.objects.network import Service
from podwright.model.words import duration
from podwright.rebalance.drain import IGNORE_DAEMONSETS, Drain, is_daemon, plan_drain_on
from podwright.rebalance.gate.permissions import field_of
from podwright.rebalance.gate.withdrawal import Withdrawals
from podwright.rebalance.plan_state import PlanState
from podwright.results.drain_simulation import DrainTool, NodeOutcome
from podwright.results.plan import MethodName, Move, Plan
from podwright.simulate.controllers.controller import WorkloadController
from podwright.simulate.drains.drainer import Drainer
from podwright.simulate.end_state import latest_snapshot
from podwright.simulate.evictions import evict, give_up_eviction
from podwright.simulate.pods.replicas import SimulatedPod

_POLL = 0.25
_READY_TIMEOUT, _BLOCKED_TIMEOUT = 300, 60
"""The defaults of a real drain."""
_Waits = Generator[float, None, str]
"""Yields the seconds that it waits, and returns why it failed, if it did."""


class ReplacementFirstDrainer(Drainer):
    tool = DrainTool.PODWRIGHT
    _state: PlanState | None = None
    """As of the latest plan. An upgrade plans before each drain, and few pods have changed by then."""

    @cached_property
    def _withdrawals(self) -> Withdrawals:
        return Withdrawals(self.world.context.snapshot)

    def drain_as_one_command(self, nodes: Sequence[str]) -> None:
        self.drain(nodes)

    def drain(self, nodes: Sequence[str]) -> None:
        pods, plan = {node: self.pods_on(node) for node in nodes}, self._plan(nodes)
        by_ref = {replica.pod.ref: replica for each in pods.values() for replica in each}
        if refusals := [refusal for refusal in plan.refusals if refusal.pod in by_ref]:
            for refusal in refusals:
                self.give_up(by_ref[refusal.pod], NodeOutcome.REFUSED, refusal.reason)
            self.refuse(pods)
            return
        self.cordon(nodes)
        turns: dict[Ref, list[tuple[Move, SimulatedPod]]] = defaultdict(list)
        for move in plan.moves:
            if replica := by_ref.get(move.pod):
                turns[replica.revision.group.ref].append((move, replica))
        for wait in (each for each in plan.waits if each.pod in by_ref):
            self.give_up(by_ref[wait.pod], NodeOutcome.HANGS, f"it is left to finish: {wait.reason}")
        for ref, moves in turns.items():
            self._proceed(self._move_in_turn(self.world.controllers[ref], moves))
        self.await_pods(pods)

    def _plan(self, nodes: Sequence[str]) -> Plan:
        """With the flags that its refusals ask for."""
        world, options = self.world, self.orders.move_options
        if world.cluster.placing.roomy:
            raise PodwrightError("podwright drain needs nodes; save the cluster with: podwright snapshot -A FILE")
        snapshot, state = latest_snapshot(world), self._state
        if not state or not state.follow(snapshot):
            state = PlanState(snapshot, world.profiles)
        # The input has other ReplicaSets than the run makes.
        self._state = None if snapshot is world.cluster.snapshot else state
        drain = Drain(tuple(nodes), ignore_daemonsets=True)
        for pod in () if self.orders.ignore_daemonsets else filter(is_daemon, drain.left(snapshot)):
            self.need(IGNORE_DAEMONSETS, pod.ref)
        while True:
            plan = plan_drain_on(state, drain, options)
            more: dict[str, Any] = {}
            for refusal in plan.refusals:
                for flag in refusal.flags:
                    if not getattr(options, field_of(flag)):
                        self.need(flag, refusal.pod)
                        more[field_of(flag)] = True
            if not more:
                return plan
            options = replace(options, **more)

    def _proceed(self, waits: Iterator[float]) -> None:
        if (seconds := next(waits, None)) is not None:
            self.clock.after(seconds, partial(self._proceed, waits))

    def _move_in_turn(self, controller: WorkloadController, moves: list[tuple[Move, SimulatedPod]]) -> Iterator[float]:
        """After a failed move, a workload's other pods are left alone."""
        failure = ""
        for move, replica in moves:
            if not failure and replica.active:
                method = self._replace_first if move.way is MethodName.REPLACEMENT_FIRST else self._evict_first
                failure = yield from method(controller, move, replica)
            if failure and replica.active:
                self.give_up(replica, NodeOutcome.FAILS, failure)

    def _replace_first(self, controller: WorkloadController, move: Move, old: SimulatedPod) -> _Waits:
        siblings = set(controller.group.pods.values())
        self._release(controller, old)
        settle = max(SETTLE_SECONDS, move.min_ready_seconds)
        services = self._services(controller, old)
        withhold = is_ready_before_serving(old.pod.spec, services) and bool(
            self._withdrawals.of(old.pod, services, starting=True).keys
        )
        failure = yield from self._await_replacement(controller, siblings, settle, withhold=withhold)
        failure = failure or (yield from self._withdraw_and_evict(controller, old))
        self._end_release(controller, old, siblings)
        return failure

    def _evict_first(self, controller: WorkloadController, move: Move, old: SimulatedPod) -> _Waits:
        siblings, was_ready = set(controller.group.pods.values()), old.ready
        if move.withdraw:
            self._release(controller, old)
            failure = yield from self._withdraw_and_evict(controller, old)
            self._end_release(controller, old, siblings)
        else:
            failure = yield from self._evict(controller, old)
        if failure or not (move.replaced and was_ready):
            return failure
        return (yield from self._await_replacement(controller, siblings, move.min_ready_seconds, stopping=old))

    def _release(self, controller: WorkloadController, old: SimulatedPod) -> None:
        old.revision.released += 1
        controller.disturb()
        self.world.journal.note(controller.ref, "released", old.name, "is released, and goes on serving")

    def _end_release(self, controller: WorkloadController, old: SimulatedPod, siblings: set[SimulatedPod]) -> None:
        """If the old pod is still there, the move is undone."""
        old.revision.released -= 1
        controller.wake()
        if old.active:
            self.world.cluster.replicas[old].withdraw(False)
            for replica in [each for each in old.revision.active.values() if each not in siblings]:
                self.world.cluster.delete(replica, "is deleted, as the move is undone")

    def _await_replacement(
        self,
        controller: WorkloadController,
        siblings: set[SimulatedPod],
        ready_for: float,
        *,
        stopping: SimulatedPod | None = None,
        withhold: bool = False,
    ) -> _Waits:
        """Until a new pod has served for that long. `withhold` keeps it out of its Services until it answers."""
        since = unserved_at = self.clock.now
        while self.clock.now - since < _READY_TIMEOUT + ready_for:
            yield _POLL
            new = [replica for replica in controller.group.pods.values() if replica not in siblings]
            for replica in new if withhold else ():
                self.world.cluster.replicas[replica].withdraw(not replica.accepting)
            if not any(replica.ready and replica.accepting for replica in new):
                unserved_at = self.clock.now
            elif self.clock.now - unserved_at >= ready_for:
                return ""
            if stopping and not stopping.gone and stopping.node not in self.world.cluster.lost_nodes:
                since = self.clock.now
        cause = controller.is_looping() or controller.hindrance()
        return f"a replacement did not stay Ready within {duration(_READY_TIMEOUT)}: {cause}"

    def _withdraw_and_evict(self, controller: WorkloadController, old: SimulatedPod) -> _Waits:
        """A pod that would stop answering before the proxies know is taken out of its Services first, if it can be."""
        services = self._services(controller, old)
        seconds = withdrawal_seconds(old.pod.spec, services, self.world.context.snapshot)
        if seconds and old.active and self._withdrawals.of(old.pod, services).keys:
            self.world.cluster.replicas[old].withdraw()
            self.world.journal.note(controller.ref, "withdrawn", old.name, "is taken out of its Services")
            yield seconds
        return (yield from self._evict(controller, old))

    def _evict(self, controller: WorkloadController, old: SimulatedPod) -> _Waits:
        evict(self.world, controller, old, f"is evicted from {old.node}")
        since = self.clock.now
        while old.active and self.clock.now - since < _BLOCKED_TIMEOUT:
            yield _POLL
        return give_up_eviction(controller, old)

    def _services(self, controller: WorkloadController, old: SimulatedPod) -> list[Service]:
        return [each for each in self.world.context.services(controller.workload) if each.selects(old.pod.labels)]
