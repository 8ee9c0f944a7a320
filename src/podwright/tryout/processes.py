"""The container's processes and their open ports, from /proc. Where there is no /proc, there are none."""

import contextlib
import ipaddress
import signal
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from podwright.entrypoint.servers import server_run_by
from podwright.entrypoint.shell import SHELLS
from podwright.entrypoint.wrappers import CHORES

_PROC = Path("/proc")
_LISTEN = "0A"
_PF_EXITING = 0x4


class ListeningSocket(NamedTuple):
    port: int
    loopback: bool


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    name: str
    threads: tuple[int, ...]
    listeners: frozenset[ListeningSocket]
    caught: int
    """A mask of the signals for which it has a handler."""
    collects_signals: bool
    """It may take them with sigwait or a signalfd, which needs no handler and which a tracer doesn't see."""

    def handles(self, number: int) -> bool:
        return _has(self.caught, number)


def processes_below(ancestor: int) -> list[Process]:
    """Parents come before their children."""
    children = defaultdict(list)
    for folder in _PROC.glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            state, parent = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                children[int(parent)].append(int(folder.name))
    sockets, found = dict(_listening_sockets()), []
    queue = [(ancestor, child) for child in sorted(children[ancestor])]
    for above, pid in queue:
        queue += [(pid, child) for child in sorted(children[pid])]
        with contextlib.suppress(OSError):
            found.append(_read(pid, above, sockets))
    return found


def is_ending(pid: int) -> bool:
    """True from the moment it exits. For PID 1 that is before the others in its namespace are killed."""
    try:
        return bool(int((_PROC / f"{pid}/stat").read_bytes().rpartition(b")")[2].split()[6]) & _PF_EXITING)
    except (OSError, IndexError):
        return _PROC.is_dir()


def servers_among(processes: Sequence[Process], main: int) -> list[Process]:
    """Those that do the container's work, without their workers: what listens, or else what the wrappers run."""
    below = {main}
    for process in processes:
        if process.parent in below:
            below.add(process.pid)
    by_pid = {process.pid: process for process in processes}
    serving = {p.pid: p for p in processes if p.listeners or (p.pid in below and server_run_by([p.name]))}
    if serving:
        return [p for p in serving.values() if not (p.parent in serving and _works_for(p, serving[p.parent]))]
    working = {pid for pid in below & by_pid.keys() if not _is_wrapper(by_pid[pid].name)}
    tops = [p for p in processes if p.pid in working and p.parent not in working]
    return tops or [p for p in processes if p.pid == main]


def _works_for(process: Process, parent: Process) -> bool:
    return process.name == parent.name or bool(process.listeners & parent.listeners)


def _is_wrapper(name: str) -> bool:
    inits = ("tini", "tini-static", "dumb-init", "catatonit", "supervisord")
    return name in SHELLS or name in CHORES or name in inits or name.endswith(".sh")


def _has(mask: int, number: int) -> bool:
    return bool(mask >> (number - 1) & 1)


def _read(pid: int, parent: int, sockets: dict[str, ListeningSocket]) -> Process:
    folder = _PROC / str(pid)
    lines = (folder / "status").read_text(errors="replace").split("\n")
    status = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    listeners, caught, blocked = set(), int(status["SigCgt"], 16), int(status["SigBlk"], 16)
    # libc blocks every signal for a moment around a fork or a new thread. Nobody collects SIGSEGV.
    collects = _has(blocked & ~caught, signal.SIGTERM) and not _has(blocked, signal.SIGSEGV)
    with contextlib.suppress(PermissionError, FileNotFoundError):
        collects = collects or "sigtimedwait" in (folder / "wchan").read_text()
    with contextlib.suppress(PermissionError):
        for descriptor in (folder / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError, KeyError):
                listeners.add(sockets[str(descriptor.readlink())])
    threads = tuple(int(task.name) for task in (folder / "task").iterdir())
    return Process(pid, parent, status["Name"], threads, frozenset(listeners), caught, collects)


def _listening_sockets() -> Iterator[tuple[str, ListeningSocket]]:
    for table in (_PROC / "net/tcp", _PROC / "net/tcp6"):
        for fields in map(str.split, table.read_text().splitlines()[1:] if table.exists() else ()):
            if fields[3] == _LISTEN:
                host, port = fields[1].split(":")
                words = (int(host[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(host), 8))
                address = ipaddress.ip_address(b"".join(words))
                address = getattr(address, "ipv4_mapped", None) or address
                yield f"socket:[{fields[9]}]", ListeningSocket(int(port, 16), address.is_loopback)
