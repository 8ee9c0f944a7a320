"""The first release, taken from the Git history. It is compiled as today's is, and uses the same libraries."""

import compileall
import contextlib
import subprocess
import tempfile

COMMIT = "79f43ec"


@contextlib.contextmanager
def first_release():
    """The environment in which `python -m podwright` runs it. None where the checkout lacks that commit."""
    archive = subprocess.run(["git", "archive", COMMIT, "src"], capture_output=True)
    if archive.returncode:
        print(f"Commit {COMMIT} is not in this checkout, so nothing is compared with it.")
        yield None
        return
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        compileall.compile_dir(folder, quiet=1)
        yield {"PYTHONPATH": f"{folder}/src"}
