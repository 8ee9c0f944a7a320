"""Walks through a script with its arguments and variables, to find what it starts and how it ends.

Where a condition can't be decided, both ways are walked, and what differs between them afterwards is not known.
"""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from podwright.lifecycle.shell import Block, Case, Command, Function, Group, If, Loop, Node, Pipeline, syntax_tree
from podwright.lifecycle.shell import program_name as name_of
from podwright.lifecycle.shell_tokens import ShellSyntaxError
from podwright.lifecycle.shell_words import UNSURE, Expander, any_of, holds, matches, opposite, shown, sure
from podwright.lifecycle.wrappers import unwrapped
from podwright.model.file_tree import Entry, absolute
from podwright.model.interior import File, Interior

_MAX_STEPS = 20_000
_MAX_DEPTH = 60
_MAX_RUNS = 1000
_MAX_ARGUMENTS = 1000
_NAME = re.compile(r"[A-Za-z_]\w*")
_DECLARATIONS = ("export", "local", "readonly", "declare", "typeset")


class Manner(NamedTuple):
    """How the constructs around a command make it run."""

    script: File
    background: bool = False
    piped: bool = False
    looped: bool = False
    subshell: bool = False
    depth: int = 0


class Run(NamedTuple):
    """A command that the script starts."""

    order: int
    command: Command
    argv: tuple[str, ...]
    manner: Manner
    folder: str
    certain: bool = True

    @property
    def program(self) -> str:
        return shown(name_of(self.argv))

    @property
    def name(self) -> str:
        """The program that is left once wrappers such as `env` and `gosu` have replaced themselves."""
        return shown(name_of(unwrapped(self.argv) or self.argv))

    @property
    def pid(self) -> str:
        """What `$!` holds after it."""
        return f"{UNSURE}job{self.order}."


@dataclass
class Course:
    """One way through the script, or several merged."""

    arguments: tuple[str, ...]
    folder: str
    variables: dict[str, str | None] = field(default_factory=dict)
    traps: dict[str, str] = field(default_factory=dict)
    """By the signal as written, in upper case and without SIG."""
    started: dict[object, Run] = field(default_factory=dict)
    unread: int = 0
    """The order of the last code that it ran without our seeing it, which may define functions and traps."""
    over: bool = False

    @property
    def runs(self) -> list[Run]:
        return sorted(self.started.values(), key=lambda run: run.order)

    def fork(self) -> "Course":
        return replace(self, variables=dict(self.variables), traps=dict(self.traps), started=dict(self.started))


class Walk:
    """Raises ShellSyntaxError for a script that can't be read, or that is too long a walk."""

    def __init__(self, script: File, name: str, arguments: Sequence[str], folder: str, interior: Interior) -> None:
        self._interior, self._script = interior, script
        self._functions: dict[str, tuple[Node, File]] = {}
        self._steps = itertools.count(1)
        self._exits: list[Course] = []
        self._returns: list[Course] = []
        self._breaks: list[Course] = []
        self.execs: list[tuple[Run, Course]] = []
        """Each command that may replace the shell, with what went before it."""
        self.end = Course(tuple(arguments), folder, {"0": name, "BASH_SOURCE": name})
        """The ways on which the shell stays. It is `over` if there is none, failures apart."""
        self._block(syntax_tree(script.text), self.end, Manner(script))
        if self.end.over and not self.execs:
            self._merge(self.end, self._exits)

    def on_signal(self, handler: str) -> tuple[list[Run], bool]:
        """What a trap may run, and whether the shell surely exits in it."""
        course = replace(self.end.fork(), started={}, unread=0)
        self._exits = []
        self._block(syntax_tree(handler), course, Manner(self._script))
        exits = course.over
        self._merge(course, [course.fork(), *self._exits])
        return course.runs, exits

    def _block(self, block: Block, course: Course, manner: Manner) -> bool | None:
        status: bool | None = True
        for statement in block:
            if course.over:
                break
            if statement.background:
                earlier = set(course.started)
                self._apart(partial(self._list, statement.pipelines), course, manner._replace(background=True))
                jobs = [run.pid for key, run in course.started.items() if key not in earlier]
                course.variables["!"], status = "".join(jobs) or None, True
            else:
                status = self._list(statement.pipelines, course, manner)
        return status

    def _list(self, pipelines: Sequence[Pipeline], course: Course, manner: Manner) -> bool | None:
        status: bool | None = None
        for pipeline in pipelines:
            due = {"": True, "&&": status, "||": opposite(status)}[pipeline.before]
            if course.over or due is False:
                continue
            skipping = [] if due else [course.fork()]
            status = self._pipeline(pipeline, course, manner)
            if skipping:
                status = status if status is (pipeline.before == "||") else None
                self._merge(course, [course.fork(), *skipping])
        return status

    def _pipeline(self, pipeline: Pipeline, course: Course, manner: Manner) -> bool | None:
        if len(pipeline.parts) == 1:
            status = self._node(pipeline.parts[0], course, manner)
            return opposite(status) if pipeline.negated else status
        for part in pipeline.parts:
            self._apart(partial(self._node, part), course, manner._replace(piped=True))
        return None

    def _apart(self, walk: Callable[[Course, Manner], object], course: Course, manner: Manner) -> None:
        """In a subshell, of which only the commands that it starts are seen outside."""
        inner, outer = course.fork(), (self._exits, self._returns, self._breaks)
        self._exits = self._returns = self._breaks = []
        walk(inner, manner._replace(subshell=True))
        self._merge(inner, [inner.fork(), *self._exits])
        self._exits, self._returns, self._breaks = outer
        course.started = inner.started

    def _node(self, node: Node, course: Course, manner: Manner) -> bool | None:
        order, manner = next(self._steps), manner._replace(depth=manner.depth + 1)
        if order > _MAX_STEPS or manner.depth > _MAX_DEPTH or len(course.started) + len(self.execs) > _MAX_RUNS:
            raise ShellSyntaxError("too long or too deep to follow")
        match node:
            case Command():
                return self._command(node, order, course, manner)
            case Function(name, body):
                self._functions[name] = body, manner.script
            case Group(True, block):
                self._apart(partial(self._block, block), course, manner)
            case Group(False, block):
                return self._block(block, course, manner)
            case If(arms):
                self._choose([(partial(self._block, test, manner=manner), body) for test, body in arms], course, manner)
            case Case(subject, cases):
                tests = [(partial(self._selects, subject, patterns), body) for patterns, body in cases]
                self._choose(tests, course, manner)
            case Loop():
                self._loop(node, course, manner._replace(looped=True))
        return None

    def _selects(self, subject: str, patterns: Sequence[str], course: Course) -> bool | None:
        words = self._expander(course)
        return any_of([matches(words.text(subject), words.text(pattern)) for pattern in patterns])

    def _choose(
        self, arms: Sequence[tuple[Callable[[Course], bool | None], Block]], course: Course, manner: Manner
    ) -> None:
        taken = []
        for test, body in arms:
            answer = test(course)
            if answer is not False and not course.over:
                taken.append(course.fork())
                self._block(body, taken[-1], manner)
            if answer:
                break
        else:
            taken.append(course.fork())
        self._merge(course, taken)

    def _loop(self, loop: Loop, course: Course, manner: Manner) -> None:
        outer, self._breaks = self._breaks, []
        for _ in range(2):  # The second round sees as unknown whatever the first one changes.
            status = self._block(loop.condition, course, manner)
            if course.over or (loop.condition and status is (loop.keyword == "until")):
                break
            inner = course.fork()
            inner.variables[loop.variable] = None
            self._block(loop.body, inner, manner)
            self._merge(course, [course.fork(), inner, *self._breaks])
        self._breaks = outer

    def _command(self, command: Command, order: int, course: Course, manner: Manner) -> bool | None:
        words = self._expander(course)
        if not command.words or command.words[0] in _DECLARATIONS:
            for assignment in (*command.assignments, *command.raw[1:]):
                self._assign(assignment, course)
            return None
        if command.words[0] == "[[":
            return holds([words.text(raw) for raw in command.raw[1:-1]], patterns=True)
        argv = _bounded([field for raw in command.raw[:_MAX_ARGUMENTS] for field in words.fields(raw)])
        if not argv:
            return True
        run = Run(order, command, argv, manner, course.folder)
        if argv[0] in self._functions:
            body, script = self._functions[argv[0]]
            return self._call(partial(self._node, body), argv[1:], course, manner._replace(script=script))
        if argv[0] in (".", "source", "eval"):
            self._include(run, course)
        elif argv[0] in ("[", "test"):
            return holds(argv[1 : -1 if argv[0] == "[" else None], patterns=False)
        elif argv[0] == "exec" and command.raw[1:] and not manner.subshell:
            # Nobody means `exec "$@"` to have no arguments, so they come from somewhere that we don't see.
            self.execs.append((run._replace(argv=argv[1:] or (f"{UNSURE}$@",)), course.fork()))
            course.over = True
        elif argv[0] == "exit" and _gives_up(run) and not manner.subshell:
            course.over = True
        elif argv[0] in ("exit", "return", "break", "continue"):
            {"exit": self._exits, "return": self._returns}.get(argv[0], self._breaks).append(course.fork())
            course.over = True
        elif argv != ("exec",):
            self._change(argv, course)
            course.started.setdefault((id(command), argv), run._replace(argv=argv[argv[0] == "exec" :]))
        return {"true": True, ":": True, "false": False}.get(argv[0])

    def _call(
        self,
        walk: Callable[[Course, Manner], bool | None],
        arguments: tuple[str, ...] | None,
        course: Course,
        manner: Manner,
    ) -> bool | None:
        outer, own, self._returns = self._returns, course.arguments, []
        course.arguments = own if arguments is None else arguments
        status = walk(course, manner)
        returns, self._returns = self._returns, outer
        self._merge(course, [course.fork(), *returns])
        course.arguments = course.arguments if arguments is None else own
        return None if returns else status

    def _include(self, run: Run, course: Course) -> None:
        operands, script = run.argv[1:], None
        if run.argv[0] == "eval" and sure(" ".join(operands)[:1]):
            script = File("", Entry("file", " ".join(operands)))
        elif run.argv[0] != "eval" and operands and sure(operands[0]):
            script = self._interior.file(operands[0], course.folder)
        try:
            block = syntax_tree(script.text) if script and script.entry.kind == "file" and script.text else None
        except ShellSyntaxError:
            block = None
        if script and block is not None:
            self._call(partial(self._block, block), None, course, run.manner._replace(script=script))
        else:
            course.unread, course.variables = run.order, dict.fromkeys(course.variables) | {"0": course.variables["0"]}

    def _assign(self, assignment: str, course: Course) -> None:
        name, equals, raw = assignment.partition("=")
        if known := _NAME.match(name):
            if known[0] != name or raw.startswith("("):  # An array, or +=
                course.variables[known[0]] = None
            elif equals:
                course.variables[name] = self._expander(course).text(raw)

    def _change(self, argv: tuple[str, ...], course: Course) -> None:
        """What builtins do to the shell itself."""
        name, operands = argv[0], argv[1:]
        if name == "set" and "--" in operands:
            course.arguments = operands[operands.index("--") + 1 :]
        elif name == "set" and operands and not operands[0].startswith(("-", "+")):
            course.arguments = operands
        elif name == "shift":
            count = int(operands[0]) if operands and re.fullmatch("[0-9]{1,3}", operands[0]) else 1
            known = sure(*operands, *course.arguments[:count])
            course.arguments = course.arguments[count:] if known else (f"{UNSURE}$@",)
        elif name == "cd":
            course.folder = absolute(course.folder, operands[-1] if operands else UNSURE)
        elif name in ("read", "unset", "getopts", "mapfile") or argv[:2] == ("printf", "-v"):
            course.variables |= dict.fromkeys(filter(_NAME.fullmatch, operands), "" if name == "unset" else None)
        elif name == "trap" and len(operands := operands[operands[:1] == ("--",) :]) > 1:
            if operands[0] in ("-", "") and any(run.program == "wait" for run in course.started.values()):
                return  # As in `wait; trap - TERM; wait`, which gets here only once the signal has come.
            for signal in (word.upper().removeprefix("SIG") for word in operands[1:]):
                course.traps[signal] = operands[0]

    def _expander(self, course: Course) -> Expander:
        return Expander(course.arguments, partial(self._variable, course))

    def _variable(self, course: Course, name: str) -> str | None:
        if name in course.variables:
            return course.variables[name]
        return None if course.unread else self._interior.variable(name)

    def _merge(self, into: Course, courses: Sequence[Course]) -> None:
        live = [course for course in courses if not course.over]
        into.over = not live
        if not live:
            return
        first, others = live[0], live[1:]
        variables, started = dict(first.variables), dict(first.started)
        into.arguments, into.folder, into.traps, into.unread = first.arguments, first.folder, first.traps, first.unread
        for other in others:
            for name in {*variables, *other.variables}:
                mine = variables[name] if name in variables else self._variable(first, name)
                variables[name] = mine if mine == self._variable(other, name) else None
            for key in started.keys() ^ other.started.keys():
                started[key] = (started.get(key) or other.started[key])._replace(certain=False)
            if into.arguments != other.arguments:
                pairs = zip(into.arguments, other.arguments, strict=False)
                shared = itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)
                into.arguments = (*(word for word, _ in shared), f"{UNSURE}$@")
            into.folder = into.folder if into.folder == other.folder else f"/{UNSURE}"
            into.traps, into.unread = other.traps | into.traps, max(into.unread, other.unread)
        # Forking and merging cost as much as the course is long, which has to count against the limit too.
        for _ in range((len(started) + len(variables)) * len(others) // 100):
            next(self._steps)
        into.variables, into.started = variables, started


def _gives_up(run: Run) -> bool:
    """Whether this `exit` is that of a check which failed, as for a variable that is only set in production."""
    return bool(run.command.inside) and re.fullmatch("[1-9][0-9]?", "".join(run.command.words[1:])) is not None


def _bounded(words: list[str]) -> tuple[str, ...]:
    return tuple(words) if len(words) <= _MAX_ARGUMENTS else (*words[:10], f"{UNSURE}$@")
