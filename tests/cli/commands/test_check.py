import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from podwright.checks.catalogue import all_rules
from tests.checks.scene import died, failing, service, workload
from tests.cli.invoke import findings, podwright
from tests.rule_pages import FOLDER, pages

RISKY = [workload(lifecycle=None), service()]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".git").mkdir()
    (tmp_path / "app.yaml").write_text(yaml.dump_all(RISKY))
    return tmp_path


def rules(*args, **options):
    return [found["rule"] for found in findings(*args, **options) if found["severity"] != "note"]


def test_json_has_the_contracts_fields():
    result = json.loads(podwright("check", "-f", "app.yaml", "-n", "shop", "-o", "json").stdout)
    assert result["version"] == 1
    assert result["skipped"][0]["reason"]
    found = result["findings"][0]
    assert found.keys() >= {
        "rule",
        "severity",
        "object",
        "container",
        "summary",
        "evidence",
        "caused_by",
        "fix",
        "source",
    }
    assert (found["object"], found["container"], found["source"]["file"]) == ("Deployment/shop/web", "app", "app.yaml")
    # The working folder is a Git repository, so only the same text from elsewhere gets a command.
    piped = json.loads(podwright("check", "-", "-o", "json", input=Path("app.yaml").read_text()).stdout)["findings"][0]
    assert json.loads(shlex.split(piped["fix"]["command"])[-1]) == found["fix"]["patch"]


@pytest.mark.parametrize(("flags", "code"), [((), 1), (("--fail-on", "error"), 0), (("--fail-on", "never"), 0)])
def test_the_exit_code_follows_the_threshold(flags, code):
    assert podwright("check", "app.yaml", *flags).exit_code == code


def test_notes_fail_only_when_asked_to():
    clean = yaml.dump(workload())
    assert podwright("check", "-", input=clean).exit_code == 0
    assert podwright("check", "-", "--fail-on", "note", input=clean).exit_code == 1


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["absent.yaml"], "podwright: absent.yaml: no such file or directory\n"),
        (
            ["https://me:hunter2@files.example/a.yaml?k=hunter2"],
            "podwright: https://files.example/…: a URL is not downloaded; pipe it in: curl URL | podwright check -\n",
        ),
        (["app.yaml", "deploy/other"], "podwright: deploy/other: no such workload\n"),
        (["app.yaml", "--ignore", "no-drain"], "podwright: there is no rule no-drain; did you mean no-drain-delay?\n"),
    ],
)
def test_a_failure_is_one_message_and_exit_2(args, message):
    result = podwright("check", *args)
    assert (result.exit_code, result.stdout, result.stderr) == (2, "", message)


def test_a_broken_file_gives_exit_2_and_the_findings_of_the_rest(folder):
    (folder / "broken.yaml").write_text("a: [")
    result = podwright("check", ".")
    assert result.exit_code == 2
    assert "broken.yaml:1: not valid YAML" in result.stderr
    assert "no-drain-delay" in result.stdout


def test_a_workload_can_be_picked_by_name(folder):
    (folder / "other.yaml").write_text(yaml.dump_all([workload("other", lifecycle=None), service("other")]))
    assert {found["object"] for found in findings("-f", ".", "deploy/other")} == {"Deployment/default/other"}


def test_a_rule_is_silenced_by_flag():
    assert rules("app.yaml", "--ignore", "no-drain-delay") == []
    assert rules("app.yaml", "--ignore", "no-drain-delay:Deployment/*/w*") == []
    assert rules("app.yaml", "--ignore", "no-drain-delay:Deployment/*/api") == ["no-drain-delay"]


def test_a_rule_is_silenced_by_annotation():
    annotated = workload(lifecycle=None)
    annotated["metadata"]["annotations"] = {"podwright.io/ignore": "probe-missing, no-drain-delay"}
    result = podwright("check", "-", input=yaml.dump_all([annotated, service()]))
    assert (result.exit_code, "2 silenced" in result.stdout) == (0, True)


def test_a_rule_is_silenced_by_the_nearest_settings_file(folder, monkeypatch):
    (folder / ".podwright.yaml").write_text(
        "version: 1\nignore:\n- {rule: no-drain-delay, objects: ['*/web'], reason: x}\n"
    )
    (folder / "below").mkdir()
    monkeypatch.chdir(folder / "below")
    assert rules("../app.yaml") == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ignores: []", ":1: unknown key ignores; did you mean ignore?"),
        ("ignore:\n- crashloop", ":2: there is no rule crashloop; did you mean crash-loop?"),
        ("version: 2", ":1: this release reads version 1 only"),
        ("- x", ":1: expected one mapping"),
    ],
)
def test_a_mistake_in_the_settings_is_named(folder, text, message):
    (folder / "settings").write_text(text)
    result = podwright("check", "app.yaml", "--config", "settings")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_users_text_stays_text():
    hostile = "\x1b[2Jfatal \x1b]0;title\x07 \u202e"
    owner, pod = failing(workload(), died(log=hostile))
    pod["metadata"]["name"] = "p; rm -rf $HOME"
    dump = json.dumps([owner, pod])
    for output in ("text", "json"):
        assert not {"\x1b", "\x07", "\u202e"} & set(podwright("check", "-", "-o", output, input=dump).stdout)
    assert findings("-", input=dump)[0]["fix"]["command"] is None


def test_a_small_manifest_imports_only_what_it_needs():
    # `-X importtime` doesn't see what importlib imports, as it does the rules.
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import podwright.__main__"
    ended = subprocess.run([sys.executable, "-c", script, "check", "app.yaml"], capture_output=True, text=True)
    imported = set(ended.stdout.splitlines()[-1].split())
    assert "podwright.checks.rules.probes.probe_missing" in imported
    libraries = {
        "numpy",
        "urllib3",
        "jinja2",
        "asyncio",
        "ssl",
        "subprocess",
        "tomllib",
        "tarfile",
        "shutil",
        "difflib",
    }
    own = (
        "app.fix",
        "app.watch",
        "checks.changes.recent",
        "checks.health.availability",
        "checks.rules.admission.quota_exceeded",
        "checks.rules.containers.crash_loop",
        "checks.rules.nodes.node_not_ready",
        "checks.rules.releases.release_failed",
        "checks.rules.rollouts.rollout_deadlock",
        "checks.rules.scheduling.insufficient_resources",
        "cluster.read",
        "entrypoint.follower",
        "images.registry",
        "manifests.editing",
        "manifests.repository",
        "model.logs.sample",
        "placement.ledger",
        "report.diagnosis.document",
        "report.html",
        "simulate",
    )
    assert not {*libraries, *(f"podwright.{name}" for name in own)} & imported


def test_a_check_of_manifests_defines_no_dataclass_but_the_workload():
    """Each compiles its methods at every start, and a Struct does not."""
    script = (
        "import atexit, gc; atexit.register(lambda: gc.unfreeze() or print(*(each.__name__ for each in gc.get_objects()"
        " if isinstance(each, type) and hasattr(each, '__dataclass_fields__') and 'podwright' in each.__module__)));"
        "import podwright.__main__"
    )
    ended = subprocess.run([sys.executable, "-c", script, "check", "app.yaml"], capture_output=True, text=True)
    assert ended.stdout.splitlines()[-1] == "Workload"


def test_explain_prints_a_rules_page_and_lists_them_all():
    assert all_rules()["crash-loop"].page in podwright("explain", "crash-loop").stdout
    assert len(podwright("explain").stdout.splitlines()) == len(all_rules())


def test_the_rule_pages_are_up_to_date():
    assert {path.name: path.read_text() for path in FOLDER.iterdir()} == pages(), "run `make docs`"


def test_manifests_beside_a_snapshot_of_another_namespace_are_judged_too():
    snapshot = Path(__file__).parents[2] / "cluster" / "snapshot-v1.json"
    alone, added = findings(snapshot), findings("app.yaml", "-n", "other")
    assert "no-drain-delay" in [found["rule"] for found in added]
    both = findings(snapshot, "app.yaml", "-n", "other")
    assert {(f["object"], f["rule"]) for f in both} == {(f["object"], f["rule"]) for f in (*alone, *added)}
