import json
from pathlib import Path

import pytest

from tests.checks.scene import node, pod_of, service, stored, workload
from tests.cli.invoke import podwright
from tests.moves.stage import is_ready
from tests.simulate.playing import WEB, scale, simulate

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted([*ROOT.glob("examples/*/scenario.yaml"), *ROOT.glob("examples/*/fixed.yaml")])


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "web.json").write_text(json.dumps([workload(), service()]))
    return tmp_path / "web.json"


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_example_ends_as_it_says(path):
    result = simulate("run", path)
    assert result["expectations"]
    assert ([each for each in result["expectations"] if not each["met"]], result.exit_code) == ([], 0)


def test_a_recorded_storm_goes_on_and_ends_with_a_scale_down():
    dump = next(ROOT.glob("tests/incidents/recorded/pod-limit/input*"))
    going, ended = (simulate("scale", "deploy/workers", f"--replicas={n}", "-f", dump, "--for=1m") for n in (108, 107))
    (storm,), (calm,) = going["workloads"].values(), ended["workloads"].values()
    assert (storm["outcome"], storm["ready"], calm["outcome"], calm["ready"]) == ("looping", 107, "settled", 107)
    assert 550 < storm["failed_pods"] - calm["failed_pods"] < 650


def test_the_published_schema_is_the_one_that_is_read():
    assert podwright("simulate", "schema").stdout == (ROOT / "docs/scenario.schema.json").read_text()


@pytest.mark.parametrize("action", ["restart", "delete", "evict"])
def test_an_action_on_manifests_says_what_it_assumed(manifest, action):
    result = simulate(action, "deploy/web", "-f", manifest)
    assert (result["version"], result["outcome"], result.web["ready"], result.exit_code) == (1, "settled", 2, 0)
    assert result.source_of("roomy nodes") == "the input has no nodes"
    assert result.source_of("steady state") == "the input has none of its pods"
    assert "no load" in result.source_of("steady 100 requests")


def test_for_sets_the_virtual_time(manifest):
    result = simulate("scale", WEB, "--replicas=3", "-f", manifest, "--for=2m", "--rate=10")
    assert (result["seconds"], result["requests"]["sent"]) == (120, 1200)


@pytest.mark.parametrize("seconds", [0, 5])
def test_a_run_that_is_cut_short_is_not_called_settled(manifest, seconds):
    result = simulate("restart", WEB, "-f", manifest, "--for", seconds)
    assert (result["outcome"], "under way" in result.web["reason"]) == ("stalled", True)


def test_the_same_seed_gives_the_same_run_and_another_breaks_ties_otherwise(play):
    objects = [*(node(f"n{index}") for index in range(9)), workload(replicas=0)]
    first, again, other = (play(objects, scale(3), seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert first.web["nodes"] != other.web["nodes"]


def test_a_missed_expectation_exits_with_1(play):
    result = play([workload()], scale(3), expect={"outcome": "settled", "workloads": {WEB: {"ready": {"atLeast": 4}}}})
    assert ([each["met"] for each in result["expectations"]], result.exit_code) == ([True, False], 1)


def test_text_shows_names_without_obeying_them(tmp_path):
    (tmp_path / "web.json").write_text(json.dumps(workload(image="evil\x1b[2J")))
    text = podwright("simulate", "restart", WEB, "-f", tmp_path / "web.json").stdout
    assert ("\x1b" in text, "evil\\x1b[2J" in text, text.splitlines()[-1].startswith("Settled")) == (False, True, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 2", ":1: this release reads version: 1 only"),
        ("apiVersion: v1\nkind: Pod", ":1: this is a manifest"),
        ("version: 1\nstep: []", ":2: unknown key step; did you mean steps?"),
        ("version: 1\nexpect:\n  outcome: Settled", ":3: expect.outcome must be one of settled, stalled, looping"),
        ("version: 1\nfor: soon", ":2: for: 'soon' is not a duration"),
        ("version: 1\nsteps:\n- at: 5s", ":3: steps[0]: a step needs exactly one of apply, scale"),
        ("version: 1\nsteps:\n- scale:\n    workload: deploy/web\n    replicas: -1", ":5: steps[0].scale.replicas"),
        ("version: 1\nsteps:\n- restart: deploy/api", ":3: deploy/api: no such workload"),
        ("version: 1\nsteps:\n- restart: web", ":3: web: name a workload as KIND/NAME"),
        ("version: 1\nsteps:\n- drain: far", ":3: no node far"),
        ("version: 1\nsteps:\n- apply: lost.yaml", ":3: there is no file"),
        ("version: 1\nsteps:\n- deschedule: {}", ":3: a descheduler needs nodes"),
        ("version: 1\nsteps:\n- {at: 9, drain: a}\n- {at: 1, drain: b}", ":4: steps must be in the order"),
        ("version: 1\nfor: 5\nsteps:\n- {at: 9, drain: a}", ":4: this step comes after the run's end"),
        ("version: 1\nprograms:\n- workload: deploy/api", ":3: deploy/api: no such workload"),
        ("version: 1\nexpect:\n  findings: [no-drain]", ":2: "),
    ],
)
def test_a_bad_scenario_gets_one_message_with_its_line(tmp_path, manifest, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    run = podwright("simulate", "run", tmp_path / "bad.yaml", "-f", manifest)
    assert (run.exit_code, run.stdout, len(run.stderr.splitlines())) == (2, "", 1)
    assert f"bad.yaml{message}" in run.stderr


def test_a_changed_selector_is_refused_as_the_api_server_would(tmp_path):
    (tmp_path / "cluster.json").write_text(json.dumps(stored(workload())))
    (tmp_path / "new.json").write_text(json.dumps(workload()).replace('"app": "web"', '"name": "web"'))
    result = podwright("simulate", "apply", tmp_path / "new.json", "-f", tmp_path / "cluster.json")
    assert (result.exit_code, "selector can't be changed" in result.stderr) == (2, True)


def applying(tmp_path, new, *cluster):
    (tmp_path / "cluster.json").write_text(json.dumps(cluster))
    (tmp_path / "new.json").write_text(json.dumps(new))
    return podwright("simulate", "apply", tmp_path / "new.json", "-f", tmp_path / "cluster.json")


def claims(size):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}]}


@pytest.mark.parametrize(
    ("change", "refused"),
    [
        (claims("2Gi"), True),
        ({"serviceName": "other"}, True),
        ({"podManagementPolicy": "Parallel"}, True),
        (claims("1024Mi"), False),
        ({"minReadySeconds": 1}, False),
    ],
)
def test_a_stateful_sets_immutable_fields_are_refused_too(tmp_path, change, refused):
    spec = {"serviceName": "web", **claims("1Gi")}
    old, new = (workload(kind="StatefulSet", spec=each) for each in (spec, spec | change))
    result = applying(tmp_path, new, stored(old))
    assert (f"its {next(iter(change))} can't be changed" in result.stderr, result.exit_code == 2) == (refused, refused)


@pytest.mark.parametrize(("app", "code"), [("web", 0), ("wbe", 1)])
def test_an_applied_service_is_judged_though_no_pod_is_replaced(tmp_path, app, code):
    cluster = stored(workload()), *(pod_of(workload(), name) for name in "ab"), stored(service()), node("n1")
    result = applying(tmp_path, service(selector={"app": app}), *cluster)
    assert (result.exit_code, "service-selects-nothing" in result.stdout) == (code, bool(code))
    assert "no request lost" not in result.stdout


def test_a_live_cluster_is_read_and_left_as_it_is(stage):
    stage.nodes("a")
    stage.deploy("web", 2)
    where = "--kubeconfig", stage.lab.kubeconfig, "-n", stage.namespace
    result = simulate("scale", WEB, "--replicas=200", *where)
    assert (result["outcome"], result.web["ready"] + result.web["pending"]) == ("stalled", 200)
    assert (len(result.moments("created")) > 0, len(stage.pods())) == (True, 2)


def test_live_an_apply_rolls_just_when_the_api_server_says_that_the_template_changed(stage, tmp_path):
    stage.nodes("a")
    where = "--kubeconfig", stage.lab.kubeconfig, "-n", stage.namespace
    field = {"path": "cpu", "resourceFieldRef": {"containerName": "app", "resource": "limits.cpu"}}
    sources = [{"serviceAccountToken": {"path": "token"}}, {"downwardAPI": {"items": [field]}}]
    volumes = [
        {"name": "a", "projected": {"sources": sources}},
        {"name": "b", "hostPath": {"path": "/b"}},
        {"name": "c"},
    ]
    variables = [
        {"name": "DB_PASSWORD", "value": "hunter2"},
        {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
    ]

    def web(**fields):
        return workload(pod={"volumes": volumes, "serviceAccountName": "default"}, env=variables, **fields)

    stage.lab.apply(web(), namespace=stage.namespace)
    stage.lab.wait_until(lambda: sum(map(is_ready, stage.pods())) == 2, "web")
    template, seen = stage.lab.request("GET", stage.path("Deployment", "web"))["spec"]["template"], []
    for applied in (web(), web(tty=False), web(securityContext={"runAsUser": 7}), web(terminationMessagePath="/end")):
        file = tmp_path / "web.json"
        file.write_text(json.dumps(applied))
        real = stage.lab.kubectl("apply", "-n", stage.namespace, "-f", str(file), "--dry-run=server", "-o", "json")
        result = simulate("apply", file, *where)
        seen.append((json.loads(real)["spec"]["template"] != template, bool(result.moments("rollout"))))
        assert "hunter2" not in json.dumps(result)
    assert seen == [(False, False), (False, False), (True, True), (True, True)]


def test_a_drain_meets_the_budgets_of_other_namespaces_or_is_refused(stage, tmp_path):
    stage.nodes("a")
    stage.deploy("web", 2)
    stage.budget("web", minAvailable=2)
    stage.nodes("b")
    scenario, saved = tmp_path / "drain.json", tmp_path / "default.json"
    scenario.write_text(json.dumps({"version": 1, "for": "2m", "steps": [{"drain": "a"}]}))
    elsewhere = "--kubeconfig", stage.lab.kubeconfig, "-n", "default"
    result = simulate("run", scenario, *elsewhere)
    assert (result["outcome"], "PodDisruptionBudget web" in result.web["reason"]) == ("stalled", True)
    assert podwright("snapshot", saved, *elsewhere).exit_code == 0
    refused = podwright("simulate", "run", scenario, "-f", saved)
    assert (refused.exit_code, stage.namespace in refused.stderr, "-A" in refused.stderr) == (2, True, True)
