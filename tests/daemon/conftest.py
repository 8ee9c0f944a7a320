import pytest

from tests.daemon.running import launcher


@pytest.fixture
def descheduler(stage, tmp_path):
    """Starts one on the stage, as the administrator unless `rights` are given."""
    with launcher(tmp_path) as launch:

        def start(policy, *flags, rights=None):
            kubeconfig = stage.account(rights) if rights else str(stage.lab.kubeconfig)
            return launch("--kubeconfig", kubeconfig, "--policy-config-file", str(policy), *flags)

        yield start


@pytest.fixture
def tainted(stage):
    """Two pods of web on the tainted node a, and an empty node b."""
    stage.nodes("a")
    stage.deploy("web", 2)
    stage.taint("a")
    stage.nodes("b")
