"""`podwright sweep --apply` on as many rejected pods as a storm leaves, against the least that its rate allows.

python -m benchmarks.sweep [PODS]
"""

import sys
import time

from tests.lab.control_plane import ControlPlane

RATE = 100

if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 12_500
    with ControlPlane(scheduler=False, controllers=False) as lab:
        pods = "/api/v1/namespaces/default/pods"
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "storm", "uid": "1", "controller": True}
        spec = {"nodeName": "node-1", "containers": [{"name": "app", "image": "app"}]}
        for number in range(count):
            lab.request("POST", pods, {"metadata": {"name": f"p{number}", "ownerReferences": [owner]}, "spec": spec})
            lab.request("PATCH", f"{pods}/p{number}/status", {"status": {"phase": "Failed", "reason": "OutOfpods"}})
        began = time.monotonic()
        result = lab.run([sys.executable, "-m", "podwright", "sweep", "--apply", f"--qps={RATE}"], timeout=900)
        seconds = time.monotonic() - began
        print(result.stdout, f"{len(lab.request('GET', pods)['items'])} pods left", sep="")
        print(f"{seconds:.0f} s, {seconds * RATE / count:.2f} times the least at {RATE} a second")
