"""A task as a document writes it, and its compiling."""

from dataclasses import replace
from typing import Literal, Self

from pydantic import Field, model_validator

from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.messages import InvalidValue
from stepwell.core.shapes import Id, Shape
from stepwell.engine.steps.base import StepId, Title, WrittenGraphStep, WrittenStep, optional_duration
from stepwell.engine.steps.deadlines import Interval, WrittenDue, compile_due
from stepwell.engine.steps.guests import MAX_GUESTS
from stepwell.engine.steps.human import Action, Audience, Human
from stepwell.engine.values.bindings import compile_named, compile_template

MAX_ACTIONS = 20
MAX_QUORUM = 100
TASK_STAND_INS: dict[str | int, Json] = {"due": "P1D", "label": "?"}


class Group(Shape):
    roles: list[Id] = Field(default=[])
    people: list[Json] = Field(default=[])
    """Emails, or bindings that yield them."""


class Assignees(Group):
    starter: bool = False
    """Whoever started the run."""
    guests: list[Json] = Field(default=[], max_length=MAX_GUESTS)
    """As `people`, but with no account: each is mailed a link."""


class GraphAction(Shape):
    id: StepId
    label: Title
    roles: list[Id] | None = Field(default=None, min_length=1)
    """Only these roles see it."""
    sign: bool = False
    """The person must sign it in the browser. One action at most."""
    skip_form: bool = False
    """Waives required fields and checks, as for a rejection."""
    quorum: int | None = Field(default=None, ge=1, le=MAX_QUORUM)
    """How many must choose it. The output is then only `_action`; `answered` has the votes."""


class ListAction(GraphAction):
    end: Title | None = None
    """Ends the run with this outcome."""
    back_to: Id | None = None
    """Sends the run back to this earlier step."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.end is not None and self.back_to is not None:
            raise InvalidValue("lint.one_way", 'give "end" or "back_to", not both')
        return self


class _Task(Shape):
    assignees: Assignees
    not_by: list[Id] = Field(default=[])
    """Step ids and "starter": whoever started the run, or did those steps, cannot do this one."""
    description: str | None = None
    """Markdown."""
    show: JsonObject = Field(default={})
    """{label: binding}: the evidence put before the person."""
    form: JsonObject | None = None
    """JSON Schema of what the person fills in."""
    prefill_from: Id | None = None
    """An earlier AI step whose output fills in the form."""
    due: WrittenDue = None
    """A duration such as P2D, {"working_days": 3}, or a binding to a date or time."""
    remind: Interval | None = None
    """Mails again at this interval, such as P1D."""
    escalate_to: Group | None = None
    """Once overdue, it is offered to these too."""
    in_person: bool = False
    """Answered only in the browser, not by an assistant."""


class GraphTask(_Task):
    actions: list[GraphAction] = Field(default=[], max_length=MAX_ACTIONS)
    """Buttons. The id of the chosen one is `_action` in the output."""


class ListTask(_Task):
    actions: list[ListAction] = Field(default=[], max_length=MAX_ACTIONS)
    """Buttons. The id of the chosen one is `_action` in the output."""


class HumanStep(WrittenGraphStep):
    kind: Literal["human"]
    config: GraphTask

    @property
    def is_task(self) -> bool:
        return True

    def compile(self) -> Human:
        return compile_task(self, self.config)


def compile_task(step: WrittenStep, task: GraphTask | ListTask) -> Human:
    form = step.form

    def audience(group: Group) -> Audience:
        return Audience(tuple(group.roles), tuple(compile_template(group.people, form)))

    guests = tuple(compile_template(task.assignees.guests, form))

    return Human(
        **step.common(),
        title_text=step.title_text,
        submit=task.form,
        given=compile_named(task.show, form),
        assignees=replace(audience(task.assignees), starter=task.assignees.starter, guests=guests),
        not_by=tuple(task.not_by),
        in_person=task.in_person,
        description=task.description,
        prefill_from=task.prefill_from,
        actions=tuple(Action(**dict(each)) for each in task.actions),
        due=compile_due(task.due, form),
        remind=optional_duration(task.remind),
        escalate_to=audience(task.escalate_to) if task.escalate_to else None,
    )
