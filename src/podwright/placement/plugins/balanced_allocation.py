"""NodeResourcesBalancedAllocation: prefers the node whose resources would be used to the same degree."""

import numpy as np

from podwright.placement.node_table import Column, Rows
from podwright.placement.plugins.node_resources_fit import is_scored
from podwright.placement.shape import PodShape
from podwright.placement.state import MAX_SCORE, State


def score(state: State, shape: PodShape, rows: Rows) -> Column | int:
    requests = {resource: shape.requests.get(resource, 0) for resource in state.profile.balanced_resources}
    if not any(requests.values()):
        return 0
    shares, counted = [], []
    for resource, request in requests.items():
        if is_scored(state, resource, request):
            allocatable = state.nodes.allocatable[resource].take(rows)
            used = np.minimum(state.pods.requested[resource].take(rows) + float(request), allocatable)
            shares.append(used / np.maximum(allocatable, 1))
            counted.append(allocatable > 0)
    if len(shares) < 2:
        return MAX_SCORE
    if len(shares) == 2:
        deviation = np.abs(shares[0] - shares[1]) / 2 * (counted[0] & counted[1])
    else:
        deviation = _deviation(np.array(shares), np.array(counted, np.float64))
    return np.floor((1 - deviation) * MAX_SCORE)


def _deviation(shares: Column, counted: Column) -> Column:
    """The standard deviation. For two values the scheduler halves their difference, which rounds differently."""
    number = np.maximum(counted.sum(axis=0), 1)
    spread = np.sqrt(((shares - shares.sum(axis=0) / number) ** 2 * counted).sum(axis=0) / number)
    lowest = np.where(counted > 0, shares, 1).min(axis=0)
    deviation: Column = np.where(number == 2, (shares.max(axis=0) - lowest) / 2, spread)
    return deviation
