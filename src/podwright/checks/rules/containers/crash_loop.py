import re
from collections.abc import Iterator

from podwright.checks.context import RECENT, Context
from podwright.checks.effects import Effect
from podwright.checks.evidence.failures import CANT_START, Failure, failures, outlasts_last_run
from podwright.checks.evidence.probes.probe_events import probe_report
from podwright.checks.evidence.probes.probe_faults import is_explained
from podwright.checks.evidence.quotes import clip, last_words
from podwright.checks.fixes import kubectl
from podwright.checks.rule import NOT_READY, Level, Problem, Stage, error, rule, warning
from podwright.model.mounts import mounted_volumes
from podwright.model.objects.controllers import Job
from podwright.model.objects.events import Event
from podwright.model.words import count_of, duration
from podwright.model.workload import Workload
from podwright.results.findings import Fix

_CODES = {
    126: "its command is not executable",
    127: "its command was not found",
    132: "SIGILL: the binary needs instructions that this CPU lacks",
    134: "SIGABRT",
    137: "SIGKILL, not from its own memory limit",
    139: "SIGSEGV",
    143: "SIGTERM",
}
_REMEDIES = (
    (r"exec format error", "Build the image for the node's architecture, or give the script a #! line."),
    (
        r"executable file not found|: not found|exec.*no such file",
        "Correct `command`, or add the program to the image.",
    ),
    (r"read-only file system", "Mount a writable volume where the program writes."),
    (r"no space left on device|ENOSPC", "Free space on the volume that it writes to, or expand its claim."),
    (r"too many open files", "Raise its limit on open files, or for a file watcher the node's fs.inotify limits."),
    (r"not yet valid: current time \S+ is before", "Check the node's clock: it is behind the certificate's start."),
    (
        r"leader election lost",
        "It could not renew its Lease in time. Check the API server's latency, and its CPU limit.",
    ),
    (r"certificate (?:has )?expired|CertificateExpired", "Renew the certificate that has expired, and reload it."),
    (
        r"(?:bind|listen).*(?:permission denied|EACCES)|permission denied.*\bbind|listen EACCES",
        "If the port is below 1024, use a higher one, or set the sysctl net.ipv4.ip_unprivileged_port_start.",
    ),
    (
        r"(?:invalid|pars|NumberFormat|convert).*tcp://[\d.]+:\d+",
        "A Service's variable NAME_PORT=tcp://... is read as a number. Set it yourself, or enableServiceLinks: false.",
    ),
    (r"permission denied|operation not permitted", "Check runAsUser, fsGroup and the files' owners."),
    (r"unknown (?:flag|option)|not defined: -|unrecognized", "Correct the arguments for this version of the image."),
    (r"address already in use", "Give it a port that no other container of the pod, or of its network, opens."),
    (
        r"connection refused|no such host|(?:could not|can't) (?:connect|resolve)",
        "Bring up what it connects to, or correct the address.",
    ),
)


@rule("crash-loop", Stage.START, reads=(Event,), symptom=Effect.EXITS)
def crash_loop(workload: Workload, context: Context) -> Iterator[Problem]:
    """A container keeps exiting, and the kubelet waits longer each time before it starts it again.

    Where a probe, the memory limit or a changed image is to blame, this finding is listed under that cause. Otherwise
    it stands alone, with the exit code, how long the container ran and the telling lines of its log. It covers init
    containers, commands that can't be started, failing postStart hooks, programs that finish where a server is
    expected, kills by a probe whose cause the input doesn't show, and Jobs whose pods fail. A single restart is not
    reported, nor is a one-off pod of no Job that ended over a day ago.

    Fix: read the quoted error. On a dump, only `terminationMessagePolicy: FallbackToLogsOnError` brings the log along.
    """
    for failure in failures(workload, context):
        if level := _level(workload, failure, context):
            summary, reason = _what_happens(failure, workload, context)
            evidence = [failure.history, reason, *last_words(failure.log), _volume_hint(failure)]
            evidence.append(_given_up(failure, context))
            yield level(summary, evidence, _fix(failure), failure.container, explains=NOT_READY, ongoing=True)


def _level(workload: Workload, failure: Failure, context: Context) -> Level | None:
    status, ended = failure.status, failure.last_exit
    if status.waiting_reason in (*CANT_START, "PostStartHookError"):
        return error
    if not ended or status.waiting_reason not in ("", "CrashLoopBackOff"):
        return None
    if failure.pod.finished:
        if failure.pod.status.reason or failure.pod.status.holds("DisruptionTarget"):
            return None  # Evicted, preempted or past its deadline: the container is not to blame.
        jobs = [job for job in (workload.object, *workload.parts) if isinstance(job, Job)]
        gave_up = not jobs or any(job.status.holds("Failed") for job in jobs)
        return error if gave_up else warning if len(failure.pods) > 1 and not _gets_on(workload, failure) else None
    if status.waiting_reason or (status.state.terminated and status.restart_count):
        return error
    if (context.snapshot.age(ended.finished_at) or 0) > RECENT or ended.reason == "Unknown":
        return None  # Unknown is what a node's reboot leaves.
    if not status.ready:
        return error if status.restart_count >= 2 and (ended.seconds or 0) < RECENT else None
    # The count is for the pod's whole life, so only a short last run shows a loop; and the present run must not have
    # outlasted it by far, as that of a program that waited for its database has.
    looping = status.restart_count >= 3 and (ended.seconds or 0) < RECENT and not outlasts_last_run(failure, context)
    return warning if looping else None


def _gets_on(workload: Workload, failure: Failure) -> bool:
    """Whether a Job of many completions has had one since."""
    failed = max(filter(None, (pod.metadata.creation_timestamp for pod in failure.pods)), default=None)
    done = (pod.metadata.creation_timestamp for pod in workload.pods if pod.status.phase == "Succeeded")
    return any(failed and created and created > failed for created in done)


def _what_happens(failure: Failure, workload: Workload, context: Context) -> tuple[str, str | None]:
    name, ended, waiting = failure.container.name, failure.last_exit, failure.status.state.waiting
    if failure.container in failure.pod.spec.init_containers and failure.container not in failure.pod.spec.sidecars:
        name = f"Init container {name}"
    hook = next((event for event in reversed(failure.events) if event.reason == "FailedPostStartHook"), None)
    if hook and failure.predates_last_run(hook) and (failure.out_of_memory or not failure.was_stopped):
        hook = None
    if hook or (waiting and waiting.reason == "PostStartHookError"):
        action = failure.container.lifecycle and failure.container.lifecycle.post_start
        summary = f"{name} is killed at each start, because its postStart hook fails: {clip(str(action), 120)}"
        return summary, clip(hook.message) if hook else None
    if not ended or ended.reason in CANT_START:
        return f"The runtime can't start {name}.", None if ended else clip(waiting.message if waiting else "", 360)
    restarts = count_of(failure.status.restart_count, "time")
    if killer := failure.killer:
        report = probe_report(failure.events, *killer)
        after = f" after {duration(ended.seconds)}" if ended.seconds else ""
        unknown = "" if is_explained(failure, killer[0], workload, context) else ", cause unknown"
        summary = f"{name} has restarted {restarts}, last killed by its {killer[0]} probe{after}{unknown}."
        inferred = f"No Event names the probe, `{clip(str(killer[1]), 120)}`, but the run ended at just its time."
        return summary, report.quote(killer[0]) if report else None if failure.probe_kills else inferred
    if failure.out_of_memory:
        return f"{name} has restarted {restarts}.", None
    ran = "" if ended.seconds is None else " at once" if ended.seconds < 2 else f" after {duration(ended.seconds)}"
    if ended.exit_code == 0:
        return f"{name} finishes{ran} with exit code 0, and restartPolicy: Always starts it again.", None
    meaning = f" ({_CODES[ended.exit_code]})" if ended.exit_code in _CODES else ""
    return f"{name} exits{ran} with code {ended.exit_code}{meaning}.", None


def _given_up(failure: Failure, context: Context) -> str | None:
    owner = failure.pod.controller
    job = context.snapshot.get(Job, failure.pod.namespace, owner.name) if owner and owner.kind == "Job" else None
    failed = job.status.condition("Failed") if job else None
    if not job or not failed or not failed.holds:
        return None
    when = f" at {context.snapshot.clock.time_of(failed.last_transition_time)}" if failed.last_transition_time else ""
    return f"Job {job.name} failed{when}, and starts no more pods."


def _volume_hint(failure: Failure) -> str | None:
    """Where a program that is denied a file keeps its data, and what decides who owns that."""
    said = " ".join(last_words(failure.log))
    if not re.search(r"permission denied|EACCES|AccessDeniedException", said, re.I):
        return None
    mounted = mounted_volumes(failure.pod.spec, failure.container)
    stores = [(mount, volume) for mount, volume in mounted if volume.host_path or volume.persistent_volume_claim]
    named = [(mount, volume) for mount, volume in stores if mount.mount_path in said]
    for mount, volume in named or (stores if len(stores) == 1 and not re.search(r"[\s'\"]/\w", said) else ()):
        if volume.host_path:
            node = failure.pod.spec.node_name
            return (
                f"Volume {volume.name}, at {mount.mount_path}, is {volume.host_path.path} on {node}. "
                "fsGroup doesn't apply to a hostPath, so its owner and mode must be set on the node."
            )
        security = failure.pod.spec.security_context
        if not security or security.fs_group is None:
            return f"Volume {volume.name} is mounted at {mount.mount_path}, and no fsGroup gives the pod its files."
    return None


def _fix(failure: Failure) -> Fix:
    ended, waiting, pod = failure.last_exit, failure.status.state.waiting, failure.pod
    previous = ("--previous",) if failure.status.last_state.terminated and not failure.status.state.terminated else ()
    command = kubectl(pod.namespace, "logs", pod.name, flags=["-c", failure.container.name, *previous])
    if ended and ended.exit_code == 0 and not failure.killer:
        return Fix("Keep the program in the foreground, or run one-off work as a Job.", command=command)
    if failure.killer and not failure.waits_for_another:
        return Fix(
            "Make the probe's test by hand in a running pod, and check what it depends on. The log:", command=command
        )
    text = " ".join([*last_words(failure.log), waiting.message if waiting else ""])
    remedy = next((remedy for pattern, remedy in _REMEDIES if re.search(pattern, text, re.I)), "")
    if not ended:  # It has never run, so it has no log.
        advice = remedy or "Mend what the runtime's message names, in the spec or on the node."
        return Fix(advice, command=kubectl(pod.namespace, "describe", "pod", pod.name))
    return Fix(f"{remedy} The whole log:".strip() if remedy else "Read the whole log:", command=command)
