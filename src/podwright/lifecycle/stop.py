"""What happens between a pod's deletion and SIGKILL."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from podwright.entrypoint.script_duration import certain_sleep, sleep_seconds
from podwright.entrypoint.settings import settings_of
from podwright.entrypoint.shell import Command, commands_of, invocation
from podwright.entrypoint.signal_names import signal_sent_by
from podwright.entrypoint.wrappers import CHORES
from podwright.model.container_view import ContainerView
from podwright.model.durations import parse_seconds
from podwright.model.objects.containers import Container
from podwright.model.objects.pods import PodSpec
from podwright.model.patterns import regex

MINIMUM_AFTER_HOOK = 2
"""The seconds that the kubelet gives a process after a hook has used up the grace period."""

_STOPPING = r"(?:shutdown|termination|terminate|sigterm|term|stop|drain|graceful)"
_DELAY_NAME = regex(
    rf"(?<!max-)(?:{_STOPPING}|pre-?stop)-(?:delay|sleep)|(?:delay|sleep|wait)-before-(?:{_STOPPING}|exit)"
    r"|lame-?duck|request-?accept-?grace-?timeout"
)
_WAIT_NAME = regex(
    rf"{_STOPPING}-(?:grace-|wait-)?(?:timeout|time|period|duration|grace|wait)(?:-[a-z]{{1,12}})?$"
    rf"|timeout-(?:[a-z]+-)?{_STOPPING}(?:-phase)?$|max-sigterm-delay$|grace-?time-?out$"
)
# Flags that name the grace of other pods, or of leases and nodes, as controllers have them.
_ABOUT_OTHERS = regex(r"\b(?:pod|pods|node|nodes|job|proxy|sidecar|default|lease|eviction|vm|task)\b")
_FILE_DELAY = regex(r"^[ \t]*lameduck\s+(\w+)", re.M)
_FILE_WAIT = regex(
    r"^[ \t]*(worker_shutdown_timeout|process_control_timeout|hard-stop-after|GracefulShutdownTimeout|graceful_timeout"
    r"|(?:spring\.lifecycle\.)?timeout-per-shutdown-phase)(?:[ \t]*[:=]|[ \t])[ \t]*(\w+)",
    re.M,
)


class Timed(NamedTuple):
    """A length of time, and the setting that it comes from."""

    seconds: float
    source: str
    guessed: bool = False
    """Whether it is a variable's bare number, which is only taken to be seconds."""


class StopBudget(Struct, frozen=True):
    """One container's share of the grace period, which starts at the deletion and includes the hook."""

    grace: int
    hook: float
    """The least that the preStop hook takes."""
    hook_known: bool
    """Whether that is also all that it takes: there is no hook, or it only sleeps and signals."""
    serving: float
    """How much of the hook is certain to pass before the server is told to stop."""
    hook_signal: str | None
    """The signal that the hook itself sends."""
    stops_at_once: bool = False
    """Whether sending it is the hook's first step."""

    @property
    def left_after_hook(self) -> float:
        return self.grace - self.hook


def stop_budget(spec: PodSpec, container: Container, view: ContainerView | None = None) -> StopBudget:
    """With `view`, a hook that runs a script from a file is read too."""
    grace, hook = spec.termination_grace_period_seconds, container.pre_stop
    if hook is None or hook.sleep:
        seconds = hook.sleep.seconds if hook and hook.sleep else 0
        return StopBudget(grace, seconds, True, seconds, None)
    commands = commands_of(hook.exec.command if hook.exec else ())
    if view and len(commands) == 1:
        commands = _script_run_by(commands[0].words, view) or commands
    signals = [signal_sent_by(command.words) for command in commands]
    first = next((index for index, signal in enumerate(signals) if signal), len(commands))
    known = bool(commands) and all(
        not command.inside and (sleep_seconds(command, container) is not None or signal or _instant(command.program))
        for command, signal in zip(commands, signals, strict=True)
    )
    return StopBudget(
        grace,
        certain_sleep(commands, container),
        known,
        certain_sleep(commands[:first], container),
        next(filter(None, signals), None),
        first < len(commands) and all(_instant(command.program) for command in commands[:first]),
    )


def _script_run_by(argv: Sequence[str], view: ContainerView) -> Sequence[Command]:
    shell = invocation(argv)
    text = (view.file(argv[shell.position]) if shell else view.program(argv[0])).text
    return commands_of(("sh", "-c", text)) if text and (shell or re.match(r"#![^\n]*\b(?:ba|da|a)?sh\b", text)) else ()


def own_delay(container: Container, files: Mapping[str, str]) -> Timed | None:
    """How long the program is set to go on accepting requests after its stop signal."""
    found = list(_timed_settings(container, _DELAY_NAME))
    for path, text in files.items():
        if (match := _FILE_DELAY.search(text)) and (seconds := parse_seconds(match[1])):
            found.append(Timed(seconds, f"lameduck {match[1]} in {path}"))
    return max(found, default=None)


def own_wait(container: Container, files: Mapping[str, str]) -> Timed | None:
    """How long the program is set to wait for open work after its stop signal."""
    found = list(_timed_settings(container, _WAIT_NAME))
    if any(word.rpartition("/")[2] == "sidekiq" for command in commands_of(container.argv) for word in command.words):
        found += _timed_settings(container, re.compile("^(?:t|timeout)$"))
    for path, text in files.items():
        for name, value in _FILE_WAIT.findall(text):
            if seconds := parse_seconds(value):
                found.append(Timed(seconds, f"{name} {value} in {path}"))
    return max(found, default=None)


def _instant(program: str) -> bool:
    return program in CHORES and program not in ("sleep", "wait", "tail", "read", "eval", "source", ".")


@lru_cache(maxsize=4096)
def _is_named(setting: str, name: re.Pattern[str]) -> bool:
    return bool(name.search(setting)) and not _ABOUT_OTHERS.search(setting)


def _timed_settings(container: Container, name: re.Pattern[str]) -> Iterator[Timed]:
    for setting in settings_of(container):
        seconds = not setting.value[:1].isalpha() and _is_named(setting.name, name) and parse_seconds(setting.value)
        if not seconds:
            continue
        guessed = False
        if setting.value[-1].isdigit():
            if setting.name.endswith(("-ms", "-millis", "-milliseconds")):
                seconds /= 1000
            elif not setting.name.endswith(("-s", "-sec", "-secs", "-seconds")):
                if seconds >= 1000:
                    continue  # Seconds or milliseconds: the name doesn't say.
                guessed = not setting.is_flag
        yield Timed(seconds, setting.written, guessed)
