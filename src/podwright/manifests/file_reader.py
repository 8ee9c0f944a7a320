"""Reads plain files into one Snapshot."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from podwright.manifests.namespaces import in_namespace, sole_namespace
from podwright.manifests.parsing.cluster_info import LOG_FILE, read_log, take_logs, telling_logs
from podwright.manifests.parsing.confinement import require_readable
from podwright.manifests.parsing.file_objects import FileObjects
from podwright.manifests.parsing.files import OUT_OF_MEMORY, display_name, utf8_chunks
from podwright.manifests.parsing.folders import CHART_FILE, KUSTOMIZATION_FILES
from podwright.manifests.parsing.limits import LimitError, NoObjectError
from podwright.manifests.parsing.mistakes import TemplateError, is_encrypted, is_foreign, pasted_line, template_among
from podwright.model.coverage import Coverage
from podwright.model.decoding.decode import Decoder
from podwright.model.errors import InputError
from podwright.model.objects.config import ConfigMap
from podwright.model.objects.controllers import Controller, CronJob
from podwright.model.objects.kinds import KINDS
from podwright.model.objects.meta import Object, Ref, Version
from podwright.model.saved import SnapshotHeader
from podwright.model.snapshot import LogKey, Origin, Snapshot
from podwright.results.findings import Skipped

if TYPE_CHECKING:
    from podwright.manifests.repository.units import Repository


class Reading(Struct, frozen=True):
    snapshot: Snapshot
    """Of a repository, all its units together, with the first of any namesakes."""
    errors: list[InputError]
    """One bad file or object doesn't hide the rest, but the caller must report these and exit with 2."""
    skipped: list[Skipped]
    namespace: str = "default"
    """The one that objects which name none were put in."""
    repository: "Repository | None" = None
    """None for plain files that make one Snapshot."""

    @property
    def ambiguity(self) -> str:
        """Why `snapshot` can't stand for the input, if so."""
        return self.repository.ambiguity if self.repository else ""


class FileReader:
    """`edits` stand in for the text of files, by their real paths."""

    def __init__(self, default_namespace: str, edits: Mapping[str, bytes] = {}) -> None:
        self._namespace, self._edits = default_namespace, edits
        self._decoder = Decoder(default_namespace)
        self._objects: dict[Ref, Object] = {}
        self._origins: dict[Ref, Origin] = {}
        self._undecoded: dict[Ref, Origin] = {}
        """Patches, and manifests that the model can't hold."""
        self._headers: list[SnapshotHeader] = []
        self._errors: list[InputError] = []
        self._skipped: list[Skipped] = []
        self._seen: set[str] = set()
        self._logs: dict[LogKey, bytes] = {}
        self._templates: list[TemplateError] = []
        self._namesakes = defaultdict[Ref, set[str]](set)
        self._contested: set[Ref] = set()
        self.has_object = False

    @property
    def rivals(self) -> list[set[str]]:
        """For each name that stands for different objects, the files that define it."""
        return [self._namesakes[ref] for ref in self._contested]

    def report(self, remark: InputError | Skipped) -> None:
        if isinstance(remark, Skipped):
            self._skipped.append(remark)
        elif not self._errors or str(remark) != str(self._errors[-1]):
            self._errors.append(remark)

    def read_file(self, path: str, *, named: bool, at_top: bool = False) -> None:
        """`at_top` is for a file directly in a folder that was named, which may be a chart's `templates`."""
        if (real := os.path.realpath(path)) not in self._seen:
            self._seen.add(real)
            objects = FileObjects(display_name(path), self._decoder, self._add)
            self._guarded(objects, lambda: self._read_text(objects, path, named=named, at_top=at_top))

    def settle_namespace(self) -> None:
        """Puts what has been read without a namespace, and what is still to come, in the one that was dumped."""
        scope = self._headers[0].coverage.namespace if len(self._headers) == 1 else ""
        self._namespace = scope or sole_namespace(self._objects.values()) or "default"
        self._decoder = Decoder(self._namespace)
        if not any(found.namespaced and not ref.namespace for ref, found in self._objects.items()):
            return
        objects, origins, self._objects, self._origins = self._objects, self._origins, {}, {}
        for ref, found in objects.items():
            self._keep(in_namespace(found, self._namespace), origins.get(ref))
        for index, skipped in enumerate(self._skipped):
            if (subject := skipped.object) and not subject.namespace and KINDS[subject.kind].namespaced:
                self._skipped[index] = replace(skipped, object=subject._replace(namespace=self._namespace))

    def require_object(self, paths: Sequence[str]) -> None:
        if not self.has_object:
            self._errors += self._templates
        if not self.has_object and not self._errors:
            marker = any(os.path.basename(path) in (CHART_FILE, *KUSTOMIZATION_FILES) for path in paths)  # noqa: PTH119
            cause = "; name its folder to have it rendered" if marker else " (one has a kind and a name)"
            self.report(NoObjectError(", ".join(map(display_name, paths)), None, f"no Kubernetes object found{cause}"))

    def finish(self) -> Reading:
        # Several snapshots have no one moment and no one coverage.
        header = self._headers[0] if len(self._headers) == 1 else SnapshotHeader(coverage=Coverage())
        snapshot = Snapshot(
            self._objects.values(),
            # An object that could not be read is not a missing one.
            coverage=replace(header.coverage, listed={}) if self._errors else header.coverage,
            now=header.taken_at,
            version=Version.parse(header.kubernetes_version),
            logs={log.key: log.text for header in self._headers for log in header.logs},
            origins=self._origins_with_undecoded(),
        )
        if self._logs:
            snapshot.logs = {**snapshot.logs, **telling_logs(self._logs, snapshot)}
        return Reading(snapshot, self._errors, self._skipped, self._namespace)

    def _origins_with_undecoded(self) -> dict[Ref, Origin]:
        for ref, origin in self._undecoded.items():
            unplaced = not ref.namespace and KINDS[ref.kind].namespaced
            self._origins.setdefault(ref._replace(namespace=self._namespace) if unplaced else ref, origin)
        return self._origins

    def _guarded(self, objects: FileObjects, read: Callable[[], None]) -> None:
        try:
            read()
        except InputError as error:
            objects.remarks.append(error.with_traceback(None))
        except RecursionError:
            objects.remarks.append(LimitError(objects.file, None, "nested too deeply"))
        except MemoryError:
            objects.remarks.append(LimitError(objects.file, None, OUT_OF_MEMORY))
        self.has_object = self.has_object or objects.has_object
        self._undecoded |= objects.undecoded
        for remark in objects.digest():
            self.report(remark)

    def _read_text(self, objects: FileObjects, path: str, *, named: bool, at_top: bool) -> None:
        file = objects.file
        require_readable(path)
        if not named and os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113
            raise InputError(file, None, "not a regular file; a pipe or a device is read only when it is named")
        if not named and path.endswith(LOG_FILE):
            take_logs(read_log(path), self._logs)
            return
        try:
            data = take_logs(self._stream(objects, path), self._logs)
        except NoObjectError as error:
            objects.remarks.append(error.with_traceback(None) if named else Skipped(str(error)))
            return
        except InputError:
            if named or not is_encrypted(data := _head_of(path)):
                raise
        if not named and is_encrypted(data):
            objects.remarks.append(Skipped(f"{file} is encrypted, and is passed over"))
            return
        objects.read(data)
        template = template_among(objects.remarks, file, data)
        is_helms = at_top and (b".Values" in data or b".Release" in data)
        if template and not named and not is_helms and not is_foreign(data, template):
            self._templates.append(template)
            reason = f"{file} is another tool's template, and is passed over; to check it, pipe in the rendered text"
            objects.remarks = [Skipped(reason, runs_pods=b"containers:" in data)]
            return
        if objects.has_object:
            return
        if objects.remarks and not named and is_foreign(data, template or objects.remarks[0]):
            objects.remarks = [Skipped(f"{file} doesn't parse, and shows no sign of a Kubernetes object")]
        elif not objects.remarks and b"apiVersion" in data and (pasted := pasted_line(file, data)):
            objects.remarks.append(pasted)
        elif named and not objects.remarks:
            objects.remarks.append(Skipped(f"{file} holds no Kubernetes object"))

    def _stream(self, objects: FileObjects, path: str) -> bytes:
        known, edited = len(self._objects), self._edits.get(os.path.realpath(path)) if self._edits else None
        try:
            return objects.stream(utf8_chunks(path) if edited is None else iter([edited]))
        except (InputError, MemoryError):
            # Part of a list would make healthy workloads look short of pods.
            while len(self._objects) > known:
                self._origins.pop(self._objects.popitem()[0], None)
            raise

    def _add(self, found: Object, origin: Origin | None) -> None:
        if isinstance(found, ConfigMap) and (header := SnapshotHeader.from_item(found)):
            self._headers.append(header)
            self._decoder.note_release(Version.parse(header.kubernetes_version))
        elif origin and not found.stored and _is_patch(found, redefines=found.ref in self._objects):
            reason = f"is only part of a {found.kind}, such as a kustomize patch; check the rendered output"
            self._skipped.append(Skipped(f"{_place(origin)} {reason}", object=found.ref, runs_pods=True))
            self._undecoded[found.ref] = origin
        else:
            self._keep(found, origin)

    def _keep(self, found: Object, origin: Origin | None) -> None:
        ref = found.ref
        if origin:
            if (earlier := self._origins.get(ref)) and not found.stored:
                self._namesakes[ref] |= {earlier.file, origin.file}
                if self._objects[ref] != found:
                    self._contested |= {ref} if found.namespaced and not self._objects[ref].stored else set()
                    reason = f"defined at {_place(earlier)} and again at {_place(origin)}; only the later one is judged"
                    self._skipped.append(Skipped(reason, object=ref))
            self._origins[ref] = origin
        self._objects[ref] = found


def _head_of(path: str) -> bytes:
    with suppress(OSError, ValueError), Path(path).open("rb") as file:
        return file.read(16)
    return b""


def _place(origin: Origin) -> str:
    return f"{origin.file}:{origin.line()}"


def _is_patch(found: Object, *, redefines: bool) -> bool:
    if not isinstance(found, Controller | CronJob):
        return False
    spec = found.spec.job_template.spec if isinstance(found, CronJob) else found.spec
    containers = spec.template.spec.containers
    imageless = not all(container.image for container in containers)
    return not containers or (spec.selector is None and (imageless or (redefines and found.api == "apps/v1")))
