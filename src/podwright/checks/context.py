"""The Snapshot, with the joins that many rules need."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, wraps
from itertools import islice
from typing import Any, TypeVar

from podwright.model.container_view import ContainerView
from podwright.model.mounts import mounted_files
from podwright.model.objects.add_ons.argo_rollouts import ROLLOUT_HASH, Rollout
from podwright.model.objects.autoscaling import HorizontalPodAutoscaler
from podwright.model.objects.containers import Container
from podwright.model.objects.events import Event
from podwright.model.objects.kinds import kind_name
from podwright.model.objects.meta import Labels, Object, Ref
from podwright.model.objects.network import Endpoints, EndpointSlice, Ingress, Service
from podwright.model.objects.nodes import COPIED_TO_PODS
from podwright.model.objects.policies import PodDisruptionBudget
from podwright.model.releases.features import Feature
from podwright.model.snapshot import Snapshot
from podwright.model.traffic.routes import routes_to
from podwright.model.workload import Workload

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)
K = TypeVar("K", bound=Object)

_NOT_YET: Any = object()

RECENT = 3600
"""Seconds for which a past failure still says something about the present. Events expire after as long."""


class Context:
    def __init__(self, snapshot: Snapshot, workloads: Sequence[Workload], judged: Sequence[Workload]) -> None:
        self.snapshot = snapshot
        self.workloads = workloads
        self.judged = judged
        """The workloads to look for causes in. The others are context."""
        self.memo: dict[Hashable, dict[object, Any]] = defaultdict(dict)
        """Evidence by its subject, and then by the function that worked it out, oldest first."""

    def forget_evidence(self, workload: Workload, *, keep: int) -> None:
        """All but the oldest. That of all workloads at once would be the peak of the process's memory."""
        self.memo[workload] = dict(islice(self.memo[workload].items(), keep))

    def workload(self, ref: Ref) -> Workload | None:
        return self._by_ref.get(ref)

    def judged_objects(self, kind: type[K]) -> list[K]:
        """Those to look for causes in."""
        judges = self.snapshot.coverage.judges
        return [found for found in self.snapshot.all(kind) if judges(found.namespace, stored=found.stored)]

    def endpoint_slices(self, service: Service) -> Sequence[EndpointSlice]:
        """Its own, or else what its Endpoints object says."""
        if slices := self._slices.get((service.namespace, service.name)):
            return slices
        older = self.snapshot.get(Endpoints, service.namespace, service.name)
        return older.as_slices() if older else ()

    def workloads_in(self, namespace: str) -> Sequence[Workload]:
        return self._by_namespace.get(namespace, ())

    def workloads_labelled(self, namespace: str, labels: Labels) -> list[Workload]:
        """Those whose template has all of these."""
        found = self._selected(namespace, labels, lambda own: labels.items() <= own.items())
        return [workload for workload in found if labels.items() <= workload.labels.items()]

    def services(self, workload: Workload) -> Sequence[Service]:
        return self._services.get(workload.ref, ())

    def backends(self, service: Service) -> list[Workload]:
        """The workloads whose template or pods a Service selects."""
        if not service.has_selector:
            return []
        selector = service.spec.selector
        found = self._selected(service.namespace, selector, service.selects)
        if not found and ROLLOUT_HASH in selector:
            return self._by_revision(service)
        from_node = {key: selector[key] for key in COPIED_TO_PODS if key in selector}
        if found or not from_node or not self.snapshot.features.may_have(Feature.POD_TOPOLOGY_LABELS):
            return found
        rest = {key: value for key, value in selector.items() if key not in from_node}
        once_bound = self._selected(service.namespace, rest, lambda labels: service.selects(labels | from_node))
        return [workload for workload in once_bound if not any(pod.spec.node_name for pod in workload.active_pods)]

    def _by_revision(self, service: Service) -> list[Workload]:
        """A Rollout points its Services at its stable and its newest revision, also while those have no pod."""
        rest = dict(service.spec.selector)
        revision = {ROLLOUT_HASH: rest.pop(ROLLOUT_HASH)}
        return [
            workload
            for workload in self._selected(service.namespace, rest, lambda labels: service.selects(labels | revision))
            if isinstance(owner := workload.object, Rollout)
            if revision[ROLLOUT_HASH] in (owner.status.stable_rs, owner.status.current_pod_hash)
        ]

    def budgets(self, workload: Workload) -> Sequence[PodDisruptionBudget]:
        return self._budgets.get(workload.ref, ())

    def covered_by(self, budget: PodDisruptionBudget) -> list[Workload]:
        selector = budget.spec.selector
        return self._selected(budget.namespace, selector.match_labels, budget.selects) if selector else []

    def autoscalers(self, workload: Workload) -> Sequence[HorizontalPodAutoscaler]:
        return self._autoscalers.get(workload.ref, ())

    def ingresses(self, service: Service) -> Sequence[Ingress]:
        routes = (backend.route for backend in routes_to(service, self.snapshot))
        return list({route.ref: route for route in routes if isinstance(route, Ingress)}.values())

    def files(self, workload: Workload, container: Container) -> dict[str, str]:
        return mounted_files(self.snapshot, workload.namespace, workload.spec, container)

    def view(self, workload: Workload, container: Container) -> ContainerView:
        return ContainerView(workload.spec, container, self.snapshot, workload.namespace)

    def events(self, reason: str, namespace: str) -> Sequence[Event]:
        """Events by reason, for those that outlive their pod."""
        return self._events.get((reason, namespace), ())

    def is_recent(self, event: Event, seconds: float = RECENT) -> bool:
        return (self.snapshot.age(event.last_seen) or 0) <= seconds

    def _selected(self, namespace: str, required: Labels, selects: Callable[[Labels], bool]) -> list[Workload]:
        groups = [self._by_label.get((namespace, *pair), []) for pair in required.items()]
        return [
            workload
            for workload in (min(groups, key=len) if groups else self.workloads_in(namespace))
            if selects(workload.labels) or any(selects(pod.labels) for pod in workload.active_pods)
        ]

    @cached_property
    def _by_ref(self) -> dict[Ref, Workload]:
        return {workload.ref: workload for workload in self.workloads}

    @cached_property
    def _by_namespace(self) -> dict[str, list[Workload]]:
        index = defaultdict(list)
        for workload in self.workloads:
            index[workload.namespace].append(workload)
        return index

    @cached_property
    def _by_label(self) -> dict[tuple[str, str, str], list[Workload]]:
        index = defaultdict(list)
        for workload in self.workloads:
            distinct = {id(pod.metadata.labels): pod.metadata.labels for pod in workload.active_pods}
            for pair in set(workload.labels.items()).union(*(labels.items() for labels in distinct.values())):
                index[workload.namespace, *pair].append(workload)
        return index

    @cached_property
    def _services(self) -> dict[Ref, list[Service]]:
        index = defaultdict(list)
        for service in self.snapshot.all(Service):
            for workload in self.backends(service):
                index[workload.ref].append(service)
        return index

    @cached_property
    def _budgets(self) -> dict[Ref, list[PodDisruptionBudget]]:
        index = defaultdict(list)
        for budget in self.snapshot.all(PodDisruptionBudget):
            for workload in self.covered_by(budget):
                index[workload.ref].append(budget)
        return index

    @cached_property
    def _autoscalers(self) -> dict[Ref, list[HorizontalPodAutoscaler]]:
        index = defaultdict(list)
        for autoscaler in self.snapshot.all(HorizontalPodAutoscaler):
            target = autoscaler.target
            kind = kind_name(autoscaler.spec.scale_target_ref.api_version, target.kind)
            index[target._replace(kind=kind)].append(autoscaler)
        return index

    @cached_property
    def _slices(self) -> dict[tuple[str, str], list[EndpointSlice]]:
        index = defaultdict(list)
        for found in self.snapshot.all(EndpointSlice):
            index[found.namespace, found.service_name].append(found)
        return index

    @cached_property
    def _events(self) -> dict[tuple[str, str], list[Event]]:
        index = defaultdict(list)
        for event in self.snapshot.all(Event):
            index[event.reason, event.about.namespace].append(event)
        return index


def per_key(compute: Callable[[H, Context], T]) -> Callable[[H, Context], T]:
    """Works a piece of evidence out once for a workload, a namespace or the like, however many ask for it."""

    @wraps(compute)
    def remembered(subject: H, context: Context) -> T:
        known = context.memo[subject]
        result: T = known.get(compute, _NOT_YET)
        if result is _NOT_YET:
            result = known[compute] = compute(subject, context)
        return result

    return remembered


def per_workload(compute: Callable[[Workload, Context], T]) -> Callable[[Workload, Context], T]:
    return per_key(compute)


def per_input(compute: Callable[[Context], T]) -> Callable[[Context], T]:
    @wraps(compute)
    def remembered(context: Context) -> T:
        known = context.memo[None]
        result: T = known.get(compute, _NOT_YET)
        if result is _NOT_YET:
            result = known[compute] = compute(context)
        return result

    return remembered
