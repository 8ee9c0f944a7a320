"""The plans of `move`, `drain` and `rebalance --make-room`, on dumps."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from podwright.model.windows import Window
from tests.checks.scene import budget, claim, node, pending, pod_of, service, stored, thing, workload
from tests.cli.invoke import podwright

NODES = [node("n1"), node("n2")]
ZONE = "topology.kubernetes.io/zone"


def running(owner, *nodes):
    """A stored workload with a pod on each of these nodes, named after it."""
    name = owner["metadata"]["name"]
    pods = [pod_of(owner, f"{name}-{number}", place) for number, place in enumerate(nodes)]
    if owner["kind"] != "Deployment":
        return [stored(owner), *pods]
    template = owner["spec"]["template"] | {"metadata": {"labels": pods[0]["metadata"]["labels"]}}
    metadata = {
        "ownerReferences": [{"kind": "Deployment", "name": name, "controller": True}],
        "labels": template["metadata"]["labels"],
    }
    spec = {"replicas": len(nodes), "template": template, "selector": {"matchLabels": template["metadata"]["labels"]}}
    return [stored(owner), stored(thing("ReplicaSet", f"{name}-aaa", metadata=metadata, spec=spec)), *pods]


def plan(objects, *args):
    result = podwright(*args, "-f", "-", "-o", "json", input=json.dumps(objects))
    assert result.exit_code in (0, 1), result.stderr
    found = json.loads(result.stdout)
    assert args[0] == "rebalance" or result.exit_code == bool(found["refusals"])
    return found


def web(replicas=2, **fields):
    return running(workload(replicas=replicas, **fields), *["n1"] * replicas)


def opted_out():
    objects = web()
    objects[0]["metadata"]["annotations"] = {"podwright.io/replacement-first": "false"}
    return objects


def mid_rollout():
    objects = web()
    return [*objects, pod_of(objects[0], "older", "n2", "old", age=9000)]


DATA = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
BOUND = [stored(claim(volumeName="v"), phase="Bound"), thing("PersistentVolume", "v", spec={})]
BOUND[0]["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
FULL_QUOTA = thing("ResourceQuota", "q", spec={"hard": {"pods": "2"}})


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        (web(kind="StatefulSet"), "StatefulSet"),
        (web(spec={"strategy": {"type": "Recreate"}}), "Recreate"),
        ([*web(pod=DATA), *BOUND], "ReadWriteOnce"),
        ([*web(), FULL_QUOTA], "quota"),
        (mid_rollout(), "rollout"),
        (opted_out(), "annotation"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_where_two_copies_cannot_run_the_pod_is_evicted_and_the_plan_says_why(objects, reason):
    (move,) = plan([*objects, *NODES], "move", "web-0")["moves"]
    assert (move["way"], move["to"], move["downtime"]) == ("evict", ["n2"], False)
    assert reason in move["way_reason"]


def test_a_replacement_is_steered_away_even_from_the_emptiest_node():
    busy = running(workload("busy", replicas=1, resources={"requests": {"cpu": "3"}}), "n2")
    (move,) = plan([*web(1), *busy, *NODES], "move", "web-0")["moves"]
    assert (move["way"], move["to"]) == ("replacement-first", ["n2"])


def test_a_landing_that_only_the_old_pod_makes_lawful_is_not_taken():
    spread = [{"topologyKey": ZONE, "maxSkew": 1, "labelSelector": {"matchLabels": {"app": "web"}}}]
    objects = running(workload(pod={"topologySpreadConstraints": spread}), "n1", "n2")
    nodes = [node("n1", {ZONE: "a"}), node("n2", {ZONE: "b"})]
    assert plan([*objects, *nodes], "move", "web-0")["moves"] == []
    assert plan([*objects, *nodes, node("n3", {ZONE: "a"})], "move", "web-0")["moves"][0]["to"] == ["n3"]


def test_a_zero_budget_stops_a_rebalance_but_not_a_drain():
    objects = [
        *web(),
        budget(maxUnavailable=0),
        node("n1", taints=[{"key": "old", "effect": "NoSchedule"}]),
        node("n2"),
    ]
    assert {refusal["ground"] for refusal in plan(objects, "rebalance")["refusals"]} == {"budget"}
    assert ["guard" in move["caution"] for move in plan(objects, "drain", "n1")["moves"]] == [True, True]
    assert plan(objects, "drain", "n1", "--no-replacement-first")["refusals"][0]["ground"] == "budget"


def test_downtime_needs_its_flag_and_is_shown():
    owner, ready, _ = web(kind="StatefulSet")
    for objects, ground in (
        ([owner, ready, pod_of(owner, "web-1", "n2", ready=False)], "last-ready"),
        (web(1, kind="StatefulSet"), "downtime"),
    ):
        assert [refusal["ground"] for refusal in plan([*objects, *NODES], "drain", "n1")["refusals"]] == [ground]
        assert [move["downtime"] for move in plan([*objects, *NODES], "drain", "n1", "--allow-downtime")["moves"]] == [
            True
        ]


def test_a_service_that_selects_on_the_template_hash_keeps_a_released_pod():
    objects = [*web(), service(selector={"app": "web", "pod-template-hash": "aaa"}), *NODES]
    assert plan(objects, "move", "web-0")["moves"][0]["way"] == "replacement-first"


def test_the_plan_says_which_node_it_taints():
    assert plan([*web(), *NODES], "move", "web-0")["moves"][0]["taints"] == "n1"
    assert plan([*web(), *NODES], "drain", "n1")["moves"][0]["taints"] is None


def network_policy(namespace=None, **spec):
    policy = thing("NetworkPolicy", "allow", "networking.k8s.io/v1", spec={"podSelector": {}, **spec})
    policy["metadata"] |= {"namespace": namespace} if namespace else {}
    return policy


WEB = {"podSelector": {"matchLabels": {"app": "web"}}}
NO_SURGE = {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}


@pytest.mark.parametrize(
    ("objects", "obstacle"),
    [
        (web(), None),
        (web(lifecycle=None), None),
        (web(lifecycle=None, spec=NO_SURGE), None),
        ([*web(lifecycle=None), network_policy()], None),
        ([*web(lifecycle=None), network_policy("db", ingress=[{"from": [WEB]}])], None),
        ([*web(lifecycle=None), network_policy(**WEB)], "NetworkPolicy"),
        ([*web(lifecycle=None), network_policy("db", ingress=[{"from": [WEB | {"namespaceSelector": {}}]}])], "db/"),
        (web(lifecycle=None, kind="StatefulSet"), "only a Deployment's or"),
        (web(lifecycle=None, spec={"strategy": {"type": "Recreate"}}), "would start meanwhile"),
    ],
)
def test_the_plan_says_what_is_lost_where_a_pod_cannot_leave_its_services_first(objects, obstacle):
    caution = plan([*objects, service(), *NODES], "move", "web-0")["moves"][0]["caution"]
    assert caution is None if obstacle is None else obstacle in caution and "are lost" in caution


def test_a_replacement_that_would_get_requests_before_it_listens_is_refused():
    objects = [*web(readinessProbe=None), service(), *NODES]
    assert plan(objects, "move", "web-0")["moves"][0]["caution"] is None
    (refusal,) = plan([*objects, network_policy(**WEB)], "move", "web-0")["refusals"]
    assert ("no readiness probe" in refusal["reason"], refusal["flags"]) == (True, ["--allow-downtime"])


def test_a_drain_takes_kubectls_flags():
    bare = stored(thing("Pod", "bare", spec={"nodeName": "n1", "containers": []}), phase="Running")
    scratch = web(pod={"volumes": [{"name": "tmp", "emptyDir": {}}]})
    objects = [*scratch, *running(workload("agent", "DaemonSet"), "n1"), bare, *NODES]
    flags = ["--ignore-daemonsets", "--delete-emptydir-data", "--force"]
    for flag in flags:
        refusals = plan(objects, "drain", "n1", *(other for other in flags if other != flag))["refusals"]
        assert refusals
        assert all(flag in refusal["reason"] for refusal in refusals)
    moves = plan(objects, "drain", "-l", "kubernetes.io/hostname=n1", *flags)["moves"]
    assert sorted(move["landing"] for move in moves) == ["fits", "fits", "not-needed"]
    assert len(plan(objects, "drain", "n1", "--pod-selector", "app=web", flags[1])["moves"]) == 2


def test_a_drain_counts_the_room_that_earlier_moves_take_and_never_lands_on_a_drained_node():
    objects = [*web(3, resources={"requests": {"cpu": "1200m"}}), node("n1"), node("n2", cpu="3"), node("n3")]
    result = plan(objects, "drain", "n1", "n3")
    assert [move["to"] for move in result["moves"]] == [["n2"], ["n2"]]
    assert [(refusal["ground"], "capacity" in refusal["remedy"]) for refusal in result["refusals"]] == [
        ("no-fit", True)
    ]
    assert plan(objects, "drain", "n1", "n3", "--allow-pending")["moves"][-1]["landing"] == "needs-new-node"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["drain", "n9"], "no node n9"),
        (["move", "deploy/web"], "more than one pod"),
        (["move", "x", "--apply"], "does not go with -f"),
    ],
)
def test_a_wrong_request_is_exit_2(args, message):
    result = podwright(*args, "-f", "-", input=json.dumps([*web(), *NODES]))
    assert (result.exit_code, message in result.stderr) == (2, True)


def crowd(cpu):
    """Two nodes with 1 and 1.5 CPU free, and a Pending pod that asks for this much."""
    sizes = {"s1": ("n1", "500m"), "s2": ("n1", "500m"), "s3": ("n1", "2"), "m1": ("n2", "1"), "m2": ("n2", "1500m")}
    owner = workload("large", replicas=1, resources={"requests": {"cpu": cpu}})
    objects = [
        running(workload(name, replicas=1, resources={"requests": {"cpu": size}}), place)
        for name, (place, size) in sizes.items()
    ]
    return [*(each for group in objects for each in group), stored(owner), pending(owner), *NODES]


def test_making_room_finds_the_shortest_list():
    (move,) = plan(crowd("2500m"), "rebalance", "--make-room")["moves"]
    assert (move["pod"], move["to"], move["makes_room_for"]) == ("Pod/default/m1-0", ["n1"], "Pod/default/waiting")


@pytest.mark.parametrize(("cpu", "reason"), [("3", "no list"), ("5", "even if that were empty")])
def test_a_pod_for_which_no_room_can_be_made_is_refused(cpu, reason):
    result = plan(crowd(cpu), "rebalance", "--make-room")
    assert (result["moves"], reason in result["refusals"][0]["reason"]) == ([], True)


@pytest.mark.parametrize(
    "folder", sorted((Path(__file__).parents[2] / "rebalance/scenarios").glob("*/")), ids=lambda folder: folder.name
)
def test_replacement_first_plans_stay_within_each_scenarios_bounds(folder):
    result = podwright(
        "rebalance", "-f", next(folder.glob("cluster.json*")), "--policy", folder / "policy.yaml", "-o", "json"
    )
    bounds = json.loads((folder / "expect.json").read_text())["moves"]
    assert bounds["min"] <= len(json.loads(result.stdout)["moves"]) <= bounds["max"]


@pytest.mark.parametrize(
    ("text", "moment", "inside"),
    [
        ("Mon-Fri 22:00-06:00", "2026-03-07T05:59Z", True),
        ("Mon-Fri 22:00-06:00", "2026-03-07T22:00Z", False),
        ("Sat-Mon,Wed 09:00-17:00", "2026-03-01T09:00Z", True),
        ("09:00-17:00 Asia/Tokyo", "2026-03-01T09:00Z", False),
    ],
)
def test_a_window_opens_on_its_days_in_its_zone(text, moment, inside):
    assert Window.parse(text).holds(datetime.fromisoformat(moment)) == inside


@pytest.mark.parametrize("text", ["night", "Moon 01:00-02:00", "25:00-26:00", "01:00-02:00 Mars/Base"])
def test_a_window_that_cannot_be_read_is_exit_2(text):
    assert podwright("rebalance", "--window", text).exit_code == 2


@pytest.mark.parametrize("command", [("drain", "n1"), ("rebalance",)])
def test_a_plan_on_files_without_pods_says_why_it_is_empty(command):
    assert "The input has no pods" in "".join(plan([workload(), *NODES], *command)["notes"])
    assert "no pods" not in "".join(plan([*web(), *NODES], *command)["notes"])
