"""Decides why a probe fails. A refused connection has four different causes, so one place weighs them all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from podwright.checks.context import Context, per_workload
from podwright.checks.evidence.failures import Failure, failures
from podwright.checks.evidence.listeners import (
    Listener,
    configured_listeners,
    is_loopback,
    logged_listeners,
    loopback_only,
    mentions_port,
)
from podwright.checks.evidence.probe_events import Outcome, ProbeReport, probe_report
from podwright.checks.evidence.quotes import line_matching
from podwright.checks.evidence.tls import tls_sign
from podwright.lifecycle.durations import certain_sleep
from podwright.lifecycle.probes import kill_window, slowest_kill
from podwright.lifecycle.servers import default_port
from podwright.lifecycle.shell import commands_of
from podwright.model.containers import Container, Probe, ProbeRole
from podwright.model.images import ImageName
from podwright.model.workload import Workload

STARTING_UP = re.compile(
    r"replay|migrat|\bloading|restor|recover|warm|initiali[sz]|upgrad|download|index|bootstrap|compil|\d+ ?%|\d+ of \d+",
    re.I,
)
_PATIENCE = 60
"""Seconds for which a program that has not been killed yet may give odd answers while it starts."""


class Fault(Enum):
    WRONG_PORT = auto()
    WRONG_SCHEME = auto()
    WRONG_PATH = auto()
    LOOPBACK = auto()
    COMMAND = auto()
    TIMEOUT = auto()
    SLOW_START = auto()
    MISMATCH = auto()


@dataclass(frozen=True)
class ProbeFault:
    fault: Fault
    failure: Failure
    role: ProbeRole
    probe: Probe
    report: ProbeReport | None
    reason: str = ""
    """The evidence that decided between this cause and the others."""
    right_port: int | None = None

    @property
    def container(self) -> Container:
        return self.failure.container

    @property
    def field(self) -> str:
        return f"/{self.role}Probe"

    @property
    def effect(self) -> str:
        if self.role != "readiness" and self.failure.killer:
            return "so the kubelet keeps restarting it"
        return "so the probe can't pass" if self.role == "liveness" else "so the pod never becomes Ready"

    @property
    def evidence(self) -> list[str | None]:
        return [self.report.quote(self.role) if self.report else None, self.reason, self.failure.history]


def faults_of(fault: Fault, workload: Workload, context: Context) -> Iterator[ProbeFault]:
    return (found for found in _probe_faults(workload, context) if found.fault is fault)


def unproven_probes(workload: Workload, context: Context) -> Iterator[tuple[Container, ProbeRole, Probe]]:
    """The template's probes, unless a running pod shows that they pass. Rules judge those by the spec alone."""
    for container in workload.spec.running_containers:
        for role, probe in container.probes():
            if not has_passed(workload, context, container, role, probe):
                yield container, role, probe


def has_passed(workload: Workload, context: Context, container: Container, role: ProbeRole, probe: Probe) -> bool:
    """Whether some pod with this very probe and image has got past it."""
    for pod in workload.active_pods:
        own = pod.spec.container(container.name)
        status = next((s for s in pod.status.all_containers if s.name == container.name), None)
        if not own or not status or not status.state.running or not status.ready:
            continue
        same = (own.image, own.command, own.args, own.env) == (
            container.image,
            container.command,
            container.args,
            container.env,
        )
        if same and str(dict(own.probes()).get(role)) == str(probe):
            uptime = context.snapshot.age(status.state.running.started_at) or 0
            if role != "liveness" or uptime > slowest_kill(probe) + pod.spec.termination_grace_period_seconds:
                return True
    return False


def same_test(first: Probe, second: Probe, container: Container) -> bool:
    def essence(probe: Probe) -> object:
        target = probe.http_get.path if probe.http_get else probe.grpc.service if probe.grpc else probe.exec
        return probe.mechanism, container.port_number(probe.port), target

    return essence(first) == essence(second)


def start_sleep(container: Container) -> float:
    """How long the container's script sleeps before it gets to its last command."""
    return certain_sleep(commands_of(container.argv)[:-1], container)


@per_workload
def _probe_faults(workload: Workload, context: Context) -> list[ProbeFault]:
    found = []
    for failure in failures(workload, context):
        if failure.status.waiting_reason in ("", "CrashLoopBackOff") and not failure.out_of_memory:
            cases = [_Case(workload, context, failure, role, probe) for role, probe in failure.container.probes()]
            found += [fault for case in cases if (fault := case.judge())]
    return found


@dataclass(frozen=True)
class _Case:
    workload: Workload
    context: Context
    failure: Failure
    role: ProbeRole
    probe: Probe

    @cached_property
    def report(self) -> ProbeReport | None:
        return probe_report(self.failure.events, self.role, self.probe)

    @cached_property
    def kills(self) -> bool:
        killer = self.failure.killer
        return killer is not None and killer[0] == self.role

    @cached_property
    def port(self) -> int | None:
        if self.probe.exec and self.report:  # curl or the like, aimed at its own container
            match = re.search(r"(?:localhost|127\.0\.0\.1):(\d{2,5})\b", str(self.probe))
            return int(match[1]) if match else None
        return self.failure.container.port_number(self.probe.port)

    @cached_property
    def files(self) -> dict[str, str]:
        return self.context.files(self.workload, self.failure.container)

    @cached_property
    def listeners(self) -> list[Listener]:
        return [*logged_listeners(self.failure.log), *configured_listeners(self.failure.container, self.files)]

    @cached_property
    def uptime(self) -> float:
        running = self.failure.status.state.running
        return (self.context.snapshot.age(running.started_at) or 0) if running else 0

    def judge(self) -> ProbeFault | None:
        if not self.kills and not self._fails_steadily():
            return None
        outcome = self.report.outcome if self.report else None
        # A probe that passes in a twin pod, or passed here for a long time, is not misconfigured.
        can_pass = has_passed(self.workload, self.context, self.failure.container, self.role, self.probe)
        if outcome and not can_pass and (fault := self._misconfigured(outcome)):
            return fault
        if outcome is Outcome.TIMED_OUT and not self._busy_starting():
            return self._fault(Fault.TIMEOUT)
        return self._killed_while_starting() if self.kills else None

    def _fault(self, fault: Fault, reason: str = "", right_port: int | None = None) -> ProbeFault:
        return ProbeFault(fault, self.failure, self.role, self.probe, self.report, reason, right_port)

    def _fails_steadily(self) -> bool:
        report, status = self.report, self.failure.status
        if report is None or report.count < self.probe.failures:
            return False
        if report.outcome is Outcome.CANT_RUN:  # The kubelet discards such errors, so the pod may well be Ready.
            return True
        if status.ready:
            often = report.count >= 10 * len(self.failure.pods) and self.context.is_recent(report.event, 600)
            return report.outcome is Outcome.TIMED_OUT and self.role != "startup" and often
        if self.role == "startup" and (status.started or self.failure.killer):
            return False
        if report.outcome in (Outcome.WANTS_PLAIN, Outcome.WANTS_TLS, Outcome.NOT_HTTP):
            return True
        if self.failure.killer or not status.state.running:
            # It keeps dying, so that silence and failed commands are mere symptoms.
            return report.outcome in (Outcome.NOT_FOUND, Outcome.REJECTED)
        answered = report.outcome in (Outcome.NOT_FOUND, Outcome.REJECTED) and self.role != "startup"
        return self.uptime >= (
            10 if answered or self._unreachable_by_spec() else _PATIENCE + start_sleep(self.failure.container)
        )

    def _misconfigured(self, outcome: Outcome) -> ProbeFault | None:
        container, log = self.failure.container, self.failure.log
        if outcome in (Outcome.WANTS_PLAIN, Outcome.WANTS_TLS, Outcome.NOT_HTTP):
            return self._fault(Fault.WRONG_SCHEME)
        if outcome is Outcome.CANT_RUN or (outcome is Outcome.COMMAND_FAILED and not self._waits_for_start()):
            return self._fault(Fault.COMMAND)
        plain = self.probe.grpc or (self.probe.http_get and self.probe.http_get.scheme == "HTTP")
        hung_up = outcome is Outcome.DROPPED or (self.report and self.report.status_code == 400)
        if plain and (hung_up or (self.probe.grpc and outcome is Outcome.REFUSED and not self._busy_starting())):
            if sign := tls_sign(container, self.port, log):
                return self._fault(Fault.WRONG_SCHEME, f"The port serves TLS, going by {sign}.")
        if outcome in (Outcome.NOT_FOUND, Outcome.REJECTED):
            health = next((found for found in self.listeners if found.for_health and found.side), None)
            if health and health.port != self.port:
                return self._fault(
                    Fault.WRONG_PORT, f"Health is served on {health.port}: {health.source}.", health.port
                )
            return self._fault(Fault.WRONG_PATH)
        return self._unreachable() if outcome is Outcome.REFUSED else None

    def _unreachable_by_spec(self) -> bool:
        return self.report is not None and self.report.outcome is Outcome.REFUSED and self._unreachable() is not None

    def _unreachable(self) -> ProbeFault | None:
        """Whether the server is up, but not where the probe looks."""
        port, spec, container = self.port, self.failure.pod.spec, self.failure.container
        if port is None:
            return None
        if is_loopback(self.probe.host) and not spec.host_network:
            return self._fault(Fault.LOOPBACK)
        reaches_loopback = self.probe.exec or is_loopback(self.probe.host)
        if not reaches_loopback and (bound := loopback_only(self.listeners, port)):
            return self._fault(Fault.LOOPBACK, f"It listens on {bound.host} only: {bound.source}.")
        if any(found.port == port for found in self.listeners):
            return None
        others = [other for other in spec.running_containers if other.name != container.name]
        if any(port in (p.container_port for p in other.ports) for other in others):
            return None
        declared = [p.container_port for p in container.ports if p.protocol == "TCP"]
        for found in sorted(self.listeners, key=lambda found: not found.for_health):
            # A second declared port coming up first is no sign that this one never will.
            unexpected = port not in declared or (found.port not in declared and not found.side)
            if found.port and unexpected and (found.for_health or not found.side):
                if port not in declared or not mentions_port(container, self.files, port):
                    return self._fault(Fault.WRONG_PORT, f"It listens on {found.port}: {found.source}.", found.port)
        if port in declared or mentions_port(container, self.files, port) or self._busy_starting():
            return self._stock_port(port) if port in declared and len(declared) == 1 else None
        if declared:
            ports = ", ".join(map(str, declared))
            return self._fault(Fault.WRONG_PORT, f"The container declares {ports}, and not {port}.", declared[0])
        return self._passing_port(port) or self._stock_port(port)

    def _passing_port(self, port: int) -> ProbeFault | None:
        """Another probe, of this pod or of a Ready one, that passes on a different port."""
        container, status = self.failure.container, self.failure.status
        passing = [container.startup_probe] if status.started and self.role != "startup" else []
        for pod in self.workload.ready_pods:
            own = pod.spec.container(container.name)
            if own and (own.image, own.argv) == (container.image, container.argv):
                passing += [probe for _, probe in own.probes()]
        for probe in filter(None, passing):
            if (other := container.port_number(probe.port)) and other != port:
                return self._fault(Fault.WRONG_PORT, f"A probe of the same image passes on port {other}.", other)
        return None

    def _stock_port(self, port: int) -> ProbeFault | None:
        container = self.failure.container
        stock = default_port(ImageName.parse(container.image))
        mounts = [mount for mount in container.volume_mounts if re.search("conf|^/etc", mount.mount_path)]
        if stock and stock != port and not (container.argv or container.env_from or mounts):
            if not mentions_port(container, {}, port):
                return self._fault(Fault.WRONG_PORT, f"Unconfigured, {container.image} listens on {stock}.", stock)
        return None

    def _busy_starting(self) -> bool:
        """Whether the script or the end of the log shows a start that was cut short."""
        if not self.kills or not self.failure.killed_within(slowest_kill(self.probe), self.probe):
            return False
        if start_sleep(self.failure.container) >= kill_window(self.probe).earliest > 0:
            return True
        tail = "\n".join(self.failure.log.splitlines()[-6:])
        return line_matching(tail, STARTING_UP) is not None and not any(not f.side for f in logged_listeners(tail))

    def _waits_for_start(self) -> bool:
        """Whether a failing command only says that the program is not up yet."""
        script = " ".join(self.failure.container.argv)
        made_by_script = any(
            path in script for path in re.findall(r"/[\w./-]{4,}", str(self.probe)) if "bin/" not in path
        )
        return self._busy_starting() or (made_by_script and self.kills and self.role == "startup")

    def _killed_while_starting(self) -> ProbeFault | None:
        startup = self.failure.container.startup_probe
        if self.role == "startup" or (not startup and self.failure.killed_within(slowest_kill(self.probe), self.probe)):
            return self._fault(Fault.SLOW_START)
        if startup and not same_test(startup, self.probe, self.failure.container):
            if self.failure.killed_within(kill_window(startup).latest + slowest_kill(self.probe), self.probe):
                return self._fault(Fault.MISMATCH)
        return None
