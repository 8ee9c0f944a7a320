"""The logs that `kubectl cluster-info dump` writes between its lists, or into a logs.txt for each pod."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from podwright.manifests.parsing.limits import MIB
from podwright.model.objects.pods import ContainerStatus, Pod
from podwright.model.patterns import regex
from podwright.model.snapshot import LogKey, Snapshot

LOG_FILE = "logs.txt"
_START = b"==== START logs for container "
_HEADING = regex(re.escape(_START) + rb"((\S+) of pod ([^\s/]+)/(\S+) ====)\r?\n")
_FAREWELL = b"Cluster info dumped to standard output"
_NO_LOG = ("Request log error: ", "unable to retrieve container logs for ")
LARGEST_LOG = 512 * MIB
KEPT_BYTES = 32 * 1024
_MOST_RUNNING_LOGS = 200


def is_log_file(path: Path) -> bool:
    return path.name == LOG_FILE and any((path.parent / ".." / name).is_file() for name in ("pods.json", "pods.yaml"))


def read_log(path: str) -> bytes:
    """A log may hold any bytes, and one that can't be read only costs some evidence."""
    try:
        return Path(path).read_bytes() if Path(path).stat().st_size <= LARGEST_LOG else b""
    except OSError:
        return b""


def take_logs(data: bytes, logs: dict[LogKey, bytes]) -> bytes:
    """Moves each log's tail to `logs`. What is left has blank lines in their place, so that line numbers hold."""
    kept, position = list[bytes | memoryview](), 0
    view = memoryview(data)
    for key, start, text, end in _blocks(data):
        logs[key] = data[max(text.start, text.stop - KEPT_BYTES) : text.stop]
        kept += view[position:start], b"\n" * data.count(b"\n", start, end)
        position = end
    return b"".join([*kept, data[position:].replace(_FAREWELL, b"")]) if kept else data


def _blocks(data: bytes) -> Iterator[tuple[LogKey, int, range, int]]:
    position = 0
    while (start := data.find(_START, position)) >= 0:
        position = start + 1
        if (start == 0 or data[start - 1] == ord("\n")) and (heading := _HEADING.match(data, start)):
            # After a log without a last newline, the end mark stands in the middle of a line.
            mark = b"==== END logs for container " + heading[1]
            stop = data.find(mark, heading.end())
            stop, position = (len(data), len(data)) if stop < 0 else (stop, stop + len(mark))
            container, namespace, pod = (word.decode(errors="replace") for word in heading.groups()[1:])
            yield LogKey(namespace, pod, container), start, range(heading.end(), stop), position


def telling_logs(logs: dict[LogKey, bytes], snapshot: Snapshot) -> dict[LogKey, str]:
    """Cut and masked as a live read's are. Those beyond the bound are counted in the snapshot's coverage."""
    from podwright.model.logs.sample import count_unsampled, sampled_logs
    from podwright.model.logs.tails import LINES_READ, failed_run_tail, running_tail

    telling = {}
    pods = [pod for key in logs if (pod := snapshot.get(Pod, key.namespace, key.pod))]
    running = sampled_logs(snapshot, pods, _MOST_RUNNING_LOGS, _runs_on)
    if unread := count_unsampled(snapshot, pods, running, _runs_on):
        snapshot.coverage = replace(snapshot.coverage, unread_logs=unread)
    failed = (
        LogKey(pod.namespace, pod.name, status.name)
        for pod in pods
        for status in pod.status.all_containers
        if not status.ready and not _runs_on(status)
    )
    for key in dict.fromkeys((*failed, *running)):
        tail = logs.get(key._replace(running=False), b"")
        lines = tail.decode(errors="replace").splitlines(keepends=True)
        # A first line that was cut could hold a credential without the name by which it is known.
        text = "".join(lines[len(tail) == KEPT_BYTES :][-LINES_READ:])
        if not text.startswith(_NO_LOG) and (kept := running_tail(text) if key.running else failed_run_tail(text)):
            telling[key] = kept
    return telling


def _runs_on(status: ContainerStatus) -> bool:
    """The dump has the latest run's log only. Once a container runs again, that is not the run that failed."""
    return bool(status.state.running and (status.ready or status.last_state.terminated))
