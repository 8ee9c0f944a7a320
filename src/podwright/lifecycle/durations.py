"""Durations as command lines and settings spell them, and how long a script is certain to take."""

import re
from collections.abc import Iterable

from podwright.lifecycle.shell import Command, commands_of
from podwright.model.containers import Container

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_NUMBER = r"\d{1,9}(?:\.\d{1,9})?"
_PART = re.compile(rf"({_NUMBER})(ms|[smhd])")
_SHELL_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-([^}]*))?\}")


def parse_seconds(text: str) -> float | None:
    """Reads `30`, `1.5s`, `500ms` or `1m30s`."""
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if text and not _PART.sub("", text):
        return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    return None


def sleep_seconds(command: Command, container: Container) -> float | None:
    """How long a `sleep` lasts. None for any other command, or when the input doesn't show the operand."""
    words = command.words[1:] if command.program in ("exec", "busybox") else command.words
    if not words or words[0].rpartition("/")[2] != "sleep":
        return None
    operands = [parse_seconds(_value(word, container)) for word in words[1:]]
    return None if None in operands else sum(filter(None, operands))


def certain_sleep(commands: Iterable[Command], container: Container) -> float:
    """A lower bound on the time that the commands take."""
    return sum(sleep_seconds(command, container) or 0 for command in commands if command.always_runs)


def start_sleep(container: Container) -> float:
    """How long the container's script sleeps before it gets to its last command."""
    return certain_sleep(commands_of(container.argv)[:-1], container)


def _value(word: str, container: Container) -> str:
    match = _SHELL_VARIABLE.fullmatch(word)
    if not match:
        return word
    variable = next((v for v in reversed(container.env) if v.name == (match[1] or match[2])), None)
    if variable:
        return variable.value
    return "" if container.env_from else match[3] or ""
