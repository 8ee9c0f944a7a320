"""A lab's folder and processes, which never outlive the process that made them."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path


class Processes:
    def __init__(self, anchor_prefix: Sequence[str] = ()) -> None:
        # A short path: a Unix socket's has to fit in 108 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="podwright-lab-"))
        (self.folder / "log").mkdir()
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        # The anchor leads the process group, and holds any namespace that its prefix made.
        self.anchor = subprocess.Popen(
            [*anchor_prefix, "sh", "-c", "echo; exec sleep 2147483647"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            process_group=0,
        )
        self._warden = subprocess.Popen(
            [sys.executable, "-I", Path(__file__).with_name("warden.py"), str(self.anchor.pid), self.folder],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        with self.anchor.stdout as started:
            started.readline()

    def log(self, name: str) -> Path:
        return self.folder / "log" / f"{name}.log"

    def start(self, name: str, argv: Sequence[str | Path]) -> None:
        with self.log(name).open("ab") as log:
            self._running[name] = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.folder, process_group=self.anchor.pid
            )

    def kill(self, name: str) -> None:
        process = self._running.pop(name)
        process.kill()
        process.wait()

    def require_all_running(self) -> None:
        for name, process in list(self._running.items()):
            if process.poll() is not None:
                tail = self.log(name).read_text(errors="replace")[-2000:]
                raise RuntimeError(f"the lab's {name} exited with {process.returncode}:\n{tail}")

    def close(self) -> None:
        self._warden.communicate()
        for process in (self.anchor, *self._running.values()):
            process.wait()
