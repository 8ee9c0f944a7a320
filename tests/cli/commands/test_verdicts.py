"""What `check` says of a whole input, in each format, and what it can be asked for."""

import json
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.checks.rules.traffic.objects import inside
from tests.checks.scene import died, failing, stored, thing, workload
from tests.checks.test_links import NO_DB, caller, dead, stranded
from tests.cli.invoke import podwright

FORMATS = ("text", "json", "markdown", "html", "sarif", "github")
RELEASE = thing("HelmRelease", "shop", "helm.toolkit.fluxcd.io/v2", spec={"chart": {"spec": {"chart": "shop"}}})
HASTY = workload("hasty", lifecycle=None)


def check(objects, *args):
    return podwright("check", "-", *args, input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def named(objects, *args):
    found = json.loads(check(objects, "-o", "json", *args).stdout)["findings"]
    return list(dict.fromkeys(f["object"].rpartition("/")[2] for f in found if f["severity"] != "note"))


@pytest.fixture
def outage():
    service = thing("Service", "hasty", spec={"selector": {"app": "hasty"}, "ports": [{"port": 8080}]})
    return [*caller("api", "dial tcp db:5432: refused"), *caller("web", "GET http://api/: 503"), *NO_DB, HASTY, service]


@pytest.mark.parametrize("form", FORMATS)
def test_a_remote_chart_alone_is_incomplete_in_every_format(form):
    result = check([RELEASE], "-o", form)
    assert result.exit_code == 2
    assert "incomplete" in result.stdout.lower()
    assert "HelmRelease/default/shop" in result.stdout
    assert "No errors" not in result.stdout


def test_it_is_only_skipped_beside_a_workload_and_a_file_with_nothing_to_run_passes():
    assert json.loads(check([RELEASE, workload()], "-o", "json").stdout)["summary"]["verdict"] == "clean"
    assert check([thing("ConfigMap", "settings")]).exit_code == 0


def test_a_dump_without_the_namespace_that_was_asked_for_is_incomplete():
    result = check([stored(workload()) | {"metadata": {"name": "web", "namespace": "shop", "uid": "1"}}], "-n", "shpo")
    assert (result.exit_code, "nothing of namespace shpo" in result.stdout) == (2, True)


def test_a_namespace_narrows_a_dump_but_keeps_causes_elsewhere_and_all_manifests():
    shop = [inside("shop", each) for each in caller("api", "dial tcp db.data.svc:5432: connection refused")]
    manifest = workload("new", lifecycle={"preStop": {"exec": {"command": ["sleep", "90"]}}})
    data = [inside("data", each) for each in (*NO_DB, *failing(workload("other"), died()))]
    objects = [*shop, *data, inside("third", manifest)]
    assert sorted(named(objects, "-n", "shop")) == ["api", "db", "new"]
    assert sorted(named(objects, "-n", "shop", "-A")) == sorted(named(objects)) == ["api", "db", "new", "other"]


@pytest.mark.parametrize(
    "beside",
    [stored(thing("Namespace", "shop")), inside("third", workload("new")), inside("shop", thing("Event", "e"))],
)
def test_a_namespace_of_which_nothing_was_dumped_is_not_called_clean(beside):
    result = check([*(inside("data", each) for each in failing(workload(), died())), beside], "-n", "shop")
    assert (result.exit_code, "nothing of namespace shop" in result.stdout) == (2, True)


def test_a_snapshot_of_one_namespace_does_not_answer_for_another():
    result = podwright("check", "-n", "kube-system", Path(__file__).parents[3] / "examples/outage/shop.json.gz")
    assert (result.exit_code, "of namespace shop, not of kube-system" in result.stdout) == (2, True)


def test_during_an_outage_the_incident_comes_first_and_other_warnings_are_counted(outage):
    lines = check(outage).stdout.splitlines()
    assert lines[0].endswith("2 of 4 workloads are down, for 1 cause.")
    assert next(line for line in lines if line.startswith(("error", "warning"))).split()[1] == "StatefulSet/default/db"
    assert "  So    Deployment/default/api  0 of 1 Ready" in lines
    assert "          Deployment/default/web  0 of 1 Ready" in lines
    assert not any(line.startswith("warning") for line in lines)
    assert any("nothing to do with this outage" in line for line in lines)
    assert "warning  Deployment/default/hasty" in check(outage, "--severity", "warning").stdout


def test_severity_filters_what_is_shown_and_not_the_verdict(outage):
    result = check(outage[-2:], "--severity", "error", "-o", "json")
    report = json.loads(result.stdout)
    assert (report["findings"], report["summary"]["verdict"], result.exit_code) == ([], "trouble", 1)


def test_any_object_can_be_named_or_selected_and_its_causes_are_kept(outage):
    certificate = stored(
        thing("Certificate", "tls", "cert-manager.io/v1"), conditions=[{"type": "Ready", "status": "False"}]
    )
    far = workload("far", replicas=1)
    scene = [*outage, certificate, stored(far), stranded(far, "far-0"), dead("n2")]
    assert named(scene, "svc/api") == named(scene, "-l", "app in (api)") == ["db", "api"]
    assert named(scene, "node/n2") == ["n2", "far"]
    assert named(scene, "certificates.cert-manager.io/tls") == named(scene, "certificate/tls") == ["tls"]
    for args in (["node/n9"], ["-l", "app=none"], ["-l", "app in"]):
        assert check(scene, *args).exit_code == 2


def test_markdown_holds_users_text_as_text():
    said = "error: <img src=x> **now** [a](b) @here https://example.com `x` ``` #12"
    tokens = MarkdownIt().parse(check(failing(workload(), died(log=said)), "-o", "markdown").stdout)
    parts = [child for token in tokens for child in token.children or ()]
    assert not {"html_inline", "link_open", "image"} & {part.type for part in parts}
    assert said in "".join(part.content for part in parts)
    assert not any("@here" in part.content for part in parts if part.type == "text")
    assert [token.content.split()[0] for token in tokens if token.type == "fence"] == ["kubectl"]


def test_the_page_draws_each_cause_with_what_it_took_down(outage):
    page = check(outage, "-o", "html").stdout
    drawn = page[page.index('id="incidents"') : page.index('id="findings"')]
    assert drawn.index("default/db") < drawn.index("default/api") < drawn.index("default/web")
    assert drawn.count("<rect") >= 2


def test_a_baseline_of_the_first_release_still_accepts_a_workload_that_is_down(tmp_path):
    down, path = failing(workload(), {}), Path(tmp_path / "baseline.json")
    accepted = [{"object": "Deployment/default/web", "rule": "pod-not-ready", "severity": "error"}]
    path.write_text(json.dumps({"version": 1, "accepted": accepted}))
    assert (check(down).exit_code, check(down, "--baseline", path).exit_code) == (1, 0)


def test_a_manifest_in_git_gets_its_patch_but_no_command_to_patch_the_cluster(outage, tmp_path):
    def fix():
        found = json.loads(podwright("check", tmp_path / "web.json", "-o", "json").stdout)["findings"]
        return next(finding["fix"] for finding in found if finding["rule"] == "no-drain-delay")

    (tmp_path / "web.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": outage[-2:]}))
    assert "kubectl" in fix()["command"]
    (tmp_path / ".git").mkdir()
    assert (fix()["command"], bool(fix()["patch"])) == (None, True)
