"""Whether, and when, the kubelet starts a container again."""

from typing import NamedTuple

_FIRST, _LONGEST, _FORGOTTEN_AFTER = 10, 300, 600


class BackOff(NamedTuple):
    seconds: float = 0
    """What the next exit will wait. The first restart is immediate."""
    restarted_at: float = 0


def restarts(policy: str, exit_code: int, *, unhealthy: bool) -> bool:
    """A container that a probe has killed is restarted under OnFailure even if it exits with 0."""
    return policy == "Always" or (policy == "OnFailure" and (exit_code != 0 or unhealthy))


def after_exit(back_off: BackOff, now: float) -> BackOff:
    """Its `restarted_at` is when the container that exits now may start again."""
    wait = 0 if now - back_off.restarted_at > _FORGOTTEN_AFTER else back_off.seconds
    return BackOff(min(_LONGEST, max(_FIRST, 2 * wait)), now + wait)
