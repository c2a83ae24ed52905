"""The operations on records."""

from typing import Annotated, Any, NotRequired

from pydantic import AfterValidator, Field, model_validator
from typing_extensions import TypedDict

from stepwell.core import clock, limits
from stepwell.core.errors import Problem, invalid
from stepwell.core.jsondata import JsonObject, size
from stepwell.core.shapes import Id, Shape
from stepwell.operations.context import Context
from stepwell.operations.operation import Idempotency, operation
from stepwell.operations.paging import Page, Paged, page_end, read_cursor
from stepwell.records.access.rights import Rights, View, no_such_record
from stepwell.records.entities.documents import Action, FieldNames, Filter, Sorts
from stepwell.records.query import budget, searching
from stepwell.records.query.reading import Record, label_fields, read, read_one
from stepwell.records.write import writing

RECORD_BYTES = 64 * limits.KIB
ROW_FIELDS = 8
ROW_VALUE_BYTES = 512

EntityId = Annotated[Id, Field(description="An entity's id or key, from list_entities.")]


class RecordRef(Shape):
    record_id: Id


class RecordView(TypedDict):
    record_id: str
    entity_id: str
    entity_name: str
    label: str | None
    version: int | None
    fields: dict[str, Any]
    created_by: str | None
    created_at: str | None
    updated_at: str | None
    redacted_field_count: int
    omissions: list[str]
    omitted_count: int
    allowed_actions: NotRequired[list[str]]
    """Outside MCP: which of `update` and `delete` the caller may do to this record."""


def _record_view(view: View, record: Record) -> RecordView:
    def build(names: list[str], omissions: list[str], omitted_count: int) -> RecordView:
        return {
            "record_id": record.record_id,
            "entity_id": view.entity.id,
            "entity_name": view.entity.name,
            "label": record.label,
            "version": record.version,
            "fields": {name: record.fields[name] for name in names},
            "created_by": record.created_by,
            "created_at": clock.format_time(record.created_at),
            "updated_at": clock.format_time(record.updated_at),
            "redacted_field_count": len(view.entity.fields) - record.readable,
            "omissions": omissions,
            "omitted_count": omitted_count,
        }

    if view.rights.ctx.caller.channel == "mcp":
        return budget.within(RECORD_BYTES, record.fields, build)
    return {**build(list(record.fields), [], 0), "allowed_actions": writing.allowed_actions(view, record.n)}


def _written(rights: Rights, record_id: str) -> RecordView:
    """A caller may be allowed a write whose result they cannot read. They get its id and no fields."""
    place = rights.model.locate(record_id)
    assert place is not None
    view = rights.view(place[0].key)
    if found := read(view, [place[1]]):
        return _record_view(view, found[0])
    return _unread(view, record_id)


def _unread(view: View, record_id: str) -> RecordView:
    return {
        "record_id": record_id,
        "entity_id": view.entity.id,
        "entity_name": view.entity.name,
        "label": None,
        "version": None,
        "fields": {},
        "created_by": None,
        "created_at": None,
        "updated_at": None,
        "redacted_field_count": len(view.entity.fields),
        "omissions": [],
        "omitted_count": 0,
    }


def _replay_written(action: Action) -> Idempotency:
    def again(ctx: Context, args: Shape, kept: JsonObject) -> RecordView:
        rights = Rights.of(ctx)
        result = _written(rights, kept["record_id"])
        # What could be read at first and cannot now is out of reach. What never could must still be writable.
        if result["version"] is None and (
            kept["version"] is not None or not writing.may(rights, kept["record_id"], action)
        ):
            raise no_such_record()
        return result

    return Idempotency(("record_id", "version"), again)


@operation("GET /records/{record_id}", mcp="listed")
def get_record(ctx: Context, args: RecordRef) -> RecordView:
    """Read one record, with every field that you may see. An empty field is null.

    `redacted_field_count` counts the fields that you may not see. If the record is too large, its largest
    fields are left out whole: when `omitted_count` is above 0, tell your user that the answer is partial.
    Keep `version` for update_record."""
    return _record_view(*read_one(Rights.of(ctx), args.record_id))


class SearchRecords(Paged):
    entity_id: EntityId
    filter: Filter | None = None
    sort: Sorts | None = None
    """Newest first unless given. Empty values come last."""
    fields: FieldNames | None = None
    """The fields to return: over MCP, at most 8. By default, the label and the first ones."""


class SearchRow(TypedDict):
    record_id: str
    entity_id: str
    label: str
    version: int
    fields: dict[str, Any]
    updated_at: str
    omitted_field_count: int


class SearchResult(Page):
    entity_name: str
    records: list[SearchRow]
    total: int
    total_capped: bool
    note: str | None


@operation("GET /entities/{entity_id}/records", mcp="listed")
def search_records(ctx: Context, args: SearchRecords) -> SearchResult:
    """Find and count the records of one entity that you may read. Call describe_entity first for its field
    names and types.

    A row has at most 8 fields and leaves out long values; get_record reads the whole record. `total` counts
    every match, and stops at 10,000 with `total_capped`. If `complete` is false, tell your user that the
    list is partial, or narrow the filter."""
    view = Rights.of(ctx).view(args.entity_id)
    over_mcp = ctx.caller.channel == "mcp"
    if over_mcp and len(set(args.fields or ())) > ROW_FIELDS:
        advice = f"a row has at most {ROW_FIELDS} fields; name fewer, or read the record with get_record"
        raise invalid("the fields", [Problem(("fields",), advice)])
    after = read_cursor(args, list)
    found = searching.search(view, args.filter, args.sort, args.limit, after)
    records = read(view, found.ns, args.fields or _first_fields(view))
    if after is None and found.position is None:
        total, capped = len(records), False
    else:
        total, capped = searching.count(view, args.filter)
    rows = [_row(view, record, brief=over_mcp or not args.fields) for record in records]
    return {
        "entity_name": view.entity.name,
        "records": rows,
        "total": total,
        "total_capped": capped,
        "note": _note(rows, total, capped),
        **page_end(ctx, found.position),
    }


def _first_fields(view: View) -> list[str]:
    return list(dict.fromkeys([*(field.name for field in label_fields(view)[:1]), *view.fields]))[:ROW_FIELDS]


def _row(view: View, record: Record, brief: bool) -> SearchRow:
    fields = {
        name: value for name, value in record.fields.items() if not brief or size(value) <= ROW_VALUE_BYTES
    }
    return {
        "record_id": record.record_id,
        "entity_id": view.entity.id,
        "label": record.label,
        "version": record.version,
        "fields": fields,
        "updated_at": clock.format_time(record.updated_at),
        "omitted_field_count": record.readable - len(fields.keys() & view.fields.keys()),
    }


def _note(rows: list[SearchRow], total: int, capped: bool) -> str | None:
    notes = []
    if total > len(rows):
        notes.append(f"Showing {len(rows)} of {'more than ' if capped else ''}{total:,} matching records.")
    if any(row["omitted_field_count"] for row in rows):
        notes.append("Some fields are left out: name them in `fields`, or read a record with get_record.")
    return " ".join(notes) or None


class CreateRecord(Shape):
    entity_id: EntityId
    fields: dict[str, Any]
    """Values by field name. A decimal is text ("32.38"), a person an email, and a reference a record id or
    the value of the target's key field."""


@operation("POST /entities/{entity_id}/records", idempotency=_replay_written("create"), mcp="listed")
def create_record(ctx: Context, args: CreateRecord) -> RecordView:
    """Create a record. get_entity_create_form lists the fields to send. Confirm the values with your user
    first.

    The result is the record as get_record shows it, or only its id if you may not read it. When
    `omitted_count` is above 0, tell your user that the answer is partial."""
    rights = Rights.of(ctx)
    return _written(rights, writing.create(rights, args.entity_id, args.fields))


def _time(text: str) -> str:
    clock.parse_time(text)
    return text


class UpdateRecord(RecordRef):
    version: Annotated[int, Field(ge=1)] | None = None
    """The record's version, as you last read it. Give this or `updated_at`."""
    updated_at: Annotated[str, AfterValidator(_time)] | None = None
    """The record's `updated_at`, as you last read it."""
    fields: dict[str, Any]
    """Only the fields to change. Null clears a field."""

    @model_validator(mode="after")
    def _says_what_was_read(self) -> "UpdateRecord":
        if self.version is None and self.updated_at is None:
            raise ValueError("Give `version` or `updated_at`, as get_record last showed it.")
        return self


@operation(
    "PATCH /records/{record_id}", idempotency=_replay_written("update"), destructive=True, mcp="listed"
)
def update_record(ctx: Context, args: UpdateRecord) -> RecordView:
    """Change some fields of a record. Confirm the change with your user first.

    If the record has changed since you read it, nothing is written and you get STALE_VERSION: read it again
    before you retry. The result is the record as get_record shows it. When `omitted_count` is above 0, tell
    your user that the answer is partial."""
    rights = Rights.of(ctx)
    read_at = None if args.updated_at is None else clock.parse_time(args.updated_at)
    writing.update(rights, args.record_id, args.fields, args.version, read_at)
    return _written(rights, args.record_id)


class Deleted(TypedDict):
    record_id: str


@operation("DELETE /records/{record_id}", idempotency=Idempotency(("record_id",)), destructive=True)
def delete_record(ctx: Context, args: RecordRef) -> Deleted:
    """Delete a record and its history for good. A record that others refer to cannot be deleted. Confirm
    with your user first."""
    writing.delete(Rights.of(ctx), args.record_id)
    return {"record_id": args.record_id}
