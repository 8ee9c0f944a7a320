"""`podwright drain` beside `kubectl drain`, on the lab's real nodes with requests flowing. Needs root.

python -m benchmarks.drain
"""

import sys
import time

from tests.lab.real_cluster import RealCluster
from tests.moves.stage import is_ready
from tests.moves.traffic import deploy_on, requests_flowing, slow_service

NAMES = ("one", "two", "three")
PODWRIGHT = [sys.executable, "-m", "podwright", "drain", "node-1", "--apply", "--allow-downtime"]
KUBECTL = ["kubectl", "drain", "node-1", "--timeout=60s"]


def measure(lab, title, command, guarded):
    namespace = lab.create_namespace()
    pods = f"/api/v1/namespaces/{namespace}/pods"
    objects = [each for name in NAMES for each in slow_service(name, guarded=guarded)]
    addresses = deploy_on(lab, namespace, "node-1", [*objects, *slow_service("db", "StatefulSet", guarded=False)])
    with requests_flowing(lab, {name: addresses[name] for name in NAMES}) as (sent, lost):
        began = time.monotonic()
        code = lab.run(command).returncode
        seconds = time.monotonic() - began
        lab.wait_until(lambda: sum(map(is_ready, lab.request("GET", pods)["items"])) == 4, "the pods to be Ready")
    print(f"{title:38} exit {code} after {seconds:3.0f} s; {lost.total()} of {sent.total()} requests lost", flush=True)
    lab.kubectl("uncordon", "node-1")
    lab.kubectl("-n", namespace, "delete", "deployments,statefulsets,pdb,services", "--all", "--wait=false")
    lab.wait_until(lambda: not lab.request("GET", pods)["items"], "the pods to go")


if __name__ == "__main__":
    with RealCluster() as lab:
        measure(lab, "podwright drain, minAvailable: 1", PODWRIGHT, guarded=True)
        measure(lab, "kubectl drain, minAvailable: 1", KUBECTL, guarded=True)
        measure(lab, "kubectl drain, no budgets", KUBECTL, guarded=False)
