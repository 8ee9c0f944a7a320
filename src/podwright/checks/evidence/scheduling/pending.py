"""Pods that have no node, or won't get one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec import Struct, field

from podwright.checks.context import Context, per_input, per_workload
from podwright.checks.effects import Awaited, Effect
from podwright.checks.evidence.idling import holds_room
from podwright.checks.evidence.nodes.control_plane import control_plane_nodes
from podwright.checks.evidence.quotes import clip
from podwright.checks.evidence.scheduling.capacity import (
    added_pods,
    knows_all_nodes,
    ledger,
    may_lack_room,
    node_autoscaler,
)
from podwright.checks.evidence.scheduling.holders import owners_by_pod
from podwright.checks.evidence.scheduling.messages import stated_cause
from podwright.checks.evidence.scheduling.obstacles import RULE_OF, blame, nodes_by_reason
from podwright.checks.evidence.scheduling.preemption import preemption_for, preemption_words
from podwright.checks.evidence.unready import unready_for
from podwright.checks.health.nodes import node_health
from podwright.checks.rule import NOT_READY, Problem, Unjudged, Verdict
from podwright.model.objects.events import Event
from podwright.model.objects.meta import Ref
from podwright.model.objects.pods import Pod
from podwright.model.words import count_of, some_of
from podwright.model.workload import Workload
from podwright.placement.admission import next_pod
from podwright.placement.reasons import RejectionCause, RejectionReason
from podwright.placement.verdicts import NoFit, Preemption, Rejected, Unknown
from podwright.results.findings import Fix, Severity

if TYPE_CHECKING:
    from podwright.placement.node_groups import NodeGroups

_NODE_COMING = ("TriggeredScaleUp", "Nominated")
_NO_NODE_COMING = ("NotTriggerScaleUp", "FailedScaleUp")
_KARPENTER = "Failed to schedule pod, "

_NODE_BROKEN = tuple(
    f"node.kubernetes.io/{name}"
    for name in ("not-ready", "unreachable", "memory-pressure", "disk-pressure", "pid-pressure", "network-unavailable")
)
_MOST_SHAPES = 50
_MOST_ADDED = 3000


class Stuck(Struct, frozen=True):
    pod: Pod
    severity: Severity
    lead: str
    """The start of the summary, to which a rule adds the cause."""
    groups: "NodeGroups | None" = None
    rejected: Rejected = field(default_factory=dict)
    """Those of the groups that are worth showing."""
    blamed: dict[str, Rejected] = field(default_factory=dict)
    """By rule. A rule with no nodes is known from the scheduler's message alone."""
    evidence: tuple[str | None, ...] = ()
    stated: str = ""
    """The cause as the scheduler's message gives it."""


class PlacementObstacle(Struct, frozen=True):
    """What a Place rule has to put into words."""

    workload: Workload
    context: Context
    pod: Pod
    nodes: Rejected
    """The groups of nodes on which it is the obstacle to clear, each by its first, with its reasons of this rule."""
    groups: "NodeGroups"
    rejected: Rejected

    @property
    def first(self) -> tuple[str, RejectionReason]:
        node, reasons = next(iter(self.nodes.items()))
        return node, reasons[0]

    def strangers(self, reasons: Iterable[RejectionReason]) -> list[str]:
        """The other workloads whose pods the reasons name. A pod that is not in the input is a foreseen one of ours."""
        owners = (owners_by_pod(self.context).get(pod) for reason in reasons for pod in reason.pods)
        return sorted({str(owner) for owner in owners if owner not in (None, self.workload.ref)})


class Account(Struct, frozen=True):
    cause: str
    fix: Fix
    evidence: tuple[str | None, ...] = ()
    field: str = ""
    """From the pod's spec."""
    waits_on: tuple[Awaited, ...] = ()


def place_verdicts(
    rule_id: str,
    workload: Workload,
    context: Context,
    describe: Callable[[PlacementObstacle], Account],
    without_nodes: Callable[[Pod, Context], Account | None] | None = None,
) -> Iterator[Verdict]:
    """`without_nodes` may know the cause where only the scheduler's message says that it is this rule's."""
    for stuck in stuck_pods(workload, context):
        if rule_id not in stuck.blamed:
            continue
        if (nodes := stuck.blamed[rule_id]) and stuck.groups:
            account = describe(PlacementObstacle(workload, context, stuck.pod, nodes, stuck.groups, stuck.rejected))
        elif without_nodes and (known := without_nodes(stuck.pod, context)):
            account = known
        else:
            account = Account(
                stuck.stated, Fix("Check the live cluster, or a snapshot of it, for the smallest change.")
            )
            yield Unjudged("the cause is the scheduler's word; the objects in the input don't show it")
        table = nodes_by_reason(stuck.groups, stuck.rejected) if stuck.groups else []
        refusal, fix = _no_new_node(stuck.pod, context), account.fix
        if refusal and refusal.reason == "FailedScaleUp":
            fix = Fix("A new node would take it. Mend what the autoscaler reports, or give it another node group.")
        quote = f"The node autoscaler says: {clip(refusal.message, 360)}" if refusal else None
        evidence = [*account.evidence, *stuck.evidence, quote, *table]
        summary, path = f"{stuck.lead}: {account.cause}.", workload.spec_path + account.field
        waits_on = [*account.waits_on, *_broken_nodes_with_room(stuck, context)]
        yield Problem(stuck.severity, summary, evidence, fix, field=path, explains=NOT_READY, waits_on=waits_on)


def _broken_nodes_with_room(stuck: Stuck, context: Context) -> list[Awaited]:
    """Those that would take the pod, but for the taints that they got for being down or under pressure."""
    rejected = stuck.rejected.items()
    tainted = [node for node, reasons in rejected if all(r.taint and r.taint.key in _NODE_BROKEN for r in reasons)]
    if not tainted or not stuck.groups:
        return []
    return list(filter(None, map(_broken_nodes(context).get, stuck.groups.members(tainted))))


@per_input
def _broken_nodes(context: Context) -> dict[str, Awaited]:
    broken = (node for node, health in node_health(context).items() if health.ailments)
    return {node: Awaited(Ref("Node", "", node), Effect.UNREADY | Effect.PRESSURE) for node in broken}


@per_workload
def stuck_pods(workload: Workload, context: Context) -> list[Stuck]:
    waiting = [
        pod for pod in workload.active_pods if not pod.spec.node_name and pod.stored and not pod.spec.scheduling_gates
    ]
    if waiting and holds_room(workload):
        return []
    if not waiting:
        return list(_foreseen(workload, context))
    book = ledger(context) if knows_all_nodes(context) else None
    by_shape: dict[object, list[Pod]] = defaultdict(list)
    for pod in waiting:
        by_shape[book.shape(pod) if book else None].append(pod)
    found = []
    for pods in list(by_shape.values())[:_MOST_SHAPES]:
        pod = pods[0]
        verdict = book.refit(pod) if book else Unknown("the input lacks nodes")
        scheduled = pod.status.condition("PodScheduled")
        message = scheduled.message if scheduled and not scheduled.holds else ""
        relief = _relief(pod, context)
        severity = Severity.NOTE if relief else Severity.ERROR
        lead = f"Pod {pod.name} is Pending" + (f", like {len(waiting) - 1:,} more" if len(waiting) > 1 else "")
        control_plane = control_plane_nodes(context)
        if isinstance(verdict, NoFit) and (groups := verdict.groups(control_plane)).rejected:
            shown, said = _of_interest(groups.rejected, workload), (relief, preemption_words(pod, context))
            found.append(Stuck(pod, severity, lead, groups, shown, blame(groups, control_plane), said))
        elif (stated := stated_cause(message)) and not _may_be_stale(pod, verdict, context):
            unseen = (
                verdict.reason if isinstance(verdict, Unknown) else "it would fit beside the pods that are in the input"
            )
            evidence = (
                f"The scheduler says: {clip(message, 360)}",
                f"Not worked out from the objects: {unseen}.",
                relief,
            )
            found.append(Stuck(pod, severity, lead, None, {}, {RULE_OF[stated.cause]: {}}, evidence, stated.words))
    return found


def _may_be_stale(pod: Pod, verdict: object, context: Context) -> bool:
    """With every pod in view and room to be had, the scheduler's next attempt will place a young pod."""
    sees_room = not isinstance(verdict, Unknown) and context.snapshot.coverage.complete(Pod)
    return sees_room and unready_for(pod, context) < 60


def _relief(pod: Pod, context: Context) -> str | None:
    """What is already under way to give the pod a node."""
    if unready_for(pod, context) > 600:
        return None
    if pod.status.nominated_node_name:
        return f"The scheduler is making room on {pod.status.nominated_node_name} by preemption."
    answer = autoscaler_answer(pod, context)
    return f"A node is on its way: {clip(answer.message)}" if answer and answer.reason in _NODE_COMING else None


def autoscaler_answer(pod: Pod, context: Context) -> Event | None:
    """The last thing that a node autoscaler said about the pod."""
    events = reversed(context.snapshot.events_about(pod))
    return next((event for event in events if event.reason in (*_NODE_COMING, *_NO_NODE_COMING)), None)


def _no_new_node(pod: Pod, context: Context) -> Event | None:
    """After a failure, Cluster Autoscaler only says that it backs off. Karpenter uses the scheduler's reason."""
    events = [each for each in context.snapshot.events_about(pod) if context.is_recent(each)] if pod.stored else []
    said = [e for e in events if e.reason in (*_NODE_COMING, *_NO_NODE_COMING) or e.message.startswith(_KARPENTER)]
    if not said or said[-1].reason in _NODE_COMING:
        return None
    failed = [each for each in said if each.reason == "FailedScaleUp" and "backoff" in said[-1].message]
    return (failed or said)[-1]


def _of_interest(rejected: Rejected, workload: Workload) -> Rejected:
    """A daemon's pod is meant for one node, so that the others reject it is no news."""
    if not workload.is_per_node:
        return rejected
    own = {
        node: reasons
        for node, reasons in rejected.items()
        if all(r.cause is not RejectionCause.NODE_AFFINITY for r in reasons)
    }
    return own or rejected


def _foreseen(workload: Workload, context: Context) -> Iterator[Stuck]:
    """The replicas of a manifest that is checked beside a cluster's dump, and an autoscaler's maximum."""
    autoscalers = context.autoscalers(workload)
    now = 0 if workload.object is None or workload.object.stored else workload.replicas or 0
    most = max((now, *(hpa.spec.max_replicas for hpa in autoscalers)))
    if not most:
        return
    placed = sum(pod.stored for pod in workload.active_pods)
    book = ledger(context) if most > placed and knows_all_nodes(context) and not workload.spec.node_name else None
    if book is None or workload.is_per_node:
        return
    if not may_lack_room(book, next_pod(workload, context.snapshot), most - placed, context):
        return
    with book.trial():
        preemptions: list[Preemption] = []
        attempts = list(added_pods(book, workload, context, min(most - placed, _MOST_ADDED), preemptions))
        misfits = [(index, pod, verdict) for index, (pod, verdict) in enumerate(attempts) if isinstance(verdict, NoFit)]
        if not misfits:
            return
        stays_pending = len(misfits) > len(preemptions)
        index, pod, verdict = misfits[-1 if stays_pending else 0]
        groups, fitting = verdict.groups(control_plane_nodes(context)), placed + index
        if stays_pending:
            hope, why_not = hope_of_room(pod, context), preemption_words(pod, context)
        else:
            victims = some_of(str(each.first) for each in preemptions)
            hope, why_not = f"With priority {pod.spec.priority}, the rest get nodes by preempting {victims}.", None
    if fitting < now:
        severity, lead = Severity.ERROR, f"{fitting} of {count_of(now, 'pod')} will get a node, and the next won't"
    else:
        severity, lead = (
            Severity.WARNING,
            f"HPA {autoscalers[0].name} may scale to {most}, but pod {fitting + 1} won't fit",
        )
    blamed, said = blame(groups, control_plane_nodes(context)), tuple(dict.fromkeys((hope, why_not)))
    yield Stuck(pod, Severity.NOTE if hope else severity, lead, groups, groups.rejected, blamed, said)


def hope_of_room(pod: Pod, context: Context) -> str | None:
    """Why a pod that fits nowhere today may get a node all the same."""
    if autoscaler := node_autoscaler(context):
        return f"A node autoscaler may add nodes ({autoscaler})."
    return preemption_words(pod, context) if isinstance(preemption_for(pod, context), Preemption) else None
