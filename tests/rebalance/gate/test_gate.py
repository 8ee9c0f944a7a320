"""What may be disrupted, as `move`, `drain` and `rebalance` see it on a dump."""

import pytest

from tests.app.moves.test_requested_moves import DATA, NODES, plan, running, web
from tests.checks.scene import ago, budget, claim, died, node, pod_of, service, stored, thing, workload
from tests.rebalance.clusters import app, planned

TAINTED = [node("n1", taints=[{"key": "old", "effect": "NoSchedule"}]), node("n2")]
COMMANDS = [("move", "web-0"), ("drain", "n1"), ("rebalance",)]
DISRUPTED = {"onPodConditions": [{"type": "DisruptionTarget"}]}


def blocked(objects, *args):
    result = plan([*objects, *TAINTED], *args)
    return [(each["ground"], *each["flags"]) for each in result["refusals"] + result["waits"]]


def moves(objects, *args):
    return plan([*objects, *TAINTED], *args)["moves"]


def annotated(objects, annotations):
    for each in objects:
        if each["kind"] == "Pod":
            each["metadata"]["annotations"] = annotations
    return objects


def job(*nodes, failed=0, **spec):
    owner = workload(kind="Job", replicas=None, pod={"restartPolicy": "Never"}, spec=spec)
    return [stored(owner, failed=failed), *running(owner, *nodes or ["n1"])[1:]]


def members(*states, **spec):
    """A StatefulSet with a pod for each node that is named, which is unready after a `!`."""
    owner = workload(kind="StatefulSet", replicas=len(states), spec=spec)
    pods = [pod_of(owner, f"web-{n}", state.strip("!"), ready="!" not in state) for n, state in enumerate(states)]
    return [stored(owner), *(pod for pod, state in zip(pods, states, strict=True) if state)]


@pytest.mark.parametrize("command", COMMANDS[:2])
def test_emptydir_data_is_lost_only_when_asked_and_the_plan_says_so(command):
    objects = web(1, pod={"volumes": [{"name": "uploads", "emptyDir": {}}]})
    assert blocked(objects, *command) == [("protected", "--delete-emptydir-data")]
    assert "emptyDir (uploads) is lost" in moves(objects, *command, "--delete-emptydir-data")[0]["caution"]


@pytest.mark.parametrize(
    ("command", "host", "mount", "is_data"),
    [
        (COMMANDS[0], {"path": "/srv/uploads"}, {}, True),
        (COMMANDS[1], {"path": "/var/lib/catalog", "type": "Directory"}, {}, True),
        (COMMANDS[1], {"path": "/srv/uploads"}, {"readOnly": True}, False),
        (COMMANDS[1], {"path": "/srv/agent", "type": "Socket"}, {}, False),
        (COMMANDS[1], {"path": "/srv/agent.sock"}, {}, False),
        (COMMANDS[1], {"path": "/dev/fuse"}, {}, False),
        (COMMANDS[1], {"path": "/var/log/web"}, {}, False),
        (COMMANDS[1], {"path": "/etc/localtime"}, {}, False),
    ],
)
def test_a_plan_says_that_hostpath_data_stays_behind(command, host, mount, is_data):
    mounts = [{"name": "host", "mountPath": "/host"} | mount]
    (move,) = moves(web(1, pod={"volumes": [{"name": "host", "hostPath": host}]}, volumeMounts=mounts), *command)
    assert move["caution"] == (f"The data in its hostPath {host['path']} stays behind on n1" if is_data else None)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "annotation",
    [
        {"karpenter.sh/do-not-disrupt": "true"},
        {"karpenter.sh/do-not-disrupt": "4h"},
        {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
    ],
)
def test_a_pod_that_asks_not_to_be_disrupted_stays(command, annotation):
    objects = annotated(web(1), annotation)
    assert blocked(objects, *command) == [("protected", "--ignore-do-not-disrupt")]
    assert moves(objects, *command, "--ignore-do-not-disrupt")


@pytest.mark.parametrize("value", ["false", "10m", "soon"])
def test_a_protection_that_is_off_has_run_out_or_is_invalid_stops_nothing(value):
    later = [pod_of(workload("later"), f"later-{age}", "n2", age=age) for age in (1, 2)]
    objects = [*annotated(web(1), {"karpenter.sh/do-not-disrupt": value}), *later]
    assert blocked(objects, "drain", "n1") == []


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "objects",
    [
        job(backoffLimit=0),
        job(failed=6),
        job(backoffLimitPerIndex=0),
        job(podFailurePolicy={"rules": [{"action": "FailJob", **DISRUPTED}]}),
        job(podFailurePolicy={"rules": [{"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [3]}}]}),
        job()[1:],
    ],
    ids=["no retry", "retries used", "per index", "fails on disruption", "fails on a signal", "unread"],
)
def test_a_pod_whose_eviction_may_fail_its_job_is_left_to_finish(command, objects):
    assert blocked(objects, *command) == [("unfinished", "--allow-job-failure")]
    assert "Its work is lost" in moves(objects, *command, "--allow-job-failure")[0]["caution"]


@pytest.mark.parametrize(
    "objects",
    [
        job(),
        job(backoffLimit=0, podFailurePolicy={"rules": [{"action": "Ignore", **DISRUPTED}]}),
        job(podFailurePolicy={"rules": [{"action": "FailJob", "onExitCodes": {"operator": "In", "values": [3]}}]}),
    ],
)
def test_a_job_that_would_retry_is_evicted_and_the_plan_says_that_its_work_starts_again(objects):
    assert "starts again from nothing" in moves(objects, "drain", "n1")[0]["caution"]


def test_a_drain_counts_the_retries_that_its_own_evictions_use():
    result = plan([*job("n1", "n1", backoffLimit=1, parallelism=2), *NODES], "drain", "n1")
    assert (len(result["moves"]), len(result["waits"]), result["refusals"]) == (1, 1, [])


def test_a_drain_waits_for_a_job_that_asks_not_to_be_disrupted():
    result = plan([*annotated(job(), {"karpenter.sh/do-not-disrupt": "true"}), *NODES], "drain", "n1")
    assert (result["moves"], result["refusals"], len(result["waits"])) == ([], [], 1)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("third", ["n2!", ""], ids=["unready", "missing"])
def test_no_second_member_of_a_statefulset_is_taken_down(command, third):
    assert [ground for ground, *_ in blocked(members("n1", "n2", third), *command)] == ["degraded"]


def test_a_flag_or_a_budget_lets_a_second_member_go():
    objects = members("n1", "n2", "n2", "n2!")
    assert moves(objects, "drain", "n1", "--allow-downtime")
    assert moves([*objects, budget(maxUnavailable=2)], "drain", "n1")


def test_a_member_that_would_not_be_made_again_stays_even_where_downtime_is_allowed():
    states = ("n2!", "n2", "n1")
    refused = blocked(members(*states), "drain", "n1", "--allow-downtime")
    assert refused == [("replacement-fails", "--allow-failing-replacement")]
    assert moves(members(*states, podManagementPolicy="Parallel"), "drain", "n1", "--allow-downtime")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_an_old_pod_stays_while_every_new_one_fails(command, kind):
    owner = workload(kind=kind, replicas=3)
    old = [pod_of(owner, f"web-{n}", place, "old", age=9000) for n, place in enumerate(("n1", "n2"))]
    objects = [stored(owner), *old, pod_of(owner, "web-2", "n2", "new", ready=False, statuses={"app": died()})]
    (refusal,) = plan([*objects, *TAINTED], *command)["refusals"]
    assert (refusal["ground"], "app keeps ending" in refusal["reason"]) == ("replacement-fails", True)
    assert "--allow-failing-replacement" in refusal["remedy"]


@pytest.mark.parametrize(("place", "age", "stays"), [("n2", 600, True), ("n1", 600, False), ("n2", 9000, False)])
def test_a_failing_sibling_counts_only_if_it_is_the_newest_and_on_another_node(place, age, stays):
    objects = running(workload(replicas=3), "n1", "n2")
    objects.append(pod_of(objects[0], "web-2", place, age=age, ready=False, statuses={"app": died()}))
    assert bool(blocked(objects, "move", "web-0")) == stays


def test_a_pod_stays_if_the_key_that_its_replacement_needs_has_gone():
    variable = {"name": "URL", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "url"}}}
    objects = web(env=[variable])
    assert moves(objects, "move", "web-0"), "a dump without the ConfigMap doesn't show that it is missing"
    objects.append(thing("ConfigMap", "settings", data={"uri": ""}))
    assert blocked(objects, "move", "web-0") == [("replacement-fails", "--allow-failing-replacement")]


def test_a_pod_stays_while_the_api_server_refuses_new_ones():
    objects = web()
    refusal = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "violates PodSecurity"}
    objects[1]["status"]["conditions"] = [refusal]
    assert blocked(objects, "move", "web-0") == [("replacement-fails", "--allow-failing-replacement")]


@pytest.mark.parametrize(("label", "stays"), [("role", True), ("statefulset.kubernetes.io/pod-name", False)])
def test_the_only_pod_behind_a_service_is_downtime_unless_the_service_is_its_own_address(label, stays):
    objects = [*members("n1", "n2"), service("primary", selector={label: "web-0"})]
    objects[1]["metadata"]["labels"][label] = "web-0"
    assert blocked(objects, "drain", "n1") == [("downtime", "--allow-downtime")] * stays


def test_an_ephemeral_volume_is_protected_like_an_emptydir():
    objects = web(1, pod={"volumes": [{"name": "work", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}]})
    assert blocked(objects, "drain", "n1") == [("protected", "--delete-emptydir-data")]


@pytest.mark.parametrize(("key", "due"), [("podwright.io/steer-abc", 0), ("old", 2)])
def test_the_taint_of_one_move_is_no_reason_for_another(key, due):
    nodes = [node("n1", taints=[{"key": key, "effect": "PreferNoSchedule"}]), node("n2")]
    strategy = {"RemovePodsViolatingNodeTaints": {"includePreferNoSchedule": True}}
    assert len(planned(strategy, *nodes, app("web", ["n1", "n1"])).moves) == due


def bound(**source):
    data = stored(claim(volumeName="v", metadata={"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}))
    return [data | {"status": {"phase": "Bound"}}, thing("PersistentVolume", "v", spec=source)]


DISK = {"csi": {"driver": "disk", "volumeHandle": "1"}}
SHARING = {
    "replicas": web(2, pod=DATA),
    "workloads": [*web(1, pod=DATA), *running(workload("backup", replicas=1, pod=DATA), "n1")],
}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("users", SHARING)
def test_a_pod_stays_with_a_disk_that_its_neighbour_keeps_attached(command, users):
    objects, command = [*SHARING[users], *bound(**DISK)], (*command, "--allow-downtime")
    assert set(blocked(objects, *command)) == {("replacement-fails", "--allow-failing-replacement")}
    assert moves(objects, *command, "--allow-failing-replacement")


@pytest.mark.parametrize(
    "storage",
    [
        bound(nfs={"server": "files", "path": "/"}),
        bound(**DISK, accessModes=["ReadWriteOnce", "ReadWriteMany"]),
        [*bound(**DISK), thing("CSIDriver", "disk", spec={"attachRequired": False})],
    ],
    ids=["nfs", "many nodes", "never attached"],
)
def test_a_shared_claim_holds_nobody_if_its_volume_serves_several_nodes(storage):
    assert len(moves([*SHARING["replicas"], *storage], "drain", "n1")) == 2


def test_one_refusal_names_every_flag_that_the_pod_needs():
    objects = web(1, kind="StatefulSet", pod={"volumes": [{"name": "tmp", "emptyDir": {}}]})
    (refusal,) = plan([*objects, *NODES], "drain", "n1")["refusals"]
    assert refusal["flags"] == ["--delete-emptydir-data", "--allow-downtime"]
    assert all(flag in refusal["reason"] for flag in refusal["flags"])
    assert moves(objects, "drain", "n1", *refusal["flags"])


@pytest.mark.parametrize(("taint", "stays"), [("unreachable", True), ("out-of-service", False)])
def test_the_plan_says_that_a_member_on_a_silent_node_gets_no_replacement(taint, stays):
    silent = node("n1", taints=[{"key": f"node.kubernetes.io/{taint}", "effect": "NoExecute"}])
    silent["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    (move,) = plan([*members("n1!"), silent, node("n2")], "drain", "n1")["moves"]
    assert ("gets no replacement" in (move["caution"] or "")) == stays


@pytest.mark.parametrize(("overdue", "noted"), [(1000, True), (0, False)])
def test_a_drain_names_a_pod_that_has_long_been_terminating(overdue, noted):
    objects = [*web(1), *(pod_of(workload("later"), f"later-{age}", "n2", age=age) for age in (1, 2))]
    objects[2]["metadata"] |= {"deletionTimestamp": ago(overdue), "finalizers": ["example.com/hold"]}
    notes = plan([*objects, *NODES], "drain", "n1")["notes"]
    assert any("web-0 (finalizer example.com/hold)" in note for note in notes) == noted


APART = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname"}
ONE_PER_NODE = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}}}
SICK = workload("sick", replicas=2)


@pytest.mark.parametrize(
    ("objects", "remedy"),
    [
        ([*web(), budget("a", minAvailable=1), budget("b", minAvailable=1)], "until only one selects it"),
        ([*members("n1"), budget(minAvailable=1)], "Add replicas, or loosen"),
        ([*members("n1", "n2"), budget(maxUnavailable=0)], "Loosen the budget."),
        (
            [*members("n1", "n2"), pod_of(SICK, "sick-0", "n2", ready=False), budget(minAvailable=2, selector={})],
            "Get sick-0 Ready",
        ),
        (running(workload(pod=ONE_PER_NODE), "n1", "n2"), "Relax that rule"),
        (web(1, pod={"nodeSelector": {"kubernetes.io/hostname": "n1"}}), "tied to named nodes"),
        (web(2, pod={"nodeName": "n1"}), "Remove nodeName"),
        (web(1, resources={"requests": {"cpu": "5"}}), "Add or free capacity"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_advises_what_would_lift_it(objects, remedy):
    assert remedy in plan([*objects, *NODES], "drain", "n1")["refusals"][0]["remedy"]


@pytest.mark.parametrize(("cluster_ip", "warned"), [("10.0.0.1", True), ("None", False)])
def test_the_plan_says_that_a_service_for_unready_pods_loses_requests_in_an_eviction(cluster_ip, warned):
    objects = [*members("n1", "n2"), service(publishNotReadyAddresses=True, clusterIP=cluster_ip)]
    caution = moves(objects, "drain", "n1")[0]["caution"] or ""
    assert ("publishNotReadyAddresses" in caution, "preStop" in caution) == (warned, False)


@pytest.mark.parametrize(("labelled", "refusals"), [(1, [("downtime", "--allow-downtime")]), (2, [])])
def test_no_replacement_can_stand_in_for_a_leader_that_a_service_selects_by_a_label_it_has_gained(labelled, refusals):
    objects = running(workload(), "n1", "n2")
    for pod in objects[2 : 2 + labelled]:
        pod["metadata"]["labels"] = pod["metadata"]["labels"] | {"role": "leader"}
    objects.append(service(selector={"app": "web", "role": "leader"}))
    assert blocked(objects, "drain", "n1") == refusals
    assert moves(objects, "drain", "n1", "--allow-downtime")[0]["way"] == ("evict" if refusals else "replacement-first")
