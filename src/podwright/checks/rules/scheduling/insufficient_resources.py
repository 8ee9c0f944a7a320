from collections import Counter
from collections.abc import Iterator, Sequence

from podwright.checks.context import Context, per_key
from podwright.checks.effects import Awaited, Effect
from podwright.checks.evidence.kinds import PLACEMENT_KINDS
from podwright.checks.evidence.scheduling.holders import owners_by_pod
from podwright.checks.evidence.scheduling.pending import Account, PlacementObstacle, place_verdicts
from podwright.checks.fixes import patch_container, set_resource
from podwright.checks.rule import Stage, Verdict, rule
from podwright.model.objects.meta import Ref
from podwright.model.objects.nodes import Node
from podwright.model.objects.quantity import format_amount
from podwright.model.words import some_of
from podwright.model.workload import Workload
from podwright.placement.reasons import RejectionReason
from podwright.placement.requests import container_requests, is_extended, pod_requests
from podwright.placement.verdicts import Rejected
from podwright.results.findings import Fix


@rule("insufficient-resources", Stage.PLACE, reads=PLACEMENT_KINDS, symptom=Effect.NOT_SCHEDULED)
def insufficient_resources(workload: Workload, context: Context) -> Iterator[Verdict]:
    """No node that the pod may use has enough CPU, memory or another resource left unrequested.

    The scheduler counts requests, not usage, so an idle node can be full. A pod's request includes its largest init
    container, its sidecars, its runtime's overhead and any LimitRange default, and a limit without a request counts as
    one. The rule also warns when an autoscaler's `maxReplicas` can't fit; that is a note where nodes are added on
    demand. What a node autoscaler says against a new node is quoted. A pod that lacks a GPU or another device is listed
    under the device plugin, if that fails on a node that it may use.

    Fix: the finding names the node that comes closest, and the request that would fit there.
    """
    return place_verdicts("insufficient-resources", workload, context, _describe)


def _closest(nodes: Rejected) -> tuple[str, Sequence[RejectionReason], int]:
    """With its reasons, and the most that any node has of the first resource that it lacks."""
    node, short = min(nodes.items(), key=lambda entry: sum(1 - r.free / r.needed for r in entry[1]))
    return (
        node,
        short,
        max(r.allocatable for reasons in nodes.values() for r in reasons if r.resource == short[0].resource),
    )


def _describe(obstacle: PlacementObstacle) -> Account:
    node, short, largest = _closest(obstacle.nodes)
    needs = some_of(f"{_amount(reason, reason.needed)} {reason.resource}" for reason in short)
    if not largest:
        cause = f"it requests {needs}, and no node that it may use offers {short[0].resource}"
    elif short[0].needed > largest:
        cause = f"it requests {needs}, more than the {_amount(short[0], largest)} that a whole node has"
    else:
        cause = f"it requests {needs}, and no node that it may use has that much unrequested"
    closest = f"Closest is {node}: {'; '.join(reason.text for reason in short)}."
    holder = _largest_holder(obstacle, node, short[0]) if short[0].needed <= short[0].allocatable else None
    evidence = (closest, holder, _parts(obstacle, short[0].resource))
    return Account(
        cause,
        _fix(obstacle, node, short),
        evidence,
        "/containers/0/resources",
        _plugins_down(obstacle, short[0].resource),
    )


def _plugins_down(obstacle: PlacementObstacle, resource: str) -> tuple[Awaited, ...]:
    """The device plugins that fail on a node that the pod may use."""
    broken = _failing_plugins(resource, obstacle.context) if is_extended(resource) else {}
    usable = obstacle.groups.members(list(obstacle.nodes)) if broken else ()
    return tuple(dict.fromkeys(Awaited(broken[node]) for node in usable if node in broken))


@per_key
def _failing_plugins(resource: str, context: Context) -> dict[str, Ref]:
    """By each node that offers none of it. A plugin mounts the kubelet's folder for them, and has its vendor's name."""
    vendor, found = resource.partition(".")[0], {}
    for plugin in (each for each in context.judged if each.is_per_node):
        mounts = any(volume.host_path and "device-plugins" in volume.host_path.path for volume in plugin.spec.volumes)
        if mounts and any(vendor in name for name in (plugin.ref.name, *(c.image for c in plugin.spec.containers))):
            for pod in (pod for pod in plugin.active_pods if not pod.ready):
                node = context.snapshot.get(Node, "", pod.spec.node_name)
                if node and not node.allocatable.get(resource):
                    found[node.name] = plugin.ref
    return found


def _largest_holder(obstacle: PlacementObstacle, node: str, reason: RejectionReason) -> str | None:
    held: Counter[Ref] = Counter()
    for pod in obstacle.context.snapshot.pods_on(node):
        held[owners_by_pod(obstacle.context)[pod.ref]] += pod_requests(pod.spec).get(reason.resource, 0)
    for owner, amount in (+held).most_common(1):
        return f"The most there, {_amount(reason, amount)}, is requested by {owner}."
    return None


def _amount(reason: RejectionReason, amount: int) -> str:
    return format_amount(reason.resource, amount)


def _parts(obstacle: PlacementObstacle, resource: str) -> str:
    """Where the request comes from, which the template alone may not show."""
    spec, parts = obstacle.pod.spec, []
    for container in spec.all_containers:
        asked = (container.resources.limits | container.resources.requests).get(resource)
        own = obstacle.workload.spec.container(container.name)
        kind = "init container " if container in spec.init_containers and container not in spec.sidecars else ""
        if own is None:
            origin = " (injected)"
        elif resource in own.resources.requests:
            origin = ""
        else:
            origin = " (from its limit)" if resource in own.resources.limits else " (a LimitRange's default)"
        parts += [f"{asked} for {kind}{container.name}{origin}"] if asked else []
    for name, amounts in (("the pod as a whole", spec.resources.requests), ("the runtime's overhead", spec.overhead)):
        parts += [f"{amounts[resource]} for {name}"] if resource in amounts else []
    return f"Its {resource} requests: {some_of(parts, 8)}."


def _fix(obstacle: PlacementObstacle, node: str, short: Sequence[RejectionReason]) -> Fix:
    workload, reason = obstacle.workload, short[0]
    if not reason.allocatable and is_extended(reason.resource):
        return Fix(f"Add a node with {reason.resource}, or repair the device plugin that advertises it.")
    lacking = some_of(f"{_amount(r, r.needed - r.free)} {r.resource}" for r in short)
    otherwise = (
        "add a larger node" if reason.needed > reason.allocatable else f"free {lacking} on {node}, or add a node"
    )
    if not workload.spec.containers or any(r.free <= 0 or is_extended(r.resource) for r in short):
        return Fix(f"{otherwise[0].upper()}{otherwise[1:]}.")
    fitting = some_of(f"{_amount(r, r.free)} {r.resource}" for r in short)
    summary = f"If the pod can do with it, request {fitting}, which fits on {node}. Otherwise {otherwise}."
    container = max(workload.spec.all_containers, key=lambda c: container_requests(c).get(reason.resource, 0))
    own = container_requests(container).get(reason.resource, 0)
    left = own - (reason.needed - reason.free)
    plain = pod_requests(workload.spec).get(reason.resource) == reason.needed and not workload.spec.init_containers
    if len(short) > 1 or left <= 0 or not plain or workload.spec.resources.requests:
        return Fix(summary)
    patch = set_resource(container, "requests", reason.resource, _amount(reason, left))
    return patch_container(workload, container, summary, patch)
