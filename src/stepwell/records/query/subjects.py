"""Records as the subjects of runs."""

from collections.abc import Sequence

from stepwell.core import limits
from stepwell.core.errors import over_limit
from stepwell.core.jsondata import JsonObject
from stepwell.records.access.filters import predicate
from stepwell.records.access.rights import Rights, View
from stepwell.records.entities.documents import Filter
from stepwell.records.query.reading import read


def subject_values(
    rights: Rights, entity_key: str, record_ids: Sequence[str], names: Sequence[str]
) -> list[JsonObject]:
    """Reads the readable records, in order, with those of the named fields that can be read."""
    if (view := rights.find(entity_key)) is None:
        return []
    ns = [n for each in record_ids if (n := rights.row_number(view.entity.key, each)) is not None]
    records = read(view, ns, [name for name in names if name in view.fields], for_run=True)
    return [{"record_id": each.record_id, "version": each.version, **each.fields} for each in records]


def readable_ids(rights: Rights, entity_key: str, record_ids: Sequence[str]) -> list[str]:
    return [record["record_id"] for record in subject_values(rights, entity_key, record_ids, ())]


def matching_ids(rights: Rights, entity_key: str, filter: Filter | None) -> list[str]:
    """Lists the readable records that match, oldest first."""
    view = rights.view(entity_key)
    query = view.select(view.table.c.n).where(predicate(view, filter, ("filter",))).order_by(view.table.c.n)
    ns = rights.ctx.db.scalars(query.limit(limits.BATCH_RECORDS + 1)).all()
    if len(ns) > limits.BATCH_RECORDS:
        raise over_limit(
            "records.too_many_matches",
            "The filter matches more than the limit of {limit:,} records. Narrow it.",
            limit=limits.BATCH_RECORDS,
        )
    return [view.record_id(n) for n in ns]


def record_schema(view: View) -> JsonObject:
    """Builds the JSON Schema of what `subject_values` gives. Each field may also be null, or absent."""
    properties = {name: field.type.schema(field) for name, field in view.fields.items()}
    return {"type": "object", "properties": properties, "additionalProperties": False}


def sensitive_names(view: View) -> frozenset[str]:
    return frozenset(name for name, field in view.fields.items() if field.sensitive)
