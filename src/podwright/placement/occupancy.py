"""Which pods are on which node, kept as per-node totals so that no filter has to walk the pods."""

import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct

from podwright.model.objects.meta import Ref
from podwright.placement.node_table import Column, NodeTable
from podwright.placement.shape import Demands, PodShape
from podwright.placement.storage.claims import Attachment, Claims
from podwright.placement.topology.pod_terms import PodSelector, Term

_KEPT_TALLIES = 256
_EVERY_POD = "every pod"


class Selected(Struct, frozen=True):
    """The pods that all of the selectors select."""

    selectors: tuple[PodSelector, ...]
    skip_terminating: bool = False


class Holding(Struct, frozen=True):
    """The pods that have any of these: host ports, claims, disks, attachments or affinity terms."""

    things: tuple[Hashable, ...]


Query = Selected | Holding


class Occupancy:
    """A query's per-node tally is counted once, through an index of tags, and then follows each add and remove.

    A tag is something that a pod has: a label, a namespace, or one of the things of `Holding`.
    """

    def __init__(self, nodes: NodeTable, claims: Claims, pods: Iterable[tuple[str, PodShape, int]]) -> None:
        self._nodes, self._claims = nodes, claims
        self._residents: dict[PodShape, dict[str, int]] = defaultdict(dict)
        for name, shape, row in pods:
            self._residents[shape][name] = row
        self._tagged: dict[Hashable, list[PodShape]] = defaultdict(list)
        self._tallies: OrderedDict[Query, tuple[Column, Sequence[Hashable]]] = OrderedDict()
        self._watching: dict[Hashable, dict[Query, Column]] = {}
        self._terms: dict[Hashable, list[Term]] = defaultdict(list)
        self._users: Counter[tuple[Attachment, int]] = Counter()
        self.requested: dict[str, Column] = defaultdict(lambda: np.zeros(nodes.size))
        """By resource, `pods` among them."""
        self.scoring_requested = {"cpu": np.zeros(nodes.size), "memory": np.zeros(nodes.size)}
        self.attached: dict[str, Column] = defaultdict(lambda: np.zeros(nodes.size))
        """How many volumes each CSI driver has on each node."""
        self.host_ports: dict[tuple[int, str], set[str]] = defaultdict(set)
        """The addresses on which each port has been seen."""
        self.lowest_priority = math.inf
        """No pod on a node has a lower one."""
        self._total_up()

    def add(self, name: str, shape: PodShape, row: int) -> None:
        if shape not in self._residents:
            self._index(shape)
        self._residents[shape][name] = row
        self._count(shape, row, 1)

    def remove(self, name: str, shape: PodShape) -> None:
        self._count(shape, self._residents[shape].pop(name), -1)

    def tally(self, query: Query) -> Column:
        """How many such pods each node has."""
        if kept := self._tallies.get(query):
            self._tallies.move_to_end(query)
            return kept[0]
        anchors = self._anchors(query)
        rows = [row for shape in self._shapes(query, anchors) for row in self._residents[shape].values()]
        counts = np.bincount(np.array(rows, np.intp), minlength=self._nodes.size).astype(np.float64)
        if len(self._tallies) >= _KEPT_TALLIES:
            self._forget_oldest_tally()
        self._tallies[query] = (counts, anchors)
        for anchor in anchors:
            self._watching.setdefault(anchor, {})[query] = counts
        return counts

    def pods(self, query: Query) -> list[tuple[Ref, int]]:
        """Such pods by name, each with its node."""
        return sorted(
            (Ref("Pod", shape.namespace, name), row)
            for shape in self._shapes(query, self._anchors(query))
            for name, row in self._residents[shape].items()
        )

    def count_among(self, query: Query, shapes: Sequence[PodShape]) -> int:
        """How many of those pods are the query's."""
        if isinstance(query, Holding):
            things = set(query.things)
            return sum(not things.isdisjoint(self._tags(shape)) for shape in shapes)
        return sum(_includes(query, shape) for shape in shapes)

    def users(self, attachment: Attachment, row: int) -> int:
        return self._users[attachment, row]

    def terms_near(self, shape: PodShape) -> list[Term]:
        """The affinity terms of placed pods that may select this pod: all that do, and few others."""
        return [
            term
            for scope in (shape.namespace, None)
            for label in (*shape.labels.items(), None)
            for term in self._terms.get((scope, label), ())
        ]

    def _total_up(self) -> None:
        by_demands: dict[Demands, list[int]] = defaultdict(list)
        for shape, residents in self._residents.items():
            self._index(shape)
            by_demands[shape.demands] += residents.values()
            for attachment in self._claims.mounts(shape).attachments:
                self._users.update((attachment, row) for row in residents.values())
        for attachment, row in self._users:
            self.attached[attachment.driver][row] += 1
        # Demands of one size share their amounts.
        by_size: dict[int, tuple[Demands, list[int]]] = {}
        for demands, listed in by_demands.items():
            by_size.setdefault(id(demands.requests), (demands, []))[1].extend(listed)
        for demands, listed in by_size.values():
            rows = np.array(listed, np.intp)
            for resource, amount in (demands.requests | {"pods": 1}).items():
                np.add.at(self.requested[resource], rows, float(amount))
            for resource, column in self.scoring_requested.items():
                np.add.at(column, rows, float(demands.scoring_requests.get(resource, 0)))

    def _count(self, shape: PodShape, row: int, sign: int) -> None:
        for resource, amount in (shape.requests | {"pods": 1}).items():
            self.requested[resource][row] += sign * amount
        for resource, column in self.scoring_requested.items():
            column[row] += sign * shape.demands.scoring_requests.get(resource, 0)
        for attachment in self._claims.mounts(shape).attachments:
            before = self._users[attachment, row]
            self._users[attachment, row] += sign
            self.attached[attachment.driver][row] += (before + sign > 0) - (before > 0)
        watching: dict[Query, Column] = {}
        for tag in self._tags(shape):
            watching.update(self._watching.get(tag, ()))
        for query, counts in watching.items():
            if _includes(query, shape):
                counts[row] += sign

    def _tags(self, shape: PodShape) -> Iterator[Hashable]:
        yield _EVERY_POD
        yield (shape.namespace,)
        yield from shape.labels.items()
        yield from shape.demands.host_ports
        yield from shape.demands.terms
        if shape.volumes:
            mounts = self._claims.mounts(shape)
            yield from (claim.ref for claim in mounts.claims)
            yield from mounts.disks
            yield from mounts.attachments

    def _index(self, shape: PodShape) -> None:
        self.lowest_priority = min(self.lowest_priority, shape.priority)
        for term in shape.demands.terms:
            if term not in self._tagged:
                self._file(term)
        for port in shape.demands.host_ports:
            self.host_ports[port.port, port.protocol].add(port.address)
        for tag in self._tags(shape):
            self._tagged[tag].append(shape)

    def _file(self, term: Term) -> None:
        selector = term.selector
        if selector.requirements is None:
            return
        # Keys such as `component` are shared by many workloads, so the term goes where the fewest others are.
        scopes = selector.namespaces if selector.namespace_requirements is None else (None,)
        for scope in scopes:
            choices = [
                [(scope, (r.key, v)) for v in set(r.values)] for r in selector.requirements if r.operator == "In"
            ]
            for place in min(choices, key=lambda c: sum(len(self._terms[p]) for p in c), default=[(scope, None)]):
                self._terms[place].append(term)

    def _anchors(self, query: Query) -> Sequence[Hashable]:
        """Tags of which each pod of the query has at least one."""
        if isinstance(query, Holding):
            return tuple(dict.fromkeys(query.things))
        choices: list[Sequence[Hashable]] = []
        for selector in query.selectors:
            if selector.requirements is None:
                return ()
            choices += [
                [(r.key, value) for value in set(r.values)] for r in selector.requirements if r.operator == "In"
            ]
            if selector.namespace_requirements is None:
                choices.append([(namespace,) for namespace in selector.namespaces])
        return min(choices, key=lambda tags: sum(len(self._tagged.get(t, ())) for t in tags), default=[_EVERY_POD])

    def _shapes(self, query: Query, anchors: Sequence[Hashable]) -> list[PodShape]:
        tagged = dict.fromkeys(shape for anchor in anchors for shape in self._tagged.get(anchor, ()))
        return [shape for shape in tagged if _includes(query, shape)]

    def _forget_oldest_tally(self) -> None:
        query, (_, anchors) = self._tallies.popitem(last=False)
        for anchor in anchors:
            del self._watching[anchor][query]
            if not self._watching[anchor]:
                del self._watching[anchor]


def _includes(query: Query, shape: PodShape) -> bool:
    """For a shape that has one of the query's anchors."""
    if isinstance(query, Holding):
        return True
    if query.skip_terminating and shape.terminating:
        return False
    return all(selector.selects(shape.namespace_labels, shape.labels) for selector in query.selectors)
