"""Reads a repository: each unit into a Snapshot of its own."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from podwright.manifests.file_reader import FileReader, Reading
from podwright.manifests.parsing.folders import FolderEntry
from podwright.manifests.rendering.renderer import Renderer
from podwright.manifests.rendering.repository_files import RepositoryFiles, parent
from podwright.manifests.rendering.tools import MissingToolError
from podwright.manifests.repository.deployer_context import DeployerContext, remotes_of
from podwright.manifests.repository.discovery import Discovery, deploys
from podwright.manifests.repository.origins import Decoded, decode
from podwright.manifests.repository.packages import holds_values, package_jobs, root_of
from podwright.manifests.repository.units import Repository, Unit, UnitReading
from podwright.manifests.unit_options import UnitOptions, is_deployer
from podwright.model.errors import InputError
from podwright.model.objects.meta import Object, Ref
from podwright.model.snapshot import Origin, Snapshot
from podwright.model.words import some_of
from podwright.results.findings import Skipped


def read_repository(
    paths: Sequence[str],
    entries: Sequence[FolderEntry],
    errors: Sequence[InputError],
    namespace: str | None,
    options: UnitOptions | None,
) -> Reading:
    """`errors` are those of listing the folders."""
    return _RepositoryReader(paths, entries, errors, namespace, options).read()


class _RepositoryReader:
    def __init__(
        self,
        paths: Sequence[str],
        entries: Sequence[FolderEntry],
        errors: Sequence[InputError],
        namespace: str | None,
        options: UnitOptions | None,
    ) -> None:
        self._again = partial(read_repository, paths, entries, errors, namespace)
        self._paths, self._entries, self._asked_namespace = paths, list(dict.fromkeys(entries)), namespace
        self._for_check, options = options is not None, options or UnitOptions()
        one_by_one = {entry.path for entry in entries if entry.named and entry.form == "file"}
        self._tops = [path for path in paths if path not in one_by_one]
        root = root_of(entries, self._tops)
        renderer = options.renderer or Renderer(fetch=options.fetch, kubernetes_version=options.kubernetes_version)
        remotes = remotes_of(root) if options.remotes is None else options.remotes
        self._options = replace(options, renderer=renderer, remotes=remotes)
        self._files = RepositoryFiles(root, renderer.cache, options.edits, absolute=Path(self._tops[0]).is_absolute())
        self._around = DeployerContext(self._files, renderer, remotes, [self._files.path_of(top) for top in self._tops])
        self._errors, self._skipped = list(errors), list[Skipped]()

    def read(self) -> Reading:
        has_chart = any(entry.named and entry.form == "chart" for entry in self._entries)
        values = [entry.path for entry in self._entries if has_chart and holds_values(entry)]
        named = [e for e in self._entries if e.named and e.form == "file" and e.path not in values]
        # A chart is rendered for its namespace, which only the named files can tell.
        given = self._read_plain(named, self._asked_namespace)[0]
        self._namespace, self._context = given.namespace, given.snapshot
        packages, loose = self._inside_the_root()
        jobs = list(package_jobs(packages, values, self._namespace, self._around, self._errors.append))
        discovery = Discovery(self._around, self._options.progress, follow=self._for_check)
        units = discovery.run(jobs, list(loose))
        readings = [UnitReading(None, given.snapshot, frozenset(_refs(given.snapshot)))] if named else []
        self._take(given)
        if self._options.changed is None:
            readings += self._folders(self._unused(loose, packages, discovery, units))
        else:
            units = self._reached(units, self._options.changed, discovery)
        readings += (each for unit in units if not unit.failure and (each := self._decode(unit)))
        failed = [unit for unit in units if unit.failure]
        self._tell_of(failed)
        if not (self._errors or units or self._options.changed or any(each.own for each in readings)):
            (nothing := FileReader("")).require_object(self._paths)
            self._take(nothing.finish())
        together, ambiguity = _together(self._context, readings)
        asked = frozenset(map(self._files.path_of, self._options.changed or self._paths))
        repository = Repository(readings, failed, self._files, self._options, self._again, ambiguity, asked)
        errors = list({str(error): error for error in self._errors}.values())
        return Reading(together, errors, list(dict.fromkeys(self._skipped)), self._namespace, repository)

    def _inside_the_root(self) -> tuple[dict[str, FolderEntry], dict[str, FolderEntry]]:
        """The packages, and the files that were found in folders, by their paths from the root."""
        packages, loose, outside = dict[str, FolderEntry](), dict[str, FolderEntry](), []
        for entry in sorted(self._entries, key=lambda entry: entry.named):
            if entry.named and entry.form == "file":
                continue
            if (path := self._files.inside(".", self._files.path_of(entry.path))) is None:
                outside.append(entry.path)
            elif entry.form == "file":
                loose.setdefault(path, entry)
            else:
                packages[path] = entry
        if outside:
            self._skipped.append(Skipped(f"Not read, since a link leads out of the repository: {some_of(outside)}"))
        return packages, loose

    def _reached(self, units: list[Unit], changed: Iterable[str], discovery: Discovery) -> list[Unit]:
        paths = {self._files.path_of(file) for file in changed}
        for unit in units:
            unit.rendering.inputs |= discovery.deployed_files(unit) if unit.failure else set()
        return [unit for unit in units if not paths.isdisjoint(unit.sources)]

    def _unused(
        self, loose: dict[str, FolderEntry], packages: Iterable[str], discovery: Discovery, units: Sequence[Unit]
    ) -> dict[str, FolderEntry]:
        files = self._files
        if any(isinstance(unit.failure, MissingToolError) and files.kustomization_in(unit.entry) for unit in units):
            return loose  # Unpatched is better than unread, and the exit code says so.
        homes = {path for path in packages if files.kustomization_in(path)}
        listed = discovery.used.union(*map(discovery.closure, homes))
        declared = {written.file for unit in units for written in unit.declaration}
        unused, unlisted = {}, []
        for path, entry in loose.items():
            if path in listed:
                continue
            if homes.isdisjoint(map(str, PurePosixPath(path).parents)):
                unused[path] = entry
            elif b"apiVersion" in files.text(path) and path not in declared:
                unlisted.append(entry.path)
        if unlisted:
            reason = f"Not judged, since the kustomization around them doesn't list them: {some_of(unlisted)}"
            self._skipped.append(Skipped(reason))
        return unused

    def _read_plain(self, entries: Iterable[FolderEntry], namespace: str | None) -> tuple[Reading, list[set[str]]]:
        edits = {os.path.realpath(self._files.location(path)): text for path, text in self._options.edits.items()}
        reader = FileReader(namespace or "", edits)
        for entry in entries:
            reader.read_file(entry.path, named=entry.named)
        if namespace is None:
            reader.settle_namespace()
        return reader.finish(), reader.rivals

    def _folders(self, loose: dict[str, FolderEntry]) -> Iterator[UnitReading]:
        """Plain files are one unit, but for the folders that define one name differently."""
        namespace = self._namespace if any(self._context) else self._asked_namespace
        reading, rivals = self._read_plain(loose.values(), namespace)
        paths = {entry.path: path for path, entry in loose.items()}
        cuts = {cut for files in rivals for cut in _cuts({parent(paths[file]) for file in files})}
        tops = [self._files.path_of(top) for top in self._tops]
        rest, groups = posixpath.commonpath(tops) or ".", defaultdict[str, list[FolderEntry]](list)
        for path, entry in loose.items():
            above = (folder for folder in map(str, PurePosixPath(path).parents) if self._for_check and folder in cuts)
            groups[next(above, rest)].append(entry)
        for name, entries in groups.items():
            own = reading if len(groups) == 1 else self._read_plain(entries, namespace)[0]
            self._take(own)
            objects = [each for each in own.snapshot if not self._is_followed(each)]
            if own.snapshot.coverage.listed or any(each.stored for each in objects):
                yield UnitReading(name, own.snapshot, frozenset(_refs(own.snapshot)))
            elif origins := dict(own.snapshot.origins):
                yield UnitReading(name, self._in_context(objects, origins), frozenset(origins))

    def _is_followed(self, found: Object) -> bool:
        return self._for_check and not found.stored and is_deployer(found.api, found.kind)

    def _decode(self, unit: Unit) -> UnitReading | None:
        rendering = unit.rendering
        for runs_pods, notes in ((False, rendering.notes), (True, rendering.gaps)):
            for note in notes:
                if runs_pods and not self._for_check:
                    self._errors.append(InputError(self._shown(unit), None, note))
                else:
                    self._skipped.append(Skipped(f"{_sentence(note)}.", unit=unit.name, runs_pods=runs_pods))
        if unit.marker and not rendering.objects and not rendering.gaps:
            self._skipped.append(Skipped(f"{self._shown(unit)} renders to no Kubernetes object"))
        first, second = decode(unit, self._files, lambda each: not (self._for_check and deploys(each)))
        for remark in first.remarks:
            if isinstance(remark, Skipped):
                self._skipped.append(remark)
            elif unit.named or not self._for_check:
                self._errors.append(remark)
            else:  # The rules still validate its text.
                self._skipped.append(Skipped(str(remark), unit=unit.name, runs_pods=True))
        if second and not rendering.notes:
            reason = "What depends on a number that is written as ${NAME} is not judged, since nothing sets it."
            self._skipped.append(Skipped(reason, unit=unit.name))

        def snapshot(decoded: Decoded) -> Snapshot:
            return self._in_context(decoded.objects.values(), decoded.origins)

        own = frozenset((*first.objects, *first.origins))
        return UnitReading(unit.name, snapshot(first), own, unit, first.rendered, second and snapshot(second))

    def _in_context(self, objects: Iterable[Object], origins: dict[Ref, Origin]) -> Snapshot:
        return self._context.revised(objects, origins)

    def _tell_of(self, failed: Sequence[Unit]) -> None:
        without_tool = defaultdict[str, list[str]](list)
        for unit in failed:
            cause = str(unit.failure)
            if isinstance(unit.failure, MissingToolError):
                without_tool[cause].append(self._shown(unit))
            elif unit.named or not self._for_check:
                self._errors.append(InputError(self._shown(unit), None, cause))
            else:
                self._skipped.append(Skipped(f"Not rendered: {cause}.", unit=unit.name, runs_pods=True))
        self._errors += (InputError(some_of(names), None, cause) for cause, names in without_tool.items())

    def _shown(self, unit: Unit) -> str:
        return unit.name if unit.deployer else self._files.shown(unit.entry) + unit.name.removeprefix(unit.entry)

    def _take(self, reading: Reading) -> None:
        self._errors += reading.errors
        self._skipped += reading.skipped


def _sentence(note: str) -> str:
    first = note.partition(" ")[0]
    return (
        note[0].upper() + note[1:]
        if first in ("its", "it", "the", "what", "one", "only", "these", "defaults")
        else note
    )


def _refs(snapshot: Snapshot) -> set[Ref]:
    return {*snapshot.origins, *(each.ref for each in snapshot)}


def _cuts(folders: set[str]) -> Iterator[str]:
    """The outermost folders that keep these apart."""
    if len(folders) < 2:
        return
    depth = len(PurePosixPath(posixpath.commonpath(list(folders))).parts)
    below = defaultdict[str, set[str]](set)
    for folder in folders:
        if len(parts := PurePosixPath(folder).parts) > depth:
            below["/".join(parts[: depth + 1])].add(folder)
    for cut, inner in below.items():
        yield cut
        yield from _cuts(inner)


def _together(context: Snapshot, readings: Sequence[UnitReading]) -> tuple[Snapshot, str]:
    """One Snapshot of all, and what is wrong with taking it for a cluster."""
    objects, origins, owners, ambiguity = dict[Ref, Object](), dict[Ref, Origin](), dict[Ref, UnitReading](), ""
    for reading in readings:
        for found in reading.snapshot if reading.name else ():
            if (ref := found.ref) not in reading.own:
                continue
            first = owners.get(ref)
            if first and first.unit and found.namespaced and objects[ref] != found:
                ambiguity = ambiguity or f"{first.name} and {reading.name} both define {ref}; name one at a time"
            elif not first or not first.unit:
                objects[ref], owners[ref] = found, reading
                origins |= {ref: origin} if (origin := reading.snapshot.origins.get(ref)) else {}
    plain = next((each.snapshot for each in readings if not each.unit and each.snapshot.coverage.listed), context)
    return plain.revised([*(context if plain is not context else ()), *objects.values()], origins), ambiguity
