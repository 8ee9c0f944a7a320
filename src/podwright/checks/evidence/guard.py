"""Whether `podwright guard` would start a workload's replacement before letting its pod be evicted."""

import contextlib
from datetime import datetime

from podwright.checks.context import Context, per_input, per_workload
from podwright.lifecycle.node_removal import has_node_autoscaler
from podwright.model.objects.nodes import Namespace, Node
from podwright.model.objects.records.eviction_request import ALIVE_ANNOTATION, WEBHOOK, request_on
from podwright.model.objects.records.move_record import is_moving
from podwright.model.objects.selectors import LabelSelector
from podwright.model.objects.traffic.webhooks import ValidatingWebhookConfiguration
from podwright.model.snapshot import Snapshot
from podwright.model.workload import Workload

_NAME_LABEL = "kubernetes.io/metadata.name"


@per_workload
def is_guarded(workload: Workload, context: Context) -> bool:
    """False wherever the input can't show it. Whether the replacement fits is left to the day."""
    snapshot = context.snapshot
    if not any(_selects(selector, workload.namespace, snapshot) for selector in _selectors(context)):
        return False
    from podwright.lifecycle.side_by_side import why_not_side_by_side

    pods, budgets = workload.ready_pods, context.budgets(workload)
    if not pods or len(budgets) > 1 or any(budget.spec.max_unavailable in (0, "0%") for budget in budgets):
        return False
    if workload.spec.node_name or "kubernetes.io/hostname" in workload.spec.node_selector:
        return False
    if any((request := request_on(pod)) and request.declined for pod in pods):
        return False
    return all(is_moving(pod) or not why_not_side_by_side(pod, workload, snapshot) for pod in pods) and (
        autoscaler_drains(context) or not snapshot.has(Node) or bool(_open_nodes(context) - {pods[0].spec.node_name})
    )


@per_input
def autoscaler_drains(context: Context) -> bool:
    return has_node_autoscaler(context.snapshot)


@per_input
def _selectors(context: Context) -> list[LabelSelector]:
    """Of the guards that run, and don't only observe."""
    configurations = context.snapshot.all(ValidatingWebhookConfiguration)
    alive = (each for each in configurations if _is_alive(each, context.snapshot))
    return [
        hook.namespace_selector or LabelSelector() for each in alive for hook in each.webhooks if hook.name == WEBHOOK
    ]


@per_input
def _open_nodes(context: Context) -> set[str]:
    nodes = (node for node in context.snapshot.all(Node) if not node.spec.unschedulable)
    return {
        node.name for node in nodes if all(t.key != "node-role.kubernetes.io/control-plane" for t in node.spec.taints)
    }


def _is_alive(configuration: ValidatingWebhookConfiguration, snapshot: Snapshot) -> bool:
    with contextlib.suppress(ValueError, TypeError):
        age = snapshot.age(datetime.fromisoformat(configuration.metadata.annotations.get(ALIVE_ANNOTATION, "")))
        return age is not None and age <= 0
    return False


def _selects(selector: LabelSelector, namespace: str, snapshot: Snapshot) -> bool:
    if found := snapshot.get(Namespace, "", namespace):
        return selector.matches({**found.labels, _NAME_LABEL: namespace})
    return all(each.key == _NAME_LABEL for each in selector.requirements) and selector.matches({_NAME_LABEL: namespace})
