"""Chooses how one pod is moved, and judges that move's landing and its cost. It knows nothing of policies."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from podwright.model.move_record import is_moving, steering_taint
from podwright.model.network import Service
from podwright.model.pods import Pod
from podwright.rebalance.board import Board, Seat
from podwright.rebalance.disruption import Disruptions
from podwright.rebalance.landing import Landings, Outcome, Screen, accept
from podwright.rebalance.obstacle import Obstacle
from podwright.rebalance.two_copies import why_not_side_by_side
from podwright.results.plan import Ground, Move, Refusal, WayName

_STEER = steering_taint("planned")


@dataclass(frozen=True)
class Manner:
    """What a plan may do. The default is the descheduler's: it only evicts."""

    replacement_first: bool = False
    steer: bool = False
    """Whether the source may be tainted for a moment, to send the replacement elsewhere."""
    allow_downtime: bool = True
    allow_pending: bool = False
    by_hand: bool = False
    """Whether a person asked for these very pods. Then `maxUnavailable: 0`, which a replacement-first move keeps to the
    letter, doesn't stop it, and `allow_downtime` also covers a last Ready pod."""


ONLY_EVICT = Manner()


class Courses:
    def __init__(self, board: Board, manner: Manner) -> None:
        self._board, self._manner = board, manner
        self.disruptions = Disruptions(board)
        self._landings = Landings(board, allow_pending=manner.allow_pending)
        self._why_not: dict[Seat, str | None] = {}

    def obstacle(self, seat: Seat) -> Obstacle | None:
        """What stands in the way wherever the pod would land."""
        workload = self._board.workload(seat.origin)
        if moving := next((pod for pod in workload.active_pods if is_moving(pod)), None):
            reason = (
                f"another move has {moving.name} in hand; if that was interrupted, `podwright sweep --apply` ends it"
            )
            return Obstacle(Ground.HELD, reason, transient=True)
        if self._manner.replacement_first and not self._why_evict(seat):
            return self.disruptions.obstacle_beside(seat, past_zero=self._manner.by_hand)
        return self._against_eviction(seat, self._why_evict(seat))

    def outcome(self, seat: Seat, screen: Screen = accept, *, away: bool = True) -> Outcome | Obstacle:
        """For a seat without an `obstacle`. `away`: the replacement is meant for another node."""
        steered = away and self._manner.steer and seat.row is not None and not self._board.nodes.unschedulable[seat.row]
        why = self._why_evict(seat)
        with self._steering(seat, steered):
            if self._manner.replacement_first and not why:
                beside = self._landings.beside(seat, away=away)
                if isinstance(beside, Outcome):
                    return screen(beside.replacement or seat.origin, beside.rows) or replace(beside, steered=steered)
                why = beside.reason
            outcome = self._landings.after_eviction(seat, screen)
        if isinstance(outcome, Obstacle):
            return outcome
        return self._against_eviction(seat, why) or replace(
            outcome, steered=steered and seat.home not in outcome.rows, why_evict=why or ""
        )

    def move(
        self, seat: Seat, outcome: Outcome, rows: list[int], *, strategy: str, why: str, profile: str = ""
    ) -> Move:
        pod, first = seat.origin, outcome.way is WayName.REPLACEMENT_FIRST
        return Move(
            pod=pod.ref,
            uid=pod.metadata.uid,
            workload=self._board.workload(pod).ref,
            source=pod.spec.node_name,
            to=tuple(map(self._board.nodes.names.__getitem__, sorted(set(rows)))),
            strategy=strategy,
            profile=profile,
            why=why,
            landing=outcome.landing,
            replaced=outcome.replacement is not None,
            downtime=not first and self._means_downtime(seat),
            way=outcome.way,
            way_reason=outcome.why_evict,
            steer=outcome.steered,
            caution=". ".join(self._cautions(pod, first)),
        )

    def refusal(self, seat: Seat, obstacle: Obstacle, *, strategy: str, profile: str = "") -> Refusal:
        return Refusal(
            pod=seat.origin.ref,
            workload=self._board.workload(seat.origin).ref,
            source=seat.origin.spec.node_name,
            strategy=strategy,
            profile=profile,
            reason=obstacle.reason,
            ground=obstacle.ground,
            transient=obstacle.transient,
        )

    def _why_evict(self, seat: Seat) -> str | None:
        if not self._manner.replacement_first or seat.origin.finished:
            return "it has finished" if self._manner.replacement_first else None
        if seat not in self._why_not:
            pod = seat.origin
            self._why_not[seat] = why_not_side_by_side(pod, self._board.workload(pod), self._board.snapshot)
        return self._why_not[seat]

    def _cautions(self, pod: Pod, first: bool) -> Iterator[str]:
        if first and (zero := self.disruptions.zero_budget(pod)):
            yield f"PodDisruptionBudget {zero.name} allows no disruption; the move causes none, and goes on"
        services = self._board.snapshot.in_namespace(Service, pod.namespace)
        undelayed = first and not any(container.pre_stop for container in pod.spec.containers)
        if undelayed and any(service.selects(pod.labels) and not service.headless for service in services):
            yield "It has no preStop delay, so it may lose requests as it stops (no-drain-delay)"

    def _means_downtime(self, seat: Seat) -> bool:
        workload = self._board.workload(seat.origin)
        alone = seat.ready and not any(other.ready for other in self._board.crew(workload) if other is not seat)
        return alone and not workload.runs_to_completion and workload.kind != "Pod"

    def _against_eviction(self, seat: Seat, why: str | None) -> Obstacle | None:
        obstacle, manner = self.disruptions.obstacle(seat), self._manner
        if obstacle and obstacle.ground is Ground.LAST_READY and manner.by_hand and manner.allow_downtime:
            return None
        if obstacle is None and not manner.allow_downtime and self._means_downtime(seat):
            reason = f"it is the only pod of {self._board.workload(seat.origin).ref}, so evicting it means downtime"
            obstacle = Obstacle(Ground.DOWNTIME, reason)
        if obstacle and why:
            return replace(obstacle, words=f"{obstacle.reason}; its replacement can't come first, as {why}")
        return obstacle

    @contextmanager
    def _steering(self, seat: Seat, steered: bool) -> Iterator[None]:
        if not steered:
            yield
            return
        with self._board.ledger.trial():
            self._board.ledger.add_taint(seat.origin.spec.node_name, _STEER)
            yield
