"""Puts into words that pods are not Ready, for when no rule knows why."""

from collections.abc import Iterator

from podwright.checks.context import Context
from podwright.checks.effects import Awaited, Effect
from podwright.checks.evidence.calls import CALL_KINDS, suspected_backends, unanswered_services
from podwright.checks.evidence.unready import unready_for, why_unready
from podwright.checks.fixes import kubectl, kubectl_name
from podwright.checks.health.nodes import awaited_nodes, dead_nodes
from podwright.checks.health.state import Ailment
from podwright.checks.health.workloads import unseen_generation
from podwright.checks.rule import NOT_READY, Kinds, Problem, error, warning
from podwright.model.objects.controllers import Deployment
from podwright.model.objects.pods import Pod, claim_names
from podwright.model.objects.volumes import PersistentVolumeClaim
from podwright.model.words import count_of, some_of
from podwright.model.workload import Workload
from podwright.results.findings import Fix

OUTAGE_KINDS: Kinds = (*CALL_KINDS, PersistentVolumeClaim)


def outage_problems(workload: Workload, unready: Ailment, context: Context) -> Iterator[Problem]:
    """One for the pods on dead nodes and one for the others, since neither explains the other."""
    dead, level = dead_nodes(context), error if unready.total else warning
    stranded = [pod for pod in unready.pods if pod.spec.node_name in dead]
    others = [pod for pod in unready.pods if pod.spec.node_name not in dead]
    if not unready.pods:  # A StatefulSet makes no pod while its namesake is still Terminating.
        stranded = [pod for pod in workload.pods if pod.terminating and pod.spec.node_name in dead]
    if stranded:
        nodes = dict.fromkeys(pod.spec.node_name for pod in stranded)
        verb = "is" if len(nodes) == 1 else "are"
        summary = f"{_subject(stranded, 'is', 'are')} on {some_of(nodes)}, which {verb} down."
        fix = _describe(stranded[0])
        yield level(summary, [], fix, explains=NOT_READY, key="node", waits_on=awaited_nodes(stranded), ongoing=True)
    if others or not stranded:
        pod = max(others, key=lambda pod: unready_for(pod, context), default=None)
        evidence = [unready.quote, *(why_unready(pod, context) if pod else _why_short(workload, context))]
        services = some_of(service.name for service in context.services(workload)) if unready.total else ""
        unanswered = (Awaited(ref, Effect.UNREACHABLE) for ref in unanswered_services(workload, context))
        yield level(
            _summary(workload, unready, others, context),
            [*evidence, *suspected_backends(workload, context), services and f"It serves the Service {services}."],
            _describe(pod) if pod else _describe(workload),
            explains=NOT_READY,
            waits_on=[*_lost_claims(others, context), *unanswered],
            symptom=Effect.UNREADY,
            ongoing=True,
        )


def _summary(workload: Workload, unready: Ailment, pods: list[Pod], context: Context) -> str:
    lasted = context.snapshot.clock.how_long(unready.since)
    if unready.total and not workload.runs_to_completion:
        return f"No pod of {workload.ref.name} has been Ready{lasted or ' lately'}: {unready.status}."
    if not pods:
        return f"{workload.ref.name} has been short of pods{lasted}: {unready.status}."
    return f"{_subject(pods, 'has', 'have')} not been Ready{lasted}."


def _subject(pods: list[Pod], singular: str, plural: str) -> str:
    if len(pods) == 1:
        return f"Pod {pods[0].name} {singular}"
    return f"{count_of(len(pods), 'pod')}, such as {pods[0].name}, {plural}"


def _why_short(workload: Workload, context: Context) -> list[str]:
    if leaving := next((pod for pod in workload.pods if pod.terminating), None):
        return [f"Pod {leaving.name} is Terminating."]
    owner = workload.object
    if isinstance(owner, Deployment) and owner.spec.paused and not workload.pods:
        return ["It is paused, so its controller makes no ReplicaSet. `kubectl rollout resume` ends that."]
    if unseen := unseen_generation(workload):
        return [unseen]
    if not workload.pods and not context.snapshot.coverage.complete(Pod, workload.namespace):
        return ["Its status says so; none of its pods is in the input."]
    return ["Its controller has not made the missing pods."]


def _describe(subject: Pod | Workload) -> Fix:
    command = kubectl(subject.namespace, "describe", kubectl_name(subject.ref))
    return Fix("Look at the pod:" if isinstance(subject, Pod) else "Look at its status and Events:", command=command)


def _lost_claims(pods: list[Pod], context: Context) -> list[Awaited]:
    names = {(pod.namespace, name) for pod in pods if pod.status.phase == "Pending" for name in claim_names(pod.spec)}
    claims = (context.snapshot.get(PersistentVolumeClaim, *name) for name in sorted(names))
    return [Awaited(claim.ref) for claim in claims if claim and claim.status.phase == "Lost"]
