"""A wait: it stays open for a duration, or until a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, Self

from pydantic import Field, model_validator

from stepwell.core.clock import format_time, parse_time
from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import InvalidValue, message_of
from stepwell.core.shapes import Duration, Shape
from stepwell.engine.checks.base import CheckContext
from stepwell.engine.lint.draft import Draft
from stepwell.engine.lint.references import Moment, template_faults
from stepwell.engine.machine.entries import Opened, TimerKind, opened_at
from stepwell.engine.machine.step import RunFailure
from stepwell.engine.steps.base import CompiledStep, WrittenGraphStep, optional_duration
from stepwell.engine.values.bindings import Binding, compile_template, resolve


@dataclass(frozen=True, kw_only=True)
class Wait(CompiledStep):
    kind = "wait"
    is_publishable = True
    events = frozenset({"woke", "timed_out"})

    duration: timedelta | None
    until: Json
    """A time, or a binding that yields one."""

    def arrive(self, context: CheckContext, at: str) -> Opened:
        if self.duration is not None:
            return {"kind": "opened", "until": format_time(parse_time(at) + self.duration)}
        until = resolve(self.until, context.scope)
        try:
            is_date = len(str(until)) == len("2026-12-25")
            moment = parse_time(f"{until}T00:00:00Z" if is_date else str(until))
        except ValueError as error:
            raise RunFailure(f'Step "{self.id}" cannot wait until {brief(until)}: {error}.') from None
        return {"kind": "opened", "until": format_time(moment)}

    def timers(self, opening: Opened) -> dict[TimerKind, datetime]:
        return {**super().timers(opening), "woke": max(opened_at(opening), parse_time(opening["until"]))}

    def templates(self) -> list[Json]:
        return [self.until]

    def faults(self, draft: Draft, at: Path) -> Iterator[Problem]:
        at = (*at, "config", "until")
        if isinstance(self.until, Binding) and not getattr(self.until, "take_all", False):
            yield from template_faults(draft, self.until, Moment(self.id), at)
        elif self.until is not None:
            try:
                parse_time(self.until if isinstance(self.until, str) else "")
            except ValueError as error:
                yield Problem.at(
                    at,
                    "lint.until",
                    '{fault}, or {{"$kind": "binding", "values": path}}',
                    fault=message_of(error),
                )


class WaitConfig(Shape):
    for_: Duration | None = Field(default=None, alias="for")
    """An ISO 8601 duration, such as PT30M."""
    until: Json = None
    """A time with its zone, or a binding that yields one."""

    @model_validator(mode="after")
    def _one_end(self) -> Self:
        if (self.for_ is None) == (self.until is None):
            raise InvalidValue(
                "lint.one_wait", 'give exactly one of "for" (a duration) and "until" (a time or a binding)'
            )
        return self


class WaitStep(WrittenGraphStep):
    kind: Literal["wait"]
    config: WaitConfig

    def compile(self) -> Wait:
        until = compile_template(self.config.until, "graph")
        return Wait(**self.common(), duration=optional_duration(self.config.for_), until=until)
