"""Informers that follow what a check would list: any kind, in the version that is served, and no wider."""

import math
import threading
import time
import zlib
from collections.abc import Callable
from urllib.parse import quote

import msgspec
from msgspec.structs import force_setattr

from podwright.cluster.client.api import Api, ApiError, path_of
from podwright.cluster.read.discovery import Served
from podwright.cluster.read.lists import KindList, scopes_of
from podwright.cluster.read.masking_decoder import Item, MaskingDecoder
from podwright.cluster.watch.informer import Informer
from podwright.cluster.watch.urgency import is_urgent
from podwright.model.coverage import ALL_NAMESPACES
from podwright.model.errors import PodwrightError
from podwright.model.objects.meta import Object, Struct
from podwright.model.redact import shown

_LONGEST_VALUE = 100
_START_SECONDS = 30

_Taken = tuple[tuple[str, str], Object | None]


class KindInformer(Informer):
    """Tells `touched` the namespace and name of each object that is listed, added or changed."""

    _relisted = "twice a minute"

    def __init__(
        self,
        api: Api,
        kind: type[Object],
        namespace: str,
        changed: threading.Condition,
        warn: Callable[[str], None],
        served: Served | None = None,
        touched: Callable[[str, str], None] = lambda *_: None,
    ) -> None:
        super().__init__(api, kind, namespace, changed, warn)
        self._served, self._touched, self._refused_at = served, touched, math.inf
        self._namespaces = tuple(scopes_of(kind, namespace))  # type: ignore[assignment]
        self.urgent_changes = 0

    def as_list(self) -> KindList:
        """While `changed` is held."""
        if down := self.down:
            return KindList(denied=down)
        unreadable = ["/".join(filter(None, (self.kind.__name__, *key))) for key in self.unreadable]
        items = [Item(each, b"") for each in self.store.objects.values()]
        return KindList(items, self.scope, self.denied, unreadable)

    def _list_if_served(self, namespace: str) -> list[_Taken] | None:
        if not (served := self._served):
            self._path = path_of(self.kind, namespace)
        else:
            scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and served.namespaced else ""
            self._path = f"/apis/{served.api}{scope}/{served.plural}"
        version = served.api if served else self.kind.api
        self._decoder = MaskingDecoder(self.kind, version, keep_text=False, release=self._api.release)
        try:
            # `run` tries again, and meanwhile says why it failed.
            taken, self._resource_version = self._api.list(self._path, self._take, attempts=3)
        except ApiError as error:
            if error.status in (403, 404) and self._may_be_starting(namespace):
                raise PodwrightError(str(error)) from None
            if error.status != 404 or self.kind.api == "v1":
                raise
            return None
        self._refused_at = math.inf
        return taken

    def _note(self, before: Object | None, after: Object | None) -> None:
        self.urgent_changes += is_urgent(before, after)

    def _may_be_starting(self, namespace: str) -> bool:
        """An API server that has just started refuses what it allowed before, until it has loaded its roles."""
        if self.scope != (namespace or ALL_NAMESPACES):
            return False
        self._refused_at = min(self._refused_at, time.monotonic())
        return time.monotonic() - self._refused_at < _START_SECONDS

    def _take(self, raw: msgspec.Raw) -> _Taken:
        taken = super()._take(raw)
        self._touched(*taken[0])
        return taken


class _ConfigData(Struct, frozen=True):
    data: dict[str, str] | None = None


class ConfigMapInformer(KindInformer):
    """Of each value it keeps only what shows a change: `CHECKSUM:TEXT`, with the masked text if that is short."""

    def _take(self, raw: msgspec.Raw) -> _Taken:
        key, found = super()._take(raw)
        if found:
            data = msgspec.json.decode(raw, type=_ConfigData).data or {}
            force_setattr(found, "data", {name: _digest(name, text) for name, text in data.items()})
        return key, found


def _digest(key: str, text: str) -> str:
    short = len(text) <= _LONGEST_VALUE and "\n" not in text
    return f"{zlib.crc32(text.encode()):x}:{shown(key, text) if short else '(long text)'}"
