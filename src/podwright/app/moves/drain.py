"""Empties nodes. It touches nothing unless every pod can land."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from podwright.app.moves.execution import ExecutorSettings
from podwright.app.scheduler_config import read_profiles
from podwright.app.session import Session
from podwright.cluster.client.api import Api
from podwright.model.errors import PodwrightError
from podwright.model.objects.nodes import Node
from podwright.model.objects.selectors import LabelSelector
from podwright.model.snapshot import Snapshot
from podwright.moves.draining import drain_nodes
from podwright.moves.forecast import CheckForecast
from podwright.moves.limits import Limits
from podwright.moves.timeouts import Timeouts
from podwright.rebalance.drain import Drain
from podwright.rebalance.drain import plan_drain as plan_on
from podwright.rebalance.move_evaluator import MoveOptions
from podwright.rebalance.requested_moves import recheck_requested
from podwright.results.execution import Execution
from podwright.results.plan import Plan


@dataclass(frozen=True)
class DrainRequest:
    move_options: MoveOptions
    nodes: Sequence[str] = ()
    selector: LabelSelector | None = None
    """In place of `nodes`."""
    pod_selector: LabelSelector | None = None
    ignore_daemonsets: bool = False
    scheduler_config: str | None = None


def plan_drain(session: Session, request: DrainRequest, paths: Sequence[str] = ()) -> Plan:
    profiles, snapshot = read_profiles(request.scheduler_config), session.read_for_planning(paths)
    with session.listener.working("Planning"):
        return plan_on(snapshot, _drain(request, snapshot), profiles, _by_hand(request, None if paths else session.api))


def apply_drain(
    session: Session,
    request: DrainRequest,
    timeouts: Timeouts,
    *,
    at_once: int | None = None,
    grace_seconds: int | None = None,
    timeout: float = 0,
) -> Execution:
    """After `timeout`, if any, it gives up and undoes the moves under way."""
    profiles, move_options = read_profiles(request.scheduler_config), _by_hand(request, session.api)
    settings = ExecutorSettings("Drained", timeouts, Limits(at_once), grace_seconds, heeds_holds=False)
    with session.executor(settings, timeout=timeout) as executor:
        snapshot = executor.snapshot()
        drain = _drain(request, snapshot)
        planner = partial(plan_on, drain=drain, profiles=profiles, move_options=move_options)
        plan = planner(snapshot)
        if plan.refusals:
            return Execution(plan, [], "Nothing was touched, since not every pod can go.")
        return drain_nodes(
            session.api,
            executor,
            drain,
            plan,
            planner,
            lambda move, fresh, _: recheck_requested(move, fresh, profiles, move_options, drain.nodes),
            say=session.listener.say,
            timeouts=timeouts.schedule,
        )


def _by_hand(request: DrainRequest, api: Api | None) -> MoveOptions:
    return replace(request.move_options, by_hand=True, forecast=CheckForecast(api))


def _drain(request: DrainRequest, snapshot: Snapshot) -> Drain:
    nodes = _nodes(snapshot, request.nodes, request.selector)
    return Drain(nodes, request.ignore_daemonsets, request.pod_selector)


def _nodes(snapshot: Snapshot, words: Sequence[str], selector: LabelSelector | None) -> tuple[str, ...]:
    if selector:
        if selected := tuple(node.name for node in snapshot.all(Node) if selector.matches(node.labels)):
            return selected
        raise PodwrightError(f"no node has the labels {selector}")
    names = tuple(dict.fromkeys(word.removeprefix("node/").removeprefix("nodes/") for word in words))
    for name in names:
        if not snapshot.get(Node, "", name):
            raise PodwrightError(f"there is no node {name}")
    return names
