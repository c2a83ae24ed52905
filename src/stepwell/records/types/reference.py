"""From what names a record to its row, among the records that the caller can read."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from stepwell.core.jsondata import Json
from stepwell.records.entities.model import Model
from stepwell.records.types.base import Field
from stepwell.records.types.values import Stored, expected, to_stored

if TYPE_CHECKING:
    from stepwell.records.access.rights import View

CHUNK = 5000
"""How many values one statement looks up, well within both databases' limits."""


def check(value: Json) -> None:
    """Raises ValueError unless the value has one of a reference's forms."""
    if isinstance(value, dict):
        fits = isinstance(value.get("record_id"), str) and value.keys() <= {"record_id", "label"}
    else:
        fits = type(value) in (str, int, float)
    if not fits:
        raise expected('a record id, {"record_id": ...}, or the value of the target\'s key field', value)


def named_row(model: Model, field: Field, value: Json) -> int | None:
    """The row that the value names by its id, whether or not it exists."""
    record_id = value.get("record_id") if isinstance(value, dict) else value
    place = model.locate(record_id) if isinstance(record_id, str) else None
    return place[1] if place and place[0].key == field.target else None


def resolve(view: "View", field: Field, values: Sequence[Json], hold: bool = False) -> list[int | None]:
    """Each value's row, or None. `hold` keeps those rows from being deleted until the transaction ends."""
    target = view.rights.find(field.target or "")
    if target is None or not target.can("read"):
        return [None] * len(values)
    rows = [named_row(view.rights.model, field, value) for value in values]
    by_id = _look_up(target, "n", rows, hold)
    if (key_field := target.entity.key_field) is None:
        return [by_id.get(n) for n in rows]
    keys = [_key(key_field, value) if n is None else None for value, n in zip(values, rows, strict=True)]
    by_key = _look_up(target, key_field.column, keys, hold)
    return [by_key.get(key) if n is None else by_id.get(n) for n, key in zip(rows, keys, strict=True)]


def _key(key_field: Field, value: Json) -> Stored:
    with suppress(ValueError):
        # Forms and query strings can only send a number as text.
        is_digits = key_field.type == "integer" and isinstance(value, str)
        return to_stored(key_field, int(value) if is_digits else value)
    return None


def _look_up(target: "View", column: str, values: Sequence[Stored], hold: bool) -> dict[Stored, int]:
    wanted, table = list({value for value in values if value is not None}), target.table
    found: dict[Stored, int] = {}
    for start in range(0, len(wanted), CHUNK):
        query = target.select(table.c[column].label("value"), table.c.n)
        query = query.where(table.c[column].in_(wanted[start : start + CHUNK]))
        if hold:
            query = query.with_for_update(read=True, key_share=True)
        found.update((row.value, row.n) for row in target.rights.ctx.db.execute(query))
    return found
