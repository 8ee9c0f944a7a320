"""What an update does beyond storing the object: whether it replaces pods, and whether it is refused as immutable."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from podwright.model.objects.quantity import parse_quantity
from podwright.model.workload import ROLLED_KINDS

Tree = Mapping[str, Any]

_IMMUTABLE = {
    "Deployment": ("spec.selector",),
    "ReplicaSet": ("spec.selector",),
    "DaemonSet": ("spec.selector",),
    "StatefulSet": ("spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"),
    "Job": ("spec.selector", "spec.template", "spec.completionMode", "spec.podFailurePolicy"),
    "PersistentVolumeClaim": ("spec.accessModes", "spec.volumeMode", "spec.selector"),
    "Secret": ("type",),
    "RoleBinding": ("roleRef",),
    "ClusterRoleBinding": ("roleRef",),
    "StorageClass": ("provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"),
    "PriorityClass": ("value", "preemptionPolicy"),
}
# The cluster fills these in, so only a change from one stated value to another is certain to be refused.
_IMMUTABLE_ONCE_SET = {
    "Service": ("spec.clusterIP", "spec.loadBalancerClass"),
    "PersistentVolumeClaim": ("spec.storageClassName", "spec.volumeName"),
}
_DEFAULTS = {
    "apiGroup": "rbac.authorization.k8s.io",
    "completionMode": "NonIndexed",
    "dnsPolicy": "ClusterFirst",
    "failureThreshold": 3,
    "initialDelaySeconds": 0,
    "periodSeconds": 10,
    "podManagementPolicy": "OrderedReady",
    "preemptionPolicy": "PreemptLowerPriority",
    "protocol": "TCP",
    "reclaimPolicy": "Delete",
    "schedulerName": "default-scheduler",
    "scheme": "HTTP",
    "successThreshold": 1,
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "timeoutSeconds": 1,
    "type": "Opaque",
    "volumeBindingMode": "Immediate",
    "volumeMode": "Filesystem",
}
_QUANTITIES = ("requests", "limits")


def immutable_fields(kind: str) -> tuple[str, ...]:
    """Those that no update may change, each as a path with dots."""
    return _IMMUTABLE.get(kind, ())


def immutable_changes(old: Tree, new: Tree) -> Iterator[str]:
    """The fields for which the API server would refuse the update."""
    kind = str(new.get("kind"))
    frozen = ("data", "binaryData", "stringData", "immutable") if old.get("immutable") is True else ()
    for field in (*immutable_fields(kind), *(frozen if kind in ("ConfigMap", "Secret") else ())):
        if _at(old, field) != _at(new, field):
            yield field
    for field in _IMMUTABLE_ONCE_SET.get(kind, ()):
        before, after = _at(old, field), _at(new, field)
        if after and before != after and (before or (field == "spec.clusterIP" and after == "None")):
            yield field
    if kind == "PersistentVolumeClaim":
        before, after = ((_at(each, "spec.resources") or {}).get("requests", {}).get("storage") for each in (old, new))
        if isinstance(before, int | float) and isinstance(after, int | float) and after < before:
            yield "spec.resources.requests.storage"


def template_changes(old: Tree, new: Tree) -> list[str]:
    """The fields of the pod template whose change makes the controller replace its pods."""
    by_hand = _at(new, "spec.updateStrategy.type") == "OnDelete" or _at(new, "spec.paused")
    if new.get("kind") not in ROLLED_KINDS or by_hand or _at(new, "spec.replicas") == 0:
        return []
    return list(_differences(_at(old, "spec.template"), _at(new, "spec.template"), ""))


def _differences(old: Any, new: Any, path: str) -> Iterator[str]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{path}.{key}" if path else key)
    elif isinstance(old, list) and isinstance(new, list) and (names := _names(old)) and names == _names(new):
        for name, before, after in zip(names, old, new, strict=True):
            yield from _differences(before, after, f"{path}[{name}]")
    else:
        yield path


def _names(members: list[Any]) -> list[Any]:
    names = [each.get("name") if isinstance(each, dict) else None for each in members]
    return names if all(names) else []


def _at(tree: Any, field: str) -> Any:
    for key in (keys := field.split(".")):
        tree = tree.get(key) if isinstance(tree, Mapping) else None
    return _as_stored(tree, keys[-1], "")


def _as_stored(value: Any, key: str, holder: str) -> Any:
    """None for a default or an empty value, so that to spell one out is no change."""
    if isinstance(value, Mapping):
        members = ((name, _as_stored(item, name, key)) for name, item in value.items())
        return {name: item for name, item in members if item is not None} or None
    if isinstance(value, list):
        return [_as_stored(item, "", key) for item in value] or None
    if holder in _QUANTITIES and value is not None:
        with suppress(ValueError):
            return parse_quantity(str(value)).milli
    return None if holder not in ("labels", "annotations", "data") and _DEFAULTS.get(key) == value else value
