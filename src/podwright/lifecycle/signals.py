"""Follows the stop signal from a container's PID 1 to its server."""

import configparser
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from podwright.lifecycle.servers import image_stop_signal, shell_behind_sh
from podwright.lifecycle.shell import Command, ShellSyntaxError, invocation, parse, program_name
from podwright.model.containers import Container
from podwright.model.images import ImageName
from podwright.model.pods import PodSpec

_NUMBERED = {1: "HUP", 2: "INT", 3: "QUIT", 9: "KILL", 10: "USR1", 12: "USR2", 15: "TERM", 28: "WINCH"}
_INITS = re.compile(r"tini(-static)?|dumb-init|catatonit|docker-init")
_WRAPPERS = {"env": 0, "nice": 0, "nohup": 0, "stdbuf": 0, "gosu": 1, "su-exec": 1}  # they exec, after so many operands
_OPTIONS_WITH_VALUE = frozenset({"-r", "--rewrite", "-p", "-e", "-n", "-u", "-a"})
# Commands that are over in a moment, or that only keep a container alive.
CHORES = frozenset(
    [
        ":",
        ".",
        "[",
        "[[",
        "break",
        "cat",
        "cd",
        "chmod",
        "chown",
        "continue",
        "cp",
        "date",
        "echo",
        "eval",
        "exit",
        "export",
        "false",
        "grep",
        "ln",
        "local",
        "ls",
        "mkdir",
        "mv",
        "printf",
        "read",
        "rm",
        "sed",
        "set",
        "shift",
        "sleep",
        "source",
        "tail",
        "tee",
        "test",
        "touch",
        "trap",
        "true",
        "ulimit",
        "umask",
        "unset",
        "wait",
    ]
)
_MAX_HOPS = 8
Certainty = Literal["certain", "most shells", "some shells"]


@dataclass(frozen=True)
class Swallowed:
    """A shell that stays between the runtime and the server, and passes nothing on."""

    shell: str
    why: str
    certainty: Certainty
    script: str
    exec_at: int | None
    """Where in the script an `exec` would cure it."""
    looped: bool
    is_pid1: bool
    """PID 1 ignores the signal. Any other shell dies of it, and takes the container along."""


@dataclass(frozen=True)
class Delivery:
    """Where the stop signal ends up."""

    argv: tuple[str, ...]
    """The server's command. Empty when the image's entrypoint or an unseen script decides."""
    signal: str | None
    """None when it is the image's STOPSIGNAL, which a manifest doesn't show."""
    chosen_by: str = ""
    chooser: Literal["image", "spec", "script", "supervisord"] = "image"
    swallowed: Swallowed | None = None
    below_init: bool = False
    to_group: bool = False
    wait_seconds: float | None = None
    """How long a supervisor waits for the server."""

    @property
    def ignored(self) -> bool:
        """Whether a shell as PID 1 keeps the signal, so that the server runs on until SIGKILL."""
        return self.swallowed is not None and self.swallowed.is_pid1 and self.swallowed.certainty != "some shells"


def signal_name(word: str) -> str:
    name = _NUMBERED.get(int(word), word) if re.fullmatch("[0-9]{1,2}", word) else word.upper()
    return "SIG" + name.removeprefix("SIG")


def signal_sent_by(command: Command) -> str | None:
    """The signal that `kill`, `pkill`, `killall` or `nginx -s` sends."""
    words = command.words
    if command.program in ("nginx", "openresty") and "-s" in words[:-1]:
        return {"quit": "SIGQUIT", "stop": "SIGTERM"}.get(words[words.index("-s") + 1])
    if command.program not in ("kill", "pkill", "killall"):
        return None
    for word, following in zip(words[1:], (*words[2:], ""), strict=False):
        if word in ("-s", "--signal") and following:
            return signal_name(following)
        if re.fullmatch(r"-(\d+|[A-Z][A-Z0-9]+)", word):
            return None if word == "-0" else signal_name(word[1:])
    return "SIGTERM"


def deliveries(spec: PodSpec, container: Container, files: Mapping[str, str], reported: str = "") -> list[Delivery]:
    """One for each server in the container. `reported` is the stop signal in a pod's status, where that has one."""
    image = ImageName.parse(container.image)
    if container.lifecycle and container.lifecycle.stop_signal:
        start = Delivery((), container.lifecycle.stop_signal, "lifecycle.stopSignal", "spec")
    elif reported:
        start = Delivery((), reported, "the pod's status")
    else:
        start = Delivery((), image_stop_signal(image), f"the image {container.image}")
    argv = container.argv
    # Entrypoint scripts end in `exec "$@"`, so arguments that begin with a program are that program.
    if not container.command and (not argv or argv[0].startswith("-")):
        argv = ()
    start = replace(start, argv=argv, below_init=spec.share_process_namespace or spec.host_pid)
    return _Follower(image, files, [str(port.container_port) for port in container.ports]).follow(start, _MAX_HOPS)


@dataclass(frozen=True)
class _Follower:
    image: ImageName
    files: Mapping[str, str]
    ports: Sequence[str]

    def follow(self, at: Delivery, hops: int) -> list[Delivery]:
        program = program_name(at.argv)
        if not hops:
            return [replace(at, argv=())]
        if not at.argv:  # Settings for supervisord are mounted only where the image runs it.
            return self._through_supervisord(at, hops - 1) if hops == _MAX_HOPS else [at]
        if program in _WRAPPERS:
            return self.follow(replace(at, argv=_operands(at.argv)[_WRAPPERS[program] :]), hops - 1)
        if _INITS.fullmatch(program):
            return self.follow(_through_init(at), hops - 1)
        if program == "supervisord":
            return self._through_supervisord(at, hops - 1)
        if shell := invocation(at.argv):
            script = self.files.get(at.argv[shell.position]) if shell.script is None else shell.script
            return self._through_shell(at, at.argv[0], script, shell.script is not None, hops - 1)
        if shebang := re.match(r"#! *(?:\S*/env +)?(\S*sh)\b", self.files.get(at.argv[0], "")):
            return self._through_shell(at, shebang[1], self.files[at.argv[0]], False, hops - 1)
        return [replace(at, argv=()) if program.endswith(".sh") else at]

    def _through_shell(self, at: Delivery, shell: str, script: str | None, inline: bool, hops: int) -> list[Delivery]:
        try:
            commands = parse(script) if script else ()
        except ShellSyntaxError:
            commands = ()
        main = [command for command in commands if "function" not in command.inside]
        if not script or not main:
            return [replace(at, argv=())]
        for command in reversed(commands):
            replaces = command.program == "exec" and len(command.words) > 1
            if replaces and not (command.piped or command.background or "(" in command.inside):
                return self.follow(replace(at, argv=_operands(command.words)), hops)
        work = [command for command in main if command.program not in CHORES]
        server = _server_among(work, self.ports) if work else main[-1]
        at = replace(at, argv=tuple(server.words[server.program == "exec" :]))
        certainty: Certainty
        if handler := _trap_handler(commands, at.signal or "SIGTERM"):
            if server.background or server.looped or not work or any(c.program == "wait" for c in main):
                sent = next(filter(None, map(signal_sent_by, handler)), None)
                return [replace(at, signal=sent, chosen_by="the script's trap", chooser="script")]
            why, certainty = f"a trap runs only once {server.program}, in the foreground, has ended", "certain"
        else:
            flavour = shell_behind_sh(self.image) if program_name([shell]) == "sh" else program_name([shell])
            why, certainty = _why_it_stays(flavour, script, main, server, inline)
            if not why:
                return self.follow(at, hops)
        rest = main[next(index for index, command in enumerate(main) if command is server) + 1 :]
        curable = all(c.program == "echo" for c in rest) and not (server.piped or server.background or server.inside)
        swallowed = Swallowed(
            shell, why, certainty, script, server.start if curable else None, server.looped, not at.below_init
        )
        return [replace(at, swallowed=swallowed)]

    def _through_supervisord(self, at: Delivery, hops: int) -> list[Delivery]:
        found = []
        for path, text in self.files.items():
            if "[program:" not in text:
                continue
            config = configparser.RawConfigParser(strict=False, inline_comment_prefixes=(";",))
            try:
                config.read_string(text)
                for name in (name for name in config.sections() if name.startswith("program:")):
                    program, wait = config[name], config[name].get("stopwaitsecs", "10")
                    child = Delivery(
                        tuple(shlex.split(program.get("command", ""))),
                        signal_name(program.get("stopsignal", "TERM")),
                        f"[{name}] in {path}",
                        "supervisord",
                        below_init=True,
                        to_group=program.get("stopasgroup", "").lower() == "true",
                        wait_seconds=float(wait) if wait.isdecimal() else None,
                    )
                    found += self.follow(child, hops)
            except (configparser.Error, ValueError):
                continue  # Some other file.
        return found or [replace(at, argv=())]


def _operands(argv: Sequence[str]) -> tuple[str, ...]:
    """What follows a wrapper's own options and assignments."""
    index = 1
    while index < len(argv) and (argv[index].startswith("-") or re.match(r"\w+=", argv[index])):
        index += 2 if argv[index] in _OPTIONS_WITH_VALUE else 1
    return tuple(argv[index:])


def _through_init(at: Delivery) -> Delivery:
    child = _operands(at.argv)
    options = at.argv[1 : len(at.argv) - len(child)]
    is_dumb_init = program_name(at.argv) == "dumb-init"
    to_group = not {"-c", "--single-child"} & set(options) if is_dumb_init else "-g" in options
    at = replace(at, argv=child, below_init=True, to_group=to_group)
    for source, target in re.findall(r"(\d+):(\d+)", " ".join(options)):
        if signal_name(source) == (at.signal or "SIGTERM"):
            return replace(
                at, signal=signal_name(target), chosen_by=f"dumb-init --rewrite {source}:{target}", chooser="script"
            )
    return at


def _server_among(work: Sequence[Command], ports: Sequence[str]) -> Command:
    """The one that says that it serves, or else the last. That is never a pipeline's reader, or what follows `||`."""
    candidates = [command for command in work if command.before not in ("|", "||")] or [work[-1]]
    for command in reversed(candidates):
        text = " ".join(command.words)
        opened = re.search(r"--(?:port|listen|bind)[= ]\S*?(\d+)(?: |$)", text)
        if not command.background and ("daemon off" in text or (opened and opened[1] in ports)):
            return command
    return candidates[-1]


def _trap_handler(commands: Sequence[Command], signal: str) -> list[Command]:
    """What may run on the signal: the trap's own text, and the script's functions."""
    for trap in (c for c in commands if c.program == "trap" and len(c.words) > 2):
        if {signal, "SIGTERM"} & set(map(signal_name, trap.words[2:])):
            try:
                inline = parse(trap.words[1])
            except ShellSyntaxError:
                inline = ()
            return [trap, *inline, *(command for command in commands if "function" in command.inside)]
    return []


def _why_it_stays(
    flavour: str, script: str, main: Sequence[Command], server: Command, inline: bool
) -> tuple[str, Certainty]:
    """Empty when the shell replaces itself with its last command. Checked on dash 0.5.12, bash 5.2, BusyBox 1.35."""
    name = server.words[1].rpartition("/")[2] if server.program == "exec" and server.words[1:] else server.program
    if server.piped:
        return f"{name} runs in a pipeline", "certain"
    if server.background:
        return f"{name} runs in the background, and no trap passes the signal on", "certain"
    if server.looped:
        return f"{name} runs in a loop", "certain"
    if server is not main[-1]:
        return f"{main[-1].program} comes after {name}", "certain"
    plain = f"{name} is started without exec"
    if not inline or flavour == "dash" or (flavour in ("ash", "sh") and script.endswith("\n")):
        return plain, "certain"
    if flavour == "ash":
        return "", "certain"
    if flavour == "sh":
        return plain, "most shells" if len(main) > 1 or server.redirected else "some shells"
    if server.redirected or server.inside:
        return plain, "certain"
    return (plain, "some shells") if len(main) > 1 else ("", "certain")
