"""Decodes pods so that replicas share all that they have in common.

150,000 pods come from a few thousand templates. A part whose text has been seen before is not decoded again, which
saves most of the time and memory, and lets later steps recognise equal parts by their identity.
"""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar, get_type_hints

from msgspec import Raw, defstruct
from msgspec.structs import asdict, force_setattr, replace

from podwright.model.decoding.interning import (
    intern_details,
    interned,
    interned_annotations,
    interned_containers,
    interned_map,
    interned_part,
    interned_parts,
)
from podwright.model.decoding.json_codec import json_decoder
from podwright.model.decoding.unknown_fields import POD_SPEC
from podwright.model.objects.meta import ObjectMeta, Struct
from podwright.model.objects.pods import ContainerState, ContainerStatus, Pod, PodSpec, PodStatus

T = TypeVar("T")

_TOKEN_VOLUME = re.compile(rb'"kube-api-access-[a-z0-9]{5}"')
_ANY_TOKEN = b'"kube-api-access"'
_CUT_OUT = b"-0.0e-0"
"""Stands in for a spec that is known already."""
_MANAGERS, _END_OF_MANAGERS = b',"managedFields":[', b',"subresource":"status"}]},"spec":'
_METADATA_VARIES = 500  # bytes
_NODE_KEY = b'"nodeName"'
_NODE_NAME = re.compile(rb'"nodeName": ?"([a-z0-9.-]+)"')
_SHARED_PARTS = ("containers", "init_containers", "volumes", "affinity", "tolerations", "topology_spread_constraints")
_SPEC_TYPES = get_type_hints(PodSpec)
_EMPTY_SPEC, _NO_STATE = PodSpec(), ContainerState()


_WireSpec = defstruct("_WireSpec", [(name, Raw, Raw()) for name in _SHARED_PARTS], bases=(PodSpec,), frozen=True)


class _WirePod(Struct, frozen=True):
    metadata: ObjectMeta
    spec: Raw
    status: PodStatus = PodStatus()


class Recent(Generic[T]):
    """A table that forgets what has not been asked for lately, so that a process that runs for months stays small."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._young: dict[Any, T] = {}
        self._old: dict[Any, T] = {}

    def get(self, key: Any) -> T | None:
        found = self._young.get(key)
        if found is None and (found := self._old.get(key)) is not None:
            self.put(key, found)
        return found

    def put(self, key: Any, value: T) -> T:
        if len(self._young) >= self._size:
            self._young, self._old = {}, self._young
        self._young[key] = value
        return value


class _SpecText:
    """What `_around_node` leaves of a spec."""

    def __init__(self, before: bytes, after: bytes) -> None:
        self._before, self._after = before.split(_ANY_TOKEN), after.split(_ANY_TOKEN)
        self._skipped = 0
        """Replicas' metadata is about equally long, so most of it need not be searched."""

    def cut_from(self, pod: bytes) -> tuple[bytes, str] | None:
        """If the text of a pod holds this spec: that text without it, and the node that it names.

        The managedFields go too where they end the metadata, as an API server sends them. No Pod keeps those.
        """
        start = pod.find(b"{", pod.find(b'"spec":', self._skipped))
        self._skipped = max(0, start - _METADATA_VARIES)
        token = _TOKEN_VOLUME.match(pod, start + len(self._before[0]))
        name = token[0] if token else _ANY_TOKEN
        before, after = name.join(self._before), name.join(self._after)
        node = start >= 0 and pod.startswith(before, start) and _NODE_NAME.match(pod, start + len(before))
        if not node or not pod.startswith(after, node.end()):
            return None
        head = pod[:start]
        if head.endswith(_END_OF_MANAGERS) and (managers := head.find(_MANAGERS)) > 0:
            head = head[:managers] + b'},"spec":'
        return b"".join((head, _CUT_OUT, pod[node.end() + len(after) :])), interned(node[1].decode())


class PodDecoder:
    def __init__(self, *, remembered: int = 20_000) -> None:
        # The texts are long, so they are known by their length and their 64-bit keyed hash.
        self._siblings: Recent[Pod] = Recent(remembered)
        self._parts: Recent[Any] = Recent(remembered * 2)
        self._latest = Pod()
        self._latest_text: _SpecText | None = None
        self.of_known_release = False
        """Then a stored object has no field of an unknown name, and is not searched for one."""

    @cached_property
    def _decode(self) -> Callable[[bytes | Raw], _WirePod]:
        return json_decoder(_WirePod)

    def decode(self, text: bytes | Raw) -> Pod:
        """Raises what msgspec does."""
        # Replicas mostly come in a row, and comparing a spec is several times quicker than passing over it as JSON.
        cut = self._latest_text and self._latest_text.cut_from(bytes(text))
        if cut and bytes((wire := self._decode(cut[0])).spec) == _CUT_OUT:
            sibling = self._latest
            pod = Pod("v1", wire.metadata, replace(sibling.spec, node_name=cut[1]), wire.status)
        else:
            pod, sibling = self._out_of_row(self._decode(text))
        _share_metadata(pod.metadata, sibling.metadata)
        _share_status(pod.status, sibling.status)
        self._latest = pod
        return pod

    def _out_of_row(self, wire: _WirePod) -> tuple[Pod, Pod]:
        """The pod, and another that is most like it."""
        self._latest_text = None
        before, node, after = _around_node(bytes(wire.spec))
        if sibling := self._siblings.get(key := (len(before), len(after), hash(before), hash(after))):
            pod = Pod("v1", wire.metadata, replace(sibling.spec, node_name=node), wire.status)
        else:
            pod = Pod("v1", wire.metadata, self._spec(wire), wire.status)
            if pod.spec.node_name != node or _NODE_KEY in before:  # That was a key of some map.
                return pod, self._latest
            self._siblings.put(key, pod)
        if node:
            self._latest_text = _SpecText(before, after)
        return pod, sibling or self._latest

    def _spec(self, wire: _WirePod) -> PodSpec:
        fields = asdict(json_decoder(_WireSpec)(_TOKEN_VOLUME.sub(_ANY_TOKEN, wire.spec)))
        for name in _SHARED_PARTS:
            fields[name] = self._part(name, bytes(fields[name])) if fields[name] else getattr(_EMPTY_SPEC, name)
        fields["node_name"] = interned(fields["node_name"])
        if not (self.of_known_release and wire.metadata.uid):
            fields["unknown_fields"] = POD_SPEC.unknown_in_text(wire.spec)
        intern_details(spec := PodSpec(**fields))
        return spec

    def _part(self, name: str, text: bytes) -> Any:
        key = (name, len(text), hash(text))
        if part := self._parts.get(key):
            return part
        part = json_decoder(_SPEC_TYPES[name])(text)
        if name == "volumes":
            part = interned_parts(part)
        elif name.endswith("containers"):
            part = interned_containers(part)
        return self._parts.put(key, part)


def _around_node(spec: bytes) -> tuple[bytes, str, bytes]:
    """The node and the token volume's random name are all that tell most replicas' specs apart."""
    # Both stand near the end, and a regular expression's search is several times slower.
    if token := _TOKEN_VOLUME.match(spec, spec.rfind(b'"kube-api-access-')):
        spec = spec.replace(token[0], _ANY_TOKEN)
    if node := _NODE_NAME.match(spec, spec.rfind(_NODE_KEY)):
        return spec[: node.start()], interned(node[1].decode()), spec[node.end() :]
    return spec, "", b""


def _share_metadata(own: ObjectMeta, other: ObjectMeta) -> None:
    if own.namespace == other.namespace:
        force_setattr(own, "namespace", other.namespace)
    force_setattr(own, "labels", other.labels if own.labels == other.labels else interned_map(own.labels))
    alike = own.annotations == other.annotations
    force_setattr(own, "annotations", other.annotations if alike else interned_annotations(own.annotations))
    if own.owner_references == other.owner_references:
        force_setattr(own, "owner_references", other.owner_references)
    if own.generate_name == other.generate_name:
        force_setattr(own, "generate_name", other.generate_name)


def _share_status(own: PodStatus, other: PodStatus) -> None:
    if own.phase == other.phase and own.qos_class == other.qos_class and own.phase:
        force_setattr(own, "phase", other.phase)
        force_setattr(own, "qos_class", other.qos_class)
    earlier = own.start_time
    for condition in own.conditions:
        if condition.last_transition_time == earlier:
            force_setattr(condition, "last_transition_time", earlier)
        earlier = condition.last_transition_time
        force_setattr(condition, "type", interned(condition.type))
        force_setattr(condition, "status", interned(condition.status))
    for container, like in zip(own.container_statuses, other.container_statuses, strict=False):
        _share_container(container, like)


def _share_container(own: ContainerStatus, other: ContainerStatus) -> None:
    if own.name == other.name and own.image_id == other.image_id:
        force_setattr(own, "name", other.name)
        force_setattr(own, "image_id", other.image_id)
    if own.resources == other.resources:
        force_setattr(own, "resources", other.resources)
    else:
        force_setattr(own, "resources", interned_part(own.resources))
    if own.allocated_resources == other.allocated_resources:
        force_setattr(own, "allocated_resources", other.allocated_resources)
    if own.last_state == _NO_STATE:
        force_setattr(own, "last_state", _NO_STATE)
