"""A step that an AI answers: the starter's own assistant, or one of the account's agents."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pydantic import ConfigDict, Field

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Shape
from stepwell.engine.lint.draft import Doubt, Draft, sound_schema
from stepwell.engine.lint.references import Moment, object_schema_faults, values_faults
from stepwell.engine.machine.commands import MakeCall, SeekVerdicts
from stepwell.engine.steps.base import Common, CompiledStep
from stepwell.engine.steps.call import Call
from stepwell.engine.values.bindings import Form, compile_named, paths_in
from stepwell.engine.values.expressions import CEL
from stepwell.engine.values.validators import Text
from stepwell.schemas.inference import accepts_anything

AGENT_PREFIX = "agent:"


@dataclass(frozen=True, kw_only=True)
class _Prompted(Call):
    events = Call.events | {"submitted", "verdict", "refused"}
    commands = Call.commands | {"submitted": SeekVerdicts(), "verdict": SeekVerdicts()}

    def schema_place(self, form: Form) -> Path:
        return ("submit",) if form == "list" else ("config", "input", "submit")

    def faults(self, draft: Draft, at: Path) -> Iterator[Problem]:
        is_listed = draft.form == "list"
        schema_at = (*at, *self.schema_place(draft.form))
        if self.submit is not None:
            yield from object_schema_faults(self.submit, schema_at)
        if self.target is not None:
            agent_at = (*at, "agent") if is_listed else (*at, "config", "name")
            yield from draft.target_faults("agent", self.target, agent_at)
        given_at = (*at, "given") if is_listed else (*at, "config", "input")
        yield from values_faults(draft, self.given, Moment(self.id), given_at)
        is_checked = self.id in draft.checked or (*at, "checks") in draft.stand_ins
        if not is_checked and sound_schema(self.submit) is not None and accepts_anything(self.submit):
            fault = Message("lint.lax", "any output would pass. Declare and require its keys, or add checks")
            yield Doubt(schema_at, fault)


@dataclass(frozen=True, kw_only=True)
class Ai(_Prompted):
    kind = "ai"
    is_publishable = True
    by_starter = True

    def relies_on(self) -> Iterator[Path]:
        """Yields only what its condition and its list read, since what it is given goes to the starter."""
        yield from CEL.reads(self.condition) if self.condition else ()
        yield from paths_in(self.for_each and self.for_each.items)


@dataclass(frozen=True, kw_only=True)
class AgentCall(_Prompted):
    kind = "agent"
    commands = _Prompted.commands | {"opened": MakeCall()}

    def private_parts(self, is_public: Callable[[str], bool]) -> Iterator[Message]:
        yield Message("workflows.private_agent", 'the agent "{target}"', target=self.target)


def compile_prompt(
    common: Common, agent: str | None, do: str | None, submit: JsonObject | None, given: JsonObject
) -> CompiledStep:
    return (Ai if agent is None else AgentCall)(**common, do=do, submit=submit, given=given, target=agent)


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

    def compile(self, common: Common) -> CompiledStep:
        agent, prompt = None if self.name == "ai" else self.name.removeprefix(AGENT_PREFIX), self.input
        return compile_prompt(
            common, agent, prompt.do, prompt.submit, compile_named(prompt.model_extra, "graph")
        )
