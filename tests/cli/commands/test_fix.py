"""`check --fix` and `--diff` on files."""

import codecs
import gzip
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from podwright.app import fix
from podwright.app.check import Checker
from tests.checks import scene
from tests.checks.scene import service, workload
from tests.cli.invoke import findings, podwright

WEB = """\
# The shop's front, für alle 😀
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: 'web'   # never rename
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: app
          image: "example.com/web:1.0"
          ports:
            - containerPort: 80
"""
ADDED = """\
          lifecycle:
            preStop:
              exec:
                command:
                  - sleep
                  - "5"
      terminationGracePeriodSeconds: 35
"""
SECRET = "---\napiVersion: v1\nstringData: {key: hunter2}\nkind: Secret\nmetadata: {name: db}\n"
PASSWORD = "          env:\n            - name: DB_PASSWORD\n              value: hunter2\n"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = yaml.safe_dump_all(json.loads(json.dumps(content)), sort_keys=False)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def fixes(*args, **options):
    result = podwright("check", "--fix", *args, "-o", "json", **options)
    assert result.exit_code in (0, 1), result.stderr
    return json.loads(result.stdout).get("fixes", [])


def fixed(*args):
    return [(fix["rule"], fix["target"].rpartition("/")[2]) for fix in fixes(*args) if fix["state"] == "fixed"]


def why_left(*args, rule="no-drain-delay", **options):
    (left,) = (fix for fix in fixes(*args, **options) if fix["rule"] == rule)
    assert left["state"] == "left"
    return left["reason"]


def pod_spec(path, index=0):
    return list(yaml.safe_load_all(path.read_text()))[index]["spec"]["template"]["spec"]


def undelayed(name="web", **fields):
    return [workload(name, lifecycle=None, **fields), service(name)]


FORMS = {
    "plain": lambda text: text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "no last newline": lambda text: text.removesuffix("\n").encode(),
    "BOM": lambda text: codecs.BOM_UTF8 + text.encode(),
    "PowerShell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "a byte of Windows-1252": lambda text: text.encode().replace(b"spec:\n      c", b"spec: # caf\xe9\n      c"),
    "two files joined, each with a BOM": lambda text: ("\ufeff" + text.replace("---", "\ufeff---")).encode(),
    "a BOM after ---": lambda text: text.replace("---\n", "---\n\ufeff").encode(),
    "more documents": lambda text: f"---\n# empty\n---\n{text}...\n{SECRET}".encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_fix_adds_its_lines_and_keeps_every_other_byte_and_a_second_run_changes_nothing(form):
    path = write("web.yaml", FORMS[form](WEB))
    first = podwright("check", "--fix", path)
    assert (first.exit_code, path.read_bytes()) == (0, FORMS[form](WEB + ADDED))
    assert "Fixed 1 finding in 1 file." in first.stdout
    before = path.stat()
    assert "Nothing was changed." in podwright("check", "--fix", path).stdout
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize(
    "dump",
    [
        lambda objects: json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent=4),
        lambda objects: "".join(json.dumps(found, separators=(",", ":")) for found in objects),
        lambda objects: "".join("\ufeff" + json.dumps(found, separators=(",", ":")) for found in objects),
        lambda objects: "".join(f"\ufeff{json.dumps(found, indent=2)}\n" for found in objects),
        lambda objects: yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": objects}, sort_keys=False),
    ],
)
def test_lists_and_json_come_out_as_their_writer_would_have_written_them(dump):
    objects = [*undelayed("a", env=scene.env(GREETING="😀")), *undelayed("b")]
    path = write("all.json", dump(objects))
    assert fixed(path, "--kubernetes-version", "1.30") == [("no-drain-delay", "a"), ("no-drain-delay", "b")]
    for found in objects[::2]:
        spec = found["spec"]["template"]["spec"]
        spec["containers"][0]["lifecycle"] = {"preStop": {"sleep": {"seconds": 5}}}
        spec["terminationGracePeriodSeconds"] = 35
    assert path.read_text() == dump(objects)


def test_what_is_left_is_reported_at_its_new_line():
    path = write("web.yaml", WEB + "---\n" + yaml.safe_dump(workload("other", readinessProbe=scene.http(port="nope"))))
    result = podwright("check", "--fix", path, "-o", "json")
    assert (result.exit_code, json.loads(result.stdout)["findings"]) == (1, findings(path))


def test_a_link_stays_a_link_and_the_file_keeps_its_mode():
    real = write("elsewhere/web.yaml", WEB)
    real.chmod(0o640)
    Path("link.yaml").symlink_to(real)
    assert fixed("link.yaml")
    assert Path("link.yaml").is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == (WEB + ADDED, 0o640)
    assert list(real.parent.iterdir()) == [real]


def test_a_file_that_changes_after_it_was_judged_is_left_alone(monkeypatch):
    path, judge, edited = write("web.yaml", WEB), Checker.judge, WEB.replace("name: app", "name: main")
    monkeypatch.setattr(Checker, "judge", lambda *args: (judge(*args), path.write_text(edited))[0])
    assert "changed since it was read" in why_left(path)
    assert path.read_text() == edited


def test_no_file_is_written_if_one_changes_at_the_last_moment_or_the_disk_is_full(monkeypatch, tmp_path):
    one, other, replace_all = write("a.yaml", undelayed("a")), write("web.yaml", WEB), fix.replace_all
    before = one.read_text()
    with monkeypatch.context() as patch:
        patch.setattr(fix, "replace_all", lambda texts: (other.write_text(WEB + "# mine\n"), replace_all(texts)))
        result = podwright("check", "--fix", ".")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "web.yaml: it has changed since it was read, so no file was written" in result.stderr

    def full(_, answers=iter([None, OSError(28, "No space left on device")])):  # noqa: B008
        if error := next(answers):
            raise error

    monkeypatch.setattr(os, "fsync", full)
    assert "(no space left on device); no file was written" in podwright("check", "--fix", ".").stderr
    assert (one.read_text(), other.read_text()) == (before, WEB + "# mine\n")
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("dump.yaml", WEB.replace("  name: 'web'", "  uid: abc\n  name: 'web'"), "a dump from a cluster"),
        ("web.yaml.gz", gzip.compress(WEB.encode()), "compressed"),
        ("web.yaml", WEB.replace("- name: app", "- &app\n          name: app") + "x-copy: *app\n", "anchor &app"),
    ],
)
def test_it_says_why_it_leaves_a_file_alone(name, content, reason):
    path = write(name, content)
    before = path.read_bytes()
    assert reason in why_left(path)
    assert reason in " ".join(podwright("check", "--fix", path).stdout.split())
    assert path.read_bytes() == before


def test_it_leaves_alone_standard_input_a_pipe_and_a_read_only_file():
    assert "standard input" in why_left("-", input=WEB)
    reader, writer = os.pipe()
    with os.fdopen(reader):
        with os.fdopen(writer, "w") as stream:
            stream.write(WEB)
        assert "not a regular file" in why_left(f"/dev/fd/{reader}")
    write("web.yaml", WEB).chmod(0o444)
    assert "read-only" in why_left("web.yaml")


def test_one_object_that_cannot_be_edited_does_not_hold_up_the_others_in_its_file():
    # Without `replicas`, the comment would become a line of the scalar above.
    tricky = WEB.replace("  replicas: 3\n", "  note: |\n    x\n  replicas: 3\n      # deep\n") + ADDED
    others = yaml.safe_dump_all([scene.autoscaler(), *undelayed("plain")])
    path = write("web.yaml", f"{tricky}---\n{others}")
    states = {fix["rule"]: (fix["state"], fix["reason"]) for fix in fixes(path, "--include-review")}
    assert states["no-drain-delay"] == ("fixed", None)
    assert "can't edit exactly" in states["hpa-replicas-conflict"][1]
    assert states["hpa-missing-requests"] == ("fixed", None)
    assert "  replicas: 3\n      # deep\n" in path.read_text()


def test_a_bad_file_beside_a_good_one_gives_exit_2_and_the_good_one_is_fixed():
    good, bad = write("web.yaml", WEB), write("bad.yaml", yaml.safe_dump_all(undelayed("b")) + "---\nkind: [\n")
    before = bad.read_text()
    assert podwright("check", "--fix", ".").exit_code == 2
    assert (good.read_text(), bad.read_text()) == (WEB + ADDED, before)


def test_review_fixes_wait_to_be_asked_for_and_reach_other_objects_in_other_files():
    write("web.yaml", [workload(), service()])
    budget = write("budget.yaml", "# Ask ops first.\n" + yaml.safe_dump(scene.budget(minAvailable=2)) + "  # of two\n")
    assert "--include-review" in why_left(".", rule="pdb-blocks-eviction")
    assert fixed(".", "--include-review") == [("pdb-blocks-eviction", "guard")]
    assert yaml.safe_load(budget.read_text()) == scene.budget(maxUnavailable=1)
    assert budget.read_text().count("#") == 2


def test_advice_is_taken_only_when_its_rule_is_named():
    path = write("web.yaml", [workload(readinessProbe=None), service()])
    assert fixed(path, "--include-review") == []
    assert fixed(path, "--include-review", "--fix-only", "probe-missing") == [("probe-missing", "web")]


def test_fixes_can_be_narrowed_by_rule_object_silence_and_baseline():
    slow_hook = workload("c", lifecycle=scene.hook("sleep", "40"))
    path = write("all.yaml", [*undelayed("a"), *undelayed("b"), slow_hook, *undelayed("d")])
    podwright("check", path, "deploy/d", "--write-baseline", "accepted.json")
    assert fixed(path, "--fix-only", "prestop-exceeds-grace") == [("prestop-exceeds-grace", "c")]
    assert fixed(path, "deploy/a", "--ignore", "no-drain-delay") == []
    assert fixed(path, "--fix-only", "*:deployment/*/a") == [("no-drain-delay", "a")]
    assert fixed(path, "deploy/b") == [("no-drain-delay", "b")]
    assert fixed(path, "--baseline", "accepted.json") == []
    assert fixed(path) == [("no-drain-delay", "d")]


def test_several_fixes_on_one_object_compose_even_when_one_moves_a_container():
    proxy = {"name": "db", "image": "gcr.io/cloud-sql-connectors/cloud-sql-proxy:2.14"}
    proxy["ports"] = [{"containerPort": 5432}]
    slow = {"command": ["sh", "-c", "sleep 90; exec server"], "livenessProbe": scene.http()}
    app = scene.container(lifecycle=scene.hook("sleep", "40"), env=scene.env(DB="localhost:5432"), **slow)
    path = write("web.yaml", [workload(containers=[proxy, app]), service()])
    rules = {rule for rule, _ in fixed(path, "--include-review", "--kubernetes-version", "1.30")}
    assert rules == {"liveness-kills-slow-start", "prestop-exceeds-grace", "sidecar-stops-first"}
    spec = pod_spec(path)
    assert spec["initContainers"] == [proxy | {"restartPolicy": "Always"}]
    assert spec["containers"][0]["startupProbe"]["httpGet"] == app["livenessProbe"]["httpGet"]
    assert spec["terminationGracePeriodSeconds"] == 70
    assert [found for found in findings(path) if found["severity"] != "note"] == []


def test_a_fix_that_would_cause_a_finding_is_dropped_and_explained():
    # Once the Service reaches them the pods need a delay, which no patch can put into this hook.
    wrong = service(selector={"app": "webb"})
    path = write("web.yaml", [workload(lifecycle=scene.hook("echo", "bye")), wrong])
    before = path.read_text()
    assert "would cause no-drain-delay" in why_left(path, "--include-review", rule="service-selects-nothing")
    assert path.read_text() == before


def test_a_fix_is_made_if_another_cures_what_it_brings_to_light():
    path = write("web.yaml", [workload(lifecycle=None), service(selector={"app": "webb"})])
    assert [rule for rule, _ in fixed(path, "--include-review")] == ["service-selects-nothing", "no-drain-delay"]


@pytest.mark.parametrize(
    ("image", "flags", "hook"),
    [
        ("example.com/app:1", ["--kubernetes-version", "1.30"], {"sleep": {"seconds": 5}}),
        ("nginx:1.27", ["--kubernetes-version", "v1.29.4"], {"exec": {"command": ["sleep", "5"]}}),
        ("nginx:1.27", ["old-node.yaml"], {"exec": {"command": ["sleep", "5"]}}),
        ("example.com/app:1", ["--kubernetes-version", "1.29"], None),
        (
            "example.com/app:1",
            ["--kubernetes-version", "1.29", "--include-review"],
            {"exec": {"command": ["sleep", "5"]}},
        ),
    ],
)
def test_the_delay_fits_the_version_and_needs_review_where_the_image_may_lack_sleep(image, flags, hook):
    write("old-node.yaml", [scene.node("n1", version="v1.28.3")])
    path = write("web.yaml", undelayed(image=image))
    assert "needs Kubernetes 1.30" not in podwright("check", "--fix", path, *flags).stdout
    assert pod_spec(path)["containers"][0].get("lifecycle") == (hook and {"preStop": hook})


@pytest.mark.parametrize(
    "objects",
    [
        undelayed(pod={"terminationGracePeriodSeconds": 0}),
        undelayed(replicas=1),
        [workload(lifecycle=scene.hook("sleep", "86400"))],
        [workload(lifecycle=scene.hook("sleep", "infinity"))],
        [
            workload(containers=[scene.container(lifecycle=scene.hook("echo")), {"name": "b", "image": "b:1"}]),
            service(),
        ],
    ],
)
def test_what_was_probably_meant_or_cannot_work_is_not_called_safe(objects):
    found = findings(write("web.yaml", objects))
    assert found
    assert "safe" not in [each["fix"]["safety"] for each in found if each["fix"]]


@pytest.mark.parametrize("program", [["git", "apply"], ["patch", "-p1", "--fuzz=0", "--binary"]])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("web.yaml", FORMS[form](WEB)) for form in ("plain", "CRLF", "no last newline", "a byte of Windows-1252")),
        ("a b/wéb.yaml", WEB + SECRET),
        ('q"\x1b[2J.yaml', WEB + PASSWORD + "      volumes: []\n"),
        ("last.yaml", WEB + PASSWORD),
        ("two.yaml", yaml.safe_dump_all([*undelayed("a"), *undelayed("b")])),
        ("one-line.json", codecs.BOM_UTF8 + json.dumps(undelayed()).encode()),
    ],
)
def test_the_diff_applies_to_what_fix_would_write_and_shows_no_secret(program, name, content, tmp_path):
    if not shutil.which(program[0]):
        pytest.skip(f"no {program[0]}")
    path, twin = write(name, content), write("twin/x.yaml", content)
    result = podwright("check", "--diff", path.absolute())
    assert (result.exit_code, path.read_bytes()) == (1, twin.read_bytes())
    assert "hunter2" not in result.output
    assert "\x1b" not in result.output
    alone = os.environ | {"GIT_CEILING_DIRECTORIES": str(tmp_path.parent)}
    subprocess.run(program, input=result.stdout_bytes, check=True, env=alone)
    assert fixed(twin)
    assert path.read_bytes() == twin.read_bytes()


def test_a_diff_that_cannot_avoid_a_credential_masks_it_and_says_so():
    secret = scene.thing("Secret", "db", data={"key": "aHVudGVyMg=="})
    container = {"env": scene.env(API_TOKEN="hunter2"), "args": ["--password", "hunter2", "--db=pg://a:hunter2@db"]}
    result = podwright("check", "--diff", write("all.json", json.dumps([secret, *undelayed(**container)])))
    assert "preStop" in result.stdout
    assert "hunter2" not in result.output
    assert "aHVudGVyMg" not in result.output
    assert "can't be applied, as a credential is masked in it" in result.stderr


@pytest.mark.parametrize(
    "comment", ["  value: swordfish", "- {name: DSN, value: swordfish}", "DB_LOGIN=swordfish", "was Xk29swordfish"]
)
def test_a_diff_shows_no_value_that_was_commented_out(comment):
    path = write("web.yaml", WEB.replace("containerPort: 80", f"containerPort: 80 # {comment}"))
    result = podwright("check", "--diff", path)
    assert "preStop" in result.stdout
    assert "swordfish" not in result.output


@pytest.mark.parametrize("comment", ["TODO: ask about OAuth2", "value: 8080", "secret: {}", "memory: 512Mi"])
def test_a_diff_shows_an_ordinary_comment(comment):
    path = write("web.yaml", WEB.replace("containerPort: 80", f"containerPort: 80 # {comment}"))
    assert comment in podwright("check", "--diff", path).stdout


def test_on_a_terminal_the_diff_hides_what_would_reorder_text(monkeypatch):
    path = write("web.yaml", WEB.replace("containerPort: 80", "containerPort: 80 # \u202eevil"))
    assert "\u202e" in podwright("check", "--diff", path).stdout
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)
    assert "# \\u202eevil" in podwright("check", "--diff", path).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--apply"], "--apply needs --fix"),
        (["--fix", "--apply"], "--apply is for a live cluster"),
        (["--diff", "-o", "json"], "doesn't go with -o json"),
        (["--include-review"], "need --fix or --diff"),
        (["--fix", "--fix-only", "no-drain-dely"], "no-drain-delay"),
        (["--fix", "--kubernetes-version", "new"], "expected a version such as 1.29"),
    ],
)
def test_flags_that_make_no_sense_are_refused_before_anything_is_written(flags, message):
    result = podwright("check", path := write("web.yaml", WEB), *flags)
    assert (result.exit_code, path.read_text()) == (2, WEB)
    assert message in result.stderr
