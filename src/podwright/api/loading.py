"""Reads files or a live cluster."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from podwright.app.check import Checker, CheckRequest
from podwright.app.images import ImageSources
from podwright.app.listener import Listener
from podwright.app.session import Session
from podwright.cluster.client.access import Target
from podwright.manifests.reader import Reading, read_files
from podwright.model.errors import PodwrightError, UnreadInputError
from podwright.model.snapshot import Snapshot
from podwright.results.findings import Skipped

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]


@dataclass(frozen=True)
class Loaded:
    """A cluster, or a set of files, at one moment. It can be asked any number of questions."""

    reading: Reading = field(repr=False)
    namespace: str | None
    """The one that names are looked up in, if any."""
    target: Target | None
    """The cluster that it came from; None for files."""
    paths: Sequence[str] = ()
    default_namespace: str | None = None
    """That of the manifests that name none."""
    client_flags: tuple[str, ...] = ()
    """For printed commands, as of the reading: the current context may have changed since."""

    @property
    def snapshot(self) -> Snapshot:
        return self.reading.snapshot

    def session(self, listener: Listener | None = None) -> Session:
        of_files = Target(namespace=self.default_namespace, all_namespaces=self.namespace is None)
        session = Session(self.target or of_files, listener)
        session.client_flags = self.client_flags
        return session


class Warnings(Listener):
    """A library prints nothing, so what a command would warn of goes into the result."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def warn(self, message: str) -> None:
        self.messages.append(message)


def load(
    paths: Paths | None = None,
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    kubeconfig: Path | None = None,
    context: str | None = None,
    request_timeout: float = 30,
    images: Mapping[str, Path] | None = None,
    registry: bool = False,
    dockerfiles: bool = True,
) -> Loaded:
    """Reads files and folders, as `-f` does; or without `paths`, the cluster that kubectl would.

    `images` maps an image's name to its build folder, Dockerfile or archive, as `--image` does.
    """
    listed = [] if paths is None else _listed(paths)
    if not request_timeout > 0 and (registry or not listed):
        raise PodwrightError("request_timeout must be above 0")
    target, listener = Target(file_of(kubeconfig), context, namespace, all_namespaces, request_timeout), Warnings()
    links = [(name, os.fspath(path)) for name, path in (images or {}).items()]
    request = CheckRequest(paths=listed, images=ImageSources(links, registry, dockerfiles))
    with Session(target, listener) as session:
        reading = _whole(Checker(session, request).read())
    reading = replace(reading, skipped=[*map(Skipped, listener.messages), *reading.skipped])
    covered = reading.snapshot.coverage.namespace
    if not listed:
        return Loaded(
            reading,
            covered or None,
            replace(target, context=reading.snapshot.coverage.context or context),
            client_flags=session.client_flags,
        )
    return Loaded(
        reading, None if all_namespaces else covered or namespace, None, listed, namespace, session.client_flags
    )


def read_whole(paths: Paths, namespace: str) -> Reading:
    return _whole(read_files(_listed(paths), namespace))


def _whole(reading: Reading) -> Reading:
    """A caller might overlook a list of errors, and take part of the input for all of it. So they are raised."""
    if reading.errors:
        raise UnreadInputError(reading.errors)
    return reading


def _listed(paths: Paths) -> list[str]:
    listed = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not listed or not all(listed):  # A glob that matched nothing must not come to mean the live cluster.
        raise PodwrightError("a path, or the list of paths, is empty")
    return listed


def file_of(path: Path | None) -> str | None:
    return None if path is None else os.fspath(path)


def words(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
