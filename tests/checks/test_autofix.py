"""Which fixes are made when running pods, or other workloads, have a say."""

import json
from functools import cache
from pathlib import Path

import jsonpatch
import pytest

from podwright.checks.autofix import AutofixResult, choose_fixes, key_of
from podwright.checks.engine import check
from podwright.manifests.editing.layout import Layout
from podwright.manifests.reader import read_files
from podwright.model.decoding.decode import Decoder
from podwright.model.objects.kinds import KINDS
from podwright.model.objects.meta import Ref
from podwright.model.snapshot import Snapshot
from podwright.results.findings import Finding, Fix, Severity
from podwright.results.patches import applied
from tests.checks import scene

INCIDENTS = sorted(Path(__file__).parents[1].glob("incidents/*/*/input.yaml"))


class Trees:
    """Objects in memory."""

    def __init__(self, trees):
        self.trees = {
            Ref(t["kind"], t["metadata"].get("namespace", "default"), t["metadata"]["name"]): t for t in trees
        }

    def patched(self, target, patch):
        return Decoder().from_tree(KINDS[target.kind], applied(self.trees[target], patch))

    def refusals(self, patches):
        return {}

    def snapshot(self):
        return Snapshot((self.patched(ref, []) for ref in self.trees), now=scene.NOW)


def judge(snapshot):
    return check(snapshot).findings


def mended(store, snapshot, judge=judge):
    def wanted(finding):
        return finding.fix.safety != "manual" and not finding.caused_by

    return choose_fixes(AutofixResult(snapshot, judge(snapshot)), judge, store, wanted)


def test_a_fault_that_old_pods_still_show_is_fixed_once():
    store = Trees(scene.killed_by("startup", scene.REFUSED, startupProbe=scene.http()))
    plan = mended(store, store.snapshot())
    assert [step.finding.rule for step in plan.steps] == ["startup-budget-too-short"]
    (left,) = (finding for finding in plan.findings if finding.rule == "startup-budget-too-short")
    assert "already differ" in left.fix.summary


def test_raising_one_probes_timeout_never_lowers_anothers():
    probes = {"readinessProbe": scene.http(), "livenessProbe": scene.http(timeoutSeconds=9)}
    late = "probe failed: context deadline exceeded (Client.Timeout exceeded while awaiting headers)"
    events = [scene.event("p", "Unhealthy", f"{role} {late}", 100) for role in ("Readiness", "Liveness")]
    verdicts = scene.Verdicts(*scene.failing(scene.workload(**probes), {}, *events))
    (container,) = verdicts.patched("probe-timeout-too-short")[0]["spec"]["template"]["spec"]["containers"]
    assert container["readinessProbe"]["timeoutSeconds"] > 1
    assert container["livenessProbe"]["timeoutSeconds"] >= 9


def test_of_fixes_that_together_harm_a_bystander_only_the_one_too_many_is_dropped():
    store = Trees([scene.workload(name, replicas=1) for name in "abcd"])
    more = [{"op": "add", "path": "/spec/replicas", "value": 2}]

    def judge(snapshot):
        lone = [found.ref for found in snapshot if found.spec.replicas == 1]
        said = {"severity": Severity.WARNING, "summary": "So it is."}
        found = [Finding(rule="lone", object=ref, fix=Fix("Two.", "safe", more, target=ref), **said) for ref in lone]
        return found if lone else [Finding(rule="full", object=Ref("Deployment", "default", "other"), **said)]

    plan = mended(store, store.snapshot(), judge)
    assert [step.target.name for step in plan.steps] == ["a", "b", "c"]
    assert list(plan.refused.values()) == ["It would cause full, a warning on Deployment/default/other: So it is."]


@pytest.mark.parametrize("path", INCIDENTS, ids=lambda path: path.parent.name)
def test_an_incidents_fixes_settle_cause_nothing_new_and_can_be_spliced_into_its_text(path):
    layout = Layout(path.read_text())
    store, snapshot = Trees(tree for _, tree in layout.objects()), read_files([path]).snapshot
    judge_once = cache(judge)
    plan = mended(store, snapshot, judge_once)
    assert set(map(key_of, plan.findings)) <= set(map(key_of, judge_once(snapshot)))
    changes = {}
    for target, patch in plan.patches.items():
        old = store.trees[target]
        store.trees[target] = applied(old, patch)
        assert store.trees[target] == jsonpatch.apply_patch(json.loads(json.dumps(old)), json.loads(json.dumps(patch)))
        changes[old.node] = old, store.trees[target]
    if changes:
        assert layout.edited(changes)[0]
        assert mended(store, plan.snapshot).steps == []
