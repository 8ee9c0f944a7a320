"""Reads files, folders and standard input into one Snapshot."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from podwright.manifests.cluster_info import LOG_FILE, take_logs, telling_logs
from podwright.manifests.documents import Document, FileOrigin, split
from podwright.manifests.files import OUT_OF_MEMORY, STDIN, display_name, read_utf8
from podwright.manifests.folders import files_under
from podwright.manifests.identity import is_named, metadata_of, misspelling, valid_utf8
from podwright.manifests.limits import MAX_ERRORS_PER_FILE, LimitError
from podwright.manifests.mistakes import TemplateError, is_foreign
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
from podwright.model.words import count_of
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
        self._logs: dict[LogKey, bytes] = {}
        self._found = False
        self._remarks: list[InputError | Skipped] = []
        """On the file that is being read, as are the next two."""
        self._documents = 0
        self._has_object = False

    def read(self, path: str) -> None:
        if path == STDIN or not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where this says no
            self._read_file(path, named=True)
            return
        for inner in files_under(path, self._errors.append):
            self._read_file(inner, named=False)

    def _read_file(self, path: str, *, named: bool) -> None:
        file, real = display_name(path), os.path.realpath(path)
        if real in self._seen:
            return
        self._seen.add(real)
        self._remarks, self._documents, self._has_object = [], 0, False
        try:
            self._read_objects(path, named=named)
        except InputError as error:
            self._remarks.append(error)
        except RecursionError:
            self._remarks.append(LimitError(file, None, "nested too deeply"))
        except MemoryError:
            self._remarks.append(LimitError(file, None, OUT_OF_MEMORY))
        self._found = self._found or self._has_object
        self._keep_remarks(file)

    def _read_objects(self, path: str, *, named: bool) -> None:
        file = display_name(path)
        if not named and os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113
            raise InputError(file, None, "not a regular file; a pipe or a device is read only when it is named")
        data = take_logs(read_utf8(path), self._logs)
        if not named and path.endswith(LOG_FILE):
            return
        found_list = split(file, data, lambda document: self._take(file, document), self._remarks.append)
        self._has_object = self._has_object or (found_list and not self._documents)
        if self._has_object:
            return
        if self._remarks and not named and is_foreign(data, self._remarks[0]):
            self._remarks = [Skipped(f"{file} doesn't parse, and shows no sign of a Kubernetes object")]
        elif named and not self._remarks:
            self._remarks.append(Skipped(f"{file} holds no Kubernetes object"))

    def _keep_remarks(self, file: str) -> None:
        errors = [remark for remark in self._remarks if isinstance(remark, InputError)]
        # Whatever else is wrong with a template follows from its being one.
        if template := next((error for error in errors if isinstance(error, TemplateError)), None):
            errors = [template]
        self._errors += errors[:MAX_ERRORS_PER_FILE]
        if (more := len(errors) - MAX_ERRORS_PER_FILE) > 0:
            self._errors.append(InputError(file, None, f"and {count_of(more, 'more error')}"))
        self._skipped += [remark for remark in self._remarks if isinstance(remark, Skipped)][:MAX_ERRORS_PER_FILE]

    def finish(self, inputs: str) -> Reading:
        if not self._found and not self._errors:
            self._errors.append(InputError(inputs, None, "no Kubernetes object found (one has a kind and a name)"))
        # Several snapshots have no one moment and no one coverage.
        header = self._headers[0] if len(self._headers) == 1 else SnapshotHeader(coverage=Coverage())
        snapshot = Snapshot(
            self._objects.values(),
            # An object that could not be read is not a missing one.
            coverage=replace(header.coverage, listed={}) if self._errors else header.coverage,
            now=header.taken_at,
            version=Version.parse(header.kubernetes_version),
            logs={LogKey(log.namespace, log.pod, log.container): log.text for h in self._headers for log in h.logs},
            origins=self._origins,
        )
        snapshot.logs = {**snapshot.logs, **telling_logs(self._logs, snapshot)}
        return Reading(snapshot, self._errors, self._skipped)

    def _take(self, file: str, document: Document) -> None:
        self._documents += 1
        try:
            kind = kind_for(document.api_version, document.kind)
            if kind is None:
                self._pass_over(document)
            # Helm's values often hold `kind: Deployment`.
            elif document.api_version or metadata_of(document) is not None:
                self._take_known(file, document, kind)
        except (ValueError, RecursionError) as error:
            line = FileOrigin(file, document).line_at(error.path if isinstance(error, InvalidObjectError) else [])
            cause = "nested too deeply" if isinstance(error, RecursionError) else str(error)
            self._remarks.append(InputError(file, line, f"{document.kind}: {cause}" if document.kind else cause))

    def _pass_over(self, document: Document) -> None:
        cause = misspelling(document.api_version, document.kind) if document.kind else "this object has no kind"
        if cause and metadata_of(document) is not None:
            raise ValueError(cause)
        self._has_object = self._has_object or is_named(document)

    def _take_known(self, file: str, document: Document, kind: type[Object]) -> None:
        if isinstance(document.body, msgspec.Raw):
            try:
                found = self._decoder.from_json(kind, document.body)
            except UnicodeDecodeError:
                found = self._decoder.from_json(kind, valid_utf8(document.body))
        else:
            found = self._decoder.from_tree(kind, document.body)
        self._has_object = True
        if isinstance(found, ConfigMap) and (header := SnapshotHeader.from_item(found)):
            self._headers.append(header)
        elif not found.name:
            raise ValueError("metadata.name is missing")
        elif "{{" in found.name:
            self._remarks.append(TemplateError(file, FileOrigin(file, document).line("/metadata/name")))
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
