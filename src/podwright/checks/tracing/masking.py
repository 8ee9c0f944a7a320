"""Keeps out of a trace what findings mask."""

from functools import reduce

from msgspec.structs import replace

from podwright.checks.masking import masked_text
from podwright.model.snapshot import Snapshot
from podwright.results.trace import RequestHop, RequestPath, Trace


def masked_trace(trace: Trace, snapshot: Snapshot) -> Trace:
    """By every namespace on the way, since the hop at a Gateway quotes the condition of a route in another."""
    namespaces = sorted({hop.object.namespace for hop in trace.hops})

    def masked(text: str) -> str:
        return reduce(lambda shown, namespace: masked_text(shown, snapshot, namespace), namespaces, text)

    def masked_hop(hop: RequestHop) -> RequestHop:
        fix = hop.fix and replace(hop.fix, summary=masked(hop.fix.summary))
        return replace(hop, reason=masked(hop.reason), evidence=list(map(masked, hop.evidence)), fix=fix)

    paths = [RequestPath(masked(path.title), list(map(masked_hop, path.hops))) for path in trace.paths]
    return replace(trace, target=masked(trace.target), paths=paths)
