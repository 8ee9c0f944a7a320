"""Which of a workload's pods serve, and for how long they have."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from podwright.model.objects.network import EndpointSlice, Service
from podwright.model.objects.pods import Pod
from podwright.model.objects.records.move_record import is_moving
from podwright.model.snapshot import Snapshot
from podwright.moves.owner import ReleaseOwner
from podwright.moves.replacement import pods_of_family


def services_of(pod: Pod, snapshot: Snapshot) -> list[Service]:
    """None for a pod without an address, such as a simulated node's: it is no endpoint, so no request is at stake."""
    services = snapshot.in_namespace(Service, pod.namespace) if pod.status.pod_ip else ()
    return [each for each in services if each.selects(pod.labels)]


def ready_addresses(services: Sequence[Service], snapshot: Snapshot) -> list[set[str]]:
    """For each of one namespace's Services that has a ready endpoint."""
    names, addresses = {service.name for service in services}, defaultdict[str, set[str]](set)
    for each in snapshot.in_namespace(EndpointSlice, services[0].namespace) if services else ():
        for endpoint in each.endpoints if each.service_name in names else ():
            if endpoint.conditions.ready:
                addresses[each.service_name].update(endpoint.addresses)
    return list(addresses.values())


def serving_pods(old: Pod, owner: ReleaseOwner, snapshot: Snapshot) -> list[Pod]:
    """Its other pods that have been Ready for minReadySeconds, and are endpoints of each Service that selects `old`."""
    services, wait = services_of(old, snapshot), owner.min_ready_seconds
    endpoints = ready_addresses(services, snapshot)

    def serves(pod: Pod) -> bool:
        ready = pod.status.condition("Ready")
        return (
            pod.ready
            and (not wait or (snapshot.age(ready.last_transition_time if ready else None) or 0) >= wait)
            and all(service.selects(pod.labels) for service in services)
            and all(pod.status.pod_ip in addresses for addresses in endpoints)
        )

    own = pods_of_family((owner.reference.kind, owner.reference.name), old.namespace, snapshot)
    if owner.replica_set:
        own = [pod for pod in own if pod.controller and pod.controller.name == owner.replica_set]
    return [pod for pod in own if pod.active and pod.name != old.name and not is_moving(pod) and serves(pod)]


class Settling:
    """A pod has settled once it has served for some time without a break or a restart."""

    def __init__(self, seconds: float, settled: Iterable[Pod]) -> None:
        self._seconds = seconds
        self._since = {_run_of(pod): -math.inf for pod in settled}

    def is_established(self, pod: Pod) -> bool:
        """Whether it has served since before the move."""
        return self._since.get(_run_of(pod)) == -math.inf

    def settled(self, serving: Sequence[Pod], now: float) -> list[Pod]:
        """To be called at every step, with all that serve."""
        self._since = {run: self._since.get(run, now) for run in map(_run_of, serving)}
        return [pod for pod in serving if now - self._since[_run_of(pod)] >= self._seconds]


def restarts_of(pod: Pod) -> int:
    return sum(status.restart_count for status in pod.status.all_containers)


def _run_of(pod: Pod) -> tuple[str, int]:
    return pod.metadata.uid, restarts_of(pod)
