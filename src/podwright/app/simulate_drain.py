"""Plays a drain or an upgrade in virtual time, on files or on the live cluster, which it leaves as it is."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from podwright.app.scheduler_config import read_profiles
from podwright.app.session import Session
from podwright.app.settings import fails, load_settings
from podwright.app.simulate import SimulateRequest, SimulationReport, with_flags
from podwright.model.errors import PodwrightError
from podwright.model.objects.nodes import Node
from podwright.model.objects.selectors import LabelSelector
from podwright.model.scenario import Scenario, Script
from podwright.model.snapshot import Snapshot
from podwright.rebalance.move_evaluator import MoveOptions
from podwright.simulate.drains.drainer import DrainOrders
from podwright.simulate.drains.run import simulate_drain


@dataclass(frozen=True)
class SimulateDrainRequest:
    move_options: MoveOptions
    nodes: Sequence[str] = ()
    """Without any, those of `selector`, or else all."""
    selector: LabelSelector | None = None
    ignore_daemonsets: bool = False
    surge: int | None = None
    """None unless it is an upgrade."""
    node_startup: float | None = None


def simulate_nodes(session: Session, request: SimulateRequest, drain: SimulateDrainRequest) -> SimulationReport:
    """A node has the pods of every namespace, so a live cluster is read whole."""
    everywhere = replace(session.target, namespace=None, all_namespaces=True)
    snapshot = session.complete(session.read(request.files, scope=None if request.files else everywhere))
    orders = DrainOrders(
        nodes=_nodes(snapshot, drain),
        move_options=_by_hand(session, request, drain.move_options),
        ignore_daemonsets=drain.ignore_daemonsets,
        surge=drain.surge,
        node_startup=drain.node_startup,
    )
    script = with_flags(request, Script(Scenario(version=1)))
    settings, profiles = load_settings(None), read_profiles(request.scheduler_config)
    with session.listener.working("Simulating"):
        result = simulate_drain(snapshot, script, orders, settings.silences, profiles)
    harmful = result.drain is not None and result.drain.trouble
    return SimulationReport(result, harmful or fails(result.findings, request.fail_on or settings.fail_on))


def _by_hand(session: Session, request: SimulateRequest, options: MoveOptions) -> MoveOptions:
    if not options.replacement_first:
        return options
    from podwright.moves.forecast import CheckForecast

    return replace(options, by_hand=True, forecast=CheckForecast(None if request.files else session.api))


def _nodes(snapshot: Snapshot, drain: SimulateDrainRequest) -> list[str]:
    if reason := snapshot.coverage.denied.get(Node.__name__):
        raise PodwrightError(f"the nodes could not be listed: {reason}")
    if drain.selector is None:
        return list(dict.fromkeys(word.removeprefix("node/").removeprefix("nodes/") for word in drain.nodes))
    if names := [node.name for node in snapshot.all(Node) if drain.selector.matches(node.labels)]:
        return sorted(names)
    raise PodwrightError(f"no node has the labels {drain.selector}")
