"""Commands on files: a small manifest, and dumps of two sizes."""

import resource
import subprocess
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from benchmarks.scale.cluster import cluster, write_dump
from benchmarks.scale.first_release import first_release
from benchmarks.scale.running import PODWRIGHT, POLICY, PYTHON, cost_of, medians, verdict
from benchmarks.scale.table import Work, record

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
_READ = "import gc, os, sys, podwright; gc.disable(); podwright.load(sys.argv[1:]); os._exit(0)"
_LIST_MODULES = """\
import atexit, sys
@atexit.register
def show():
    print(*(name for name, module in sys.modules.items() if hasattr(module, "__file__") and "__main__" not in name))
import podwright.__main__
"""
_ONLY_LOAD = """\
import gc, os, sys
from importlib.machinery import SourceFileLoader
gc.disable()
for word in sys.argv[1:]:
    if word.endswith(".py"):
        SourceFileLoader("", word).get_code("")
    else:
        __import__(word)
os._exit(0)
"""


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


def against_first_release():
    with first_release() as then, tempfile.TemporaryDirectory() as folder:
        if not then:
            return
        (manifest := Path(folder, "web.yaml")).write_text(_MANIFEST)
        write_dump(dump := Path(folder, "dump.json"), cluster(6, 30), indent=True)
        on_manifest, on_dump = (_start_up(path, then) for path in (manifest, dump))
    both = {name: f"{on_manifest[name]:.2f}, {on_dump[name]:.2f}" for name in on_manifest}
    floor = (
        "Python and the libraries take {libraries}; with podwright's bytecode read but unrun, {bytecode}; "
        "with its modules imported, before any input is read, {imports}"
    )
    record(Work.SMALL, both["now"], max(on_manifest["now"], on_dump["now"]) <= 0.8, floor.format(**both))


def _start_up(path, then):
    """The CPU time of a check, and of ever more of its start, against that of the first release's check."""
    listed = subprocess.run([PYTHON, "-c", _LIST_MODULES, "check", path], capture_output=True, text=True)
    if "Traceback" in listed.stderr:  # A crash has the exit code of a finding, and is quick.
        raise SystemExit(listed.stderr)
    modules = listed.stdout.splitlines()[-1].split()
    own = [name for name in modules if name.startswith("podwright")]
    libraries = [name for name in modules if name.isidentifier() and name not in own]
    check = partial(_cpu_seconds, PYTHON, "-m", "podwright", "check", path, codes=(0, 1))
    load = partial(_cpu_seconds, PYTHON, "-c", _ONLY_LOAD, *libraries, env={"OPENBLAS_NUM_THREADS": "1"})
    seconds = medians(
        21,
        then=partial(check, env=then),
        now=check,
        libraries=load,
        bytecode=partial(load, *(find_spec(name).origin for name in own)),
        imports=partial(load, *own),
    )
    print(
        f"check {path.name}, in CPU time: the first release {seconds['then']:.3f} s; "
        f"now {seconds['now']:.3f} s, with {len(own)} modules of its own"
    )
    return {name: each / seconds["then"] for name, each in seconds.items()}


def _cpu_seconds(*argv, **how):
    """GNU time counts hundredths, each of which is a twentieth of such a run."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    cost_of(*argv, **how)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def dumps(nodes, pods, rounds):
    with tempfile.TemporaryDirectory() as folder:
        large, small = _both_forms(folder, nodes, pods), _both_forms(folder, nodes // 10, pods // 10)
        _compare(Work.DUMP, (0.75, 0.13), _costs(large[0], rounds), _costs(small[0], rounds))
        _compare(Work.COMPACT, (0.9, 0.17), _costs(large[1], rounds), _costs(small[1], rounds))


def _both_forms(folder, nodes, pods):
    items = list(cluster(nodes, pods))
    write_dump(indented := Path(folder, f"{pods}-pods-as-kubectl-prints-them.json"), items, indent=True)
    write_dump(compact := Path(folder, f"{pods}-pods-without-indentation.json"), items, indent=False)
    return indented, compact


def _compare(work, targets, large, small):
    for name in ("check", "rebalance"):
        time, memory = (own / bar for own, bar in zip(large[name], large["json.load"], strict=True))
        growth = large[name].seconds / small[name].seconds
        if name == "check":
            reading = [own / bar for own, bar in zip(large["reading"], large["json.load"], strict=True)]
            floor = "reading alone, with no rule, takes {:.2f}, {:.2f}".format(*reading)
            record(work, f"{time:.2f}, {memory:.2f}", time <= targets[0] and memory <= targets[1], floor)
        else:
            verdict(f"{name}'s time against json.load's", f"{time:.2f}", "below 1", time < 1)
            verdict(f"{name}'s memory against json.load's", f"{memory:.2f}", "at most 0.2", memory <= 0.2)
        verdict(f"{name} on ten times the pods and nodes", f"{growth:.1f} times the time", "at most 12", growth <= 12)


def _costs(path, rounds):
    measures = {
        "json.load": partial(cost_of, PYTHON, "-c", _LOAD, path, cpu=True),
        "reading": partial(cost_of, PYTHON, "-c", _READ, path, cpu=True),
        "check": partial(cost_of, PODWRIGHT, "check", "-f", path, codes=(0, 1), cpu=True),
        "rebalance": partial(cost_of, PODWRIGHT, "rebalance", "-f", path, "--policy", POLICY, cpu=True),
    }
    costs = medians(rounds, **measures)
    each = "; ".join(f"{name} {cost}" for name, cost in costs.items())
    print(f"{path.stem.replace('-', ' ')} ({path.stat().st_size / 1e6:,.0f} MB): {each}")
    return costs
