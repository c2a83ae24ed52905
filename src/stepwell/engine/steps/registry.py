"""The kinds of step, as the two forms of a document write them.

The docstrings of formats, here and in each kind's module, are what a model reads in the JSON Schema.
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self, TypeAlias, get_args

from pydantic import Discriminator, Field, Tag, model_validator

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.messages import Message
from stepwell.core.shapes import Id
from stepwell.engine.checks.kinds import Check
from stepwell.engine.machine.graph import Edge
from stepwell.engine.steps.ai import AGENT_PREFIX, AiConfig, compile_prompt
from stepwell.engine.steps.base import CompiledStep, WrittenGraphStep, WrittenStep
from stepwell.engine.steps.check import MAX_CHECKS, Checks, CheckStep
from stepwell.engine.steps.end import EndStep
from stepwell.engine.steps.human import Human
from stepwell.engine.steps.human_format import TASK_STAND_INS, HumanStep, ListTask, compile_task
from stepwell.engine.steps.receive import ReceiveEvent, ReceiveStep
from stepwell.engine.steps.set import SetStep, SetValues, Values
from stepwell.engine.steps.tool import RunTool, ToolConfig
from stepwell.engine.steps.wait import WaitStep
from stepwell.engine.steps.workflow import RunWorkflow, WorkflowStep
from stepwell.engine.values.bindings import compile_named
from stepwell.engine.values.validators import Text, refuse, tagged, tags_of

# The API's schema has this in place of the kinds, which would repeat what the list form has shown.
CONFIG_IN_BRIEF = (
    'By kind. ask: {name: "ai" or "agent:<id>", input: {do, submit, and any named bindings to show}}, or '
    "{name: a tool's id, input, submit?, allow_override?}. check: {subject: the step whose output is "
    "`this`, rules: as `checks` in `steps`}; reached only by `always` from its subject and with no `failed` "
    "edge, it is applied when the subject is submitted. human: as `human` in `steps`, but actions lead on by "
    "`action` edges, not `end` or `back_to`. wait: {for: a duration} or {until: a time or a binding}. "
    "set: {name: binding}. workflow: as `run_workflow`. receive: as in `steps`, with submit?. end: "
    "{outcome: text}, which completes the run."
)
_PROMPT = {
    "do": Message("lint.do", "the instruction"),
    "submit": Message("lint.submit", "the JSON Schema of the output"),
}
DOERS: dict[str, dict[str, str]] = {
    "human": {"do": "human.description", "submit": "human.form", "given": "human.show"},
    "run_tool": {"given": "run_tool.input"},
    "set": {"do": "title", "submit": "checks", "given": "set"},
    "run_workflow": {"do": "title", "submit": "checks", "given": "run_workflow.input"},
    "receive": {"do": "title", "given": "receive.key"},
    "agent": {},
}
"""The keys that name a step's doer, each with what to write in place of the keys of an AI's step."""


class ListStep(WrittenStep):
    """Give `do` and `submit` for the starter's AI, plus `agent` for an agent; or one of run_tool, human, set,
    run_workflow and receive."""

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
    set_: Values | None = Field(default=None, alias="set")
    """{name: binding}: the step's output, which needs no doer."""
    run_workflow: RunWorkflow | None = None
    """Runs another workflow and waits for it. The output is {run_id, outcome, output}."""
    receive: ReceiveEvent | None = None
    """Waits for an event, whose payload is the output. One that fails `submit` or `checks` is passed over."""

    @model_validator(mode="after")
    def _one_doer(self) -> Self:
        refuse(self._doer_faults())
        return self

    @property
    def is_task(self) -> bool:
        return self.human is not None

    def _doer_faults(self) -> Iterator[Problem]:
        written = {type(self).model_fields[name].alias or name for name, value in self if value is not None}
        doers = [key for key in DOERS if key in written]
        for key in doers[1:]:
            fault = Message(
                "lint.doers", 'a step has one doer, and this one has "{doer}". Split it in two', doer=doers[0]
            )
            yield Problem((key,), fault)
        if not (instead := DOERS[doers[0]] if doers else {}):
            for key in (key for key in _PROMPT if getattr(self, key) is None):
                yield Problem.at(
                    (key,),
                    "lint.needed",
                    "is required ({what}), unless the step has one of {doers}",
                    what=_PROMPT[key],
                    doers=", ".join(f'"{doer}"' for doer, keys in DOERS.items() if keys),
                )
        for key, other in instead.items():
            if getattr(self, key) is not None:
                fault = Message(
                    "lint.misplaced", 'does not go with "{doer}". Use {other}', doer=doers[0], other=other
                )
                yield Problem((key,), fault)

    def compile(self) -> CompiledStep:
        if self.human is not None:
            return compile_task(self, self.human)
        if self.run_tool is not None:
            return self.run_tool.compile(self.common(), self.do, self.submit)
        if self.set_ is not None:
            return SetValues(**self.common(), given=compile_named(self.set_, "list"))
        if self.run_workflow is not None:
            return self.run_workflow.compile(self.common(), "list")
        if self.receive is not None:
            return self.receive.compile(self.common(), self.submit, "list")
        return compile_prompt(
            self.common(), self.agent, self.do, self.submit, compile_named(self.given, "list")
        )

    def expand(self, following: str | None) -> tuple[list[CompiledStep], list[Edge]]:
        """Compiles the step with the steps and edges that it implies. Their order is a stored format."""
        steps, edges = [step := self.compile()], list[Edge]()
        if self.checks:
            # The gate hangs off to the side, which leaves the step's own edges free to follow its actions.
            gate, rules = f"{self.id}:checks", tuple(self.checks)
            steps.append(
                Checks(id=gate, title=step.title, max_rounds=self.max_rounds, subject=self.id, rules=rules)
            )
            edges.append(Edge(self.id, gate, "always"))
        if isinstance(step, Human):
            ends, exits = step.exits()
            steps, edges = steps + ends, edges + exits
        if following is not None:
            edges.append(Edge(self.id, following, "otherwise" if self.human else "always"))
        return steps, edges


def stand_in_for(place: Path) -> Json:
    """Gives what may replace a misshapen value of a step, so that the rest is still linted; or None."""
    return TASK_STAND_INS.get(place[-1]) if place[:1] in (("human",), ("config",)) else None


def _asked(config: Any) -> str:
    name = str(config.get("name", "ai") if isinstance(config, dict) else getattr(config, "name", "ai"))
    return "AiConfig" if name == "ai" or name.startswith(AGENT_PREFIX) else "ToolConfig"


class AskStep(WrittenGraphStep):
    kind: Literal["ask"]
    config: Annotated[
        Annotated[AiConfig, Tag("AiConfig")] | Annotated[ToolConfig, Tag("ToolConfig")], Discriminator(_asked)
    ]

    def compile(self) -> CompiledStep:
        return self.config.compile(self.common())


_AnyStep: TypeAlias = (
    AskStep | CheckStep | HumanStep | WaitStep | SetStep | WorkflowStep | ReceiveStep | EndStep
)
GraphStep: TypeAlias = Annotated[
    _AnyStep, Field(discriminator="kind"), tagged("kind", tags_of("kind", get_args(_AnyStep)))
]
