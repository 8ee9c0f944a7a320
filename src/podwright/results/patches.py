"""Applies a JSON Patch to plain values, and finds the patch between two."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any

from podwright.results.findings import Patch


class UnfixableError(Exception):
    """Why a patch is left alone, as a sentence for the user."""


def applied(tree: Any, patch: Patch) -> Any:
    """`tree` is left as it is. What the patch doesn't reach is shared with the result, so `is` tells it unchanged."""
    for step in patch:
        op, path = step["op"], keys_of(step["path"])
        try:
            value = _at(tree, keys_of(step["from"])) if "from" in step else step.get("value")
            if op == "move":
                tree = _changed(tree, keys_of(step["from"]), "remove", None)
            tree = _changed(tree, path, op, plain_copy(value) if op == "copy" else value)
        except (LookupError, TypeError, ValueError):
            raise UnfixableError(f"The object has no place for {step['path']}.") from None
    return tree


def between(old: Any, new: Any, path: str = "") -> Patch:
    """A patch that turns `old` into `new`, and repeats as little of either as it can."""
    if same(old, new):
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return [step for key in old | new for step in _between_members(old, new, key, f"{path}/{escape(key)}")]
    if not isinstance(old, list) or not isinstance(new, list):
        return [{"op": "replace", "path": path, "value": new}]
    start, end = 0, 0
    while start < min(len(old), len(new)) and same(old[start], new[start]):
        start += 1
    while start + end < min(len(old), len(new)) and same(old[-1 - end], new[-1 - end]):
        end += 1
    paired = min(len(old), len(new)) - end
    return [
        *(step for index in range(start, paired) for step in between(old[index], new[index], f"{path}/{index}")),
        *({"op": "remove", "path": f"{path}/{paired}"} for _ in range(paired, len(old) - end)),
        *({"op": "add", "path": f"{path}/{index}", "value": new[index]} for index in range(paired, len(new) - end)),
    ]


def same(one: Any, other: Any) -> bool:
    """Equality as JSON has it, in which true is not 1."""
    if one is other:
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(value, other[key]) for key, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def plain_copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain_copy(item) for key, item in value.items()}
    return [plain_copy(item) for item in value] if isinstance(value, list) else value


def escape(key: str) -> str:
    return key.replace("~", "~0").replace("/", "~1")


def _between_members(old: dict[str, Any], new: dict[str, Any], key: str, path: str) -> Patch:
    if key not in new:
        return [{"op": "remove", "path": path}]
    return between(old[key], new[key], path) if key in old else [{"op": "add", "path": path, "value": new[key]}]


def pointer_of(path: Iterable[str | int]) -> str:
    return "".join(f"/{escape(str(step))}" for step in path)


def keys_of(pointer: str) -> list[str]:
    return [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:]]


def _at(tree: Any, keys: list[str]) -> Any:
    for key in keys:
        tree = tree[int(key) if isinstance(tree, list) else key]
    return tree


def _changed(holder: Any, keys: list[str], op: str, value: Any) -> Any:
    if not isinstance(holder, dict | list):
        raise TypeError(keys[0])
    result: Any = copy.copy(holder)  # A subclass stays one.
    key = keys[0] if isinstance(holder, dict) else len(holder) if keys[0] == "-" else int(keys[0])
    if len(keys) > 1:
        result[key] = _changed(result[key], keys[1:], op, value)
    elif op == "remove":
        del result[key]
    elif op == "replace":
        _at(holder, keys)
        result[key] = value
    elif isinstance(key, str):
        result[key] = value
    elif key <= len(result):
        result.insert(key, value)
    else:
        raise IndexError(key)
    return result


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings_in(inner)
