import difflib
import re
from collections.abc import Iterator

from msgspec.structs import replace

from podwright.checks.context import Context
from podwright.checks.effects import Awaited, Effect
from podwright.checks.evidence.creation import creation_refusal, missing_account
from podwright.checks.evidence.failures import failures
from podwright.checks.evidence.missing_config import holder_of, is_there, use_named
from podwright.checks.evidence.mounts import volume_events
from podwright.checks.evidence.quotes import clip
from podwright.checks.evidence.suppliers import broken_secret_writers
from podwright.checks.fixes import kubectl, patch_spec, put
from podwright.checks.rule import RESTARTS, Problem, Stage, error, rule
from podwright.model.objects.config import ConfigMap, ConfigUse, Secret, required_config
from podwright.model.objects.events import Event
from podwright.model.objects.generic import GenericObject
from podwright.model.objects.meta import Ref
from podwright.model.words import some_of
from podwright.model.workload import Workload
from podwright.results.findings import Fix, Severity


@rule("config-missing", Stage.START, reads=(ConfigMap, Event, Secret, GenericObject))
def config_missing(workload: Workload, context: Context) -> Iterator[Problem]:
    """A pod needs a ConfigMap, a Secret, one of their keys or a service account that doesn't exist.

    A missing variable shows as `CreateContainerConfigError`, a missing volume as endless `ContainerCreating`, and a
    missing service account as no pod at all. An object that is merely not among the input's files is never reported,
    since something else may create it; a key that an object in the input lacks is. On a live cluster, a running pod
    whose ConfigMap or Secret has gone is a warning: it can't restart. Only the names of a Secret's keys are read.
    Where a Certificate, an ExternalSecret or a SealedSecret fails to write the Secret, this is listed under that.

    Fix: create the object or key, correct the reference, or mark it `optional: true`. The kubelet retries by itself.
    """
    for failure in failures(workload, context):
        waiting = failure.status.state.waiting
        if waiting and (use := use_named(waiting.message, failure.pod, failure.container.name)):
            yield _problem(workload, context, use, f"{waiting.reason} in {failure.where}: {clip(waiting.message)}")
    for pod in workload.active_pods:
        for event in reversed(volume_events(pod, context)) if pod.status.phase == "Pending" else ():
            use = use_named(event.message, pod, "") if event.reason == "FailedMount" else None
            if use and not is_there(use, workload.namespace, context):
                yield _problem(workload, context, use, f"FailedMount in pod {pod.name}: {clip(event.message)}")
    refusal = creation_refusal(workload, context)
    if refusal and (account := missing_account(refusal)):
        command = kubectl(workload.namespace, "create", "serviceaccount", account)
        fix = Fix("Create it, or correct serviceAccountName.", command=command)
        summary = f"No pod can be created, since the service account {account} doesn't exist."
        field = f"{workload.spec_path}/serviceAccountName"
        yield error(summary, [clip(refusal)], fix, field=field, explains=RESTARTS | Effect.NOT_CREATED)
    if not (workload.stored and any(pod.status.phase == "Pending" for pod in workload.active_pods)):
        yield from _foreseen(workload, context)


def _foreseen(workload: Workload, context: Context) -> Iterator[Problem]:
    coverage = context.snapshot.coverage
    for use in required_config(workload.spec):
        holder = holder_of(use, workload.namespace, context)
        if holder is None and workload.ready_pods and Ref(use.kind, workload.namespace, use.name) in coverage.missing:
            gone = _problem(workload, context, use._replace(key=""), None)
            summary = f"{gone.summary} Its pods run on, but can't restart, and no new one will start."
            yield replace(gone, severity=Severity.WARNING, summary=summary, explains=Effect.NONE)
        # An empty object is often a placeholder that a Job or an operator fills.
        elif use.key and holder and holder.keys and use.key not in holder.keys:
            problem = _problem(workload, context, use, None)
            if workload.ready_pods:
                summary = f"{problem.summary} Running pods have the old value, but no new one will start."
                problem = replace(problem, severity=Severity.WARNING, summary=summary, explains=Effect.NONE)
            yield problem


def _problem(workload: Workload, context: Context, use: ConfigUse, seen: str | None) -> Problem:
    holder, container = holder_of(use, workload.namespace, context), workload.spec.container(use.container)
    needs = f"{use.container} needs" if use.container else "A volume needs"
    if not use.key:
        summary = f"{needs} {use.kind} {use.name}, which doesn't exist in namespace {workload.namespace}."
        fix = Fix(f"Create {use.kind} {use.name} there, or correct the name.")
    else:
        summary = f"{needs} the key {use.key}, which {use.kind} {use.name} doesn't have."
        fix = Fix(f"Add {use.key} to {use.kind} {use.name}, or mark the reference optional: true.")
        keys = {re.sub(r"[\W_]", "", key).lower(): key for key in holder.keys} if holder else {}
        close = difflib.get_close_matches(re.sub(r"[\W_]", "", use.key).lower(), keys, n=1, cutoff=0.8)
        if close and use.container and use in required_config(workload.spec):
            fix = patch_spec(workload, f"Use the key {keys[close[0]]}.", put(f"{use.path}/key", keys[close[0]]))
    has = f"Its keys are: {some_of(sorted(holder.keys), 12) or 'none'}." if holder and use.key else None
    field = "/" + use.path.split("/", 3)[3] if container else workload.spec_path + use.path
    waits_on = []
    if writer := broken_secret_writers(context).get(Ref(use.kind, workload.namespace, use.name)):
        fix, waits_on = Fix(f"Mend {writer.kind} {writer.name}, which writes that Secret."), [Awaited(writer)]
    key = f"{use.kind}/{use.name}"
    return error(summary, [seen, has], fix, container, field, RESTARTS, key=key, waits_on=waits_on)
