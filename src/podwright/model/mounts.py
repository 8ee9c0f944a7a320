"""The files that a container gets from its volumes."""

from collections.abc import Iterator

from podwright.model.config import ConfigMap
from podwright.model.containers import Container, VolumeMount
from podwright.model.pods import PodSpec
from podwright.model.snapshot import Snapshot
from podwright.model.volumes import Volume

ANY_KEY = "\0"
"""Stands for a file's name where a ConfigMap's keys are not known."""


def mounted_volumes(spec: PodSpec, container: Container) -> list[tuple[VolumeMount, Volume]]:
    volumes = {volume.name: volume for volume in spec.volumes}
    return [(mount, volumes[mount.name]) for mount in container.volume_mounts if mount.name in volumes]


def mounted_files(snapshot: Snapshot, namespace: str, spec: PodSpec, container: Container) -> dict[str, str]:
    """Path to text, for the ConfigMaps that are in the input."""
    files = {}
    for mount, volume in mounted_volumes(spec, container):
        for holder in volume.projected.sources if volume.projected else (volume,):
            source = holder.config_map
            config = snapshot.get(ConfigMap, namespace, source.name) if source else None
            if not source or not config:
                continue
            for path, key in ({item.path: item.key for item in source.items} or {k: k for k in config.data}).items():
                if config.data.get(key) and mount.sub_path in ("", path):
                    place = mount.mount_path if mount.sub_path else f"{mount.mount_path.rstrip('/')}/{path}"
                    files[place] = config.data[key]
    return files


def unread_files(snapshot: Snapshot, namespace: str, spec: PodSpec, container: Container) -> Iterator[tuple[str, str]]:
    """Each path at which a ConfigMap puts a file whose text is not in the input, with the ConfigMap's name."""
    for mount, volume in mounted_volumes(spec, container):
        for holder in volume.projected.sources if volume.projected else (volume,):
            if not (source := holder.config_map):
                continue
            config = snapshot.get(ConfigMap, namespace, source.name)
            keys = sorted(config.keys) if config else [mount.sub_path or ANY_KEY]
            for path, key in ({item.path: item.key for item in source.items} or {k: k for k in keys}).items():
                if not (config and config.data.get(key)) and mount.sub_path in ("", path):
                    yield mount.mount_path if mount.sub_path else f"{mount.mount_path.rstrip('/')}/{path}", source.name
