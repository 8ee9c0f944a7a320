"""Puts a generated cluster into a control plane through its API, so that each object is as a server really keeps it."""

from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

from podwright.cluster.api import path_of
from podwright.model.kinds import KINDS

_ORDER = list(KINDS)
"""Owners come before what they own."""


def load(lab, items):
    uids = {}
    ordered = sorted(items, key=lambda item: _ORDER.index(item["kind"]))
    with ThreadPoolExecutor(8) as pool:
        for _, alike in groupby(ordered, key=lambda item: item["kind"]):
            uids.update(pool.map(lambda item: (item["metadata"]["uid"], create(lab, item, uids)), list(alike)))


def create(lab, item, uids):
    """Returns the uid that the server gave it. `uids` translates those that it refers to."""
    meta = {key: value for key, value in item["metadata"].items() if key not in ("uid", "resourceVersion")}
    if item["kind"] == "Namespace":
        return lab.create_namespace(meta["name"])
    if owners := meta.get("ownerReferences"):
        meta["ownerReferences"] = [owner | {"uid": uids.get(owner["uid"], owner["uid"])} for owner in owners]
    if subject := item.get("involvedObject"):
        item = item | {"involvedObject": subject | {"uid": uids[subject["uid"]]}}
    path = path_of(KINDS[item["kind"]], meta.get("namespace", ""))
    made = lab.request("POST", f"{path}?fieldManager=kube-controller-manager", item | {"metadata": meta})
    if item["kind"] == "Node":  # Admission has added the not-ready taint.
        lab.request("PATCH", f"{path}/{meta['name']}", {"spec": {"taints": item["spec"].get("taints", [])}})
    elif "status" in item:
        lab.request("PUT", f"{path}/{meta['name']}/status?fieldManager=kubelet", made | {"status": item["status"]})
    return made["metadata"]["uid"]
