"""Reads a shell script far enough to tell what it runs, in what order, and what stays its parent."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

SHELLS = frozenset({"sh", "bash", "dash", "ash", "ksh", "zsh"})
_BLANK = re.compile(r"(?:[ \t\r]|\\\n)+|#[^\n]*")
_REDIRECT = re.compile(r"\d*(?:<<<|<<-?|>>|>&|<&|<>|>\||[<>](?!\())|&>>?")
_OPERATOR = re.compile(r"&&|\|\||;;|\|&|[;&|()\n]")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_OPENERS = {"if": "fi", "case": "esac", "while": "done", "until": "done", "for": "done", "{": "}", "(": ")"}
_CONNECTIVES = frozenset({"then", "elif", "else", "do", "!"})


class ShellSyntaxError(ValueError):
    pass


@dataclass
class Command:
    """A simple command."""

    words: list[str] = field(default_factory=list)
    """Without quotes, assignments and redirections. Variables and substitutions stay as written."""
    start: int = 0
    """Where its first word begins in the script."""
    inside: tuple[str, ...] = ()
    """What encloses it, outermost first: `if`, `case`, `while`, `until`, `for`, `function`, `{` or `(`."""
    before: str = ""
    after: str = ""
    """The operators on each side."""
    redirected: bool = False
    background: bool = False

    @property
    def program(self) -> str:
        return program_name(self.words)

    @property
    def piped(self) -> bool:
        return "|" in (self.before, self.after)

    @property
    def looped(self) -> bool:
        return any(word in ("while", "until", "for") for word in self.inside)

    @property
    def always_runs(self) -> bool:
        """Whether the script waits for it, once, when all goes well."""
        return set(self.inside) <= {"{", "("} and self.before != "||" and not self.background


class Invocation(NamedTuple):
    """A shell's command line."""

    script: str | None
    """The text after -c."""
    position: int
    """The position of that text or, without -c, of the script's file."""


def program_name(argv: Sequence[str]) -> str:
    return argv[0].rpartition("/")[2] if argv else ""


def invocation(argv: Sequence[str]) -> Invocation | None:
    """None unless this runs a shell on a script."""
    first = 1 if program_name(argv) == "busybox" else 0
    if program_name(argv[first:]) not in SHELLS:
        return None
    inline, index = False, first + 1
    while index < len(argv) and argv[index].startswith(("-", "+")):
        short = not argv[index].startswith("--")
        inline = inline or (short and "c" in argv[index])
        index += 2 if short and argv[index].endswith(("o", "O")) else 1
    return Invocation(argv[index] if inline else None, index) if index < len(argv) else None


def commands_of(argv: Sequence[str]) -> Sequence[Command]:
    """What a hook, a probe or a container runs: its inline script, or else itself. Empty if that can't be read."""
    shell = invocation(argv)
    if shell is None or shell.script is None:
        return [Command(list(argv))] if argv else []
    try:
        return parse(shell.script)
    except ShellSyntaxError:
        return []


@lru_cache(maxsize=1024)
def parse(script: str) -> Sequence[Command]:
    """The simple commands, in the order written. Raises ShellSyntaxError."""
    parser = _Parser()
    for token in _tokens(script):
        parser.feed(token)
    return parser.finish()


class _Token(NamedTuple):
    kind: str  # word, operator or redirect
    text: str
    start: int
    raw: str


class _Parser:
    def __init__(self) -> None:
        self._commands: list[Command] = []
        self._current = Command()
        self._open: list[tuple[str, int]] = []  # each construct, with the index of its first command
        self._statement = 0  # the first command of the list that an `&` would send to the background
        self._outer_statements: list[int] = []
        self._operator = ""
        self._skip_until: tuple[str, ...] = ()  # the header of a `for` or a `case`, or a pattern
        self._function_next = False

    def feed(self, token: _Token) -> None:
        if self._skip_until:
            if token.raw == "esac" and self._skip_until == (")",):
                self._skip_until = ()
                self._close("esac")
            elif token.raw in self._skip_until:
                self._skip_until = (")",) if token.raw == "in" else ()
        elif token.kind == "redirect":
            self._current.redirected = True
        elif token.kind == "operator":
            self._feed_operator(token.text)
        elif self._current.words or not self._feed_keyword(token.raw):
            self._feed_word(token)

    def finish(self) -> list[Command]:
        self._end("")
        if self._open:
            raise ShellSyntaxError(f"{self._open[-1][0]} is never closed")
        return self._commands

    def _feed_word(self, token: _Token) -> None:
        if self._current.words == ["function"]:
            self._current, self._function_next = Command(), True
        elif self._current.words:
            self._current.words.append(token.text)
        elif not _ASSIGNMENT.match(token.raw):
            self._current.words, self._current.start = [token.text], token.start

    def _feed_keyword(self, word: str) -> bool:
        if word in _OPENERS:
            self._begin(word)
            self._skip_until = {"for": ("do",), "case": ("in",)}.get(word, ())
        elif word in _OPENERS.values():
            self._close(word)
        elif word not in _CONNECTIVES:
            return False
        return True

    def _feed_operator(self, operator: str) -> None:
        if operator == "(" and (self._current.words or self._function_next):  # name() {
            self._current, self._function_next, self._skip_until = Command(), True, (")",)
        elif operator == "(":
            self._begin("(")
        elif operator == ")":
            self._end("")
            self._close(")")
        elif operator != "\n" or self._current.words or self._operator not in ("&&", "||", "|"):
            self._end("|" if operator == "|&" else operator)
            if operator == ";;":
                self._skip_until = (")",)

    def _begin(self, word: str) -> None:
        self._open.append(("function" if self._function_next else word, len(self._commands)))
        self._outer_statements.append(self._statement)
        self._statement, self._function_next = len(self._commands), False

    def _close(self, word: str) -> None:
        if not self._open or _OPENERS.get(self._open[-1][0], word) != word:
            raise ShellSyntaxError(f"unexpected {word}")
        self._open.pop()
        self._statement, self._operator = self._outer_statements.pop(), ""

    def _end(self, operator: str) -> None:
        command, self._current = self._current, Command()
        if command.words:
            command.inside = tuple(word for word, _ in self._open)
            command.before, command.after = self._operator, operator
            self._commands.append(command)
        self._operator = operator
        if operator == "&":
            for earlier in self._commands[self._statement :]:
                earlier.background = True
        if operator not in ("&&", "||", "|"):
            self._statement = len(self._commands)


def _tokens(script: str) -> Iterator[_Token]:
    position, redirect = 0, ""
    here_documents: list[str] = []
    while position < len(script):
        start = position
        if blank := _BLANK.match(script, start):
            position = blank.end()
        elif match := _REDIRECT.match(script, start):
            position, redirect = match.end(), match[0].lstrip("0123456789")
            yield _Token("redirect", redirect, start, redirect)
        elif match := _OPERATOR.match(script, start):
            position = match.end()
            yield _Token("operator", match[0], start, match[0])
            while match[0] == "\n" and here_documents:
                end = re.compile(rf"^\t*{re.escape(here_documents.pop(0))}$", re.M).search(script, position)
                position = end.end() if end else len(script)
        else:
            text, position = _word(script, start)
            if redirect in ("<<", "<<-"):
                here_documents.append(text)
            elif not redirect:
                yield _Token("word", text, start, script[start:position])
            redirect = ""


def _word(script: str, start: int) -> tuple[str, int]:
    text, position, quoted = [], start, False
    while position < len(script):
        character, pair = script[position], script[position : position + 2]
        end = position + 1
        if character == "\\":
            end += 1
            keeps_backslash = quoted and pair[1:] not in '$`"\\\n'
            text.append(pair if keeps_backslash else pair[1:].strip("\n"))
        elif character == '"':
            quoted = not quoted
        elif character == "'" and not quoted:
            end = _after(script, end, "'")
            text.append(script[position + 1 : end - 1])
        elif character == "`":
            end = _after(script, end, "`")
            text.append(script[position:end])
        elif pair in ("$(", "${") or (not quoted and pair in ("<(", ">(", "=(")):
            end = _after_brackets(script, position + 1)
            text.append(script[position:end])
        elif not quoted and character in " \t\r\n;&|()<>":
            break
        else:
            text.append(character)
        position = end
    if quoted:
        raise ShellSyntaxError('" is never closed')
    return "".join(text), position


def _after(script: str, start: int, closer: str) -> int:
    end = script.find(closer, start)
    if end < 0:
        raise ShellSyntaxError(f"{closer} is never closed")
    return end + 1


def _after_brackets(script: str, start: int) -> int:
    opener = script[start]
    closer, depth, position, quoted = ")" if opener == "(" else "}", 0, start, False
    while position < len(script):
        character = script[position]
        position += 2 if character == "\\" else 1
        if character == '"':
            quoted = not quoted
        elif character == "'" and not quoted:
            position = _after(script, position, "'")
        elif not quoted:
            depth += (character == opener) - (character == closer)
            if not depth:
                return position
    raise ShellSyntaxError(f"{opener} is never closed")
