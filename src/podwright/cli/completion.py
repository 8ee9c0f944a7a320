"""`podwright completion`, and the completion of `kubectl podwright`."""

import sys

import click
from click.shell_completion import ShellComplete, get_completion_class

from podwright.cli.main import COMPLETION_VARIABLE, podwright

_EXAMPLES = """\b
Examples:
  source <(podwright completion bash)                                      in ~/.bashrc
  source <(podwright completion zsh)                                       in ~/.zshrc, after compinit
  podwright completion fish > ~/.config/fish/completions/podwright.fish
"""
_FILES_TOO, _NO_FILES = 0, 4  # the directives of Cobra, which kubectl is built on


@click.command("completion", epilog=_EXAMPLES)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def command(shell: str) -> None:
    """Print a script that completes commands, flags, rules and contexts in a shell."""
    completion = get_completion_class(shell)
    assert completion is not None
    click.echo(completion(podwright, {}, "podwright", COMPLETION_VARIABLE).source())


def kubectl_complete() -> None:
    """kubectl runs `kubectl_complete-podwright` with the words so far, of which the last is the unfinished one."""
    *words, unfinished = sys.argv[1:] or [""]
    items = ShellComplete(podwright, {}, "podwright", COMPLETION_VARIABLE).get_completions(words, unfinished)
    for item in items:
        if item.type == "plain":
            click.echo(f"{item.value}\t{item.help}" if item.help else item.value)
    click.echo(f":{_FILES_TOO if any(item.type != 'plain' for item in items) else _NO_FILES}")
