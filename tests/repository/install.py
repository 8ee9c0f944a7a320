"""A repository of the test's own, with only the tools that it names on PATH."""

import shutil
import subprocess

import pytest

from tests.lab.fixtures import tool
from tests.manifests.samples import write

_OF_THE_SYSTEM = {name: shutil.which(name) for name in ("git", "bash")}
GIT = _OF_THE_SYSTEM["git"]


@pytest.fixture
def install(tmp_path, tmp_path_factory, monkeypatch):
    programs = tmp_path_factory.mktemp("bin")
    (tmp_path / ".git").mkdir()
    # A quarter of a short run of helm or kustomize would go to collecting garbage.
    monkeypatch.setenv("GOGC", "off")
    monkeypatch.setenv("GOMEMLIMIT", "256MiB")

    def install(files, *names):
        for name in names:
            (programs / name).symlink_to(_OF_THE_SYSTEM.get(name) or tool(name))
        monkeypatch.setenv("PATH", str(programs))
        monkeypatch.setenv("XDG_CACHE_HOME", str(programs / "cache"))
        monkeypatch.chdir(tmp_path)
        write(tmp_path, files)
        return programs

    return install


def commit(folder="."):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for words in (("init", "-q", "-b", "main"), ("add", "-A"), (*identity, "commit", "-qm", "A change")):
        subprocess.run([GIT, "-C", folder, *words], check=True, capture_output=True)
