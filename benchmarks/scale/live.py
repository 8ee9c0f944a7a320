"""Commands on a real API server that holds a generated cluster. The deschedulers only make dry runs."""

import contextlib
import os
import re
import statistics
import time
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

from benchmarks.scale import monitor
from benchmarks.scale.cluster import cluster
from benchmarks.scale.download import download, ways_to_list
from benchmarks.scale.first_release import COMMIT, first_release
from benchmarks.scale.running import PODWRIGHT, POLICY, PYTHON, Cost, Service, cost_of, medians, verdict, with_cpu
from benchmarks.scale.store import served
from benchmarks.scale.table import Work, record
from podwright.model.objects.kinds import ADD_ON_KINDS
from podwright.rebalance.gaps import KINDS_FOR_REPLACEMENT_FIRST

PARTS = ("check", "lists", "descheduler", "monitor")
_FLAGS = ("--policy-config-file", POLICY, "--dry-run", "--bind-address=127.0.0.1")
_PEER_SECONDS = 600
_CYCLES, _SETTLED, _CHURN = 100, 10, 50
_CORES = len(os.sched_getaffinity(0))
_NEVER_IDLE = f"if the {_CORES} cores that it shares with the server never idled"
_READ_FOR_CHECK = """\
import gc, os
gc.disable()
from podwright.checks.catalogue import kinds_read
from podwright.cluster.client.access import Target
from podwright.cluster.read.reader import read_cluster
kept = read_cluster(Target(all_namespaces=True), warn=print, diagnose=kinds_read())
os._exit(0)
"""
_READ_FOR_CYCLE = """\
import gc, os
gc.disable()
from podwright.cluster.client.access import Target
from podwright.cluster.client.api import Api
from podwright.cluster.client.kubeconfig import find_connection
from podwright.cluster.watch.cache import Cache
from podwright.rebalance.gaps import KINDS_FOR_REPLACEMENT_FIRST
with Cache(Api(find_connection(Target()), 60), KINDS_FOR_REPLACEMENT_FIRST, warn=print) as cache:
    cache.snapshot()
    os._exit(0)
"""


class _Peer(NamedTuple):
    whole: Cost
    """Its sync and one cycle."""
    cycle: float
    finished: bool


def on_one_cluster(parts, nodes, pods, rounds, peer):
    began = time.monotonic()
    with served(cluster(nodes, pods)) as store:
        print(f"A live cluster of {nodes:,} nodes and {pods:,} pods, filled in {time.monotonic() - began:.0f} s")
        download(store.lab)  # The first list waits for the API server's caches.
        if "check" in parts:
            _check(store.lab, rounds)
        if "lists" in parts:
            ways_to_list(store.lab)
        if "descheduler" in parts:
            _first_cycle(store.lab, rounds, peer)
        if "monitor" in parts:  # Last, since it changes the cluster.
            monitor.scale(store)


def _check(lab, rounds):
    run = partial(cost_of, PYTHON, env=lab.environment, codes=(0, 1))
    measures = {
        "download": partial(download, lab),
        "reading alone": partial(run, "-c", _READ_FOR_CHECK, codes=(0,)),
        "check -A": partial(run, "-m", "podwright", "check", "-A"),
    }
    with first_release() as then:
        if then:
            measures[COMMIT] = partial(measures["check -A"], env=lab.environment | then)
        costs = _with_machine_cpu(rounds, measures)
    bare, (own, cpu) = costs["download"][0].seconds, costs["check -A"]
    if then:
        ratio = own.seconds / costs[COMMIT][0].seconds
        verdict(f"check -A against {COMMIT}", f"{ratio:.2f} of its time", "no slower", ratio <= 1)
    floor = f"reading alone, with no rule, takes {costs['reading alone'][0].seconds / bare:.2f}"
    floor += f"; with the rules, {cpu / _CORES / bare:.2f} {_NEVER_IDLE}"
    figure = f"{own.seconds / bare:.2f} ({own.seconds:.1f} s, {own.mebibytes:.0f} MiB)"
    record(Work.LIVE, figure, own.seconds / bare <= 1.25, floor)


def _first_cycle(lab, rounds, peer):
    measures = {
        "download": partial(download, lab, [kind for kind in KINDS_FOR_REPLACEMENT_FIRST if kind not in ADD_ON_KINDS]),
        "reading alone": partial(cost_of, PYTHON, "-c", _READ_FOR_CYCLE, env=lab.environment),
        "descheduler": partial(cost_of, PODWRIGHT, "descheduler", *_FLAGS, env=lab.environment),
    }
    _, (reading, _), (own, cpu) = _with_machine_cpu(rounds, measures).values()
    if not peer:
        record(Work.DROP_IN, f"{own}, and no --peer", None)
        return
    theirs = _peer(lab, peer)
    seconds, bound = theirs.whole.seconds, "" if theirs.finished else "more than "
    floor = f"reading alone, with no plan, is {bound}{seconds / reading.seconds:.1f} times"
    floor += f"; with the plan, {bound}{seconds / (cpu / _CORES):.1f} times {_NEVER_IDLE}"
    figure = f"{bound}{seconds / own.seconds:.1f} times ({own.seconds:.1f} s), {own.mebibytes:.0f} MiB"
    record(Work.DROP_IN, figure, seconds / own.seconds >= 8 and own.mebibytes <= 200, floor)


def _with_machine_cpu(rounds, measures):
    costs = medians(rounds, **{name: partial(with_cpu, measure) for name, measure in measures.items()})
    for name, (cost, cpu) in costs.items():
        print(f"  {name}: {cost}; CPU time of the whole machine, the server's included, {cpu:.1f} s")
    return costs


def cycles(nodes, pods, peer):
    """A descheduler that keeps running."""
    for affinities in (True, False):
        with served(cluster(nodes, pods, affinities=affinities)) as store:
            print(f"{nodes:,} nodes and {pods:,} pods, {'a fifth' if affinities else 'none'} of them with affinities")
            _later_cycles(store.lab, peer)
            if not affinities:
                _churn(store)


def _later_cycles(lab, peer):
    with contextlib.closing(_own(lab)) as service:
        ends = [at for at, _ in islice(service.lines_with("Cycle finished"), 6)]
        moves = re.search(r"(\d+) dry", service.last_line)
    later = statistics.median(b - a for a, b in pairwise(ends))
    print(f"  podwright: a later cycle {later:.2f} s, {moves[1] if moves else 0} moves")
    if peer:
        theirs = _peer(lab, peer)
        figure = f"{'' if theirs.finished else 'more than '}{theirs.cycle / later:.1f} times as fast as the peer"
        verdict("a later cycle", figure, "at least 3", theirs.cycle / later >= 3)


def _churn(store):
    with contextlib.closing(_own(store.lab)) as service:
        memory = []
        for _ in islice(service.lines_with("Cycle finished"), _CYCLES):
            memory.append(service.memory())
            store.replace_pods(_CHURN)
        peak = service.memory("VmHWM")
    early, late = (statistics.median(part) for part in (memory[_SETTLED : 2 * _SETTLED], memory[-_SETTLED:]))
    figure = f"{early:.0f} MiB after {_SETTLED} cycles, {late:.0f} MiB after {len(memory)}, at most {peak:.0f} MiB"
    flat = len(memory) == _CYCLES and late <= early * 1.05
    verdict(f"memory, with {_CHURN} new pods a cycle", figure, "flat, within 5%", flat)


def _own(lab):
    return Service(PODWRIGHT, "descheduler", *_FLAGS, "--descheduling-interval=1ms", env=lab.environment, seconds=1800)


def _peer(lab, path):
    """Its first dry run plans before its copy of the cluster has loaded. So the second counts, and not the pause."""
    flags = (
        *_FLAGS,
        "--descheduling-interval=30s",
        "--vmodule=descheduler=3",
        "--secure-port=0",
        f"--kubeconfig={lab.kubeconfig}",
    )
    with contextlib.closing(Service(path, *flags, env={}, seconds=_PEER_SECONDS)) as service:
        marks = [at for at, _ in islice(service.lines_with("Resetting pod evictor", "Number of evictions/"), 4)]
        if len(marks) < 3:
            raise SystemExit(f"{path} began no second cycle; it said last: {service.last_line}")
        finished = len(marks) == 4
        cycle = (marks[3] if finished else _PEER_SECONDS) - marks[2]
        whole = Cost(marks[0] + cycle, service.memory("VmHWM"))
    evicted = re.search(r"totalEvicted=(\d+)", service.last_line)
    outcome = f"{evicted[1]} evictions" if finished and evicted else "not finished"
    print(f"  peer: sync and one cycle {whole}; that cycle {cycle:.2f} s, {outcome}")
    return _Peer(whole, cycle, finished)
