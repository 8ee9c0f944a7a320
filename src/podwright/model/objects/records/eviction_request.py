"""What the guard writes in a cluster, and what it and its callers say to each other."""

import contextlib

import msgspec

from podwright.model.objects.meta import Struct, Time
from podwright.model.objects.pods import Pod

REQUEST_ANNOTATION = "podwright.io/eviction-request"
REQUEST_VERSION = 1

CALLER_ANNOTATION = "podwright.io/guard"
"""On an Eviction, with one of the next two values."""
SKIP = "skip"
BACKGROUND = "background"
"""The caller counts the guard's 429 as a move under way."""

WEBHOOK = "guard.podwright.io"
OBSERVING_WEBHOOK = "observing-guard.podwright.io"
ALIVE_ANNOTATION = "podwright.io/guard-alive-until"
"""On the webhook's configuration, which outlives a guard that was killed."""
UNDER_WAY = "Eviction triggered evacuation"
"""In the guard's 429. The Kubernetes descheduler looks for these words."""


class EvictionRequest(Struct, frozen=True):
    """On a pod whose eviction the guard has put off."""

    version: int
    uid: str
    """The pod's, so that a copy of the pod carries no request."""
    user: str
    since: Time
    deadline: Time
    """From then on its eviction is let through."""
    draining: bool = False
    """Whether its node was being drained. If so, the request ends when the node takes pods again."""
    tries_others: bool = False
    """Whether the caller, when refused, asks for another pod instead, and so for more than it wants."""
    declined: str = ""
    """Why the replacement can't come first after all."""

    @classmethod
    def parse(cls, text: str, uid: str) -> "EvictionRequest | None":
        """None if it is damaged, of a later release, or another pod's."""
        with contextlib.suppress(msgspec.DecodeError):
            request = msgspec.json.decode(text, type=cls)
            return request if (request.version, request.uid) == (REQUEST_VERSION, uid) else None
        return None

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


def request_on(pod: Pod) -> EvictionRequest | None:
    text = pod.metadata.annotations.get(REQUEST_ANNOTATION)
    return EvictionRequest.parse(text, pod.metadata.uid) if text else None
