"""An entity with every kind of field, and files to fill it from."""

import csv
import io
from datetime import date

import pytest
import xlsxwriter

from stepwell.core.errors import Refusal

ITEM = {
    "key": "item",
    "name": "Item",
    "key_field": "id",
    "fields": [
        {"name": "id", "type": "integer", "required": True},
        {"name": "name", "type": "text"},
        {"name": "zip", "type": "text", "title": "Mã bưu điện"},
        {"name": "unit_price", "type": "decimal", "scale": 2},
        {"name": "weight", "type": "decimal", "scale": 3},
        {"name": "count", "type": "integer"},
        {"name": "day", "type": "date"},
        {"name": "at", "type": "datetime"},
        {"name": "done", "type": "boolean"},
        {"name": "state", "type": "choice", "options": ["Open", "Closed"]},
        {"name": "notes", "type": "long_text"},
        {"name": "extra", "type": "json"},
        {"name": "code", "type": "text", "unique": True},
        {"name": "parent", "type": "reference", "entity": "item"},
        {"name": "owner", "type": "person"},
    ],
}


def as_csv(rows, separator=",", end="\n", encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    return text.getvalue().encode(encoding)


def as_xlsx(rows=None, **sheets):
    """A cell is a value, or a function that writes it."""
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True, "strings_to_formulas": False}) as book:
        dated = book.add_format({"num_format": "mm/dd/yy"})
        for name, content in (sheets or {"Sheet1": rows}).items():
            sheet = book.add_worksheet(name)
            for line, row in enumerate(content):
                for at, cell in enumerate(row):
                    if callable(cell):
                        cell(sheet, line, at)
                    else:
                        sheet.write(line, at, cell, dated if isinstance(cell, date) else None)
    return out.getvalue()


both_formats = pytest.mark.parametrize("save", [as_csv, as_xlsx])


def transfer(actor, name, arguments, **given):
    return actor.world.app.invoker.invoke(actor.via("rest").caller, name, arguments, **given)


def load(actor, content, entity="item", progress=lambda stage, share: None, **options):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return transfer(actor, "import_records", {"entity_id": entity, **options}, file=file, progress=progress)


def counts(report):
    return report["created"], report["updated"], report["unchanged"]


def refused(actor, content, entity="item", **options):
    with pytest.raises(Refusal) as caught:
        load(actor, content, entity, **options)
    return caught.value


def places(refusal):
    return [problem.path for problem in refusal.problems]


def export(actor, kind, entity="item", **options):
    out = io.BytesIO()
    transfer(actor, "export_records", {"entity_id": entity, "format": kind, **options}, file=out)
    return out.getvalue()


def records(actor, entity="item", by="id"):
    found = actor.call(
        "search_records", entity_id=entity, sort=[{"field": by, "direction": "asc"}], limit=100
    )
    return [actor.via("rest").call("get_record", record_id=each["record_id"]) for each in found["records"]]


def stored(actor, *names, entity="item", by="id"):
    rows = [[record["fields"][name] for name in names] for record in records(actor, entity, by)]
    return rows if len(names) > 1 else [row[0] for row in rows]


def grant(world, name, *grants):
    """A person whose one role has these grants."""
    world.operator.call("save_role", role={"key": name, "grants": list(grants)})
    return world.person(name, name)


def where(field, value):
    return {"field_filters": [{"field": field, "op": "eq", "value": value}]}
