"""Renders a Helm chart with the dependencies that are at hand, and traces each object back to its template."""

import bisect
import os
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from podwright.manifests.parsing.folders import CHART_FILE
from podwright.manifests.parsing.yaml_tree import load_documents
from podwright.manifests.rendering.remotes import unpacked_chart
from podwright.manifests.rendering.renderer import Renderer
from podwright.manifests.rendering.rendering import ChartTrace, RenderedObject, Rendering, documents_in
from podwright.manifests.rendering.repository_files import RenderError, RepositoryFiles, child
from podwright.manifests.rendering.template_lines import separators
from podwright.manifests.rendering.tools import MissingToolError, find_helm
from podwright.manifests.rendering.written import WrittenValue, as_json, dict_at, list_at, merged, text_at, trees_in
from podwright.model.errors import InputError
from podwright.model.masking.echoes import Echoes
from podwright.model.masking.objects import ObjectMasker
from podwright.model.masking.shapes import MASK
from podwright.model.words import some_of
from podwright.results.patches import plain_copy

_SOURCE = re.compile(rb"# Source: [^/]+/(.+)")
_TEMPLATE = re.compile(r"(?<![\w.-])[\w.-]+/((?:charts/[\w.-]+/)*templates/(?:[\w.-]+/)*[^\W_][\w.-]*\w)")
_MOST_DROPPED = 20
_MOST_FILES = 50_000
_LONGEST_RELEASE_NAME = 53
_DEEPEST_DEPENDENCY = 8
_REQUIREMENTS = "requirements.yaml"
# helm would follow a schema's references to any file or address.
_SCHEMA = "values.schema.json"
_NEEDS_VALUES = "; to give it values: podwright check CHART -f VALUES.yaml, or list them in .podwright.yaml"


class Values(NamedTuple):
    tree: dict[str, Any]
    written: list[WrittenValue]
    """Where the repository holds them."""


@dataclass
class Install:
    chart: str
    """A folder or an archive."""
    release: str = ""
    namespace: str = "default"
    values: list[Values] = field(default_factory=list)
    parameters: list[tuple[str, str]] = field(default_factory=list)
    """Each is `--set` or `--set-string`, and its argument."""
    confidential: bool = False


def values_in(files: RepositoryFiles, path: str) -> Values:
    """Raises RenderError."""
    files.read(path)
    documents_in(path, files.text(path))  # It must parse.
    written = [each for each in files.documents(path) if isinstance(each.value, dict)]
    tree: dict[str, Any] = {}
    for each in written:
        tree = merged(tree, each.value)
    return Values({key: value for key, value in tree.items() if key != "sops"}, written)


def values_from(text: str, name: str) -> dict[str, Any]:
    """Those that a deployer holds in a string. Raises RenderError, as no release is made of values that don't parse."""
    try:
        documents = list(load_documents(name, text.encode(errors="replace")))
    except (InputError, RecursionError) as error:
        raise RenderError(str(error)) from None
    return dict_at(next((each for each in documents if isinstance(each, dict | list)), {}))


def description_of(files: RepositoryFiles, chart: str) -> dict[str, Any]:
    return next((dict_at(each.value) for each in files.documents(child(chart, CHART_FILE))), {})


def local_dependencies(files: RepositoryFiles, chart: str) -> Iterator[str]:
    for dependency in list_at(description_of(files, chart), "dependencies"):
        source = text_at(dependency, "repository")
        if source.startswith("file://") and (path := files.inside(chart, source.removeprefix("file://"))):
            yield path


def render_chart(install: Install, files: RepositoryFiles, renderer: Renderer) -> Rendering:
    """Raises RenderError."""
    helm, copy = find_helm(), _ChartCopy(files, renderer)
    copy.add(install.chart, "")
    given = {f"values-{index}.json": as_json(each.tree) for index, each in enumerate(install.values)}
    argv = [
        helm,
        "template",
        "--skip-tests",
        f"--namespace={install.namespace or 'default'}",
        *(f"--values={n}" for n in given),
    ]
    argv += (f"{flag}={argument}" for flag, argument in install.parameters)
    argv += [f"--kube-version={renderer.kubernetes_version}"] if renderer.kubernetes_version else []
    argv += "--", install.release or _release_name(copy.content.get(CHART_FILE, b"")), "./chart"
    staged = {f"chart/{name}": content for name, content in copy.content.items()} | given
    rendering = copy.rendering
    try:
        text = _run(partial(renderer.run, argv, confidential=install.confidential), staged, rendering.gaps)
    except RenderError as error:
        raise RenderError(_without_values(str(error), install, staged)) from None
    rendering.inputs |= {written.file for each in install.values for written in each.written}
    rendering.objects = list(_traced(text, install, copy.sources, files))
    return rendering


def _run(helm: Callable[[dict[str, bytes]], bytes], staged: dict[str, bytes], gaps: list[str]) -> bytes:
    """Where a dependency is left out, so are the templates that fail, which may need its helpers or its values."""
    dropped: list[str] = []
    while True:
        try:
            text = helm(staged)
        except RenderError as error:
            if not gaps:
                raise RenderError(f"{error}{_NEEDS_VALUES if 'execution error at' in str(error) else ''}") from None
            named = (name for name in _TEMPLATE.findall(str(error)) if f"chart/{name}" in staged)
            if len(dropped) == _MOST_DROPPED or not (template := next(named, None)):
                raise RenderError(f"{'; '.join(gaps)}. Without that, {error}") from None
            dropped.append(template)
            del staged[f"chart/{template}"]
        else:
            gaps += [f"these templates fail without its dependencies: {some_of(dropped)}"] if dropped else []
            return text


def _without_values(complaint: str, install: Install, staged: dict[str, bytes]) -> str:
    """Go's templates, and a chart's own checks, quote the value that they stumbled on."""
    parameters = dict(argument.partition("=")[::2] for _, argument in install.parameters)
    given = [parameters, *(plain_copy(each.tree) for each in install.values)]
    defaults = [plain_copy(tree) for name in staged if name.endswith("/values.yaml") for tree in trees_in(staged[name])]
    masker = ObjectMasker(Echoes(lambda _: MASK, names=staged))
    masker.free_form([defaults, {"secret": given} if install.confidential else given])
    return masker.echoes.masked(complaint)


def _release_name(description: bytes) -> str:
    """Under helm's own `release-name`, the objects of two charts would share their names."""
    return re.sub(r"[^a-z0-9]+", "-", _name_in(description).lower())[:_LONGEST_RELEASE_NAME].strip("-") or "release"


class _ChartCopy:
    """A chart's files, with each dependency unpacked in `charts/` or else struck from its list."""

    def __init__(self, files: RepositoryFiles, renderer: Renderer) -> None:
        self._files, self._renderer = files, renderer
        self.content: dict[str, bytes] = {}
        self.sources: dict[str, str] = {}
        self.rendering = Rendering()

    def add(self, chart: str, prefix: str) -> None:
        files = self._files
        if files.is_file(chart):
            self.rendering.inputs.add(chart)
            self._put(unpacked_chart(files.read(chart)), prefix, None)
            return
        if not files.is_chart(chart):
            raise RenderError(f"there is no chart in {chart}; correct the path")
        ignored = _ignored(files.text(child(chart, ".helmignore")))
        paths = {name: path for name, path in files.walk(chart) if not ignored.search(name) or name == CHART_FILE}
        self.rendering.inputs |= set(paths.values())
        self.sources |= {prefix + name: path for name, path in paths.items()}
        self._put({name: files.read(path) for name, path in paths.items()}, prefix, chart)

    def _put(self, content: dict[str, bytes], prefix: str, folder: str | None) -> None:
        if prefix.count("charts/") > _DEEPEST_DEPENDENCY or len(self.content) > _MOST_FILES:
            raise RenderError(f"dependencies go over {_DEEPEST_DEPENDENCY} deep or {_MOST_FILES:,} files, the limit")
        vendored = set[str]()
        for name, data in content.items():
            if re.fullmatch(r"(?:charts/[^/]+/)*charts/[^/]+\.tgz", name):
                inner = unpacked_chart(data)
                self._put(inner, f"{prefix}{name.removesuffix('.tgz')}/", None)
                vendored.add(_name_in(inner.get(CHART_FILE, b"")))
            elif posixpath.basename(name) != _SCHEMA:
                self.content[prefix + name] = data
                if re.fullmatch(rf"charts/[^/]+/{CHART_FILE}", name):
                    vendored.add(_name_in(data))
        for name in (CHART_FILE, _REQUIREMENTS):
            tree = dict_at(next(iter(trees_in(content.get(name, b""))), {}))
            listed = list_at(tree, "dependencies")
            kept = [each for each in listed if self._provide(each, vendored, prefix, folder, content)]
            if len(kept) < len(listed):
                stated = {"version": text_at(tree, "version"), "appVersion": text_at(tree, "appVersion")}
                self.content[prefix + name] = as_json(tree | stated | {"dependencies": kept})

    def _provide(
        self, dependency: Any, vendored: set[str], prefix: str, folder: str | None, content: dict[str, bytes]
    ) -> bool:
        name, source, version = (text_at(dependency, key) for key in ("name", "repository", "version"))
        if name in vendored:
            return True
        try:
            if not re.fullmatch(r"\w[\w.-]*", name):
                raise RenderError("that is no chart's name")
            if source.startswith("file://") and folder:
                path = self._files.resolve(folder, source.removeprefix("file://"))
            elif source.startswith(("https://", "http://", "oci://")):
                locked = list_at(next(iter(trees_in(content.get("Chart.lock", b""))), {}), "dependencies")
                version = next((text_at(each, "version") for each in locked if text_at(each, "name") == name), version)
                path, note = self._renderer.remotes.chart(source, name, version)
                self.rendering.notes += filter(None, [note])
            else:
                raise RenderError("it is not in charts/; run: helm dependency build CHART")
            self.add(path, f"{prefix}charts/{name}/")
        except MissingToolError:
            raise
        except RenderError as error:
            self.rendering.gaps.append(f"its dependency {name} is left out: {error}")
            return False
        vendored.add(name)
        return True


def _name_in(description: bytes) -> str:
    return text_at(next(iter(trees_in(description)), {}), "name")


def _ignored(helmignore: bytes) -> re.Pattern[str]:
    """Only the folders that it names plainly, to spare copying them. helm applies the whole file again."""
    lines = [line.strip().rstrip("/") for line in helmignore.decode(errors="replace").splitlines()]
    names = [line for line in lines if re.fullmatch(r"[\w.-]+", line) and line != "charts"]
    return re.compile("|".join(f"^{re.escape(name)}/" for name in names) or "^$")


def _traced(text: bytes, install: Install, sources: dict[str, str], files: RepositoryFiles) -> Iterator[RenderedObject]:
    lines = text.splitlines()
    starts = separators(lines)
    values = [written for each in install.values for written in each.written]
    parameters = frozenset(argument.partition("=")[0] for _, argument in install.parameters)
    defaults = files.documents(sources["values.yaml"])[:1] if "values.yaml" in sources else []
    template = ""
    for tree, line in documents_in("helm's output", text):
        index = max(bisect.bisect_left(starts, line), 1)
        start = starts[index - 1] + 1
        section = lines[start : starts[index]]
        if section and (source := _SOURCE.fullmatch(section[0])):
            template = os.fsdecode(source[1])
        subchart = tuple(re.findall(r"charts/([^/]+)/", template.partition("templates/")[0]))
        trace = ChartTrace(section, start + 1, tree, defaults, values, subchart, parameters)
        yield RenderedObject(tree, sources.get(template) or sources.get(CHART_FILE, install.chart), trace)
