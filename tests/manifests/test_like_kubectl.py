"""The YAML reader and quantities, compared with real Kubernetes programs."""

import json
import random

from podwright.manifests.yaml_tree import load_documents
from podwright.model.quantity import Quantity

SCALARS = [
    "y",
    "Y",
    "yes",
    "on",
    "On",
    "ON",
    "oN",
    "n",
    "no",
    "off",
    "NO",
    "True",
    "tRue",
    "~",
    "null",
    "Null",
    "nULL",
    "0644",
    "0o644",
    "0x1F",
    "0b11",
    "089",
    "-0x10",
    "+12",
    "1_000",
    "1e3",
    "1E+3",
    "1.50",
    "3.0",
    ".5",
    "5.",
    "-.5",
    "._5",
    "1e",
    "0x",
    "1.2.3",
    "12:30",
    "1:2:3",
    "2024-01-02",
    "2024-01-02T03:04:05Z",
    "100m",
    "1Gi",
    "25%",
    "=",
    "9223372036854775807",
    "0_7",
    "1__0",
    "-0",
    "00",
]
STRUCTURES = """\
base: &base {a: 1, b: 1}
other: &other {b: 2, c: 2}
above: {a: 9, <<: *base}
below: {<<: *base, a: 9}
several: {<<: [*base, *other]}
twice: {k: 1, k: 2}
keys: {on: 1, 010: 2, 1.5: 3, "no": 4}
tagged: [!!str 5, !!int "5", 'yes', "1"]
folded: >-
  a
  b
"""


def as_kubectl_reads(lab, body):
    manifest = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: s}\n" + body
    ours = next(load_documents("sample", manifest.encode()))
    theirs = json.loads(lab.kubectl("label", "--local", "-f", "-", "-o", "json", "a=b", input=manifest))
    return ({key: value for key, value in tree.items() if key != "metadata"} for tree in (ours, theirs))


def test_scalars_mean_what_they_mean_to_kubectl(control_plane):
    chance = random.Random(1)
    made_up = ["".join(chance.choices("0011789+-._exob", k=chance.randint(2, 5))) for _ in range(3000)]
    words = [word for word in (*SCALARS, *made_up) if word.strip("-.")]
    ours, theirs = as_kubectl_reads(control_plane, "values:\n" + "".join(f"- {word}\n" for word in words))
    pairs = zip(words, ours["values"], theirs["values"], strict=True)
    # Whole numbers beyond 64 bits are floats on both sides, and JSON spells those in more than one way.
    assert [(word, a, b) for word, a, b in pairs if a != b and not (isinstance(a, float) and a == float(b))] == []


def test_merges_duplicates_keys_and_tags_mean_what_they_mean_to_kubectl(control_plane):
    ours, theirs = as_kubectl_reads(control_plane, STRUCTURES)
    assert ours == theirs


def test_quantities_have_the_value_that_the_api_server_gives_them(control_plane, namespace):
    chance = random.Random(2)
    suffixes = ["", "m", "k", "M", "G", "Ki", "Mi", "Gi", "e3", "E2", "e-2"]
    spelt = [
        f"{chance.choice(['1', '15', '0.5', '.25', '3.', '+7', '1.375'])}{chance.choice(suffixes)}" for _ in range(200)
    ]
    for text in dict.fromkeys(spelt):
        quota = {"metadata": {"name": "q"}, "spec": {"hard": {"memory": text}}}
        stored = control_plane.request("POST", f"/api/v1/namespaces/{namespace}/resourcequotas?dryRun=All", quota)
        assert Quantity(stored["spec"]["hard"]["memory"]).milli == Quantity(text).milli, text
