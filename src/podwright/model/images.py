"""Image references."""

from typing import NamedTuple

_HUB_PREFIXES = ("index.docker.io/", "docker.io/", "library/")
_MOVING_TAGS = frozenset({"", "latest", "main", "master", "stable", "edge", "dev", "develop", "nightly"})


class ImageName(NamedTuple):
    repository: str
    """With its registry, except for Docker Hub."""
    tag: str
    digest: str

    @classmethod
    def parse(cls, text: str) -> "ImageName":
        """Also reads a status's `imageID`, which may be a bare digest."""
        text = text.rpartition("://")[2]
        if text.startswith("sha256:"):
            return cls("", "", text)
        name, _, digest = text.partition("@")
        repository, colon, tag = name.rpartition(":")
        if not colon or "/" in tag:
            repository, tag = name, ""
        for prefix in _HUB_PREFIXES:
            repository = repository.removeprefix(prefix)
        return cls(repository, tag, digest)

    @property
    def basename(self) -> str:
        return self.repository.rpartition("/")[2]

    @property
    def official(self) -> bool:
        """Whether it is one of Docker Hub's own."""
        return "/" not in self.repository

    @property
    def moves(self) -> bool:
        """Whether its tag is one that is meant to be pushed again."""
        return not self.digest and self.tag in _MOVING_TAGS
