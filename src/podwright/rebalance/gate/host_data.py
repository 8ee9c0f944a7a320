"""The data that a pod keeps on its node's own disk, and that its replacement on another node won't find."""

from podwright.model.mounts import mounted_volumes
from podwright.model.objects.pods import PodSpec
from podwright.model.patterns import regex

_SPECIAL_FILES = ("Socket", "CharDevice", "BlockDevice")
_THE_NODES_OWN = regex(
    r"/?$|/(?:s?bin|boot|dev|etc|lib|lib64|proc|run|sys|usr|opt/cni|var/run"
    r"|var/lib/(?:cni|containerd|containers|docker|kubelet))(?:/|$)"
)
"""Every node has these. They are often mounted without readOnly, though nothing is written."""
_LOG_OR_SOCKET = regex(r"\blogs?\b|\.sock(?:et)?$")


def host_data_paths(spec: PodSpec) -> list[str]:
    """The hostPaths that a container may write to, but for sockets, devices, logs and the node's own files."""
    paths = (
        f"{host.path.rstrip('/')}/{mount.sub_path}".rstrip("/")
        for container in (spec.all_containers if any(volume.host_path for volume in spec.volumes) else ())
        for mount, volume in mounted_volumes(spec, container)
        if (host := volume.host_path) and host.type not in _SPECIAL_FILES and not mount.read_only
        if not _LOG_OR_SOCKET.search(mount.mount_path)
    )
    return [path for path in dict.fromkeys(paths) if not _THE_NODES_OWN.match(path) and not _LOG_OR_SOCKET.search(path)]
