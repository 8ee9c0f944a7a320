"""Walks the command tree, so that a new command can't go without the flags that all share."""

import click
import pytest

from podwright.cli.group import podwright as program
from tests.cli.invoke import podwright

CLIENT_FLAGS = {
    *("--kubeconfig", "--context", "--cluster", "--user", "--server", "-s", "--token", "--request-timeout", "--kuberc"),
    *("--as", "--as-group", "--as-uid", "--certificate-authority", "--client-certificate", "--client-key"),
    *("--tls-server-name", "--insecure-skip-tls-verify"),
}
NEITHER = {"explain", "convert", "completion", "simulate schema", "pre-commit"}  # The last passes its flags to check.
READ_NO_CLUSTER, JUDGE_NOTHING = NEITHER | {"try"}, NEITHER | {"snapshot"}


def commands(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        if isinstance(command := group.get_command(context, name), click.Group):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, {flag: option for option in command.params for flag in option.opts}


COMMANDS = dict(commands(program))


def test_every_command_that_reads_a_cluster_takes_kubectls_flags():
    assert {name for name, flags in COMMANDS.items() if CLIENT_FLAGS - flags.keys()} == READ_NO_CLUSTER


def test_every_command_that_judges_or_plans_takes_a_release():
    assert {name for name, flags in COMMANDS.items() if "--kubernetes-version" not in flags} == JUDGE_NOTHING


def test_every_request_timeout_is_a_duration_as_in_kubectl():
    for option in (flags["--request-timeout"] for name, flags in COMMANDS.items() if name not in READ_NO_CLUSTER):
        assert [option.callback(None, option, text) for text in ("1m30s", "45", "0")] == [90, 45, 86_400]


@pytest.mark.parametrize(
    "words",
    [
        "sweep --apply",
        "drill deploy/web --action drain --yes",
        "guard --service guard",
        "descheduler --policy-config-file policy.yaml",
    ],
)
def test_what_moves_pods_refuses_another_release_before_it_looks_for_the_cluster(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.yaml").write_text("{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy}")
    result = podwright(*words.split(), "--kubeconfig", "absent", "--kubernetes-version", "1.35")
    assert result.exit_code and "goes by the cluster's own release" in result.stderr
