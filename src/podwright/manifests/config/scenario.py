"""Reads a scenario file, and the files that it refers to."""

import difflib
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast, get_args

import msgspec

from podwright.manifests.config.policy import load_policy
from podwright.manifests.config.timings import load_measurement
from podwright.manifests.parsing.confinement import require_readable
from podwright.manifests.parsing.files import STDIN, display_name, read_small
from podwright.manifests.parsing.tree import Mapping, line_of
from podwright.manifests.parsing.yaml_tree import load_unambiguous
from podwright.manifests.reader import read_files
from podwright.model import durations
from podwright.model.decoding.decode import InvalidObjectError
from podwright.model.decoding.go_values import as_go_reads
from podwright.model.decoding.json_codec import decode_hook
from podwright.model.errors import InputError
from podwright.model.scenario import FORMAT_VERSION, LONGEST_RUN, ExpectedOutcome, Scenario, Script, Seconds
from podwright.model.snapshot import Snapshot


def parse_seconds(value: object) -> Seconds:
    """A duration that a run can last. Raises ValueError."""
    number = isinstance(value, int | float) and not isinstance(value, bool)
    seconds = cast(float, value) if number else durations.parse_seconds(value) if isinstance(value, str) else None
    if seconds is None:
        raise ValueError(f"{value!r} is not a duration (such as 90s, 5m or 1h30m)")
    if not 0 <= seconds <= LONGEST_RUN:
        raise ValueError(f"{value} is not between 0s and {LONGEST_RUN // 3600}h")
    return Seconds(seconds)


def scenario_schema() -> dict[str, Any]:
    def described(kind: type) -> dict[str, Any]:
        if kind is Seconds:
            return {"type": ["number", "string"], "minimum": 0, "pattern": r"^([0-9.]+(ms|s|m|h)?)+$"}
        return {"type": ["number", "string"]}

    schema = msgspec.json.schema(Scenario, schema_hook=described)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def load_script(path: str, namespace: str | None, warn: Callable[[str], None]) -> Script:
    """`namespace` overrides the file's. The paths in `cluster` come back usable from here. Raises InputError."""
    file, folder = display_name(path), Path() if path == STDIN else Path(path).parent
    tree = _only_document(file, read_small(path))
    scenario = _convert(file, tree)
    namespace = namespace or scenario.namespace

    def beside(name: str, where: list[str | int]) -> str:
        found = str(folder / name)
        require_readable(found)
        try:
            Path(found).stat()
        except (OSError, ValueError):
            raise InputError(file, line_of(tree, where), f"there is no file {found}") from None
        return str(Path(found).absolute()) if found == STDIN else found

    manifests, policies, last = {}, {}, 0.0
    for index, step in enumerate(scenario.steps):
        if step.at is not None and step.at < last:
            raise InputError(file, line_of(tree, ["steps", index, "at"]), "steps must be in the order of their times")
        last = step.at or last
        if step.apply:
            manifests[step.apply] = read_manifest(beside(step.apply, ["steps", index, "apply"]), namespace)
        if step.deschedule and (policy := step.deschedule.policy):
            policies[policy] = load_policy(beside(policy, ["steps", index, "deschedule", "policy"]), warn=warn)
    cluster = tuple(beside(name, ["cluster", index]) for index, name in enumerate(scenario.cluster))
    timings = [load_measurement(beside(name, ["timings", index])) for index, name in enumerate(scenario.timings)]
    lists = {"steps": scenario.steps, "programs": scenario.programs}
    parts: list[list[str | int]] = [[key] for key in tree]
    parts += [[key, index] for key, items in lists.items() for index in range(len(items))]
    places = {"/".join(map(str, part)): f"{file}:{line_of(tree, part)}" for part in parts}
    scenario = msgspec.structs.replace(scenario, cluster=cluster, namespace=namespace)
    return Script(scenario, file, places, manifests, policies, timings)


def read_manifest(path: str, namespace: str | None) -> Snapshot:
    """Without `namespace`, objects that name none are left so, for the cluster to decide."""
    reading = read_files([path], namespace or "")
    if reading.errors:
        raise reading.errors[0]
    if reading.ambiguity:
        raise InputError(display_name(path), None, reading.ambiguity)
    if not any(reading.snapshot):
        cause = reading.skipped[0].reason if reading.skipped else "it holds nothing that podwright reads"
        raise InputError(display_name(path), None, cause)
    return reading.snapshot


def _only_document(file: str, data: bytes) -> Mapping:
    documents = load_unambiguous(file, data)
    if any(isinstance(document, Mapping) and "apiVersion" in document for document in documents):
        raise InputError(file, 1, "this is a manifest, not a scenario; try: podwright simulate apply FILE")
    if len(documents) != 1 or not isinstance(tree := documents[0], Mapping):
        raise InputError(file, 1, f"a scenario is one mapping that begins with version: {FORMAT_VERSION}")
    if tree.get("version") not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise InputError(file, line_of(tree, ["version"]), f"this release reads version: {FORMAT_VERSION} only")
    tree["version"] = FORMAT_VERSION
    return tree


def _convert(file: str, tree: Mapping) -> Scenario:
    def hook(kind: type, value: Any) -> Any:
        return parse_seconds(value) if kind is Seconds else decode_hook(kind, value)

    try:
        return msgspec.convert(as_go_reads(tree), Scenario, dec_hook=hook)
    except msgspec.ValidationError as error:
        invalid = InvalidObjectError(error)
        if invalid.path == ["expect", "outcome"]:
            cause = f"expect.outcome must be one of {', '.join(get_args(ExpectedOutcome))}"
            raise InputError(file, line_of(tree, invalid.path), cause) from None
        if not (unknown := re.search(r"unknown field `(.*)`", str(error).partition(" - at `$")[0], re.S)):
            raise InputError(file, line_of(tree, invalid.path), str(invalid)) from None
        close = difflib.get_close_matches(unknown[1], [key for key in _keys() if key != unknown[1]], n=1)
        cause = f"unknown key {unknown[1]}" + (f"; did you mean {close[0]}?" if close else "")
        raise InputError(file, line_of(tree, [*invalid.path, unknown[1]]), cause) from None


def _keys() -> Sequence[str]:
    return [key for part in scenario_schema()["$defs"].values() for key in part["properties"]]
