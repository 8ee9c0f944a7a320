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
