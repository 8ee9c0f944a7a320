"""Seeded clusters and pods that mix everything that the scheduler's default plugins look at."""

import copy
from itertools import count
from random import Random

HOST, ZONE, RACK = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "example.com/rack"
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
NAMESPACES = {"red": {"team": "a"}, "green": {"team": "a", "audited": "yes"}, "blue": {"team": "b"}}
PRIORITIES = {"low": 0, "middle": 100, "high": 1000}
ZONES, DRIVER, GPU = ("a", "b", "c"), "disk.example.com", "example.com/gpu"
APPS = ("web", "api", "db", "cache", "queue", "cron", "proxy", "search")
IMAGES = {"example.com/big:1": 1800, "example.com/middling:latest": 500, "example.com/small:2": 60}
TAINTS = [
    {"key": "dedicated", "value": "batch", "effect": "NoSchedule"},
    {"key": "dedicated", "value": "ml", "effect": "NoExecute"},
    {"key": "spot", "effect": "PreferNoSchedule"},
    {"key": "old", "value": "yes", "effect": "PreferNoSchedule"},
]


def _args(**by_plugin):
    return [{"name": name, "args": args} for name, args in by_plugin.items()]


def _named(*names, **weights):
    return [{"name": name} for name in names] + [{"name": name, "weight": w} for name, w in weights.items()]


PROFILES = [
    {"schedulerName": "default-scheduler"},
    {
        "schedulerName": "packing",
        "plugins": {
            "multiPoint": {"enabled": _named("TaintToleration", ImageLocality=4)},
            "score": {"enabled": _named(NodeResourcesFit=5), "disabled": _named("PodTopologySpread")},
        },
        "pluginConfig": _args(
            NodeResourcesFit={
                "scoringStrategy": {"type": "MostAllocated", "resources": _named("memory", cpu=3, **{GPU: 5})}
            },
            NodeResourcesBalancedAllocation={"resources": _named("cpu", "memory", "ephemeral-storage", GPU)},
            InterPodAffinity={"hardPodAffinityWeight": 40},
        ),
    },
    {
        "schedulerName": "curved",
        "plugins": {"multiPoint": {"disabled": _named("VolumeZone", "NodeResourcesBalancedAllocation")}},
        "pluginConfig": _args(
            NodeResourcesFit={
                "ignoredResourceGroups": ["example.com"],
                "scoringStrategy": {
                    "type": "RequestedToCapacityRatio",
                    "resources": _named("cpu", "ephemeral-storage", memory=2),
                    "requestedToCapacityRatio": {
                        "shape": [{"utilization": u, "score": s} for u, s in ((10, 0), (47, 10), (90, 3))]
                    },
                },
            },
            InterPodAffinity={"ignorePreferredTermsOfExistingPods": True},
        ),
    },
    {
        "schedulerName": "fenced",
        "plugins": {"filter": {"disabled": _named("TaintToleration")}},
        "pluginConfig": _args(
            NodeAffinity={
                "addedAffinity": {
                    REQUIRED: {
                        "nodeSelectorTerms": [{"matchExpressions": [{"key": RACK, "operator": "Exists"}]}],
                    },
                    PREFERRED: [
                        {"weight": 30, "preference": {"matchExpressions": [{"key": "disk", "operator": "Exists"}]}}
                    ],
                }
            },
            PodTopologySpread={
                "defaultingType": "List",
                "defaultConstraints": [
                    {"topologyKey": ZONE, "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"},
                    {"topologyKey": RACK, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"},
                ],
            },
        ),
    },
]


def manifest(api_version, kind, name, namespace=None, labels=None, annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": api_version, "kind": kind, "metadata": {k: v for k, v in metadata.items() if v}, **fields}


def fixtures():
    """What every cluster has."""
    found = [manifest("v1", "Namespace", name, labels=labels) for name, labels in NAMESPACES.items()]
    for name, value in PRIORITIES.items():
        fields = {"value": value, "preemptionPolicy": "Never", "globalDefault": name == "middle"}
        found.append(manifest("scheduling.k8s.io/v1", "PriorityClass", name, **fields))
    sandbox = {
        "handler": "sandbox",
        "overhead": {"podFixed": {"cpu": "250m", "memory": "120Mi"}},
        "scheduling": {"nodeSelector": {"os": "linux"}, "tolerations": [{"key": "spot", "operator": "Exists"}]},
    }
    found.append(manifest("node.k8s.io/v1", "RuntimeClass", "sandbox", **sandbox))
    defaults = {"type": "Container", "defaultRequest": {"cpu": "150m", "ephemeral-storage": "1Gi"}}
    found.append(manifest("v1", "LimitRange", "defaults", "blue", spec={"limits": [defaults]}))
    two_zones = [{"matchLabelExpressions": [{"key": ZONE, "values": ["a", "b"]}]}]
    for name, provisioner, mode, topologies in (
        ("instant", DRIVER, "Immediate", []),
        ("anywhere", DRIVER, "WaitForFirstConsumer", []),
        ("zonal", DRIVER, "WaitForFirstConsumer", two_zones),
        ("local", "kubernetes.io/no-provisioner", "WaitForFirstConsumer", []),
    ):
        fields = {"provisioner": provisioner, "volumeBindingMode": mode, "allowedTopologies": topologies}
        found.append(manifest("storage.k8s.io/v1", "StorageClass", name, **fields))
    return found


class RandomCluster:
    """`objects` is the cluster, and `newcomers` are pods to place, whose claims are among the objects."""

    def __init__(self, seed, newcomers, *, unbound_claims=True):
        self._random = random = Random(seed)
        self._serial = count(1)
        self._unbound_claims, self._ports = unbound_claims, set()
        self.objects, self._claims = [], {namespace: [] for namespace in NAMESPACES}
        self.nodes = [f"node-{number}" for number in range(random.randint(8, 40))]
        for name in self.nodes:
            self._add_node(name)
        for _ in range(random.randint(3, len(self.nodes))):
            self._add_volume("local", self._on(HOST, random.choice(self.nodes)), free=True)
        templates = [self._template() for _ in range(random.randint(10, 18))]
        for _ in range(len(self.nodes) * random.randint(1, 3)):
            self._add_resident(self._pod(random.choice(templates), placed=True))
        for _ in range(random.randint(0, 5)):
            self._add_nominee(self._pod(random.choice(templates), placed=True))
        self.newcomers = []
        for _ in range(newcomers):
            pod = self._pod(random.choice(templates) if self._chance(0.5) else self._template())
            if self._chance(0.25):
                pod["spec"]["schedulerName"] = random.choice(PROFILES[1:])["schedulerName"]
            self.newcomers.append(pod)

    def _chance(self, probability):
        return self._random.random() < probability

    def _some(self, choices, most=2):
        return self._random.sample(list(choices), self._random.randint(1, most))

    def _maybe(self, probability, **fields):
        return fields if self._chance(probability) else {}

    def _add_node(self, name):
        choice, maybe = self._random.choice, self._maybe
        labels = {HOST: name, "generation": str(self._random.randint(1, 6))}
        labels |= maybe(0.9, **{ZONE: choice(ZONES)}) | maybe(0.85, **{RACK: choice("pqrst")})
        labels |= maybe(0.9, os="linux") | maybe(0.6, disk=choice(["ssd", "hdd"]))
        labels |= maybe(0.15, **{OLD_ZONE: choice(ZONES)})
        room = {
            "cpu": choice(["1930m", "3920m", "7910m", "8", "15890m", "32"]),
            "memory": choice(["3500Mi", "7Gi", "15032385536", "30G", "61Gi"]),
            "pods": choice(["3", "6", "30", "110", "110", "110"]),
            **maybe(0.9, **{"ephemeral-storage": choice(["8Gi", "50Gi"])}),
            **maybe(0.5, **{GPU: choice("1248")}),
            **maybe(0.5, **{"hugepages-2Mi": "256Mi"}),
        }
        images = [{"names": [image], "sizeBytes": size * 2**20} for image, size in IMAGES.items() if self._chance(0.4)]
        spec = {"taints": [taint for taint in TAINTS if self._chance(0.12)], "unschedulable": self._chance(0.07)}
        status = {"capacity": room, "allocatable": room, "images": images}
        self.objects.append(manifest("v1", "Node", name, labels=labels, spec=spec, status=status))
        if self._chance(0.85):
            driver = {"name": DRIVER, "nodeID": name, **maybe(0.9, allocatable={"count": choice([1, 2, 3, 8])})}
            self.objects.append(manifest("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [driver]}))

    def _add_resident(self, pod):
        node = pod["spec"]["nodeName"] = self._random.choice(self.nodes)
        # A kubelet admits one pod to a port. Given two, the scheduler would free the port when either left.
        containers = pod["spec"]["containers"] + pod["spec"]["initContainers"]
        ports = {(node, port["containerPort"], port["protocol"]) for c in containers for port in c.get("ports", ())}
        if ports & self._ports:
            return
        self._ports |= ports
        pod["status"] = {"phase": self._random.choice(["Running"] * 18 + ["Succeeded", "Failed"])}
        if self._chance(0.1):
            pod["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
        if self._chance(0.15):
            resized = {"name": "c0", "image": "x", "imageID": "", "ready": True, "restartCount": 0}
            resized["resources"] = {"requests": self._requests()}
            pod["status"]["containerStatuses"] = [resized | self._maybe(0.6, allocatedResources=self._requests())]
            reason = self._random.choice(["Infeasible", "Deferred"])
            pod["status"]["conditions"] = [{"type": "PodResizePending", "status": "True", "reason": reason}]
        self.objects.append(pod)

    def _add_nominee(self, pod):
        pod["spec"]["nodeSelector"] = {"never": "placed"}  # So that it stays a nominee.
        pod["spec"]["containers"].append({"name": "bulk", "image": "x", "resources": {"requests": {"cpu": "1"}}})
        pod["spec"].pop("resources", None)
        pod["status"] = {"phase": "Pending", "nominatedNodeName": self._random.choice(self.nodes)}
        self.objects.append(pod)

    def _template(self):
        choice, maybe = self._random.choice, self._maybe
        namespace, app = choice(list(NAMESPACES)), choice(APPS)
        labels = {"app": app, "revision": choice("12"), **maybe(0.6, tier=choice(["front", "back"]))}
        spec = {
            "containers": [self._container(f"c{index}") for index in range(choice([1, 1, 2]))],
            "initContainers": [
                self._container(f"i{index}") | maybe(0.5, restartPolicy="Always")
                for index in range(choice([0, 0, 0, 1, 3]))
            ],
            "tolerations": [self._toleration() for _ in range(choice([0, 0, 1, 2]))],
            "affinity": {
                "nodeAffinity": self._node_affinity(),
                "podAffinity": self._pod_affinity(app, 0.08),
                "podAntiAffinity": self._pod_affinity(app, 0.2),
            },
            **maybe(0.3, topologySpreadConstraints=[self._spread(app, key) for key in self._some((HOST, ZONE, RACK))]),
            **maybe(0.1, nodeSelector=choice([{"disk": "ssd"}, {ZONE: choice(ZONES), "os": "linux"}])),
            **maybe(0.1, runtimeClassName="sandbox"),
            **maybe(0.5, priorityClassName=choice(list(PRIORITIES))),
        }
        self._add_ports(spec)
        if namespace != "blue" and self._chance(0.15):  # Its LimitRange would lift the containers above the pod.
            self._add_pod_level_resources(spec)
        template = manifest("v1", "Pod", app, namespace, labels, spec=spec)
        self._add_owner(template)
        return template, choice([None] * 6 + ["shared", "own", "own", "disk"])

    def _add_owner(self, template):
        metadata = template["metadata"]
        name, labels = f"{metadata['name']}-{next(self._serial)}", metadata["labels"]
        selector = {key: labels[key] for key in self._some(("app", "revision"))}
        if self._chance(0.3):
            spec = {"clusterIP": "None", "selector": {key: labels[key] for key in self._some(labels)}}
            self.objects.append(manifest("v1", "Service", name, metadata["namespace"], spec=spec))
        kind = self._random.choice(["ReplicaSet", "ReplicaSet", "StatefulSet", "ReplicationController", "Job", None])
        if kind is None:
            return
        api = {"ReplicationController": "v1", "Job": "batch/v1"}.get(kind, "apps/v1")
        metadata["ownerReferences"] = [{"apiVersion": api, "kind": kind, "name": name, "uid": name, "controller": True}]
        if kind != "Job":
            pods = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "x"}]}}
            spec = {"selector": selector if api == "v1" else {"matchLabels": selector}, "template": pods}
            self.objects.append(manifest(api, kind, name, metadata["namespace"], spec=spec))

    def _pod(self, template, *, placed=False):
        pod, storage = copy.deepcopy(template[0]), template[1]
        pod["metadata"]["name"] += f"-{next(self._serial)}"
        namespace, choice = pod["metadata"]["namespace"], self._random.choice
        if storage == "disk":
            disk = {"targetPortal": "127.0.0.1:3260", "iqn": "iqn.2001-04.com.example:disk", "lun": 0}
            pod["spec"]["volumes"] = [{"name": "disk", "iscsi": disk | {"readOnly": self._chance(0.5)}}]
        elif storage:
            if storage == "shared" and self._claims[namespace]:
                names = [choice(self._claims[namespace])]
            else:
                names = [self._add_claim(namespace, placed) for _ in range(choice([1, 1, 2]))]
            pod["spec"]["volumes"] = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names]
        return pod

    def _requests(self):
        choice, maybe = self._random.choice, self._maybe
        cpu, memory = choice(["0", "10m", "125m", "300m", "0.7", "1100m"]), choice(["50M", "256Mi", "700Mi", "1.5Gi"])
        return maybe(0.8, cpu=cpu) | maybe(0.8, memory=memory)

    def _container(self, name):
        requests = self._requests() | self._maybe(0.12, **{"ephemeral-storage": self._random.choice(["2Gi", "6Gi"])})
        limits = self._maybe(0.06, **{GPU: self._random.choice("12")})
        if "memory" in requests:
            limits |= self._maybe(0.03, **{"hugepages-2Mi": "128Mi"})
        resources = {"limits": requests | limits} if self._chance(0.15) else {"requests": requests, "limits": limits}
        image = self._random.choice(["example.com/big:1", "example.com/middling", "example.com/small:2", "other"])
        return {"name": name, "image": image, "resources": resources}

    def _add_pod_level_resources(self, spec):
        for container in spec["containers"] + spec["initContainers"]:
            container["resources"] = {"requests": self._maybe(0.5, cpu="50m") | self._maybe(0.5, memory="64Mi")}
        amounts = dict(self._some({"cpu": "1500m", "memory": "2Gi"}.items()))
        spec["resources"] = {self._random.choice(["requests", "limits"]): amounts}

    def _add_ports(self, spec):
        if self._chance(0.22):
            port = {
                "containerPort": self._random.choice([80, 443]),
                "protocol": self._random.choice(["TCP"] * 3 + ["UDP"]),
            }
            if self._chance(0.2):
                spec["hostNetwork"] = True
            else:
                port["hostPort"] = port["containerPort"]
                port |= self._maybe(0.5, hostIP=self._random.choice(["0.0.0.0", "127.0.0.1", "127.0.0.2"]))
            self._random.choice(spec["containers"] + spec["initContainers"])["ports"] = [port]

    def _toleration(self):
        if self._chance(0.12):
            return self._random.choice([{}, {"effect": "NoSchedule"}]) | {"operator": "Exists"}
        taint = self._random.choice([*TAINTS, {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}])
        how = {"operator": "Exists"} if self._chance(0.4) else {"value": taint.get("value", "")}
        return {"key": taint["key"], **how, **self._maybe(0.6, effect=taint["effect"])}

    def _node_term(self):
        choice = self._random.choice
        if self._chance(0.1):
            field = {"key": "metadata.name", "operator": choice(["In", "NotIn"]), "values": [choice(self.nodes)]}
            return {"matchFields": [field]}
        expressions = [
            {"key": ZONE, "operator": choice(["In", "NotIn"]), "values": self._some(ZONES)},
            {"key": HOST, "operator": choice(["In", "NotIn"]), "values": self._some(self.nodes, 6)},
            {"key": "disk", "operator": choice(["Exists", "DoesNotExist"])},
            {"key": "generation", "operator": choice(["Gt", "Lt"]), "values": [choice("2345")]},
        ]
        return {"matchExpressions": self._some(expressions)}

    def _node_affinity(self):
        terms = [self._node_term() for _ in range(self._random.randint(1, 3))]
        preferences = [{"weight": self._random.randint(1, 100), "preference": self._node_term()} for _ in terms]
        return self._maybe(0.2, **{REQUIRED: {"nodeSelectorTerms": terms}}) | self._maybe(
            0.25, **{PREFERRED: preferences}
        )

    def _selector(self, app):
        kinds = [
            {"matchLabels": {"app": app}},
            {"matchLabels": {"app": self._random.choice(APPS)}},
            {"matchExpressions": [{"key": "app", "operator": "In", "values": self._some(APPS, 3)}]},
            {"matchLabels": {"app": app}, "matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]},
            {"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["front"]}]},
            {},
            None,
        ]
        return self._random.choices(kinds, [24, 6, 5, 3, 1, 1, 1])[0]

    def _pod_term(self, app):
        choice = self._random.choice
        term = {"topologyKey": choice([HOST, HOST, ZONE, RACK]), "labelSelector": self._selector(app)}
        unaudited = {"matchExpressions": [{"key": "audited", "operator": "DoesNotExist"}]}
        term |= self._maybe(0.2, namespaces=self._some(NAMESPACES))
        term |= self._maybe(0.35, namespaceSelector=choice([{}, {"matchLabels": {"team": "a"}}, unaudited]))
        if term["labelSelector"] is not None:
            term |= self._maybe(0.2, **{choice(["matchLabelKeys", "mismatchLabelKeys"]): ["revision"]})
        return term

    def _pod_affinity(self, app, required):
        terms = [self._pod_term(app) for _ in range(self._random.choice([1, 1, 1, 2]))]
        preferences = [{"weight": self._random.randint(1, 100), "podAffinityTerm": self._pod_term(app)} for _ in terms]
        return self._maybe(required, **{REQUIRED: terms}) | self._maybe(0.2, **{PREFERRED: preferences})

    def _spread(self, app, key):
        choice, maybe = self._random.choice, self._maybe
        hard, selector = self._chance(0.65), self._selector(app)
        return {
            "topologyKey": key,
            "maxSkew": choice([1, 1, 1, 2, 3]),
            "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
            "labelSelector": selector,
            **maybe(0.25 * hard, minDomains=choice([2, 4, 6])),
            **maybe(0.4, nodeAffinityPolicy=choice(["Honor", "Ignore"])),
            **maybe(0.4, nodeTaintsPolicy=choice(["Honor", "Ignore"])),
            **maybe(0.3 * (selector is not None), matchLabelKeys=["revision", "absent"]),
        }

    def _on(self, key, *values):
        term = {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}
        return {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}

    def _add_volume(self, storage_class, fields, labels=None, *, free=False):
        number = next(self._serial)
        name = f"volume-{number}"
        source = {"local": {"path": "/data"}} if free else {"csi": {"driver": DRIVER, "volumeHandle": name}}
        # No two are of one size: between equals, the scheduler's choice follows the order of a Go map.
        size = f"{self._random.choice([1, 5, 10]) * 1024 + number}Mi"
        spec = {"storageClassName": storage_class, "capacity": {"storage": size}, "accessModes": ["ReadWriteOnce"]}
        labels = self._maybe(0.6, speed="fast") if free else labels
        status = {"phase": self._random.choice(["Available"] * 8 + ["Released"]) if free else "Bound"}
        self.objects.append(
            manifest("v1", "PersistentVolume", name, None, labels, spec=spec | source | fields, status=status)
        )
        return name

    def _add_claim(self, namespace, placed):
        choice = self._random.choice
        name = f"claim-{next(self._serial)}"
        size = f"{choice([1, 1, 4, 8]) * 1000 + next(self._serial)}Mi"
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
        fates = ["bound"] * 8 + [
            "anywhere",
            "zonal",
            "zonal",
            "local",
            "local",
            "local",
            "instant",
            "missing",
            "chosen",
        ]
        fate = choice(fates) if self._unbound_claims and not placed else "bound"
        annotations = {}
        if fate == "missing":
            return name
        if fate == "bound":
            zone_label = {choice([ZONE, OLD_ZONE]): "__".join(self._some(ZONES))}
            where, labels = choice([({}, None), (self._on(ZONE, *self._some(ZONES)), None), ({}, zone_label)])
            volume = self._add_volume("instant", where | {"claimRef": {"namespace": namespace, "name": name}}, labels)
            spec |= {"storageClassName": "instant", "volumeName": volume}
            spec |= self._maybe(0.25, accessModes=["ReadWriteOncePod"])
            annotations = {"pv.kubernetes.io/bind-completed": "yes"}
            self._claims[namespace].append(name)
        elif fate == "chosen":
            spec["storageClassName"] = "zonal"
            annotations = {"volume.kubernetes.io/selected-node": choice(self.nodes)}
        else:
            spec |= {"storageClassName": fate} | self._maybe(0.2, selector={"matchLabels": {"speed": "fast"}})
        status = {"phase": "Bound" if fate == "bound" else "Pending"}
        claim = manifest("v1", "PersistentVolumeClaim", name, namespace, None, annotations, spec=spec, status=status)
        self.objects.append(claim)
        return name
