"""Follows the stop signal from a container's PID 1 to each of its servers."""

from msgspec.structs import replace

from podwright.entrypoint.delivery import Delivery
from podwright.entrypoint.signal_names import signal_name
from podwright.model.container_view import ContainerView
from podwright.model.image.images import ImageName
from podwright.model.image.official_images import official_stop_signal


def deliveries(view: ContainerView, reported: str = "") -> list[Delivery]:
    """One for each server in the container. `reported` is the stop signal in a pod's status, where that has one."""
    container, image, spec = view.container, view.image, view.spec
    if container.lifecycle and container.lifecycle.stop_signal:
        start = Delivery((), container.lifecycle.stop_signal, "lifecycle.stopSignal", chooser="spec")
    elif reported:
        start = Delivery((), reported, "the pod's status")
    elif view.seen:
        signal, place = image.stop_signal and signal_name(image.stop_signal), image.stop_signal_at
        unset = ", which sets no other STOPSIGNAL" if signal == "SIGTERM" else ""
        start = Delivery(
            (), signal, f"STOPSIGNAL at {place}" if place else f"the image {container.image}{unset}", place
        )
    else:
        start = Delivery((), official_stop_signal(ImageName.parse(container.image)), f"the image {container.image}")
    shared = spec.share_process_namespace or spec.host_pid
    if not view.argv and not view.mounted:
        return [replace(start, below_init=shared)]
    from podwright.entrypoint.follower import Follower  # With the readers of scripts, which most specs don't need.
    from podwright.entrypoint.shell_words import shown

    start = replace(start, argv=view.argv, below_init=shared, folder=view.working_dir)
    follower = Follower(view)
    # Settings for supervisord are mounted only where the image runs it.
    found = follower.follow(start, view.argv_at) if start.argv else follower.supervised(start)
    return [replace(one, argv=tuple(map(shown, one.argv))) for one in found or [replace(start, argv=())]]
