"""`podwright completion`."""

import click
from click.shell_completion import get_completion_class

from podwright.cli.group import COMPLETION_VARIABLE, podwright

_EXAMPLES = """\b
Examples:
  source <(podwright completion bash)                                      in ~/.bashrc
  source <(podwright completion zsh)                                       in ~/.zshrc, after compinit
  podwright completion fish > ~/.config/fish/completions/podwright.fish
"""


@click.command("completion", epilog=_EXAMPLES)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def command(shell: str) -> None:
    """Print a script that completes commands, flags, rules and contexts in a shell."""
    completion = get_completion_class(shell)
    assert completion is not None
    click.echo(completion(podwright, {}, "podwright", COMPLETION_VARIABLE).source())
