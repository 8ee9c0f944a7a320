"""The flags with which `check`, and no other command, takes several contexts and namespaces."""

from collections.abc import Mapping

import click
from msgspec import Struct
from msgspec.structs import replace

from podwright.cli.options.client import connection_options
from podwright.cli.options.groups import Command, option_group
from podwright.cli.options.inputs import all_namespaces_option, request_timeout_option
from podwright.cluster.client.access import Target
from podwright.model.errors import PodwrightError

_FOR_ONE_CLUSTER = (
    *("token", "server", "cluster", "user", "tls_server_name"),
    *("certificate_authority", "client_certificate", "client_key", "insecure_skip_tls_verify"),
)


class FleetFlags(Struct, frozen=True):
    namespaces: tuple[str, ...]
    contexts: tuple[str, ...]
    all_contexts: bool

    def narrowed(self, target: Target) -> Target:
        """With the context and the namespace, where just one was given."""
        return replace(target, context=_sole(self.contexts), namespace=_sole(self.namespaces))

    def several_namespaces(self, target: Target) -> list[str]:
        return [] if target.all_namespaces else _several(self.namespaces)

    def several_contexts(self, target: Target) -> list[str]:
        """Also refuses the flags that would send one cluster's credentials to all."""
        contexts = _several(self.contexts)
        if self.all_contexts and self.contexts:
            raise click.UsageError("--all-contexts doesn't go with --context")
        for field in _FOR_ONE_CLUSTER if contexts or self.all_contexts else ():
            if getattr(target, field):
                raise click.UsageError(
                    f"--{field.replace('_', '-')} is meant for one cluster; with several, each context has its own"
                )
        if self.all_contexts:
            from podwright.cluster.client.kubeconfig import namespaces_by_context

            if not (contexts := list(namespaces_by_context(target.kubeconfig))):
                raise PodwrightError("--all-contexts found no context; name a kubeconfig with --kubeconfig")
        return contexts


def refuse_for_fleet(given: Mapping[str, object]) -> None:
    if flag := next((flag for flag, value in given.items() if value), None):
        raise click.UsageError(f"{flag} takes one --context and one -n, not several")


def _several(values: tuple[str, ...]) -> list[str]:
    distinct = list(dict.fromkeys(values))
    if len(distinct) > 1 and "" in distinct:
        raise click.UsageError("one of several --context or -n is empty")
    return distinct if len(distinct) > 1 else []


def _sole(values: tuple[str, ...]) -> str | None:
    return values[0] if len(set(values)) == 1 else None


_members = option_group(
    "fleet",
    FleetFlags,
    click.option(
        "-n",
        "--namespace",
        "namespaces",
        multiple=True,
        metavar="NAME",
        help="The namespace; for manifests, of those that name none. Repeatable for a live cluster.",
    ),
    click.option("--context", "contexts", multiple=True, metavar="NAME", help="A kubeconfig context. Repeatable."),
    click.option("--all-contexts", is_flag=True, help="Every context of the kubeconfig."),
)
_shared = option_group("target", Target, all_namespaces_option, connection_options, request_timeout_option)


def fleet_options(command: Command) -> Command:
    """In place of `cluster_options`. The Target lacks its context and namespace until it is `narrowed`."""
    return _members(_shared(command))
