import pytest

from podwright.rebalance.protections import EVICT, PREFER_NO_EVICTION
from tests.placement.objects import claim, mounting, volume
from tests.placement.random_cluster import manifest
from tests.rebalance.clusters import TAINT, TAINTS, app, budget, moved, node, planned, reason

NODES = [node("a", taints=[TAINT]), node("b")]
SCRATCH = {"volumes": [{"name": "tmp", "emptyDir": {}}]}
STORAGE = [claim(volumeName="pv", storageClassName="fast"), volume("pv", phase="Bound")]


def lifted(name):
    return {"podProtections": {"defaultDisabled": [name]}}


def added(name, *classes):
    config = {"PodsWithPVC": {"protectedStorageClasses": [{"name": each} for each in classes]}}
    return {"podProtections": {"extraEnabled": [name], "config": config}}


@pytest.mark.parametrize(
    ("pod", "protecting", "permitting", "words"),
    [
        (SCRATCH, {}, lifted("PodsWithLocalStorage"), "local storage"),
        ({"volumes": [{"name": "h", "hostPath": {"path": "/"}}]}, {}, {"evictLocalStoragePods": True}, "local storage"),
        ({"kind": "DaemonSet"}, {}, lifted("DaemonSetPods"), "DaemonSet"),
        ({"kind": "DaemonSet"}, {}, {"evictDaemonSetPods": True}, "DaemonSet"),
        ({"priority": 2_000_000_000}, {}, lifted("SystemCriticalPods"), "system-critical"),
        ({"priority": 5}, {"priorityThreshold": {"value": 5}}, {"priorityThreshold": {"value": 6}}, "threshold of 5"),
        (
            {"priority": 7},
            {"priorityThreshold": {"name": "gold"}},
            {"priorityThreshold": {"name": "gold"}, "evictSystemCriticalPods": True},
            "threshold of 7",
        ),
        ({}, {"priorityThreshold": {"name": "unseen"}}, {}, "is not known"),
        ({"volumes": mounting("data")}, {"ignorePvcPods": True}, {}, "PersistentVolumeClaim"),
        ({"volumes": mounting("data")}, added("PodsWithPVC", "fast"), added("PodsWithPVC", "slow"), "class fast"),
        ({}, added("PodsWithoutPDB"), {}, "no disruption budget"),
        ({}, {"ignorePodsWithoutPDB": True}, {}, "no disruption budget"),
        ({}, {"minReplicas": 3}, {"minReplicas": 2}, "fewer than minReplicas"),
        ({}, {"minPodAge": "2h1s"}, {"minPodAge": "1h60m"}, "minPodAge"),
        ({"meta": {"annotations": {PREFER_NO_EVICTION: ""}}}, {"noEvictionPolicy": "Mandatory"}, {}, "Mandatory"),
        ({}, {"namespaceLabelSelector": {"matchLabels": {"team": "a"}}}, {}, "labels of namespace default"),
    ],
)
def test_each_protection_spares_a_pod_says_so_and_can_be_lifted(pod, protecting, permitting, words):
    gold = manifest("scheduling.k8s.io/v1", "PriorityClass", "gold", value=7)
    cluster = (NODES, STORAGE, gold, app("web", "ab", **pod))
    assert words in reason(planned(TAINTS, *cluster, evictor=protecting), "web-0")
    assert moved(planned(TAINTS, *cluster, evictor=permitting)) == ["web-0"]


def test_a_pod_with_a_budget_is_not_one_without():
    cluster = (NODES, app("web", "ab"), budget(maxUnavailable=1))
    assert moved(planned(TAINTS, *cluster, evictor=added("PodsWithoutPDB"))) == ["web-0"]


def test_resource_claims_protect_a_pod_on_request_and_otherwise_leave_its_landing_unknown():
    cluster = (NODES, app("web", "ab", resourceClaims=[{"name": "gpu"}]))
    assert planned(TAINTS, *cluster, evictor=added("PodsWithResourceClaims")).refusals[0].ground == "protected"
    assert planned(TAINTS, *cluster).refusals[0].ground == "unknown"


def test_a_bare_pod_goes_only_if_it_has_failed_and_that_protection_is_lifted():
    bare, strategies = {"ownerReferences": []}, TAINTS | {"RemoveFailedPods": {}}
    cluster = (NODES, app("live", "a", meta=bare), app("dead", "a", meta=bare, status={"phase": "Failed"}))
    assert moved(planned(strategies, *cluster)) == []
    assert moved(planned(strategies, *cluster, evictor=lifted("FailedBarePods"))) == ["dead-0"]


def test_the_evict_annotation_lifts_the_protections_but_not_the_landing_check():
    web = app("web", "ab", "3", meta={"annotations": {EVICT: "true"}}, **SCRATCH)
    assert moved(planned(TAINTS, NODES, node("c"), web)) == ["web-0"]
    assert "fits on no node" in reason(planned(TAINTS, NODES, web), "web-0")


def test_a_static_pod_is_spared_even_with_the_evict_annotation():
    web = app("web", "a", meta={"annotations": {EVICT: "", "kubernetes.io/config.mirror": "x"}})
    assert "static pod" in reason(planned(TAINTS, NODES, web), "web-0")


@pytest.mark.parametrize(("key", "label"), [("labelSelector", "app"), ("namespaceLabelSelector", "team")])
def test_the_evictors_selectors_narrow_the_profile(key, label):
    cluster = (NODES, manifest("v1", "Namespace", "default", labels={"team": "web"}), app("web", "ab"))
    assert moved(planned(TAINTS, *cluster, evictor={key: {"matchLabels": {label: "web"}}})) == ["web-0"]
    assert moved(planned(TAINTS, *cluster, evictor={key: {"matchLabels": {label: "api"}}})) == []


def test_among_equals_the_lowest_qos_goes_first_and_prefer_no_eviction_last():
    shy = app("aaa", "ab", meta={"annotations": {PREFER_NO_EVICTION: ""}})
    pods = (shy, app("bbb", "ab"), app("ccc", "ab", status={"qosClass": "BestEffort"}))
    assert moved(planned(TAINTS, NODES, *pods)) == ["ccc-0", "bbb-0", "aaa-0"]
