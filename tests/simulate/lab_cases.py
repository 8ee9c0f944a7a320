"""The scenarios that run on both the lab and the simulator. Their steps are those of a scenario file."""

from dataclasses import dataclass, field

from tests.checks.scene import autoscaler, budget, http, service, thing, workload

WEB = "deployment/web"
HOSTNAME = "kubernetes.io/hostname"
POOL = "lab.local/pool"
"""The label that makes a node part of the cluster for the case that adds one."""
MAX_PODS = (110, 3, 110, 110)
"""node-2 is the full one, node-3 the one that is added, and node-4 the one that is drained."""
DUPLICATES = {
    "apiVersion": "descheduler/v1alpha2",
    "kind": "DeschedulerPolicy",
    "profiles": [
        {
            "name": "spread",
            "pluginConfig": [{"name": "RemoveDuplicates"}],
            "plugins": {"balance": {"enabled": ["RemoveDuplicates"]}},
        }
    ],
}


@dataclass(frozen=True)
class Case:
    name: str
    objects: list
    steps: list
    seconds: int | None = None
    """The least time for which it is watched. The default is until it has settled."""
    files: dict = field(default_factory=dict)
    programs: list = field(default_factory=list)
    """What the simulator is told, since no Snapshot from before the action can show it."""
    alone: bool = False
    """It takes all the CPU that there is."""

    @property
    def owner(self):
        return self.objects[0]


def web(replicas, kind="Deployment", start=0, pre_stop=6, pod=None, spec=None, **container):
    defaults = {
        "image": "nginx:latest",
        "imagePullPolicy": "Never",
        "command": ["sh", "-c", f"sleep {start}; exec nginx"] if start else ["nginx"],
        "ports": [{"name": "http", "containerPort": 80}],
        "resources": {"requests": {"cpu": "10m"}},
        "readinessProbe": http("/", 80, periodSeconds=1, timeoutSeconds=5),
        "lifecycle": {"preStop": {"sleep": {"seconds": pre_stop}}} if pre_stop else None,
    }
    pod = {"nodeSelector": {HOSTNAME: "node-1"}} if pod is None else pod
    return workload("web", kind, replicas, pod=pod, spec=spec, **defaults | container)


def among(*nodes, preferred=None):
    def term(names):
        return {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": list(names)}]}

    affinity = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term(nodes)]}}
    if preferred:
        affinity["preferredDuringSchedulingIgnoredDuringExecution"] = [{"weight": 100, "preference": term([preferred])}]
    return {"affinity": {"nodeAffinity": affinity}}


def hpa(most):
    """It aims at 10m for each pod."""
    target = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 100}}
    down = {"stabilizationWindowSeconds": 12, "policies": [{"type": "Pods", "value": 1, "periodSeconds": 1}]}
    return autoscaler(1, most, metrics=[{"type": "Resource", "resource": target}], behavior={"scaleDown": down})


def scale(replicas):
    return [{"scale": {"workload": WEB, "replicas": replicas}}]


def load(millicores):
    return [{"load": {"workload": WEB, "cpu": f"{millicores}m"}}]


def slow_start(failures):
    probe = http("/", 80, periodSeconds=1, failureThreshold=failures)
    pod = {"nodeSelector": {HOSTNAME: "node-1"}, "terminationGracePeriodSeconds": 2}
    return web(0, start=15, pre_stop=0, pod=pod, startupProbe=probe)


_RESTART = [{"restart": WEB}]
_BROKEN = "lab.local/nginx-sigterm:1"
_SWALLOWS = {
    "command": ["sh", "-c", "nginx; echo done"],
    "pod": {"nodeSelector": {HOSTNAME: "node-1"}, "terminationGracePeriodSeconds": 15},
}
CASES = [
    Case("a start-up restart loop", [slow_start(4)], scale(1), seconds=42),
    Case("the same with a longer startup budget", [slow_start(40)], scale(1)),
    Case(
        "a drain under a budget",
        [web(2, start=6, pod=among("node-1", "node-4", preferred="node-4")), service(), budget(maxUnavailable=1)],
        [{"drain": "node-4"}],
    ),
    Case(
        "rebalancing after a node is added",
        [web(4, start=10, pod={"nodeSelector": {POOL: "yes"}}), service()],
        [{"addNode": {"name": "node-3", "like": "node-1"}}, {"deschedule": {"policy": "policy.json"}}],
        files={"policy.json": DUPLICATES},
    ),
    Case("an HPA scale-down without preStop", [web(4, pre_stop=0), service(), hpa(4)], load(8)),
    Case("an HPA scale-down with preStop", [web(2), service(), hpa(4)], load(8)),
    Case("an HPA scale-up", [web(1, start=12), service(), hpa(4)], load(28)),
    Case(
        "a rollout that stalls after one batch",
        [web(4), service()],
        [{"apply": "new.json"}],
        files={"new.json": web(4, image=_BROKEN, readinessProbe=http("/missing", 80, periodSeconds=1))},
        seconds=25,
        programs=[{"image": _BROKEN, "neverReady": True}],
    ),
    Case("a rolling restart with minReadySeconds", [web(2, start=3, spec={"minReadySeconds": 8}), service()], _RESTART),
    Case("a Recreate restart", [web(1, start=8, spec={"strategy": {"type": "Recreate"}}), service()], _RESTART),
    Case("a StatefulSet's restart", [web(2, "StatefulSet", start=3), service()], [{"restart": "statefulset/web"}]),
    Case(
        "a DaemonSet's restart",
        [web(None, "DaemonSet", start=3, pod=among("node-1", "node-3"))],
        [{"restart": "daemonset/web"}],
    ),
    Case("a delete whose signal a shell swallows", [web(1, pre_stop=0, **_SWALLOWS), service()], [{"delete": WEB}]),
    Case(
        "a program that crashes",
        [web(0, pre_stop=0, command=["sh", "-c", "sleep 3; exit 1"])],
        scale(1),
        seconds=34,
        programs=[{"crashAfter": "3s"}],
    ),
    Case(
        "a scale-up beyond a quota",
        [web(1), thing("ResourceQuota", "pods", spec={"hard": {"pods": "2"}})],
        scale(3),
        20,
    ),
    Case("an eviction that a budget refuses", [web(1), budget(minAvailable=1)], [{"evict": WEB}], seconds=8),
    Case("a scheduled replica for a full node", [web(0, pod={"nodeSelector": {HOSTNAME: "node-2"}})], scale(1), 8),
    Case("a pinned replica for a full node", [web(3, pod={"nodeName": "node-2"})], scale(4), seconds=6, alone=True),
]
