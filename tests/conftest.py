import atexit
import gc
import signal
from collections.abc import Generator

import pytest

from podwright.checks import verdicts
from tests.lab.fixtures import control_plane, namespace, real_cluster, real_namespace, running_lab
from tests.moves.stage import stage, stage_lab
from tests.repository.install import install

__all__ = [
    "control_plane",
    "install",
    "namespace",
    "real_cluster",
    "real_namespace",
    "running_lab",
    "stage",
    "stage_lab",
]

# The longest labs. Begun first, they overlap with the others, and no worker is left alone with one at the end.
_FIRST = (
    *("tests/moves/test_replacement_first", "tests/drill/test_on_real", "tests/checks/test_outages_on_lab"),
    *("tests/moves/test_on_nodes", "tests/moves/test_slow_proxy", "tests/daemon/descheduler/test_descheduler"),
    *("tests/simulate/test_on_lab", "tests/checks/test_on_lab", "tests/cluster/test_bad_day", "tests/daemon/"),
    *("tests/moves/", "tests/tryout/", "tests/images/test_against_try", "tests/deploy/"),
    *("tests/cli/commands/test_watch_on_nodes", "tests/simulate/", "tests/placement/"),
    *("tests/checks/rules/nodes/", "tests/rebalance/", "tests/test_action", "tests/report/"),
    *("tests/images/", "tests/checks/test_", "tests/manifests/parsing/", "tests/app/repository/", "tests/manifests/"),
)


def pytest_configure(config: pytest.Config) -> None:
    gc.set_threshold(200_000, 50)  # The default rescans thousands of collected tests again and again.
    atexit.register(gc.freeze)  # Or else Python would take them apart one by one.
    if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:  # Under nohup. A child would inherit that, but no handler.
        signal.signal(signal.SIGHUP, lambda *_: None)
    config.addinivalue_line("markers", "lab: starts real Kubernetes programs (added to every test that uses a lab)")
    config.addinivalue_line("markers", "slow: takes minutes on a lab, so only `make test-slow` runs it")
    config.addinivalue_line("markers", "rules_may_raise: a rule's exception becomes a skip, as it does for users")


def pytest_collection_finish() -> None:
    gc.freeze()  # The modules and the tests live to the end, so a full collection need not visit them.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    """The engine turns a rule's exception into a skip, which would hide it from most tests."""

    def fail(error: Exception) -> None:
        raise error

    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("rules_may_raise"):
            patch.setattr(verdicts, "skip_for", fail)
        return (yield)


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if "running_lab" in getattr(item, "fixturenames", ()):
            item.add_marker("lab")
    items.sort(key=lambda item: next((n for n, path in enumerate(_FIRST) if item.nodeid.startswith(path)), len(_FIRST)))
