"""Turns what the server sent into masked objects, so that a live read and a saved one hold the same."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from podwright.cluster.masking import mask_object, masked_annotations, masked_text
from podwright.model.decode import Decoder, InvalidObjectError
from podwright.model.meta import Object
from podwright.model.pods import Pod, PodSpec


class Item(NamedTuple):
    object: Object
    text: bytes
    """The whole masked object as JSON. Empty unless it is to be saved."""


class Unreadable(NamedTuple):
    cause: str


class Intake:
    """For one kind in one API version, and one thread."""

    def __init__(self, kind: type[Object], api: str, *, keep_text: bool, keep_data: bool = False) -> None:
        self._kind, self._keep_text, self._keep_data = kind, keep_text, keep_data
        self._type = {"apiVersion": api, "kind": kind.__name__}  # A list's items come without these.
        self._decoder = Decoder()
        self._masked_specs: dict[tuple[int, int], tuple[PodSpec, PodSpec]] = {}

    def take(self, raw: bytes | msgspec.Raw) -> Item | Unreadable:
        try:
            return self._pod(raw) if self._kind is Pod and not self._keep_text else self._masked(raw)
        except InvalidObjectError as error:
            meta = msgspec.json.decode(raw).get("metadata", {})
            name = "/".join(filter(None, (self._kind.__name__, meta.get("namespace"), meta.get("name"))))
            return Unreadable(f"{name}: {error}")

    def _masked(self, raw: bytes | msgspec.Raw) -> Item:
        tree = self._type | msgspec.json.decode(raw)
        mask_object(tree, keep_data=self._keep_data)
        text = msgspec.json.encode(tree)
        return Item(self._decoder.from_json(self._kind, text), text if self._keep_text else b"")

    def _pod(self, raw: bytes | msgspec.Raw) -> Item:
        """Masking costs several times what decoding does, so replicas reuse the first one's masked containers."""
        pod = self._decoder.from_json(Pod, raw)
        spec, annotations = pod.spec, pod.metadata.annotations
        key = (id(spec.containers), id(spec.init_containers))  # The Decoder shares equal ones.
        known = self._masked_specs.get(key)
        if known is None or any(text and masked_text(text) != text for text in _free_text(pod)):
            item = self._masked(raw)
            assert isinstance(item.object, Pod)
            self._masked_specs[key] = (spec, item.object.spec)  # Keeping `spec` keeps its ids from being reused.
            return item
        masked = known[1]
        if masked.containers is not spec.containers or masked.init_containers is not spec.init_containers:
            pod = replace(pod, spec=replace(spec, containers=masked.containers, init_containers=masked.init_containers))
        if annotations and (safe := masked_annotations(annotations)) != annotations:
            pod = replace(pod, metadata=replace(pod.metadata, annotations=safe))
        return Item(pod, b"")


def _free_text(pod: Pod) -> Iterator[str]:
    status = pod.status
    yield status.message
    for condition in status.conditions:
        yield condition.message
    for container in status.all_containers + status.ephemeral_container_statuses:
        for state in (container.state, container.last_state):
            if detail := state.waiting or state.terminated:
                yield detail.message
