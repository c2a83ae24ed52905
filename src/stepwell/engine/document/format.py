"""A workflow as its author writes it. The docstrings are what editors show, from the JSON Schema."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, model_validator

from stepwell.core import limits
from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import InvalidValue
from stepwell.core.shapes import Id, Shape
from stepwell.engine.machine.step import EdgeKind
from stepwell.engine.steps.base import Title
from stepwell.engine.steps.deadlines import Interval
from stepwell.engine.steps.registry import GraphStep, ListStep
from stepwell.engine.steps.set import Values
from stepwell.engine.values.bindings import Form
from stepwell.engine.values.validators import Text, refuse, tagged

FORMAT = 3
MAX_EDGES = 2000
MAX_TRIGGERS = 20
MAX_READERS = 20


def _workflow_id(text: str) -> str:
    if not re.fullmatch(r"workflow:[A-Za-z0-9][A-Za-z0-9._-]{0,99}", text):
        raise InvalidValue(
            "lint.workflow_id",
            'expected "workflow:" and then up to 100 plain letters, digits, "-", "_" and ".", such as '
            '"workflow:review-a-change"',
        )
    return text


def _format(number: int) -> int:
    if number > FORMAT:
        raise InvalidValue(
            "lint.format",
            "format {number} needs a newer release of Stepwell; this one reads format {ours}",
            number=number,
            ours=FORMAT,
        )
    return number


class GraphEdge(Shape):
    from_: Id = Field(alias="from")
    to: Id
    kind: EdgeKind
    """When it is taken. always: the step finishes well. when: and `if` holds. action: a task ends with
    `action`. otherwise: no when or action edge is taken. failed: a check fails. timeout: the step's `timeout`
    passes. error: a tool or agent fails for good, or the answer is cannot_do."""
    if_: Text | None = Field(default=None, alias="if")
    """CEL, where `this` is the output of `from`."""
    action: Id | None = None

    @model_validator(mode="after")
    def _keys_of_kind(self) -> Self:
        refuse(self._key_faults())
        return self

    def _key_faults(self) -> Iterator[Problem]:
        for kind, key, value in (("when", "if", self.if_), ("action", "action", self.action)):
            if self.kind == kind and value is None:
                yield Problem.at((key,), "lint.edge_needs", 'is required on a "{kind}" edge', kind=kind)
            elif self.kind != kind and value is not None:
                yield Problem.at((key,), "lint.edge_only", 'belongs only on a "{kind}" edge', kind=kind)


class Definition(Shape):
    steps: list[GraphStep] = Field(min_length=1, max_length=limits.STEPS)
    """In the order they first run. Those with no forward edge into them open at the start."""
    edges: list[GraphEdge] = Field(default=[], max_length=MAX_EDGES)
    """An edge back to an earlier step is a loop, which needs a way out. It resets the steps from its target
    on, and gives the target the sender's output as `feedback`."""


class Starters(Shape):
    roles: list[Id] = Field(default=[])
    people: list[Id] = Field(default=[])
    """Emails."""


class Readers(Shape):
    roles: list[Id] = Field(min_length=1, max_length=MAX_READERS)


class RunName(Shape):
    text: Annotated[Text, Field(max_length=2000)] = Field(alias="$text")


class Subject(Shape):
    entity: Id
    """The entity's key."""
    arity: Literal["single", "multiple"] = "single"
    """single: one record, at the root `record`. multiple: a set, at `records`."""


class Schedule(Shape):
    """Give `cron`, `timezone` and any `input`."""

    on: Literal["schedule"]
    cron: Id
    """Five fields, such as "0 9 * * MON"."""
    timezone: Id
    """Such as Europe/Berlin."""
    input: JsonObject = Field(default={})


class RecordCreated(Shape):
    """A record of the subject's entity is created."""

    on: Literal["record_created"]
    if_: Text | None = Field(default=None, alias="if")
    """CEL over `record`."""


class RecordUpdated(Shape):
    """A record of the subject's entity is changed."""

    on: Literal["record_updated"]
    fields: list[Id] | None = Field(default=None, min_length=1)
    """Fires only when one of these changes."""
    if_: Text | None = Field(default=None, alias="if")
    """CEL over `record`."""


class OnEvent(Shape):
    """A saved event comes in."""

    on: Literal["event"]
    event: Id
    if_: Text | None = Field(default=None, alias="if")
    """CEL over `event`, the payload."""
    input: JsonObject | None = None
    """With bindings that start at "event". Default: the payload."""


Trigger: TypeAlias = Annotated[
    Schedule | RecordCreated | RecordUpdated | OnEvent,
    Field(discriminator="on"),
    tagged("on", ("schedule", "record_created", "record_updated", "event")),
]


class WorkflowDocument(Shape):
    """A workflow. Give exactly one of `steps` (a list, enough for most) and `definition` (a graph).

    A path is an array that starts at a root: "this" (the output under check), "input", "steps" and then a
    step's id, "record" or "records" (the subject), or "run" (id, started_at, started_by). Like "steps" are
    "previous" (the last output, even after a loop) and "answered" (a list of {by, at}). "*" takes every
    item of a list and an integer takes one: ["steps", "read", "files", "*", "path"].

    A binding puts a value of the run in its place. In `steps` it is {"from": path} for the first value or
    {"all_from": path} for a list of all. In `definition` it is {"$kind": "binding", "values": path}, with
    "take": "all" for all. In both, {"$expr": CEL} computes a value, and {"$text": "Hi {{ CEL }}"} a text.

    In a check, a path that ends at a list stands for its items, and `of` and `in` take one path or several.

    Expressions are CEL over the same roots, plus sum(list), round(number, places), mentions(text, value),
    join, split, trim, replace, substring, distinct, flatten and sortBy:
    `this.total <= input.budget`. has(steps.x) tests whether a step has an output.
    Arithmetic is exact, in decimals."""

    schema_: str | None = Field(default=None, alias="$schema")
    """For editors. It has no effect."""
    format: Annotated[int, Field(ge=1), AfterValidator(_format)] = 1
    """The version of this file format. A save adds the one that the document needs."""
    id: Annotated[str, AfterValidator(_workflow_id)]
    """Such as workflow:review-a-change."""
    job: Annotated[Text, Field(max_length=2000)]
    """What it is for, in a sentence. Search matches this."""
    label: Title | None = None
    """Its display name."""
    run_name: RunName | None = None
    """Names its runs, from `input` and `record`: {"$text": "Order {{ input.number }}"}."""
    examples: list[Annotated[Text, Field(max_length=2000)]] = Field(default=[], max_length=100)
    """Requests that it answers, as a user would word them."""
    input_schema: JsonObject | None = None
    """JSON Schema ("type": "object") of the run's input. It is also the start form."""
    steps: Annotated[list[ListStep], Field(min_length=1, max_length=limits.STEPS)] | None = None
    """Steps that go in order."""
    definition: Definition | None = None
    """A graph, for branches, parallel steps, loops and waits."""
    output: Values | None = None
    """{name: binding}: the run's `output` when it completes."""
    mcp: bool | None = None
    """Whether assistants can find and start it."""
    starters: Starters | None = None
    """Who may start it. Default: the whole account."""
    readers: Readers | None = None
    """Who else may read its runs."""
    retain: Interval | None = None
    """Erases ended runs after this, such as P365D."""
    subject: Subject | None = None
    """The records that it runs on."""
    run_as: Literal["starter", "author"] = "starter"
    """Whose rights read and write records. starter: only those that starter and author both hold."""
    discloses: list[Id] = Field(default=[])
    """Sensitive fields ("entity.field") that it reads, and so shows to the run's readers."""
    triggers: list[Trigger] = Field(default=[], max_length=MAX_TRIGGERS)
    """What starts it unattended, as its author. Record triggers need a `subject`."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.steps is None) == (self.definition is None):
            raise InvalidValue("lint.form", 'Give exactly one of "steps" (a list) and "definition" (a graph)')
        return self

    @property
    def form(self) -> Form:
        return "list" if self.definition is None else "graph"

    @property
    def name(self) -> str:
        return self.label or self.id.removeprefix("workflow:")

    @property
    def written_steps(self) -> list[tuple[Path, ListStep | GraphStep]]:
        """The steps in either form, each after its place in the document."""
        if self.definition is None:
            return [(("steps", index), step) for index, step in enumerate(self.steps or [])]
        return [(("definition", "steps", index), step) for index, step in enumerate(self.definition.steps)]
