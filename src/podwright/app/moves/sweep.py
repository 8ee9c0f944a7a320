"""Deletes pods that the kubelet rejected, and finishes or undoes interrupted moves."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from podwright.app.session import Session
from podwright.checks.engine import check
from podwright.cluster.watch.cache import Cache
from podwright.cluster.write.recorder import Recorder
from podwright.model.errors import PodwrightError
from podwright.model.objects.add_ons.argo_rollouts import Rollout
from podwright.model.objects.controllers import Deployment, ReplicaSet
from podwright.model.objects.meta import Ref
from podwright.model.objects.network import EndpointSlice, Service
from podwright.model.objects.pods import Pod
from podwright.model.objects.traffic.network_policies import NetworkPolicy
from podwright.model.snapshot import Snapshot
from podwright.model.workload import workloads
from podwright.moves.client import MoveClient
from podwright.moves.recovery import foreseen_repairs, recover
from podwright.moves.rejected import Deleter
from podwright.moves.timeouts import Timeouts
from podwright.results.findings import Severity
from podwright.results.sweep import Rejects, Sweep

_PROGRESS_STEP = 500
_MOVE_KINDS = (Deployment, Rollout, ReplicaSet, Service, EndpointSlice, NetworkPolicy)


@dataclass(frozen=True)
class SweepRequest:
    paths: Sequence[str] = ()
    """Empty for the live cluster."""
    apply: bool = False
    qps: float = 100
    """Deletions a second."""
    settle: float = Timeouts.settle


def sweep(session: Session, request: SweepRequest) -> Sweep:
    """It covers every namespace, unless the session names one."""
    if request.apply and request.paths:
        raise PodwrightError("only a live cluster can be swept; files give a plan")
    target = session.target
    if request.apply:
        target.require_own_release("--apply")
    namespace = "" if target.all_namespaces else target.namespace or ""
    scope = replace(target, all_namespaces=not namespace)
    snapshot = session.complete(session.read(request.paths, diagnose=False, scope=scope))
    if not snapshot.coverage.complete(Pod, namespace or "*") and (reason := snapshot.coverage.denied.get("Pod")):
        raise PodwrightError(f"pods could not be listed: {reason}")
    rejected = _rejected(snapshot, namespace)
    findings = check(snapshot, only=rejected.keys()).findings
    causes = [
        f
        for f in findings
        if f.rule == "node-admission-storm" and f.severity is Severity.ERROR and f.object.kind != "Pod"
    ]
    counts = [Rejects(ref, dict(Counter(pod.status.reason for pod in pods))) for ref, pods in rejected.items()]
    planned = Sweep(False, counts, foreseen_repairs(snapshot, namespace), causes)
    if not request.apply:
        return planned
    with session.listener.working("Sweeping", may_prompt=True):
        return _apply(session, planned, rejected, namespace, request)


def _rejected(snapshot: Snapshot, namespace: str) -> dict[Ref, list[Pod]]:
    inside = (workload for workload in workloads(snapshot) if namespace in ("", workload.namespace))
    return {w.ref: pods for w in inside if (pods := [pod for pod in w.pods if pod.rejected and not pod.terminating])}


def _apply(
    session: Session, sweep: Sweep, rejected: dict[Ref, list[Pod]], namespace: str, request: SweepRequest
) -> Sweep:
    pods = [pod for each in rejected.values() for pod in each]
    api, say, warn = session.api, session.listener.say, session.listener.warn
    with session.listener.interruptible() as stopping:
        if sweep.repairs:
            client = MoveClient(api, Recorder(api, "podwright", "Swept", warn))
            with Cache(api, _MOVE_KINDS, namespace=namespace, warn=warn) as cache:
                say("making sure that the marked moves are no longer under way")
                repairs = recover(
                    client, cache, Timeouts(settle=request.settle), namespace=namespace, stopping=stopping
                )
            sweep = replace(sweep, repairs=repairs)
        deleter = Deleter(api, rate=request.qps, progress=_progress(len(pods), say), stopping=stopping)
        gone = {pod.ref for pod in deleter.delete(pods)}
    counts = [replace(each, deleted=sum(pod.ref in gone for pod in rejected[each.workload])) for each in sweep.rejects]
    return replace(sweep, applied=True, rejects=counts, failures=deleter.failures[:3])


def _progress(total: int, say: Callable[[str], None]) -> Callable[[int], None]:
    return lambda done: say(f"deleted {done:,} of {total:,} pods") if done % _PROGRESS_STEP == 0 else None
