"""Some workloads of one namespace, with their pods, Events and logs, kept current by watches."""

import math
import threading
import time
from collections.abc import Callable, Sequence

from podwright.cluster.client.api import Api
from podwright.cluster.read.logs import fetch_logs, wanted_logs
from podwright.cluster.watch.cache import StaleError
from podwright.cluster.watch.following import Following
from podwright.cluster.watch.namespace_informer import NamespaceInformer
from podwright.model.errors import PodwrightError
from podwright.model.objects.add_ons.argo_rollouts import Rollout
from podwright.model.objects.controllers import Deployment, ReplicaSet
from podwright.model.objects.events import Event
from podwright.model.objects.kinds import KINDS
from podwright.model.objects.meta import Object, Ref
from podwright.model.objects.pods import Pod
from podwright.model.snapshot import LogKey, Snapshot
from podwright.model.workload import workloads

_POLL_SECONDS = 2  # for a kind that the account may list but not watch
_LOG_SECONDS = 5
_MOST_LOGS = 8
_WITH: dict[type[Object], Sequence[type[Object]]] = {Deployment: (ReplicaSet,), Rollout: (ReplicaSet, Deployment)}
"""A Rollout may take its template from a Deployment."""


class RolloutView(Following):
    """Unlike a Cache, it reads nothing outside the namespace, so its cost doesn't grow with the cluster."""

    def __init__(self, api: Api, refs: Sequence[Ref], warn: Callable[[str], None]) -> None:
        self._refs, self._warn, self._changed = refs, warn, threading.Condition()
        self._owners = list(dict.fromkeys(KINDS[ref.kind] for ref in refs))
        beside = dict.fromkeys(kind for each in self._owners for kind in _WITH.get(each, ()))
        kinds: list[type[Object]] = [*self._owners, Pod, Event, *(kind for kind in beside if kind not in self._owners)]
        informers = [NamespaceInformer(api, kind, refs[0].namespace, self._changed, lambda _: None) for kind in kinds]
        super().__init__(api, informers)
        self._warned: set[type[Object]] = set()
        self._logs: dict[LogKey, str] = {}
        self._logs_at = -math.inf

    def snapshot(self) -> Snapshot | None:
        """Every kind whole and current; None while one is being listed, and StaleError while that fails."""
        objects = self._objects()
        if objects is None:
            return None
        owners = workloads(Snapshot(found for found in objects if not isinstance(found, Pod | ReplicaSet | Event)))
        selectors = [owner.selector for owner in owners if owner.ref in self._refs and owner.selector]
        # Any pod that is stopping may be making room.
        kept = [
            found
            for found in objects
            if not isinstance(found, Pod | ReplicaSet)
            or found.metadata.deletion_timestamp
            or any(selector.matches(found.labels) for selector in selectors)
        ]
        now = self.now
        self._renew_logs(Snapshot(kept, now=now))
        return Snapshot(kept, now=now, version=self._version, logs=self._logs)

    def _objects(self) -> list[Object] | None:
        with self._changed:
            behind = [informer for informer in self._informers if not informer.covers(time.monotonic() - _POLL_SECONDS)]
            if failure := next((informer.failure for informer in behind if informer.failure), ""):
                raise StaleError(f"the cluster's present state is not known: {failure}")
            for informer in self._informers:
                if informer.denied and not informer.scope and informer.kind not in self._warned:
                    refusal = f"{self._api.connection.origin} may not list {informer.kind.plural}"
                    if informer.kind in self._owners:
                        raise PodwrightError(f"{refusal}: {informer.denied}")
                    self._warn(f"{refusal}, so a failure may show late, or only as a timeout")
                    self._warned.add(informer.kind)
            return None if behind else [found for each in self._informers for found in each.store.objects.values()]

    def _renew_logs(self, snapshot: Snapshot) -> None:
        """Only those of containers that have had a warning, which an ordinary start's mostly have not."""
        warned = [
            pod
            for pod in snapshot.all(Pod)
            if not pod.ready and any(event.type == "Warning" for event in snapshot.events_about(pod))
        ]
        if warned and time.monotonic() - self._logs_at >= _LOG_SECONDS:
            self._logs = fetch_logs(self._api, wanted_logs(snapshot, warned)[:_MOST_LOGS]).logs
            self._logs_at = time.monotonic()
