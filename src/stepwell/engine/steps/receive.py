"""A step that waits for an event from another system. The event's payload is its output."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject, brief
from stepwell.core.shapes import Id, Shape
from stepwell.engine.checks.base import CheckContext
from stepwell.engine.lint.draft import Draft
from stepwell.engine.lint.references import Moment, spelling_faults, template_faults
from stepwell.engine.machine.commands import AwaitEvent, StopAwaiting
from stepwell.engine.machine.entries import Admitted, Opened, Origin
from stepwell.engine.machine.step import Answered, RunFailure
from stepwell.engine.machine.transitions import CLOSINGS
from stepwell.engine.steps.base import Common, CompiledStep, WrittenGraphStep
from stepwell.engine.values.bindings import Binding, Form, compile_template, resolve
from stepwell.engine.values.placeholders import as_text
from stepwell.schemas.validation import schema_faults

CHANNEL = "event"


@dataclass(frozen=True, kw_only=True)
class Receive(CompiledStep):
    """It is given the id of its `event`, and its `key` as text if it has one."""

    kind = "receive"
    events = frozenset({"admitted", "failed", "timed_out", "passed_over"})
    commands = dict.fromkeys(CLOSINGS, StopAwaiting()) | {"opened": AwaitEvent()}
    by_starter = True

    event: str

    def arrive(self, context: CheckContext, at: str) -> Opened:
        if "key" not in self.given:
            return {"kind": "opened", "given": {"event": self.event}}
        if (key := key_text(value := resolve(self.given, context.scope).get("key"))) is None:
            found = "nothing" if value is None else brief(value)
            raise RunFailure(f'The key of step "{self.id}" must be a text or a number, but it found {found}.')
        return {"kind": "opened", "given": {"event": self.event, "key": key}}

    def origin(self, admitted: Admitted, within: Path) -> Origin:
        return "event"

    def evidence_fault(self, answered: Answered) -> str | None:
        event_id = answered.entry.get("event_id")
        if event_id is None or answered.entry.get("channel") != CHANNEL:
            return "it is not an event"
        had = [answered.started.get("trigger", {}), *answered.earlier]
        if any(each.get("event_id") == event_id for each in had):
            return "the run has had this event before"
        return None

    def faults(self, draft: Draft, at: Path) -> Iterator[Problem]:
        config = (*at, "receive" if draft.form == "list" else "config")
        yield from draft.target_faults("event", self.event, (*config, "event"))
        yield from schema_faults(self.submit or {}, (*at, *self.schema_place(draft.form)))
        if "key" in self.given:
            yield from spelling_faults(draft, draft.written_at((*config, "key")), (*config, "key"))
            yield from template_faults(draft, self.given, Moment(self.id), config)
            if not isinstance(self.given["key"], Binding) and key_text(self.given["key"]) is None:
                yield Problem.at((*config, "key"), "lint.event_key", "expected a binding, a text or a number")


def key_text(value: Json) -> str | None:
    """Gives a key as the text by which it is compared, or None if the value is no key."""
    if isinstance(value, float) and value.is_integer():
        return as_text(value).removesuffix(".0")
    return as_text(value) or None if type(value) in (str, int, float) else None


class ReceiveEvent(Shape):
    event: Id
    """The id of one of the account's events."""
    key: JsonObject | str | int | None = None
    """A binding. Only an event with this key is taken."""

    def compile(self, common: Common, submit: JsonObject | None, form: Form) -> Receive:
        given = compile_template({} if self.key is None else {"key": self.key}, form)
        return Receive(**common, event=self.event, submit=submit, given=given)


class ReceiveConfig(ReceiveEvent):
    submit: JsonObject | None = None
    """JSON Schema of the payload. An event that does not fit is passed over."""


class ReceiveStep(WrittenGraphStep):
    kind: Literal["receive"]
    config: ReceiveConfig

    def compile(self) -> Receive:
        return self.config.compile(self.common(), self.config.submit, "graph")
