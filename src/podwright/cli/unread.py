"""What the run's latest reading of files had to leave out, for the reports that must not pass for whole."""

from collections.abc import Sequence

import click

from podwright.model.errors import InputError

_KEY = "podwright.unread"


def note_unread(errors: Sequence[InputError]) -> None:
    if context := click.get_current_context(silent=True):
        context.meta[_KEY] = errors


def unread_input() -> list[InputError]:
    context = click.get_current_context(silent=True)
    return list(context.meta.get(_KEY, ())) if context else []
