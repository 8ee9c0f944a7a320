"""Plans the moves that a descheduler policy asks for, and makes them."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

from msgspec import structs

from podwright.app.moves.execution import ExecutorSettings
from podwright.app.scheduler_config import read_profiles
from podwright.app.session import Session
from podwright.cluster.client.api import Api
from podwright.cluster.read.usage import UsageReader
from podwright.manifests.config.policy import load_policy
from podwright.model.descheduling.evictor import DefaultEvictor
from podwright.model.descheduling.policy import Policy
from podwright.model.descheduling.usage import Usage
from podwright.model.errors import PodwrightError
from podwright.model.objects.meta import Ref
from podwright.model.snapshot import Snapshot
from podwright.moves.forecast import CheckForecast
from podwright.moves.holds import annotated_holds
from podwright.moves.limits import Limits
from podwright.moves.rounds import carry_out
from podwright.moves.runner import MoveRunner
from podwright.moves.timeouts import Timeouts
from podwright.placement.profile import Profile
from podwright.rebalance.default_policy import DEFAULT_POLICY
from podwright.rebalance.make_room import plan_room, recheck_room
from podwright.rebalance.move_evaluator import ONLY_EVICT, MoveOptions
from podwright.rebalance.planner import plan, recheck
from podwright.results.execution import Execution
from podwright.results.plan import Move, Plan, Refusal


@dataclass(frozen=True)
class Cycle:
    """One pass of a policy. `descheduler` repeats it, and `rebalance --apply` runs it once."""

    policy: Policy
    move_options: MoveOptions = ONLY_EVICT
    profiles: Sequence[Profile] = ()
    namespace: str | None = None

    def with_forecast(self, api: Api | None) -> "Cycle":
        """`api` is None for a plan on files."""
        options = structs.replace(self.move_options, forecast=CheckForecast(api))
        return dataclasses.replace(self, move_options=options)

    def plan(self, snapshot: Snapshot, usage: Usage, held: Mapping[Ref, str], spent: Sequence[Move] = ()) -> Plan:
        return plan(
            snapshot,
            self.policy,
            usage=usage,
            move_options=self.move_options,
            profiles=self.profiles,
            held=held,
            spent=spent,
            namespace=self.namespace,
        )

    def run(self, runner: MoveRunner, usage: Usage, planned: Callable[[Plan], None] = lambda _: None) -> Execution:
        """`usage` is read once: it lags the moves by minutes, so the planner corrects it by those made instead."""

        def planner(snapshot: Snapshot, held: Mapping[Ref, str], spent: Sequence[Move]) -> Plan:
            planned(result := self.plan(snapshot, usage, held, spent))
            return result

        def check(move: Move, snapshot: Snapshot, spent: Sequence[Move]) -> Move | Refusal:
            return recheck(
                move,
                snapshot,
                self.policy,
                usage=usage,
                move_options=self.move_options,
                profiles=self.profiles,
                spent=spent,
            )

        return carry_out(runner, planner, check)

    def plan_room(self, snapshot: Snapshot, held: Mapping[Ref, str]) -> Plan:
        """The policy's first profile says which pods are protected."""
        evictor = next((profile.evictor for profile in self.policy.profiles), DefaultEvictor())
        return plan_room(snapshot, evictor, self.profiles, self.move_options, held=held, namespace=self.namespace)

    def make_room(self, runner: MoveRunner) -> Execution:
        return carry_out(
            runner,
            lambda snapshot, held, _: self.plan_room(snapshot, held),
            lambda move, snapshot, _: recheck_room(move, snapshot, self.profiles, self.move_options),
        )


@dataclass(frozen=True)
class RebalanceRequest:
    move_options: MoveOptions
    policy: str | None = None
    """The file; None for the default policy."""
    make_room: bool = False
    """In place of the policy's strategies: free a node for Pending pods."""
    scheduler_config: str | None = None


def plan_rebalance(session: Session, request: RebalanceRequest, paths: Sequence[str] = ()) -> Plan:
    cycle, snapshot = cycle_of(session, request), session.read_for_planning(paths)
    if not session.target.all_namespaces:
        cycle = dataclasses.replace(cycle, namespace=cycle.namespace or snapshot.coverage.namespace or None)
    return plan_cycle(session, cycle, snapshot, make_room=request.make_room, live=not paths)


def apply_rebalance(session: Session, request: RebalanceRequest, timeouts: Timeouts, limits: Limits) -> Execution:
    cycle = cycle_of(session, request).with_forecast(session.api)
    grace = None if request.make_room else cycle.policy.grace_period_seconds
    with session.executor(ExecutorSettings("Rebalanced", timeouts, limits, grace), namespace=cycle.namespace) as runner:
        return cycle.make_room(runner) if request.make_room else cycle.run(runner, _usage(session, cycle.policy))


def cycle_of(session: Session, request: RebalanceRequest) -> Cycle:
    """It covers every namespace that the policy does, unless the session names one."""
    policy = DEFAULT_POLICY if request.policy is None else load_policy(request.policy, warn=session.listener.warn)
    namespace = None if session.target.all_namespaces else session.target.namespace
    return Cycle(policy, request.move_options, read_profiles(request.scheduler_config), namespace)


def plan_cycle(session: Session, cycle: Cycle, snapshot: Snapshot, *, make_room: bool, live: bool) -> Plan:
    """For a snapshot that is `live`, the session's cluster is asked for any metrics that the policy goes by."""
    usage, held = _usage(session, cycle.policy) if live and not make_room else Usage(), annotated_holds(snapshot)
    cycle = cycle.with_forecast(session.api if live else None)
    with session.listener.working("Planning"):
        return cycle.plan_room(snapshot, held) if make_room else cycle.plan(snapshot, usage, held)


def _usage(session: Session, policy: Policy) -> Usage:
    return UsageReader(session.api, policy).read(_give_up)


def _give_up(error: PodwrightError) -> NoReturn:
    raise PodwrightError(f"the policy goes by real usage, which could not be read: {error}")
