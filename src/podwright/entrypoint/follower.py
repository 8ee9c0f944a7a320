"""Follows the stop signal through the shells, inits and supervisors of a command."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from podwright.entrypoint import supervisord
from podwright.entrypoint.delivery import Certainty, Delivery, Fate, Swallowed
from podwright.entrypoint.script_outcome import (
    blocks,
    detaches,
    forwarding,
    server_among,
    trap_for,
    why_it_stays,
    work_among,
)
from podwright.entrypoint.servers import server_run_by
from podwright.entrypoint.shell import SHELLS, invocation, program_name
from podwright.entrypoint.shell_tokens import ShellSyntaxError
from podwright.entrypoint.shell_walk import Branch, StartedCommand, Walk
from podwright.entrypoint.shell_words import shown, sure
from podwright.entrypoint.signal_names import signal_name
from podwright.entrypoint.wrappers import INITS, operands, unwrapped
from podwright.model.container_view import ContainerView, File
from podwright.model.image.file_tree import Entry
from podwright.model.image.images import Place
from podwright.model.image.official_images import shell_behind_sh
from podwright.results.chains import Hop

_MAX_HOPS = 12
_MAX_WALKS = 100
_CHARACTERS_A_WALK = 4096
"""A long script counts as several."""
_TRAP = "the script's trap"
_STOPS_SUPERVISORD = (None, "SIGTERM", "SIGINT", "SIGQUIT")


class _Shell(Struct, frozen=True):
    name: str
    flavour: str
    script: File
    inline: bool
    written_at: Place | None
    """Where an inline script stands."""

    def place_of(self, run: StartedCommand) -> Place | None:
        script = run.mode.script
        return script.place(run.command.start) if script.path else self.written_at


class Follower:
    def __init__(self, view: ContainerView) -> None:
        self._view = view
        self._walks = 0

    def follow(self, at: Delivery, written_at: Place | None) -> list[Delivery]:
        at = replace(at, argv=unwrapped(at.argv))
        program = program_name(at.argv)
        if not at.argv or not sure(program) or len(at.parents) + len(at.scripts) > _MAX_HOPS:
            return [replace(at, argv=())]
        if INITS.fullmatch(program):
            return self.follow(self._through_init(at), written_at)
        if program == "supervisord":
            return [replace(at, argv=())] if at.supervised else self.supervised(at)
        if program in ("apachectl", "apache2ctl") and "FOREGROUND" in "".join(at.argv):
            return [_through_apachectl(at)]
        if invocation(at.argv):
            return self._through_shell(at, shown(at.argv[0]), written_at)
        if server_run_by(at.argv) or program in SHELLS:
            return [at]
        file = self._view.program(at.argv[0], at.folder)
        if not (shebang := re.match(r"#![ \t]*(\S+)([^\n]*)", file.text)):
            mounted = "/" in at.argv[0] and any(self._view.unread_at(at.argv[0], at.folder))
            return [replace(at, argv=()) if mounted or program.endswith(".sh") or "entrypoint" in program else at]
        argv = unwrapped((shebang[1], *shebang[2].split(), file.path, *at.argv[1:]))
        if INITS.fullmatch(program_name(argv)) and invocation(operands(argv)):
            return self.follow(replace(at, argv=argv), written_at)
        return self._through_shell(replace(at, argv=argv), program, written_at) if invocation(argv) else [at]

    def supervised(self, at: Delivery) -> list[Delivery]:
        if at.signal not in _STOPS_SUPERVISORD and not at.swallowed:
            why = f"supervisord stops on SIGTERM, SIGINT and SIGQUIT, but gets {at.signal} from {at.chosen_by}"
            fate: Fate = "dies" if at.below_init and at.signal == "SIGUSR1" else "ignores"
            lost = Swallowed("supervisord", "its programs", why, fate, not at.below_init, place=at.chosen_at)
        else:
            lost = None
        found = []
        for program in supervisord.programs(at.argv, at.folder, self._view):
            child = replace(
                at.below("supervisord", program.argv),
                signal=program.signal if sure(program.signal) else None,
                chosen_by=f"[{program.section}] in {program.signal_at.file}",
                chosen_at=program.signal_at,
                chooser="supervisord",
                swallowed=at.swallowed or lost,
                to_group=program.to_group and not (at.swallowed or lost),
                supervised=program,
                folder=program.folder,
            )
            found += self.follow(child, program.signal_at)
        return found or [replace(at.below("supervisord", ()) if at.argv else at, swallowed=at.swallowed or lost)]

    def _through_init(self, at: Delivery) -> Delivery:
        name, child = program_name(at.argv), operands(at.argv)
        options = " ".join(at.argv[: len(at.argv) - len(child)])
        if name.startswith("dumb-init"):
            by_variable = self._view.variable("DUMB_INIT_SETSID") == "0"
            alone = by_variable or bool(re.search(r" (-v?cv?|--single-child)\b", options))
        else:
            alone = not (re.search(r" -[svw]*g", options) or self._view.variable("TINI_KILL_PROCESS_GROUP"))
        at = replace(at.below(name, child), to_group=not alone and not at.swallowed)
        for source, target in reversed(re.findall(r"\b-?r?(\d{1,2}):(\d{1,2})\b", options)):
            if signal_name(source) != (at.signal or "SIGTERM"):
                continue
            rewrite = f"dumb-init --rewrite {source}:{target}"
            if int(target):
                return replace(at, signal=signal_name(target), chosen_by=rewrite, chosen_at=None, chooser="script")
            lost = Swallowed(name, program_name(child), f"{rewrite} drops the signal", "ignores", len(at.parents) == 1)
            return replace(at, swallowed=at.swallowed or lost, to_group=False)
        return at

    def _through_shell(self, at: Delivery, name: str, written_at: Place | None) -> list[Delivery]:
        called, self._walks = invocation(at.argv), self._walks + 1
        if called is None or self._walks > _MAX_WALKS:
            return [replace(at, argv=())]
        rest = at.argv[called.position + 1 :]
        if called.script is None:
            own_name = at.argv[called.position]
            script = self._view.file(own_name, at.folder)
        else:
            script, own_name, rest = File("", Entry("file", called.script)), rest[0] if rest else name, rest[1:]
        if at.scripts.count(script.text) > 1:
            return []  # It starts itself again, as another user, and goes on as it otherwise would.
        self._walks += len(script.text) // _CHARACTERS_A_WALK
        shell = _Shell(name, self._flavour(at.argv), script, called.script is not None, written_at)
        try:
            walk = Walk(script, own_name, rest, at.folder, self._view)
            return self._after(walk, shell, replace(at, scripts=(*at.scripts, script.text)))
        except ShellSyntaxError:
            return [replace(at, argv=())]

    def _flavour(self, argv: Sequence[str]) -> str:
        name = program_name(argv)
        if name != "sh":
            return "ash" if name == "busybox" else name
        real = program_name([self._view.program(argv[0]).path])
        return {"busybox": "ash", "dash": "dash", "bash": "bash"}.get(real) or shell_behind_sh(self._view.system)

    def _after(self, walk: Walk, shell: _Shell, at: Delivery) -> list[Delivery]:
        last_exec = max((run.order for run, _ in walk.execs), default=0)
        held = [branch for _, branch in walk.execs if any(blocks(run) and run.certain for run in branch.runs)]
        if held and len(held) == len(walk.execs):
            walk.end, last_exec = held[0], 0
        runs = [] if walk.end.over else walk.end.runs
        work = [run for run in work_among(runs) if run.order > last_exec]
        if last_exec and not work:
            return self._replaced(walk.execs, shell, at)
        if not runs or walk.end.unread > (work or runs)[-1].order:
            return [replace(at, argv=())]
        ports = [str(port.container_port) for port in self._view.container.ports]
        main = server_among(work, ports) if work else runs[-1]
        # After code that we haven't seen, such a name is likely one of its functions, and a job may have a trap.
        if walk.end.unread and (main.mode.background or re.fullmatch(r"[^\W_]*_\w*+|main|run|start", main.argv[0])):
            return [replace(at, argv=())]
        if self._execs_unasked(walk, shell, at, main, runs):
            return self._replaced([(main, walk.end)], shell, at)
        servers = [main, *(run for run in _beside(runs) if run is not main)]
        found = [one for server in servers for one in self._child(walk, shell, at, server, runs)]
        if not last_exec:
            return found
        return [replace(d, swallowed=replace(d.swallowed, certainty="some ways")) if d.swallowed else d for d in found]

    def _execs_unasked(
        self, walk: Walk, shell: _Shell, at: Delivery, server: StartedCommand, runs: Sequence[StartedCommand]
    ) -> bool:
        trapped = trap_for(walk, at.signal or "SIGTERM", shell.flavour) is not None
        return not trapped and not why_it_stays(shell.flavour, shell.script.text, runs, server, shell.inline)[0]

    def _replaced(self, execs: Sequence[tuple[StartedCommand, Branch]], shell: _Shell, at: Delivery) -> list[Delivery]:
        """One answer if every `exec` that may be reached gives it."""
        answers: dict[object, list[Delivery]] = {}
        for run, branch in execs:
            argv = operands(("exec", *run.argv))
            found = self.follow(replace(at, argv=argv, folder=run.folder), shell.place_of(run))
            if not found:
                continue
            verdict = tuple((one.chain, one.swallowed is None) for one in found)
            heir = next(iter(found[0].chain[len(at.parents) :]), Hop(run.program, None)).name
            for other in (other for other in _beside(branch.runs) if other is not run):
                why = f"{other.name} is started before {run.name} replaces the shell, and nothing passes it the signal"
                lost = None if at.to_group else replace(self._swallowed(shell, at, other, why, "forgets"), shell=heir)
                found += self.follow(replace(at.below(heir, other.argv), swallowed=at.swallowed or lost), None)
            answers[verdict] = found
        return next(iter(answers.values())) if len(answers) == 1 else [replace(at, argv=())] if answers else []

    def _child(
        self, walk: Walk, shell: _Shell, at: Delivery, server: StartedCommand, runs: Sequence[StartedCommand]
    ) -> list[Delivery]:
        signal, place = at.signal or "SIGTERM", shell.place_of(server)
        child = replace(at.below(program_name([shell.name]), server.argv), folder=server.folder)
        handler = trap_for(walk, signal, shell.flavour)
        if handler is None and at.signal is None and walk.end.traps.keys() - {"EXIT", "ERR", "0"}:
            return self.follow(replace(child, signal=None), place)  # Its trap may well be for the image's signal.
        on_exit = handler is not None and not any(signal_name(name) == signal for name in walk.end.traps)
        deaf = signal == "SIGWINCH" or (signal == "SIGQUIT" and shell.flavour in ("bash", "ash"))
        waiting = any(run.program == "wait" or (run.mode.looped and run.order > server.order) for run in runs)
        apart = server.mode.background or detaches(server)
        fate: Fate = "ignores"
        certainty: Certainty = "certain"
        if handler is None:
            why, certainty = why_it_stays(shell.flavour, shell.script.text, runs, server, shell.inline)
            if not why:
                return self.follow(replace(at, argv=server.argv, folder=server.folder), place)
            if any(signal_name(name) == "SIGTERM" for name in walk.end.traps):
                why = f"the trap is for SIGTERM, but the shell gets {signal} from {at.chosen_by}"
            fate = "dies" if at.below_init and not deaf else "ignores"
        elif not handler:
            why = f"`trap ''` ignores {signal}"
        elif server.mode.looped or not work_among([server]):
            return self.follow(replace(child, signal=None, chosen_by=_TRAP, chooser="script"), place)
        elif on_exit or waiting or (apart and not _held_up(runs, server)):
            sent = forwarding(walk, handler, server, last_words=on_exit)
            told = sent.signal != "" or at.to_group
            if sent.signal != "":
                by = sent.by and (shell.place_of(sent.by) or place)
                child = replace(child, signal=sent.signal, chosen_by=_TRAP, chosen_at=by, chooser="script")
            if told and sent.waits:
                return self.follow(child, place)
            if told:
                why, fate = f"the shell exits after its trap, with no second `wait` for {server.name}", "leaves"
            else:
                why, fate = f"the trap sends {server.name} no signal", "dies"
        else:
            front = _held_up(runs, server) or server
            why = f"a trap runs only once {front.name}, in the foreground, has ended"
        if fate == "ignores" and at.to_group:
            return self.follow(child, place)  # The server gets the signal too, and the shell waits for it.
        lost = replace(self._swallowed(shell, at, server, why, fate), certainty=certainty)
        rest = [run for run in runs if run.order > server.order]
        if all(run.program == "echo" for run in rest) and _can_exec(server) and len(_beside(runs)) <= detaches(server):
            lost = replace(lost, exec_at=server.command.start if server.mode.script is shell.script else None)
        return self.follow(replace(child, swallowed=at.swallowed or lost), place)

    def _swallowed(self, shell: _Shell, at: Delivery, server: StartedCommand, why: str, fate: Fate) -> Swallowed:
        text, start = server.mode.script.text, server.command.start
        line = text[text.rfind("\n", 0, start) + 1 :].partition("\n")[0]
        return Swallowed(
            shell.name,
            server.name,
            why,
            fate,
            not at.below_init,
            script=shown(shell.script.text),
            place=shell.place_of(server),
            line=shown(line),
            looped=server.mode.looped,
        )


def _through_apachectl(at: Delivery) -> Delivery:
    """It is a shell script with neither `exec` nor a trap. Checked on Debian 12's."""
    name = program_name(at.argv)
    child = at.below(name, ("httpd", *at.argv[1:]))
    fate: Fate = "dies" if at.below_init and at.signal != "SIGWINCH" else "ignores"
    if at.swallowed or (fate == "ignores" and at.to_group):
        return child
    why = f"{name} is a shell script that starts httpd without exec"
    cure = "Run `httpd -DFOREGROUND` itself; on Debian, `. /etc/apache2/envvars && exec apache2 -DFOREGROUND`."
    return replace(child, swallowed=Swallowed(name, "httpd", why, fate, not at.below_init, cure=cure))


def _beside(runs: Sequence[StartedCommand]) -> list[StartedCommand]:
    """The servers that a script surely leaves running. One that it signals or waits for was only there to set up."""
    ends = [run.order for run in runs if run.program in ("kill", "pkill", "killall") or "stop" in run.argv]
    ends += [run.order for run in runs if "-s" in run.argv[:-1] and run.program == "nginx"]
    return [run for run in runs if detaches(run) and run.certain and run.order > max(ends, default=0)]


def _held_up(runs: Sequence[StartedCommand], server: StartedCommand) -> StartedCommand | None:
    """The foreground command that keeps the shell from its trap, if the script ends in one."""
    last = runs[-1]
    endless = blocks(last) or last.program == "tail" or last.argv[:2] == ("sleep", "infinity") or last is server
    return last if endless and not last.mode.background else None


def _can_exec(server: StartedCommand) -> bool:
    mode = server.mode
    return not (mode.piped or mode.background or server.command.inside)
