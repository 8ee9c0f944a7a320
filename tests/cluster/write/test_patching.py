"""`check --fix` on a live cluster, against the real API server."""

import json

import pytest

from podwright.cluster.write.gitops_owners import revert_warnings
from tests.checks import scene
from tests.checks.scene import service, workload
from tests.cli.invoke import podwright
from tests.cluster.proxy import Handler, cut, forward, refuse

DRY_RUN, WRITE = "dryRun=All", "fieldManager=podwright"
SECRETS = {"env": scene.env(DB_PASSWORD="hunter2"), "args": ["--token", "hunter2"]}


class Live:
    def __init__(self, lab, space):
        self.lab, self.space = lab, space

    def create(self, *objects):
        self.lab.apply(objects or [workload(lifecycle=None, **SECRETS), service()], namespace=self.space)
        return self.spec()

    def request(self, method, body=None, plural="deployments", api="apps/v1", name="web"):
        return self.lab.request(method, f"/apis/{api}/namespaces/{self.space}/{plural}/{name}", body)

    def spec(self, **which):
        return self.request("GET", **which)["spec"]

    def check(self, *flags, kubeconfig=None):
        result = podwright("check", "-n", self.space, "--kubeconfig", kubeconfig or self.lab.kubeconfig, *flags)
        assert "hunter2" not in result.output
        return result

    def fixes(self, *flags, exit_code=None, **options):
        result = self.check("--fix", *flags, "-o", "json", **options)
        assert result.exit_code in ((0, 1) if exit_code is None else (exit_code,)), result.stderr
        return {fix["rule"]: fix for fix in json.loads(result.stdout).get("fixes", [])}

    def shell(self, command):
        return self.lab.run(["sh", "-c", command])


@pytest.fixture
def live(lab, space):
    return Live(lab, space)


@pytest.fixture
def proxied(proxy, kubeconfig, monkeypatch):
    monkeypatch.setattr(Handler, "do_PATCH", Handler.do_GET, raising=False)
    return kubeconfig(server=proxy.url)


def pod(spec):
    return spec["template"]["spec"]


def test_without_apply_it_only_reads_and_shows_what_it_would_do(live, proxy, proxied):
    before = live.create()
    shown = live.check("--fix", kubeconfig=proxied)
    assert shown.exit_code == 1
    assert f"would fix  Deployment/{live.space}/web" in shown.stdout
    assert "+      terminationGracePeriodSeconds: 35\n" in live.check("--diff", kubeconfig=proxied).stdout
    assert (live.spec(), proxy.requests(WRITE)) == (before, [])


def test_apply_tries_first_keeps_credentials_changes_nothing_twice_and_can_be_undone(live, proxy, proxied):
    before = live.create()
    fix = live.fixes("--apply", kubeconfig=proxied)["no-drain-delay"]
    assert [DRY_RUN in seen.path for seen in proxy.requests(WRITE)] == [True, False]
    after = live.request("GET")
    hooked = pod(before)["containers"][0] | {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}
    assert pod(after["spec"]) == pod(before) | {"containers": [hooked], "terminationGracePeriodSeconds": 35}
    assert hooked["env"] == SECRETS["env"]

    assert "Nothing was changed." in live.check("--fix", "--apply").stdout
    assert live.request("GET") == after
    assert live.shell(fix["undo"]).returncode == 0
    assert live.spec() == before


def test_one_command_undoes_several_fixes_and_each_object_has_its_own(live):
    slow = {"command": ["sh", "-c", "sleep 90; exec server"], "livenessProbe": scene.http()}
    app = scene.container(lifecycle=scene.hook("sleep", "40"), **slow)
    sidecar = {"name": "db", "image": "cloud-sql-proxy:2", "args": ["it's $(HOME) `id`"]}
    before = live.create(workload(containers=[app, sidecar]), service(), scene.budget(minAvailable=2))
    budget = {"plural": "poddisruptionbudgets", "api": "policy/v1", "name": "guard"}
    text = live.check("--fix", "--apply", "--include-review").stdout
    assert "Fixed 4 findings in 2 objects." in text
    assert pod(live.spec())["initContainers"][0]["name"] == "db"
    assert live.spec(**budget)["maxUnavailable"] == 1
    for command in (line.removeprefix("  Undo  ") for line in text.splitlines() if line.startswith("  Undo  ")):
        assert live.shell(command).returncode == 0
    assert (live.spec(), live.spec(**budget)) == (before, scene.budget(minAvailable=2)["spec"])


def test_the_undo_fails_rather_than_change_another_container(live):
    live.create()
    undo = live.fixes("--apply")["no-drain-delay"]["undo"]
    newcomer = scene.container("first", ports=None)
    after = live.request("PATCH", [{"op": "add", "path": "/spec/template/spec/containers/0", "value": newcomer}])
    assert live.shell(undo).returncode != 0
    assert live.spec() == after["spec"]


@pytest.mark.parametrize("moment", ["/deployments/web", DRY_RUN, "the write"])
@pytest.mark.parametrize("change", ["spec", "status"])
def test_a_new_spec_stops_the_patch_and_a_new_status_does_not(live, proxy, proxied, moment, change):
    live.create()

    def interfere(handler):
        if change == "spec":
            live.request("PATCH", {"spec": {"replicas": 7}})
        else:
            live.request("PATCH", {"status": {"observedGeneration": 1}}, name="web/status")
        forward(handler)

    proxy.inject(*((WRITE, forward) if moment == "the write" else (moment,)), interfere)
    fix = live.fixes("--apply", exit_code=2 if change == "spec" else 0, kubeconfig=proxied)["no-drain-delay"]
    patched = "lifecycle" in pod(live.spec())["containers"][0]
    assert (fix["state"], patched) == (("left", False) if change == "spec" else ("fixed", True))
    assert patched or "Someone else has changed it" in fix["reason"]


def test_a_write_whose_answer_is_lost_is_made_once_and_reported(live, proxy, proxied):
    live.create()
    proxy.inject(WRITE, forward, cut)
    assert live.fixes("--apply", kubeconfig=proxied)["no-drain-delay"]["state"] == "fixed"
    assert (live.request("GET")["metadata"]["generation"], len(proxy.requests(WRITE))) == (2, 2)


def test_a_write_that_cannot_be_confirmed_still_comes_with_its_undo(live, proxy, proxied):
    before = live.create()
    proxy.inject("/deployments/web", forward, forward, cut, refuse(403))
    fix = live.fixes("--apply", exit_code=2, kubeconfig=proxied)["no-drain-delay"]
    assert (fix["state"], "may have been made" in fix["warnings"][0]) == ("left", True)
    assert live.shell(fix["undo"]).returncode == 0
    assert live.spec() == before


def test_a_refused_dry_run_ends_with_exit_2_and_no_write_and_quotes_no_credential(live, proxy, proxied):
    before = live.create()
    proxy.inject(DRY_RUN, refuse(422, 'policy says no to [{"name":"DB_PASSWORD","value":"hunter2"}]'))
    fix = live.fixes("--apply", exit_code=2, kubeconfig=proxied)["no-drain-delay"]
    assert "refused the dry run: policy says no" in fix["reason"]
    assert (live.spec(), len(proxy.requests(WRITE))) == (before, 1)


def test_an_account_that_may_only_read_can_look_and_is_told_why_it_cannot_apply(live):
    live.create()
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    reader = live.lab.kubeconfig_for("reader", live.space, rules=rules)
    assert live.fixes(kubeconfig=reader)["no-drain-delay"]["state"] == "planned"
    assert "cannot patch" in live.fixes("--apply", exit_code=2, kubeconfig=reader)["no-drain-delay"]["reason"]


def test_no_patch_is_made_from_masked_text_and_no_undo_shows_a_credential(live):
    header = {"httpGet": {"port": 8080, "httpHeaders": [{"name": "Authorization", "value": "hunter2"}]}}
    fields = {"command": ["sh", "-c", "server --password hunter2; echo"], "livenessProbe": header}
    probes = {"startupProbe": scene.run("echo", "--token", "hunter2")}
    before = live.create(workload(**fields, **probes), service())
    fixes = live.fixes("--apply", "--include-review")
    assert fixes["pid1-swallows-signal"]["state"] == "left"
    assert "would have to show a credential" in fixes["startup-liveness-mismatch"]["reason"]
    assert live.spec() == before


def test_it_warns_of_helm_and_of_a_rollout_with_an_outage_and_leaves_an_operators_workload(live):
    charted = workload(lifecycle=None, spec={"strategy": {"type": "Recreate"}})
    charted["metadata"]["annotations"] = {"meta.helm.sh/release-name": "shop\x1b[2J"}
    owned = workload("owned", lifecycle=None)
    owner = {"apiVersion": "example.com/v1", "kind": "Shop", "name": "s", "uid": "1", "controller": True}
    owned["metadata"]["ownerReferences"] = [owner]
    live.create(charted, service(), owned, service("owned"))
    text = live.check("--fix", "--apply").stdout
    assert "Helm manages it (release shop\\x1b[2J)" in text
    assert "stops every pod before a new one starts" in text
    assert "lifecycle" not in pod(live.spec(name="owned"))["containers"][0]


HELM = {"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "shop"}


@pytest.mark.parametrize(
    ("metadata", "who"),
    [
        ({"labels": HELM}, ["Helm"]),
        ({"labels": HELM, "annotations": {"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:a/b"}}, ["Argo"]),
        ({"managedFields": [{"manager": "argocd-controller"}]}, ["Argo"]),
        ({"labels": HELM | {"helm.toolkit.fluxcd.io/name": "shop"}}, ["Flux"]),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}, ["Flux"]),
        ({"ownerReferences": [{"kind": "Prometheus", "name": "k8s"}]}, ["Prometheus"]),
        ({"labels": {"app.kubernetes.io/instance": "shop"}}, []),
    ],
)
def test_whoever_would_revert_a_patch_is_named(metadata, who):
    assert [warning.split()[0] for warning in revert_warnings(metadata)] == who
