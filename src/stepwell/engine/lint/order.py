"""What the edges settle about which steps come before which."""

from collections import defaultdict
from functools import cached_property
from graphlib import TopologicalSorter
from typing import TypeAlias

from stepwell.engine.machine.graph import Edge, Graph

_Turn: TypeAlias = tuple[str, str, str | None]
"""How a step must have come out: its id, a kind of edge, and the action if it is one."""
_BADLY = frozenset({"failed", "timeout", "error"})


class Order:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        incoming = {key: [graph.edges[index] for index in edges] for key, edges in graph.forward_in.items()}
        sources = {key: [edge.source for edge in edges] for key, edges in incoming.items()}
        self._awaits: dict[str, set[str]] = {}
        self._needs: dict[str, set[_Turn]] = {}
        for key in TopologicalSorter(sources).static_order():
            before = [self._awaits[source] | {source} for source in sources[key]] or [set()]
            combine = set.union if graph.steps[key].join == "all" else set.intersection
            self._awaits[key] = combine(*before)
            ways = [self._needs[edge.source] | _turn(edge) for edge in incoming[key]] or [set()]
            self._needs[key] = set.intersection(*ways)

    def awaits(self, later: str, earlier: str) -> bool:
        """Tells whether `later` cannot open until `earlier` has finished or been skipped."""
        return earlier in self._awaits[later]

    @cached_property
    def repeatable(self) -> set[str]:
        """The steps that a loop can open again."""
        targets = {self._graph.edges[index].target for index in self._graph.loops}
        return set().union(*map(self._graph.downstream, targets))

    def rules_out(self, reader: str, step_id: str) -> bool:
        """Tells whether `reader` and an output of `step_id` lie on branches that exclude each other."""
        mine = self._needs[reader]
        theirs = defaultdict(list)
        for turn in (self._needs[step_id] - mine) | {(step_id, "always", None)}:
            theirs[turn[0]].append(turn)
        return any(_exclusive(turn, other) for turn in mine for other in theirs.get(turn[0], ()))


def _turn(edge: Edge) -> set[_Turn]:
    return set() if edge.kind == "always" else {(edge.source, edge.kind, edge.action)}


def _exclusive(one: _Turn, other: _Turn) -> bool:
    kinds = {one[1], other[1]}
    if len(kinds) == 1:
        return one[2] != other[2]
    return not kinds.isdisjoint(_BADLY) or ("otherwise" in kinds and "always" not in kinds)
