"""Keeps one kind's objects current: a list, then a watch from where the list ended."""

import threading
import time
from collections.abc import Callable

import msgspec

from podwright.cluster.client.api import Api, ApiError, path_of
from podwright.cluster.read.discovery import is_served
from podwright.cluster.read.masking_decoder import Item, MaskingDecoder
from podwright.cluster.watch.store import Key, ObjectStore
from podwright.model.coverage import ALL_NAMESPACES
from podwright.model.errors import PodwrightError
from podwright.model.objects.generic import AddOnObject
from podwright.model.objects.meta import Object, Struct

# A dead connection looks just like a quiet watch. So the server is asked to end each one soon, as a sign of life.
_WATCH_SECONDS = 20
_LATE_SECONDS = 5
_POLL_SECONDS = 1
_DENIED_SECONDS = 60
_LONGEST_PAUSE = 5


class _Name(Struct, frozen=True):
    namespace: str = ""
    name: str = ""
    resource_version: str = ""


class _Named(Struct, frozen=True):
    metadata: _Name = _Name()


class _WatchError(Struct, frozen=True):
    code: int = 0
    message: str = ""


class _Change(Struct, frozen=True):
    type: str
    object: msgspec.Raw


_decode_change = msgspec.json.Decoder(_Change).decode
_decode_name = msgspec.json.Decoder(_Named).decode


class Informer:
    """Runs in a thread of its own. Its public members change only while `changed` is held, and agree only then."""

    _relisted = "for every move"

    def __init__(
        self, api: Api, kind: type[Object], namespace: str, changed: threading.Condition, warn: Callable[[str], None]
    ) -> None:
        self.kind = kind
        self.store = ObjectStore()
        self.unreadable: set[Key] = set()
        self.scope = ""
        """The namespace in which the kind is listed, ALL_NAMESPACES, or empty if it is not."""
        self.denied = ""
        self.failure = ""
        """Why the latest attempt ended, until one works."""
        self.changes = 0
        self.polled = False
        """Whether it may be listed but not watched."""
        self.reached = ""
        """The resourceVersion that `store` is current to."""
        self.trim: Callable[[Object], None] | None = None
        """Is given each object before anyone else sees it."""
        self._api, self._changed, self._warn = api, changed, warn
        self._namespaces = ("", namespace) if namespace and kind.namespaced else ("",)
        self._whole = False
        self._heard = self._listed_at = 0.0
        self._path = self._resource_version = ""
        self._wanted, self._closed = threading.Event(), threading.Event()

    @property
    def down(self) -> str:
        """Why `store` can't be trusted now; empty if it can."""
        if not self._whole:
            return self.failure or f"{self.kind.plural} are being listed"
        if self.scope and not self.polled and time.monotonic() - self._heard > _WATCH_SECONDS + _LATE_SECONDS:
            return f"the watch of {self.kind.plural} has gone silent"
        return ""

    def covers(self, moment: float) -> bool:
        """Whether it holds what was true at a moment. A feed that can't watch is asked to list again if not."""
        if self.polled and self._listed_at < moment - _POLL_SECONDS:
            self._wanted.set()
            return False
        return not self.down

    def start(self) -> None:
        threading.Thread(target=self.run, name=f"watch {self.kind.plural}", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._wanted.set()

    def run(self) -> None:
        pause = 0.0
        while not self._closed.wait(pause):
            began = time.monotonic()
            try:
                self._follow()
                pause = 0
            except Exception as error:  # Whatever it was, a thread that died would leave the objects looking current.
                with self._changed:
                    # A resumed watch never says when it has caught up. Only a new list is known to be whole.
                    expired = self._whole and isinstance(error, ApiError) and error.status == 410
                    self._whole = False
                    self.store.replace({})
                    self.failure = "" if expired else str(error) or repr(error)
                    self._announce()
                lasted = time.monotonic() - began > _WATCH_SECONDS
                pause = 0.1 if lasted else min(max(pause * 2, 0.1), _LONGEST_PAUSE)

    def _follow(self) -> None:
        self._wanted.clear()
        self._list()
        if not self.scope:
            self._closed.wait(_DENIED_SECONDS)
            return
        try:
            while not self.polled and not self._closed.is_set():
                self._watch()
        except ApiError as error:
            if error.status not in (403, 405):
                raise
            self._warn(f"may list {self.kind.plural} but not watch them, so they are listed again {self._relisted}")
            with self._changed:
                self.polled = self._whole = True
                self.failure = ""
                self._announce()
        self._wanted.wait()

    def _list(self) -> None:
        began, denied, scope = time.monotonic(), "", ""
        taken: list[tuple[Key, Object | None]] = []
        for namespace in self._namespaces:
            try:
                if (found := self._list_if_served(namespace)) is not None:
                    taken, scope = found, namespace or ALL_NAMESPACES
                break
            except ApiError as error:
                if error.status != 403:
                    raise
                denied = error.reason
        with self._changed:
            self.store.replace({key: found for key, found in taken if found is not None})
            self.unreadable = {key for key, found in taken if found is None}
            self.scope, self.denied, self._listed_at = scope, denied, began
            self.reached = self._resource_version
            self.polled = self.polled and bool(scope)
            self._whole = self.polled or not scope
            if self._whole:
                self.failure = ""
            self._announce()

    def _list_if_served(self, namespace: str) -> list[tuple[Key, Object | None]] | None:
        self._path = path_of(self.kind, namespace)
        self._decoder = MaskingDecoder(self.kind, self.kind.api, keep_text=False, release=self._api.release)
        try:
            if issubclass(self.kind, AddOnObject) and not is_served(self._api, self.kind):
                return None
            taken, self._resource_version = self._api.list(self._path, self._take)
        except ApiError as error:
            if error.status != 404 or self.kind.api == "v1":
                raise
            return None
        return taken

    def _watch(self) -> None:
        query: dict[str, str | int] = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._resource_version,
            "timeoutSeconds": _WATCH_SECONDS,
        }
        began = time.monotonic()
        attempts = 1 if self._whole else 4  # While the objects count as current, a failure must show at once.
        with self._api.stream(self._path, query, _WATCH_SECONDS + _LATE_SECONDS, attempts=attempts) as lines:
            with self._changed:
                self._heard = time.monotonic()
                if not self._whole:
                    self._whole, self.failure = True, ""
                    self._announce()
            for line in lines:
                if self._closed.is_set():
                    return
                self._apply(_decode_change(line))
        if time.monotonic() - began < _WATCH_SECONDS / 2:
            # The server does this to a watcher that has fallen behind, and when it shuts down.
            raise PodwrightError(f"{self._api.server} ended the watch of {self.kind.plural} early")

    def _apply(self, change: _Change) -> None:
        if change.type == "ERROR":
            failure = msgspec.json.decode(change.object, type=_WatchError)
            raise ApiError(f"watch {self._api.server}{self._path}", failure.code, failure.message)
        name = _decode_name(change.object).metadata
        key, found = (name.namespace, name.name), None
        if change.type in ("ADDED", "MODIFIED"):
            found = self._take(change.object)[1]
        self._resource_version = name.resource_version
        with self._changed:
            self._heard, self.reached = time.monotonic(), name.resource_version
            if change.type == "BOOKMARK":
                return
            self.unreadable.discard(key)
            self._note(self.store.objects.get(key), found)
            self.store.put(key, found)
            if found is None and change.type != "DELETED":
                self.unreadable.add(key)
            self._announce()

    def _note(self, before: Object | None, after: Object | None) -> None:
        """Is told of each change that a watch brings, while `changed` is held."""

    def _take(self, raw: msgspec.Raw) -> tuple[Key, Object | None]:
        item = self._decoder.take(raw)
        if isinstance(item, Item):
            if self.trim:
                self.trim(item.object)
            return (item.object.namespace, item.object.name), item.object
        name = _decode_name(raw).metadata
        if (name.namespace, name.name) not in self.unreadable:
            self._warn(f"left out, as podwright can't read it: {item.cause}")
        return (name.namespace, name.name), None

    def _announce(self) -> None:
        self.changes += 1
        self._changed.notify_all()
