"""Builds fixes: JSON Patches that fit the object as it was read, and the commands that apply them."""

import contextlib
import json
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, Literal

from msgspec.structs import replace

from podwright.checks.masking import repeats_masked_text
from podwright.lifecycle.probes import threshold_for
from podwright.model.commands import kubectl as kubectl
from podwright.model.commands import kubectl_name as kubectl_name
from podwright.model.objects.containers import Container, Probe
from podwright.model.objects.meta import ObjectMeta, Ref
from podwright.model.redact import MASK, redact, shown_path
from podwright.model.workload import Workload
from podwright.results.findings import Fix, Patch, UnprintedPatch
from podwright.results.patches import escape as escape
from podwright.results.patches import strings_in

Safety = Literal["safe", "review"]

_compact_json = json.JSONEncoder(separators=(",", ":")).encode
_MOST_SAFE_GRACE_RISE = 300
"""Seconds. More than this slows every rollout and drain, and the long wait may be the mistake, not the grace period."""
_is_fixed_in_file: ContextVar[Callable[[Ref], bool]] = ContextVar("is_fixed_in_file", default=lambda _: False)


@contextlib.contextmanager
def fixed_in_files(is_fixed_in_file: Callable[[Ref], bool]) -> Iterator[None]:
    """The fixes that this thread makes meanwhile for those objects have a patch, but no command that applies it."""
    token = _is_fixed_in_file.set(is_fixed_in_file)
    try:
        yield
    finally:
        _is_fixed_in_file.reset(token)


def put(path: str, value: Any) -> Patch:
    """`add` also replaces a member of a mapping, so it works whether or not the text spells the field out."""
    return [{"op": "add", "path": path, "value": value}]


def drop(path: str) -> Patch:
    return [{"op": "remove", "path": path}]


def patch_object(target: Ref, summary: str, patch: Patch, safety: Safety = "review") -> Fix:
    text = _compact_json(patch)
    if MASK in text:  # It was made from a snapshot, and would write the mask.
        return Fix(summary)
    if not _is_printable(patch, text):
        return Fix(summary, safety, target=target, unprinted=UnprintedPatch(patch))
    return Fix(summary, safety, patch, None if _is_fixed_in_file.get()(target) else _command(target, text), target)


def patch_command(target: Ref, patch: Patch) -> str | None:
    """For a change that only a person should make, and never `--fix`."""
    text = _compact_json(patch)
    return _command(target, text) if _is_printable(patch, text) else None


def _command(target: Ref, text: str) -> str | None:
    return kubectl(target.namespace, "patch", kubectl_name(target), flags=["--type", "json", "-p", text])


def _is_printable(patch: Patch, text: str) -> bool:
    return MASK not in text and not _repeats_credential(text) and not _annotates_with_masked_path(patch)


@lru_cache(maxsize=1024)
def _repeats_credential(patch: str) -> bool:
    """Thousands of workloads get the same few patches."""
    return MASK in redact(patch.replace('\\"', '"'))


def _annotates_with_masked_path(patch: Patch) -> bool:
    """A probe's path, which a fix may copy for a load balancer, can hold a token."""
    texts = (text for step in patch if "/annotations" in step["path"] for text in strings_in(step.get("value")))
    return any(text.startswith("/") and shown_path(text) != text for text in texts)


def patch_workload(workload: Workload, summary: str, patch: Patch, safety: Safety = "review") -> Fix:
    owner = workload.object
    if workload.operator:
        return Fix(f"{summary} Its operator makes these pods, so the change belongs in {workload.ref}.")
    if owner is None:
        return Fix(f"{summary} The change belongs in {workload.ref}, which is not in the input.")
    if _grace_rise(workload, patch) > _MOST_SAFE_GRACE_RISE:
        safety = "review"
    if custom := workload.custom:
        paths = [step["path"] for step in patch]
        if all(path.startswith(f"{custom.template_path}/") for path in paths):
            owner = custom.holder
        elif paths != ["/spec/replicas"] or custom.template_path != "/spec/template":
            return Fix(summary)  # Outside the template, each kind has fields of its own.
    fix = patch_object(owner.ref, summary, patch, safety)
    if fix.patch and repeats_masked_text(patch, workload):
        fix = Fix(summary, safety, target=fix.target, unprinted=UnprintedPatch(patch))
    if workload.kind in ("Pod", "Job") and workload.stored:
        summary += f" A {workload.kind}'s spec can't be changed, so edit its manifest and create it again."
        return replace(fix, summary=summary, command=None)
    if owner.controller:
        summary += f" Make the change in {owner.controller.kind} {owner.controller.name}, or its operator will undo it."
        return replace(fix, summary=summary, safety="manual", command=None)
    return fix


def patch_spec(workload: Workload, summary: str, patch: Patch, safety: Safety = "review") -> Fix:
    """`patch` has paths from the pod's spec."""
    return patch_workload(workload, summary, under(workload.spec_path, patch), safety)


def patch_container(
    workload: Workload, container: Container, summary: str, patch: Patch, safety: Safety = "review"
) -> Fix:
    """`patch` has paths from the container, which may be a pod's and not the template's."""
    path, current = workload.container_path(container), workload.spec.container(container.name)
    if path is None or current is None:
        return Fix(f"{summary} Container {container.name} is injected, so change it where it is configured.")
    if current is not container and _probe_outlines(current) != _probe_outlines(container):
        return Fix(f"{summary} The template's probes already differ from this pod's.")
    return patch_workload(workload, summary, under(path, patch), safety)


def annotate_pods(workload: Workload, summary: str, annotations: dict[str, str]) -> Fix:
    path = f"{workload.spec_path.removesuffix('/spec')}/metadata"
    return patch_workload(workload, summary, under(path, annotated(workload.template.metadata, annotations)))


def annotated(metadata: ObjectMeta, annotations: dict[str, str]) -> Patch:
    """Paths are from the metadata."""
    if metadata == ObjectMeta():
        return put("", {"annotations": annotations})
    if not metadata.annotations:
        return put("/annotations", annotations)
    return [step for key, value in annotations.items() for step in put(f"/annotations/{escape(key)}", value)]


def under(prefix: str, patch: Patch) -> Patch:
    return [step | {key: prefix + step[key] for key in ("from", "path") if key in step} for step in patch]


def set_resource(container: Container, group: Literal["requests", "limits"], resource: str, amount: str) -> Patch:
    resources = container.resources
    if getattr(resources, group):
        return put(f"/resources/{group}/{escape(resource)}", amount)
    if resources.requests or resources.limits:
        return put(f"/resources/{group}", {resource: amount})
    return put("/resources", {group: {resource: amount}})


def startup_probe_like(liveness: Probe, seconds: int) -> Patch:
    """Copies the liveness probe inside the object, so that the patch repeats none of its headers or arguments."""
    timing = Probe(period_seconds=min(5, liveness.period))
    return [
        {"op": "copy", "from": "/livenessProbe", "path": "/startupProbe"},
        *(put("/startupProbe/initialDelaySeconds", 0) if liveness.initial_delay_seconds else ()),
        *put("/startupProbe/periodSeconds", timing.period),
        *put("/startupProbe/failureThreshold", threshold_for(timing, seconds)),
    ]


def _grace_rise(workload: Workload, patch: Patch) -> float:
    path, grace = f"{workload.spec_path}/terminationGracePeriodSeconds", workload.spec.termination_grace_period_seconds
    return max((step.get("value", grace) - grace for step in patch if step["path"] == path), default=0)


def _probe_outlines(container: Container) -> list[tuple[object, ...]]:
    """Without ports and paths, which a mesh's injector rewrites."""
    return [
        (role, probe.mechanism, probe.initial_delay_seconds, probe.period, probe.timeout, probe.failures)
        for role, probe in container.probes()
    ]
