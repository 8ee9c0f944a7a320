"""Field names and types, as the API server's strict decoding holds an object to them."""

import re
from collections.abc import Callable
from typing import Any

from podwright.model.patterns import regex
from podwright.model.words import closest
from podwright.validation.field import Field, Reason, quote
from podwright.validation.formats import amount
from podwright.validation.schema import fields_of, schemas

_TIME = regex(r"\d{4}-\d\d-\d\dT\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:\d\d)")
_BASE64 = regex(r"[A-Za-z0-9+/]*={0,2}")
_MOST_ADVISED = 50
"""Looking for what was meant is slow, and nobody reads further."""
_FOUND = {str: "a string", bool: "true or false", int: "a number", float: "a fraction"}


def _is_integer(value: Any, bits: int) -> bool:
    return type(value) is int and bool(-(2 ** (bits - 1)) <= value < 2 ** (bits - 1))


def _is_base64(value: Any) -> bool:
    text = re.sub(r"[\r\n]", "", value) if isinstance(value, str) else "?"
    return isinstance(value, list) or (len(text) % 4 == 0 and bool(_BASE64.fullmatch(text)))


_SCALARS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "any": ("anything", lambda value: True),
    "string": ("a string", lambda value: isinstance(value, str)),
    "boolean": ("true or false", lambda value: isinstance(value, bool)),
    "int32": ("a whole number of 32 bits", lambda value: _is_integer(value, 32)),
    "int64": ("a whole number", lambda value: _is_integer(value, 64)),
    "number": ("a number", lambda value: type(value) in (int, float)),
    "int-or-string": ("a whole number or a string", lambda value: isinstance(value, str) or _is_integer(value, 32)),
    "quantity": ("a quantity such as 250m, 2 or 512Mi", lambda value: amount(value) is not None),
    "time": ("a time such as 2030-01-31T12:00:00Z", lambda value: bool(_TIME.fullmatch(str(value)))),
    "byte": ("base64", _is_base64),
}


class StructureWalk:
    """With no release, a field of any release is known."""

    def __init__(self, release: int | None) -> None:
        self._release = release
        self.typed: list[tuple[str, Field]] = []
        """Each mapping that was met, with its type."""

    def visit(self, field: Field, type_name: str) -> None:
        value = field.value
        if type_name in _SCALARS:
            wanted, fits = _SCALARS[type_name]
            if value is not None and not fits(value):
                _refuse_type(field, type_name, wanted)
        elif not isinstance(value, list if type_name.startswith("[]") else dict) and value is not None:
            _refuse_type(field, type_name, "a list" if type_name.startswith("[]") else "a mapping")
        elif type_name.startswith(("[]", "{}")):
            for item in field:
                self.visit(item, type_name[2:])
        else:
            self.typed.append((type_name, field))
            known = fields_of(type_name)
            for child in field:
                if not (entry := known.get(child.key)) or not entry.exists_in(self._release):
                    self._refuse_name(child, field, type_name)
                elif child.is_set:
                    self.visit(child, entry.type)

    def _refuse_name(self, child: Field, parent: Field, type_name: str) -> None:
        name, known = child.key, fields_of(type_name)
        if len(child.violations) > _MOST_ADVISED:
            child.refuse(Reason.UNKNOWN, "is not a known field")
            return
        if entry := known.get(name):
            span = f"arrives in 1.{entry.first}" if child.release < entry.first else f"went after 1.{entry.last}"
            child.refuse(Reason.UNKNOWN, f"is not a field in 1.{child.release}; it {span}", f"Remove {name}.")
            return
        free = {
            key.lower(): key for key, each in known.items() if each.exists_in(self._release) and not parent[key].is_set
        }
        close = closest(name[:100].lower(), free, cutoff=0.8)
        message = f"is not a field of {type_name.rpartition('.')[2]}"
        if close:
            child.refuse(Reason.UNKNOWN, message, f"Rename it to {free[close]}.", free[close])
        elif home := self._home_of(name, parent, type_name):
            child.refuse(Reason.UNKNOWN, message, f"Move it {home}; check its indentation.")
        else:
            child.refuse(Reason.UNKNOWN, message, "Remove it, or correct its name.")

    def _home_of(self, name: str, parent: Field, type_name: str) -> str | None:
        """Where a field that is one level too deep or too shallow belongs."""
        for key, entry in fields_of(type_name).items():
            if key != "status" and name in schemas().types.get(entry.type.removeprefix("[]"), ()):
                return f"into {'an item of ' * entry.type.startswith('[]')}{key}"
        above = tuple(parent.path[: -2 if parent.path and isinstance(parent.path[-1], int) else -1])
        outer = next((each for each, field in reversed(self.typed) if field.path == above), type_name)
        return f"up, beside {parent.path[len(above)]}" if name in fields_of(outer) else None


def _refuse_type(field: Field, type_name: str, wanted: str) -> None:
    """Only a quantity is quoted, since any other value may be a password."""
    value = field.value
    found = _FOUND.get(type(value), "a list" if isinstance(value, list) else "a mapping")
    remedy = ""
    if type_name == "quantity" and isinstance(value, str):
        found = quote(value)
    elif type_name == "string" and type(value) in _FOUND:
        remedy = "Put it in quotes."
    elif (
        type_name in ("int32", "int64", "boolean")
        and re.fullmatch(r"-?\d+|true|false", str(value))
        and found == "a string"
    ):
        remedy = "Remove the quotes."
    field.refuse(Reason.TYPE, f"is {found}, but must be {wanted}", remedy or f"Make it {wanted}.")
