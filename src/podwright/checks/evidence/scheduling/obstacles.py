"""Picks, from every node's reasons against a pod, those that are its cause."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING

from podwright.checks.evidence.nodes.control_plane import OLD_ROLE_KEY, ROLE_KEYS
from podwright.model.words import count_of
from podwright.placement.reasons import RejectionCause, RejectionReason
from podwright.placement.verdicts import Rejected

if TYPE_CHECKING:
    from podwright.placement.node_groups import NodeGroups

RULE_OF = {
    RejectionCause.NODE_NAME: "node-affinity-unsatisfied",
    RejectionCause.NODE_AFFINITY: "node-affinity-unsatisfied",
    RejectionCause.UNSCHEDULABLE: "untolerated-taint",
    RejectionCause.TAINT: "untolerated-taint",
    RejectionCause.RESOURCE: "insufficient-resources",
    RejectionCause.POD_LIMIT: "node-pod-limit",
    RejectionCause.HOST_PORT: "host-port-conflict",
    RejectionCause.TOPOLOGY_SPREAD: "topology-spread-unsatisfied",
    RejectionCause.POD_AFFINITY: "pod-affinity-unsatisfied",
    RejectionCause.POD_ANTI_AFFINITY: "pod-affinity-unsatisfied",
    RejectionCause.EXISTING_ANTI_AFFINITY: "pod-affinity-unsatisfied",
    RejectionCause.DISK_CONFLICT: "volume-unschedulable",
    RejectionCause.READ_WRITE_ONCE_POD: "volume-unschedulable",
    RejectionCause.ATTACH_LIMIT: "volume-unschedulable",
    RejectionCause.VOLUME_MISSING: "volume-unschedulable",
    RejectionCause.VOLUME_UNBOUND: "volume-unschedulable",
    RejectionCause.VOLUME_AFFINITY: "volume-unschedulable",
    RejectionCause.VOLUME_ZONE: "volume-unschedulable",
}
_WANTED = {RejectionCause.NODE_NAME, RejectionCause.NODE_AFFINITY}
_VOLUME_REACH = {
    RejectionCause.VOLUME_MISSING,
    RejectionCause.VOLUME_UNBOUND,
    RejectionCause.VOLUME_AFFINITY,
    RejectionCause.VOLUME_ZONE,
}
_CLOSED = {RejectionCause.UNSCHEDULABLE, RejectionCause.TAINT}
_NODE_NAMES = ("kubernetes.io/hostname", "metadata.name")


def blame(groups: "NodeGroups", control_plane: Collection[str]) -> dict[str, Rejected]:
    """Rule id to the groups of nodes on which that obstacle is the one to clear.

    A node that the pod doesn't select, or that is set aside by a taint, is usually so on purpose. So the search
    narrows to the nodes that are meant, and then takes those with the fewest obstacles.
    """
    rejected, nearest = _without_control_plane(groups.rejected, control_plane), partial(_nearest, groups)
    meant = _without(rejected, _WANTED)
    if not meant:
        return nearest(rejected, _WANTED)
    reachable = _without(meant, _VOLUME_REACH)
    if not reachable:
        return nearest(meant, _VOLUME_REACH)
    found = nearest(_with_only(meant, _VOLUME_REACH), _VOLUME_REACH)
    # The volume's own nodes would take the pod if they were uncordoned, so where the volume is, is no fault.
    if _with_only(reachable, {RejectionCause.UNSCHEDULABLE}) == reachable:
        found = {}
    opened = _without(reachable, _CLOSED)
    but_for_taint = {
        node: reasons
        for node, reasons in _with_only(reachable, _CLOSED).items()
        if not any(map(_is_role_taint, reasons))
    }
    # When only tainted nodes could ever hold the pod, as with GPUs, those are the nodes that it is meant for.
    if not opened or (but_for_taint and all(map(_too_small, opened.values()))):
        return nearest(but_for_taint or reachable, _CLOSED) | found
    return nearest(opened, set(RejectionCause)) | found


def nodes_by_reason(groups: "NodeGroups", among: Rejected) -> list[str]:
    """The table of nodes, one line for each combination of obstacles."""
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for node, reasons in among.items():
        alike[tuple({reason.summary: None for reason in reasons})].append(node)
    rows = sorted(alike.items(), key=lambda row: (len(row[0]), -groups.count(row[1])))
    lines = [
        f"{count_of(groups.count(nodes), 'node')} ({groups.some_of(nodes)}): {'; '.join(summaries)}"
        for summaries, nodes in rows[:8]
    ]
    rest = sum(groups.count(nodes) for _, nodes in rows[8:])
    return [*lines, *([f"{count_of(rest, 'more node')} with other combinations"] if rest else [])]


def _without_control_plane(rejected: Rejected, control_plane: Collection[str]) -> Rejected:
    """Its nodes are tainted or cordoned for good, so they count only for a pod that asks for them by role or name."""
    closed = {node for node in control_plane if any(r.cause in _CLOSED for r in rejected.get(node, ()))}
    others = {node: reasons for node, reasons in rejected.items() if node not in closed} if closed else rejected
    asks_for_them = _without({node: rejected[node] for node in closed}, _WANTED) and all(
        any(map(_picks_nodes, reasons)) for reasons in others.values()
    )
    return rejected if asks_for_them or not others else others


def _picks_nodes(reason: RejectionReason) -> bool:
    return reason.cause is RejectionCause.NODE_NAME or any(
        each.operator in ("In", "Exists") and each.key in (*ROLE_KEYS, OLD_ROLE_KEY, *_NODE_NAMES)
        for each in reason.requirements
    )


def _with_only(rejected: Rejected, causes: set[RejectionCause]) -> Rejected:
    return _without(rejected, set(RejectionCause) - causes)


def _without(rejected: Rejected, causes: set[RejectionCause]) -> Rejected:
    barred = {node for node, reasons in rejected.items() for reason in reasons if reason.cause in causes}
    return {node: reasons for node, reasons in rejected.items() if node not in barred} if barred else rejected


def _is_role_taint(reason: RejectionReason) -> bool:
    return reason.taint is not None and "node-role.kubernetes.io/" in reason.taint.key


def _too_small(reasons: Sequence[RejectionReason]) -> bool:
    return any(reason.cause is RejectionCause.RESOURCE and reason.needed > reason.allocatable for reason in reasons)


def _nearest(groups: "NodeGroups", rejected: Rejected, causes: set[RejectionCause]) -> dict[str, Rejected]:
    """The two commonest rules, among the nodes that have the fewest against them."""

    def distance(reasons: Sequence[RejectionReason]) -> tuple[int, bool]:
        if len(reasons) == 1 and not reasons[0].taint:
            return 1, False
        control_plane = any(map(_is_role_taint, reasons))
        return len({RULE_OF[reason.cause] for reason in reasons}) + control_plane, control_plane

    distances = list(map(distance, rejected.values()))
    fewest = min(distances, default=None)
    found: dict[str, dict[str, list[RejectionReason]]] = defaultdict(lambda: defaultdict(list))
    for (node, reasons), away in zip(rejected.items(), distances, strict=True):
        for reason in reasons if away == fewest else ():
            if reason.cause in causes:
                found[RULE_OF[reason.cause]][node].append(reason)
    counts = Counter({rule: groups.count(nodes) for rule, nodes in found.items()})
    return {rule: found[rule] for rule, _ in counts.most_common(2)}
