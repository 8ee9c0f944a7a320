import re
import shlex

import click
import pytest

from podwright.cli.group import podwright as program
from tests.cli.invoke import podwright


def _paths(group, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        yield (*path, name)
        if isinstance(command := group.get_command(context, name), click.Group):
            yield from _paths(command, (*path, name))


def examples(path):
    """The words after `podwright` in each example, without its comment, its pipes and its redirection."""
    _, _, section = podwright(*path, "--help").stdout.partition("Examples:\n")
    for line in section.partition("\n\n")[0].splitlines():
        command = re.split(r"\s{2,}", line.strip())[0]
        if found := re.search(r"(?:^|[|(] ?)(?:kubectl )?podwright ([^|>)]*)", command):
            yield shlex.split(found[1])


def parse(words):
    """Raises what the command line would, and runs nothing."""
    command, context = program, None
    while isinstance(command, click.Group):
        context = click.Context(command, parent=context)
        _, command, words = command.resolve_command(context, words)
    command.make_context(command.name, words, parent=context)


@pytest.mark.parametrize("path", [(), *_paths(program)], ids=" ".join)
def test_every_help_has_examples_of_its_own_command_that_parse(path):
    shown = list(examples(path))
    assert any(tuple(words[: len(path)]) == path for words in shown)
    for words in shown:
        parse(words)


@pytest.mark.parametrize("words", ["check --nonsense", "simulate scale deploy/web", "drill deploy/web --action dance"])
def test_a_wrong_example_would_be_noticed(words):
    with pytest.raises(click.UsageError):
        parse(words.split())
