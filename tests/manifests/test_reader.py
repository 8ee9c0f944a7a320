import gzip
import json

import pytest
import yaml

from podwright.manifests.reader import read_files
from podwright.model.objects.config import Secret
from podwright.model.objects.controllers import Deployment
from podwright.model.objects.pods import Pod
from podwright.model.workload import workloads

MANIFEST = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          limits: {cpu: 1, memory: 1e9}
"""
OBJECT = yaml.safe_load(MANIFEST)
UNTYPED = {key: value for key, value in OBJECT.items() if key not in ("apiVersion", "kind")}
LIMITS = "/spec/template/spec/containers/0/resources/limits"


@pytest.fixture
def read(tmp_path):
    def read(content, name="input.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_files([tmp_path / name])

    return read


FORMS = {
    "bom": "\ufeff" + MANIFEST,
    "utf-16": MANIFEST.encode("utf-16"),
    "crlf": MANIFEST.replace("\n", "\r\n"),
    "gzip": gzip.compress(MANIFEST.encode()),
    "helm output": f"---\n# Source: chart/templates/a.yaml\n---\n---\n{MANIFEST}...\n",
    "unknown things": f"{MANIFEST}future: [1]\n---\napiVersion: knative.dev/v1\nkind: Service\nspec: 3\n",
    "nulls": MANIFEST + "        env:\n        args: null\n      volumes: ~\nstatus: null\n",
    "duplicate keys": MANIFEST.replace("  name: web", "  name: first\n  name: web"),
    "merge keys": "x: &base {name: web}\n" + MANIFEST.replace("  name: web", "  <<: *base"),
    "flow style": "{" + yaml.dump(OBJECT, default_flow_style=True).strip()[1:],
    "json": json.dumps(OBJECT, indent="\t"),
    "json stream": json.dumps({"apiVersion": "v1", "kind": "Other"}) + "\n" + json.dumps(OBJECT) + "\n",
    "json array": json.dumps([OBJECT]),
    "json list": json.dumps({"apiVersion": "v1", "items": [OBJECT], "kind": "List"}),
    "json typed list": json.dumps({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [UNTYPED]}),
    "yaml typed list": yaml.dump({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [UNTYPED]}),
    "nested list": yaml.dump({"apiVersion": "v1", "kind": "List", "items": [{"kind": "List", "items": [OBJECT]}]}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_object(read, form):
    reading = read(FORMS[form])
    assert reading.errors == []
    (found,) = reading.snapshot
    (expected,) = read(MANIFEST).snapshot
    assert (found.ref, found.spec) == (expected.ref, expected.spec)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: [1\nb: 2\n", ":2: not valid YAML"),
        (MANIFEST.replace("  name: web", "\tname: web"), ":4: not valid YAML: the line is indented with a tab"),
        (MANIFEST.replace("web\n", "{{ .Release.Name }}\n", 1), ":4: an unrendered template"),
        ("$ kubectl get deploy web -o yaml\n" + MANIFEST, ":1: a shell command"),
        (
            MANIFEST.replace("1e9", "1GB"),
            ":14: Deployment: spec.template.spec.containers[0].resources.limits.memory: '1GB' is not",
        ),
        (
            MANIFEST + "        env: [{name: A, value: yes}]\n",
            ":15: Deployment: spec.template.spec.containers[0].env[0].value: expected a string",
        ),
        (MANIFEST.replace("kind: Deployment\n", ""), ":1: this object has no kind"),
        (MANIFEST.replace("name: web", "labels: {}"), ":1: Deployment: metadata.name is missing"),
        (json.dumps(OBJECT, indent=1)[:-20], "not valid JSON: it is cut short"),
        (gzip.compress(MANIFEST.encode())[:-9], "damaged or cut short"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "it holds binary data"),
        ("replicaCount: 3\n", "no Kubernetes object found"),
        ("", "no Kubernetes object found"),
        ("[" * 5000, "nested"),
        ("a: " + "[" * 300 + "]" * 300, "nested more than 200"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases expand"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_bad_input_gets_one_message_with_its_place(read, content, message):
    (error,) = read(content).errors
    assert message in str(error)
    assert "input.yaml" in str(error)


def test_an_empty_list_is_an_empty_cluster(read):
    assert read('{"apiVersion": "v1", "kind": "List", "items": []}').errors == []


@pytest.mark.parametrize(
    "text", [f"a: b\n---\n{MANIFEST}", json.dumps({"kind": "List", "items": [{"kind": "X"}, OBJECT]}, indent=2)]
)
def test_a_field_is_found_on_its_line_and_a_missing_one_on_its_parents(read, text):
    (origin,) = read(text).snapshot.origins.values()
    assert "limits" in text.splitlines()[origin.line(LIMITS) - 1]
    assert origin.line(f"{LIMITS}/absent") == origin.line(LIMITS)


def test_a_folder_is_read_at_any_depth_and_one_bad_file_hides_nothing(tmp_path):
    for name, text in {
        "a/b/web.yml": MANIFEST,
        "values.yaml": "x: 1",
        "bad.yaml": "{",
        ".git/x.yaml": "{",
        "notes.txt": "{",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    reading = read_files([tmp_path])
    assert [found.name for found in reading.snapshot] == ["web"]
    assert [str(error).partition(":")[0] for error in reading.errors] == [str(tmp_path / "bad.yaml")]


def test_a_kustomize_patch_does_not_replace_its_base(read):
    reading = read(
        f"{MANIFEST}---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec: {{replicas: 5}}\n"
    )
    assert reading.snapshot.get(Deployment, "default", "web").spec.template.spec.containers
    assert "kustomize patch" in reading.skipped[0].reason


def test_old_api_versions_are_understood(read):
    cron = {
        "apiVersion": "batch/v1beta1",
        "kind": "CronJob",
        "metadata": {"name": "c"},
        "spec": {"jobTemplate": {"spec": OBJECT["spec"]}},
    }
    found = workloads(read(json.dumps([cron, OBJECT | {"apiVersion": "extensions/v1beta1"}])).snapshot)
    assert [(workload.kind, workload.spec.containers[0].name) for workload in found] == [
        ("CronJob", "app"),
        ("Deployment", "app"),
    ]


@pytest.mark.parametrize("dump", [json.dumps, yaml.dump])
def test_only_the_key_names_of_a_secret_are_kept(read, dump):
    metadata = {"name": "s", "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}}
    reading = read(
        dump({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": "hunter2"}})
    )
    secret = reading.snapshot.get(Secret, "default", "s")
    assert secret.keys == {"password"}
    assert "hunter2" not in repr(secret)


def test_replicas_share_their_containers_despite_the_random_token_volume(read):
    def pod(suffix):
        containers = [{"name": "app", "volumeMounts": [{"name": f"kube-api-access-{suffix}"}]}]
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": suffix}, "spec": {"containers": containers}}

    first, second = read(json.dumps([pod("abcde"), pod("vwxyz")])).snapshot.all(Pod)
    assert first.spec.containers is second.spec.containers


@pytest.mark.parametrize(
    ("api", "kind", "namespace"),
    [
        ("rbac.authorization.k8s.io/v1", "ClusterRole", ""),
        ("cert-manager.io/v1", "ClusterIssuer", ""),
        ("rbac.authorization.k8s.io/v1", "Role", "shop"),
        ("nvidia.example.com/v1", "ClusterPolicy", "shop"),
    ],
)
def test_a_manifest_of_a_well_known_cluster_scoped_kind_has_no_namespace(read, api, kind, namespace):
    text = yaml.dump({"apiVersion": api, "kind": kind, "metadata": {"name": "reader", "namespace": "shop"}})
    assert [found.ref for found in read(text).snapshot] == [(kind, namespace, "reader")]


SCALED = """\
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: web}
spec:
  scaleTargetRef: {name: web}
  minReplicaCount: two
"""
MISFIT = "spec.minReplicaCount: expected a whole number, found a string"


@pytest.mark.parametrize(
    "text",
    [
        SCALED,
        SCALED.replace("two", "${LEAST}"),
        SCALED.replace("{name: web}", "{name: web, uid: a}", 1),
        json.dumps(yaml.safe_load(SCALED.replace("v1alpha1", "v2"))),
    ],
    ids=["manifest", "variable", "stored", "another version"],
)
def test_an_add_on_with_a_field_of_the_wrong_type_is_kept_and_that_field_is_named(read, text):
    reading = read(text)
    (found,), (skipped,) = reading.snapshot, reading.skipped
    assert (reading.errors, skipped.object, found.target.name) == ([], found.ref, "web")
    assert MISFIT in skipped.reason
