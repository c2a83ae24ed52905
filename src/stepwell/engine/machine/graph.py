"""A workflow as the engine runs it. Both document forms compile to this."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from stepwell.core.jsondata import JsonObject
from stepwell.engine.checks.verdicts import VerdictCheck
from stepwell.engine.machine.step import EdgeKind, Step


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    kind: EdgeKind
    condition: str | None = None
    action: str | None = None


def reachable(starts: Iterable[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    """Gives the ids of some steps, and of all that follow from them."""
    seen = set(starts)
    pending = list(seen)
    while pending:
        found = set(following(pending.pop())) - seen
        seen |= found
        pending += found
    return seen


class Graph:
    """Holds steps in their listed order, and knows edges by their position in `edges`."""

    def __init__(
        self, steps: Iterable[Step], edges: Iterable[Edge], output: JsonObject | None = None
    ) -> None:
        self.output = output
        """The template of the run's output, if the workflow has one."""
        self.steps = {step.id: step for step in steps}
        self.edges = tuple(edges)
        self.order = {step_id: index for index, step_id in enumerate(self.steps)}
        self.outgoing = self._group(range(len(self.edges)), lambda edge: edge.source)
        self._of_kind: dict[tuple[str, EdgeKind], list[int]] = {}
        for index, edge in enumerate(self.edges):
            self._of_kind.setdefault((edge.source, edge.kind), []).append(index)
        self.loops = frozenset(self._loop_edges())
        forward = [index for index in range(len(self.edges)) if index not in self.loops]
        self.forward_in = self._group(forward, lambda edge: edge.target)
        self.forward_out = self._group(forward, lambda edge: edge.source)
        incoming = self._group(range(len(self.edges)), lambda edge: edge.target)
        self.gates: dict[str, list[Step]] = {}
        """The checks that are applied as their subject is submitted, by the id of that subject."""
        self.later_checks: dict[str, list[Step]] = {}
        """The checks that are not gates, by the id of their subject."""
        for step in self.steps.values():
            if step.subject is not None:
                checks = self.gates if self._is_gate(step, incoming[step.id]) else self.later_checks
                checks.setdefault(step.subject, []).append(step)
        self.gate_ids = frozenset(gate.id for gates in self.gates.values() for gate in gates)
        self.awaiting_verdicts = {
            step_id: rules
            for step_id, gates in self.gates.items()
            if (rules := [rule for gate in gates for rule in gate.rules if isinstance(rule, VerdictCheck)])
        }
        """The checks that a judge or a tool decides, by the id of their subject."""

    def at(self, address: str) -> Step:
        """Gives the step or the item that an address names."""
        step_id, _, index = address.partition("[")
        return self.steps[step_id].item(int(index[:-1])) if index else self.steps[step_id]

    def goes_on_without(self, step: Step) -> bool:
        """Tells whether the run has a way on if a step or an item is given up."""
        return bool(self.edges_of(step.id, "error") or (step.for_each and step.for_each.keep_going))

    def rivals(self, join: str) -> list[str]:
        """Lists the steps that lead only to one step, whatever loops and checks hang off them."""
        found, pending = {join}, [join]
        while pending:
            for source in set(self.sources(pending.pop())) - found:
                if all(target in found for target in self.onward(source)):
                    found.add(source)
                    pending.append(source)
        return sorted(found - {join}, key=self.order.__getitem__)

    def sources(self, step_id: str) -> list[str]:
        """Lists the steps whose forward edges lead to a step, each once."""
        return list(dict.fromkeys(self.edges[index].source for index in self.forward_in[step_id]))

    def onward(self, step_id: str) -> list[str]:
        """Lists where a step's forward edges lead, but for gates that lead nowhere."""
        targets = (self.edges[index].target for index in self.forward_out[step_id])
        return [each for each in targets if each not in self.gate_ids or self.forward_out[each]]

    def edges_of(self, step_id: str, kind: EdgeKind) -> list[int]:
        return self._of_kind.get((step_id, kind), [])

    def downstream(self, step_id: str) -> set[str]:
        """Gives the step and all that forward edges reach from it."""
        return self._reach(step_id, self.forward_out)

    def _group(self, indexes: Iterable[int], end: Callable[[Edge], str]) -> dict[str, list[int]]:
        grouped: dict[str, list[int]] = {step_id: [] for step_id in self.steps}
        for index in indexes:
            grouped[end(self.edges[index])].append(index)
        return grouped

    def _loop_edges(self) -> Iterable[int]:
        reach: dict[str, set[str]] = {}
        for index, edge in enumerate(self.edges):
            if self.order[edge.target] <= self.order[edge.source]:
                if edge.target not in reach:
                    reach[edge.target] = self._reach(edge.target, self.outgoing)
                if edge.source in reach[edge.target]:
                    yield index

    def _reach(self, start: str, outgoing: Mapping[str, list[int]]) -> set[str]:
        return reachable([start], lambda step_id: (self.edges[index].target for index in outgoing[step_id]))

    def _is_gate(self, check: Step, incoming: list[int]) -> bool:
        edges = [self.edges[index] for index in incoming]
        follows_subject = [(edge.source, edge.kind) for edge in edges] == [(check.subject, "always")]
        return follows_subject and not self.edges_of(check.id, "failed")
