"""Reads files, folders and standard input into one Snapshot."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from podwright.manifests.documents import Document, FileOrigin, split
from podwright.manifests.files import STDIN, display_name, files_under, read_utf8
from podwright.model.config import ConfigMap, Secret
from podwright.model.controllers import Controller, CronJob
from podwright.model.coverage import Coverage
from podwright.model.decode import Decoder, InvalidObjectError
from podwright.model.errors import InputError
from podwright.model.events import Event
from podwright.model.kinds import kind_for
from podwright.model.meta import Object, Ref, Version
from podwright.model.saved import SnapshotHeader
from podwright.model.snapshot import LogKey, Snapshot
from podwright.results.findings import Skipped


@dataclass(frozen=True)
class Reading:
    snapshot: Snapshot
    errors: list[InputError]
    """One bad file or object doesn't hide the rest, but the caller must report these and exit with 2."""
    skipped: list[Skipped]


def read_files(paths: Iterable[str | os.PathLike[str]], default_namespace: str = "default") -> Reading:
    reader = _Reader(default_namespace)
    names = list(dict.fromkeys(os.fspath(path) for path in paths))
    for path in names:
        reader.read(path)
    return reader.finish(", ".join(map(display_name, names)))


class _Reader:
    def __init__(self, default_namespace: str) -> None:
        self._decoder = Decoder(default_namespace)
        self._objects: dict[Ref, Object] = {}
        self._origins: dict[Ref, FileOrigin] = {}
        self._headers: list[SnapshotHeader] = []
        self._errors: list[InputError] = []
        self._skipped: list[Skipped] = []
        self._seen: set[str] = set()
        self._found = False

    def read(self, path: str, *, named: bool = True) -> None:
        file = display_name(path)
        try:
            if path != STDIN and os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where this says no
                for inner in files_under(path):
                    self.read(inner, named=False)
            elif (real := os.path.realpath(path)) not in self._seen:
                self._seen.add(real)
                if split(file, read_utf8(path), lambda document: self._take(file, document)):
                    self._found = True
                elif named:
                    self._skipped.append(Skipped(f"{file} holds no Kubernetes object"))
        except InputError as error:
            self._errors.append(error)

    def finish(self, inputs: str) -> Reading:
        if not self._found and not self._objects and not self._errors:
            self._errors.append(InputError(inputs, None, "no Kubernetes object found (none has apiVersion and kind)"))
        # Several snapshots have no one moment and no one coverage.
        header = self._headers[0] if len(self._headers) == 1 else SnapshotHeader(coverage=Coverage())
        snapshot = Snapshot(
            self._objects.values(),
            coverage=header.coverage,
            now=header.taken_at,
            version=Version.parse(header.kubernetes_version),
            logs={LogKey(log.namespace, log.pod, log.container): log.text for h in self._headers for log in h.logs},
            origins=self._origins,
        )
        return Reading(snapshot, self._errors, self._skipped)

    def _take(self, file: str, document: Document) -> None:
        kind = kind_for(document.api_version, document.kind)
        if kind is None:
            return
        try:
            if isinstance(document.body, msgspec.Raw):
                found = self._decoder.from_json(kind, document.body)
            else:
                found = self._decoder.from_tree(kind, document.body)
            header = SnapshotHeader.from_item(found) if isinstance(found, ConfigMap) else None
        except (ValueError, RecursionError) as error:
            line = FileOrigin(file, document).line_at(error.path if isinstance(error, InvalidObjectError) else [])
            self._errors.append(InputError(file, line, f"{document.kind}: {error}"))
            return
        if header:
            self._headers.append(header)
        elif not found.name:
            self._errors.append(InputError(file, document.line, f"{document.kind}: metadata.name is missing"))
        else:
            self._add(found, file, document)

    def _add(self, found: Object, file: str, document: Document) -> None:
        ref, place = found.ref, f"{file}:{document.line}"
        if _is_patch(found, redefines=ref in self._objects):
            reason = f"{place} is only part of a {found.kind}, such as a kustomize patch; check the rendered output"
            self._skipped.append(Skipped(reason, object=ref))
            return
        if (earlier := self._origins.get(ref)) and self._objects[ref] != found and not found.stored:
            reason = f"defined at {earlier.file}:{earlier.line()} and again at {place}; only the later one is judged"
            self._skipped.append(Skipped(reason, object=ref))
        self._objects[ref] = found
        if not isinstance(found, Event):
            # Findings point at fields of top owners only, and a Secret's text is not kept at all.
            bulky = isinstance(found, Secret | ConfigMap) or (found.controller and found.kind in ("Pod", "ReplicaSet"))
            self._origins[ref] = FileOrigin(file, document, keep_body=not bulky)


def _is_patch(found: Object, *, redefines: bool) -> bool:
    if found.stored or not isinstance(found, Controller | CronJob):
        return False
    spec = found.spec.job_template.spec if isinstance(found, CronJob) else found.spec
    containers = spec.template.spec.containers
    imageless = not all(container.image for container in containers)
    return not containers or (spec.selector is None and (imageless or (redefines and found.api == "apps/v1")))
