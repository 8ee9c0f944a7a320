"""The least that a client can do: fetch lists, and throw them away."""

import contextlib
import http.client
import re
import ssl
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from urllib.parse import urlencode

from benchmarks.scale.running import Cost
from podwright.checks.catalogue import kinds_read
from podwright.cluster.client.api import PAGE_SIZE, path_of
from podwright.cluster.client.transport import CONNECTIONS
from podwright.cluster.read.reader import listed_kinds
from podwright.model.objects.meta import Version
from podwright.model.objects.pods import Pod
from podwright.model.releases.features import is_worth_listing

_JSON, _PROTOBUF = "application/json", "application/vnd.kubernetes.protobuf"
_METADATA = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_HEAD = 2048
_TOKEN = re.compile(rb"eyJ2Ijoi[\w-]+")
"""A continue token is JSON in base64, which starts alike in any of the three forms."""


def download(lab, kinds=None, *, connections=CONNECTIONS, **how):
    """By default the lists of `check -A`, a page after another. In place of memory, the cost has the MiB received."""
    kinds = kinds or [kind for kind in listed_kinds(kinds_read()) if is_worth_listing(kind, Version.parse(lab.version))]
    paths = [path_of(kind) for kind in sorted(kinds, key=lambda kind: kind is not Pod)]
    began = time.perf_counter()
    with ThreadPoolExecutor(connections) as pool:
        received = sum(pool.map(partial(_discard, lab, **how), paths))
    return Cost(time.perf_counter() - began, received / 2**20)


def ways_to_list(lab):
    pods = partial(download, lab, [Pod])
    for way, measure in {
        "all kinds side by side": partial(download, lab),
        "all kinds one after another": partial(download, lab, connections=1),
        "pods": pods,
        "pods without compression": partial(pods, encoding="identity"),
        "pods in pages of 2,000": partial(pods, limit=2000),
        "pods, each page asked for as soon as its token is seen": partial(pods, ahead=True),
        "pods' metadata only": partial(pods, accept=_METADATA),
        "pods as protobuf": partial(pods, accept=_PROTOBUF),
    }.items():
        before, own = _server_cpu(lab), time.process_time()
        cost, own = measure(), time.process_time() - own
        cpu = f"CPU time {_server_cpu(lab) - before:.1f} s in the API server and {own:.1f} s in the client"
        print(f"  a bare download of {way}: {cost} received; {cpu}")


def _server_cpu(lab):
    return float(re.search(r"^process_cpu_seconds_total (\S+)", lab.request("GET", "/metrics"), re.MULTILINE)[1])


def _discard(lab, path, accept=_JSON, encoding="gzip", limit=PAGE_SIZE, ahead=False):
    """With `ahead`, the rest of a page is read while the next one is asked for on another connection."""
    context, rests = ssl.create_default_context(cafile=lab.certificate), []
    headers = {"Authorization": f"Bearer {lab.token}", "Accept": accept, "Accept-Encoding": encoding}
    query = {"limit": limit}
    with contextlib.ExitStack() as opened, ThreadPoolExecutor(2) as readers:
        servers = [
            opened.enter_context(
                contextlib.closing(http.client.HTTPSConnection("127.0.0.1", lab.port, context=context, timeout=300))
            )
            for _ in range(1 + ahead)
        ]
        for server in cycle(servers):
            if len(rests) >= len(servers):
                rests[-len(servers)].result()
            server.request("GET", f"{path}?{urlencode(query)}", headers=headers)
            response = server.getresponse()
            head = response.read(_HEAD)
            if response.status != 200:
                raise SystemExit(f"GET {path}: {response.status}")
            rests.append(readers.submit(lambda page, read: read + len(page.read()), response, len(head)))
            if response.getheader("Content-Encoding") == "gzip":  # Only the token needs unpacking.
                head = zlib.decompressobj(wbits=31).decompress(head, _HEAD)
            if not (token := _TOKEN.search(head)):
                break
            query["continue"] = token[0]
        return sum(rest.result() for rest in rests)
