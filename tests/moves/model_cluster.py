"""One Deployment in memory: the API server, its controllers, the scheduler and the kubelets, each a step at a time.

It is far faster than a lab, so that thousands of interleavings can be tried. The labs confirm each kind of them once.
"""

import itertools
import math
import random
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from functools import cache

import msgspec

from podwright.cluster.client.api import ApiError
from podwright.cluster.read.pod_ports import PortReply, Reach
from podwright.cluster.write.evictions import Answer, Reply
from podwright.model.coverage import Coverage
from podwright.model.objects.controllers import REVISION, Deployment, ReplicaSet
from podwright.model.objects.network import EndpointSlice, Service
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import Pod
from podwright.model.snapshot import Snapshot

EPOCH = datetime(2026, 1, 1, tzinfo=UTC)
COST = "controller.kubernetes.io/pod-deletion-cost"
COVERAGE = Coverage(dict.fromkeys(("Pod", "Deployment", "ReplicaSet"), "*"))
SERVICE = msgspec.convert(
    {"metadata": {"name": "web", "namespace": "x"}, "spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}},
    Service,
)


class Killed(BaseException):
    """The process that made the request is gone."""


def owner(kind, name, uid):
    return {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid, "controller": True}


def controller_of(tree):
    for each in tree["metadata"].get("ownerReferences", ()):
        if each.get("controller"):
            return each
    return None


def merged(tree, patch):
    if not isinstance(patch, dict):
        return patch
    result = dict(tree or {})
    for key, value in patch.items():
        result[key] = merged(result.get(key), value)
    return {key: value for key, value in result.items() if value is not None}


@cache
def _deployment(replicas):
    metadata = {"namespace": "x", "name": "web", "uid": "deploy"}
    return msgspec.convert({"metadata": metadata, "spec": {"replicas": replicas}}, Deployment)


@cache
def _replica_set(name, uid, replicas, revision):
    metadata = {"namespace": "x", "name": name, "uid": uid, "annotations": {REVISION: str(revision)}}
    metadata["ownerReferences"] = [owner("Deployment", "web", "deploy")]
    return msgspec.convert({"metadata": metadata, "spec": {"replicas": replicas}}, ReplicaSet)


@cache
def _endpoint_slice(*pods):
    metadata = {"namespace": "x", "name": "web", "labels": {"kubernetes.io/service-name": "web"}}
    return msgspec.convert({"metadata": metadata, "endpoints": [{"addresses": [pod]} for pod in pods]}, EndpointSlice)


class ModelCluster:
    """Trees are replaced and never changed. Old pods are on node a, and new ones land on b."""

    def __init__(self, replicas, *, probed, hooked, surge, start_seconds):
        self.now, self.replicas, self.surge, self.start_seconds = 0.0, replicas, surge, start_seconds
        self.probed, self.deleted, self.revision = probed, False, 1
        self.container = {"name": "app"} | ({"readinessProbe": {"tcpSocket": {"port": 80}}} if probed else {})
        self.container |= {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}} if hooked else {}
        self.pods, self.listens_at, self.ready_at, self.node = {}, {}, {}, {"metadata": {"name": "a"}, "spec": {}}
        self.sets, self._serial, self._decoded = {}, itertools.count(1), {}
        self.now, self._settled = -100.0, None
        self.sets["web-1"] = {"uid": "rs-0", "replicas": replicas, "revision": 1}
        for _ in range(replicas):
            self._create("web-1", "a")
        self.now = 0.0
        self.run_kubelets()

    @property
    def time(self):
        return EPOCH + timedelta(seconds=int(self.now))

    def serving(self):
        return {name for name in self.endpoints() if self.listens_at[name] <= self.now}

    def endpoints(self):
        return [name for name, pod in self.pods.items() if self.is_ready(name) and "app" in pod["metadata"]["labels"]]

    def is_ready(self, name):
        return "conditions" in self.pods[name]["status"]

    def owned_by(self, replica_set):
        uid = self.sets[replica_set]["uid"]
        return [name for name, pod in self.pods.items() if (controller_of(pod) or {}).get("uid") == uid]

    def change(self, name, patch):
        self.pods[name] = merged(self.pods[name], patch)

    def reconcile(self):
        for _ in range(2):
            if (before := self._watched()) == self._settled:
                return
            self.run_deployment_controller()
            self.run_replica_set_controller()
            self.collect_garbage()
            self._settled = before if self._watched() == before else None

    def _watched(self):
        """All that the controllers read. If a pass has left it as it was, so would the next."""
        sets = [(name, *each.values()) for name, each in self.sets.items()]
        return list(self.pods.values()), sets, self.replicas, self.revision, self.deleted

    def run_deployment_controller(self):
        if self.deleted:
            return
        name = f"web-{self.revision}"
        new = self.sets.setdefault(name, {"uid": f"rs-{next(self._serial)}", "replicas": 0, "revision": self.revision})
        old = {key: each for key, each in self.sets.items() if key != name and each["replicas"]}
        if not old or not self.replicas:
            for each in self.sets.values():
                each["replicas"] = self.replicas if each is new else 0
            return
        total = sum(each["replicas"] for each in self.sets.values())
        new["replicas"] = min(self.replicas, new["replicas"] + max(0, self.replicas + self.surge - total))
        ready = {
            key: min(each["replicas"], sum(map(self.is_ready, self.owned_by(key)))) for key, each in self.sets.items()
        }
        least = self.replicas - (not self.surge)
        room = sum(each["replicas"] for each in old.values()) + ready[name] - least
        for key, each in old.items():
            unready = max(0, min(room, each["replicas"] - ready[key]))
            each["replicas"], room = each["replicas"] - unready, room - unready
        room = min(room, sum(ready.values()) - least)
        for each in old.values():
            spare = max(0, min(room, each["replicas"]))
            each["replicas"], room = each["replicas"] - spare, room - spare

    def run_replica_set_controller(self):
        for key, replica_set in self.sets.items():
            for name, pod in list(self.pods.items()):
                meta, boss = pod["metadata"], controller_of(pod)
                selected = "app" in meta["labels"] and meta["labels"].get("pod-template-hash") == key[4:]
                plain = [each for each in meta.get("ownerReferences", []) if each is not boss]
                if boss is None and selected:
                    self.change(name, {"metadata": {"ownerReferences": [*plain, self._reference(key)]}})
                elif boss and boss["uid"] == replica_set["uid"] and not selected:
                    self.change(name, {"metadata": {"ownerReferences": plain}})
            own = sorted(self.owned_by(key), key=self._deletion_order)
            for _ in range(replica_set["replicas"] - len(own)):
                self._create(key, "")
            for name in own[: max(0, len(own) - replica_set["replicas"])]:
                del self.pods[name]

    def collect_garbage(self):
        self.sets = {} if self.deleted else self.sets
        alive = {each["uid"] for each in self.sets.values()} | (set() if self.deleted else {"deploy"})
        for name, pod in list(self.pods.items()):
            owners = {each["uid"] for each in pod["metadata"].get("ownerReferences", [])}
            if owners and not owners & alive:
                del self.pods[name]

    def run_kubelets(self):
        for name, pod in list(self.pods.items()):
            if not pod["spec"]["nodeName"]:
                self.change(name, {"spec": {"nodeName": "b"}})
            elif not self.is_ready(name) and self.ready_at[name] <= self.now:
                self.change(name, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})

    def crash(self, name):
        """Its container exits, and starts again."""
        count = self.pods[name]["status"].get("containerStatuses", [{"restartCount": 0}])[0]["restartCount"]
        self.change(name, {"status": {"conditions": None, "containerStatuses": [{"restartCount": count + 1}]}})
        self._start(name, self.start_seconds)

    def snapshot(self):
        objects = [SERVICE, *(self._decode(Pod, pod) for pod in self.pods.values()), self._decode(Node, self.node)]
        objects += [] if self.deleted else [_deployment(self.replicas)]
        objects += (_replica_set(name, **each) for name, each in self.sets.items())
        return Snapshot([*objects, _endpoint_slice(*self.endpoints())], coverage=COVERAGE, now=self.time)

    def _decode(self, kind, tree):
        if id(tree) not in self._decoded:
            self._decoded[id(tree)] = tree, msgspec.convert(tree, kind)
        return self._decoded[id(tree)][1]

    def _reference(self, replica_set):
        return owner("ReplicaSet", replica_set, self.sets[replica_set]["uid"])

    def _deletion_order(self, name):
        """Between equals the real one may choose either, so this one takes the oldest, which is the worst."""
        return self.is_ready(name), int(self.pods[name]["metadata"].get("annotations", {}).get(COST, 0))

    def _create(self, replica_set, node):
        name = f"{replica_set}-{next(self._serial)}"
        meta = {"name": name, "namespace": "x", "uid": name, "creationTimestamp": self.time.isoformat()}
        meta["labels"] = {"app": "web", "pod-template-hash": replica_set[4:]}
        self.pods[name] = {
            "metadata": meta | {"ownerReferences": [self._reference(replica_set)]},
            "spec": {"nodeName": node, "containers": [self.container]},
            "status": {"phase": "Running", "podIP": name},
        }
        self._start(name, 3 if node else self.start_seconds)

    def _start(self, name, seconds):
        self.listens_at[name] = self.now + seconds
        self.ready_at[name] = self.now + (seconds if self.probed else 3)


class ModelClient:
    """Stands for one process's MoveClient. `fault` is asked at each write, and controllers may run between two."""

    grace_seconds, requester = None, "podwright"

    def __init__(self, cluster: ModelCluster, rng: random.Random, fault=lambda: "", removing=lambda name: None):
        self._cluster, self._rng, self._fault, self._removing = cluster, rng, fault, removing

    @property
    def server_time(self):
        return self._cluster.time

    def edit(self, kind, namespace, name, change):
        cluster = self._cluster
        tree = cluster.node if kind is Node else cluster.pods.get(name)
        if tree is None or (patch := change(tree)) is None:
            return tree
        if (fault := self._fault()) in ("denied", "unavailable"):
            raise ApiError("PATCH", 403 if fault == "denied" else 503, fault)
        tree = merged(tree, patch)
        if kind is Node:
            cluster.node = tree
        else:
            if "app" not in tree["metadata"]["labels"]:
                self._removing(name)
            cluster.pods[name] = tree
        self._after_write(fault)
        if fault == "answer lost":
            raise ApiError("PATCH", 504, fault)
        return tree

    def evict(self, pod, reason, *, dry_run=False):
        if pod.name not in self._cluster.pods:
            return Reply(Answer.GONE)
        if (fault := self._fault()) in ("denied", "unavailable"):
            return Reply(Answer.REFUSED if fault == "denied" else Answer.LATER, fault)
        if not dry_run:
            self._removing(pod.name)
            del self._cluster.pods[pod.name]
        self._after_write(fault)
        return Reply(Answer.IN_DOUBT if fault == "answer lost" else Answer.ACCEPTED)

    def record(self, notice):
        pass

    def ask_port(self, pod, port):
        listens = (
            pod.name in self._cluster.pods and self._cluster.listens_at.get(pod.name, math.inf) <= self._cluster.now
        )
        return _done(PortReply(Reach.ANSWERED) if listens else PortReply(Reach.NOTHING, "connection refused"))

    def diagnose(self, workload):
        return _done(None)

    def _after_write(self, fault):
        if self._rng.random() < 0.5:
            self._cluster.reconcile()
        if fault == "killed":
            raise Killed


def _done(result):
    future = Future()
    future.set_result(result)
    return future
