"""The flags with which a user accepts a loss. Each is named after its field of Permissions."""

from collections.abc import Callable
from typing import Any

import click

from podwright.cli.options.groups import Command
from podwright.rebalance.gate import permissions

_HELP = {
    permissions.ALLOW_DOWNTIME: "Accept a time in which a workload or a Service has no Ready pod.",
    permissions.ALLOW_FAILING_REPLACEMENT: "Also stop a working pod whose replacement would fail.",
    permissions.ALLOW_JOB_FAILURE: "Also evict a pod where that may fail its Job.",
    permissions.ALLOW_PREEMPTION: "Also move a pod whose replacement would preempt pods of lower priority.",
    permissions.DELETE_EMPTYDIR_DATA: "Also stop pods that have an emptyDir, whose data is lost.",
    permissions.FORCE: "Also delete pods that no controller replaces.",
    permissions.IGNORE_DO_NOT_DISRUPT: 'Also stop pods annotated do-not-disrupt or safe-to-evict: "false".',
}
_ALWAYS = (permissions.ALLOW_DOWNTIME, permissions.ALLOW_FAILING_REPLACEMENT, permissions.IGNORE_DO_NOT_DISRUPT)


def _flag(name: str, help: str) -> Callable[[Command], Command]:
    return click.option(name, is_flag=True, help=help)


def permission_options(
    *more: str, option: Callable[[str, str], Callable[[Command], Command]] = _flag
) -> Callable[[Command], Command]:
    """Adds the flags that every disruption takes, and `more`."""

    def decorate(command: Command) -> Command:
        for name in sorted((*_ALWAYS, *more), reverse=True):
            option(name, _HELP[name])(command)
        return command

    return decorate


def take_permissions(values: dict[str, Any]) -> dict[str, Any]:
    """Removes them from a command's values."""
    return {name: values.pop(name) for name in permissions.Permissions.__struct_fields__ if name in values}
