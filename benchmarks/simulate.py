"""An hour of a 1,000-replica rollout under an HPA, as a ratio to real time.

python -m benchmarks.simulate
"""

import json
import statistics
import tempfile
import time
from pathlib import Path

from tests.checks.scene import autoscaler, http, node, service, workload
from tests.cli.invoke import podwright

REPLICAS, NODES, HOUR, RUNS = 1000, 50, 3600, 3
WEB = "deployment/web"


def write_scenario(folder: Path) -> Path:
    """The input has no pods, so the time includes starting the first thousand."""
    probes = {"startupProbe": http(periodSeconds=5, failureThreshold=12), "livenessProbe": http()}
    nodes = [node(f"node-{index}", cpu="16", memory="64Gi") for index in range(NODES)]
    objects = [*nodes, workload(replicas=REPLICAS, **probes), service(), autoscaler(500, 2000)]
    (folder / "cluster.json").write_text(json.dumps(objects))
    (folder / "new.json").write_text(json.dumps(workload(replicas=None, image="example.com/shop/app:2.0", **probes)))
    scenario = {
        "version": 1,
        "cluster": ["cluster.json"],
        "for": HOUR,
        "rate": 10_000,
        "programs": [{"startup": "20s"}],
        "steps": [
            {"apply": "new.json"},
            {"load": {"workload": WEB, "rate": 14_000, "over": "5m"}},
            {"at": "30m", "load": {"workload": WEB, "rate": 9_000, "over": "10m"}},
        ],
    }
    (folder / "scenario.json").write_text(json.dumps(scenario))
    return folder / "scenario.json"


def main() -> None:
    wall, cpu = [], []
    with tempfile.TemporaryDirectory() as folder:
        scenario = write_scenario(Path(folder))
        for _ in range(RUNS):
            began = time.perf_counter(), time.process_time()
            result = json.loads(podwright("simulate", "run", scenario, "-o", "json").stdout)
            wall.append(time.perf_counter() - began[0])
            cpu.append(time.process_time() - began[1])
    end = result["workloads"]["Deployment/default/web"]
    peak = max(sample["desired"] for sample in end["replicas"])
    print(f"{result['outcome']}: {REPLICAS:,} replicas, up to {peak:,}, then {end['updated']:,} updated")
    for name, times in (("wall", wall), ("CPU", cpu)):
        seconds = statistics.median(times)
        print(f"{name}: {seconds:.2f} s, {result['seconds'] / seconds:,.0f} times real time (median of {RUNS})")


if __name__ == "__main__":
    main()
