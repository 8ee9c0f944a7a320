"""What a caller needs of deployment units, without the cost of importing what renders them."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from podwright.manifests.rendering.renderer import Renderer

_DEPLOYERS = {
    "kustomize.toolkit.fluxcd.io": ("Kustomization",),
    "helm.toolkit.fluxcd.io": ("HelmRelease",),
    "argoproj.io": ("Application", "ApplicationSet"),
}


def is_deployer(api_version: str, kind: str) -> bool:
    """Whether it is one of the objects of Flux and Argo CD that podwright follows."""
    return kind in _DEPLOYERS.get(api_version.partition("/")[0], ())


class UnitOptions(Struct, frozen=True, kw_only=True):
    fetch: bool = False
    kubernetes_version: str = ""
    """For the charts that ask."""
    progress: Callable[[int, int], None] = lambda done, known: None
    edits: Mapping[str, bytes] = {}
    """Text that stands in for files, by their paths from the root."""
    renderer: "Renderer | None" = None
    """That of an earlier reading, which still knows what has not changed."""
    changed: frozenset[str] | None = None
    """Files. Only the rendered units that these reach are kept."""
    remotes: frozenset[str] | None = None
    """For a copy of a repository, the addresses of the original."""
