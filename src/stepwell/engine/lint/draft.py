"""A document under review: its graph, where each part was written, and the schemas of its data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject, brief
from stepwell.core.messages import Message
from stepwell.core.text import hint
from stepwell.engine.lint.known import Known
from stepwell.engine.lint.order import Order
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.step import Step
from stepwell.engine.values.bindings import Form
from stepwell.engine.values.paths import part_at
from stepwell.schemas.inference import Declared
from stepwell.schemas.validation import schema_faults

STEP = Message("lint.step", "step")
_TARGETS = {"agent": Message("lint.agent", "agent"), "event": Message("lint.event", "event")}
_TEXT = {"type": "string"}
RECORD_KEYS = {"record_id": _TEXT, "version": {"type": "integer"}}
"""What a subject has beside its fields."""
_RUN = {
    "type": "object",
    "properties": {"id": _TEXT, "started_at": {**_TEXT, "format": "date-time"}, "started_by": _TEXT},
}


class Doubt(Problem):
    """A finding that does not stop the save."""


def no_such(what: Message, name: str, advice: Message) -> Message:
    return Message(
        "lint.unknown", "there is no {what} {name}. {hint}", what=what, name=brief(name), hint=advice
    )


def unknown(at: Path, what: Message, name: str, names: Iterable[str]) -> Problem:
    return Problem(at, no_such(what, name, hint(name, names)))


def _answers(output: JsonObject | None) -> JsonObject:
    """Gives the schema of a step's `answered`. The id keeps the output's references pointing into itself."""
    keys = {"by": _TEXT, "on_behalf_of": _TEXT, "guest": _TEXT, "at": _TEXT, "channel": _TEXT}
    keys["output"] = {"$id": "https://schema.invalid/output", **(output or {})}
    return {"type": "array", "items": {"type": "object", "properties": keys}}


def _gathered(output: JsonObject | None) -> JsonObject:
    """Gives the schema of the output of a step with items, from that of each item's."""
    failed = {"type": "object", "properties": {"index": {"type": "integer"}, "reason": _TEXT}}
    lists = {"items": {"$id": "https://schema.invalid/item", **(output or {})}, "failed": failed}
    return {
        "type": "object",
        "properties": {key: {"type": "array", "items": each} for key, each in lists.items()},
    }


def _whole(step: Step, answer: JsonObject | None) -> JsonObject | None:
    """Gives the schema of a step's output, from that of one answer to it."""
    output = step.decision_schema if step.counts_votes else answer
    return _gathered(output) if step.spreads else output


def sound_schema(schema: JsonObject | None) -> JsonObject | None:
    return None if schema is None or schema_faults(schema) else schema


@dataclass(kw_only=True, eq=False)
class Draft:
    written: JsonObject
    form: Form
    input_schema: JsonObject | None
    subject_entity: str | None
    subject_is_single: bool
    discloses: Sequence[str]
    graph: Graph
    """What could be compiled: a repeated id is set apart, and an edge with an unknown end is left out."""
    edges_are_whole: bool
    """False if an edge was left out, so that the order of the steps is not the one that the author means."""
    places: dict[str, Path]
    """Where each step is written, by id. A step that the list form implies has the place of its own."""
    steps: dict[str, Step]
    """The steps that the author can name."""
    declared_output: Callable[["Draft", str], JsonObject | None]
    stand_ins: set[Path]
    """Where a misshapen part was replaced, so that the rest could be read."""
    known: Known | None

    def __post_init__(self) -> None:
        self.order = Order(self.graph)
        self.checked = {step.subject for step in self.graph.steps.values()}
        known = self.known
        self.tool = cache(known.tool) if known else lambda _: None
        self.entity = cache(known.entity) if known else lambda _: None
        self.workflow = cache(known.workflow) if known else lambda _: None
        self.declared = cache(self._declared)

    def written_at(self, path: Path) -> Json:
        return part_at(self.written, path)

    def comes_after(self, later: str, earlier: str) -> bool:
        # With an edge left out, a loop edge may look like a forward one.
        trusted = self.edges_are_whole or self.graph.order[later] > self.graph.order[earlier]
        return trusted and self.order.awaits(later, earlier)

    def is_stand_in(self, step: Step) -> bool:
        """Tells whether a step was too misshapen to read, so that nothing is known of it but its id."""
        return self.places[step.id] in self.stand_ins

    def role_faults(self, roles: Iterable[str], at: Path) -> Iterator[Problem]:
        for index, role in enumerate(roles):
            if self._roles is not None and role not in self._roles:
                yield unknown((*at, index), Message("lint.role", "role"), role, self._roles)

    def target_faults(self, kind: Literal["agent", "event"], target: str, at: Path) -> Iterator[Problem]:
        """Yields why the author's workflows cannot use an agent or an event."""
        if self.known is None:
            return
        if target not in (ids := self.known.agent_ids() if kind == "agent" else self.known.event_ids()):
            yield unknown(at, _TARGETS[kind], target, ids)
        elif reason := self.known.may_not_call(kind, target):
            yield Problem(at, reason)

    def entity_faults(self, key: str, at: Path) -> Iterator[Problem]:
        if self.known and self.entity(key) is None:
            yield unknown(at, Message("lint.entity", "entity"), key, self.known.entity_keys())

    def field_faults(self, key: str, name: str, at: Path) -> Iterator[Problem]:
        if (entity := self.entity(key)) and name not in (fields := entity.schema.get("properties", {})):
            yield unknown(at, Message("lint.field", "{entity} field", entity=key), name, fields)
        yield from self.secrecy_faults(key, name, at)

    def secrecy_faults(self, key: str, name: str, at: Path) -> Iterator[Problem]:
        entity = self.entity(key)
        # A field that the author may not see is unknown to them, and is never called sensitive.
        sensitive = entity and name in entity.sensitive and name in entity.schema.get("properties", ())
        if sensitive and f"{key}.{name}" not in self.discloses and ("discloses",) not in self.stand_ins:
            yield Problem.at(
                at,
                "lint.sensitive",
                '"{name}" is a sensitive field. Add "{key}.{name}" to `discloses` if all who can read the '
                "run, its tasks and its tools may see it",
                name=name,
                key=key,
            )

    @cached_property
    def outputs(self) -> dict[str, JsonObject | None]:
        """The schema of one answer to each step: its output, an item's, or a vote."""
        return {key: self.declared_output(self, key) for key in self.steps}

    @cached_property
    def roots(self) -> JsonObject:
        """The schema of each root that this workflow has, but `this`. None stands for unknown."""
        roots: JsonObject = {"input": sound_schema(self.input_schema), "run": _RUN}
        roots["steps"] = {key: _whole(self.steps[key], output) for key, output in self.outputs.items()}
        roots["previous"] = roots["steps"]
        roots["answered"] = {key: _answers(output) for key, output in self.outputs.items()}
        if ("subject",) in self.stand_ins:
            return {**roots, "record": None, "records": None}
        if self.subject_entity is None:
            return roots
        entity = self.entity(self.subject_entity)
        record = entity and {
            **entity.schema,
            "properties": entity.schema.get("properties", {}) | RECORD_KEYS,
        }
        if self.subject_is_single:
            return {**roots, "record": record}
        return {**roots, "records": {"type": "array", "items": record or True}}

    @cached_property
    def _roles(self) -> dict[str, None] | None:
        return dict.fromkeys(self.known.roles()) if self.known else None

    def _declared(self, root: str, step_id: str | None = None) -> Declared:
        return Declared.of(self.roots[root] if step_id is None else self.roots[root].get(step_id))
