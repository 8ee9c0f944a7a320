"""Small inputs, and what `check` makes of them."""

import json

from tests.cli.invoke import podwright

WEB = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 30
      containers:
      - name: app
        image: app:1.0.0
        ports:
        - containerPort: 8080
        resources:
          requests:
            cpu: 500m
            memory: 1Gi
        lifecycle:
          preStop:
            sleep:
              seconds: 40
"""
FAULT = "prestop-exceeds-grace"
NODE = "apiVersion: v1\nkind: Node\nmetadata: {name: n1}\nstatus: {allocatable: {cpu: 4, memory: 6Gi, pods: 99}}\n"
POLICY = """\
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: default
  pluginConfig:
  - name: RemovePodsViolatingNodeTaints
  plugins:
    deschedule:
      enabled: [RemovePodsViolatingNodeTaints]
"""
SCENARIO = """\
version: 1
cluster: [web.yaml]
steps:
- scale:
    workload: deployment/web
    replicas: 3
"""
SETTINGS = f"""\
version: 1
failOn: never
ignore:
- rule: {FAULT}
  objects:
  - Deployment/default/*
"""
TAINTED = NODE.replace("n1", "n2") + "spec: {taints: [{key: old, effect: NoSchedule}]}\n"
POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: "1", controller: true}]
spec: {nodeName: n2, containers: [{name: app, image: "app:1.0.0"}]}
status: {phase: Running}
"""
CLUSTER = "---\n".join((NODE, TAINTED, POD))
# For each kind of file: its clean text, and the command that reads it as `input`.
READERS = {
    "manifest": (WEB, "check input"),
    "policy": (POLICY, "rebalance --policy input -f cluster.yaml"),
    "scenario": (SCENARIO, "simulate run input"),
    "settings": (SETTINGS, "check web.yaml --config input"),
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


class Checked:
    def __init__(self, *args, **options):
        result = podwright("check", *args, "-o", "json", **options)
        self.code, self.messages = result.exit_code, result.stderr.splitlines()
        document = json.loads(result.stdout or "{}")
        self.findings = document.get("findings", [])
        self.skipped = "\n".join(entry["reason"] for entry in document.get("skipped", []))
        self.faults = {f["object"]: f["source"] for f in self.findings if f["rule"] == FAULT}
        self.verdicts = [(f["rule"], f["object"], f["summary"], f["evidence"]) for f in self.findings]
