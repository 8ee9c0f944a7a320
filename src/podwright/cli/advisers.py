"""Hands `simulate` what it needs of `check` and of the planners."""

from collections.abc import Sequence

from podwright.checks.context import Context
from podwright.checks.engine import check
from podwright.checks.evidence.traffic import traffic
from podwright.checks.silence import Silence
from podwright.model.network import Service
from podwright.model.snapshot import Snapshot
from podwright.model.workload import Workload
from podwright.placement.profile import Profile
from podwright.rebalance.default_policy import DEFAULT_POLICY
from podwright.rebalance.drain import Drain
from podwright.rebalance.planner import plan
from podwright.simulate.traffic import Route
from podwright.simulate.world import Advisers


def advisers(silences: Sequence[Silence] = (), profiles: Sequence[Profile] = ()) -> Advisers:
    return Advisers(
        route=_route,
        findings=lambda snapshot, refs: check(snapshot, silences=silences, only=set(refs)).findings,
        drained=lambda snapshot, node: Drain((node,), ignore_daemonsets=True).pods(snapshot),
        deschedule=lambda snapshot, policy, namespace: plan(
            snapshot, policy or DEFAULT_POLICY, profiles=profiles, namespace=namespace
        ),
    )


def _route(workload: Workload, snapshot: Snapshot) -> Route | None:
    if found := traffic(workload, Context(snapshot, [workload], [workload])):
        return Route(found.route, tuple(c.name for c in found.containers), found.direct_balancer)
    namespace = workload.namespace
    if snapshot.in_namespace(Service, namespace) or snapshot.coverage.complete(Service, namespace):
        return None
    listeners = [c for c in workload.spec.containers if c.ports or (c.readiness_probe and c.readiness_probe.port)]
    if listeners and not workload.runs_to_completion:
        return Route("a Service that is not in the input", (listeners[0].name,))
    return None
