"""Writes eviction requests on pods."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import NamedTuple

from msgspec.structs import replace

from podwright.cluster.client.api import Api, ApiError, path_of
from podwright.cluster.write.edits import Tree, edit
from podwright.daemon.guard.callers import EVICTS_IN_BACKGROUND
from podwright.daemon.guard.pacing import WritePacing
from podwright.model.decoding.sharing import Recent
from podwright.model.objects.pods import Pod
from podwright.model.objects.records.eviction_request import REQUEST_ANNOTATION, EvictionRequest, request_on

_IN_PROGRESS = "descheduler.alpha.kubernetes.io/eviction-in-progress"
_MERGE_PATCH = "application/merge-patch+json"
_SLOWEST_WRITE = 45
_WRITE_PAUSE = 0.03  # Moves begin far more slowly, so a burst of writes would only hold up answers.
_FAILURE_SECONDS = 300
_REMEMBERED = 5000


def change_request(api: Api, pod: Pod, change: Callable[[EvictionRequest | None], EvictionRequest | None]) -> None:
    """`change` is given the request that the pod has now. None stands for no request."""

    def patch(tree: Tree) -> Tree | None:
        meta, annotations = tree["metadata"], tree["metadata"].get("annotations", {})
        found = EvictionRequest.parse(annotations.get(REQUEST_ANNOTATION, ""), meta["uid"])
        if meta["uid"] != pod.metadata.uid or "deletionTimestamp" in meta or (wanted := change(found)) == found:
            return None
        return {"metadata": {"annotations": _annotations(pod, wanted)}}

    edit(api, Pod, pod.namespace, pod.name, patch)


def _annotations(pod: Pod, request: EvictionRequest | None) -> dict[str, str | None]:
    written = {REQUEST_ANNOTATION: str(request) if request else None}
    if EVICTS_IN_BACKGROUND in pod.metadata.annotations:
        written[_IN_PROGRESS] = "" if request and not request.declined else None
    return written


def _record(api: Api, pod: Pod, request: EvictionRequest) -> None:
    """A request that is already there only gets an earlier deadline."""

    def merged(found: EvictionRequest | None) -> EvictionRequest:
        return replace(found, deadline=min(found.deadline, request.deadline)) if found else request

    # The cached pod is nearly always current, which saves reading it.
    meta = {"resourceVersion": pod.metadata.resource_version, "annotations": _annotations(pod, merged(request_on(pod)))}
    try:
        path = path_of(Pod, pod.namespace, pod.name)
        api.request("PATCH", path, bytes, body={"metadata": meta}, content_type=_MERGE_PATCH, repeatable=True)
    except ApiError as error:
        if error.status not in (404, 409):
            raise
        change_request(api, pod, merged)


class _Write(NamedTuple):
    request: EvictionRequest
    outcome: Future[None]
    began: float


class RequestWriter:
    """Records requests in the background, so that no answer waits for the API server. Safe for threads."""

    def __init__(self, api: Api, pool: Executor, pacing: WritePacing) -> None:
        self._api, self._pool, self._pacing, self._lock = api, pool, pacing, threading.Lock()
        self._writes = Recent[_Write](_REMEMBERED)

    def pending(self, pod: Pod) -> EvictionRequest | None:
        """The request that is yet to be written."""
        with self._lock:
            write = self._writes.get(pod.metadata.uid)
        return write.request if write and not write.outcome.done() else None

    def record(self, pod: Pod, request: EvictionRequest) -> str:
        """Why an earlier try did not work, if so."""
        with self._lock:
            if earlier := self._writes.get(request.uid):
                outcome, age = earlier.outcome, time.monotonic() - earlier.began
                if not outcome.done():
                    return "the API server is too slow" if age > _SLOWEST_WRITE else ""
                if outcome.exception() and age < _FAILURE_SECONDS:
                    return str(outcome.exception())
            self._pacing.note_new_request()
            outcome = self._pool.submit(self._write, pod, request, now := time.monotonic())
            self._writes.put(request.uid, _Write(request, outcome, now))
        return ""

    def _write(self, pod: Pod, request: EvictionRequest, queued_at: float) -> None:
        _record(self._api, pod, request)
        # Also time for the cache to show it, while it still counts as pending.
        self._pacing.pause(_WRITE_PAUSE, queued_at)
