"""Each node's utilisation, for a plan's before and after."""

from collections.abc import Iterable

from podwright.model.descheduling.arguments import METRIC_RESOURCE, NodeUtilization
from podwright.model.descheduling.policy import Policy
from podwright.rebalance.load import Load, Loads

Percentages = list[dict[str, float]]
"""By node, then by resource."""


def requested_percentages(loads: Loads, policy: Policy) -> Percentages:
    """CPU, memory and pods, and whatever else the policy has a threshold for."""
    strategies = (each for profile in policy.profiles for each in profile.strategies)
    named = [r for each in strategies if isinstance(each, NodeUtilization) for r in each.thresholds]
    return _percentages(loads.requested, [r for r in ("cpu", "memory", "pods", *named) if r != METRIC_RESOURCE])


def used_percentages(loads: Loads) -> Percentages:
    """From the metrics API, and from the first Prometheus query."""
    measures: list[tuple[Load, list[str]]] = [(load, [METRIC_RESOURCE]) for load in list(loads.queries.values())[:1]]
    if loads.metrics:
        measures.insert(0, (loads.metrics, ["cpu", "memory"]))
    found: Percentages = [{} for _ in loads.requested.known]
    for load, resources in measures:
        for known, more in zip(found, _percentages(load, resources), strict=True):
            known.update(more)
    return found


def _percentages(load: Load, resources: Iterable[str]) -> Percentages:
    columns = {resource: load.percent(resource).round(1).tolist() for resource in resources}
    return [{r: column[row] for r, column in columns.items() if known} for row, known in enumerate(load.known.tolist())]
