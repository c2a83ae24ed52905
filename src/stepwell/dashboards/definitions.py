"""A dashboard's document."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from stepwell.core.clock import zone_names
from stepwell.core.messages import InvalidValue
from stepwell.core.shapes import Id, Key, Name, Shape
from stepwell.core.text import nearest
from stepwell.records.entities.documents import Description, Filter

Bucket = Literal["day", "week", "month", "year"]
MOST_ROWS = 1000


def _zone(name: str) -> str:
    if name not in zone_names():
        close = nearest(name, sorted(zone_names())) or "Europe/Berlin"
        raise InvalidValue(
            "dashboards.time_zone", 'expected the name of a time zone, such as "{example}"', example=close
        )
    return name


class Measure(Shape):
    op: Literal["count", "sum", "avg", "min", "max"]
    field: Name | None = None
    """`count` needs none; with one, it counts the records that have a value in it."""


class GroupBy(Shape):
    field: Name
    bucket: Bucket | None = None
    """For a date or a time. Weeks start on Monday."""


class Tile(Shape):
    id: Name
    title: Name
    kind: Literal["number", "bar", "line", "table"]
    entity: Id
    measure: Measure
    group_by: GroupBy | None = None
    """Every kind but `number` needs it."""
    filter: Filter | None = None
    limit: Annotated[int, Field(ge=1, le=MOST_ROWS)] | None = None
    """How many rows: the 20 largest unless given, or with a bucket the 100 latest."""


class DashboardFilter(Shape):
    name: Name
    entity: Id
    field: Name


class DashboardDocument(Shape):
    key: Key
    name: Name
    description: Description | None = None
    shared_with: Annotated[list[Key], Field(max_length=100)] | None = None
    """The roles that see it, besides admin. The whole account unless given."""
    timezone: Annotated[Name, AfterValidator(_zone)] = "UTC"
    filters: Annotated[list[DashboardFilter], Field(max_length=20)] = Field(default_factory=list)
    """Fields by which a viewer can narrow the tiles on that entity."""
    tiles: Annotated[list[Tile], Field(max_length=200)]
