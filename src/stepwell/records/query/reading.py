"""Reading records as a view shows them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from stepwell.core.errors import invalid
from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.records.access.rights import Rights, View, no_such_record
from stepwell.records.types.base import SYSTEM_FIELDS, Field
from stepwell.records.types.reference import CHUNK
from stepwell.records.types.values import Stored, moment, to_wire

_LONGEST_LABEL = 200
_SYSTEM_COLUMNS = ("n", "version", *SYSTEM_FIELDS)


@dataclass(frozen=True, slots=True)
class Record:
    record_id: str
    n: int
    version: int
    created_by: str
    created_at: datetime
    updated_at: datetime
    label: str
    fields: JsonObject
    """Those that were asked for, less any that is hidden on this record."""
    readable: int
    """How many of the entity's fields can be read on this record."""


def read(
    view: View, ns: Sequence[int], names: Sequence[str] | None = None, numbers: bool = False
) -> list[Record]:
    """The readable ones among the rows `ns`, in that order. `numbers` gives decimals as doubles."""
    fields = list(view.fields.values()) if names is None else named_fields(view, names)
    naming = label_fields(view)
    rows = _fetch(view, ns, [*fields, *naming])
    targets = {
        field.name: reference_values(view, field, [row.get(field.name) for row, _ in rows])
        for field in fields
        if field.type == "reference"
    }

    def wire(field: Field, stored: Stored) -> Json:
        if field.type == "reference":
            return targets[field.name].get(stored)
        value = to_wire(field, stored)
        return float(value) if numbers and field.type == "decimal" and value is not None else value

    return [
        Record(
            record_id=(record_id := view.rights.model.record_id(view.entity, row["_n"])),
            n=row["_n"],
            version=row["version"],
            created_by=row["created_by"],
            created_at=moment(row["created_at"]),
            updated_at=moment(row["updated_at"]),
            label=_label(naming, row) or f"{view.entity.name} {record_id[:8]}",
            fields={field.name: wire(field, row[field.name]) for field in fields if field.name in row},
            readable=readable,
        )
        for row, readable in rows
    ]


def read_one(
    rights: Rights, record_id: str, names: Sequence[str] | None = None, numbers: bool = False
) -> tuple[View, Record]:
    view, n = rights.locate(record_id)
    # A record out of reach is answered as missing before anything is said of its entity's fields.
    known = (
        names if names is None else [name for name in names if name in view.fields or name in SYSTEM_FIELDS]
    )
    if not (found := read(view, [n], known, numbers)):
        raise no_such_record()
    named_fields(view, names or ())
    return view, found[0]


def named_fields(view: View, names: Sequence[str]) -> list[Field]:
    known = view.fields | SYSTEM_FIELDS
    unknown = [view.unknown(name, ("fields", at)) for at, name in enumerate(names) if name not in known]
    if unknown:
        raise invalid("the fields", unknown)
    return [known[name] for name in dict.fromkeys(names)]


def label_fields(view: View) -> list[Field]:
    """A record is labelled by the first of these that has a value."""
    document = view.entity.document
    plain = (name for name, field in view.fields.items() if field.type == "text" and not field.sensitive)
    first_text = next(plain, None)
    names = [document.label_field, document.key_field]
    chosen = [view.fields[name] for name in dict.fromkeys(names) if name in view.fields]
    return chosen or ([view.fields[first_text]] if first_text else [])


def reference_values(view: View, field: Field, stored: Iterable[Stored]) -> dict[int, JsonObject]:
    """Each row that is referred to, as `{record_id, label}`."""
    model, ns = view.rights.model, sorted({n for n in stored if n is not None})
    target = view.rights.find(field.target or "")
    labels = {record.n: record.label for record in read(target, ns, ())} if target and ns else {}
    entity = model.entities[field.target or ""]
    return {n: {"record_id": model.record_id(entity, n), "label": labels.get(n)} for n in ns}


def _fetch(view: View, ns: Sequence[int], fields: list[Field]) -> list[tuple[dict[str, Stored], int]]:
    """Each row's stored values by field name, without its hidden fields, and its count of readable fields."""
    table = view.table
    own = {field.name: field for field in fields if field.slot is not None}
    partly = view.partly_shown()
    # No field's name starts with an underscore.
    names = ["_n", *_SYSTEM_COLUMNS[1:], *own]
    columns: list[sa.ColumnElement[Any]] = [table.c[name] for name in _SYSTEM_COLUMNS]
    columns += [table.c[field.column] for field in own.values()]
    query = view.select(*columns, *(sa.case((shown, 1), else_=0) for shown in partly))
    found = {}
    for start in range(0, len(ns), CHUNK):
        for row in view.rights.ctx.db.execute(query.where(table.c.n.in_(ns[start : start + CHUNK]))):
            groups = zip(partly.values(), row[len(names) :], strict=True)
            hidden = {field.name for group, shown in groups if not shown for field in group}
            values = {name: value for name, value in zip(names, row, strict=False) if name not in hidden}
            found[row[0]] = values, len(view.fields) - len(hidden)
    return [found[n] for n in ns if n in found]


def _label(fields: list[Field], row: Mapping[str, Stored]) -> str | None:
    for field in fields:
        if (value := to_wire(field, row.get(field.name))) is not None:
            text = value if isinstance(value, str) else dumps(value)
            return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    return None
