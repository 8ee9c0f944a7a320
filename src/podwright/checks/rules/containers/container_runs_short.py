from collections.abc import Iterator

from podwright.checks.context import Context
from podwright.checks.effects import Effect
from podwright.checks.evidence.calls import SHORTAGES, is_servers_own, own_troubles
from podwright.checks.evidence.dependencies.complaints import Complaint
from podwright.checks.fixes import kubectl
from podwright.checks.rule import Problem, Stage, rule, warning
from podwright.model.logs.messages import CallError
from podwright.model.workload import Workload
from podwright.results.findings import Fix

_WORDS = {
    CallError.NO_FILES: (
        "file descriptors",
        "A restart frees them. Then find what leaks files or connections, or raise the limit:",
        ["cat", "/proc/1/limits"],
    ),
    CallError.NO_THREADS: (
        "processes or threads",
        "A restart frees them. Then find what leaks them, or raise the kubelet's podPidsLimit:",
        ["cat", "/sys/fs/cgroup/pids.max"],
    ),
    CallError.NO_SPACE: ("disk space", "Free space or inodes on the full volume, or expand its claim:", ["df", "-h"]),
}


@rule("container-runs-short", Stage.SERVE)
def container_runs_short(workload: Workload, context: Context) -> Iterator[Problem]:
    """A container passes its probes, but keeps running out of file descriptors, threads or disk space.

    Its log must say so ten times or more, and still do. An error that it only repeats from a backend doesn't count. A
    container that exits for such a reason is `crash-loop`.

    Fix: free the resource, and find what uses it up.
    """
    for told in own_troubles(workload, context, *SHORTAGES):
        if told.is_steady and not told.failure and not _is_servers(told):
            resource, advice, look = _WORDS[told.trouble]
            name = told.container.name
            command = kubectl(workload.namespace, "exec", told.pod.name, flags=["-c", name, "--", *look])
            yield warning(
                f"{name} keeps running out of {resource}, while its probes pass.",
                told.evidence,
                Fix(advice, command=command),
                told.container,
                explains=Effect.UNREACHABLE,
                key=told.trouble,
                ongoing=True,
            )


def _is_servers(told: Complaint) -> bool:
    """A database sends its own shortage to its clients, which log it."""
    return told.server is not None and not is_servers_own(told)
