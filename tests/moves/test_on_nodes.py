"""Moves on real nodes, with requests flowing through the Services. `pytest -s` prints the counts."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.checks.scene import autoscaler
from tests.moves.traffic import deploy_on, requests_flowing, slow_service


def podwright(lab, *args):
    result = lab.run([sys.executable, "-m", "podwright", *args, "--apply", "-o", "json"], timeout=200)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)["moves"]


def test_a_move_loses_no_request_where_a_delete_loses_many(real_cluster, real_namespace):
    lab, namespace = real_cluster, real_namespace
    objects = [*slow_service("moved"), *slow_service("deleted"), *slow_service("web"), autoscaler(1, 3)]
    addresses = deploy_on(lab, namespace, "node-1", objects)
    with requests_flowing(lab, addresses) as (sent, lost), ThreadPoolExecutor() as pool:
        moves = [pool.submit(podwright, lab, "move", "-n", namespace, f"deploy/{name}") for name in ("moved", "web")]
        lab.kubectl("-n", namespace, "delete", "pod", "-l", "app=deleted")
        assert [(move["way"], move["landed"]) for each in moves for move in each.result()] == [
            ("replacement-first", "node-2")
        ] * 2
        pods = f"/api/v1/namespaces/{namespace}/pods"
        lab.wait_until(lambda: len(lab.request("GET", pods)["items"]) == 3, "the old pods to stop")
    print({name: f"{lost[name]} of {sent[name]} lost" for name in sent})
    assert (lost["moved"], lost["web"]) == (0, 0)
    assert lost["deleted"] > 40
    deployments = lab.request("GET", f"/apis/apps/v1/namespaces/{namespace}/deployments")["items"]
    assert {each["metadata"]["generation"] for each in deployments} == {1}, "no spec, and so no replicas, has changed"


def test_a_drain_finishes_and_its_deployments_lose_no_request(real_cluster, real_namespace):
    lab, namespace, names = real_cluster, real_namespace, ("one", "two", "three")
    objects = [
        *(each for name in names for each in slow_service(name)),
        *slow_service("db", "StatefulSet", guarded=False),
    ]
    for each in objects:  # The lab is shared, and other tests' pods may still be stopping.
        each["spec"].get("template", {"metadata": {"labels": {}}})["metadata"]["labels"]["test"] = namespace
    addresses = deploy_on(lab, namespace, "node-1", objects)
    try:
        with requests_flowing(lab, {name: addresses[name] for name in names}) as (sent, lost):
            moves = podwright(lab, "drain", "node-1", "--allow-downtime", f"--pod-selector=test={namespace}")
    finally:
        lab.kubectl("uncordon", "node-1")
    assert sorted((move["way"], move["result"]) for move in moves) == [
        ("evict", "moved"),
        *[("replacement-first", "moved")] * 3,
    ]
    pods = lab.request("GET", f"/api/v1/namespaces/{namespace}/pods")["items"]
    assert [pod["spec"]["nodeName"] for pod in pods] == ["node-2"] * 4
    assert (min(sent.values()) > 100, lost.total()) == (True, 0)
