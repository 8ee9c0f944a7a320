"""Carries out a scenario's steps."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import fields

from podwright.model.errors import PodwrightError
from podwright.model.objects import controllers
from podwright.model.objects.autoscaling import HorizontalPodAutoscaler
from podwright.model.objects.kinds import kind_named
from podwright.model.objects.network import Service
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import Pod
from podwright.model.objects.volumes import PersistentVolume, PersistentVolumeClaim
from podwright.model.scenario import Load, Removal, Step
from podwright.model.snapshot import Snapshot
from podwright.model.words import duration, some_of
from podwright.model.workload import ROLLED_KINDS, Workload, workloads
from podwright.simulate import node_steps
from podwright.simulate.controllers.controller import WorkloadController
from podwright.simulate.evictions import evict
from podwright.simulate.pods.replicas import SimulatedPod
from podwright.simulate.templates import as_applied
from podwright.simulate.traffic import Ramp, Route
from podwright.simulate.world import World
from podwright.validation.updates import immutable_fields


def subject_of(step: Step) -> str | None:
    """The workload that it names."""
    parts = (step.scale, step.load, step.restart, step.delete, step.evict)
    part = next((part for part in parts if part is not None), None)
    return part if part is None or isinstance(part, str) else part.workload


def take(world: World, step: Step) -> None:
    world.last_step = world.clock.now
    if (word := subject_of(step)) is not None:
        _act_on(world, _controller(world, word), step)
    elif step.apply:
        _apply(world, world.script.manifests[step.apply], step.apply)
    elif step.drain:
        node_steps.drain(world, step.drain)
    elif step.lose_node:
        node_steps.lose(world, step.lose_node)
    elif step.add_node:
        node_steps.add(world, step.add_node)
    elif step.deschedule:
        node_steps.deschedule(world, world.script.policies.get(step.deschedule.policy or ""))


def _controller(world: World, word: str) -> WorkloadController:
    return world.watch(world.named(word))


def _act_on(world: World, controller: WorkloadController, step: Step) -> None:
    if step.scale:
        if controller.ref.kind in ("Pod", "Job", "CronJob"):
            raise PodwrightError(f"{controller.ref} can't be scaled")
        text = f"is scaled from {controller.desired} to {step.scale.replicas}"
        world.journal.note(None, "scale", str(controller.ref), text)
        controller.scale(step.scale.replicas)
    elif step.restart:
        controller.restart()
    elif step.load:
        _load(world, controller, step.load)
    elif step.delete:
        for replica in _victims(controller, step.delete):
            world.cluster.delete(replica, "is deleted")
    elif step.evict:
        for replica in _victims(controller, step.evict):
            evict(world, controller, replica, "is evicted")


def _victims(controller: WorkloadController, removal: str | Removal) -> list[SimulatedPod]:
    word, count = (removal, 1) if isinstance(removal, str) else (removal.workload, removal.pods)
    pods = [replica for replica in controller.group.pods.values() if replica.active]
    if kind_named(word.partition("/")[0]) is Pod:
        pods = [replica for replica in pods if replica.name == word.rpartition("/")[2]]
    if not pods:
        raise PodwrightError(f"{word} has no pod to remove")
    controller.disturb()
    return sorted(pods, key=lambda replica: (not replica.ready, replica.created))[:count]


def _load(world: World, controller: WorkloadController, load: Load) -> None:
    traffic, now, over = controller.group.traffic, world.clock.now, load.over or 0
    traffic.accrue()
    said = []
    if load.cpu is not None:
        levels = (a.cpu_now() for a in world.autoscalers.values() if a.hpa.target == controller.ref)
        level = next(filter(None, levels), 0)
        traffic.cpu = (traffic.cpu or Ramp(level, level)).towards(load.cpu.milli, now, over)
        said.append(f"{load.cpu} CPU")
    if load.rate is not None:
        traffic.route = traffic.route or Route("the scenario's load", ())
        traffic.rate = traffic.rate.towards(load.rate, now, over)
        said.append(f"{load.rate:g} requests a second")
    text = f"its load goes to {' and '.join(said)}" + (f" over {duration(over)}" if over else "")
    world.journal.note(None, "load", str(controller.ref), text)


def _apply(world: World, manifest: Snapshot, name: str) -> None:
    cluster, applied = world.cluster, [_as_applied(world, workload, manifest) for workload in workloads(manifest)]
    world.journal.note(None, "apply", name, "is applied")
    existing = {each.ref: world.watch(each.ref) for each in applied if each.ref in world.workloads}
    world.applied.update(found.ref for found in manifest)
    # A Service that has lost its pods is reported on their workload.
    for each in manifest.all(Service):
        for service in filter(None, (cluster.snapshot.get(Service, each.namespace, each.name), each)):
            world.applied.update(backend.ref for backend in world.context.backends(service))
    kept = PersistentVolume | PersistentVolumeClaim | Node  # Their state is the cluster's, not a manifest's.
    cluster.put(
        found
        for found in manifest
        if not isinstance(found, Pod)
        and not (isinstance(found, kept) and cluster.snapshot.get(type(found), found.namespace, found.name))
    )
    cluster.origins |= manifest.origins
    world.add(applied)
    for workload in applied:
        if (controller := existing.get(workload.ref)) is None:
            if workload.kind != "CronJob":
                world.watch(workload.ref).group.traffic.awaits_first_pod = True
        else:
            newest = controller.newest
            controller.apply(workload)
            if controller.newest is newest and workload.kind in ROLLED_KINDS:
                world.journal.note(workload.ref, "apply", str(workload.ref), "keeps its template, so no rollout starts")
    for autoscaled in manifest.all(HorizontalPodAutoscaler):
        if autoscaled.target in world.workloads:
            world.watch(autoscaled.target)
        world.attach_autoscalers(autoscaled.namespace)
    for controller in world.controllers.values():
        controller.nodes_changed()


def _as_applied(world: World, workload: Workload, manifest: Snapshot) -> Workload:
    ref, origin = workload.ref, manifest.origins.get(workload.ref)
    if workload.kind not in ROLLED_KINDS or not origin or not (written := origin.tree()):
        return workload
    stored, before = world.stored_tree(ref), world.workloads.get(ref)
    if before and before.stored and (changed := some_of(_immutable_changes(before, workload, written))):
        raise PodwrightError(f"the API server would refuse {ref}: its {changed} can't be changed")
    if before and not stored and world.was_in_input(ref):
        world.journal.assume(ref, "applying it changes its template", "the input's whole template is not at hand")
    template = as_applied(workload.template, written, before.template if before else None, stored)
    return dataclasses.replace(workload, template=template)


def _immutable_changes(before: Workload, after: Workload, written: Mapping[str, Any]) -> Iterator[str]:
    """A field that the manifest leaves out may stay as it is. The selector is required."""
    if not isinstance(before.object, controllers.Controller) or not isinstance(after.object, controllers.Controller):
        return
    old, new = _spec_fields(before.object.spec), _spec_fields(after.object.spec)
    for field in immutable_fields(after.kind):
        key = field.removeprefix("spec.")
        if old.get(key) != new.get(key) and (key == "selector" or key in (written.get("spec") or ())):
            yield key


def _spec_fields(spec: controllers.ControllerSpec) -> dict[str, Any]:
    """By their names in the API. Of a claim template's metadata, only the name counts."""
    claims = [(template.metadata.name, template.spec) for template in spec.volume_claim_templates]
    return {field.encode_name: getattr(spec, field.name) for field in fields(spec)} | {"volumeClaimTemplates": claims}
