import json
from pathlib import Path

from tests.cli.invoke import podwright

STORM = Path(__file__).parents[1] / "incidents" / "recorded" / "pod-limit" / "input.json.gz"


def test_a_pinned_pod_that_awaits_its_kubelet_is_not_taken_for_one_that_awaits_the_scheduler():
    result = podwright(
        "simulate", "scale", "deploy/workers", "-n", "batch", "--replicas", 120, "-f", STORM, "-o", "json"
    )
    errors = [found["rule"] for found in json.loads(result.stdout)["findings"] if found["severity"] == "error"]
    assert errors == ["node-admission-storm"]
