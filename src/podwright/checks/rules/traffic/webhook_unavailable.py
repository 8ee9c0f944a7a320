import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from podwright.checks.context import Context
from podwright.checks.effects import Awaited, Effect
from podwright.checks.evidence.calls import down_backends
from podwright.checks.evidence.creation import creation_refusal
from podwright.checks.evidence.outage import OUTAGE_KINDS
from podwright.checks.evidence.quotes import clip
from podwright.checks.fixes import kubectl, kubectl_name, patch_command, put
from podwright.checks.health.objects import other_health
from podwright.checks.rule import NOT_READY, Problem, Stage, error, input_rule, warning
from podwright.model.objects.generic import GenericObject
from podwright.model.objects.meta import Ref
from podwright.model.objects.network import EndpointSlice, Ingress, Service
from podwright.model.objects.traffic.webhooks import (
    MutatingWebhookConfiguration,
    ValidatingWebhookConfiguration,
    Webhook,
    WebhookConfiguration,
)
from podwright.model.objects.volumes import PersistentVolume
from podwright.model.traffic.webhook_failures import FailedWebhook, failed_webhook
from podwright.model.words import count_of, some_of
from podwright.results.findings import Fix

_CONFIGURATIONS = (MutatingWebhookConfiguration, ValidatingWebhookConfiguration)
_REFUSED = NOT_READY | Effect.NOT_CREATED
_GONE = "doesn't exist", "If its program was uninstalled, delete the webhook too. Otherwise install it again."
_DOWN = "has no ready endpoint", "Bring the webhook's pods back."
_NO_TUNNEL = "No agent available"
_BY_MESSAGE = {
    r'service "[^"]*" not found': _GONE,
    r"no endpoints available": _DOWN,
    _NO_TUNNEL: ("is cut off from the control plane", "Bring back konnectivity-agent, which carries its calls."),
    r"x509|tls: ": ("has a certificate that the API server refuses", "Renew the certificate, or correct the caBundle."),
    r"deadline exceeded|[Tt]imeout(?!=)": (
        "doesn't answer in time",
        "See that its pods answer, and that no firewall or NetworkPolicy keeps the control plane from their port.",
    ),
    r"connection refused": ("refuses connections", "See that its pods are Ready, and listen on the targetPort."),
}


class _Registered(Struct, frozen=True):
    configuration: WebhookConfiguration
    position: int
    webhook: Webhook


class _Outage(Struct, frozen=True):
    state: str
    remedy: str
    waits_on: tuple[Awaited, ...] = ()


@input_rule(
    "webhook-unavailable",
    Stage.START,
    reads=(*_CONFIGURATIONS, *OUTAGE_KINDS, Service, EndpointSlice, Ingress, PersistentVolume, GenericObject),
)
def webhook_unavailable(context: Context) -> Iterator[Problem]:
    """An admission webhook can't be called, so the API server refuses everything that it would have to judge.

    With `failurePolicy: Fail`, the default, a webhook whose Service is gone, has no Ready pod, times out or has a bad
    certificate stops new pods while the old ones run on. The finding is on the workload that is refused. Several are
    listed under one finding on the webhook's configuration, and all under the failure of the webhook's own pods if
    that is in the input. A webhook that is down and has refused nothing yet is a warning.

    Fix: bring the webhook back. If it refuses its own pods, or can't come back soon, set `failurePolicy: Ignore`
    for now. That lets objects in unchecked.
    """
    registered = {
        webhook.name: _Registered(configuration, position, webhook)
        for kind in _CONFIGURATIONS
        for configuration in context.snapshot.all(kind)
        for position, webhook in enumerate(configuration.webhooks)
        if configuration.stored and webhook.failure_policy != "Ignore"
    }
    refused = _refused(context)
    for name, victims in refused.items():
        yield from _refusing(victims, registered.get(name), context)
    reported = {registered[name].configuration.ref for name in refused.keys() & registered.keys()}
    for each in registered.values():
        service = each.webhook.client_config.service
        ref = Ref("Service", service.namespace, service.name) if service and each.webhook.rules else None
        if ref and each.configuration.ref not in reported and (outage := _outage(ref, context)):
            reported.add(each.configuration.ref)
            resources = some_of(resource for rule in each.webhook.rules for resource in rule.resources)
            summary = f"Webhook {each.webhook.name} will refuse changes to {resources}: {ref} {outage.state}."
            evidence, own = ["Its failurePolicy is Fail."], each.configuration.ref
            fix = _fix(outage, each, [])
            yield warning(
                summary, evidence, fix, object=own, key=each.webhook.name, waits_on=outage.waits_on, ongoing=True
            )


def _refused(context: Context) -> dict[str, dict[Ref, FailedWebhook]]:
    """By the webhook's name."""
    messages = [(workload.ref, creation_refusal(workload, context)) for workload in context.judged]
    messages += [(ref, each.quote) for ref, health in other_health(context).items() for each in health.ailments]
    found: dict[str, dict[Ref, FailedWebhook]] = defaultdict(dict)
    for ref, message in messages:
        if message and (failed := failed_webhook(message)):
            found[failed.name][ref] = failed
    return found


def _refusing(victims: dict[Ref, FailedWebhook], registered: _Registered | None, context: Context) -> Iterator[Problem]:
    failed = next(iter(victims.values()))
    named = registered.webhook.client_config.service if registered else None
    service = Ref("Service", named.namespace, named.name) if named else failed.service
    by_message = (_Outage(*words) for pattern, words in _BY_MESSAGE.items() if re.search(pattern, failed.message))
    outage = (service and _outage(service, context)) or next(by_message, _Outage("fails", "Fix the webhook's server."))
    if _NO_TUNNEL in failed.message:
        outage = _Outage(*_BY_MESSAGE[_NO_TUNNEL], _tunnel_agents(context))
    # The pods of a webhook that refuses them are not the cause, since nothing can bring them back.
    own = [each.object for each in outage.waits_on if each.object in victims]
    waits_on, fix = () if own else outage.waits_on, _fix(outage, registered, own)
    what = f"Service {service.name} in namespace {service.namespace}" if service else "its server"
    cause = f"webhook {failed.name} can't be called, since {what} {outage.state}"
    deadlock = f"It also refuses the pods of {some_of(own)}, which serve it, so it can't recover." if own else None
    holder = f"It is in {registered.configuration.ref}, with failurePolicy Fail." if registered else None
    if registered and len(victims) > 1:
        root = registered.configuration.ref
        summary = f"The API server refuses what {count_of(len(victims), 'object')} need: {cause}."
        evidence = [clip(failed.message, 600), deadlock]
        yield error(summary, evidence, fix, None, "", NOT_READY, root, key=failed.name, waits_on=waits_on)
        waits_on = (Awaited(root),)
    for ref, each in victims.items():
        summary = f"The API server refuses its {'pods' if context.workload(ref) else 'changes'}: {cause}."
        evidence = [clip(each.message, 600), holder, deadlock]
        yield error(summary, evidence, fix, None, "", _REFUSED, ref, key=failed.name, waits_on=waits_on)


def _tunnel_agents(context: Context) -> tuple[Awaited, ...]:
    system = context.workloads_in("kube-system")
    return tuple(Awaited(each.ref) for each in system if each.ref.name == "konnectivity-agent")


def _outage(ref: Ref, context: Context) -> _Outage | None:
    snapshot = context.snapshot
    if not (service := snapshot.get(Service, ref.namespace, ref.name)):
        return _Outage(*_GONE) if snapshot.coverage.known_missing(Service, ref.namespace, ref.name) else None
    if down := down_backends(service, context):
        idle = " It is scaled to 0." if all(each.replicas == 0 for each in down) else ""
        remedy = f"Bring {some_of(each.ref for each in down)} back.{idle}"
        return _Outage(_DOWN[0], remedy, tuple(Awaited(each.ref) for each in down))
    slices = context.endpoint_slices(service)
    if slices and not context.backends(service) and not any(e.conditions.ready for s in slices for e in s.endpoints):
        return _Outage(*_DOWN, (Awaited(ref, Effect.UNREACHABLE),))
    return None


def _fix(outage: _Outage, registered: _Registered | None, own: list[Ref]) -> Fix:
    if not registered:
        listing = kubectl("", "get", flags=[",".join(kind.plural for kind in _CONFIGURATIONS)])
        return Fix(f"{outage.remedy} It is in one of these:", command=listing)
    ref = registered.configuration.ref
    if outage.state == _GONE[0]:
        return Fix(outage.remedy, command=kubectl("", "describe", kubectl_name(ref)))
    # No patch for --fix: it would turn an admission control off.
    command = patch_command(ref, put(f"/webhooks/{registered.position}/failurePolicy", "Ignore"))
    if own:
        return Fix("Let its pods in, then exclude its namespace and set failurePolicy back to Fail:", command=command)
    return Fix(f"{outage.remedy} If that can't be done soon, this lets objects in unchecked:", command=command)
