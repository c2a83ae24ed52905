"""A workflow as the engine runs it. Both document forms compile to this."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Literal

from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.checks.base import BaseCheck
from stepwell.schemas.validation import Schema

StepKind = Literal["ai", "tool", "agent", "human", "wait", "check", "end"]
EdgeKind = Literal["always", "when", "action", "otherwise", "failed", "timeout", "error"]
ANSWERED: frozenset[StepKind] = frozenset({"ai", "tool", "agent", "human"})
"""The kinds of step that have an output."""
DEFAULT_MAX_ROUNDS = 10


@dataclass(frozen=True)
class Audience:
    roles: tuple[str, ...] = ()
    people: tuple[Json, ...] = ()
    """Emails, and bindings that yield emails."""
    starter: bool = False


@dataclass(frozen=True)
class Action:
    id: str
    label: str
    roles: tuple[str, ...] | None = None
    sign: bool = False
    skip_form: bool = False


@dataclass(frozen=True)
class Human:
    assignees: Audience
    not_by: tuple[str, ...] = ()
    description: str | None = None
    prefill_from: str | None = None
    actions: tuple[Action, ...] = ()
    due: timedelta | None = None
    escalate_to: Audience | None = None


@dataclass(frozen=True)
class Step:
    id: str
    kind: StepKind
    title: str
    condition: str | None = None
    join: Literal["all", "any"] = "all"
    timeout: timedelta | None = None
    max_rounds: int = DEFAULT_MAX_ROUNDS
    do: str | None = None
    submit: JsonObject | None = None
    """The schema of the output; for a human step, its form."""
    given: Json = field(default_factory=dict)
    """A template with bindings: what an AI or agent is given, a tool's input, or what a person is shown."""
    target: str | None = None
    """The id of the tool or agent."""
    allow_override: bool | None = None
    """As the author set it. `Workflow.overridable` has the default applied."""
    human: Human | None = None
    subject: str | None = None
    rules: tuple[BaseCheck, ...] = ()
    wait_for: timedelta | None = None
    wait_until: Json = None
    """A time, or a binding that yields one."""
    outcome: str | None = None

    @cached_property
    def output_schema(self) -> Schema:
        return Schema.of(self.submit or {})


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    kind: EdgeKind
    condition: str | None = None
    action: str | None = None


class Graph:
    """Steps in their listed order, and edges by their position in `edges`."""

    def __init__(self, steps: Iterable[Step], edges: Iterable[Edge]) -> None:
        self.steps = {step.id: step for step in steps}
        self.edges = tuple(edges)
        self.order = {step_id: index for index, step_id in enumerate(self.steps)}
        self.outgoing = self._group(range(len(self.edges)), lambda edge: edge.source)
        self.loops = frozenset(self._loop_edges())
        forward = [index for index in range(len(self.edges)) if index not in self.loops]
        self.forward_in = self._group(forward, lambda edge: edge.target)
        self.forward_out = self._group(forward, lambda edge: edge.source)
        incoming = self._group(range(len(self.edges)), lambda edge: edge.target)
        self.gates: dict[str, list[Step]] = {}
        """By the id of their subject."""
        self.later_checks: dict[str, list[Step]] = {}
        """The checks that are not gates, by the id of their subject."""
        for step in self.steps.values():
            if step.subject is not None:
                checks = self.gates if self._is_gate(step, incoming[step.id]) else self.later_checks
                checks.setdefault(step.subject, []).append(step)
        self.gate_ids = frozenset(gate.id for gates in self.gates.values() for gate in gates)

    def has_edge(self, step_id: str, kind: EdgeKind) -> bool:
        return any(self.edges[index].kind == kind for index in self.outgoing[step_id])

    def downstream(self, step_id: str) -> set[str]:
        """The step and all that forward edges reach from it."""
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
        seen, pending = {start}, [start]
        while pending:
            for index in outgoing[pending.pop()]:
                if (target := self.edges[index].target) not in seen:
                    seen.add(target)
                    pending.append(target)
        return seen

    def _is_gate(self, check: Step, incoming: list[int]) -> bool:
        edges = [self.edges[index] for index in incoming]
        follows_subject = [(edge.source, edge.kind) for edge in edges] == [(check.subject, "always")]
        return follows_subject and not self.has_edge(check.id, "failed")
