"""Reading and setting the account's calendar."""

from collections.abc import Iterator
from itertools import islice

from typing_extensions import TypedDict

from stepwell.core.errors import Problem, invalid
from stepwell.core.jsondata import JsonObject
from stepwell.core.shapes import Shape
from stepwell.core.text import hint
from stepwell.db.database import lock, upsert
from stepwell.identity.calendars import Calendar, calendar_of, calendars
from stepwell.operations.context import Context
from stepwell.operations.operation import Idempotency, NoArguments, operation
from stepwell.operations.preconditions import Replaces, require_unchanged
from stepwell.tasks.working_days import countries, days_after, public_holidays


class Holiday(TypedDict):
    date: str
    name: str


class CalendarView(TypedDict):
    calendar: JsonObject
    holidays: list[Holiday]
    """The public holidays of the next 365 days."""


@operation("GET /calendar")
def get_calendar(ctx: Context, args: NoArguments) -> CalendarView:
    """Show the account's time zone, working week and public holidays."""
    calendar = calendar_of(ctx.db, ctx.caller.account_id)
    view: CalendarView = {"calendar": calendar.model_dump(exclude_none=True), "holidays": []}
    if calendar.country:
        names = public_holidays(calendar.country, calendar.subdivision)
        days = islice(days_after(calendar, ctx.now), 365)
        view["holidays"] = [{"date": day.isoformat(), "name": names[day]} for day in days if day in names]
    return view


class SetCalendar(Shape):
    calendar: Calendar
    replaces: Replaces = None


@operation(
    "PUT /calendar",
    needs="admin",
    idempotency=Idempotency((), lambda ctx, args, kept: get_calendar(ctx, NoArguments())),
    destructive=True,
)
def set_calendar(ctx: Context, args: SetCalendar) -> CalendarView:
    """Replace the calendar by which dates and working days are counted. Open tasks keep their due times.
    Confirm with your user first."""
    account_id, calendar = ctx.caller.account_id, args.calendar
    if problems := [problem.under("calendar") for problem in _place_faults(calendar)]:
        raise invalid("the arguments", problems)
    lock(ctx.db, "account", account_id)
    require_unchanged(args.replaces, calendar_of(ctx.db, account_id).model_dump(exclude_none=True))
    upsert(ctx.db, calendars, account_id=account_id, calendar=calendar.model_dump(exclude_none=True))
    return get_calendar(ctx, NoArguments())


def _place_faults(calendar: Calendar) -> Iterator[Problem]:
    country, subdivision = calendar.country, calendar.subdivision
    if country is None:
        if subdivision is not None:
            yield Problem.at(("subdivision",), "tasks.needs_country", "needs a country")
    elif country not in countries():
        yield Problem.at(
            ("country",),
            "tasks.unknown_country",
            "expected the two capital letters of a country whose holidays are known, such as DE or US",
        )
    elif subdivision is not None:
        known = public_holidays(country)
        if subdivision not in (names := [*known.subdivisions, *known.subdivisions_aliases]):
            yield Problem.at(
                ("subdivision",),
                "tasks.unknown_subdivision",
                "is not a part of {country} whose holidays are known. {hint}",
                country=country,
                hint=hint(subdivision, names),
            )
