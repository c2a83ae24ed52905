"""An account's calendar as it is stored: its time zone, its working week and whose holidays it keeps."""

from functools import cache
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from pydantic import AfterValidator, Field

from stepwell.core.clock import zone_names
from stepwell.core.messages import InvalidValue
from stepwell.core.shapes import Name, Shape
from stepwell.core.text import nearest
from stepwell.db.schema import JsonText, Text, column, table
from stepwell.identity.tables import accounts

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)

calendars = table(
    "calendars",
    column("account_id", Text, sa.ForeignKey(accounts.c.id), primary_key=True),
    column("calendar", JsonText),
)


@cache
def calendar_zones() -> list[str]:
    """Gives the time zones that a calendar may keep, in alphabetical order."""
    return sorted(zone_names() - {"localtime", "Factory"})


def _zone(name: str) -> str:
    if name != "UTC" and name not in calendar_zones():
        raise InvalidValue(
            "identity.time_zone",
            'expected the name of a time zone, such as "{example}"',
            example=nearest(name, calendar_zones()) or "Europe/Berlin",
        )
    return name


class Calendar(Shape):
    timezone: Annotated[Name, AfterValidator(_zone)]
    """Such as Europe/Berlin."""
    country: Name | None = None
    """Whose public holidays are days off: an ISO 3166 code, such as DE."""
    subdivision: Name | None = None
    """A state or province of that country, such as BY."""
    workdays: list[Weekday] | None = Field(default=None, min_length=1, max_length=len(WEEKDAYS))
    """Default: the country's working week, or else Monday to Friday."""

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)


def calendar_of(db: sa.Connection, account_id: str) -> Calendar:
    """Loads an account's calendar. One that has set none is in UTC, and has no holidays."""
    stored = db.scalar(sa.select(calendars.c.calendar).filter_by(account_id=account_id))
    return Calendar.model_construct(**(stored or {"timezone": "UTC"}))
