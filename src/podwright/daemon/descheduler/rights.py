"""Chooses the method of moving by what the account may do."""

from msgspec.structs import replace

from podwright.cluster.client.api import Api
from podwright.cluster.read.access_review import is_allowed
from podwright.daemon.runtime.log import Log
from podwright.model.objects.meta import Object
from podwright.model.objects.network import EndpointSlice
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import Pod
from podwright.rebalance.move_evaluator import MoveOptions


def within_rights(options: MoveOptions, api: Api, log: Log) -> MoveOptions:
    """Replacement first, if the account may release a pod and see when its replacement serves."""
    first = _may_edit(api, Pod) and is_allowed(api, "list", EndpointSlice)
    if not first:
        log.info("Pods stop before their replacements start", grant="get and patch pods; list endpointslices")
    return replace(options, replacement_first=first, steer=first and _may_edit(api, Node))


def _may_edit(api: Api, kind: type[Object]) -> bool:
    return all(is_allowed(api, verb, kind) for verb in ("patch", "get"))
