"""Refuses a flag that takes one value and was given two, where click would silently take the last."""

from collections.abc import Container, Sequence

import click


def refuse_different_values(
    ctx: click.Context, command: click.Command, args: Sequence[str], only: Container[str | None] | None = None
) -> None:
    """`only` holds the names of the parameters to look at."""
    if ctx.resilient_parsing:
        return
    if isinstance(command, click.Group):
        if args and (inner := command.get_command(ctx, args[0])):
            refuse_different_values(ctx, inner, args[1:])
        return
    typed = " ".join(word for word in args if word.startswith("-"))
    # An option whose name stands nowhere plays no part. A letter may stand in a group, as in -An.
    options = [
        option
        for option in command.params
        if isinstance(option, click.Option) and any(flag.lstrip("-") in typed for flag in option.opts)
    ]
    # The same flags once more, but keeping every value as it was typed.
    twins: list[click.Parameter] = [
        click.Option([f"flag{index}", *option.opts], is_flag=option.is_flag or None, multiple=not option.is_flag)
        for index, option in enumerate(options)
    ]
    collector = click.Command(command.name, params=twins, add_help_option=False)
    given = collector.make_context(None, list(args), resilient_parsing=True, ignore_unknown_options=True).params
    for index, option in enumerate(options):
        single = not option.is_flag and not option.multiple and (only is None or option.name in only)
        if single and len(set(given[f"flag{index}"] or ())) > 1:  # The values are not shown: one may be a token.
            raise click.UsageError(
                f"{max(option.opts, key=len)} was given different values, and takes only one",
                click.Context(command, ctx, command.name),
            )
