import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from podwright.checks.context import Context
from podwright.checks.effects import Effect
from podwright.checks.evidence.failures import failures
from podwright.checks.evidence.nodes.victims import Victims, node_ref, these_pods, under_node
from podwright.checks.evidence.quotes import clip, last_words
from podwright.checks.fixes import kubectl
from podwright.checks.health.nodes import dead_nodes
from podwright.checks.health.workloads import workload_health
from podwright.checks.rule import RESTARTS, Problem, Stage, error, input_rule, warning
from podwright.model.objects.events import Event
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import Pod
from podwright.model.workload import Workload
from podwright.results.findings import Fix


class _Impairment(Struct, frozen=True):
    what: str
    signs: tuple[str, ...]
    """The types of the node's conditions, and the reasons of its Events."""
    harm: str
    """A pattern for what is said of a pod that suffers from it."""
    remedy: str
    in_logs: bool = False
    """Whether a container's own log counts. A full or read-only disk there is more often its own volume."""
    harms_unseen: bool = False


_IMPAIRMENTS = (
    _Impairment(
        "has a read-only file system",
        ("ReadonlyFilesystem",),
        r"read-only file system|input/output error",
        "Move its pods away, then check its disk or replace the machine.",
    ),
    _Impairment(
        "has a full disk",
        ("DiskPressure", "FreeDiskSpaceFailed", "ImageGCFailed"),
        r"no space left",
        "Keep new pods away. Then free space on it (images, logs, hostPath data), or give it a larger disk.",
    ),
    _Impairment(
        "is out of process ids",
        ("PIDPressure",),
        r"create (?:new )?(?:OS|native) thread|start new thread|can(?:not|'t) fork|resource temporarily unavailable",
        "Keep new pods away. Then find the pod that leaks processes or threads, and set the kubelet's podPidsLimit.",
        in_logs=True,
    ),
    _Impairment(
        "has a hung kernel task or container runtime",
        ("KernelDeadlock", "ContainerRuntimeUnhealthy"),
        r"deadline exceeded|timed out|failed to reserve",
        "Move its pods away, and restart the machine.",
    ),
    _Impairment(
        "has no pod network",
        ("NetworkUnavailable",),
        r"i/o timeout|timed out|no route to host|network is unreachable",
        "Look at the CNI's pod there, or at the cloud's routes for the node. Move its pods away meanwhile.",
        in_logs=True,
    ),
    _Impairment(
        "is running out of conntrack entries",
        ("ConntrackFull",),
        r"i/o timeout|deadline exceeded|timed out",
        "Keep new pods away. Then find the pod that opens so many connections, or raise nf_conntrack_max.",
        in_logs=True,
        harms_unseen=True,
    ),
)
_REPEATS = 3
_LATELY = 600
_EXPLAINS = RESTARTS | Effect.PROBE_FAILS | Effect.SLOW_START | Effect.PRESSURE | Effect.DROPPED


@input_rule("node-impaired", Stage.START, reads=(Event, Node), symptom=Effect.PRESSURE)
def node_impaired(context: Context) -> Iterator[Problem]:
    """A Ready node reports a fault of its disk, kernel or network, and pods there fail as that fault makes them.

    The kubelet or node-problem-detector must report a read-only or full disk, no process ids, a deadlock, an unhealthy
    runtime, no pod network or a full conntrack table, by a condition or by Events that keep coming. A workload is
    listed under the node if its Events, status or log show the matching error, and all its unready pods are on such
    nodes. A full conntrack table is a warning even while every pod is Ready, since the kernel then drops new
    connections.

    Fix: cordon the node, and repair or replace it.
    """
    nodes = (node for node in context.snapshot.all(Node) if node.name not in dead_nodes(context))
    impaired = {node.name: reported for node in nodes if (reported := dict(_reported(node, context)))}
    victims: dict[tuple[str, _Impairment], Victims] = defaultdict(dict)
    quotes: dict[tuple[str, _Impairment], str] = {}
    for workload in context.judged if impaired else ():
        unready = workload_health(workload, context).unready
        pods = unready.pods if unready else ()
        if all(pod.spec.node_name in impaired for pod in pods):
            for pod in pods:
                for impairment in impaired[pod.spec.node_name]:
                    if said := _harm_to(pod, workload, impairment, context):
                        victims[pod.spec.node_name, impairment].setdefault(workload, []).append(pod)
                        quotes.setdefault((pod.spec.node_name, impairment), f"Pod {pod.name}: {clip(said)}")
    for node, reported in impaired.items():
        for impairment, sign in reported.items():
            if (harmed := victims[node, impairment]) or impairment.harms_unseen:
                yield (error if harmed else warning)(
                    f"{node} is Ready, but {impairment.what}.",
                    [sign, quotes.get((node, impairment))],
                    Fix(impairment.remedy, command=kubectl("", "cordon", node)),
                    explains=Effect.PRESSURE | Effect.UNREACHABLE,
                    object=node_ref(node),
                    key=impairment.signs[0],
                    ongoing=True,
                )
            for workload, there in harmed.items():
                summary = f"{these_pods(there)} can't work on {node}, which {impairment.what}."
                yield under_node(node, workload, summary, _EXPLAINS, Effect.PRESSURE)


def _reported(node: Node, context: Context) -> Iterator[tuple[_Impairment, str]]:
    events = (each for each in context.snapshot.events_about(node) if each.type == "Warning")
    said = {e.reason: e.message for e in events if e.count >= _REPEATS and context.is_recent(e, _LATELY)}
    said |= {each.type: each.message for each in node.status.conditions if each.holds}
    for impairment in _IMPAIRMENTS:
        if sign := next((sign for sign in impairment.signs if sign in said), None):
            yield impairment, ": ".join(filter(None, (sign, clip(said[sign]))))


def _harm_to(pod: Pod, workload: Workload, impairment: _Impairment, context: Context) -> str | None:
    said = [each.message for each in context.snapshot.events_about(pod) if each.type == "Warning"]
    said += (status.state.waiting.message for status in pod.status.all_containers if status.state.waiting)
    for failure in failures(workload, context):
        if failure.pod.spec.node_name == pod.spec.node_name:
            said += [failure.runtime_error, *(last_words(failure.log) if impairment.in_logs else ())]
    return next((text for text in said if re.search(impairment.harm, text, re.I)), None)
