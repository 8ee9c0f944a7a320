"""The parts of `podwright rebalance` that need more of a cluster than one Snapshot: real usage, and `--apply`."""

from collections.abc import Mapping, Sequence
from typing import NoReturn

from podwright.cli.live_run import live_run
from podwright.cluster.access import Target
from podwright.cluster.api import Api
from podwright.cluster.kubeconfig import find_connection
from podwright.cluster.usage import UsageReader
from podwright.daemon.cycle import Cycle
from podwright.model.descheduling.evictor import DefaultEvictor
from podwright.model.descheduling.policy import Policy
from podwright.model.descheduling.usage import Usage
from podwright.model.errors import PodwrightError
from podwright.model.meta import Ref
from podwright.model.snapshot import Snapshot
from podwright.moves.limits import Limits
from podwright.moves.rounds import carry_out
from podwright.moves.way import Patience
from podwright.rebalance.make_room import plan_room, recheck_room
from podwright.results.plan import Move, Plan, Refusal


def read_usage(target: Target, policy: Policy) -> Usage:
    with Api(find_connection(target), target.request_timeout) as api:
        return UsageReader(api, policy).read(_give_up)


def apply(target: Target, cycle: Cycle, patience: Patience, limits: Limits, output: str) -> None:
    grace = cycle.policy.grace_period_seconds
    with live_run(target, patience, "Rebalanced", namespace=cycle.namespace, limits=limits, grace_seconds=grace) as run:
        usage = UsageReader(run.api, cycle.policy).read(_give_up)
        run.report(cycle.run(run.executor, usage), output)


def apply_room(target: Target, cycle: Cycle, patience: Patience, limits: Limits, output: str) -> None:
    def planner(snapshot: Snapshot, held: Mapping[Ref, str], _: Sequence[Move]) -> Plan:
        return room_plan(cycle, snapshot, held)

    def check(move: Move, snapshot: Snapshot, _: Sequence[Move]) -> Move | Refusal:
        return recheck_room(move, snapshot, cycle.profiles, cycle.manner)

    with live_run(target, patience, "Rebalanced", namespace=cycle.namespace, limits=limits) as run:
        run.report(carry_out(run.executor, planner, check), output)


def room_plan(cycle: Cycle, snapshot: Snapshot, held: Mapping[Ref, str]) -> Plan:
    """The policy's first profile says which pods are protected."""
    evictor = next((profile.evictor for profile in cycle.policy.profiles), DefaultEvictor())
    return plan_room(snapshot, evictor, cycle.profiles, cycle.manner, held=held, namespace=cycle.namespace)


def _give_up(error: PodwrightError) -> NoReturn:
    raise PodwrightError(f"the policy goes by real usage, which could not be read: {error}")
