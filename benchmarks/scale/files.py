"""Commands on files: a small manifest, and dumps of two sizes."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.scale.cluster import cluster, write_dump
from benchmarks.scale.running import PODWRIGHT, POLICY, PYTHON, cost_of, medians, verdict

_MANIFEST = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: "nginx:1.27", ports: [{containerPort: 80}]}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
"""
_HEAVY = {"numpy", "urllib3", "kubernetes", "jinja2", "cryptography"}
_LOAD = "import json, sys; json.load(open(sys.argv[1]))"


def small_manifest():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "web.yaml")).write_text(_MANIFEST)
        bare, check = medians(
            21, bare=partial(cost_of, PYTHON, "-c", ""), check=partial(cost_of, PODWRIGHT, "check", path, codes=(0, 1))
        ).values()
        log = subprocess.run([PYTHON, "-X", "importtime", PODWRIGHT, "check", path], capture_output=True, text=True)
    heavy = _HEAVY & {line.rpartition("|")[2].strip() for line in log.stderr.splitlines()}
    print(f"One small manifest: python {bare}; check {check}")
    more = check.seconds - bare.seconds
    verdict("more than starting Python", f"{more:.2f} s", "at most 0.3 s", more <= 0.3)
    verdict("large libraries imported", ", ".join(sorted(heavy)) or "none", "none", not heavy)


def dumps(nodes, pods, rounds, *, indent):
    large, small = _dump(nodes, pods, rounds, indent), _dump(nodes // 10, pods // 10, rounds, indent)
    for name in ("check", "rebalance"):
        time, memory = (own / bar for own, bar in zip(large[name], large["json.load"], strict=True))
        growth = large[name].seconds / small[name].seconds
        verdict(f"{name}'s time against json.load's", f"{time:.2f}", "below 1", time < 1)
        verdict(f"{name}'s memory against json.load's", f"{memory:.2f}", "at most 0.2", memory <= 0.2)
        verdict(f"{name} on ten times the pods and nodes", f"{growth:.1f} times the time", "at most 12", growth <= 12)


def _dump(nodes, pods, rounds, indent):
    with tempfile.TemporaryDirectory() as folder:
        write_dump(path := Path(folder, "dump.json"), cluster(nodes, pods), indent=indent)
        measures = {
            "json.load": partial(cost_of, PYTHON, "-c", _LOAD, path),
            "check": partial(cost_of, PODWRIGHT, "check", "-f", path, codes=(0, 1)),
            "rebalance": partial(cost_of, PODWRIGHT, "rebalance", "-f", path, "--policy", POLICY),
        }
        costs = medians(rounds, **measures)
        form = "as kubectl prints it" if indent else "without indentation"
        print(f"{nodes:,} nodes and {pods:,} pods, {form} ({path.stat().st_size / 1e6:,.0f} MB): ", end="")
    print("; ".join(f"{name} {cost}" for name, cost in costs.items()), flush=True)
    return costs
