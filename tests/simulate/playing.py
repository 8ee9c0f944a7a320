"""Runs `podwright simulate` on objects that a test builds."""

import json

import pytest

from tests.cli.invoke import podwright

WEB = "deployment/web"


class Result(dict):
    @property
    def web(self):
        return next(end for name, end in self["workloads"].items() if name.endswith("/web"))

    def moments(self, kind):
        return [moment for moment in self["timeline"] if moment["kind"] == kind]

    def times(self, kind):
        return [moment["seconds"] for moment in self.moments(kind)]

    def series(self, field):
        """The values that a count went through."""
        values = [sample[field] for sample in self.web["replicas"]]
        return [value for index, value in enumerate(values) if not index or value != values[index - 1]]

    def source_of(self, words):
        return next(each["source"] for each in self["assumptions"] if words in each["text"])

    @property
    def rules(self):
        return {finding["rule"] for finding in self["findings"] if finding["severity"] != "note"}


def simulate(*args):
    run = podwright("simulate", *args, "-o", "json")
    assert run.exit_code in (0, 1), run.stderr
    result = Result(json.loads(run.stdout))
    result.exit_code = run.exit_code
    return result


@pytest.fixture
def play(tmp_path):
    """An `apply` step holds its objects in place of a file's name."""

    def play(objects, *steps, flags=(), **scenario):
        def saved(name, content):
            (tmp_path / name).write_text(json.dumps(content))
            return name

        steps = [s | {"apply": saved(f"{i}.json", s["apply"])} if "apply" in s else s for i, s in enumerate(steps)]
        saved("scenario.json", {"version": 1, "cluster": [saved("cluster.json", objects)], "steps": steps, **scenario})
        return simulate("run", tmp_path / "scenario.json", *flags)

    return play


def scale(replicas, workload=WEB, **step):
    return {"scale": {"workload": workload, "replicas": replicas}, **step}


def load(at=0, **amounts):
    return {"at": at, "load": {"workload": WEB, **amounts}}
