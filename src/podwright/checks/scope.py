"""What was asked for. Everything that could be its cause is judged too, and the findings are filtered last."""

from collections.abc import Collection, Sequence

from podwright.checks.context import Context
from podwright.checks.entries import Group
from podwright.checks.health.state import HEALTHY
from podwright.checks.health.workloads import workload_health
from podwright.model.objects.meta import Ref
from podwright.model.objects.network import Service
from podwright.model.snapshot import Snapshot
from podwright.model.workload import Workload, workloads


def to_judge(everything: Sequence[Workload], snapshot: Snapshot, only: Collection[Ref] | None) -> list[Workload]:
    if only is not None:
        return [workload for workload in everything if workload.ref in only]
    return [w for w in everything if snapshot.coverage.reports_on(w.namespace, stored=w.stored)]


class Scope:
    """`only` is None for all in the Snapshot's namespace. A Service stands for the workloads behind it too.

    Without `only`, `namespace` leaves out the stored objects of all others, which are still judged as causes.
    """

    def __init__(self, snapshot: Snapshot, only: Collection[Ref] | None, namespace: str = "") -> None:
        everything = workloads(snapshot)
        self.context = context = Context(snapshot, everything, ())
        named = [snapshot.get(Service, ref.namespace, ref.name) for ref in only or () if ref.kind == "Service"]
        backends = [backend.ref for service in named if service for backend in context.backends(service)]
        self._only = None if only is None else {*only, *backends}
        self.asked = to_judge(everything, snapshot, self._only)
        self._namespace = namespace if only is None else ""
        if self._namespace:
            self.asked = [each for each in self.asked if each.namespace == namespace or not each.stored]
        context.judged = self._with_possible_causes() if self._may_have_causes_elsewhere() else self.asked

    def holds(self, ref: Ref) -> bool:
        if self._only is not None:
            return ref in self._only
        if self._namespace:
            return ref.namespace == self._namespace or not self._is_stored(ref)
        coverage = self.context.snapshot.coverage
        elsewhere = not ref.namespace or ref.namespace in coverage.called
        return not (coverage.namespace and elsewhere) or not self._is_stored(ref)

    def filter(self, groups: Sequence[Group]) -> list[Group]:
        """Those asked for with their causes, and with what a node or another such object that was named took down."""
        kept: set[Group] = set()
        for group in groups:
            if self.holds(group.object):
                kept.update(group.with_causes())
                if self._only is not None and not group.object.namespace:
                    kept.update(group.with_all_caused())
        return [group for group in groups if group in kept]

    def _with_possible_causes(self) -> list[Workload]:
        judges, asked = self.context.snapshot.coverage.judges, set(self.asked)
        return [w for w in self.context.workloads if w in asked or judges(w.namespace, stored=w.stored)]

    def _is_stored(self, ref: Ref) -> bool:
        subject = self.context.workload(ref) or self.context.snapshot.find(ref)
        if subject is None:
            origin = self.context.snapshot.origins.get(ref)
            return not (origin and origin.is_manifest)
        return subject.stored

    def _may_have_causes_elsewhere(self) -> bool:
        if self._only is None or len(self._only) > len(self.asked) or self.context.snapshot.logs:
            return True
        return any(workload_health(workload, self.context) is not HEALTHY for workload in self.asked)
