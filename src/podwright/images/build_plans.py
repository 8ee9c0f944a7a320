"""Which Dockerfile gives which image, according to Skaffold and Compose."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from podwright.images.build import Recipe
from podwright.images.dockerfile import MAX_BYTES

_OTHER_BUILDERS = ("jib", "ko", "buildpacks", "bazel", "custom")
_MAX_IMAGES = 1000


def planned_builds(path: Path) -> list[tuple[str, Recipe | None]]:
    """No recipe means that the image is built, but not from a Dockerfile in sight."""
    try:
        if path.stat().st_size > MAX_BYTES:
            return []
        # The base loader leaves scalars as text and merges nothing, so aliases can't multiply the work.
        documents = [one for one in yaml.load_all(path.read_bytes(), yaml.BaseLoader) if isinstance(one, dict)]
    except (OSError, yaml.YAMLError, RecursionError):
        return []  # The reader of manifests reports the same file.
    read = _skaffold if path.name.startswith("skaffold") else _compose
    return list(islice((pair for document in documents for pair in read(document, path.parent)), _MAX_IMAGES))


def _mapping(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _text(parent: dict[str, Any], key: str, default: str = "") -> str:
    value = parent.get(key)
    return value if isinstance(value, str) and value else default


def _skaffold(document: dict[str, Any], folder: Path) -> Iterator[tuple[str, Recipe | None]]:
    artifacts = _mapping(document, "build").get("artifacts")
    for artifact in artifacts if isinstance(artifacts, list) else ():
        if isinstance(artifact, dict) and (image := _text(artifact, "image")):
            options = _mapping(artifact, "docker") or _mapping(artifact, "kaniko")
            recipe = _recipe(folder / _text(artifact, "context", "."), options, "buildArgs")
            yield image, None if any(builder in artifact for builder in _OTHER_BUILDERS) else recipe


def _compose(document: dict[str, Any], folder: Path) -> Iterator[tuple[str, Recipe | None]]:
    for service in _mapping(document, "services").values():
        if isinstance(service, dict) and (image := _text(service, "image")) and "build" in service:
            options = _mapping(service, "build") or {"context": _text(service, "build")}
            recipe = _recipe(folder / _text(options, "context", "."), options, "args")
            yield image, None if {"<<", "dockerfile_inline"} & options.keys() else recipe


def _recipe(context: Path, options: dict[str, Any], arguments_key: str) -> Recipe | None:
    written = options.get(arguments_key)
    listed = [one for one in written[:100] if isinstance(one, str)] if isinstance(written, list) else []
    pairs = (*(one.partition("=")[::2] for one in listed), *islice(_mapping(options, arguments_key).items(), 100))
    # An empty value, `$X` and `{{.X}}` come from the environment of the build.
    arguments = tuple((k, v if isinstance(v, str) and v and "$" not in v and "{{" not in v else None) for k, v in pairs)
    dockerfile = Path(os.path.normpath(context / _text(options, "dockerfile", "Dockerfile")))
    target = _text(options, "target")
    if "$" in target or not os.path.isfile(dockerfile):  # noqa: PTH113 - Path.is_file raises where this says no
        return None
    return Recipe(dockerfile, Path(os.path.normpath(context)), target, arguments)
