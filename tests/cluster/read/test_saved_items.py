"""A snapshot and a report hold no free text of a spec, and a snapshot gives the causes that its source gives."""

import json
import string
from random import Random

import msgspec
import pytest

from podwright.cluster.read.masking import trim_object
from podwright.cluster.read.saved_items import masked_items
from podwright.manifests.reader import read_files
from podwright.model.objects.meta import LAST_APPLIED
from podwright.model.saved import FORMAT_LABEL, SavedLog, SnapshotHeader
from tests.checks.scene import service, workload
from tests.checks.test_incidents import INCIDENTS, checked, input_of
from tests.cli.invoke import findings, podwright
from tests.incidents.items import items_in

ALPHABETS = [string.ascii_letters + string.digits, "0123456789abcdef", string.ascii_lowercase + string.digits]


def write_list(path, items):
    path.write_text(msgspec.json.format(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}), indent=1))
    return path


def saved(source, target):
    """What `snapshot` would write, were the file a cluster."""
    items, snapshot = items_in(source), read_files([source]).snapshot
    headers = [item for item in items if FORMAT_LABEL in item["metadata"].get("labels", {})]
    items = [item for item in items if item not in headers]
    for item in items:
        trim_object(item, keep_data=item["metadata"]["name"].startswith("kube-proxy"))
    texts, logs = masked_items(snapshot, [json.dumps(item).encode() for item in items])
    for header in headers:
        fields = json.loads(header["data"]["snapshot.json"])
        fields["logs"] = json.loads(SnapshotHeader(logs=logs).as_item()["data"]["snapshot.json"]).get("logs", [])
        header["data"]["snapshot.json"] = json.dumps(fields)
    return write_list(target, [*headers, *map(json.loads, texts)])


def causes(result):
    assert result.exit_code in (0, 1), result.stderr
    keys = ("rule", "severity", "object", "container", "caused_by")
    return [[found[key] for key in keys] for found in json.loads(result.stdout)["findings"]]


@pytest.mark.parametrize("folder", INCIDENTS, ids=lambda folder: folder.name)
def test_a_snapshot_gives_the_causes_that_the_dump_gives(folder, tmp_path):
    snapshot = saved(input_of(folder), tmp_path / "saved.json")
    assert causes(podwright("check", snapshot, "-o", "json")) == causes(checked(folder))


class Planter:
    """Gives a new random string each time that it is formatted."""

    def __init__(self, seed):
        self.random, self.planted = Random(seed), []

    def __format__(self, _):
        alphabet = self.random.choice(ALPHABETS)
        self.planted.append("".join(self.random.choices(alphabet, k=self.random.randint(20, 40))))
        return self.planted[-1]

    def found_in(self, text):
        """Even a part counts, as when a long line is cut."""
        return [secret for secret in self.planted if secret[:10] in text or secret[-10:] in text]


def leaky_cluster(x):
    def command():
        words = [f"{x}", f"--{x}", f"-p{x}", f"--any={x}", f"A={x}", f"/srv/{x}", f"X-Api-Key: {x}", f"{x} {x}"]
        words += [f"https://{x}:{x}@db/{x}?a={x}#{x}", "--host", "--db-pass", "-H", "--port", json.dumps({"a": f"{x}"})]
        x.random.shuffle(words)
        script = f"A={x} app " + " ".join(f"'{word}'" for word in words) + f" >{x} # {x}\ncat <<E\n{x}\nE\n{x}; echo"
        return x.random.choice([["app", *words], words, ["sh", "-c", script], [script]])

    def handler():
        request = {"port": 8080, "path": f"/{x}?k={x}", "httpHeaders": [{"name": "X-Any", "value": f"{x}"}]}
        return x.random.choice([{"exec": {"command": command()}}, {"httpGet": request}])

    def annotations():
        keys = ["note", "kubernetes.io/change-cause", "nginx.ingress.kubernetes.io/any", "proxy.istio.io/config"]
        return dict.fromkeys(keys, f"{x}") | {LAST_APPLIED: json.dumps({"spec": {"replicas": 1, "any": f"{x}"}})}

    values = [
        f"{x}",
        f"u:{x}@tcp(db:3306)/{x}",
        f"Server=db;Pwd={x}",
        f"-Xmx1g -Da={x}",
        f"{x},{x}",
        f"a: {x}\nb:\n {x}",
    ]
    names = ["ANY", "SECRET_KEY_BASE", "DB_HOST", "PORT", "JAVA_OPTS", "CONFIG_FILE", "SHUTDOWN_TIMEOUT", "TOKEN_URL"]
    fields = {
        "command": command(),
        "args": command(),
        "env": [{"name": name, "value": value} for name, value in zip(x.random.sample(names, 6), values, strict=True)],
        "workingDir": f"/{x}",
        "volumeMounts": [{"name": "v", "mountPath": f"/{x}", "subPath": f"{x}"}],
        "lifecycle": {"preStop": handler(), "postStart": handler()},
        **{f"{role}Probe": handler() for role in ("startup", "liveness", "readiness")},
    }
    owner = workload(**fields)
    owner["metadata"] |= {"namespace": "shop", "annotations": annotations()}
    template = owner["spec"]["template"]
    template["metadata"]["annotations"] = annotations()
    container = template["spec"]["containers"][0]
    echo = f"error: {json.dumps(fields['env'])} {' '.join(fields['command'])} {json.dumps(fields['lifecycle'])}"
    ended = {"terminated": {"exitCode": 1, "reason": "Error", "message": echo}}
    status = {"name": container["name"], "restartCount": 9, "lastState": ended}
    status["state"] = {"waiting": {"reason": "CrashLoopBackOff", "message": echo}}
    pod = {"apiVersion": "v1", "kind": "Pod", "spec": template["spec"] | {"nodeName": "n"}}
    pod["metadata"] = template["metadata"] | {"name": "p", "namespace": "shop", "uid": "1"}
    pod["status"] = {"phase": "Running", "message": echo, "containerStatuses": [status]}
    subject = {"kind": "Pod", "namespace": "shop", "name": "p", "fieldPath": f"spec.containers{{{container['name']}}}"}
    events = [
        {"apiVersion": "v1", "kind": "Event", "metadata": {"name": reason.lower(), "namespace": "shop"}}
        | {"type": "Warning", "reason": reason, "message": echo, "involvedObject": subject}
        for reason in ("FailedPreStopHook", "FailedPostStartHook", "Unhealthy")
    ]
    header = SnapshotHeader(logs=(SavedLog("shop", "p", container["name"], echo),)).as_item()
    front = service()
    front["metadata"] |= {"namespace": "shop", "annotations": annotations()}
    return [header, owner, front, pod, *events]


@pytest.mark.parametrize("seed", range(25))
def test_random_strings_in_every_free_text_field_reach_no_snapshot(seed, tmp_path):
    x = Planter(seed)
    items = leaky_cluster(x)
    spec = items[3]["spec"]
    spec["ephemeralContainers"] = [{"name": "debug", "command": ["app", f"{x}"], "terminationMessagePath": f"/{x}"}]
    spec["initContainers"] = [
        {"name": "init", "args": [f"{x}"], "readinessProbe": {"grpc": {"port": 1, "service": f"{x}"}}}
    ]
    spec["volumes"] = [
        {"name": "a", "csi": {"driver": "d", "volumeAttributes": {"any": f"{x}"}}},
        {"name": "b", "flexVolume": {"driver": "d", "options": {"any": f"{x}"}}},
        {"name": "c", "gitRepo": {"repository": f"https://{x}@git/r", "revision": f"{x}", "directory": f"{x}"}},
        {"name": "d", "hostPath": {"path": f"/{x}"}},
    ]
    spec["dnsConfig"] = {"options": [{"name": "any", "value": f"{x}"}]}
    spec["securityContext"] = {
        "sysctls": [{"name": "a", "value": f"{x}"}],
        "windowsOptions": {"gmsaCredentialSpec": f"{x}"},
    }
    custom = {"values": {"any": [f"{x}"], "auth": {"name": f"{x}"}}, "workers": [{"pod": items[1]["spec"]["template"]}]}
    items.append(
        {"apiVersion": "example.com/v1", "kind": "Any", "metadata": {"name": "a", "namespace": "shop"}, "spec": custom}
    )
    source = write_list(tmp_path / "dump.json", items)
    assert len(x.found_in(source.read_text())) > 80
    assert x.found_in(saved(source, tmp_path / "saved.json").read_text()) == []


@pytest.mark.parametrize("seed", range(8))
def test_random_strings_in_every_free_text_field_reach_no_report(seed, tmp_path):
    x = Planter(seed)
    items = leaky_cluster(x)
    dump, manifest = write_list(tmp_path / "dump.json", items), write_list(tmp_path / "web.json", items[1:3])
    assert any("error: " in json.dumps(found["evidence"]) for found in findings(dump))
    for output in ("text", "json", "html", "sarif", "github"):
        result = podwright("check", dump, "--notes", "--chains", "-o", output)
        assert (result.exit_code, x.found_in(result.output)) == (1, []), output
    for options in (["--diff"], ["--fix", "-o", "json"]):
        assert x.found_in(podwright("check", manifest, "--include-review", *options).output) == []
    assert "redacted" not in manifest.read_text()


def saved_values(tmp_path, variables, log=""):
    web = workload(env=[{"name": name, "value": value} for name, value in variables.items()])
    web["metadata"]["namespace"] = "shop"
    header = SnapshotHeader(logs=(SavedLog("shop", "p", "c", log),)).as_item()
    target = saved(write_list(tmp_path / "dump.json", [header, web, service("carts")]), tmp_path / "saved.json")
    env = items_in(target)[1]["spec"]["template"]["spec"]["containers"][0]["env"]
    return [variable["value"] for variable in env], *read_files([target]).snapshot.logs.values()


def test_equal_values_get_equal_masks_in_one_snapshot_and_others_in_the_next(tmp_path):
    variables = {"A_PASSWORD": "swordfish", "B": "swordfish", "C_PASSWORD": "marlin", "URL": "pg://u:swordfish@db"}
    (a, b, c, url), log = saved_values(tmp_path, variables, "bad login: swordfish")
    assert a == b != c
    assert url.endswith(f":{a}@db")
    assert log == f"bad login: {a}"
    assert saved_values(tmp_path, variables)[0][0] != a


def test_a_services_name_is_kept_even_misspelt_and_a_log_keeps_its_ordinary_words(tmp_path):
    variables = {
        "ANY": "carts",
        "MISSPELT": "catrs.shop",
        "DB_PASSWORD": "password",
        "SESSION_STORE": "filesystem",
        "WHEN": "refused",
    }
    written = "java.lang.OutOfMemoryError; password authentication failed; filesystem full; cart:80 refused"
    values, log = saved_values(tmp_path, variables, written)
    assert [value.startswith("[redacted]") for value in values] == [False, False, True, True, True]
    assert log == written


def test_a_patch_that_would_repeat_a_masked_word_is_not_printed_but_is_made_in_the_file(tmp_path):
    script = "migrate swordfish; gunicorn app:app; "
    path = write_list(tmp_path / "web.json", [workload(command=["sh", "-c", script]), service()])
    (found,) = (found for found in findings(path) if found["rule"] == "pid1-swallows-signal")
    assert (found["fix"]["patch"], found["fix"]["command"]) == (None, None)
    result = podwright("check", path, "--fix", "--include-review", "-o", "json")
    assert "swordfish" not in result.output
    assert "migrate swordfish; exec gunicorn" in path.read_text()


def test_no_fix_from_a_snapshot_writes_a_mask(tmp_path):
    script = "migrate swordfish; gunicorn app:app; "
    source = write_list(tmp_path / "web.json", [workload(command=["sh", "-c", script]), service()])
    fixes = {found["rule"]: found["fix"] for found in findings(saved(source, tmp_path / "saved.json"))}
    assert (fixes["pid1-swallows-signal"]["safety"], fixes["pid1-swallows-signal"]["patch"]) == ("manual", None)
