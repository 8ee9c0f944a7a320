"""Builds images as registries and archives hold them."""

import gzip
import hashlib
import io
import json
import tarfile
from typing import NamedTuple

PROGRAM = b"\x7fELF\0"
SYSTEM = {"bin/dash": PROGRAM, "bin/sh": "->dash", "bin/sleep": PROGRAM}
OCI = "application/vnd.oci.image"


class Plain(bytes):
    """A file that is not executable."""


def tar_of(files) -> bytes:
    """`->target` is a symbolic link, `=>target` a hard link, and None a folder."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.mode = 0o644 if isinstance(content, Plain) else 0o755
            if content is None:
                member.type = tarfile.DIRTYPE
            elif content[:2] in ("->", "=>"):
                member.type, member.linkname = tarfile.SYMTYPE if content[0] == "-" else tarfile.LNKTYPE, content[2:]
            else:
                content = content if isinstance(content, bytes) else content.encode()
                member.size = len(content)
            archive.addfile(member, io.BytesIO(content) if member.isreg() else None)
    return buffer.getvalue()


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Built(NamedTuple):
    top: bytes
    """Its manifest or index."""
    blobs: list[bytes]
    manifests: list[bytes]
    """Those below an index."""

    @property
    def digest(self):
        return digest_of(self.top)


def _described(content, kind):
    return {"mediaType": f"{OCI}.{kind}", "digest": digest_of(content), "size": len(content)}


def _document(kind, **fields):
    return json.dumps({"schemaVersion": 2, "mediaType": f"{OCI}.{kind}", **fields}).encode()


def packed(content):
    return gzip.compress(content, mtime=0)


def image(*layers, pack=packed, **settings) -> Built:
    tars = [tar_of(files) for files in layers]
    rootfs = {"type": "layers", "diff_ids": [digest_of(tar) for tar in tars]}
    config = json.dumps({"os": "linux", "architecture": "amd64", "config": settings, "rootfs": rootfs}).encode()
    blobs = [pack(tar) for tar in tars]
    described = [_described(blob, "layer.v1.tar+gzip") for blob in blobs]
    manifest = _document("manifest.v1+json", config=_described(config, "config.v1+json"), layers=described)
    return Built(manifest, [config, *blobs], [])


def index(**by_architecture) -> Built:
    entries = [
        _described(built.top, "manifest.v1+json")
        | {"platform": {"os": "unknown" if name == "unknown" else "linux", "architecture": name}}
        for name, built in by_architecture.items()
    ]
    images = by_architecture.values()
    blobs = [blob for built in images for blob in built.blobs]
    return Built(_document("index.v1+json", manifests=entries), blobs, [built.top for built in images])


def layout(by_name) -> dict[str, bytes]:
    entries = [
        _described(built.top, "manifest.v1+json") | {"annotations": {"org.opencontainers.image.ref.name": name}}
        for name, built in by_name.items()
    ]
    parts = (part for built in by_name.values() for part in (built.top, *built.manifests, *built.blobs))
    return {
        **{f"blobs/{digest_of(part).replace(':', '/')}": part for part in parts},
        "index.json": _document("index.v1+json", manifests=entries),
        "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
    }


def saved(by_name) -> dict[str, bytes]:
    """As `docker save` wrote it before version 25, with the manifest last."""
    files, entries = {}, []
    for name, built in by_name.items():
        paths = [f"{digest_of(blob)[7:]}{'/layer.tar' if at else '.json'}" for at, blob in enumerate(built.blobs)]
        files |= dict(zip(paths, built.blobs, strict=True))
        entries.append({"Config": paths[0], "Layers": paths[1:], "RepoTags": [name]})
    return files | {"manifest.json": json.dumps(entries).encode(), "repositories": b"{}"}
