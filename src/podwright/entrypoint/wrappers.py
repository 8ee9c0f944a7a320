"""Programs that only start another one, or are no server."""

import re
from collections.abc import Sequence

from podwright.entrypoint.shell import program_name
from podwright.model.patterns import regex

INITS = regex(r"tini(-[\w-]+)?|dumb-init(_[\w.]+)?|catatonit|docker-init")
LAUNCHERS = regex("su|sudo|runuser|npm|npx|yarn|pnpm|uv|dockerize|timeout|s6-svscan|runsvdir")
"""They stay the parent, and what they do with a signal depends on their version or on settings that we don't read."""
# Commands that are over in a moment, or that only keep a container alive.
CHORES = frozenset(
    re.findall(
        r"\S+",
        """: . [ [[ (( break cat cd chmod chown continue cp date echo eval exit export false grep kill ln local ls
        mkdir mv printf read rm sed set shift shopt sleep source tail tee test touch trap true type ulimit umask unset
        wait""",
    )
)
# They exec, after so many operands.
_WRAPPERS = {"env": 0, "nice": 0, "nohup": 0, "stdbuf": 0, "setpriv": 0, "chpst": 0, "command": 0, "exec": 0}
_WRAPPERS |= {"gosu": 1, "su-exec": 1, "setuidgid": 1, "s6-setuidgid": 1, "docker-php-entrypoint": 0}
_WRAPPERS |= {"ddtrace-run": 0}
_RUNNERS = (("bundle", "exec"), ("pipenv", "run"), ("poetry", "run"), ("newrelic-admin", "run-program"))
_OPTIONS_WITH_VALUE = frozenset({"-r", "--rewrite", "-p", "-e", "-n", "-u", "-a", "--reuid", "--regid"})


def operands(argv: Sequence[str]) -> tuple[str, ...]:
    """What follows a wrapper's own options and assignments."""
    index = 1
    while index < len(argv) and (argv[index].startswith("-") or re.match(r"\w+=", argv[index])):
        index += 2 if argv[index] in _OPTIONS_WITH_VALUE else 1
    return tuple(argv[index:])


def unwrapped(argv: tuple[str, ...]) -> tuple[str, ...]:
    """What is left once the wrappers have replaced themselves."""
    while True:
        program = program_name(argv)
        if program == "command" and {"-v", "-V"} & set(argv[1:2]):
            return ("type", *argv[2:])
        if program in _WRAPPERS:
            argv = operands(argv)[_WRAPPERS[program] :]
        elif (program, *argv[1:2]) in _RUNNERS:
            argv = operands(argv[1:])
        elif program == "service" and argv[2:] == ("start",):
            return argv[1:2]
        elif program.startswith("python") and program_name(argv[1:]) in ("supervisord", "gunicorn"):
            return argv[1:]
        elif program.startswith("python") and argv[1:3] == ("-m", "supervisor.supervisord"):
            return ("supervisord", *argv[3:])
        else:
            return argv


def option_values(argv: Sequence[str], *names: str) -> list[str]:
    """Of `-c X`, `-cX`, `--config X` and `--config=X`."""
    found = []
    for word, following in zip(argv[1:], (*argv[2:], ""), strict=False):
        for name in names:
            joined = f"{name}=" if name.startswith("--") else name
            if word == name or word.startswith(joined):
                found.append(following if word == name else word.removeprefix(joined))
    return found
