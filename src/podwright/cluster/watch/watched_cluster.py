"""All that a live check reads, kept current: the lists by watches, and the rest by asking again when it is old."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Self

from podwright.cluster.client.api import Api, ApiError, path_of
from podwright.cluster.client.cached_api import CachedApi
from podwright.cluster.read.discovery import Served, custom_kinds, discover, list_custom
from podwright.cluster.read.lists import KindList
from podwright.cluster.read.reader import Kinds, Listed, git_version, listed_kinds, with_evidence
from podwright.cluster.watch.cache import StaleError
from podwright.cluster.watch.kind_informer import ConfigMapInformer, KindInformer
from podwright.model.coverage import ALL_NAMESPACES
from podwright.model.objects.config import ConfigMap
from podwright.model.objects.kinds import ADD_ON_KINDS, generic_kind, kind_for
from podwright.model.objects.meta import Object, Version
from podwright.model.objects.nodes import Lease
from podwright.model.objects.pods import Pod
from podwright.model.releases.features import is_worth_listing
from podwright.model.snapshot import Snapshot

_EVIDENCE_SECONDS = 30
_SLOW_SECONDS = 300
_MOST_CUSTOM_WATCHES = 100
_NEW_WATCH_SECONDS = 5


class WatchedCluster:
    """Watches while its `with` block lasts. `namespace` is empty for all. Any thread may ask `down`.

    `trim` makes, for each built-in kind, what may drop from a new object the parts that no rule reads.
    """

    def __init__(
        self,
        api: Api,
        namespace: str,
        diagnose: Kinds,
        warn: Callable[[str], None],
        trim: Callable[[], Callable[[Object], None]],
    ) -> None:
        self._api, self._namespace, self._diagnose, self._warn = api, namespace, diagnose, warn
        self._changed = threading.Condition()
        self._evidence = CachedApi(api, _EVIDENCE_SECONDS)
        self.slow_api = CachedApi(api, _SLOW_SECONDS)
        """For ConfigMaps' whole texts, which a change to them expires, and for kinds that are not watched."""
        self._informer = partial(KindInformer, api, namespace=namespace, changed=self._changed, warn=warn)
        self._built_in = [
            self._informer(kind, touched=self._forget_logs) if kind is Pod else self._informer(kind)
            for kind in listed_kinds(diagnose)
        ]
        for informer in self._built_in:
            informer.trim = trim()
        self._config = ConfigMapInformer(api, ConfigMap, namespace, self._changed, warn, touched=self._forget_config)
        self._custom: dict[Served, KindInformer] = {}

    def __enter__(self) -> Self:
        git_version(self._api)  # Alone and first, so that a wrong address or credential fails at once.
        for informer in (*self._built_in, self._config):
            informer.start()
        return self

    def __exit__(self, *_: object) -> None:
        for informer in self._informers:
            informer.close()

    @property
    def down(self) -> str:
        """Why the present state is not known; empty if it is. A custom kind that fails is only skipped."""
        failed = (informer.failure for informer in self._built_in if informer.down)
        return next(filter(None, failed), "") or next(filter(None, (each.down for each in self._built_in)), "")

    @property
    def changes(self) -> int:
        """Grows with each change, other than the kubelets' heartbeats."""
        return sum(informer.changes for informer in self._informers if informer.kind is not Lease)

    @property
    def urgent_changes(self) -> int:
        """Grows with each change that may be a new failure."""
        return sum(informer.urgent_changes for informer in self._informers)

    def config_maps(self) -> list[Object] | None:
        """As a ConfigMapInformer keeps them. None while they are not known."""
        with self._changed:
            known = self._config.scope and not self._config.down
            return list(self._config.store.objects.values()) if known else None

    def snapshot(self) -> Snapshot:
        """What a live check would read now. Raises StaleError, or another PodwrightError."""
        self._require_current()
        for cache in (self._evidence, self.slow_api):
            cache.forget_expired()
        version = git_version(self._api)  # Its answer also shows that the server is there, and its clock.
        served, lists = self._follow_custom_kinds()
        with self._changed:
            self._require_current()
            for informer in self._informers:
                informer.covers(time.monotonic() - _EVIDENCE_SECONDS)  # One that may not watch then lists again.
            wanted = (each for each in self._built_in if is_worth_listing(each.kind, Version.parse(version)))
            lists |= {informer.kind.__name__: informer.as_list() for informer in wanted}
            lists |= {_list_name(each): informer.as_list() for each, informer in self._custom.items()}
        listed = Listed(lists, served, version, self._api.server_time)
        snapshot = with_evidence(self._evidence, listed, self._namespace, warn=self._warn, diagnose=self._diagnose)
        self._require_current()  # Or else logs may be missing only because the server went away.
        return snapshot

    @property
    def _informers(self) -> list[KindInformer]:
        return [*self._built_in, self._config, *self._custom.values()]

    def _require_current(self) -> None:
        if down := self.down:
            raise StaleError(down)

    def _follow_custom_kinds(self) -> tuple[list[Served], dict[str, KindList]]:
        """Starts and ends watches as kinds come and go. Returns the served kinds, and the lists that no watch gives."""
        try:
            served = discover(self._evidence)
        except ApiError as error:
            if error.status != 403:
                raise
            return [], {"custom resources": KindList(denied=error.reason)}
        custom = custom_kinds(served, self._namespace)
        add_ons = [each for each in served if kind_for(each.api, each.kind) in ADD_ON_KINDS]
        wanted = {*add_ons, *custom[:_MOST_CUSTOM_WATCHES]}
        for gone in self._custom.keys() - wanted:
            self._custom.pop(gone).close()
        new = []
        for each in wanted - self._custom.keys():
            kind = kind_for(each.api, each.kind) or generic_kind(each.api, each.kind)
            new.append(informer := self._informer(kind, served=each))
            self._custom[each] = informer
            informer.start()
        with self._changed:
            self._changed.wait_for(lambda: all(each.failure or not each.down for each in new), _NEW_WATCH_SECONDS)
        unserved = {kind.__name__: KindList(scope=self._namespace or ALL_NAMESPACES) for kind in ADD_ON_KINDS}
        rest = list_custom(self.slow_api, custom[_MOST_CUSTOM_WATCHES:], self._namespace, keep_text=False)
        return served, unserved | rest

    def _forget_logs(self, namespace: str, name: str) -> None:
        self._evidence.forget(f"{path_of(Pod, namespace, name)}/log")

    def _forget_config(self, namespace: str, name: str) -> None:
        for cache in (self._evidence, self.slow_api):
            cache.forget(path_of(ConfigMap, namespace, name))


def _list_name(served: Served) -> str:
    return served.kind if kind_for(served.api, served.kind) else f"{served.kind}.{served.group}"
