from collections.abc import Iterator

from podwright.checks.context import Context
from podwright.checks.effects import Effect
from podwright.checks.evidence.kinds import TRAFFIC_KINDS
from podwright.checks.fixes import patch_object, put
from podwright.checks.rule import Problem, Stage, Unjudged, Verdict, error, input_rule, note, warning
from podwright.model.objects.network import EndpointSlice, Service
from podwright.model.objects.nodes import COPIED_TO_PODS
from podwright.model.objects.pods import Pod
from podwright.model.objects.selectors import LabelSelector
from podwright.model.workload import Workload
from podwright.results.findings import Fix


@input_rule("service-selects-nothing", Stage.SERVE, reads=(*TRAFFIC_KINDS, EndpointSlice))
def service_selects_nothing(context: Context) -> Iterator[Verdict]:
    """A Service's selector matches no pod, so it has no endpoints although its workload runs.

    A selector must match the labels of the pod template, all of them, in the Service's own namespace. The finding is
    on the workload that was meant: one with the Service's name, one whose own labels match where its template's
    don't, or one that no other Service selects and that differs by a single label. If there is none, the pods may
    come from an operator or another file, so only a live cluster or a snapshot gives a finding.

    Fix: make the selector match the template's labels.
    """
    snapshot = context.snapshot
    filled = {(s.namespace, s.service_name) for s in snapshot.all(EndpointSlice) if s.endpoints}
    for service in context.judged_objects(Service):
        if not service.has_selector or context.backends(service):
            continue
        if (service.namespace, service.name) in filled:
            continue
        from podwright.checks.evidence.dependencies.selectors import workload_meant_by

        selector = LabelSelector(service.spec.selector)
        complete = snapshot.coverage.complete(Pod, service.namespace)
        if meant := workload_meant_by(service, context):
            yield _mismatch(service, meant, complete)
        elif complete:
            routed = context.ingresses(service)
            evidence = [f"Ingress {routed[0].name} sends requests to it." if routed else None]
            fix = Fix("Correct the selector, or delete the Service if its workload is gone.")
            summary = f"No pod in namespace {service.namespace} has the labels {selector}."
            level = warning if routed else note
            yield level(summary, evidence, fix, None, "/spec/selector", Effect.UNREACHABLE, service.ref, ongoing=True)
        else:
            yield Unjudged("it selects nothing in the input, but its pods may be made elsewhere", service.ref)


def _mismatch(service: Service, workload: Workload, complete: bool) -> Problem:
    level = error if complete or (service.stored and workload.stored) else warning
    summary = f"Service {service.name} selects no pod, so its requests never reach this workload."
    if workload.namespace != service.namespace:
        evidence = [f"The Service is in namespace {service.namespace}, and the pods are in {workload.namespace}."]
        fix = Fix(f"Create the Service in {workload.namespace}.")
        return level(summary, evidence, fix, explains=Effect.UNREACHABLE, object=workload.ref)
    unmet = {key: value for key, value in service.spec.selector.items() if workload.labels.get(key) != value}
    if all(key in COPIED_TO_PODS and any(key in pod.labels for pod in workload.active_pods) for key in unmet):
        evidence = [f"It selects {LabelSelector(unmet)}, which a pod gets from its node, and no pod runs there."]
        fix = Fix("Run a pod there, for example with a topology spread constraint.")
        return level(summary, evidence, fix, explains=Effect.UNREACHABLE, object=workload.ref, covers=[service.ref])
    evidence = [
        f"It selects {key}={value}, but the pods have "
        + (f"{key}={workload.labels[key]}." if key in workload.labels else f"no label {key}.")
        for key, value in unmet.items()
    ]
    right = {key: workload.labels[key] for key in service.spec.selector if key in workload.labels}
    if len(right) < len(service.spec.selector):
        right |= workload.selector.match_labels if workload.selector else workload.labels
    fix = Fix("Label the pods, and select them by that label.")
    if right:
        fix = patch_object(service.ref, f"Select {LabelSelector(right)}.", put("/spec/selector", right))
    return level(summary, evidence, fix, None, "/spec/selector", Effect.UNREACHABLE, workload.ref, covers=[service.ref])
