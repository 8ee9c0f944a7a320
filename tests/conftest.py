import pytest

from tests.lab.fixtures import control_plane, namespace, real_cluster, real_namespace, running_lab
from tests.moves.stage import stage, stage_lab

__all__ = ["control_plane", "namespace", "real_cluster", "real_namespace", "running_lab", "stage", "stage_lab"]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "lab: starts real Kubernetes programs (added to every test that uses a lab)")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if "running_lab" in getattr(item, "fixturenames", ()):
            item.add_marker("lab")
