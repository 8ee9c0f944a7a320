"""The lab's images, built from this machine's files: no registry is in reach."""

import hashlib
import io
import json
import platform
import re
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

PAUSE = "lab.local/pause:1"
PYTHON = "lab.local/python:3"
"""Not there at the start. Imported with any configuration, it also has `python3`, with asyncio, json and ssl."""
IMAGES = {
    PAUSE: {"Entrypoint": ["/bin/sleep", "2147483647"]},
    "docker.io/library/busybox:latest": {"Cmd": ["sh"]},
    "docker.io/library/nginx:latest": {"Cmd": ["nginx"], "StopSignal": "SIGQUIT"},
    "lab.local/nginx-sigterm:1": {"Cmd": ["nginx"]},
}
_FILES = {
    "etc/passwd": b"root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
    "etc/group": b"root:x:0:\nnogroup:x:65534:\n",
    "etc/nginx/nginx.conf": b"daemon off; error_log stderr; events {} http { access_log off;\n"
    b"  server { listen 80; root /www; location /slow { limit_rate 10k; } } }\n",
    "www/index.html": b"ok\n",
    "www/slow": bytes(20_000),
}


def archive(images: Mapping[str, Mapping[str, Any]]) -> bytes:
    """What `docker save` would write for these names and configurations, over shared layers."""
    layers = {"layer.tar": _layer(), **({"python.tar": _python_layer()} if PYTHON in images else {})}
    digests = [f"sha256:{hashlib.sha256(layer).hexdigest()}" for layer in layers.values()]
    common = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine()),
        "os": "linux",
        "rootfs": {"type": "layers", "diff_ids": digests},
    }
    manifest = []
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, layer in layers.items():
            _add(tar, name, layer)
        for index, (name, config) in enumerate(images.items()):
            _add(tar, f"{index}.json", json.dumps({**common, "config": {"Env": ["PATH=/bin"], **config}}).encode())
            manifest.append({"Config": f"{index}.json", "RepoTags": [name], "Layers": list(layers)})
        _add(tar, "manifest.json", json.dumps(manifest).encode())
    return buffer.getvalue()


@cache
def _layer() -> bytes:
    programs = {name: shutil.which(name) for name in ("busybox", "nginx", "dumb-init")}
    # ldd fails on a static program, and lists nothing for it.
    linked = subprocess.run(["ldd", *programs.values()], capture_output=True, text=True).stdout
    applets = subprocess.run(["busybox", "--list"], capture_output=True, text=True, check=True).stdout.split()
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for folder in ("tmp", "run", "var/log/nginx", "var/lib/nginx"):
            _add(tar, folder, type=tarfile.DIRTYPE, mode=0o1777)
        for name, content in _FILES.items():
            _add(tar, name, content, mode=0o644)
        for name, path in programs.items():
            _add(tar, f"bin/{name}", Path(path).read_bytes())
        for library in sorted(set(re.findall(r"(/\S+) \(0x", linked))):
            _add(tar, library.lstrip("/"), Path(library).read_bytes())
        for applet in sorted(set(applets) - set(programs)):
            _add(tar, f"bin/{applet}", type=tarfile.SYMTYPE, linkname="busybox")
    return buffer.getvalue()


@cache
def _python_layer() -> bytes:
    """This interpreter at its own path, which is how it finds its library, with only the modules in use."""
    python = str(Path(sys.executable).resolve())
    script = (
        "import asyncio, concurrent.futures.thread, encodings.ascii, encodings.idna, json, resource, site, ssl, sys\n"
        "for module in list(sys.modules.values()):\n"
        "    print(getattr(module, '__file__', ''), getattr(module, '__cached__', ''), sep='\\n')"
    )
    listed = subprocess.run([python, "-I", "-S", "-c", script], capture_output=True, text=True, check=True).stdout
    files = {python, *(line for line in listed.splitlines() if Path(line).is_file())}
    binaries = [python, *(file for file in files if file.endswith(".so"))]
    files.update(re.findall(r"(/\S+) \(0x", subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout))
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for file in map(Path, sorted(files)):
            _add(tar, str(file).lstrip("/"), file.read_bytes(), mtime=int(file.stat().st_mtime))
        _add(tar, "bin/python3", type=tarfile.SYMTYPE, linkname=python)
    return buffer.getvalue()


def _add(tar: tarfile.TarFile, name: str, content: bytes = b"", **attributes: Any) -> None:
    entry = tarfile.TarInfo(name)
    for key, value in {"size": len(content), "mode": 0o755, **attributes}.items():
        setattr(entry, key, value)
    tar.addfile(entry, io.BytesIO(content))
