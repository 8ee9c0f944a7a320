"""A value with its place in an object, and the ways in which the API server constrains one."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from podwright.model.masking.shapes import is_name
from podwright.model.objects.meta import Version
from podwright.model.patterns import regex
from podwright.model.redact import MASK, shown
from podwright.model.releases.features import Feature, is_default

Path = tuple[str | int, ...]
Format = Callable[[Any], str | None]
"""Says what a value must be, if it isn't."""

_LONGEST_QUOTE = 80
_NAME_WITH_VALUE = regex(r"([^=:]*)([=:])(.+)", re.S)


class Reason(Enum):
    UNSERVED = auto()
    """The release doesn't serve this kind under this apiVersion."""
    UNKNOWN = auto()
    TYPE = auto()
    INVALID = auto()
    """The value is wrong whatever stands around it."""
    REQUIRED = auto()
    CONFLICT = auto()
    """The value is wrong only for what stands, or is lacking, elsewhere in the object."""


class Violation(NamedTuple):
    path: Path
    reason: Reason
    message: str
    """Continues a sentence that starts with the field's name."""
    remedy: str
    replacement: str | None = None
    """The name that an unknown field was probably meant to have."""

    @property
    def field(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).removeprefix(".")

    def masked(self) -> "Violation":
        """A slip makes a key of a value: `{value:secret}` lacks a space, and `{value: sec,ret}` its quotes."""
        key = self.path[-1] if self.path else None
        if not isinstance(key, str):
            return self
        is_stray = self.path[-3:-2] == ("env",) and not self.replacement and not is_name(key)
        return self._replace(path=(*self.path[:-1], _with_value_masked(key, shown) or (MASK if is_stray else key)))


def _with_value_masked(name: str, mask: Callable[[str, str], str] = lambda _name, _value: MASK) -> str | None:
    """None if the name holds no value, as `NAME=secret` does."""
    pair = _NAME_WITH_VALUE.fullmatch(name)
    return pair[1] + pair[2] + mask(pair[1], pair[3]) if pair else None


def quote(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"


def _never(_: Feature) -> bool:
    return False


class Field:
    """Any field can be stepped into. As in Go, one that is absent or null is empty."""

    __slots__ = ("is_switched_on", "path", "release", "root", "value", "violations")

    def __init__(self, value: Any, release: int, path: Path = (), root: "Field | None" = None) -> None:
        self.value, self.path = value, path
        self.release = release
        """The minor version of the API server."""
        self.root: Field = self if root is None else root
        self.violations: list[Violation] = [] if root is None else root.violations
        self.is_switched_on: Callable[[Feature], bool] = _never
        """Of the root: whether the cluster has a feature on against its default."""

    def has(self, feature: Feature) -> bool:
        """Whether the API server has it on."""
        return is_default(feature, Version(1, self.release)) or self.root.is_switched_on(feature)

    def __getitem__(self, name: str) -> "Field":
        return self._child(name, self.value.get(name) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator["Field"]:
        """The items of a list, or the entries of a mapping."""
        items = self.value if isinstance(self.value, list) else ()
        steps = self.value.items() if isinstance(self.value, dict) else enumerate(items)
        return (self._child(step, value) for step, value in steps)

    def __bool__(self) -> bool:
        return bool(self.value)

    def _child(self, step: str | int, value: Any) -> "Field":
        # On its way through kubectl, 3.0 becomes 3.
        value = int(value) if type(value) is float and value.is_integer() else value
        return Field(value, self.release, (*self.path, step), self.root)

    @property
    def is_set(self) -> bool:
        return self.value is not None

    @property
    def key(self) -> str:
        return str(self.path[-1])

    @property
    def text(self) -> str:
        return "" if self.value is None else str(self.value)

    def refuse(self, reason: Reason, message: str, remedy: str = "", replacement: str | None = None) -> None:
        name = next((step for step in reversed(self.path) if isinstance(step, str)), "it")
        remedy = remedy or f"{'Set' if reason is Reason.REQUIRED else 'Correct'} {name}."
        self.violations.append(Violation(self.path, reason, message, remedy, replacement))

    def conflict(self, message: str, remedy: str = "") -> None:
        self.refuse(Reason.CONFLICT, message, remedy)

    def check(self, *formats: Format) -> None:
        value = "" if self.value is None else self.value
        if need := next(filter(None, (each(value) for each in formats)), None):
            if self.path[-1:] == ("name",) and isinstance(value, str):  # People write NAME=secret for a variable.
                value = _with_value_masked(value) or value
            self.refuse(Reason.INVALID, f"is {quote(value)}, but must {need}")

    def required(self, *formats: Format) -> None:
        if self.value or self.value == {}:
            self.check(*formats)
        else:
            self.refuse(
                Reason.REQUIRED, f"is required, and can't be {quote(self.value)}" if self.is_set else "is required"
            )

    def present(self, *formats: Format) -> None:
        """Required, but 0 will do."""
        if self.is_set:
            self.check(*formats)
        else:
            self.required()

    def optional(self, *formats: Format) -> None:
        """For a field whose empty value means the default."""
        if self.value:
            self.check(*formats)

    def if_set(self, *formats: Format) -> None:
        """For a field whose empty value counts: a pointer in Go."""
        if self.is_set:
            self.check(*formats)

    def each(self, *formats: Format) -> None:
        for item in self:
            item.check(*formats)

    def each_key(self, form: Format) -> None:
        for entry in self:
            if need := form(entry.key):
                entry.refuse(Reason.INVALID, f"has a key that must {need}", "Rename the key.")

    def forbidden(self, when: str) -> None:
        if self.is_set:
            self.conflict(f"may not be set {when}", f"Remove {self.key}.")

    def at_most(self, count: int) -> None:
        if len(self.value or ()) > count:
            self.refuse(Reason.INVALID, f"has {len(self.value)} items, but may have at most {count}")

    def at_most_one(self, *names: str) -> list[str]:
        given = [name for name in names if self[name].is_set]
        for name in given[1:]:
            self[name].conflict(f"may not be set together with {given[0]}", f"Keep either {given[0]} or {name}.")
        return given

    def exactly_one(self, *names: str) -> None:
        if not self.at_most_one(*names):
            self.refuse(Reason.REQUIRED, f"needs one of {', '.join(names)}", "Set one of them.")


def unique(fields: Iterable[Field]) -> None:
    seen = set()
    for field in fields:
        if field.value and field.value in seen:
            field.refuse(Reason.INVALID, f"repeats {quote(field.value)}", "Change or remove one of the two.")
        seen.add(field.value)


Validator = Callable[[Field], None]
VALIDATORS: dict[str, list[Validator]] = {}


def validates(*types: str) -> Callable[[Validator], Validator]:
    """Has a function called for each value of these types of the schema, wherever it stands."""

    def register(validator: Validator) -> Validator:
        for name in types:
            VALIDATORS.setdefault(name, []).append(validator)
        return validator

    return register
