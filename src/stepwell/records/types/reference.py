"""The type reference: the row number of another record, named only among those that the caller can read."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import sqlalchemy as sa

from stepwell.core.jsondata import Json, JsonObject, brief
from stepwell.core.messages import InvalidValue, Message
from stepwell.records.types.base import Expression, Field, FieldType, Lookup, Stored


class Reference(FieldType):
    name = "reference"
    setting = "entity"
    sql_type = sa.BigInteger()
    no_default = Message("fields.reference_default", "a reference cannot have a default")

    def store(self, lookup: Lookup, field: Field, value: Json, current: Callable[[], Stored]) -> Stored:
        if value in self.empty:
            return None
        _require_form(value)
        # A reference can be sent back as it was read, even if its target is out of reach.
        if (n := named_row(lookup, field, value)) is not None and n == current():
            return n
        if (n := resolve(lookup, field, [value], lock=True)[0]) is None:
            raise InvalidValue(
                "fields.no_target",
                "names no record that you can read; give its record id, or its key field's value",
            )
        return n

    def show(self, lookup: Lookup, field: Field, stored: Sequence[Stored]) -> list[Json]:
        ns, target = set(stored) - {None}, lookup.readable(str(field.target))
        labels = target.labels(ns) if target else {}
        shown = {n: {"record_id": self.to_history(lookup, field, n), "label": labels.get(n)} for n in ns}
        return list(map(shown.get, stored))

    def schema(self, field: Field) -> JsonObject:
        properties = {"record_id": {"type": "string"}, "label": {"type": ["string", "null"]}}
        return {"type": "object", "properties": properties, "additionalProperties": False}

    def to_history(self, lookup: Lookup, field: Field, stored: Stored) -> str | None:
        return None if stored is None else lookup.record_id(str(field.target), stored)

    def show_history(self, lookup: Lookup, field: Field, values: Sequence[Json]) -> list[Json]:
        return self.show(lookup, field, [named_row(lookup, field, value) for value in values])

    def operands(self, lookup: Lookup, field: Field, values: list[Json], in_rule: bool) -> list[Stored]:
        for value in values:
            _require_form(value)
        return [n for n in resolve(lookup, field, values) if n is not None]

    def sort_key(self, lookup: Lookup, field: Field, value: Expression) -> Expression:
        """Sorts a reference by the field that labels its target, and as empty if that cannot be read."""
        target = lookup.readable(str(field.target))
        return target.label_sql(value) if target else sa.cast(sa.null(), sa.BigInteger)

    def group(self, shown: Json) -> tuple[Json, Json]:
        """Groups by the label, with no operand for a record that the caller cannot read."""
        return shown["label"], None if shown["label"] is None else shown["record_id"]

    def export(self, lookup: Lookup, field: Field, stored: Sequence[Stored]) -> list[Json]:
        """Names each target by its key, or by its id if the caller can read no key."""
        ns, target = set(stored) - {None}, lookup.readable(str(field.target))
        keys = target.keys(ns) if target else {}
        names = {n: keys[n] if n in keys else self.to_history(lookup, field, n) for n in ns}
        return list(map(names.get, stored))


def named_row(lookup: Lookup, field: Field, value: Json) -> int | None:
    """Gives the row that the value names by its id, whether or not it exists."""
    record_id = value.get("record_id") if isinstance(value, dict) else value
    return lookup.row_number(str(field.target), record_id) if isinstance(record_id, str) else None


def resolve(lookup: Lookup, field: Field, values: Sequence[Json], lock: bool = False) -> list[int | None]:
    """Finds each value's row, or None. `lock` keeps the rows from deletion until the transaction ends."""
    if (target := lookup.readable(str(field.target))) is None:
        return [None] * len(values)
    rows = [named_row(lookup, field, value) for value in values]
    by_id = target.rows_by("n", rows, lock)
    if (key_field := target.key_field) is None:
        return [by_id.get(n) for n in rows]
    keys = [_key(key_field, value) if n is None else None for value, n in zip(values, rows, strict=True)]
    by_key = target.rows_by(key_field.column, keys, lock)
    return [by_key.get(key) if n is None else by_id.get(n) for n, key in zip(rows, keys, strict=True)]


def _key(key_field: Field, value: Json) -> Stored:
    with suppress(ValueError):
        return key_field.type.parse_key(key_field, value)
    return None


def _require_form(value: Json) -> None:
    if isinstance(value, dict):
        fits = isinstance(value.get("record_id"), str) and value.keys() <= {"record_id", "label"}
    else:
        fits = type(value) in (str, int, float)
    if not fits:
        raise InvalidValue(
            "fields.not_reference",
            'expected a record id, {{"record_id": ...}}, or the value of the target\'s key field, not '
            "{value}",
            value=brief(value, 60),
        )
