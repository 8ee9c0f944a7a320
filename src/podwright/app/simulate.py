"""Plays a change in virtual time, on files or on the live cluster, which it leaves as it is."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from podwright.app.scheduler_config import read_profiles
from podwright.app.session import Session
from podwright.app.settings import fails, load_settings
from podwright.checks.catalogue import rule_named
from podwright.manifests.config.scenario import load_script, read_manifest
from podwright.manifests.config.timings import load_measurement
from podwright.manifests.namespaces import all_in_namespace
from podwright.model.errors import PodwrightError
from podwright.model.scenario import Conduct, Pace, Scenario, Script, Seconds, Step
from podwright.model.snapshot import Snapshot
from podwright.model.workload import ROLLED_KINDS
from podwright.results.simulation import Simulation, SimulationOutcome
from podwright.simulate.run import simulate


@dataclass(frozen=True)
class SimulateRequest:
    """What is None is left to the scenario, or to the default."""

    files: Sequence[str] = ()
    """Those that hold the cluster. Empty for the live one."""
    duration: Seconds | None = None
    startup: Seconds | None = None
    stop: Seconds | None = None
    proxy_delay: Seconds | None = None
    rate: float | None = None
    timings: Sequence[str] = ()
    """Files with the saved JSON of `try` or `drill`."""
    seed: int | None = None
    fail_on: str | None = None
    scheduler_config: str | None = None


class SimulationReport(NamedTuple):
    simulation: Simulation
    trouble: bool


def simulate_step(session: Session, request: SimulateRequest, step: Step) -> SimulationReport:
    script = Script(Scenario(version=1, namespace=session.target.namespace, steps=(step,)))
    return _play(session, request, script)


def simulate_apply(session: Session, request: SimulateRequest, file: str) -> SimulationReport:
    namespace = session.target.namespace
    manifest = read_manifest(file, namespace)
    scenario = Scenario(version=1, namespace=namespace, steps=(Step(apply=file),))
    return _play(session, request, Script(scenario, manifests={file: manifest}))


def simulate_scenario(session: Session, request: SimulateRequest, file: str) -> SimulationReport:
    """Its cluster is that of the request, or else its own, or else the live one."""
    script = load_script(file, session.target.namespace, session.listener.warn)
    expect = script.scenario.expect
    for rule in (*expect.findings, *expect.no_findings) if expect else ():
        try:
            rule_named(rule)
        except PodwrightError as error:
            raise PodwrightError(f"{script.place('expect')}: {error}") from None
    return _play(session, request, script)


def _with_cluster(session: Session, files: Sequence[str], script: Script) -> tuple[Snapshot, Script]:
    """The cluster, as widely as the steps reach, and the script with what it takes from there."""
    scope = replace(session.target, namespace=script.scenario.namespace)
    widened = not files and not scope.all_namespaces and _reaches_beyond(script, scope.namespace or session.namespace)
    reading = session.read(files, scope=replace(scope, all_namespaces=True) if widened else scope)
    snapshot = session.complete(reading)
    if widened:  # Names are still those of the one namespace.
        snapshot.coverage = replace(snapshot.coverage, namespace=reading.namespace)
    manifests = {name: _manifest_in(reading.namespace, script, name) for name in script.manifests}
    script = dataclasses.replace(script, manifests=manifests)
    if files:
        return snapshot, script
    from podwright.cluster.read.whole_objects import whole_objects

    applied = [found.ref for manifest in manifests.values() for found in manifest if found.kind in ROLLED_KINDS]
    return snapshot, dataclasses.replace(script, stored=whole_objects(session.api, applied))


def _manifest_in(namespace: str, script: Script, name: str) -> Snapshot:
    """A chart writes its namespace into its objects, so it is rendered again if that was not known the first time."""
    manifest = script.manifests[name]
    if not script.scenario.namespace and namespace != "default" and any(o.rendered for o in manifest.origins.values()):
        return read_manifest(str(Path(script.file).parent / name), namespace)
    return all_in_namespace(manifest, namespace)


def _reaches_beyond(script: Script, namespace: str) -> bool:
    """A node has the pods of every namespace, and a manifest may name any."""
    named = {found.namespace for manifest in script.manifests.values() for found in manifest} - {"", namespace}
    return bool(named) or any(step.drain or step.lose_node or step.add_node for step in script.scenario.steps)


def _play(session: Session, request: SimulateRequest, script: Script) -> SimulationReport:
    snapshot, script = _with_cluster(session, request.files or script.scenario.cluster, script)
    settings, profiles = load_settings(None), read_profiles(request.scheduler_config)
    with session.listener.working("Simulating"):
        result = simulate(snapshot, with_flags(request, script), settings.silences, profiles)
    return SimulationReport(result, _is_trouble(result, request.fail_on or settings.fail_on))


def with_flags(request: SimulateRequest, script: Script) -> Script:
    scenario, places = script.scenario, dict(script.places)
    flags = {"--startup": Conduct(startup=request.startup), "--stop": Conduct(stop=request.stop)}
    programs = [(flag, conduct) for flag, conduct in flags.items() if conduct != Conduct()]
    programs += ((script.place(f"programs/{i}"), conduct) for i, conduct in enumerate(scenario.programs))
    places |= {f"programs/{index}": place for index, (place, _) in enumerate(programs)}
    given: dict[str, Any] = {"duration": request.duration, "rate": request.rate, "seed": request.seed}
    if request.rate:
        places["rate"] = "--rate"
    if request.proxy_delay is not None:
        given["pace"] = replace(scenario.pace or Pace(), proxy_delay=request.proxy_delay)
        places["pace/proxyDelay"] = "--proxy-delay"
    changes = {name: value for name, value in given.items() if value is not None}
    scenario = replace(scenario, programs=tuple(conduct for _, conduct in programs), **changes)
    measurements = [*map(load_measurement, request.timings), *script.measurements]
    return dataclasses.replace(script, scenario=scenario, places=places, measurements=measurements)


def _is_trouble(result: Simulation, fail_on: str) -> bool:
    if result.expectations:
        return not all(each.met for each in result.expectations)
    return (
        fails(result.findings, fail_on) or result.outcome is not SimulationOutcome.SETTLED or result.requests.failed > 0
    )
