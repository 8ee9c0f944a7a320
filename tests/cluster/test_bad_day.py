"""Every command that talks to a cluster, behind a proxy that injects faults in front of the real API server.

For speed, each command meets a share of the faults. With PODWRIGHT_EVERY_FAULT=1 it meets them all.
"""

import contextlib
import itertools
import json
import os
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from podwright.cluster.client.access import Target
from tests.checks.scene import workload
from tests.cluster.bad_day import StormyProxy, always, expire, in_turn, running
from tests.cluster.proxy import cut, refuse, stall, trickle
from tests.daemon.monitor.running import get
from tests.daemon.running import free_port, https_get, write_policy
from tests.lab.client import RequestError

EVERY_FAULT = bool(os.environ.get("PODWRIGHT_EVERY_FAULT"))
BRIEF = "--outage-timeout=0.2s"
READERS = {
    "check": "check -n {namespace} -o json",
    "check --watch": "check -n {namespace} --watch deploy/web -o json",
    "snapshot": "snapshot -n {namespace} cluster.json",
    "fit": "fit -n {namespace} deploy/web",
    "rebalance": "rebalance --policy {policy}",
    "move": "move -n {namespace} deploy/solo",
    "drain": "drain a",
    "sweep": "sweep",
    "simulate": "simulate restart deploy/web -n {namespace}",
    "simulate drain": "simulate drain a",
    "simulate upgrade": "simulate upgrade",
    "simulate apply": "simulate apply {manifest} -n {namespace}",
    "trace": "trace -n {namespace} svc/rejected",
    "drill": "drill -n {namespace} deploy/web --action scale-down --url {url}",
}
WRITERS = {
    "sweep --apply": "sweep --apply",
    "drill --yes": READERS["drill"] + " --yes --from here --baseline 1 --rate 5 --timeout 20",
    "move --apply": "move -n {namespace} deploy/solo --apply",
    "drain --apply": "drain a --apply",
    "rebalance --apply": "rebalance --policy {policy} --apply",
    "descheduler": "descheduler --policy-config-file {policy} --secure-port 0",
}
OTHERS = {
    "check --all-contexts": "check --all-contexts -n {namespace} -o json",
    "monitor": "monitor -n {namespace} --clear-after 0.1s",
    "guard": "guard -n {namespace} --name {namespace} --namespace-selector kubernetes.io/metadata.name={namespace}",
}
WATCHERS = ("move --apply", "drain --apply", "rebalance --apply", "descheduler")
BUSY, BROKEN = refuse(429, "too many requests", Retry_After="0"), refuse(503, "etcd is down")
# The fault, what the message says, and a timeout that only the fault runs into. On a busy machine, a short one may
# run out on a good request first, which ends the same way.
FAULTS = {
    "429": (BUSY, "429: too many requests", 30),
    "5xx": (BROKEN, "503: etcd is down", 30),
    "cut": (cut, "cut short", 30),
    "expired credential": (expire, "401 Unauthorized", 30),
    "stall": (stall, "no answer in|timed out", 0.5),
    "trickle": (trickle, "too slowly|no answer in|timed out", 0.5),
    "410": (refuse(410, "too old"), "410: too old", 30),
}
LATER_PAGE, WATCH, WRITE = r"GET \S+/pods\?.*continue=", r"GET \S+/pods\?.*watch=", "^(?!GET)"


def passing_trouble():
    slow_down = refuse(429, Retry_After="1")
    return in_turn(
        {
            "GET /version": [BROKEN],
            LATER_PAGE: [slow_down, BROKEN, cut, expire, refuse(410, "the continue token is too old")],
        }
    )


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(204)
        self.end_headers()


class Day:
    """Three pods on the tainted node a, an empty node b, and a pod that a kubelet rejected."""

    def __init__(self, stage, policy, url):
        self.stage, self._names = stage, {"namespace": stage.namespace, "policy": policy, "url": url}
        self._names["manifest"] = manifest = Path(policy).with_name("new.json")
        manifest.write_text(json.dumps(workload("new")))
        stage.nodes("a")
        stage.deploy("web", 2)
        stage.deploy("solo", 1)
        stage.taint("a")
        stage.nodes("b")
        pods = f"/api/v1/namespaces/{stage.namespace}/pods"
        spec = {"containers": [{"name": "app", "image": "app"}], "nodeName": "b"}
        stage.lab.request("POST", pods, {"metadata": {"name": "rejected", "labels": {"app": "rejected"}}, "spec": spec})
        stage.lab.request("PATCH", f"{pods}/rejected/status", {"status": {"phase": "Failed", "reason": "OutOfcpu"}})
        service = {"metadata": {"name": "rejected"}, "spec": {"selector": {"app": "rejected"}, "ports": [{"port": 80}]}}
        stage.lab.request("POST", f"/api/v1/namespaces/{stage.namespace}/services", service)

    def start(self, name, weather, timeout, *flags):
        words = [word.format(**self._names) for word in (READERS | WRITERS | OTHERS)[name].split()]
        return running(self.stage.lab, [*words, *flags], weather, timeout)

    def endings(self, cases):
        """Each case is a command, its weather and its timeout. They run side by side, since they mostly wait."""
        with contextlib.ExitStack() as stack:
            runs = [stack.enter_context(self.start(*case, *[BRIEF][: case[0] in WATCHERS])) for case in cases]
            return [run.end() for run in runs]

    def under_lasting_faults(self, names, request, but=()):
        """Each run's command, the message that is due, and its ending."""
        faults = [fault for name, fault in FAULTS.items() if name not in but]
        for shift in range(len(faults) if EVERY_FAULT else 1):
            pairs = [(name, *faults[(index + shift) % len(faults)]) for index, name in enumerate(names)]
            endings = self.endings((name, always(request, fault), timeout) for name, fault, _, timeout in pairs)
            yield from ((name, message, ending) for (name, _, message, _), ending in zip(pairs, endings, strict=True))


@pytest.fixture
def day(stage, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        yield Day(stage, write_policy(tmp_path), f"http://127.0.0.1:{site.server_port}")
        site.shutdown()


def assert_one_message(name, ending, message):
    said = [line for line in ending.stderr.splitlines() if "Starting" not in line]
    assert (ending.code, ending.stdout, ending.writes) == (1 if name == "descheduler" else 2, "", []), (name, ending)
    assert len(said) == 1 and re.search(message, said[0]), (name, said)


def test_with_only_the_first_page_of_pods_each_command_stops_with_one_message_and_writes_nothing(day):
    for name, message, ending in day.under_lasting_faults(READERS | WRITERS, LATER_PAGE, but=["410"]):
        assert_one_message(name, ending, message)


def test_without_a_watch_that_works_nothing_is_moved(day):
    for name, message, ending in day.under_lasting_faults(
        (*WATCHERS, "check --watch"), WATCH, but=["5xx", "cut", "stall", "trickle"]
    ):
        assert_one_message(name, ending, message)


@pytest.mark.slow
def test_a_watch_that_opens_and_tells_nothing_gives_way_to_new_lists_and_the_moves_stay_safe(day):
    """Until its time is up it looks just like a quiet one, so the command rightly acts on the list that it has."""
    with day.start("rebalance --apply", always(WATCH, trickle), 1.9) as run:
        ending = run.end()
    assert ending.code == 0 and ending.injected > 1, ending
    assert (day.stage.placement("web"), day.stage.placement("solo")) == ({"b": 2}, {"b": 1})
    assert (day.stage.fewest_ready["web"], day.stage.fewest_ready["solo"]) == (2, 1)


def answer_of(ending):
    varying = r' *[\d.]+ (s\b|objects)|"time": "\S+"| --(kubeconfig|request-timeout) \S+'
    return ending.code, re.sub(varying, "", ending.stdout + ending.stderr)


@pytest.mark.slow
def test_passing_faults_change_no_answer(day):
    calm = day.endings((name, in_turn({}), 30) for name in READERS)
    rough = day.endings((name, passing_trouble(), 30) for name in READERS)
    assert list(map(answer_of, rough)) == list(map(answer_of, calm))
    assert [ending for ending in rough if ending.code == 2 or ending.injected != 6 or ending.writes] == []
    # One at a time, since a busy machine would add stalls of its own.
    for name, usual in list(zip(READERS, calm, strict=True))[: None if EVERY_FAULT else 1]:
        [slow] = day.endings([(name, in_turn({LATER_PAGE: [stall], r"/nodes\?": [trickle]}), 3)])
        assert (answer_of(slow), slow.injected) == (answer_of(usual), 2)


def test_when_no_write_gets_through_each_command_says_why_and_leaves_the_pods_alone(day):
    before = day.stage.uids()
    for name, message, ending in day.under_lasting_faults(WRITERS, WRITE, but=["cut", "trickle", "410"]):
        # Like the program that it stands in for, the descheduler logs a failed eviction and exits 0.
        assert ending.code in (1, 2) or name == "descheduler", (name, ending)
        assert re.search(message, ending.stdout + ending.stderr) and not ending.writes, (name, ending)
    assert day.stage.uids() == before


@pytest.mark.slow
def test_writes_that_are_put_off_or_lose_their_answers_still_do_the_job(day):
    stage = day.stage

    def finish(name, *flags, faults=(BUSY, expire, cut, None)):
        """Each write is put off, then meets an expired token, and is then carried out with its answer lost."""
        turns, on_reads = defaultdict(lambda: itertools.cycle(faults)), in_turn({WATCH: [BUSY, expire, BROKEN]})

        def weather(request):
            return on_reads(request) if request.command == "GET" else next(turns[request.path])

        with day.start(name, weather, 30, *flags) as run:
            ending = run.end()
        assert ending.code == 0 and ending.writes, ending

    finish("sweep --apply")
    assert not stage.pods("rejected")
    finish("move --apply")
    assert (stage.placement("solo"), stage.fewest_ready["solo"]) == ({"b": 1}, 1)
    finish("descheduler")
    assert stage.placement("web") == {"b": 2}
    stage.change_node("a", taints=None)
    stage.taint("b")
    finish("rebalance --apply", faults=(BROKEN, cut, None))
    assert (stage.placement(""), stage.fewest_ready["solo"]) == ({"a": 3}, 1)
    stage.change_node("b", taints=None)
    finish("drain --apply", faults=(cut, None))
    assert (stage.placement(""), stage.fewest_ready["solo"]) == ({"b": 3}, 1)
    finish("drill --yes")
    deployment = stage.lab.request("GET", stage.path("Deployment", "web"))
    assert deployment["spec"]["replicas"] == 2 and "podwright" not in str(deployment["metadata"]["annotations"])


@pytest.mark.slow
def test_a_running_descheduler_skips_its_cycles_through_each_fault_and_then_goes_on(day):
    lab = day.stage.lab
    with day.start("descheduler", always(LATER_PAGE, BROKEN), 1, BRIEF, "--descheduling-interval=0.1s") as run:
        for name in ("5xx", "expired credential", "trickle"):
            fault, message, _ = FAULTS[name]
            run.proxy.weather = always(LATER_PAGE, fault)
            lab.wait_until(lambda message=message: re.search(f"Cycle skipped.*({message})", run.stderr), name)
        assert not run.proxy.writes
        run.proxy.weather = always(LATER_PAGE, refuse(410))
        lab.wait_until(lambda: day.stage.placement("web") == {"b": 2}, "the pods to move")
        run.process.terminate()
        assert run.end().code == 0


def lasting_faults():
    """Those that a later page can meet without a timeout. By default, one."""
    names = ("cut", "429", "5xx", "expired credential")[: None if EVERY_FAULT else 1]
    return [FAULTS[name][:2] for name in names]


def test_of_several_contexts_one_that_gives_part_of_a_list_makes_the_verdict_incomplete(day):
    name = "check --all-contexts"
    calm, rough = day.endings([(name, in_turn({}), 30), (name, in_turn({LATER_PAGE: [BUSY, BROKEN, cut]}), 30)])
    assert calm.code < 2 and rough.injected == 3
    assert json.loads(rough.stdout)["summary"] == json.loads(calm.stdout)["summary"]
    for fault, message in lasting_faults():
        [ending] = day.endings([(name, always(LATER_PAGE, fault), 30)])
        summary = json.loads(ending.stdout)["summary"]
        assert (ending.code, summary["verdict"], summary["workloads"]) == (2, "incomplete", 0), ending
        assert len(summary["incomplete"]) == 2 and len(re.findall(message, ending.stderr)) == 2, ending


@pytest.mark.usefixtures("short_pauses")
def test_each_tool_of_the_mcp_server_gives_its_usual_answer_or_an_error(day, tmp_path):
    from tests.mcp_server.test_tools import ask  # The SDK takes a second to import, also where labs are deselected.

    calls = {
        "check": {},
        "trace": {"target": "svc/rejected"},
        "fit": {"names": ["deploy/web"]},
        "simulate": {"action": "drain", "subject": "a"},
        "plan_drain": {"nodes": ["a"]},
    }
    with StormyProxy(day.stage.lab, in_turn({}), tmp_path).serving() as proxy:
        target = Target(str(proxy.kubeconfig(tmp_path)), namespace=day.stage.namespace)

        def answer(tool, weather):
            proxy.weather = weather
            failed, text = ask(tool, target, **calls[tool])
            return failed, re.sub(r'[\d.]+ s\b|"time":"[^"]+"', "", text)

        for tool in list(calls)[: None if EVERY_FAULT else 1]:
            usual = answer(tool, in_turn({}))
            assert not usual[0] and answer(tool, passing_trouble()) == usual, usual
            for fault, message in lasting_faults():
                failed, text = answer(tool, always(LATER_PAGE, fault))
                assert failed and re.search(message, text), (tool, text)
        assert not proxy.writes


def test_the_monitor_judges_no_part_of_a_list_and_says_why_it_is_not_ready(day):
    lab, port = day.stage.lab, free_port()
    with day.start("monitor", always(LATER_PAGE, BROKEN), 30, f"--port={port}") as run:
        for fault, message in lasting_faults():
            run.proxy.weather = always(LATER_PAGE, fault)
            lab.wait_until(lambda message=message: re.search(message, get(port, "/readyz")[1]), message, timeout=120)
        metrics = get(port, "/metrics")[1]
        assert "podwright_monitor_up 0" in metrics and "podwright_finding{" not in metrics and not run.proxy.writes
        run.proxy.weather = passing_trouble()
        lab.wait_until(lambda: "Watching" in run.stderr, "the first check", timeout=120)
        assert "Watching workloads=3" in run.stderr


@pytest.mark.slow
def test_a_guard_with_part_of_a_list_moves_nothing_and_holds_evictions_once_it_has_all(day):
    stage, port = day.stage, free_port()
    lab, name = stage.lab, stage.pods("solo")[0]["metadata"]["name"]

    def readiness():
        with contextlib.suppress(OSError):
            return https_get(port, "/readyz")
        return 0, ""

    def evict(pod):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        with contextlib.suppress(RequestError):
            lab.request("POST", f"/api/v1/namespaces/{stage.namespace}/pods/{pod}/eviction", eviction)

    def is_called(decision):
        evict("none")
        return re.search(f'decisions_total{{.*decision="{decision}', https_get(port, "/metrics")[1])

    flag = f"--url=https://127.0.0.1:{port}"
    for fault, message in lasting_faults():
        with day.start("guard", always(LATER_PAGE, fault), 30, flag) as run:
            assert_one_message("guard", run.end(), message)
    with day.start("guard", passing_trouble(), 30, flag) as run:
        lab.wait_until(lambda: readiness()[0] == 200, "the guard", timeout=120)
        lab.wait_until(lambda: is_called(""), "the API server to call the guard")
        for fault, message in lasting_faults():
            pages, watches = always(LATER_PAGE, fault), always(WATCH, FAULTS["410"][0])
            run.proxy.weather = lambda request, pages=pages, watches=watches: pages(request) or watches(request)
            run.proxy.cut_watches("/pods")
            lab.wait_until(lambda message=message: re.search(message, readiness()[1]), message, timeout=60)
            assert readiness()[0] == 503 and is_called("failed-open")
        assert not [write for write in run.proxy.writes if "/pods" in write]
        run.proxy.weather = in_turn({})
        lab.wait_until(lambda: readiness()[0] == 200, "the guard to read the cluster again", timeout=120)
        run.proxy.weather = in_turn({r"(PATCH|POST) \S+/pods/": [None, BUSY, BROKEN, cut]})
        evict(name)
        lab.wait_until(lambda: stage.placement("solo") == {"b": 1}, "the move", timeout=120)
        assert stage.fewest_ready["solo"] == 1
        run.process.terminate()
        assert run.end().code == 0


@pytest.mark.slow
def test_a_dead_aggregated_api_changes_no_answer(day):
    """While it is registered, the controllers of a shared lab can't delete a namespace."""
    lab, services = day.stage.lab, "/apis/apiregistration.k8s.io/v1/apiservices"
    names = [*READERS, "check --all-contexts"]

    def answers():
        return [answer_of(ending) for ending in day.endings((name, in_turn({}), 30) for name in names)]

    usual = answers()
    spec = {"group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100}
    spec |= {"service": {"namespace": day.stage.namespace, "name": "absent"}, "insecureSkipTLSVerify": True}
    lab.request("POST", services, {"metadata": {"name": "v1beta1.metrics.k8s.io"}, "spec": spec})
    try:
        lab.wait_until(lambda: "metrics.k8s.io" in str(lab.request("GET", "/apis")), "discovery to show it")
        assert answers() == usual
        with day.start("monitor", in_turn({}), 30, f"--port={free_port()}") as run:
            lab.wait_until(lambda: "Watching workloads=3" in run.stderr, "the first check", timeout=120)
    finally:
        lab.request("DELETE", f"{services}/v1beta1.metrics.k8s.io")


@pytest.mark.slow
def test_without_discovery_a_check_says_what_it_could_not_judge(day):
    for fault, message in lasting_faults():
        [ending] = day.endings([("check", always(r"GET /apis(\?|$)", fault), 30)])
        said = ending.stderr if ending.code == 2 else str(json.loads(ending.stdout)["skipped"])
        assert re.search(message.split(": ")[-1], said), ending
