"""The plan of `podwright move`."""

from collections.abc import Sequence

from podwright.model.errors import PodwrightError
from podwright.model.meta import Ref
from podwright.model.snapshot import Snapshot
from podwright.placement.profile import Profile
from podwright.rebalance.courses import Manner
from podwright.rebalance.departures import Departures
from podwright.rebalance.obstacle import Obstacle
from podwright.results.plan import Ground, Plan, Refusal

STRATEGY = "Move"


def plan_move(snapshot: Snapshot, pod: Ref, profiles: Sequence[Profile], manner: Manner) -> Plan:
    departures = Departures(snapshot, profiles, manner, STRATEGY)
    seat = departures.board.seat(pod.namespace, pod.name)
    if seat is None:
        raise PodwrightError(f"there is no pod {pod.name} in namespace {pod.namespace}, or it is terminating")
    departures.admit_waiting()
    kind = departures.board.workload(seat.origin).kind
    if seat.home is None or seat.origin.finished:
        verdict = departures.refuse(seat, Obstacle(Ground.USELESS, "it is not running on a node"))
    elif kind in ("Pod", "DaemonSet"):
        reason = "no controller would replace it" if kind == "Pod" else "a DaemonSet's pod belongs to its node"
        verdict = departures.refuse(seat, Obstacle(Ground.PROTECTED, reason))
    elif isinstance(taken := departures.take(seat, "it was asked for"), Refusal):
        verdict = taken
    else:
        return departures.plan([])
    return departures.plan([verdict])
