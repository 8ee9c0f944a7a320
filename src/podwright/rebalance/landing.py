"""Where an evicted pod's replacement will land. It knows nothing of policies."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import numpy as np
from msgspec.structs import replace

from podwright.model.pods import Pod
from podwright.model.policies import ResourceQuota
from podwright.model.words import count_of, some_of
from podwright.model.workload import TEMPLATE_HASH
from podwright.placement.admission import missing_classes
from podwright.placement.limit_ranges import limit_violations
from podwright.placement.node_table import HOSTNAME, Mask, Rows
from podwright.placement.plugins.node_affinity import wanted_nodes
from podwright.placement.plugins.taint_toleration import REPELLING
from podwright.placement.quota import quota_omissions
from podwright.placement.reasons import Cause
from podwright.placement.shape import PodShape
from podwright.placement.verdicts import Fits, NoFit, Unknown
from podwright.rebalance.board import Board, Seat
from podwright.rebalance.obstacle import Obstacle
from podwright.rebalance.replacement import Replacements
from podwright.rebalance.sampling import ALWAYS_SCORED
from podwright.rebalance.waiting import waiting_seats
from podwright.results.plan import Ground, Landing, WayName

_NOWHERE: Rows = np.zeros(0, np.intp)
_ANY_MOMENT = datetime(2000, 1, 1, tzinfo=UTC)
_PREEMPTIONS_TRIED = 20
CAUSED_BY_PODS = frozenset(
    {
        *(Cause.RESOURCE, Cause.POD_LIMIT, Cause.HOST_PORT, Cause.DISK_CONFLICT, Cause.READ_WRITE_ONCE_POD),
        *(Cause.ATTACH_LIMIT, Cause.TOPOLOGY_SPREAD, Cause.POD_ANTI_AFFINITY, Cause.EXISTING_ANTI_AFFINITY),
    }
)


@dataclass(frozen=True)
class Outcome:
    landing: Landing
    replacement: Pod | None
    rows: Rows
    """Every node that it is likely to land on, the likeliest first."""
    way: WayName = WayName.EVICT
    why_evict: str = ""
    steered: bool = False


Screen = Callable[[Pod, Rows], Obstacle | None]
"""The caller's objection, if any, to a replacement that lands on one of these nodes."""


def accept(replacement: Pod, rows: Rows) -> None:
    return None


class Landings:
    def __init__(self, board: Board, *, allow_pending: bool = False) -> None:
        self._board, self._ledger, self._allow_pending = board, board.ledger, allow_pending
        self._replacements = Replacements(board.snapshot)
        self._explained: dict[PodShape, str] = {}

    def after_eviction(self, seat: Seat, screen: Screen = accept) -> Outcome | Obstacle:
        """For a pod that has not moved yet. The board is as it was when `screen` is called, and afterwards.

        The replacement is normally scheduled while the old pod is Terminating and still holds its room. If it does
        not fit then, or the old pod is quick, it is scheduled with the old pod gone. Both count as likely.
        """
        board, pod = self._board, seat.origin
        workload = board.workload(pod)
        replacement = None if seat.row is None else self._replacements.of(pod, workload)
        if replacement is None or seat.row is None:
            return Outcome(Landing.NOT_NEEDED, None, _NOWHERE)
        if workload.kind == "DaemonSet":
            return self._of_daemon(seat, replacement, seat.row, screen)
        if refused := self._refused_for_good(replacement):
            return refused
        shape = self._ledger.shape(replacement)
        # A StatefulSet's new pod has the old one's name, and so has to wait for it to go.
        early = None if replacement.name == pod.name else self._while_terminating(seat, shape, seat.row)
        if isinstance(early, Obstacle):
            return early
        found = [board.sampling.likely(early)] if isinstance(early, Fits) else []
        if found and (unwanted := screen(replacement, found[0])):
            return unwanted
        for late in self._once_gone(seat, shape, seat.row, contested=not found):
            if isinstance(late, Obstacle):
                return late
            if isinstance(late, NoFit):
                return self._without_room(replacement, shape, late)
            found.append(board.sampling.likely(late))
        rows = np.array(list(dict.fromkeys(np.concatenate(found).tolist())), np.intp)
        if len(down := rows[~board.ready_nodes.take(rows)]):
            return Obstacle(Ground.NO_FIT, f"it may land on {board.nodes.names[down[0]]}, which is not Ready")
        screened = isinstance(early, Fits) and len(rows) == len(found[0])
        return (None if screened else screen(replacement, rows)) or Outcome(Landing.FITS, replacement, rows)

    def beside(self, seat: Seat, *, away: bool) -> Outcome | Obstacle:
        """For a Deployment's running pod that is released first, and evicted once its replacement is Ready.

        The scheduler counts the old pod when it places the new one. The result must still be lawful without it.
        """
        board, pod, node = self._board, seat.origin, seat.origin.spec.node_name
        replacement = self._replacements.of(pod, board.workload(pod))
        if replacement is None:
            return Obstacle(Ground.UNKNOWN, "nothing would replace it")
        if refused := self._refused_for_good(replacement):
            return refused
        shape = self._ledger.shape(replacement)
        labels = {key: value for key, value in pod.labels.items() if key != TEMPLATE_HASH}
        with self._ledger.trial():
            self._ledger.remove(pod)
            self._ledger.add(replace(pod, metadata=replace(pod.metadata, labels=labels)), node)
            if full := next((charge for charge in self._ledger.quota_charges(shape) if not charge.room), None):
                return Obstacle(Ground.NOT_ADMITTED, f"the quota has no room for one more pod ({full})")
            verdict = self._fit(shape, seat)
        if isinstance(verdict, Obstacle):
            return verdict
        if isinstance(verdict, NoFit):
            if self._allow_pending and not self._tied_to_a_node(shape):
                return Outcome(Landing.NEEDS_NEW_NODE, replacement, _NOWHERE, WayName.REPLACEMENT_FIRST)
            return Obstacle(Ground.NO_FIT, "it fits nowhere while this pod still runs")
        rows = board.sampling.likely(verdict)
        unfit = ~board.ready_nodes
        if away and seat.home is not None:
            unfit[seat.home] = True
        if len(bad := rows[(unfit | self._unlawful_without(seat, shape)).take(rows)]):
            name = board.nodes.names[bad[0]]
            if unfit[bad[0]]:
                return Obstacle(
                    Ground.USELESS, f"it may land on {name}{'' if name == node else ', which is not Ready'}"
                )
            return Obstacle(Ground.USELESS, f"on {name} it would break its spread or affinity once this pod has gone")
        return Outcome(Landing.FITS, replacement, rows, WayName.REPLACEMENT_FIRST)

    def _unlawful_without(self, seat: Seat, shape: PodShape) -> Mask:
        """Only a spread or an affinity can be broken by a pod's going."""
        if not shape.demands.terms and not self._ledger.view(shape).spread.hard(shape):
            return ~self._board.nodes.everywhere
        with self._ledger.trial():
            self._ledger.remove(seat.origin)
            return ~self._ledger.feasible(shape)

    def _while_terminating(self, seat: Seat, shape: PodShape, row: int) -> Fits | NoFit | Obstacle | None:
        """None when a quota keeps the replacement from being made that early."""
        pod = seat.origin
        with self._ledger.trial():
            self._ledger.remove(pod)
            leaving = replace(pod, metadata=replace(pod.metadata, deletion_timestamp=_ANY_MOMENT))
            self._ledger.add(leaving, self._board.nodes.names[row])
            return None if self._over_quota(shape) else self._fit(shape, seat)

    def _once_gone(self, seat: Seat, shape: PodShape, row: int, *, contested: bool) -> list[Fits | NoFit | Obstacle]:
        """`contested`: the replacement comes late, so pods that are Pending already may get the room first."""
        with self._board.trial():
            self._board.reseat(seat, None, None)
            if refused := self._over_quota(shape):
                return [refused]
            verdicts = [self._fit(shape, seat)]
            if contested and isinstance(verdicts[0], Fits) and (rivals := self._admit_waiting()):
                verdicts.append(self._fit(shape, seat))
                if isinstance(verdicts[1], NoFit):
                    return [Obstacle(Ground.NO_FIT, f"the Pending pod {rivals[0].ref} may take the room that it needs")]
            if neighbours := self._board.leaving.get(row):
                for pod in neighbours:
                    self._ledger.remove(pod)
                verdicts.append(self._fit(shape, seat))
            return verdicts

    def _admit_waiting(self) -> list[Pod]:
        admitted = []
        for seat, rows in waiting_seats(self._board):
            self._board.reseat(seat, seat.pod, int(rows[0]))
            admitted.append(seat.origin)
        return admitted

    def _of_daemon(self, seat: Seat, replacement: Pod, row: int, screen: Screen) -> Outcome | Obstacle:
        """Its controller makes a new pod for the same node, unless the node no longer qualifies."""
        shape = self._ledger.shape(replacement)
        repelled = self._board.nodes.untolerated(shape.spec.tolerations, REPELLING)
        if not wanted_nodes(self._ledger.view(shape), shape)[row] or (repelled is not None and repelled[row]):
            return Outcome(Landing.NOT_NEEDED, None, _NOWHERE)
        node, rows = self._board.nodes.names[row], np.array([row], np.intp)
        if unwanted := screen(replacement, rows):
            return unwanted
        pinned = self._ledger.shape(replace(replacement, spec=replace(replacement.spec, node_name=node)))
        for verdict in self._once_gone(seat, pinned, row, contested=True):
            if isinstance(verdict, Obstacle):
                return verdict
            if isinstance(verdict, NoFit):
                return Obstacle(Ground.NO_FIT, f"its replacement won't fit on {node}: {verdict.rejected[node][0]}")
        return Outcome(Landing.NOT_NEEDED, replacement, rows)

    def _fit(self, shape: PodShape, seat: Seat) -> Fits | NoFit | Obstacle:
        verdict = self._ledger.fit(shape)
        if isinstance(verdict, Unknown):
            return Obstacle(Ground.UNKNOWN, f"where it would land is not known: {verdict.reason}")
        if isinstance(verdict, NoFit) and (node := self._preempts_on(shape, verdict, seat)):
            return Obstacle(Ground.NO_FIT, f"its replacement would find no room, and may preempt pods on {node}")
        return verdict

    def _preempts_on(self, shape: PodShape, verdict: NoFit, own: Seat) -> str | None:
        if shape.priority <= self._board.lowest_priority or shape.node_name:
            return None
        for tried, (node, victims) in enumerate(self._victims(shape, verdict, own)):
            with self._ledger.trial():
                for victim in victims:
                    self._ledger.remove(victim)
                if tried >= _PREEMPTIONS_TRIED or isinstance(self._ledger.fit(shape), Fits):
                    return node
        return None

    def _victims(self, shape: PodShape, verdict: NoFit, own: Seat) -> Iterator[tuple[str, list[Pod]]]:
        for node, reasons in verdict.rejected.items():
            if all(reason.cause in CAUSED_BY_PODS for reason in reasons):
                pods = (seat.origin for seat in self._board.residents(self._board.nodes.rows[node]) if seat is not own)
                if lower := [pod for pod in pods if (pod.spec.priority or 0) < shape.priority]:
                    yield node, lower

    def _refused_for_good(self, replacement: Pod) -> Obstacle | None:
        snapshot = self._board.snapshot
        for judge in (missing_classes, limit_violations, quota_omissions):
            for cause in judge(replacement, snapshot):
                return Obstacle(Ground.NOT_ADMITTED, f"its replacement would be refused: {cause}")
        return None

    def _over_quota(self, shape: PodShape) -> Obstacle | None:
        if not self._board.snapshot.in_namespace(ResourceQuota, shape.namespace):
            return None
        for charge in self._ledger.quota_charges(shape):
            if not charge.room:
                return Obstacle(Ground.NOT_ADMITTED, f"its replacement would be refused: without it, {charge}")
        return None

    def _without_room(self, replacement: Pod, shape: PodShape, verdict: NoFit) -> Outcome | Obstacle:
        if self._allow_pending and not self._tied_to_a_node(shape):
            return Outcome(Landing.NEEDS_NEW_NODE, replacement, _NOWHERE)
        return Obstacle(Ground.NO_FIT, partial(self._why_nowhere, shape, verdict))

    def _tied_to_a_node(self, shape: PodShape) -> bool:
        """Whether it, or one of its volumes, names its hosts, so that no new node would take it."""
        claims = self._ledger.view(shape).claims.mounts(shape).claims
        selectors = [claim.volume.spec.node_affinity.required for claim in claims if claim.volume]
        return bool(shape.node_name or HOSTNAME in shape.spec.node_selector) or any(
            all(
                any(
                    requirement.operator == "In" and requirement.key in (HOSTNAME, "metadata.name")
                    for requirement in (*term.match_expressions, *term.match_fields)
                )
                for term in selector.node_selector_terms
            )
            for selector in (shape.spec.affinity.node_affinity.required, *selectors)
            if selector
        )

    def _why_nowhere(self, shape: PodShape, verdict: NoFit) -> str:
        """In a large cluster, one explanation serves all replicas."""
        if shape not in self._explained or self._board.nodes.size <= ALWAYS_SCORED:
            counts = Counter(each for reasons in verdict.rejected.values() for each in {r.summary for r in reasons})
            ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
            causes = some_of(f"{summary} ({count_of(count, 'node')})" for summary, count in ranked)
            self._explained[shape] = f"its replacement fits on no node: {causes}"
        return self._explained[shape]
