from collections.abc import Iterator

from podwright.checks.context import Context
from podwright.checks.effects import Awaited, Effect
from podwright.checks.evidence.outage import OUTAGE_KINDS
from podwright.checks.evidence.suppliers import needed_by
from podwright.checks.fixes import kubectl, kubectl_name
from podwright.checks.health.nodes import awaited_nodes, dead_nodes
from podwright.checks.health.objects import other_health
from podwright.checks.health.state import Ailment
from podwright.checks.health.workloads import workload_health
from podwright.checks.rule import Problem, Stage, error, input_rule, warning
from podwright.model.objects.generic import GenericObject
from podwright.model.objects.meta import Ref
from podwright.model.objects.network import EndpointSlice, Ingress
from podwright.model.objects.volumes import PersistentVolume
from podwright.model.words import some_of
from podwright.results.findings import Fix


@input_rule(
    "unhealthy",
    Stage.SERVE,
    reads=(*OUTAGE_KINDS, PersistentVolume, EndpointSlice, Ingress, GenericObject),
    fallback=True,
)
def unhealthy(context: Context) -> Iterator[Problem]:
    """An object's own status says that it is broken, and no shown finding says why.

    It covers a failed Job or a CronJob's latest run, a CronJob whose Jobs are refused, a change that no controller has
    seen, a failed bare pod, a pile of Evicted pods, a pod or any other object that stays Terminating, a Lost claim, a
    failing resize, a Failed volume, a node that reports a problem or keeps turning NotReady, a certificate whose
    renewal has failed, a Service that is needed and has no ready endpoint, and a Service or an Ingress whose load
    balancer keeps failing to be set up.

    An object of any other kind is judged by its conditions: `Ready`, `Available`,
    `Healthy`, `Accepted` and `Programmed` must hold, `Stalled`, `Degraded` and `Failed` must not, and
    `observedGeneration` must catch up. One that is new or says that it is working gets ten minutes. It is listed
    under a broken object that it owns, or under its issuer, secret store or node class, or an APIService's server.

    Fix: start from the quoted status.
    """
    parts: dict[Ref, list[Ref]] = {}
    for workload in context.judged:
        health = workload_health(workload, context)
        ended = workload.runs_to_completion or (workload.kind == "Pod" and not workload.active_pods)
        for ailment in health.ailments:
            if ailment.effect is not Effect.UNREADY or (ended and not any(pod.active for pod in ailment.pods)):
                yield _problem(workload.ref, ailment, _nodes_behind(ailment, context), context)
        if health.ailments and workload.object and (owner := workload.object.controller):
            parts.setdefault(Ref(owner.kind, workload.namespace, owner.name), []).append(workload.ref)
    others = other_health(context)
    for ref in others:
        if (found := context.snapshot.find(ref)) and (owner := found.controller):
            parts.setdefault(Ref(owner.kind, ref.namespace, owner.name), []).append(ref)
    for ref, health in others.items():
        waits_on = [Awaited(part) for part in parts.get(ref, ())]
        if health.ailments and isinstance(found := context.snapshot.find(ref), GenericObject):
            waits_on[:0] = needed_by(found, context)
        for ailment in health.ailments:
            yield _problem(ref, ailment, waits_on, context)


def _nodes_behind(ailment: Ailment, context: Context) -> list[Awaited]:
    pods = list(ailment.pods)
    if pods and all(pod.spec.node_name in dead_nodes(context) for pod in pods):
        return awaited_nodes(pods)
    return awaited_nodes(pods, Effect.PRESSURE) if ailment.effect is Effect.FAILED_PODS else []


def _problem(ref: Ref, ailment: Ailment, waits_on: list[Awaited], context: Context) -> Problem:
    lasted, pods = context.snapshot.clock.how_long(ailment.since), ailment.pods
    evidence, subject = [ailment.quote], ref
    summary = f"{ref.kind} {ref.name} has been {ailment.status}{lasted}."
    if pods and ref.kind != "Pod":
        summary = f"{ref.name} has had {ailment.status}{lasted}: {some_of((pod.name for pod in pods), 1)}."
        subject = pods[0].ref
    elif ailment.status == "Failed":
        when = f" at {context.snapshot.clock.time_of(ailment.since)}" if ailment.since else ""
        summary = f"{'The latest run of ' * (ref.kind == 'CronJob')}{ref.kind} {ref.name} failed{when}."
    elif ailment.status[:1].islower():
        summary = f"{ref.kind} {ref.name} {'has been' if lasted else 'is'} unhealthy{lasted}: {ailment.status}."
    if ailment.effect is Effect.NOT_DELETED and pods and pods[0].metadata.finalizers:
        evidence.append(f"Its finalizers are {some_of(pods[0].metadata.finalizers)}.")
    fix = Fix("Look at its status and Events:", command=kubectl(ref.namespace, "describe", kubectl_name(subject)))
    return (error if ailment.total else warning)(
        summary,
        evidence,
        fix,
        explains=ailment.effect,
        object=ref,
        key="" if ailment.effect is Effect.UNREADY else (ailment.effect.name or "").lower().replace("_", "-"),
        waits_on=waits_on,
        symptom=ailment.effect,
        ongoing=True,
    )
