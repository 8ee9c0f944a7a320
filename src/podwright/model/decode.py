"""Turns JSON, or parsed YAML, into the model's objects."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast, get_type_hints

import msgspec
from msgspec.structs import force_setattr

from podwright.model.config import Secret, Withheld
from podwright.model.go_values import as_go_reads
from podwright.model.meta import Object, ObjectMeta, Struct
from podwright.model.pods import Pod, PodSpec, PodStatus
from podwright.model.quantity import Quantity, parse_quantity

T = TypeVar("T", bound=Object)

_WITHHELD = Withheld()
_TOKEN_VOLUME = re.compile(rb'"kube-api-access-[a-z0-9]{5}"')
_SHARED_PARTS = ("containers", "init_containers", "volumes", "affinity", "tolerations", "topology_spread_constraints")
_SHARED_LIMIT = 50_000
_TYPE_WORDS = {"str": "a string", "int": "a whole number", "float": "a fraction", "bool": "true or false"}
_TYPE_WORDS |= {"array": "a list", "object": "a mapping", "datetime": "a time"}


class InvalidObjectError(ValueError):
    """A field that the API server would refuse too."""

    def __init__(self, error: msgspec.ValidationError) -> None:
        cause, _, place = str(error).partition(" - at `$")
        place = place.rstrip("`").lstrip(".")
        self.path = [int(index) if index else key for key, index in re.findall(r"(\w+)|\[(\d+)\]", place)]
        if types := re.fullmatch(r"Expected `(.+)`, got `(.+)`", cause):
            wanted, got = (
                " or ".join(_TYPE_WORDS.get(t, t) for t in g.split(" | ") if t != "null") for g in types.groups()
            )
            quotable = types[1] == "str" and types[2] in ("int", "float", "bool")
            cause = f"expected {wanted}, found {got or 'null'}" + ("; put it in quotes" if quotable else "")
        elif "matching regex" in cause:
            cause = "expected a whole number or a percentage such as 25%"
        super().__init__(f"{place.replace('[...]', '')}: {cause}" if place else cause)


def decode_hook(kind: type, value: Any) -> Any:
    if kind is Withheld:
        return _WITHHELD
    if kind is Quantity and isinstance(value, str | int | float):
        return parse_quantity(value)
    raise TypeError("expected a quantity such as 250m, 2 or 512Mi")


@cache
def _json_decoder(kind: Any) -> Callable[[bytes | msgspec.Raw], Any]:
    return msgspec.json.Decoder(kind, dec_hook=decode_hook).decode


_SPEC_TYPES = get_type_hints(PodSpec)
_WireSpec = msgspec.defstruct(
    "_WireSpec", [(name, msgspec.Raw, msgspec.Raw()) for name in _SHARED_PARTS], bases=(PodSpec,), frozen=True
)
_WirePod = msgspec.defstruct(
    "_WirePod",
    [("metadata", ObjectMeta), ("spec", _WireSpec), ("status", PodStatus, PodStatus())],
    bases=(Struct,),
    frozen=True,
)
_EMPTY_SPEC = PodSpec()


class Decoder:
    """Decodes objects. Pods that came from one template share the bulky parts of their specs."""

    def __init__(self, default_namespace: str = "default") -> None:
        self._default_namespace = default_namespace
        self._shared: dict[tuple[str, bytes], Any] = {}

    def from_json(self, kind: type[T], text: bytes | msgspec.Raw) -> T:
        """Raises InvalidObjectError."""
        try:
            return self._finish(self._decode(kind, text))
        except msgspec.ValidationError:
            return self.from_tree(kind, msgspec.json.decode(text))

    def from_tree(self, kind: type[T], tree: dict[str, Any]) -> T:
        """The slower way, which also takes `null` for any field. Raises InvalidObjectError."""
        plain = as_go_reads(tree)
        try:
            if kind is Pod:
                try:
                    return self._finish(self._decode(kind, msgspec.json.encode(plain)))
                except msgspec.ValidationError:
                    pass  # The plain conversion knows the field's whole path.
            return self._finish(msgspec.convert(plain, kind, dec_hook=decode_hook))
        except msgspec.ValidationError as error:
            raise InvalidObjectError(error) from None

    def _decode(self, kind: type[T], text: bytes | msgspec.Raw) -> T:
        return cast(T, self._decode_pod(text) if kind is Pod else _json_decoder(kind)(text))

    def _decode_pod(self, text: bytes | msgspec.Raw) -> Pod:
        wire = _json_decoder(_WirePod)(text)
        fields = msgspec.structs.asdict(wire.spec)
        for name in _SHARED_PARTS:
            fields[name] = self._share(name, fields[name]) if fields[name] else getattr(_EMPTY_SPEC, name)
        return Pod("v1", wire.metadata, PodSpec(**fields), wire.status)

    def _share(self, name: str, raw: msgspec.Raw) -> Any:
        # The token volume's random name is all that tells most replicas' specs apart.
        key = (name, _TOKEN_VOLUME.sub(b'"kube-api-access"', bytes(raw)))
        part = self._shared.get(key)
        if part is None:
            if len(self._shared) >= _SHARED_LIMIT:
                self._shared.clear()
            part = self._shared[key] = _json_decoder(_SPEC_TYPES[name])(key[1])
        return part

    def _finish(self, found: T) -> T:
        meta = found.metadata
        namespace = (meta.namespace or self._default_namespace) if found.namespaced else ""
        if namespace != meta.namespace or not meta.name:
            meta = msgspec.structs.replace(meta, namespace=namespace, name=meta.name or meta.generate_name)
        if isinstance(found, Secret):
            # kubectl apply copies the values into an annotation.
            meta = msgspec.structs.replace(meta, annotations={})
        force_setattr(found, "metadata", meta)
        return found
