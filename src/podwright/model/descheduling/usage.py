"""What nodes and pods really use, as opposed to what they request."""

import msgspec


class Usage(msgspec.Struct, frozen=True, kw_only=True):
    """Amounts are by resource, in the units of `Quantity.amount`: millicores and bytes."""

    nodes: dict[str, dict[str, int]] = {}
    """From the metrics API, by node."""
    pods: dict[tuple[str, str], dict[str, int]] = {}
    """From the metrics API, by namespace and name, summed over containers."""
    shares: dict[str, dict[str, float]] = {}
    """From Prometheus: by query, then by node, from 0 to 1."""
