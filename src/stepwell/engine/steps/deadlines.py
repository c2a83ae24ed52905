"""When a task is due. The host has the calendar, and so works out the moment itself."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field

from stepwell.core.clock import parse_duration, parse_time
from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject, brief
from stepwell.core.messages import InvalidValue, Message
from stepwell.core.shapes import Duration, Shape
from stepwell.engine.lint.draft import Draft
from stepwell.engine.lint.references import Moment, shape_at, template_faults
from stepwell.engine.machine.step import RunFailure, Step
from stepwell.engine.values.bindings import Binding, Form, PathBinding, compile_template, resolve
from stepwell.engine.values.paths import Scope
from stepwell.engine.values.validators import refuse_as

MAX_REMINDERS = 10
_FIRST_YEAR = 1900
_A_DUE = Message(
    "lint.due", 'expected a duration such as P2D, {{"working_days": 3}}, or a binding to one date or time'
)


class WorkingDays(Shape):
    count: int = Field(alias="working_days", ge=1, le=1000)


Due: TypeAlias = timedelta | WorkingDays | Binding | JsonObject
"""An object is one that the linter refuses."""


def parse_deadline(text: str) -> date | datetime:
    """Parses a date, or a time with its zone. Raises ValueError with a message for the user."""
    with suppress(ValueError):
        deadline = date.fromisoformat(text) if len(text) == len("2026-12-25") else parse_time(text)
        if deadline.year >= _FIRST_YEAR:
            return deadline
    raise InvalidValue(
        "core.not_a_deadline",
        "expected a date or a time with its zone, such as 2026-12-25 or 2026-12-25T09:00:00Z",
    )


def bound_deadline(step: Step, due: Due | None, scope: Scope) -> str | None:
    """Gives the date or time that a binding yields. If it yields nothing, the task is never due."""
    if not isinstance(due, Binding) or (value := resolve(due, scope)) in (None, ""):
        return None
    try:
        parse_deadline(text := value.strip() if isinstance(value, str) else "")
    except ValueError as error:
        raise RunFailure(f'Step "{step.address}" cannot be due at {brief(value)}: {error}.') from None
    return text


def due_faults(draft: Draft, step: Step, due: Due | None, at: Path) -> Iterator[Problem]:
    if isinstance(due, dict):
        yield Problem(at, _A_DUE)
    elif faults := list(template_faults(draft, due, Moment(step.id), at)):
        yield from faults
    elif isinstance(due, PathBinding):
        types = shape_at(draft, Moment(step.id), due.path).types
        if due.take_all or (types and "string" not in types):
            yield Problem(at, _A_DUE)


# The format


def _due(written: Json) -> Json:
    if isinstance(written, str):
        parse_duration(written)
    elif isinstance(written, dict) and "working_days" in written:
        refuse_as(WorkingDays, written)
    elif written is not None and not isinstance(written, dict):
        raise ValueError(_A_DUE)
    return written


def _interval(text: str) -> str:
    if not parse_duration(text):
        raise InvalidValue("lint.no_interval", "must be longer than no time at all, such as P1D")
    return text


WrittenDue: TypeAlias = Annotated[str | JsonObject | None, BeforeValidator(_due)]
Interval: TypeAlias = Annotated[Duration, AfterValidator(_interval)]


def compile_due(written: str | JsonObject | None, form: Form) -> Due | None:
    if not isinstance(written, dict):
        return None if written is None else parse_duration(written)
    if "working_days" in written:
        return WorkingDays.model_validate(written)
    return compiled if isinstance(compiled := compile_template(written, form), Binding) else written
