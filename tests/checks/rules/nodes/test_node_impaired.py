"""A Ready node whose disk or kernel fails its pods."""

import pytest

from tests.checks.scene import Verdicts, clean, died, event, node, only, pod_of, stored, waiting, workload

RULE = "node-impaired"
WEB = workload()
NO_THREAD = died(2, log="runtime: failed to create new OS thread (have 2 already; errno=11)")
NO_SPACE = waiting("ErrImagePull", "failed to extract layer: write /var/lib/containerd/a: no space left on device")
READ_ONLY = waiting("CreateContainerError", "mkdir /var/lib/containerd/a: read-only file system")


def reporting(condition, status="True"):
    found = node("n1")
    found["status"]["conditions"].append({"type": condition, "status": status})
    return found


def web(status, elsewhere=None):
    other = pod_of(WEB, "b", "n2", ready=not elsewhere, statuses={"app": elsewhere or {}})
    return [stored(WEB), node("n2"), pod_of(WEB, "a", ready=False, statuses={"app": status}), other]


@pytest.mark.parametrize(
    ("condition", "status", "says", "otherwise"),
    [
        ("PIDPressure", NO_THREAD, "process ids", "crash-loop"),
        ("NetworkUnavailable", died(log="dial tcp 192.0.2.1:443: i/o timeout"), "no pod network", "crash-loop"),
        ("ContainerRuntimeUnhealthy", waiting("CreateContainerError", "deadline exceeded"), "runtime", "crash-loop"),
        ("DiskPressure", NO_SPACE, "full disk", "image-pull-fails"),
        ("ReadonlyFilesystem", READ_ONLY, "read-only", "crash-loop"),
    ],
)
def test_a_pod_that_fails_as_its_nodes_fault_would_have_it_is_listed_under_the_node(condition, status, says, otherwise):
    found = Verdicts(reporting(condition), *web(status)).result.findings
    (root,) = (each for each in found if each.failing and not each.caused_by)
    assert (root.rule, root.object.name) == (RULE, "n1")
    assert says in root.summary
    only(otherwise, node("n1"), *web(status))


@pytest.mark.parametrize("pods", [web(died(log="panic: nil map")), web(NO_THREAD, elsewhere=NO_THREAD)])
def test_another_error_or_the_same_on_a_healthy_node_is_the_workloads_own(pods):
    assert Verdicts(reporting("PIDPressure"), *pods).roots == ["crash-loop", "unhealthy"]


def test_a_full_conntrack_table_counts_while_it_keeps_being_reported():
    def scene(**when):
        return [node("n1"), event("n1", "ConntrackFull", "nf_conntrack: table full", kind="Node", **when)]

    only(RULE, *scene(count=40), says="nf_conntrack_max")
    clean(*scene(count=1))
    clean(*scene(count=40, age=3000))


def test_a_part_that_the_nodes_agent_calls_not_ready_is_not_clean():
    only("unhealthy", reporting("AcceleratedHardwareReady", "False"), says="AcceleratedHardwareReady=False")
    clean(reporting("AcceleratedHardwareReady"))


def test_a_node_that_keeps_turning_not_ready_is_not_clean_between_two_spells():
    def scene(**when):
        return [node("n1"), event("n1", "NodeNotReady", "Node n1 status is now: NodeNotReady", kind="Node", **when)]

    only("unhealthy", *scene(count=14), says="14 times")
    clean(*scene(count=2))
    clean(*scene(count=14, age=3000))
