from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from podwright.placement.admission import admit
from podwright.placement.configuration import parse_configuration
from podwright.placement.ledger import Ledger
from tests.placement.objects import (
    EVERYTHING,
    affinity,
    claim_spec,
    controller,
    decode,
    ledger_of,
    manifest,
    next_pod_of,
    node,
    pod,
    quota,
    room,
    snapshot_of,
    spread,
    storage_class,
    volume,
    with_port,
)
from tests.placement.random_cluster import HOST, PROFILES, ZONE, RandomCluster, fixtures

NODES = [node("a", zone="east"), node("b", zone="east"), node("c", cpu="2", zone="west")]


def placed_one_by_one(ledger, make_pod, random):
    number = 0
    with ledger.trial():
        while feasible := ledger.fit(ledger.shape(found := make_pod(number))).feasible:
            ledger.add(found, random.choice(feasible))
            number += 1
    return number


def stateful_set(storage, *sizes):
    templates = [
        {"metadata": {"name": f"d{n}"}, "spec": claim_spec(s, storageClassName=storage)} for n, s in enumerate(sizes)
    ]
    return controller("StatefulSet", fields={"volumeClaimTemplates": templates})


def test_an_exact_room_is_what_placing_pods_in_any_order_gives():
    limits = Counter()
    for seed in range(8):
        random, cluster = Random(seed), RandomCluster(seed, 40)
        snapshot = snapshot_of(*fixtures(), *cluster.objects, coverage=EVERYTHING)
        ledger = Ledger(snapshot, parse_configuration({"profiles": PROFILES}))
        for tree in cluster.newcomers:
            found = admit(decode(tree), snapshot)
            predicted = ledger.room(ledger.shape(found))
            if predicted.exact and predicted.count < 150:

                def copy(number, found=found):
                    return replace(found, metadata=replace(found.metadata, name=f"copy-{number}"))

                assert placed_one_by_one(ledger, copy, random) == predicted.count, (seed, tree)
                limits[predicted.limit.split()[0]] += predicted.count > 1
    assert {"cpu", "memory", "host", "anti-affinity", "spread"} <= set(+limits)


@pytest.mark.parametrize(
    ("tree", "count", "limit"),
    [
        (pod(cpu="1"), 10, "cpu"),
        (pod(), 330, "pods"),
        (pod(cpu="5"), 0, "cpu"),
        (pod(cpu="1", nodeName="c"), 2, "cpu"),
        (pod(containers=with_port()), 3, "host port 80/TCP"),
        (pod(affinity=affinity("podAntiAffinity")), 3, f"anti-affinity by {HOST}"),
        (pod(affinity=affinity("podAntiAffinity", key=ZONE)), 2, f"anti-affinity by {ZONE}"),
        (pod(cpu="1", topologySpreadConstraints=[spread()]), 5, f"spread over {ZONE}"),
        (pod(cpu="1", topologySpreadConstraints=[spread(minDomains=3)]), 2, f"spread over {ZONE}"),
    ],
)
def test_room_says_what_runs_out_first(tree, count, limit):
    found = room(ledger_of(*NODES), tree)
    assert (found.count, found.limit, found.exact) == (count, limit, True)


def test_a_quota_caps_the_room_and_follows_added_pods():
    ledger = ledger_of(*NODES, quota({"requests.cpu": "4"}, {"requests.cpu": "1"}))
    ledger.add(decode(pod("first", cpu="1")), "a")
    found = room(ledger, pod(cpu="1"))
    assert (found.count, found.on_nodes, found.limit) == (2, 9, "requests.cpu of ResourceQuota budget")


def test_two_spread_constraints_give_one_possible_outcome_and_say_so():
    def replica(number):
        return pod(f"web-{number}", cpu="100m", topologySpreadConstraints=[spread(), spread(HOST)])

    ledger = ledger_of(*NODES)
    outcomes = {placed_one_by_one(ledger, lambda n: decode(replica(n)), Random(seed)) for seed in range(10)}
    found = room(ledger, replica(0))
    assert found.count in outcomes
    assert not found.exact


def test_pods_that_want_each_other_fill_only_the_first_ones_domain():
    found = room(ledger_of(*NODES), pod(cpu="1", affinity=affinity("podAffinity", key=ZONE)))
    assert (found.count, found.exact) == (8, False)


@pytest.mark.parametrize(("sizes", "expected"), [(["1Gi"], 5), (["1Gi", "2Gi"], 2), (["6Gi"], 0)])
def test_each_replica_uses_up_local_volumes(sizes, expected):
    volumes = [volume(f"disk-{n}", HOST, name, storageClassName="local") for n, name in enumerate("aaabb")]
    snapshot = snapshot_of(*NODES, storage_class("local"), *volumes, stateful_set("local", *sizes))
    ledger = Ledger(snapshot)
    assert ledger.room(ledger.shape(next_pod_of(snapshot))).count == expected
    assert placed_one_by_one(ledger, lambda number: next_pod_of(snapshot, ordinal=number), Random(0)) == expected


def test_each_replica_counts_against_attach_limits_and_storage_quotas():
    drivers = {"drivers": [{"name": "disk", "allocatable": {"count": 5}}]}
    limits = [manifest("storage.k8s.io/v1", "CSINode", name, spec=drivers) for name in "abc"]
    storage = [storage_class("ssd", "disk"), stateful_set("ssd", "1Gi", "1Gi"), quota({"requests.storage": "9Gi"})]
    snapshot = snapshot_of(*NODES, *limits, *storage)
    ledger = Ledger(snapshot)
    found = ledger.room(ledger.shape(next_pod_of(snapshot)))
    assert (found.count, found.on_nodes, found.nodes_by_limit) == (4, 6, {"attach limit of disk": 3})
