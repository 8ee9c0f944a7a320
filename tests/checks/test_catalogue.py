"""A check of bare manifests leaves some rules out, and loses nothing by it."""

import importlib
import pkgutil

import msgspec

from podwright.checks import rules, verdicts
from podwright.checks.catalogue import all_rules, rules_for_manifests
from podwright.checks.engine import check
from podwright.checks.scope import Scope
from podwright.model.objects.autoscaling import HorizontalPodAutoscaler
from podwright.model.objects.controllers import Deployment
from podwright.model.objects.network import Service
from podwright.model.snapshot import Snapshot
from tests.checks.scene import decode, http, thing, workload
from tests.checks.test_incidents import INCIDENTS
from tests.checks.test_never_clean import items_of


def as_manifests(items):
    written = ("name", "namespace", "labels", "annotations")
    return Snapshot(
        decode(item | {"status": None, "metadata": {key: item["metadata"].get(key) for key in written}})
        for item in items
        if item["kind"] not in ("Pod", "Event", "Node", "Lease") and not item["metadata"].get("ownerReferences")
    )


def test_the_rules_that_are_left_out_say_nothing_about_any_incidents_manifests(monkeypatch):
    snapshots = [as_manifests(items_of(folder)) for folder in INCIDENTS]
    left_out = []

    def only_the_others(contents):
        left_out.append(all_rules().keys() - rules_for_manifests(contents).keys())
        return {name: all_rules()[name] for name in left_out[-1]}

    monkeypatch.setattr(verdicts, "rules_for_manifests", only_the_others)
    said = [found for snapshot in snapshots for found in verdicts.run_rules(Scope(snapshot, None).context)]
    assert len(left_out) == len(snapshots)
    assert all("crash-loop" in names for names in left_out)
    assert said == []


def test_an_autoscaler_brings_its_rules_in():
    assert "hpa-missing-requests" not in rules_for_manifests({Deployment})
    assert "hpa-missing-requests" in rules_for_manifests({Deployment, HorizontalPodAutoscaler})


def test_a_field_brings_its_rules_in_also_from_a_custom_kinds_template():
    web = workload(readinessProbe=http(port="nowhere"))
    rollout = thing("Rollout", "web", "argoproj.io/v1alpha1", spec=web["spec"])
    clones = thing("CloneSet", "web", "apps.kruise.io/v1alpha1", spec=web["spec"])
    assert "probe-wrong-port" not in rules_for_manifests({Deployment})
    for each in (web, rollout, clones):
        assert "probe-wrong-port" in {finding.rule for finding in check(Snapshot([decode(each)])).findings}


def test_a_needed_field_is_one_that_is_decoded():
    _, types = msgspec.json.schema_components([Deployment, Service], schema_hook=lambda _: {"type": "string"})
    known = {"memory", *(name for each in types.values() for name in each.get("properties", ()))}
    for package in pkgutil.iter_modules(rules.__path__, f"{rules.__name__}."):
        needs = getattr(importlib.import_module(package.name), "MANIFESTS_NEED_ONE_OF", {}).values()
        assert {each for needed in needs for each in needed if isinstance(each, str)} <= known


def test_a_status_pasted_into_a_manifest_is_judged_by_every_rule():
    refusal = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "denied"}
    spec = {"template": {"spec": {"containers": [{"name": "web", "image": "web:1"}]}}}
    web = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}
    result = check(Snapshot([decode(web | {"status": {"conditions": [refusal]}})]))
    assert "pod-creation-refused" in {finding.rule for finding in result.findings}


def test_a_subject_names_only_its_own_modules():
    for package in pkgutil.iter_modules(rules.__path__, f"{rules.__name__}."):
        subject = importlib.import_module(package.name)
        named = {*getattr(subject, "QUIET_ON_MANIFESTS", ()), *getattr(subject, "MANIFESTS_NEED_ONE_OF", ())}
        assert named <= {module.name for module in pkgutil.iter_modules(subject.__path__)}
