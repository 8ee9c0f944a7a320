"""`podwright rebalance`."""

import dataclasses

import click

from podwright.cli.console import output_option, terminal, warn
from podwright.cli.inputs import cluster_options, files_option, read_input
from podwright.cli.scheduler_config import read_profiles, scheduler_config_option
from podwright.cli.whole_input import usable
from podwright.cluster.access import Target
from podwright.manifests.files import STDIN
from podwright.manifests.policy import load_policy
from podwright.model.errors import PodwrightError
from podwright.model.nodes import Node
from podwright.model.pods import Pod
from podwright.model.snapshot import Snapshot
from podwright.rebalance.default_policy import DEFAULT_POLICY
from podwright.rebalance.planner import plan
from podwright.report.plan import plan_json, plan_text

_EXAMPLES = """\b
Examples:
  podwright rebalance                              the whole live cluster, under the default policy
  podwright rebalance -n shop                      move only that namespace's pods
  podwright rebalance --policy policy.yaml -f cluster.json
"""


@click.command("rebalance", epilog=_EXAMPLES)
@click.option("--policy", "policy_file", metavar="FILE", help="A descheduler policy, bare or in a ConfigMap.")
@files_option
@cluster_options
@output_option
@click.option("--allow-pending", is_flag=True, help="Also plan moves that need a new node from an autoscaler.")
@scheduler_config_option
def command(
    policy_file: str | None,
    files: tuple[str, ...],
    target: Target,
    output: str,
    allow_pending: bool,
    scheduler_config: str | None,
) -> None:
    """Plan the moves that a descheduler policy asks for, and that will work.

    It covers every namespace that the policy does, whatever the kubeconfig's own is. -n narrows that.
    """
    if [policy_file, *files, scheduler_config].count(STDIN) > 1:
        raise click.UsageError("standard input (-) can be read only once")
    policy = load_policy(policy_file, warn=warn) if policy_file else DEFAULT_POLICY
    profiles = read_profiles(scheduler_config) if scheduler_config else []
    # The room on a node depends on the pods of every namespace.
    everywhere = target if files else dataclasses.replace(target, namespace=None, all_namespaces=True)
    snapshot = usable(read_input(files, everywhere, diagnose=False))
    _require_nodes_and_pods(snapshot)
    namespace = None if target.all_namespaces else target.namespace or snapshot.coverage.namespace or None
    result = plan(snapshot, policy, allow_pending=allow_pending, profiles=profiles, namespace=namespace)
    click.echo(plan_json(result) if output == "json" else plan_text(result, terminal()))


def _require_nodes_and_pods(snapshot: Snapshot) -> None:
    for kind in (Node, Pod):
        if reason := snapshot.coverage.denied.get(kind.__name__):
            raise PodwrightError(f"a plan needs all {kind.plural}, and they could not be listed: {reason}")
    if not snapshot.has(Node) and not snapshot.coverage.complete(Node):
        raise PodwrightError("the input has no nodes; save the cluster with: podwright snapshot -A FILE")
