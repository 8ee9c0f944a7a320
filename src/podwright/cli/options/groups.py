"""Passes several flags to a command as one value."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct

Command = Callable[..., Any]
F = TypeVar("F", bound=Command)


def option_group(
    parameter: str, group: type[Struct], *options: Callable[[Command], Command]
) -> Callable[[Command], Command]:
    """A decorator that adds `options`, and passes a `group`, whose fields have their names."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_group(**values: Any) -> Any:
            fields = {name: values.pop(name) for name in group.__struct_fields__ if name in values}
            return command(**{parameter: group(**fields)}, **values)

        for option in reversed(options):
            option(with_group)
        return with_group

    return decorate
