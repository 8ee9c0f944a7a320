"""Dumps of real clusters on which the Kubernetes descheduler loops or strands pods, and some where moves are due."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from podwright.cli.group import podwright
from podwright.manifests.config.policy import load_policy
from podwright.manifests.reader import read_files
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import Pod
from podwright.model.snapshot import Snapshot
from podwright.rebalance.planner import plan

FOLDER = Path(__file__).parent / "scenarios"
SCENARIOS = sorted(path.name for path in FOLDER.iterdir())


def rebalance(name, *flags):
    files = ["-f", str(FOLDER / name / "cluster.json"), "--policy", str(FOLDER / name / "policy.yaml")]
    result = CliRunner().invoke(podwright, ["rebalance", *files, *flags], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_plan_has_the_moves_that_are_due_and_no_more(name):
    expected = json.loads((FOLDER / name / "expect.json").read_text())["moves"]
    result = json.loads(rebalance(name, "-o", "json"))
    assert expected["min"] <= len(result["moves"]) <= expected["max"]
    assert all(move["landing"] == "fits" and move["to"] and move["from"] not in move["to"] for move in result["moves"])
    assert all(refusal["pod"].startswith("Pod/") and refusal["reason"] for refusal in result["refusals"])


@pytest.mark.parametrize("name", SCENARIOS)
def test_evictions_alone_make_the_moves_that_are_due_and_the_harmful_ones_are_refused(name):
    expected = json.loads((FOLDER / name / "expect.json").read_text())["moves"]
    result = plan(
        read_files([FOLDER / name / "cluster.json"]).snapshot, load_policy(str(FOLDER / name / "policy.yaml"))
    )
    assert len(result.moves) == expected["min"]
    assert bool(result.refusals) == name.startswith(("loop", "pending"))


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "pending-quota"])
def test_nodes_and_pods_alone_give_the_same_moves(name):
    whole, policy = (
        read_files([FOLDER / name / "cluster.json"]).snapshot,
        load_policy(str(FOLDER / name / "policy.yaml")),
    )
    alone = Snapshot([*whole.all(Node), *whole.all(Pod)])
    # Which requests a move loses can be told only from the Services.
    moves = [[replace(move, caution="") for move in plan(each, policy).moves] for each in (alone, whole)]
    assert moves[0] == moves[1]


def test_the_text_shows_moves_utilisation_before_and_after_and_refusals():
    text = " ".join(rebalance("pending-one-free-slot").split())
    assert "lj5wm node-1 node-2 " in text
    assert "RemovePodsViolatingNodeTaints it does not tolerate the taint" in text
    assert "node-1 75% -> 50%" in text
    assert "its replacement fits on no node: not enough cpu" in text
    assert text.endswith("1 move, 2 refusals.")


def test_allow_pending_and_a_namespace_reach_the_planner():
    moves = json.loads(rebalance("pending-one-free-slot", "--allow-pending", "-o", "json"))["moves"]
    assert [move["landing"] for move in moves] == ["fits", "needs-new-node", "needs-new-node"]
    assert json.loads(rebalance("pending-one-free-slot", "-n", "other", "-o", "json"))["moves"] == []


def test_under_a_packing_scheduler_the_nearly_empty_node_can_be_emptied(tmp_path):
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    profile = {"pluginConfig": [fit], "plugins": {"score": {"disabled": [{"name": "PodTopologySpread"}]}}}
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [profile],
    }
    (file := tmp_path / "scheduler.json").write_text(json.dumps(config))
    moves = json.loads(rebalance("loop-high-utilization", "--scheduler-config", str(file), "-o", "json"))["moves"]
    assert [(move["from"], move["to"]) for move in moves] == [("node-1", ["node-2"])]
