"""Finding, sorting, paging and counting the records that a view shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from stepwell.core.errors import invalid
from stepwell.core.jsondata import Json, size
from stepwell.operations.paging import bad_cursor
from stepwell.records.access.filters import field_problems, predicate
from stepwell.records.access.relation import Predicate
from stepwell.records.access.rights import View
from stepwell.records.entities.documents import Filter, Sort
from stepwell.records.types.base import Stored
from stepwell.records.types.numbers import LARGEST

MOST_COUNTED = 10_000
_POSITION_BYTES = 2000
_RANGES = ("lt", "lte", "gt", "gte", "in")


@dataclass(frozen=True, slots=True)
class Found:
    ns: list[int]
    position: list[Json] | None
    """Where the next page starts, if there is one: the last record's id, the values it was sorted by, and
    the count of records so far. Without the first two, a page starts after that many records."""
    offset: int


@dataclass(frozen=True, slots=True)
class _Key:
    value: sa.ColumnElement[Any]
    descending: bool

    def order(self) -> sa.UnaryExpression[Any]:
        return self.value.desc() if self.descending else self.value.asc()

    def after(self, stored: Stored, *, or_at: bool = False) -> Predicate:
        bound = sa.literal(stored, self.value.type)
        if self.descending:
            return self.value <= bound if or_at else self.value < bound
        return self.value >= bound if or_at else self.value > bound


def search(
    view: View,
    filter: Filter | None,
    sort: Sequence[Sort] | None,
    limit: int,
    after: list[Json] | None = None,
) -> Found:
    """Finds one page, newest first unless sorted. Empty values come last, and ties follow the first sort."""
    view.require("read")
    matching = predicate(view, filter, ("filter",))
    keys = [_key(view, each, index) for index, each in enumerate(sort or ())]
    keys.append(_Key(view.table.c.n, keys[0].descending) if keys else _newest_first(view, filter))
    query = view.select(*(key.value.label(f"k{index}") for index, key in enumerate(keys))).where(matching)
    offset = _offset(after)
    if after is None:
        start = None
    elif after == position_at(offset):
        skipping = query.order_by(*(key.order().nulls_last() for key in keys)).offset(max(offset - 1, 0))
        start = list(row) if offset and (row := view.db.execute(skipping.limit(1)).first()) else None
        offset = offset if start else 0
    else:
        start = _start(view, keys, after[:2])
    rows: list[Sequence[Stored]] = []
    for where, order in _segments(keys, start):
        if len(rows) <= limit:
            segment = query.where(where).order_by(*order).limit(limit + 1 - len(rows))
            rows += view.db.execute(segment)
    position = [*_position(view, rows[limit - 1]), offset + limit] if rows[limit:] else None
    return Found([row[-1] for row in rows[:limit]], position, offset)


def position_at(offset: int) -> list[Json]:
    return [None, None, offset]


def ordering(view: View, sort: Sequence[Sort]) -> list[sa.UnaryExpression[Any]]:
    """Builds the ORDER BY that gives a whole result in the order of its pages."""
    keys = [_key(view, each, index) for index, each in enumerate(sort)]
    return [*(key.order().nulls_last() for key in keys), _Key(view.table.c.n, keys[0].descending).order()]


def count(view: View, filter: Filter | None) -> tuple[int, bool]:
    """Returns the number of matches, and whether counting stopped short of it."""
    matching = view.select(sa.literal_column("1")).where(predicate(view, filter, ("filter",)))
    counted = sa.select(sa.func.count()).select_from(matching.limit(MOST_COUNTED + 1).subquery())
    total = view.db.execute(counted).scalar_one()
    return min(total, MOST_COUNTED), total > MOST_COUNTED


def _newest_first(view: View, filter: Filter | None) -> _Key:
    """Builds the default sort key.

    A planner cannot tell that a range is narrow, and would walk the whole table to fill one page. Where
    counting shows few matches, `+ 0` hides the order from it, so it reads the range's index instead.
    """
    conditions = (filter and filter.field_filters) or ()
    ranged = (view.fields.get(each.field) for each in conditions if each.op in _RANGES)
    has_index = any(field and (field.indexed or field.unique) for field in ranged)
    is_narrow = has_index and not count(view, filter)[1]
    return _Key(view.table.c.n + 0 if is_narrow else view.table.c.n, descending=True)


def _key(view: View, sort: Sort, index: int) -> _Key:
    field = view.field(sort.field, at := ("sort", index, "field"))
    if problems := field_problems(view, sort.field, at):
        raise invalid("the sort", problems)
    return _Key(field.type.sort_key(view.rights, field, view.order(field)), sort.direction == "desc")


def _segments(keys: list[_Key], start: list[Stored] | None) -> list[tuple[Predicate, list[Any]]]:
    """Splits the rows into those with a first sort value and the rest, since an index cannot serve both."""
    first, *rest = keys
    if not rest:
        return [(sa.true() if start is None else first.after(start[0]), [first.order()])]
    later = [*(key.order().nulls_last() for key in rest[:-1]), rest[-1].order()]
    filled, empty = first.value.is_not(None), first.value.is_(None)
    if start is None:
        return [(filled, [first.order(), *later]), (empty, later)]
    if start[0] is None:
        return [(empty & _after(rest, start[1:]), later)]
    onward = first.after(start[0], or_at=True) & (first.after(start[0]) | _after(rest, start[1:]))
    return [(onward, [first.order(), *later]), (empty, later)]


def _after(keys: list[_Key], start: list[Stored]) -> Predicate:
    key, stored = keys[0], start[0]
    if len(keys) == 1:
        return key.after(stored)
    tied = key.value.is_not_distinct_from(stored) & _after(keys[1:], start[1:])
    return tied if stored is None else key.after(stored) | key.value.is_(None) | tied


def _position(view: View, row: Sequence[Stored]) -> list[Json]:
    """Values too long for a cursor are left out, and read from the record when the cursor comes back."""
    values = list(row[:-1])
    record_id = view.record_id(row[-1])
    return [record_id, values if size(values) <= _POSITION_BYTES else None]


def _offset(after: list[Json] | None) -> int:
    offset = after[2] if after and len(after) > 2 else 0
    if type(offset) is not int or not 0 <= offset < 2**31:
        raise bad_cursor()
    return offset


def _start(view: View, keys: list[_Key], after: list[Json]) -> list[Stored]:
    record_id, values = after if len(after) == 2 else (None, None)
    n = view.rights.row_number(view.entity.key, record_id) if isinstance(record_id, str) else None
    if n is None:
        raise bad_cursor()
    if values is None:
        query = view.select(*(key.value.label(None) for key in keys)).where(view.table.c.n == n)
        row = view.db.execute(query).first()
        values = row and list(row[:-1])
    if not (isinstance(values, list) and len(values) == len(keys) - 1 and all(map(_fits, keys, values))):
        raise bad_cursor()
    return [*values, n]


def _fits(key: _Key, value: Json) -> bool:
    if type(value) is int and abs(value) > LARGEST:
        return False
    return value is None or type(value) is key.value.type.python_type
