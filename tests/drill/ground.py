"""nginx behind a Service on the lab's real nodes, and drills of it."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass

from tests.lab.real_cluster import RealCluster

SIGTERM_IMAGE = "lab.local/nginx-sigterm:1"
_CONFIG = """
daemon off; error_log stderr; events {{}}
http {{ access_log off; {directives}
  server {{ listen 80; root /www; location /slow {{ limit_rate 10k; }} }} }}
"""


def nginx_with(directives):
    """A command for nginx with more in its `http` block."""
    config = _CONFIG.format(directives=directives)
    return ["sh", "-c", 'echo "$0" > /tmp/nginx.conf; exec nginx -c /tmp/nginx.conf', config]


@dataclass
class Web:
    """A Deployment and a Service, both named `web`, in a namespace of their own."""

    lab: RealCluster
    namespace: str

    @classmethod
    def create(cls, lab, *, replicas=3, delay=0, grace=30, start=0, kind="Deployment", **container):
        container = {
            "name": "web",
            "image": "nginx:latest",
            "imagePullPolicy": "Never",
            "ports": [{"name": "http", "containerPort": 80}],
            "readinessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 1, "timeoutSeconds": 10},
            **({"command": ["sh", "-c", f"sleep {start}; exec nginx"]} if start else {}),
            **({"lifecycle": {"preStop": {"sleep": {"seconds": delay}}}} if delay else {}),
            **container,
        }
        labels = {"app": "web"}
        template = {
            "metadata": {"labels": labels},
            "spec": {"containers": [container], "terminationGracePeriodSeconds": grace},
        }
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        service = {"selector": labels, "ports": [{"port": 80, "targetPort": "http"}]}
        web, named = cls(lab, lab.create_namespace()), {"metadata": {"name": "web"}}
        lab.request("POST", f"/api/v1/namespaces/{web.namespace}/services", named | {"spec": service})
        lab.request("POST", f"/apis/apps/v1/namespaces/{web.namespace}/{kind.lower()}s", named | {"spec": spec})
        return web

    @property
    def path(self):
        return f"/apis/apps/v1/namespaces/{self.namespace}/deployments/web"

    def get(self):
        return self.lab.request("GET", self.path)

    def items(self, plural, selector=""):
        return self.lab.request("GET", f"/api/v1/namespaces/{self.namespace}/{plural}?labelSelector={selector}")[
            "items"
        ]

    def leftovers(self):
        found = (item for plural in ("pods", "services") for item in self.items(plural, "podwright.io/drill"))
        return [item["metadata"]["name"] for item in found if "deletionTimestamp" not in item["metadata"]]

    def await_routing(self, replicas=3):
        """Until just so many pods are Ready, and kube-proxy's rules lead to them and to no others."""

        def routed():
            pods = self.items("pods", "app=web")
            conditions = [(c["type"], c["status"]) for pod in pods for c in pod["status"].get("conditions", ())]
            if len(pods) != replicas or conditions.count(("Ready", "True")) != replicas:
                return False
            rules = self.lab.run(["iptables-save", "-t", "nat"]).stdout
            targets = {part.partition(":")[0] for part in rules.split(f"{self.namespace}/web -> ")[1:]}
            return targets == {pod["status"]["podIP"] for pod in pods}

        def seldom():
            return routed() or time.sleep(0.5)

        self.lab.wait_until(seldom, f"the Service in {self.namespace} to be routed", timeout=240)
        return self

    def apply_and_await(self, patch):
        """Rolls out a patch that adds a hook, and returns the pods' new spec."""
        spec = self.lab.request("PATCH", self.path, patch)["spec"]

        def rolled_out():
            return all("lifecycle" in pod["spec"]["containers"][0] for pod in self.items("pods")) or time.sleep(0.5)

        self.lab.wait_until(rolled_out, "the patch to roll out", timeout=240)
        self.await_routing(spec["replicas"])
        return spec["template"]["spec"]

    def _argv(self, flags, name):
        # A stall of a busy machine must not pass for a lost request.
        defaults = ["--baseline", "1", "--rate", "40", "--timeout", "10", "-n", self.namespace]
        return [sys.executable, "-m", "podwright", "drill", name, *defaults, *map(str, flags)]

    def run(self, *flags, name="deploy/web"):
        return self.lab.run(self._argv(flags, name), timeout=500)

    def start(self, *flags):
        environment = os.environ | self.lab.environment
        with self.lab.network():
            argv, pipe = self._argv(flags, "deploy/web"), subprocess.PIPE
            return subprocess.Popen(argv, env=environment, stdout=pipe, stderr=pipe, text=True)

    def drill(self, action, *flags, name="deploy/web"):
        """The JSON result, with the exit code added as `exit`."""
        done = self.run("--action", action, "--yes", "-o", "json", *flags, name=name)
        assert done.returncode in (0, 1) and done.stdout, done.stderr
        return json.loads(done.stdout) | {"exit": done.returncode}
