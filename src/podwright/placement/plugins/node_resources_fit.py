"""NodeResourcesFit: requests must fit into what is left, and the score goes by how full the node would be."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise

import numpy as np

from podwright.model.quantity import format_amount
from podwright.placement.node_table import Column, Rows
from podwright.placement.profile import Profile
from podwright.placement.reasons import Cause, Reason
from podwright.placement.requests import is_extended
from podwright.placement.shape import PodShape
from podwright.placement.state import MAX_SCORE, Ceiling, Rejection, State

_ALWAYS_SCORED = ("cpu", "memory", "ephemeral-storage")


def reject(state: State, shape: PodShape) -> Iterator[Rejection]:
    for resource, needed, free in _needs(state, shape):
        yield Rejection(free < float(needed), partial(_explain, state, resource, needed, free))


def ceilings(state: State, shape: PodShape) -> Iterator[Ceiling]:
    for resource, needed, free in _needs(state, shape):
        yield Ceiling(resource, np.floor(np.maximum(free, 0) / float(needed)))


def score(state: State, shape: PodShape, rows: Rows) -> Column:
    profile = state.profile
    total, weights = np.zeros(len(rows)), np.zeros(len(rows))
    for resource, weight in profile.scored_resources:
        own = shape.demands.newcomer_requests.get(resource, 0)
        if not is_scored(state, resource, own):
            continue
        allocatable = state.nodes.allocatable[resource].take(rows)
        requested = state.pods.scoring_requested.get(resource, state.pods.requested[resource]).take(rows)
        counted = allocatable > 0
        points = _points(profile, np.minimum(requested + float(own), allocatable), allocatable)
        if profile.strategy == "RequestedToCapacityRatio":
            counted &= points > 0
            points *= counted
        total += points * weight
        weights += counted * float(weight)
    mean = total / np.maximum(weights, 1)
    return np.floor(mean + 0.5 if profile.strategy == "RequestedToCapacityRatio" else mean)


def is_scored(state: State, resource: str, request: int) -> bool:
    """An extended resource counts only for the pods that ask for it."""
    return resource in state.nodes.allocatable and resource != "pods" and (request > 0 or resource in _ALWAYS_SCORED)


def _points(profile: Profile, used: Column, allocatable: Column) -> Column:
    share = allocatable - used if profile.strategy == "LeastAllocated" else used
    percent: Column = np.floor(share * MAX_SCORE / np.maximum(allocatable, 1))
    if profile.strategy == "RequestedToCapacityRatio":
        return _curve(profile.ratio_shape).take(percent.astype(np.intp), mode="clip")
    return percent


@cache
def _curve(shape: tuple[tuple[int, int], ...]) -> Column:
    """The score for each whole percentage, on straight lines between the points, cut off as Go's division does."""
    points = [(utilisation, score * 10) for utilisation, score in shape]
    curve = np.full(101, float(points[-1][1]))
    curve[: points[0][0] + 1] = points[0][1]
    for (left, low), (right, high) in pairwise(points):
        curve[left : right + 1] = low + np.trunc((high - low) * np.arange(right - left + 1) / (right - left))
    return curve


def _needs(state: State, shape: PodShape) -> Iterator[tuple[str, int, Column]]:
    for resource, needed in (shape.requests | {"pods": 1}).items():
        if needed > 0 and not _ignored(state.profile, resource):
            free = state.nodes.allocatable.get(resource, state.nodes.zeros) - state.pods.requested[resource]
            yield resource, needed, free


def _ignored(profile: Profile, resource: str) -> bool:
    return is_extended(resource) and (
        resource in profile.ignored_resources or resource.partition("/")[0] in profile.ignored_resource_groups
    )


def _explain(state: State, resource: str, needed: int, free_by_node: Column, row: int) -> list[Reason]:
    allocatable = int(state.nodes.allocatable.get(resource, state.nodes.zeros)[row])
    free = int(free_by_node[row])
    if resource == "pods":
        cause, summary = Cause.POD_LIMIT, "too many pods"
        text = f"the node allows {allocatable} pods and has {allocatable - free}"
    else:
        cause, summary = Cause.RESOURCE, f"not enough {resource}"
        wanted, left, whole = (format_amount(resource, amount) for amount in (needed, max(free, 0), allocatable))
        has = f"{left} of {whole} free" if allocatable else "none"
        text = f"the pod requests {wanted} {resource}, and the node has {has}"
    return [Reason(cause, summary, text, resource=resource, needed=needed, free=free, allocatable=allocatable)]
