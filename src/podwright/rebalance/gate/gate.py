"""Whether a pod may be evicted or replaced, or a workload rolled out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from podwright.lifecycle.jobs import why_eviction_fails
from podwright.lifecycle.move_waits import is_ready_before_serving, publishing_unready, withdrawal_seconds
from podwright.lifecycle.side_by_side import why_not_released
from podwright.model.commands import hint
from podwright.model.objects.controllers import Job
from podwright.model.objects.meta import Ref
from podwright.model.objects.nodes import OUT_OF_SERVICE, Node
from podwright.model.objects.pods import Pod
from podwright.model.objects.records.move_record import is_moving
from podwright.model.snapshot import Snapshot
from podwright.model.words import duration, some_of
from podwright.model.workload import Workload
from podwright.placement.verdicts import Candidate
from podwright.rebalance.gate import permissions as flags
from podwright.rebalance.gate.annotations import do_not_disrupt
from podwright.rebalance.gate.availability import Availability
from podwright.rebalance.gate.blocker import MoveBlocker
from podwright.rebalance.gate.budgets import Budgets
from podwright.rebalance.gate.claims import SharedClaims
from podwright.rebalance.gate.host_data import host_data_paths
from podwright.rebalance.gate.owners import Owners
from podwright.rebalance.gate.permissions import Permissions
from podwright.rebalance.gate.rollouts import is_serving, replaces_pods, rollout_downtime
from podwright.rebalance.gate.withdrawal import Withdrawals
from podwright.results.plan import Ground, MethodName


class Forecast(Protocol):
    """What `check` can tell of pods that don't exist yet. Each method gives the reason why they would fail."""

    def of_replacement(self, pod: Pod, workload: Workload, snapshot: Snapshot) -> str | None: ...

    def of_template(self, workload: Workload, snapshot: Snapshot) -> str | None: ...


class Gate:
    """Where a replacement would land is no part of it, so one answer costs no more than reading one namespace."""

    def __init__(
        self, owners: Owners, permissions: Permissions, forecast: Forecast | None, evicted: Mapping[Ref, bool] = {}
    ) -> None:
        """`evicted` has the pods that a plan's earlier moves take, each with whether its replacement gets a node."""
        self._owners, self._snapshot, self._evicted = owners, owners.snapshot, evicted
        self._permissions, self._forecast = permissions, forecast
        self.budgets, self._availability = Budgets(owners, evicted), Availability(owners.snapshot, evicted)
        self._withdrawals, self._claims = Withdrawals(owners.snapshot), SharedClaims(owners.snapshot)
        self._other_moves: dict[Workload, MoveBlocker | None] = {}

    def blocker(self, pod: Pod, method: MethodName) -> MoveBlocker | None:
        """Why the pod must not be moved by that method, wherever its replacement would land."""
        return self.by_any_method(pod) or self.by_method(pod, method)

    def by_any_method(self, pod: Pod) -> MoveBlocker | None:
        workload = self._owners.workload(pod)
        if workload not in self._other_moves:
            self._other_moves[workload] = _another_move(workload)
        if blocker := self._other_moves[workload]:
            return blocker
        if pod.finished:
            return None
        unfinished = list(self._unfinished_work(pod, workload))
        losses = list(self._losses(pod, workload))
        # Once it has finished there is nothing left to lose, so whoever can wait needs no flag at all.
        if unfinished and workload.kind != "Pod":
            return _together(Ground.UNFINISHED, [*unfinished, *losses])
        if unfinished or losses:
            return _together(Ground.PROTECTED, [*unfinished, *losses])
        if not pod.ready or self._permissions.allow_failing_replacement:
            return None
        if reason := self._why_replacement_fails(pod, workload):
            return MoveBlocker(
                Ground.REPLACEMENT_FAILS, reason, transient=True, flags=(flags.ALLOW_FAILING_REPLACEMENT,)
            )
        if workload.kind not in ("Pod", "DaemonSet") and (reason := self._claims.why_held(pod)):
            flag = flags.ALLOW_FAILING_REPLACEMENT
            advice = f"Stop the claim's other pods first, give each pod a claim of its own, or pass {flag}."
            return MoveBlocker(Ground.REPLACEMENT_FAILS, reason, flags=(flag,), advice=advice)
        return None

    def by_method(self, pod: Pod, method: MethodName) -> MoveBlocker | None:
        if pod.finished:
            return None
        if method is MethodName.EVICT:
            return self.budgets.blocker(pod) or (self._unavailability(pod) if pod.ready else None)
        if not self._permissions.by_hand and (budget := self.budgets.allowing_none(pod)):
            reason = f"PodDisruptionBudget {budget.name} has maxUnavailable: 0, which asks for it to be left alone"
            return MoveBlocker(Ground.BUDGET, reason)
        if not self._permissions.allow_downtime and (early := self._early_requests(pod, method)):
            return _together(Ground.DOWNTIME, [(early, flags.ALLOW_DOWNTIME)])
        # Both pods count as healthy when the old one goes, so a budget need only be met now.
        return self.budgets.blocker(pod, extra=1)

    def rollout_blocker(self, before: Workload, after: Workload) -> MoveBlocker | None:
        """Why a patch that turns `before` into `after` must not be made."""
        if not replaces_pods(before, after):
            return None
        if blocker := _another_move(before):
            return blocker
        if not is_serving(before):
            return None
        forecast = None if self._permissions.allow_failing_replacement else self._forecast
        if forecast and (cause := forecast.of_template(after, self._snapshot)):
            failure = f"its new pods would not start: {cause}"
            return _together(Ground.REPLACEMENT_FAILS, [(failure, flags.ALLOW_FAILING_REPLACEMENT)])
        losses = list(dict.fromkeys(loss for pod in before.ready_pods for loss in self._losses(pod, before)))
        if not self._permissions.allow_downtime and (reason := rollout_downtime(after, self._snapshot)):
            return _together(Ground.DOWNTIME, [(reason, flags.ALLOW_DOWNTIME), *losses])
        return _together(Ground.PROTECTED, losses) if losses else None

    def preemption_blocker(self, candidate: Candidate) -> MoveBlocker | None:
        """Why a replacement must not take those pods' room. They are deleted at once, and may get no other node."""
        lead, evicted = f"its replacement would find no room, and would preempt {candidate}", dict(self._evicted)
        budgets, availability = Budgets(self._owners, evicted), Availability(self._snapshot, evicted)
        reasons = []
        for victim in candidate.victims:
            workload, name = self._owners.workload(victim), f"{victim.namespace}/{victim.name}"
            if blocker := budgets.blocker(victim) or _another_move(workload):
                return MoveBlocker(Ground.NO_FIT, f"{lead}, but for {name}, {blocker.reason}", blocker.transient)
            harms = [*self._unfinished_work(victim, workload), *self._losses(victim, workload)]
            if (
                victim.ready
                and not self._permissions.allow_downtime
                and (why := availability.downtime(victim, workload))
            ):
                harms.append((f"{why}, so that means downtime", flags.ALLOW_DOWNTIME))
            reasons += [(f"for {name}, {reason}", flag) for reason, flag in harms]
            evicted[victim.ref] = False
        if not self._permissions.allow_preemption:
            return _together(Ground.NO_FIT, [(lead, flags.ALLOW_PREEMPTION), *reasons])
        if not reasons:
            return None
        return _together(Ground.NO_FIT, [(f"{lead}, and {reasons[0][0]}", reasons[0][1]), *reasons[1:]])

    def means_downtime(self, pod: Pod) -> bool:
        """Whether evicting it leaves its workload, or a Service, with no Ready pod."""
        return pod.ready and self._availability.downtime(pod, self._owners.workload(pod)) is not None

    def withdraws(self, pod: Pod) -> bool:
        """Whether an eviction that comes first can wait until the pod has left its Services, and needs to."""
        return self._stops_early(pod) and not self._why_not_withdrawn(pod, MethodName.EVICT)

    def costs(self, pod: Pod, method: MethodName) -> Iterator[str]:
        """What a move that the gate lets through still loses, as sentences."""
        if pod.finished:
            return
        if method is MethodName.REPLACEMENT_FIRST and (budget := self.budgets.allowing_none(pod)):
            yield f"PodDisruptionBudget {budget.name} allows no disruption; the move causes none, and goes on"
        node = self._snapshot.get(Node, "", pod.spec.node_name)
        if node and node.keeps_deleted_pods:
            waits = ", and gets no replacement," if self._owners.workload(pod).kind == "StatefulSet" else ""
            yield (
                f"{node.name} doesn't answer, so the pod stays Terminating{waits} until the node is back, is deleted, "
                f"or has the taint {OUT_OF_SERVICE}"
            )
        yield from self.lasting_costs(pod)
        paths = host_data_paths(pod.spec) if pod.status.phase == "Running" else ()
        if paths and not self._owners.workload(pod).is_per_node:
            yield f"The data in its hostPath {some_of(paths)} stays behind on {pod.spec.node_name}"

    def lasting_costs(self, pod: Pod) -> Iterator[str]:
        """The data and the work that go with a pod that has not finished, however it is stopped."""
        workload = self._owners.workload(pod)
        if pod.status.phase == "Running" and (volumes := _pod_lifetime_volumes(pod)):
            yield f"The data in its {volumes} is lost"
        if workload.runs_to_completion and workload.kind != "Pod":
            if reason := self._why_work_fails(pod, workload):
                yield f"Its work is lost: {reason}"
            elif pod.status.phase == "Running":
                age = self._snapshot.age(pod.status.start_time)
                yield "Its work starts again from nothing" + (f", after {duration(age)} of running" if age else "")

    def request_losses(self, pod: Pod, method: MethodName, *, may_patch: bool) -> Iterator[str]:
        """Which requests such a move can't save, as sentences."""
        # Withholding the replacement is no cure: the pods that its ReplicaSet makes meanwhile are published too.
        if not pod.finished and (service := publishing_unready(self._availability.services(pod))):
            yield (
                f"Requests may be lost: Service {service.name} has publishNotReadyAddresses, so it sends to pods that "
                "are starting or stopping"
            )
        elif self._stops_early(pod):
            obstacle = self._why_not_withdrawn(pod, method) if may_patch else "this run only evicts"
            if obstacle:
                yield (
                    "It has too short a preStop delay (no-drain-delay), so the requests that proxies send it as it "
                    f"stops are lost. It can't be taken out of its Services first, as {obstacle}"
                )
        if early := self._early_requests(pod, method):
            yield f"Requests may be lost: {early}"

    def _stops_early(self, pod: Pod) -> bool:
        return pod.ready and bool(withdrawal_seconds(pod.spec, list(self._availability.services(pod)), self._snapshot))

    def _why_not_withdrawn(self, pod: Pod, method: MethodName) -> str:
        if method is MethodName.EVICT:
            if reason := why_not_released(pod, self._owners.workload(pod)):
                return reason
            if self.means_downtime(pod):
                return "no other pod serves"
        return self._withdrawals.of(pod, list(self._availability.services(pod))).obstacle

    def _early_requests(self, pod: Pod, method: MethodName) -> str | None:
        """Why its replacement would get requests before it listens."""
        services = list(self._availability.services(pod))
        if pod.finished or not is_ready_before_serving(pod.spec, services):
            return None
        reason = "it has no readiness probe, so its replacement gets requests before it listens"
        if method is MethodName.EVICT:
            return reason
        obstacle = self._withdrawals.of(pod, services, starting=True).obstacle
        return f"{reason}, and that can't be kept out of its Services, as {obstacle}" if obstacle else None

    def _unfinished_work(self, pod: Pod, workload: Workload) -> Iterator[tuple[str, str]]:
        if not workload.runs_to_completion:
            return
        if not self._permissions.allow_job_failure and (reason := self._why_work_fails(pod, workload)):
            yield reason, flags.ALLOW_JOB_FAILURE
        yield from self._annotated(pod)

    def _losses(self, pod: Pod, workload: Workload) -> Iterator[tuple[str, str]]:
        """Each reason, with the flag that accepts it."""
        if workload.kind == "Pod" and not self._permissions.force:
            yield "no controller would replace it", flags.FORCE
        if not self._permissions.delete_emptydir_data and (volumes := _pod_lifetime_volumes(pod)):
            yield f"the data in its {volumes} would be lost", flags.DELETE_EMPTYDIR_DATA
        if not workload.runs_to_completion:
            yield from self._annotated(pod)

    def _annotated(self, pod: Pod) -> Iterator[tuple[str, str]]:
        if not self._permissions.ignore_do_not_disrupt and (annotation := do_not_disrupt(pod, self._snapshot)):
            yield f"it has the annotation {annotation}", flags.IGNORE_DO_NOT_DISRUPT

    def _why_work_fails(self, pod: Pod, workload: Workload) -> str | None:
        if (owner := pod.controller) is None:
            return None
        job = self._snapshot.get(Job, pod.namespace, owner.name) if owner.kind == "Job" else None
        if job is None:
            unknown = f"whether {owner.kind} {owner.name} would run it again is not known"
            return unknown if pod.status.phase == "Running" else None
        others = (other for other in workload.pods if other is not pod and other.controller == owner)
        uncounted = sum(not other.finished and (other.terminating or other.ref in self._evicted) for other in others)
        reason = why_eviction_fails(job, pod, uncounted)
        return reason and f"evicting it would fail Job {job.name}, as {reason}"

    def _why_replacement_fails(self, pod: Pod, workload: Workload) -> str | None:
        if workload.kind == "Pod":
            return None
        cause = self._forecast.of_replacement(pod, workload, self._snapshot) if self._forecast else None
        return cause or self._availability.waits_for_predecessor(pod, workload)

    def _unavailability(self, pod: Pod) -> MoveBlocker | None:
        workload, allowed = self._owners.workload(pod), self._permissions
        if not (allowed.by_hand and allowed.allow_downtime):
            lifting = (flags.ALLOW_DOWNTIME,) if allowed.by_hand else ()
            if reason := self._availability.last_available(pod, workload):
                return MoveBlocker(Ground.LAST_READY, reason, transient=True, flags=lifting)
            # A budget is the owner's own word on how many may be down.
            if not self.budgets.of(pod) and (reason := self._availability.members_down(workload)):
                return MoveBlocker(Ground.DEGRADED, reason, transient=True, flags=lifting)
        if not allowed.allow_downtime and (reason := self._availability.downtime(pod, workload)):
            return MoveBlocker(
                Ground.DOWNTIME, f"{reason}, so evicting it means downtime", flags=(flags.ALLOW_DOWNTIME,)
            )
        return None


def _another_move(workload: Workload) -> MoveBlocker | None:
    if moving := next((pod for pod in workload.active_pods if is_moving(pod)), None):
        sweep = hint("sweep", moving.namespace, flags=["--apply"])
        reason = f"{moving.name} is being moved; if that was interrupted, {sweep} ends it"
        return MoveBlocker(Ground.HELD, reason, transient=True)
    return None


def _together(ground: Ground, reasons: Sequence[tuple[str, str]]) -> MoveBlocker:
    """All at once, so that nobody has to find the flags one run at a time."""
    words = ". Also, ".join(f"{reason}; {flag} accepts that" for reason, flag in reasons)
    return MoveBlocker(ground, words, flags=tuple(dict.fromkeys(flag for _, flag in reasons)), names_flags=True)


def _pod_lifetime_volumes(pod: Pod) -> str:
    """Those that are deleted with the pod."""
    volumes = (volume for volume in pod.spec.volumes if volume.empty_dir or volume.ephemeral)
    return some_of(f"{'emptyDir' if each.empty_dir else 'ephemeral volume'} ({each.name})" for each in volumes)
