"""Turns JSON, or parsed YAML, into the model's objects."""

import re
from functools import reduce
from operator import getitem
from typing import Any, TypeVar

import msgspec
from msgspec.structs import force_setattr

from podwright.model.decoding.custom_fields import custom_fields
from podwright.model.decoding.go_values import as_go_reads
from podwright.model.decoding.interning import intern_parts
from podwright.model.decoding.json_codec import decode_hook, json_decoder
from podwright.model.decoding.sharing import PodDecoder
from podwright.model.decoding.unknown_fields import note_unknown_fields
from podwright.model.objects.config import Secret
from podwright.model.objects.generic import AddOnObject, GenericObject
from podwright.model.objects.meta import ManagedFields, ManagedObjectMeta, Object, Version
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import Pod
from podwright.model.releases.features import is_newer_than_known

T = TypeVar("T", bound=Object)

_TYPE_WORDS = {"str": "a string", "int": "a whole number", "float": "a fraction", "bool": "true or false"}
_TYPE_WORDS |= {"array": "a list", "object": "a mapping", "datetime": "a time"}
_ENTRIES_TRIED = 200


class InvalidObjectError(ValueError):
    """A field that the API server would refuse too."""

    def __init__(self, error: msgspec.ValidationError, entry: str | None = None) -> None:
        cause, _, place = str(error).partition(" - at `$")
        place = place.rstrip("`").lstrip(".")
        self.path = [int(index) if index else key for key, index in re.findall(r"(\w+)|\[(\d+)\]", place)]
        if entry is not None:
            self.path, place = [*self.path, entry], f"{place}.{entry}"
        if types := re.fullmatch(r"Expected `(.+)`, got `(.+)`", cause):
            wanted, got = (
                " or ".join(_TYPE_WORDS.get(t, t) for t in g.split(" | ") if t != "null") for g in types.groups()
            )
            quotable = types[1] == "str" and types[2] in ("int", "float", "bool")
            cause = f"expected {wanted}, found {got or 'null'}" + ("; put it in quotes" if quotable else "")
        elif missing := re.fullmatch(r"Object missing required field `(.+)`", cause):
            cause = f"{missing[1]} is missing"
        elif "matching regex" in cause:
            cause = "expected a whole number or a percentage such as 25%"
        super().__init__(f"{place.replace('[...]', '')}: {cause}" if place else cause)


def _entry_at_fault(kind: type[Object], tree: Any, error: msgspec.ValidationError) -> str | None:
    """msgspec doesn't say which label or resource it refused, so each is tried alone. This spoils the tree."""
    if not str(error).endswith("[...]`") or str(error).count("[...]") > 1:
        return None
    mapping = reduce(getitem, InvalidObjectError(error).path, tree)
    for key, value in list(mapping.items())[:_ENTRIES_TRIED]:
        mapping.clear()
        mapping[key] = value
        try:
            msgspec.convert(tree, kind, dec_hook=decode_hook)
        except msgspec.ValidationError as alone:
            if str(alone) == str(error):
                return str(key)
    return None


def misfit_of(kind: type[AddOnObject], tree: dict[str, Any]) -> InvalidObjectError | None:
    """The first field that decoding passes over for its shape."""
    plain = as_go_reads({name: tree.get(name) for name in ("metadata", "spec", "status")})
    if isinstance(status := plain.get("status"), dict):
        status.pop("observedGeneration", None)  # Argo Rollouts writes it as a string.
    try:
        msgspec.convert(plain, kind, dec_hook=decode_hook)
    except msgspec.ValidationError as error:
        return InvalidObjectError(error, _entry_at_fault(kind, plain, error))
    return None


def _telling(meta: ManagedObjectMeta) -> tuple[ManagedFields, ...]:
    last = meta.last_write
    return tuple(each for each in meta.managed_fields if each.owns_replicas or each.data_keys or each.time == last)


class Decoder:
    """Decodes objects. Pods that came from one template share the bulky parts of their specs."""

    def __init__(self, default_namespace: str = "default", pods: PodDecoder | None = None) -> None:
        self.default_namespace = default_namespace
        self._pods = pods or PodDecoder()
        self._release: Version | None = None

    def note_release(self, release: Version | None) -> None:
        """Of the cluster that stored the objects. The first counts; without one, that is the first node's."""
        if release and not self._release:
            self._release, self._pods.of_known_release = release, not is_newer_than_known(release)

    def from_json(self, kind: type[T], text: bytes | msgspec.Raw) -> T:
        """Raises InvalidObjectError."""
        if issubclass(kind, GenericObject):
            return self.from_tree(kind, msgspec.json.decode(text))
        try:
            return self._finish(self._decode(kind, text), text)
        except msgspec.ValidationError:
            return self.from_tree(kind, msgspec.json.decode(text))

    def from_tree(self, kind: type[T], tree: dict[str, Any]) -> T:
        """The slower way, which also takes `null` for any field. Raises InvalidObjectError."""
        plain = custom_fields(kind, tree) if issubclass(kind, GenericObject) else as_go_reads(tree)
        try:
            if kind is Pod:
                try:
                    return self._finish(self._decode(kind, msgspec.json.encode(plain)), plain)
                except msgspec.ValidationError:
                    pass  # The plain conversion knows the field's whole path.
            return self._finish(msgspec.convert(plain, kind, dec_hook=decode_hook), plain)
        except msgspec.ValidationError as error:
            raise InvalidObjectError(error, _entry_at_fault(kind, plain, error)) from None

    def _decode(self, kind: type[T], text: bytes | msgspec.Raw) -> T:
        found: T = (self._pods.decode if kind is Pod else json_decoder(kind))(text)  # type: ignore[assignment]
        return found

    def _finish(self, found: T, source: dict[str, Any] | bytes | msgspec.Raw) -> T:
        meta = found.metadata
        namespace = (meta.namespace or self.default_namespace) if found.namespaced else ""
        if isinstance(found, GenericObject) and not found.plural and found.stored:
            namespace = meta.namespace  # Only the API server knows which kinds have one.
        if namespace != meta.namespace or not meta.name:
            meta = msgspec.structs.replace(meta, namespace=namespace, name=meta.name or meta.generate_name)
        if isinstance(found, Secret):
            # kubectl apply copies the values into an annotation.
            meta = msgspec.structs.replace(meta, annotations={})
        if isinstance(meta, ManagedObjectMeta) and meta.managed_fields:
            force_setattr(meta, "managed_fields", _telling(meta))
        force_setattr(found, "metadata", meta)
        if meta.name and not isinstance(found, Pod):
            if not self._release and isinstance(found, Node):
                self.note_release(Version.parse(found.status.node_info.kubelet_version))
            if not (self._pods.of_known_release and meta.uid):
                note_unknown_fields(found, source)
            intern_parts(found)
        return found
