"""Keeps one copy of what many objects repeat. Each function changes an object that nobody else has seen yet."""

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from msgspec.structs import force_setattr, replace

from podwright.model.decoding.json_codec import encode
from podwright.model.objects.containers import Container
from podwright.model.objects.controllers import Controller
from podwright.model.objects.meta import Labels, ManagedObjectMeta, Object, Struct
from podwright.model.objects.network import EndpointConditions, EndpointSlice
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import PodSpec

T = TypeVar("T")

# Python 3.12 alone never frees an interned string, so there a descheduler would grow with every rollout.
interned: Callable[[str], str] = lru_cache(16_384)(str) if sys.version_info[:2] == (3, 12) else sys.intern
_containers: WeakValueDictionary[tuple[int, int], Container] = WeakValueDictionary()
_parts: dict[tuple[type, bytes], Any] = {}
_NOTHING: Labels = {}
_RECENT = 2048
_LONGEST_SHARED = 300  # characters
_EMPTY_SPEC, _SERVING = PodSpec(), EndpointConditions()


def intern_parts(found: Object) -> None:
    meta = found.metadata
    force_setattr(meta, "namespace", interned(meta.namespace))
    force_setattr(meta, "labels", interned_map(meta.labels))
    force_setattr(meta, "annotations", interned_annotations(meta.annotations))
    for owner in meta.owner_references:
        _intern_fields(owner, "kind", "api_version")
    if isinstance(meta, ManagedObjectMeta):
        for entry in meta.managed_fields:
            _intern_fields(entry, "manager", "operation", "subresource")
    if isinstance(found, Controller | Node):
        for condition in found.status.conditions:
            _intern_fields(condition, "type", "status", "reason", "message")
    if isinstance(found, Controller):
        template, selector = found.spec.template, found.spec.selector
        if selector:
            wanted = selector.match_labels
            force_setattr(selector, "match_labels", meta.labels if wanted == meta.labels else interned_map(wanted))
        if template.spec.containers:  # Or else it is a default, which everybody sees.
            intern_spec(template.spec)
        if (labels := template.metadata.labels) == meta.labels and labels:
            force_setattr(template.metadata, "labels", meta.labels)
        if annotations := template.metadata.annotations:
            force_setattr(template.metadata, "annotations", interned_annotations(annotations))
    elif isinstance(found, Node):
        if found.status.images:
            force_setattr(found.status, "images", interned_parts(found.status.images))
    elif isinstance(found, EndpointSlice):
        for endpoint in found.endpoints:
            force_setattr(endpoint, "node_name", interned(endpoint.node_name))
            if endpoint.conditions == _SERVING:
                force_setattr(endpoint, "conditions", _SERVING)


def intern_spec(spec: PodSpec) -> None:
    force_setattr(spec, "containers", interned_containers(spec.containers))
    force_setattr(spec, "init_containers", interned_containers(spec.init_containers))
    force_setattr(spec, "volumes", interned_parts(spec.volumes))
    intern_details(spec)


def intern_details(spec: PodSpec) -> None:
    """All but its lists."""
    force_setattr(spec, "security_context", interned_part(spec.security_context))
    _intern_fields(spec, "preemption_policy", "service_account_name")
    for name in ("scheduler_name", "restart_policy", "dns_policy"):
        # Interned, such a word would be the field's default itself, which `encode` leaves out.
        if (word := getattr(spec, name)) is not getattr(_EMPTY_SPEC, name):
            force_setattr(spec, name, _same(word))
    force_setattr(spec, "node_selector", spec.node_selector or _EMPTY_SPEC.node_selector)
    force_setattr(spec, "overhead", spec.overhead or _EMPTY_SPEC.overhead)


def interned_map(pairs: Labels) -> Labels:
    return {interned(key): interned(value) for key, value in pairs.items()} if pairs else _NOTHING


def interned_annotations(pairs: Labels) -> Labels:
    """Long ones, such as the last applied manifest, belong to one object."""
    return _shared_map(tuple(pairs.items())) if sum(map(len, pairs.values())) <= _LONGEST_SHARED else pairs


def interned_part(part: T) -> T:
    """One that was seen lately and is written the same, or else this one. Being equal is not enough, as 1Gi shows."""
    if part is None:
        return part
    if len(_parts) >= _RECENT:
        _parts.clear()
    known: T = _parts.setdefault((type(part), encode(part)), part)
    return known


def interned_parts(parts: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(map(interned_part, parts))


def interned_containers(containers: tuple[Container, ...]) -> tuple[Container, ...]:
    return tuple(map(_interned, containers))


@lru_cache(maxsize=256)
def _same(value: T) -> T:
    """The first of its equals. It is quicker than `interned_part`, for what has only one spelling."""
    return value


@lru_cache(maxsize=_RECENT)
def _shared_map(pairs: tuple[tuple[str, str], ...]) -> Labels:
    return interned_map(dict(pairs))


def _intern_fields(part: Struct, *names: str) -> None:
    for name in names:
        force_setattr(part, name, interned(getattr(part, name)))


def _interned(container: Container) -> Container:
    """A Deployment, its ReplicaSets and their pods mostly differ in no more than the image and the token's mount."""
    image, mounts = container.image, _same(container.volume_mounts)
    # The text is long, so it is known by its length and its 64-bit keyed hash.
    text = encode(replace(container, image="", volume_mounts=()))
    if (known := _containers.get(key := (len(text), hash(text)))) is None:
        _intern_fields(container, "name", "image_pull_policy")
        for variable in container.env:
            force_setattr(variable, "name", interned(variable.name))
            force_setattr(variable, "value_from", interned_part(variable.value_from))
        force_setattr(container, "ports", interned_parts(container.ports))
        for name in ("resources", "liveness_probe", "readiness_probe", "lifecycle", "security_context"):
            force_setattr(container, name, interned_part(getattr(container, name)))
        force_setattr(container, "volume_mounts", mounts)
        _containers[key] = container
        return container
    if known.image == image and known.volume_mounts == mounts:
        return known
    return replace(known, image=image, volume_mounts=mounts)
