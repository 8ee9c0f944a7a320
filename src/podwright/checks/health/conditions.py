"""The health of an object of any kind, by the conventions for conditions that kstatus and Argo CD read too."""

from podwright.checks import waits
from podwright.checks.context import Context
from podwright.checks.effects import Effect
from podwright.checks.evidence.quotes import clip
from podwright.checks.health.state import HEALTHY, PROGRESSING, Ailment, Health, from_condition, overdue
from podwright.model.objects.add_ons.argo_rollouts import Rollout
from podwright.model.objects.add_ons.keda import ScaledObject
from podwright.model.objects.generic import GenericObject
from podwright.model.objects.meta import Condition, Ref
from podwright.model.patterns import regex

_GOOD_IF_TRUE = ("Ready", "Available", "Healthy", "Accepted", "Programmed")
_BAD_IF_TRUE = ("Stalled", "Degraded", "Failed")
_BUSY_IF_TRUE = ("Reconciling", "Issuing", "Progressing")
_BUSY = regex(
    r"(?i)progress|reconcil|creating|provisioning|pending|initializing|starting|waiting|updating|DependencyNotReady"
)
_FAILED = regex(r"(?i)fail|error|exceeded|timeout|invalid")
_AT_REST = regex(r"(?i)complete|succeeded|suspended|paused|hibernat|stopped|disabled|inactive|NoTraffic|ScaledTo")


def reported_health(found: GenericObject, context: Context) -> Health:
    if found.spec.suspend or found.spec.paused or found.metadata.deletion_timestamp or _is_history(found, context):
        return HEALTHY
    status, clock = found.status, context.snapshot.clock
    if status.printable_status in ("Stopped", "Paused"):
        return HEALTHY
    if isinstance(found, Rollout):  # It is no workload while the Deployment with its template is not in the input.
        return Health.of(degraded(status.message)) if status.phase == "Degraded" else HEALTHY
    bad = [each for each in status.conditions if each.holds and each.type in _BAD_IF_TRUE]
    unmet = [each for each in status.conditions if not each.holds and each.type in _GOOD_IF_TRUE]
    unmet = [each for each in unmet if _FAILED.search(each.reason) or not _AT_REST.search(each.reason)]
    if unmet and not bad and _is_busy(found, unmet[0], context):
        return PROGRESSING
    if unmet or bad:
        condition = (unmet or bad)[0]
        if isinstance(found, ScaledObject):
            return HEALTHY if found.paused else Health.of(from_condition(condition, Effect.NOT_SCALED, total=False))
        return Health.of(from_condition(condition, total=bool(unmet) or condition.type != "Degraded"))
    # A Certificate stays Ready until the day that it expires.
    if (issuing := status.condition("Issuing")) and not issuing.holds and issuing.reason == "Failed":
        since, quote = issuing.last_transition_time, clip(issuing.message, 400)
        return Health.of(Ailment(Effect.NOT_ROLLED_OUT, "its renewal has failed", since, False, quote))
    if "Degraded" in (status.health.status, status.phase):
        quote = clip(status.health.message or status.message, 400)
        return Health.of(Ailment(Effect.UNREADY, "Degraded", None, total=True, quote=quote))
    if 0 < status.observed_generation < found.metadata.generation:
        written = found.metadata.last_write
        if not clock.lasted(written, waits.RECONCILIATION):
            return PROGRESSING
        quote = f"Its controller has seen generation {status.observed_generation} of {found.metadata.generation}."
        return Health.of(Ailment(Effect.UNREADY, "not reconciled", written, total=False, quote=quote))
    return HEALTHY


def degraded(message: str) -> Ailment:
    """Of a workload whose pods may well serve."""
    return Ailment(Effect.NOT_ROLLED_OUT, "Degraded", None, False, clip(message, 400))


def _is_busy(found: GenericObject, unmet: Condition, context: Context) -> bool:
    clock = context.snapshot.clock
    if _FAILED.search(unmet.reason) or overdue(clock, unmet.last_transition_time, waits.RECONCILIATION):
        return False
    young = not overdue(clock, found.metadata.creation_timestamp, waits.RECONCILIATION)
    return bool(
        young or unmet.status == "Unknown" or _BUSY.search(unmet.reason) or any(map(found.status.holds, _BUSY_IF_TRUE))
    )


def _is_history(found: GenericObject, context: Context) -> bool:
    """An attempt or a revision that its owner has got over, such as a failed request of a Ready certificate."""
    reference = found.controller
    owner = context.snapshot.find(Ref(reference.kind, found.namespace, reference.name)) if reference else None
    return isinstance(owner, GenericObject) and owner.status.holds("Ready")
