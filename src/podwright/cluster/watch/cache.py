"""A live cluster as Snapshots that cost no request."""

import threading
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from typing import TypeVar, cast

from podwright.cluster.client.api import Api
from podwright.cluster.watch.cache_copy import CacheCopy, CacheSnapshot, ObjectChange
from podwright.cluster.watch.following import Following
from podwright.cluster.watch.informer import Informer
from podwright.model.coverage import Coverage
from podwright.model.errors import PodwrightError
from podwright.model.objects.meta import Object, Version
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import Pod
from podwright.model.snapshot import Snapshot

K = TypeVar("K", bound=Object)

_GLANCE = 0.1  # seconds between looks at `stopping`


class StaleError(PodwrightError):
    """The cluster's present state is not known, so nothing may be decided."""


class Cache(Following):
    """Follows `kinds`, and always pods and nodes, while its `with` block lasts.

    `snapshot` and `wait_for_change` are for one thread, and so are `copy` and `update_copy`. Any thread may call the
    rest, which never wait. `trim` may drop from each new object what its reader has no use for.
    A kind that is denied cluster-wide is followed in `namespace`, if one is given.
    """

    def __init__(
        self,
        api: Api,
        kinds: Iterable[type[Object]] = (),
        *,
        namespace: str = "",
        warn: Callable[[str], None],
        trim: Callable[[Object], None] | None = None,
        judged_as: Version | None = None,
        annotation: str = "",
    ) -> None:
        self._judged_as = judged_as
        self._changed = threading.Condition()
        followed: list[type[Object]] = [Pod, Node, *kinds]
        super().__init__(api, [Informer(api, kind, namespace, self._changed, warn) for kind in dict.fromkeys(followed)])
        for informer in self._informers:
            informer.trim = trim
        self._informers[0].store.annotation = annotation
        self._seen = -1
        self._latest: Snapshot | None = None
        self._latest_at = 0.0

    @property
    def version(self) -> Version | None:
        """The one that its Snapshots are judged by."""
        return self._judged_as or self._version

    @property
    def down(self) -> str:
        """Why there is no fresh state right now; empty if there is."""
        return next(filter(None, (informer.down for informer in self._informers)), "")

    def reached(self, kind: type[Object]) -> int:
        """The resourceVersion that the kind is current to; 0 if that is not known."""
        with self._changed:
            versions = [each.reached for each in self._informers if each.kind is kind]
        return next((int(version) for version in versions if version.isdecimal()), 0)

    def get(self, kind: type[K], namespace: str, name: str) -> K | None:
        """Raises StaleError, as do the next three."""
        return cast("K | None", self._current(kind).store.objects.get((namespace, name)))

    def annotated(self) -> list[Pod]:
        """The pods that have `annotation`, at no cost for the others."""
        return cast("list[Pod]", list(self._current(Pod).store.annotated.values()))

    def annotated_snapshot(self) -> tuple[Snapshot, list[Pod]]:
        """`snapshot` and `annotated`, of one moment."""
        with self._changed:
            return self.snapshot(), self.annotated()

    def part(self, namespace: str) -> Snapshot:
        """One namespace's objects, in a Snapshot that no other thread has."""
        self._current(Pod)
        # Copying a dict's values is one step, which no other thread comes between.
        stores = (each.store for each in self._informers)
        held = chain.from_iterable(list(store.by_namespace.get(namespace, {}).values()) for store in stores)
        return Snapshot(held, coverage=self._coverage, now=self.now, version=self.version)

    @cached_property
    def copy(self) -> CacheCopy:
        """It changes only in `update_copy`, which must then be called now and again."""
        with self._changed:
            for informer in self._informers:
                informer.store.changed_keys = set()
            return CacheCopy(self._informers, self._coverage, self.now, self.version)

    def update_copy(self) -> list[ObjectChange]:
        """While the cache is `down`, some kinds are empty."""
        copy = self.copy
        with self._changed:
            keys = {each: each.store.changed_keys for each in self._informers if each.store.changed_keys}
            for informer in keys:
                informer.store.changed_keys = set()
            return copy.take_changes(keys, self._coverage, self.now)

    def snapshot(self, *, timeout: float = 0, stopping: Callable[[], bool] = bool) -> Snapshot:
        """Every kind whole and current, or StaleError.

        It waits for lists that are going well however long they take, and for `timeout` seconds if one has failed.
        """
        asked = time.monotonic()
        with self._changed:
            while behind := [informer for informer in self._informers if not informer.covers(asked)]:
                self._latest = None  # Or else a kind that is listed again would be held twice.
                if stopping():
                    raise StaleError("stopped before the cluster was read")
                if time.monotonic() - asked >= timeout and (failed := [f.failure for f in behind if f.failure]):
                    raise StaleError(f"the cluster's present state is not known: {failed[0]}")
                self._changed.wait(_GLANCE)
            for informer in self._informers:
                if informer.kind in (Pod, Node) and not informer.scope:
                    raise StaleError(
                        f"{self._api.connection.origin} may not list {informer.kind.plural}: {informer.denied}"
                    )
            # An unchanged one keeps its indexes; only its `now` ages.
            if self._latest is None or self._seen != self._changes or time.monotonic() - self._latest_at > 1:
                self._latest = CacheSnapshot(self._informers, self._coverage, self.now, self.version)
                self._latest_at, self._seen = time.monotonic(), self._changes
            return self._latest

    def wait_for_change(self, timeout: float) -> bool:
        """Whether anything has changed since the latest Snapshot. A kind that can't be watched wakes nobody."""
        with self._changed:
            return self._changed.wait_for(lambda: self._changes != self._seen, timeout)

    @property
    def _changes(self) -> int:
        return sum(informer.changes for informer in self._informers)

    def _current(self, kind: type[Object]) -> Informer:
        if down := self.down:
            raise StaleError(f"the cluster's present state is not known: {down}")
        return next(informer for informer in self._informers if informer.kind is kind)

    @property
    def _coverage(self) -> Coverage:
        listed = {
            informer.kind.__name__: informer.scope
            for informer in self._informers
            if informer.scope and not informer.unreadable
        }
        denied = {informer.kind.__name__: informer.denied for informer in self._informers if informer.denied}
        return Coverage(listed, denied)
