import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab.client import RequestError

ROOT = Path(__file__).parents[2]
WEB = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: nginx, imagePullPolicy: Never}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
"""


def processes_naming(text: str) -> list[str]:
    listing = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True, check=True).stdout
    return [line for line in listing.splitlines() if text in line]


def test_the_scheduler_binds_a_pod_to_an_added_node_also_after_an_api_server_restart(control_plane, namespace):
    control_plane.restart_api_server()
    control_plane.add_node(namespace)
    spec = {"nodeSelector": {"kubernetes.io/hostname": namespace}, "containers": [{"name": "a", "image": "a"}]}
    pods = f"/api/v1/namespaces/{namespace}/pods"
    control_plane.request("POST", pods, {"metadata": {"name": "a"}, "spec": spec})
    assert control_plane.wait_until(lambda: control_plane.request("GET", f"{pods}/a")["spec"].get("nodeName"))
    control_plane.request("DELETE", f"/api/v1/nodes/{namespace}")
    with pytest.raises(RequestError, match="404"):
        control_plane.request("GET", f"/api/v1/nodes/{namespace}")


def test_a_service_answers_from_real_pods(real_cluster, real_namespace):
    real_cluster.apply(WEB, namespace=real_namespace)
    real_cluster.kubectl("-n", real_namespace, "rollout", "status", "deployment/web", "--timeout=90s")
    address = real_cluster.request("GET", f"/api/v1/namespaces/{real_namespace}/services/web")["spec"]["clusterIP"]
    fetch = ["timeout", "2", "busybox", "wget", "-Y", "off", "-qO-", f"http://{address}/"]
    assert real_cluster.wait_until(lambda: real_cluster.run(fetch).stdout) == "ok\n"


def test_nothing_survives_a_killed_owner_and_other_labs_go_on(real_cluster):
    script = """
import time
from tests.lab.real_cluster import RealCluster
with RealCluster(max_pods=[5], scheduler=False) as lab:
    lab.kubectl("run", "a", "--image=nginx", "--image-pull-policy=Never", '--overrides={"spec":{"nodeName":"node-1"}}')
    lab.kubectl("wait", "--for=condition=Ready", "pod/a", "--timeout=90s")
    container = lab.request("GET", "/api/v1/namespaces/default/pods/a")["status"]["containerStatuses"][0]
    print(lab.folder, container["containerID"].rpartition("/")[2], flush=True)
    time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE, text=True) as owner:
        try:
            folder, container = owner.stdout.readline().split()
            cgroups = [p for base in ("", "*/") for p in Path("/sys/fs/cgroup").glob(f"{base}k8s.io/{container}")]
            assert processes_naming(folder)
            assert cgroups
        finally:
            owner.kill()
    real_cluster.wait_until(lambda: not processes_naming(folder), "its processes to end")
    assert not [path for path in (Path(folder), *cgroups) if path.exists()]
    assert real_cluster.request("GET", "/readyz") == "ok"


@pytest.mark.parametrize(("ci", "outcome"), [("", "1 skipped"), ("true", "1 error")])
def test_a_test_without_its_lab_skips_but_fails_in_ci(ci, outcome, tmp_path):
    test = f"{__file__}::{test_a_service_answers_from_real_pods.__name__}"
    environment = os.environ | {"PATH": str(tmp_path), "CI": ci}
    argv = [sys.executable, "-m", "pytest", "-m", "lab", "-p", "no:cacheprovider", test]
    output = subprocess.run(argv, cwd=ROOT, env=environment, capture_output=True, text=True).stdout
    assert outcome in output
    assert "no lab: the lab needs openssl" in output
