import json

import pytest
from click.testing import CliRunner

from podwright.cli.group import podwright
from podwright.model.coverage import Coverage
from podwright.model.objects.policies import LimitRange, ResourceQuota
from podwright.model.saved import SnapshotHeader
from tests.lab.control_plane import ControlPlane
from tests.placement.objects import (
    affinity,
    claim,
    claim_spec,
    container,
    controller,
    manifest,
    mounting,
    node,
    owned,
    pod,
    quota,
    storage_class,
    volume,
    with_port,
)
from tests.placement.random_cluster import HOST

CLUSTER = (
    node("a"),
    node("b", cpu="2"),
    node("c", taints=[{"key": "gpu", "effect": "NoSchedule"}]),
    pod("old", "b", cpu="1", app="old"),
)
WEB = controller(containers=[container(cpu="1")])


@pytest.fixture
def write(tmp_path):
    def to_file(name, *objects):
        (tmp_path / name).write_text("\n---\n".join(json.dumps(found, indent=1) for found in objects))
        return str(tmp_path / name)

    return to_file


@pytest.fixture
def fit(write):
    def run(*objects, cluster=CLUSTER, flags=()):
        subjects = [write("app.yaml", *objects)] if objects else []
        return CliRunner().invoke(podwright, ["fit", *subjects, "-f", write("cluster.yaml", *cluster), *flags])

    return run


@pytest.fixture
def judged(fit):
    def run(*objects, cluster=CLUSTER, flags=(), exit_code=0):
        result = fit(*objects, cluster=cluster, flags=[*flags, "-o", "json"])
        assert result.exit_code == exit_code, result.output
        answer = json.loads(result.stdout)
        assert answer["version"] == 1
        return answer["pods"]

    return run


def test_json_says_where_a_pod_can_go_why_not_elsewhere_and_how_many_fit(judged):
    (found,) = judged(WEB)
    expected = {
        "object": "Deployment/default/web",
        "feasible": ["a", "b"],
        "likely": ["a"],
        "rejected": {"c": ["the pod does not tolerate the taint gpu:NoSchedule"]},
        "unknown": None,
        "room": 5,
        "runs_out_first": "cpu",
    }
    assert {key: found[key] for key in expected} == expected


def test_text_has_a_table_of_nodes_by_reason_and_a_pod_that_fits_nowhere_gives_exit_1(fit):
    result = fit(controller(containers=[container(cpu="5")]))
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "Deployment/default/web  fits on none of 3 nodes",
        "  Requests  cpu 5",
        "",
        "  Nodes  Reason                Which",
        "      3  not enough cpu        a, b and c",
        "           a: the pod requests 5 cpu, and the node has 4 of 4 free",
        "      1  taint gpu:NoSchedule  c",
        "           c: the pod does not tolerate the taint gpu:NoSchedule",
    ]


def test_text_says_when_there_is_less_room_than_the_workload_wants(fit):
    result = fit(controller(containers=[container(cpu="1")], fields={"replicas": 8}))
    assert "5 more pods, limited by cpu; the workload wants 8 more" in result.stdout


def test_replicas_that_keep_apart_are_one_obstacle_and_not_two(judged):
    apart = affinity("podAntiAffinity")
    (found,) = judged(controller(affinity=apart), cluster=(*CLUSTER, pod("web-1", "a", affinity=apart)))
    assert [obstacle["cause"] for obstacle in found["obstacles"] if "a" in obstacle["nodes"]] == ["pod-anti-affinity"]


def test_each_pod_of_the_file_is_judged_alone(judged):
    pinned = [pod(name, cpu="3", nodeName="a") for name in ("one", "two")]
    assert [found["feasible"] for found in judged(*pinned)] == [["a"], ["a"]]


def test_a_limit_range_in_the_file_gives_the_pod_its_requests(judged):
    defaults = manifest("v1", "LimitRange", "d", spec={"limits": [{"type": "Container", "default": {"cpu": "3"}}]})
    (found,) = judged(controller(), defaults)
    assert (found["requests"], found["feasible"], found["room"]) == ({"cpu": 3000}, ["a"], 1)


def test_a_quota_in_the_file_counts_the_pods_that_are_already_running(judged):
    assert judged(WEB, quota({"cpu": "3"}))[0]["room"] == 2
    (refused,) = judged(WEB, quota({"cpu": "1500m"}), exit_code=1)
    assert (refused["feasible"], refused["room"], sorted(refused["rejected"])) == ([], 0, ["a", "b", "c"])
    assert refused["refused"] == ["ResourceQuota budget has 1 of 1500m cpu in use; a pod takes 1"]


@pytest.mark.parametrize("kind", [ResourceQuota, LimitRange])
def test_where_admission_could_not_be_read_a_node_is_no_plain_yes(fit, judged, kind):
    cluster = (SnapshotHeader(coverage=Coverage(denied={kind.__name__: "forbidden"})).as_item(), *CLUSTER)
    (found,) = judged(WEB, cluster=cluster, exit_code=2)
    assert found["feasible"] == ["a", "b"]
    assert f"{kind.plural} of default were not listed" in found["unknown"]
    assert "fits on 2 of 3 nodes, but the API server may refuse it" in fit(WEB, cluster=cluster).stdout
    assert judged(controller(containers=[container(cpu="9")]), cluster=cluster, exit_code=1)[0]["unknown"] is None


def test_a_claim_in_the_file_counts_unless_the_cluster_has_bound_it_already(judged):
    wanted = manifest("v1", "PersistentVolumeClaim", "data", spec=claim_spec(storageClassName="local"))
    cluster = (*CLUSTER, storage_class("local"), volume("free", HOST, "b", storageClassName="local"))
    bound = (claim(volumeName="taken"), volume("taken", HOST, "a", "Bound"))
    assert judged(controller(volumes=mounting("data")), wanted, cluster=cluster)[0]["feasible"] == ["b"]
    assert judged(controller(volumes=mounting("data")), wanted, cluster=cluster + bound)[0]["feasible"] == ["a"]


def test_a_stateful_sets_old_claim_pins_only_the_replica_that_it_belongs_to(judged):
    templates = [{"metadata": {"name": "data"}, "spec": claim_spec(storageClassName="ssd")}]
    web = controller("StatefulSet", containers=[container(cpu="1")], fields={"volumeClaimTemplates": templates})
    left = (claim("data-web-0", volumeName="kept"), volume("kept", HOST, "b", "Bound"), storage_class("ssd", "disk"))
    (found,) = judged(web, cluster=CLUSTER + left)
    assert (found["feasible"], found["room"]) == (["b"], 5)


def test_a_daemon_set_goes_to_every_node_that_takes_it_whether_or_not_it_is_there_already(judged):
    running = owned(pod("web-x", "a", containers=with_port()), "DaemonSet", "web")
    (found,) = judged(controller("DaemonSet", containers=with_port()), cluster=(*CLUSTER, running))
    assert (found["likely"], found["room"]) == (["a", "b"], 2)


@pytest.mark.parametrize("spec", [{"schedulerName": "volcano"}, {"runtimeClassName": "volcano"}])
def test_what_cannot_be_judged_is_unknown_and_not_a_fit(judged, spec):
    (found,) = judged(controller(**spec), exit_code=2)
    assert "volcano" in found["unknown"]
    assert (found["feasible"], found["likely"], found["room"]) == ([], [], None)


def dumped(found, namespace=None):
    """As an API server with working kubelets has it."""
    status = {"images": [{"names": ["pause"]}]} if found["kind"] == "Node" else {}
    metadata = found["metadata"] | {"uid": found["metadata"]["name"]} | ({"namespace": namespace} if namespace else {})
    return found | {"metadata": metadata, "status": found.get("status", {}) | status}


SHOP = (dumped(node("a")), dumped(pod("old", "a", cpu="1"), "shop"))
SYSTEM = dumped(pod("dns", "a", cpu="2"), "kube-system")


def test_a_dump_of_one_namespace_shows_that_a_pod_is_too_large_but_not_that_there_is_room(judged):
    for cluster in (SHOP, SHOP[:1]):
        (found,) = judged(WEB, cluster=cluster, exit_code=2)
        assert (found["room"], found["feasible"], "-A" in found["unknown"]) == (None, [], True)
    assert judged(controller(containers=[container(cpu="4")]), cluster=SHOP, exit_code=1)[0]["unknown"] is None
    assert judged(WEB, cluster=(*SHOP, SYSTEM))[0]["room"] == 1


def test_a_manifest_that_names_no_namespace_meets_the_quota_of_a_dump_of_one(judged, write):
    cluster, web = (*SHOP, dumped(quota({"pods": "1"}), "shop")), controller(containers=[container(cpu="1")])
    (found,) = judged(web, cluster=cluster, exit_code=1)
    assert (found["object"], len(found["refused"])) == ("Deployment/shop/web", 1)
    assert judged(web, cluster=cluster, flags=["-n", "default"], exit_code=2)[0]["refused"] == []
    manifest, dump = write("web.yaml", web), write("dump.yaml", *cluster)
    for command in (["check", manifest], ["simulate", "apply", manifest]):
        result = CliRunner().invoke(podwright, [*command, "-f", dump, "-o", "json"])
        causes = {(each["object"], each["rule"]) for each in json.loads(result.stdout)["findings"]}
        assert ("Deployment/shop/web", "quota-exceeded") in causes, command


def test_a_workload_or_a_pending_pod_of_the_cluster_can_be_named(judged):
    pending = owned(pod("web-1", cpu="3", status={"phase": "Pending"}), "Deployment", "web")
    found = judged(cluster=(*CLUSTER, WEB, pending), flags=["deploy/web", "pod/web-1"])
    assert [(each["object"], each["feasible"]) for each in found] == [
        ("Deployment/default/web", ["a", "b"]),
        ("Pod/default/web-1", ["a"]),
    ]


def test_the_namespace_flag_places_manifests_that_name_none(judged):
    assert judged(WEB, flags=["-n", "shop"])[0]["object"] == "Deployment/shop/web"


def scheduler_config(strategy):
    plugin = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": strategy}}}
    return {"kind": "KubeSchedulerConfiguration", "profiles": [{"pluginConfig": [plugin]}]}


def test_a_scheduler_configuration_changes_the_likely_node(judged, write):
    flags = ["--scheduler-config", write("scheduler.yaml", scheduler_config("MostAllocated"))]
    assert judged(controller(), flags=flags)[0]["likely"] == ["b"]


def test_bad_input_gives_exit_2_and_names_the_place(fit, write):
    broken_node = node("d", cpu="lots")
    for result, message in (
        (fit(WEB, flags=["--scheduler-config", write("s.yaml", scheduler_config("Most"))]), "s.yaml:10: profiles[0]"),
        (fit(WEB, flags=["--scheduler-config", write("t.yaml", WEB)]), "no KubeSchedulerConfiguration"),
        (fit(quota({"cpu": "1"})), "app.yaml: no workload"),
        (fit(WEB, cluster=(*CLUSTER, broken_node)), "'lots' is not a quantity"),
        (fit(flags=["deploy/nope"]), "no such workload"),
        (fit(flags=["-", "-f", "-"]), "only once"),
    ):
        assert (result.exit_code, result.stdout) == (2, "")
        assert message in result.stderr


def test_names_from_the_input_stay_plain_text(fit):
    loud = "x\x1b[2J\u202e"
    cluster = [node(loud, taints=[{"key": loud, "effect": "NoSchedule"}]), node(f"{loud}2")]
    result = fit(controller(name=loud), controller(nodeSelector={loud: loud}), cluster=cluster)
    assert "x\\x1b[2J\\u202e" in result.stdout
    assert not {"\x1b", "\u202e"} & set(result.stdout)


def test_live_the_room_is_what_the_real_scheduler_then_places(running_lab, write):
    with running_lab(ControlPlane()) as lab:
        lab.add_node("a", cpu="4")
        lab.add_node("b", cpu="2")
        shop, other = lab.create_namespace(), lab.create_namespace()
        lab.apply(quota({"pods": "1"}), namespace=other)
        web = controller(containers=[container(cpu="900m")], fields={"replicas": 8})
        elsewhere = WEB | {"metadata": {"name": "web", "namespace": other}}

        def live(*arguments, kubeconfig=lab.kubeconfig):
            result = CliRunner().invoke(podwright, ["fit", *arguments, "--kubeconfig", str(kubeconfig), "-o", "json"])
            assert result.stdout, result.output
            return result.exit_code, {found["object"]: found for found in json.loads(result.stdout)["pods"]}

        def placed():
            pods = lab.request("GET", f"/api/v1/namespaces/{shop}/pods")["items"]
            judged = [found for found in pods if found["status"].get("conditions")]
            return len(judged) == 8 and sum("nodeName" in found["spec"] for found in judged)

        code, before = live(write("web.yaml", web, elsewhere), "-n", shop)
        assert (code, before[f"Deployment/{other}/web"]["room"]) == (0, 1)
        lab.apply(web, namespace=shop)
        assert lab.wait_until(placed, "the scheduler") == before[f"Deployment/{shop}/web"]["room"] == 6

        readable = [{"apiGroups": ["", "apps"], "resources": ["nodes", "pods", "deployments"], "verbs": ["list"]}]
        code, after = live("deploy/web", kubeconfig=lab.kubeconfig_for("viewer", shop, cluster_rules=readable))
        found = after[f"Deployment/{shop}/web"]
        assert (code, found["room"], found["missing_replicas"]) == (1, 0, 2)
        assert any("no quota applies" in assumption for assumption in found["assumptions"])


def test_a_pod_that_fits_nowhere_is_told_its_victims_or_why_it_has_none(fit, judged):
    cluster = (
        node("a"),
        pod("old", "a", cpu="4", app="old"),
        manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=9),
    )
    urgent = controller(containers=[container(cpu="1")], priorityClassName="high")
    (found,) = judged(urgent, cluster=cluster, exit_code=1)
    assert (found["preemption"]["node"], found["preemption"]["victims"]) == ("a", ["Pod/default/old"])
    assert "Preempts  default/old on a" in fit(urgent, cluster=cluster).stdout
    assert "<dd>default/old on a</dd>" in fit(urgent, cluster=cluster, flags=["-o", "html"]).stdout
    (found,) = judged(urgent, cluster=cluster[:2], exit_code=1)
    assert found["preemption"] is None
    assert "not known, as PriorityClass high is not in the input" in found["no_preemption"]
    assert judged(urgent, cluster=(*cluster, node("b")))[0]["preemption"] is None
