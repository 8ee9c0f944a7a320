"""Moves one pod to another node."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from podwright.app.moves.execution import ExecutorSettings
from podwright.app.scheduler_config import read_profiles
from podwright.app.session import Session
from podwright.cluster.client.api import Api
from podwright.model.errors import PodwrightError
from podwright.model.objects.kinds import kind_named
from podwright.model.objects.meta import Ref
from podwright.model.objects.pods import Pod
from podwright.model.snapshot import Snapshot
from podwright.model.words import some_of
from podwright.model.workload import workloads
from podwright.moves.forecast import CheckForecast
from podwright.moves.runner import MoveRunner
from podwright.moves.timeouts import Timeouts
from podwright.placement.profile import Profile
from podwright.rebalance.move_evaluator import MoveOptions
from podwright.rebalance.requested_moves import recheck_requested
from podwright.rebalance.single_move import plan_move as plan_on
from podwright.results.execution import Execution, Result
from podwright.results.plan import Plan


@dataclass(frozen=True)
class MoveRequest:
    subject: str
    """A pod's name, or a workload that has one pod, such as `deploy/web`."""
    move_options: MoveOptions
    scheduler_config: str | None = None


def plan_move(session: Session, request: MoveRequest, paths: Sequence[str] = ()) -> Plan:
    profiles, snapshot = read_profiles(request.scheduler_config), session.read_for_planning(paths)
    namespace = (session.target.namespace or snapshot.coverage.namespace) if paths else session.namespace
    pod = _pod_named(request.subject, snapshot, namespace)
    with session.listener.working("Planning"):
        return plan_on(snapshot, pod, profiles, by_hand(request.move_options, None if paths else session.api))


def apply_move(session: Session, request: MoveRequest, timeouts: Timeouts) -> Execution:
    profiles, namespace = read_profiles(request.scheduler_config), session.namespace
    with session.executor(ExecutorSettings("Moved", timeouts, heeds_holds=False), namespace=namespace) as runner:
        pod = _pod_named(request.subject, runner.snapshot(), namespace)
        return move_pod(runner, pod, profiles, by_hand(request.move_options, session.api))


def by_hand(move_options: MoveOptions, api: Api | None) -> MoveOptions:
    """For a pod that a person has named. `api` is None for a plan on files."""
    return replace(move_options, steer=True, by_hand=True, forecast=CheckForecast(api))


def move_pod(runner: MoveRunner, pod: Ref, profiles: Sequence[Profile], move_options: MoveOptions) -> Execution:
    """Plans one move on fresh state, and makes it."""
    plan = plan_on(runner.snapshot(), pod, profiles, move_options)
    outcomes = runner.run(
        plan.moves, lambda move, snapshot, _: recheck_requested(move, snapshot, profiles, move_options)
    )
    moved = any(outcome.result in (Result.MOVED, Result.EVICTED) for outcome in outcomes)
    return Execution(plan, outcomes, "" if moved else f"{pod.name} was not moved")


def _pod_named(subject: str, snapshot: Snapshot, namespace: str) -> Ref:
    """A dump with no -n is searched whole."""
    word, _, name = subject.rpartition("/")
    kind = kind_named(word) if word else Pod
    if kind is Pod:
        pods = [pod for pod in snapshot.all(Pod) if pod.name == name]
    else:
        owners = (w for w in workloads(snapshot) if kind and (w.kind, w.ref.name) == (kind.__name__, name))
        pods = [pod for owner in owners for pod in owner.active_pods]
    pods = [pod for pod in pods if namespace in ("", pod.namespace)]
    if not pods:
        raise PodwrightError(f"{subject}: no such pod" + (f" in namespace {namespace}" if namespace else ""))
    if len(pods) > 1:
        raise PodwrightError(
            f"{subject} is more than one pod; name one of {some_of(f'{p.namespace}/{p.name}' for p in pods)}"
        )
    return pods[0].ref
