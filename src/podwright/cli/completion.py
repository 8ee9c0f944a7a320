"""The program `kubectl_complete-podwright`, which completes `kubectl podwright`."""

import sys

import click
from click.shell_completion import ShellComplete

from podwright.cli.group import COMPLETION_VARIABLE, podwright

_FILES_TOO, _NO_FILES = 0, 4  # the directives of Cobra, which kubectl is built on


def kubectl_complete() -> None:
    """kubectl runs `kubectl_complete-podwright` with the words so far, of which the last is the unfinished one."""
    *words, unfinished = sys.argv[1:] or [""]
    items = ShellComplete(podwright, {}, "podwright", COMPLETION_VARIABLE).get_completions(words, unfinished)
    for item in items:
        if item.type == "plain":
            click.echo(f"{item.value}\t{item.help}" if item.help else item.value)
    click.echo(f":{_FILES_TOO if any(item.type != 'plain' for item in items) else _NO_FILES}")
