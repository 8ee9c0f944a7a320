"""A source tree with one served Deployment, and what `check` says of it."""

import json
from pathlib import Path
from textwrap import dedent

from tests.checks.scene import service, thing, workload
from tests.cli.invoke import podwright

IMAGE = "example.com/shop/app:1.0"


def write(folder: Path, files) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
    return folder


def manifests(mounted=None, pod=None, **container):
    """`mounted` is path to text, each from a key of one ConfigMap."""
    objects = [service()]
    if mounted:
        data = {Path(path).name: dedent(text).lstrip("\n") for path, text in mounted.items()}
        objects.append(thing("ConfigMap", "files", data=data))
        pod = {"volumes": [{"name": "files", "configMap": {"name": "files"}}], **(pod or {})}
        container["volumeMounts"] = [{"name": "files", "mountPath": p, "subPath": Path(p).name} for p in mounted]
    return "\n---\n".join(map(json.dumps, [workload(pod=pod, **container), *objects]))


class Checked:
    def __init__(self, *args, **options):
        result = podwright("check", *args, "--chains", "-o", "json", **options)
        assert result.exit_code in (0, 1), result.stderr
        self.output, self.report = result.output, json.loads(result.stdout)
        self.findings = {found["rule"]: found for found in self.report["findings"]}
        self.causes = [rule for rule, f in self.findings.items() if f["severity"] != "note" and not f["caused_by"]]
        self.skipped = {skipped["rule"]: skipped["reason"] for skipped in self.report["skipped"]}

    @property
    def chains(self):
        """Each as `tini:TERM sh:TERM nginx:-`, with `?` for a signal that is not known."""
        signs = {None: "?", "none": "-"}
        return [
            " ".join(f"{hop['name']}:{signs.get(hop['gets']) or hop['gets'][3:]}" for hop in chain["hops"])
            + ("" if chain["complete"] else " ...")
            for chain in self.report["chains"]
        ]

    def text(self, rule):
        return json.dumps(self.findings[rule])


def checked(folder: Path, files, *flags, **container) -> Checked:
    return Checked(write(folder, {**files, "k8s/web.yaml": manifests(**container)}), *flags)
