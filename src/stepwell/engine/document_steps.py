"""Steps and edges as authors write them. The docstrings are what a model reads in the JSON Schema."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from stepwell.core import limits
from stepwell.core.errors import Problem
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.shapes import Duration, Id, Shape
from stepwell.engine.checks.kinds import Check
from stepwell.engine.graph import DEFAULT_MAX_ROUNDS, EdgeKind
from stepwell.engine.validators import Text, refuse, tagged

MAX_EDGES = 2000
MAX_ROUNDS = 1000
MAX_CHECKS = 100
MAX_ACTIONS = 20
AGENT_PREFIX = "agent:"
STEP_ID = re.compile(r"\w[\w.-]{0,99}")


def _step_id(text: str) -> str:
    if not STEP_ID.fullmatch(text):
        raise ValueError('an id is up to 100 letters, digits, "_", "-" and ".", with no ":" and no spaces')
    return text


def _tool_id(text: str) -> str:
    if not text.startswith("tool:"):
        raise ValueError('expected "ai", "agent:<id>" or the id of a tool, such as "tool:web.fetch"')
    return text


StepId: TypeAlias = Annotated[str, AfterValidator(_step_id)]
Title: TypeAlias = Annotated[Text, Field(max_length=200)]


class Group(Shape):
    roles: list[Id] = Field(default=[])
    people: list[Json] = Field(default=[])
    """Emails, or bindings that yield them."""


class Assignees(Group):
    starter: bool = False
    """Whoever started the run."""


class GraphAction(Shape):
    id: StepId
    label: Title
    roles: list[Id] | None = Field(default=None, min_length=1)
    """Only these roles see it."""
    sign: bool = False
    """The person must sign it in the browser. One action at most."""
    skip_form: bool = False
    """Waives the form's required fields and the checks, as for a rejection."""


class ListAction(GraphAction):
    end: Title | None = None
    """Ends the run with this outcome."""
    back_to: Id | None = None
    """Sends the run back to this earlier step."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.end is not None and self.back_to is not None:
            raise ValueError('give "end" or "back_to", not both')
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
    """An earlier AI or agent step whose output is proposed for the form."""
    due: Duration | None = None
    """An ISO 8601 duration, such as P2D."""
    escalate_to: Group | None = None
    """Once overdue, it is offered to these too."""


class GraphTask(_Task):
    actions: list[GraphAction] = Field(default=[], max_length=MAX_ACTIONS)
    """Buttons. The id of the chosen one is `_action` in the output."""


class ListTask(_Task):
    actions: list[ListAction] = Field(default=[], max_length=MAX_ACTIONS)
    """Buttons. The id of the chosen one is `_action` in the output."""


class _Step(Shape):
    id: StepId
    """Unique. Letters, digits and _."""
    title: Title | None = None
    if_: Text | None = Field(default=None, alias="if")
    """CEL. When false, the step is passed over and has no output."""
    timeout: Duration | None = None
    """How long it may stay open, such as PT4H."""
    max_rounds: int = Field(default=DEFAULT_MAX_ROUNDS, ge=1, le=MAX_ROUNDS)
    """How often loops may open it before the run fails."""


class RunTool(Shape):
    tool_id: Id
    """Such as tool:web.fetch."""
    input: JsonObject = Field(default={})
    """The tool's input, with bindings at any depth."""
    allow_override: bool | None = None
    """Whether the starter may answer in place of a tool that failed. Default: if nothing relies on it."""


class ListStep(_Step):
    """Give `do` and `submit` for the starter's AI, plus `agent` for an agent; or `run_tool`; or `human`."""

    do: Text | None = None
    """The instruction, as plain text with no placeholders. Values of the run go in `given`."""
    submit: JsonObject | None = None
    """JSON Schema ("type": "object") of the output. Declare every key that paths name."""
    given: JsonObject | None = None
    """{name: binding}: values shown with `do`."""
    checks: list[Check] = Field(default=[], max_length=MAX_CHECKS)
    """Rules that the output must pass to be admitted."""
    agent: Id | None = None
    """The id of one of the account's agents."""
    run_tool: RunTool | None = None
    """The server calls a tool."""
    human: ListTask | None = None
    """A task for a person."""

    @model_validator(mode="after")
    def _one_doer(self) -> Self:
        refuse(self._doer_faults())
        return self

    def _doer_faults(self) -> Iterator[Problem]:
        doers = [key for key in ("human", "run_tool", "agent") if getattr(self, key) is not None]
        for key in doers[1:]:
            yield Problem((key,), f'a step has one doer, and this one has "{doers[0]}". Split it in two')
        if self.human is not None:
            instead = {"do": "human.description", "submit": "human.form", "given": "human.show"}
        elif self.run_tool is not None:
            instead = {"given": "run_tool.input"}
        else:
            instead = {}
            for key, what in (("do", "the instruction"), ("submit", "the JSON Schema of the output")):
                if getattr(self, key) is None:
                    yield Problem((key,), f'is required ({what}), unless the step has "run_tool" or "human"')
        for key, other in instead.items():
            if getattr(self, key) is not None:
                yield Problem((key,), f'does not go with "{doers[0]}". Use {other}')


class _GraphStep(_Step):
    join: Literal["all", "any"] = "all"
    """Whether it waits for every branch that runs, or opens at the first."""


class Prompt(Shape):
    """Any other key is a value or binding shown with `do`."""

    model_config = ConfigDict(extra="allow")

    do: Text
    """The instruction."""
    submit: JsonObject
    """JSON Schema ("type": "object") of the output."""


class AiConfig(Shape):
    name: Id = Field(json_schema_extra={"pattern": "^(ai$|agent:)"})
    """Either "ai" (the starter's AI) or "agent:<id>"."""
    input: Prompt


class ToolConfig(Shape):
    name: Annotated[Id, AfterValidator(_tool_id)] = Field(json_schema_extra={"pattern": "^tool:"})
    """The id of a tool."""
    input: JsonObject = Field(default={})
    """The tool's input, with bindings at any depth."""
    submit: JsonObject | None = None
    """JSON Schema that the tool's output must fit."""
    allow_override: bool | None = None
    """Whether the starter may answer in place of a tool that failed. Default: if nothing relies on it."""


def _asked(config: Any) -> str:
    name = str(config.get("name", "ai") if isinstance(config, dict) else getattr(config, "name", "ai"))
    return "AiConfig" if name == "ai" or name.startswith(AGENT_PREFIX) else "ToolConfig"


class AskStep(_GraphStep):
    kind: Literal["ask"]
    config: Annotated[
        Annotated[AiConfig, Tag("AiConfig")] | Annotated[ToolConfig, Tag("ToolConfig")], Discriminator(_asked)
    ]


class CheckConfig(Shape):
    subject: Id
    """The step whose output is `this`."""
    rules: list[Check] = Field(min_length=1, max_length=MAX_CHECKS)


class CheckStep(_GraphStep):
    kind: Literal["check"]
    config: CheckConfig


class HumanStep(_GraphStep):
    kind: Literal["human"]
    config: GraphTask


class WaitConfig(Shape):
    for_: Duration | None = Field(default=None, alias="for")
    """An ISO 8601 duration, such as PT30M."""
    until: Json = None
    """A time with its zone, or a binding that yields one."""

    @model_validator(mode="after")
    def _one_end(self) -> Self:
        if (self.for_ is None) == (self.until is None):
            raise ValueError('give exactly one of "for" (a duration) and "until" (a time or a binding)')
        return self


class WaitStep(_GraphStep):
    kind: Literal["wait"]
    config: WaitConfig


class EndConfig(Shape):
    outcome: Title
    """The run's outcome label."""


class EndStep(_GraphStep):
    kind: Literal["end"]
    config: EndConfig


GraphStep: TypeAlias = Annotated[
    AskStep | CheckStep | HumanStep | WaitStep | EndStep,
    Field(discriminator="kind"),
    tagged("kind", ("ask", "check", "human", "wait", "end")),
]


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
        refuse(
            Problem((key,), f'{"is required on" if value is None else "belongs only on"} a "{kind}" edge')
            for kind, key, value in (("when", "if", self.if_), ("action", "action", self.action))
            if (self.kind == kind) == (value is None)
        )
        return self


class Definition(Shape):
    steps: list[GraphStep] = Field(min_length=1, max_length=limits.STEPS)
    """In the order they first run. Those with no forward edge into them open at the start."""
    edges: list[GraphEdge] = Field(default=[], max_length=MAX_EDGES)
    """An edge back to an earlier step is a loop, and cannot be `always`. It resets the steps from its target
    on, and gives the target the sender's output as `feedback`."""
