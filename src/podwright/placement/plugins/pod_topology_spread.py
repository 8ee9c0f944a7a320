"""PodTopologySpread: keeps the number of a workload's pods level across zones, hosts or other domains."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from podwright.placement.node_table import HOSTNAME, Column, Mask, Rows, Topology
from podwright.placement.occupancy import Selected
from podwright.placement.plugins.node_affinity import wanted_nodes
from podwright.placement.plugins.taint_toleration import REPELLING
from podwright.placement.reasons import Cause, Reason
from podwright.placement.shape import PodShape
from podwright.placement.spread_rules import SpreadRule
from podwright.placement.state import MAX_SCORE, Rejection, State


@dataclass(frozen=True)
class Levels:
    """Where one hard constraint stands."""

    rule: SpreadRule
    topology: Topology
    counts: Column
    """By domain."""
    eligible: Mask
    """The domains that count towards the minimum."""

    @property
    def too_few_domains(self) -> bool:
        return int(np.count_nonzero(self.eligible)) < (self.rule.constraint.min_domains or 1)

    @property
    def minimum(self) -> int:
        return 0 if self.too_few_domains else int(self.counts[self.eligible].min())

    @property
    def rises(self) -> bool:
        """Whether placing the pod adds to the counts."""
        return self.rule.selects_itself and bool(self.rule.selector.requirements)


def levels(state: State, shape: PodShape) -> Iterator[Levels]:
    rules = state.spread.of(shape).hard
    labelled = _labelled(state, rules)
    for rule in rules:
        topology = state.nodes.topology(rule.constraint.topology_key)
        included = _included(state, shape, rule, labelled)
        yield Levels(rule, topology, topology.totals(_peers(state, rule) * included), topology.totals(included) > 0)


def reject(state: State, shape: PodShape) -> Iterator[Rejection]:
    for level in levels(state, shape):
        topology, rule, minimum = level.topology, level.rule, level.minimum
        too_full = level.counts > rule.constraint.max_skew + minimum - rule.selects_itself
        too_full[-1] = False
        yield Rejection(~topology.labelled, partial(_unlabelled, rule))
        yield Rejection(too_full.take(topology.domains), partial(_skewed, level, minimum), lifts=level.rises)


def score(state: State, shape: PodShape, rows: Rows) -> Column | int:
    spread = state.spread.of(shape)
    if not spread.soft:
        return 0
    # The built-in constraints also serve nodes that have no zone. Others give such a node no points.
    labelled = state.nodes.everywhere if spread.built_in else _labelled(state, spread.soft)
    scored = labelled.take(rows)
    kept = rows if scored.all() else rows[scored]
    if not len(kept):
        return 0
    crowding = np.zeros(len(kept))
    for rule in spread.soft:
        topology = state.nodes.topology(rule.constraint.topology_key)
        if rule.constraint.topology_key == HOSTNAME:
            counts, size = _peers(state, rule).take(kept), len(kept)
        else:
            domains = topology.domains.take(kept)
            counts = topology.totals(_peers(state, rule) * _included(state, shape, rule, labelled)).take(domains)
            size = int(np.count_nonzero(np.bincount(domains)))
        crowding += (counts * math.log(size + 2) + (rule.constraint.max_skew - 1)) * topology.labelled.take(kept)
    crowding = np.floor(crowding + 0.5)
    most, least = float(crowding.max()), float(crowding.min())
    points = np.floor(MAX_SCORE * (most + least - crowding) / most) if most else crowding + MAX_SCORE
    if kept is rows:
        return points
    padded = np.zeros(len(rows))
    padded[scored] = points
    return padded


def _peers(state: State, rule: SpreadRule) -> Column:
    if rule.selector.requirements != ():
        return state.pods.tally(Selected((rule.selector,), skip_terminating=True))
    # With an empty selector the scheduler counts no placed pod, though it does count nominated ones.
    counts = np.zeros(state.nodes.size)
    for nominee, row in state.nominees:
        counts[row] += nominee.namespace in rule.selector.namespaces
    return counts


def _labelled(state: State, rules: Sequence[SpreadRule]) -> Mask:
    """A node that lacks the key of one constraint counts for none of them."""
    found = state.nodes.everywhere
    for rule in rules:
        found = found & state.nodes.topology(rule.constraint.topology_key).labelled
    return found


def _included(state: State, shape: PodShape, rule: SpreadRule, labelled: Mask) -> Mask:
    found = labelled
    if rule.constraint.node_affinity_policy != "Ignore":
        found = found & wanted_nodes(state, shape)
    if rule.constraint.node_taints_policy == "Honor":
        untolerated = state.nodes.untolerated(shape.spec.tolerations, REPELLING)
        found = found if untolerated is None else found & (untolerated == 0)
    return found


def _unlabelled(rule: SpreadRule, _: int) -> list[Reason]:
    key, max_skew = rule.constraint.topology_key, rule.constraint.max_skew
    summary, text = f"no label {key} to spread over", f"the pod spreads over {key}, and the node lacks that label"
    return [
        Reason(Cause.TOPOLOGY_SPREAD, summary, text, topology_key=key, selector=str(rule.selector), max_skew=max_skew)
    ]


def _skewed(level: Levels, minimum: int, row: int) -> list[Reason]:
    constraint, domain = level.rule.constraint, level.topology.value(row)
    key, selector = constraint.topology_key, str(level.rule.selector)
    count = int(level.counts[level.topology.domains[row]])
    skew = count + level.rule.selects_itself - minimum
    if level.too_few_domains:
        number = np.count_nonzero(level.eligible)
        baseline = f"the minimum counts as 0 with {number} of minDomains {constraint.min_domains or 1}"
    else:
        emptiest = level.topology.values[int(np.argmax(level.eligible & (level.counts == minimum)))]
        baseline = f"{emptiest} has {minimum}"
    text = (
        f"{key}={domain} has {count} matching {selector} and {baseline}, "
        f"so the skew would be {skew}, above maxSkew {constraint.max_skew}"
    )
    return [
        Reason(
            Cause.TOPOLOGY_SPREAD,
            f"skew over {key} above {constraint.max_skew}",
            text,
            topology_key=key,
            domain=domain,
            selector=selector,
            skew=skew,
            max_skew=constraint.max_skew,
        )
    ]
