"""Adds to a reading what can be seen inside its containers' images."""

import os
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from podwright.app.session import Session
from podwright.checks.scope import to_judge
from podwright.images.build_files import BuildFiles, build_files
from podwright.manifests.reader import Reading
from podwright.model.objects.meta import Ref
from podwright.model.workload import workloads

if TYPE_CHECKING:
    from podwright.images.finder import ImageFinder


class ImageSources(Struct, frozen=True):
    """Where `check` may look."""

    links: Sequence[tuple[str, str]] = ()
    """An image's name, and its build folder, Dockerfile or archive."""
    registry: bool = False
    dockerfiles: bool = True
    """Whether to link images to the Dockerfiles in the checked folders, where that is evident."""


class ImageLookup:
    def __init__(self, session: Session, sources: ImageSources, paths: Sequence[str]) -> None:
        self._session, self._sources, self._paths = session, sources, paths
        self._first = True

    def add_to(self, reading: Reading, only: Callable[[], Collection[Ref] | None]) -> Reading:
        """For the workloads that `only` gives, which is asked only if there is somewhere to look."""
        if not (self._sources.links or self._sources.registry or self._files.dockerfiles):
            return reading
        snapshot, everything = reading.snapshot, workloads(reading.snapshot)
        found = self._finder.find(snapshot, to_judge(everything, snapshot, only()), everything)
        return replace(
            reading,
            snapshot=snapshot.with_images(found.images),
            errors=[*reading.errors, *found.errors],
            skipped=[*reading.skipped, *found.skipped],
        )

    def warn_of_unused_links(self) -> None:
        """Once, after the first reading."""
        for link in self._finder.unused if self._first and self._sources.links else ():
            self._session.listener.warn(f"--image {link.name}: no container that is checked runs such an image")
        self._first = False

    @cached_property
    def _files(self) -> BuildFiles:
        return build_files(filter(os.path.isdir, self._paths if self._sources.dockerfiles else ()))

    @cached_property
    def _finder(self) -> "ImageFinder":
        from podwright.images.finder import ImageFinder, Link, source_at

        for _, path in self._sources.links:
            source_at(path)  # A wrong path is an error, whether or not some workload needs it.
        timeout = self._session.target.request_timeout if self._sources.registry else None
        links = [Link(*link) for link in self._sources.links]
        return ImageFinder(links, self._files, timeout, self._session.listener.detail)
