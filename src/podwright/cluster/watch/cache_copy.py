"""The Snapshots that a Cache gives, which cost little more than what has changed."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from podwright.cluster.watch.informer import Informer
from podwright.cluster.watch.store import Key, ObjectStore
from podwright.model.clock import Clock
from podwright.model.coverage import Coverage
from podwright.model.objects.meta import Object, Version
from podwright.model.objects.pods import Pod
from podwright.model.snapshot import Snapshot


class ObjectChange(NamedTuple):
    kind: type[Object]
    before: Any
    after: Any
    """Either is None where there is no such object."""


class CacheSnapshot(Snapshot):
    """It shares with the one before it the kinds and the namespaces in which nothing has changed."""

    def __init__(
        self, informers: Sequence[Informer], coverage: Coverage, now: datetime, version: Version | None
    ) -> None:
        super().__init__((), coverage=coverage, now=now, version=version)
        for each in informers:
            self._objects[each.kind] = self._objects_of(each.store)
            self._by_namespace[each.kind] = {name: each.store.listed(name) for name in each.store.by_namespace}

    def _objects_of(self, store: ObjectStore) -> dict[Key, Object]:
        return store.copy()


class CacheCopy(CacheSnapshot):
    """Brought up to date by its Cache. Its `features` stay those of its first state."""

    def _objects_of(self, store: ObjectStore) -> dict[Key, Object]:
        return dict(store.objects)

    def take_changes(self, keys: Mapping[Informer, set[Key]], coverage: Coverage, now: datetime) -> list[ObjectChange]:
        changes = []
        for informer, changed in keys.items():
            own, by_namespace = self._objects[informer.kind], self._by_namespace[informer.kind]
            for key in changed:
                before, after = own.pop(key, None), informer.store.objects.get(key)
                if after is not None:
                    own[key] = after
                if before != after:
                    changes.append(ObjectChange(informer.kind, before, after))
            for namespace in {namespace for namespace, _ in changed}:
                if namespace in informer.store.by_namespace:
                    by_namespace[namespace] = informer.store.listed(namespace)
                else:
                    by_namespace.pop(namespace, None)
                if informer.kind is Pod:
                    self._label_indexes.pop(namespace, None)
                    self._controller_indexes.pop(namespace, None)
        for index in ("_kinds_by_name", "_pods_by_node", "_events"):
            vars(self).pop(index, None)
        self.coverage, self.clock = coverage, Clock.at(now)
        return changes
