"""The command `podwright`: finds the command, and turns its failures into exit codes."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

import click

from podwright import __version__
from podwright.cli.options.client import respell_tls_switch
from podwright.cli.options.go_flags import GoCommand
from podwright.cli.options.repeats import refuse_different_values
from podwright.cli.output.console import EXIT_FAILED, complain_of
from podwright.model.errors import PodwrightError
from podwright.report.terminal import plain

_COMMANDS = (
    "check",
    "explain",
    "trace",
    "snapshot",
    "fit",
    "rebalance",
    "move",
    "drain",
    "sweep",
    "drill",
    "try",
    "simulate",
    "guard",
    "descheduler",
    "monitor",
    "mcp",
    "convert",
    "pre-commit",
    "completion",
)
COMPLETION_VARIABLE = "_PODWRIGHT_COMPLETE"
_EXAMPLES = """\b
Examples:
  podwright check -n shop                       why the namespace's pods fail, and what would lose requests
  podwright check k8s/ --fix                    fix a folder of manifests
  podwright check --watch deploy/web            follow a rollout
  podwright drain node-1                        plan to empty a node; --apply does it
  kubectl podwright fit web.yaml                every command also runs through kubectl
"""
_EXIT_INTERRUPTED = 130


@contextlib.contextmanager
def _plain_usage_errors() -> Iterator[None]:
    """One may quote a word that a shell's glob or a hook took from a file's name."""
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.ClickException as error:
        error.message = plain(error.message)  # type: ignore[misc]
        raise


class _Commands(click.Group):
    """Imports a command's module only when it is run, so that no command pays for another's libraries."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"podwright.cli.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        command.short_help = (command.help or "").partition("\n")[0]  # click would cut it short.
        if ctx.resilient_parsing:  # a shell is asking
            from podwright.cli.suggestions import add_suggestions

            add_suggestions(command)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _plain_usage_errors():
            return super().parse_args(ctx, respell_tls_switch(args))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not isinstance(command, GoCommand):
            refuse_different_values(ctx, command, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _plain_usage_errors():
                return super().invoke(ctx)
        except PodwrightError as error:
            complain_of(error)
            ctx.exit(EXIT_FAILED)
        except KeyboardInterrupt:
            ctx.exit(_EXIT_INTERRUPTED)


@click.group(
    cls=_Commands, epilog=_EXAMPLES, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="podwright")
def podwright() -> None:
    """Find out why Kubernetes pods fail, and move and stop them without losing requests."""
