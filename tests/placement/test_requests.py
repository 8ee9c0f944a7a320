import subprocess
import sys

from podwright.placement.requests import pod_limits, pod_requests, scoring_requests
from tests.placement.objects import container, decode, pod

SIDECAR = {"restartPolicy": "Always"}


def spec_of(**fields):
    return decode(pod(**fields)).spec


def resizing(reason):
    held = {"name": "app", "resources": {"requests": {"cpu": "1", "memory": "2Gi"}}}
    pending = {"type": "PodResizePending", "status": "True", "reason": reason}
    status = {"containerStatuses": [held], "conditions": [pending]}
    return decode(pod(containers=[container(cpu="3", memory="1Gi")], status=status))


def test_a_missing_request_is_the_limit():
    spec = spec_of(containers=[container(cpu="100m", limits={"cpu": "1", "memory": "1Ki"})])
    assert pod_requests(spec) == {"cpu": 100, "memory": 1024}


def test_an_init_container_runs_beside_only_the_sidecars_started_before_it():
    inits = [container("a", cpu="1") | SIDECAR, container("b", cpu="5"), container("c", cpu="2") | SIDECAR]
    assert pod_requests(spec_of(cpu="1", initContainers=inits)) == {"cpu": 6000}
    assert pod_requests(spec_of(cpu="4", initContainers=inits)) == {"cpu": 7000}


def test_overhead_adds_to_every_request_but_only_to_limits_that_are_set():
    spec = spec_of(containers=[container(limits={"cpu": "1"})], overhead={"cpu": "250m", "memory": "1Ki"})
    assert pod_requests(spec) == {"cpu": 1250, "memory": 1024}
    assert pod_limits(spec) == {"cpu": 1250}


def test_a_pod_level_request_replaces_the_containers_total():
    spec = spec_of(containers=[container(cpu="1", memory="1Ki")], resources={"requests": {"cpu": "2"}})
    assert pod_requests(spec) == {"cpu": 2000, "memory": 1024}


def test_a_pod_level_limit_is_the_request_only_where_no_container_has_one():
    spec = spec_of(cpu="1", resources={"limits": {"cpu": "4", "memory": "1Ki"}})
    assert pod_requests(spec) == {"cpu": 1000, "memory": 1024}


def test_a_pod_that_is_being_resized_holds_the_larger_amount():
    found = resizing("Deferred")
    assert pod_requests(found.spec, found.status) == {"cpu": 3000, "memory": 2 * 2**30}


def test_a_resize_that_can_never_happen_reserves_nothing():
    found = resizing("Infeasible")
    assert pod_requests(found.spec, found.status)["cpu"] == 1000


def test_scores_assume_a_request_where_there_is_none_but_not_where_it_is_zero():
    assert scoring_requests(spec_of(cpu="0")) == {"cpu": 0, "memory": 200 * 2**20}


def test_what_a_check_of_manifests_needs_does_not_import_numpy():
    modules = ("admission", "limit_ranges", "quota", "reasons", "requests", "verdicts", "profile")
    code = "".join(f"import podwright.placement.{name};" for name in modules) + "import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "podwright.placement.quota" in loaded
    assert "numpy" not in loaded
