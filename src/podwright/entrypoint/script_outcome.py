"""What a shell does with its servers, and with the stop signal, once its script has started them."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from podwright.entrypoint.delivery import Certainty
from podwright.entrypoint.servers import server_run_by
from podwright.entrypoint.shell import program_name
from podwright.entrypoint.shell_walk import StartedCommand, Walk
from podwright.entrypoint.shell_words import UNSURE, sure
from podwright.entrypoint.signal_names import signal_name, signal_sent_by
from podwright.entrypoint.wrappers import CHORES, unwrapped

_ONLY_ASKS = frozenset({"-t", "-T", "-tt", "-v", "-V", "-s", "-k", "--test", "--version", "--help", "--check-config"})
_DETACHES = frozenset({"-D", "--daemon", "--daemonize"})


class Forwarding(Struct, frozen=True):
    """What a trap does for one server."""

    signal: str | None
    """Empty if it surely sends none, and None if that is not known."""
    waits: bool
    by: StartedCommand | None = None


def is_server(run: StartedCommand) -> bool:
    """Whether it starts a server that we know by name."""
    argv = unwrapped(run.argv)
    known = server_run_by(argv) is not None or program_name(argv) == "supervisord"
    return known and not _ONLY_ASKS & set(argv[1:]) and not (program_name(argv) == "haproxy" and "-c" in argv)


def blocks(run: StartedCommand) -> bool:
    """Whether it is a server that is known to stay in the foreground, so that the script gets no further."""
    if run.mode.background or not is_server(run):
        return False
    argv = unwrapped(run.argv)
    if program_name(argv) == "gunicorn":
        return not _DETACHES & set(argv) and "--print-config" not in argv
    return bool(re.search(r"daemon +off|FOREGROUND|-foreground| (?:-F|-nc?|--nodaemon(?:ize)?)\b", " ".join(argv)))


def detaches(run: StartedCommand) -> bool:
    """Whether it is a server that goes on beside the script."""
    if not is_server(run) or blocks(run):
        return False
    by_default = re.match("nginx|openresty|php-fpm|supervisord", program_name(unwrapped(run.argv)))
    return run.mode.background or bool(by_default) or bool(_DETACHES & set(run.argv))


def work_among(runs: Sequence[StartedCommand]) -> list[StartedCommand]:
    return [run for run in runs if program_name(unwrapped(run.argv)) not in CHORES]


def server_among(work: Sequence[StartedCommand], ports: Sequence[str]) -> StartedCommand:
    """The one that says that it serves, or else the last. That is never a pipeline's reader, or what follows `||`."""
    candidates = [run for run in work if run.command.before not in ("|", "||")] or [work[-1]]
    if blocking := next((run for run in candidates if blocks(run) and run.certain), None):
        return blocking
    for run in reversed(candidates):
        opened = re.search(r"--(?:port|listen|bind)[= ]\S{0,80}?(\d+)(?: |$)", " ".join(run.argv))
        if not run.mode.background and (blocks(run) or (opened and opened[1] in ports)):
            return run
    return candidates[-1]


def trap_for(walk: Walk, signal: str, flavour: str) -> str | None:
    traps = {signal_name(name): handler for name, handler in walk.end.traps.items() if handler != "-"}
    # bash catches a deadly signal so as to run its EXIT trap. Other shells die without.
    on_exit = traps.get("SIGEXIT") if flavour == "bash" and signal in ("SIGTERM", "SIGHUP", "SIGUSR1") else None
    return traps.get(signal, on_exit or None)


def forwarding(walk: Walk, handler: str, server: StartedCommand, *, last_words: bool) -> Forwarding:
    """`last_words` says that the shell ends with the handler, as with an EXIT trap."""
    if not sure(handler[:1]):
        return Forwarding(None, True)
    own, exits = walk.on_signal(handler)
    runs = own if last_words else [*own, *_after_trap(walk, server, exits=exits)]
    sent = next(_signals_for(server, runs), None)
    if sent is None:
        others = [run for run in work_among(own) if not signal_sent_by(run.argv)]
        return Forwarding(None if others or walk.end.unread else "", bool(others))
    # The signal ends the `wait` that the shell is in, so it takes another to give the server time.
    waits = [run for run in walk.end.runs if run.program == "wait" and run.order > server.order]
    lingers = not (exits or last_words) and (len(waits) != 1 or waits[0].mode.looped or _more_after(walk, waits[0]))
    lingers = lingers and sent in own
    later = [run for run in runs[runs.index(sent) :] if not signal_sent_by(run.argv)]
    keeps_running = any(run.program in ("wait", "sleep") for run in later) or bool(work_among(later))
    unsure = any(word.startswith((f"-{UNSURE}", f"{UNSURE}-")) for word in sent.argv) or not sure(*_named(sent))
    return Forwarding(None if unsure else signal_sent_by(sent.argv), lingers or keeps_running, sent)


def _after_trap(walk: Walk, server: StartedCommand, *, exits: bool) -> list[StartedCommand]:
    """What the script goes on to once the signal has ended its `wait` or its loop, and then its EXIT trap."""
    rest = [] if exits else [run for run in walk.end.runs if run.order > server.order]
    pause = next((at for at, run in enumerate(rest) if run.program == "wait" or run.mode.looped), len(rest))
    on_exit = trap_for(walk, "SIGEXIT", "")
    return [*rest[pause + 1 :], *(walk.on_signal(on_exit)[0] if on_exit and sure(on_exit[:1]) else ())]


def _named(kill: StartedCommand) -> Sequence[str]:
    return kill.argv[2:3] if kill.argv[1:2] == ("-s",) else ()


def _more_after(walk: Walk, wait: StartedCommand) -> bool:
    later = [run for run in walk.end.runs if run.order > wait.order]
    return bool(work_among(later)) or any(run.program in ("sleep", "tail") for run in later)


def _signals_for(server: StartedCommand, runs: Sequence[StartedCommand]) -> Iterator[StartedCommand]:
    name = program_name(unwrapped(server.argv))
    for run in (run for run in runs if signal_sent_by(run.argv)):
        targets = " ".join(run.argv[1:])
        if run.program == "kill":
            pid_file = re.search(r"nginx|php|haproxy|gunicorn", targets)
            meant = server.pid in targets if f"{UNSURE}job" in targets else not pid_file or pid_file[0] in name
        elif run.program in ("pkill", "killall"):
            meant = not is_server(server) or not sure(targets) or "-P" in run.argv or run.argv[-1][:3] in name
        else:
            meant = run.program[:5] in name or (name.startswith("httpd") and run.program.startswith("apache"))
        if meant:
            yield run


def why_it_stays(
    flavour: str, script: str, runs: Sequence[StartedCommand], server: StartedCommand, inline: bool
) -> tuple[str, Certainty]:
    """Empty when the shell replaces itself with its last command. Checked on dash 0.5.12, bash 5.2, BusyBox 1.35."""
    name, mode, command = server.name, server.mode, server.command
    if mode.piped:
        return f"{name} runs in a pipeline", "certain"
    if mode.background:
        return f"{name} runs in the background, and no trap passes the signal on", "certain"
    if mode.looped:
        return f"{name} runs in a loop", "certain"
    if server is not runs[-1] and runs[-1].certain:
        return f"{runs[-1].program} comes after {name}", "certain"
    plain = f"{name} is started without exec"
    if not inline or flavour == "dash" or (flavour in ("ash", "sh") and script.endswith("\n")):
        return plain, "certain"
    if command.after in ("&&", "||") or (server is not runs[-1] and not command.inside):
        return plain, "certain"
    if flavour == "ash":
        return "", "certain"
    several = bool(command.before) and bool(script[: command.start].strip())
    if flavour == "sh":
        return plain, "most shells" if several or command.redirected else "some shells"
    if command.redirected or command.inside:
        return plain, "certain"
    return (plain, "some shells") if several else ("", "certain")
