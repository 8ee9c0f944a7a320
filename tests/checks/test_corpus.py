"""Well-kept public applications must not raise false alarms. They are not ours, so they live outside the repository."""

from pathlib import Path

import pytest

from tests.cli.invoke import findings

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"
# Each of these is real: the workload takes proxied requests and has no delay, or has one replica behind an Ingress.
ACCEPTED = {
    "GoogleCloudPlatform+microservices-demo": {("frontend", "no-drain-delay")},
    "prometheus-operator+kube-prometheus": {("prometheus-adapter", "no-drain-delay")},
    "kubernetes+examples/web/guestbook": {("frontend", "no-drain-delay"), ("redis-replica", "no-drain-delay")},
    "kubernetes+examples/databases/cassandra": set(),
    "kubernetes+examples/AI/vllm-deployment": set(),
    "kubernetes+examples/AI/model-serving-tensorflow": {
        ("tf-serving", "no-drain-delay"),
        ("tf-serving", "single-replica-outage"),
    },
    **{str(path.relative_to(CORPUS)): set() for path in CORPUS.glob("kubernetes+ingress-nginx/**/deploy.yaml")},
}


@pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not beside this checkout")
@pytest.mark.parametrize("application", ACCEPTED)
def test_an_application_has_no_error_and_only_real_warnings(application):
    trouble = [found for found in findings(CORPUS / application) if found["severity"] != "note"]
    assert {found["severity"] for found in trouble} <= {"warning"}
    assert {(found["object"].rpartition("/")[2], found["rule"]) for found in trouble} == ACCEPTED[application]
