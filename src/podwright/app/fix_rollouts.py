"""The rollouts that live fixes start: whether one may begin, and what to do when it fails."""

import dataclasses
import time
from collections.abc import Callable

from msgspec import structs

from podwright.app.check import Checker
from podwright.app.watch import follow_rollout
from podwright.cluster.watch.rollout_view import RolloutView
from podwright.cluster.write.evictions import Answer, evict
from podwright.lifecycle.rollout_status import is_observed
from podwright.model.errors import PodwrightError
from podwright.model.objects.add_ons.argo_rollouts import Rollout
from podwright.model.objects.controllers import Controller
from podwright.model.objects.meta import Object, Ref
from podwright.model.objects.network import Service
from podwright.model.snapshot import Snapshot
from podwright.model.workload import Workload, workloads
from podwright.moves.forecast import CheckForecast
from podwright.rebalance.gate.gate import Gate
from podwright.rebalance.gate.owners import Owners
from podwright.rebalance.gate.permissions import Permissions
from podwright.rebalance.gate.rollouts import is_serving, replaces_pods
from podwright.results.plan import MethodName

_STALL_SECONDS = 600  # A Deployment's default progressDeadlineSeconds. The other kinds have no deadline.
_READ_SECONDS = 60


class FixRollout:
    """For one patch of one workload. `refusal` and `follow` raise PodwrightError if the cluster can't be read."""

    def __init__(self, checker: Checker, before: Workload, patched: Object, permissions: Permissions) -> None:
        self._checker, self._session, self._permissions = checker, checker.session, permissions
        self._before, self._patched = before, patched
        self._forecast = CheckForecast(self._session.api)

    @property
    def replaces_pods(self) -> bool:
        """Whether any pod that has a node is replaced."""
        running = is_serving(self._before) or any(pod.spec.node_name for pod in self._before.active_pods)
        return isinstance(self._patched, Controller | Rollout) and running and replaces_pods(self._before, self._after)

    def refusal(self, snapshot: Snapshot, *, refresh: bool) -> str | None:
        """`refresh` reads the pods again, as earlier rollouts may have taken minutes."""
        if refresh:
            fresh, self._before = self._read(lambda _: True)
            snapshot = Snapshot([*fresh, *snapshot.in_namespace(Service, self._before.namespace)], now=fresh.now)
        blocker = Gate(Owners(snapshot), self._permissions, self._forecast).rollout_blocker(self._before, self._after)
        return f"Its rollout was not begun: {blocker.reason}." if blocker else None

    def follow(self, timeout: float | None) -> str | None:
        """Why the rollout failed; None once it is complete."""
        self._evict_stuck_pods(self._permissions)
        return follow_rollout(self._checker, self._before.ref, timeout, _STALL_SECONDS)

    def follow_undo(self, timeout: float | None) -> str | None:
        """Why the workload is not seen to be back. One that was down before the patch is not expected to be."""
        try:
            self._evict_stuck_pods(structs.replace(self._permissions, delete_emptydir_data=True))
            if is_serving(self._before):
                return follow_rollout(self._checker, self._before.ref, timeout, _STALL_SECONDS)
        except PodwrightError as error:
            return str(error)
        return None

    @property
    def _after(self) -> Workload:
        if custom := self._before.custom:
            after = _workload(Snapshot([custom.object, custom.holder, self._patched]), self._before.ref)
            assert after is not None
            return dataclasses.replace(self._before, object=after.object, template=after.template, custom=after.custom)
        assert isinstance(self._patched, Controller)
        return dataclasses.replace(self._before, object=self._patched, template=self._patched.spec.template)

    def _evict_stuck_pods(self, permissions: Permissions) -> None:
        """A StatefulSet's rollout waits for its unready pods, even for those that it is about to replace."""
        if self._before.kind != "StatefulSet":
            return
        snapshot, workload = self._read(is_observed)
        gate, annotations = Gate(Owners(snapshot), permissions, self._forecast), {"requested-by": "podwright"}
        for pod in (pod for pod in workload.old_pods if not pod.ready):
            if blocker := gate.blocker(pod, MethodName.EVICT):
                self._session.listener.warn(f"{pod.name} holds up the rollout, and stays: {blocker.reason}")
                continue
            reply = evict(self._session.api, pod, annotations=annotations)
            if reply.answer is Answer.ACCEPTED:
                self._session.listener.say(f"evicted {pod.name}, which is not Ready and holds up the rollout")
            elif reply.answer is not Answer.GONE:
                self._session.listener.warn(f"{pod.name} holds up the rollout, and stays: {reply.reason}")

    def _read(self, until: Callable[[Workload], bool]) -> tuple[Snapshot, Workload]:
        ref, deadline = self._before.ref, time.monotonic() + _READ_SECONDS
        with RolloutView(self._session.api, [ref], self._session.listener.warn) as view:
            while time.monotonic() < deadline:
                if (snapshot := view.snapshot()) is not None:
                    workload = _workload(snapshot, ref)
                    if workload is None or not isinstance(workload.object, Controller | Rollout):
                        raise PodwrightError(f"{ref} was deleted")
                    if until(workload):
                        return snapshot, workload
                time.sleep(0.1)
        raise PodwrightError(f"the present state of {ref} was not known within {_READ_SECONDS} s")


def _workload(snapshot: Snapshot, ref: Ref) -> Workload | None:
    return next((workload for workload in workloads(snapshot) if workload.ref == ref), None)
