"""The flags that say where `check` may look inside images."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import click

from podwright.checks.engine import to_judge
from podwright.cli.console import warn
from podwright.cli.inquiry import Inquiry
from podwright.cli.option_groups import option_group
from podwright.images.build_files import BuildFiles, build_files
from podwright.manifests.reader import Reading
from podwright.model.workload import workloads
from podwright.report.terminal import plain

if TYPE_CHECKING:
    from podwright.images.finder import ImageFinder


@dataclass
class ImageSources:
    image_links: Sequence[tuple[str, str]] = ()
    registry: bool = False
    dockerfiles: bool = True
    chains: bool = False
    _files: BuildFiles | None = field(default=None, init=False)
    _finder: "ImageFinder | None" = field(default=None, init=False)

    def add_to(self, inquiry: Inquiry, reading: Reading) -> Reading:
        if self._files is None:
            self._files = build_files(filter(os.path.isdir, inquiry.paths if self.dockerfiles else ()))
        if not (self.image_links or self.registry or self._files.dockerfiles):
            return reading
        from podwright.images.finder import ImageFinder, Link, source_at

        if first := self._finder is None:
            for _, path in self.image_links:
                source_at(path)  # A wrong path is an error, whether or not some workload needs it.
        links = [Link(*link) for link in self.image_links]
        timeout = inquiry.target.request_timeout if self.registry else None
        self._finder = self._finder or ImageFinder(links, self._files, timeout, _tell)
        snapshot, only = reading.snapshot, inquiry.only(reading.snapshot)
        everything = workloads(snapshot)
        found = self._finder.find(snapshot, to_judge(everything, snapshot, only), everything)
        for link in self._finder.unused if first and not reading.alternatives else ():
            warn(f"--image {link.name}: no container that is checked runs such an image")
        return replace(
            reading,
            snapshot=snapshot.with_images(found.images),
            errors=[*reading.errors, *found.errors],
            skipped=[*reading.skipped, *found.skipped],
        )


def _tell(progress: str) -> None:
    if sys.stderr.isatty():
        click.echo(f"podwright: {plain(progress)}", err=True)


def _links(ctx: click.Context, param: click.Parameter, words: Sequence[str]) -> list[tuple[str, str]]:
    pairs = [word.partition("=")[::2] for word in words]
    if not all(name and path for name, path in pairs):
        raise click.BadParameter("expected NAME=PATH, such as shop/web=./web")
    return [(name, os.path.expanduser(path)) for name, path in pairs]  # noqa: PTH111 - the path stays as written


image_options = option_group(
    "images",
    ImageSources,
    click.option(
        "--image",
        "image_links",
        multiple=True,
        metavar="NAME=PATH",
        callback=_links,
        help="Read this image from a build folder, a Dockerfile, or an OCI or `docker save` archive. Repeatable.",
    ),
    click.option("--registry", is_flag=True, help="Read images from their registries, with your Docker credentials."),
    click.option(
        "--dockerfiles/--no-dockerfiles",
        default=True,
        help="Link images to the Dockerfiles in the checked folders, where that is evident.  [default: on]",
    ),
    click.option("--chains", is_flag=True, help="Also show how each container's stop signal gets to its servers."),
)
