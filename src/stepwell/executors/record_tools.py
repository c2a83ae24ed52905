"""The records.* tools, which act with the run's rights inside its transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from stepwell.core.attachments import attachments_of
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject
from stepwell.core.shapes import Limit, Shape, parse
from stepwell.engine.steps.tool import RECORD_TOOLS
from stepwell.executors.answers import Answer
from stepwell.executors.calls import Call
from stepwell.executors.record_conflicts import UPDATE, require_no_conflict
from stepwell.outbound.failures import Failure
from stepwell.records.access.rights import Rights
from stepwell.records.entities.documents import Filter, Sorts
from stepwell.records.query import reading, searching
from stepwell.records.query.attachments import attachments_in
from stepwell.records.write import writing


class _Search(Shape):
    entity: str
    fields: list[str]
    filter: Filter | None = None
    sort: Sorts | None = None
    limit: Limit = 20


def check(call: Call) -> None:
    """Raises Failure if the call may not write. It adds notes to the history, which outlast a failure."""
    if call.step.target == UPDATE:
        with _rights(call) as rights:
            require_no_conflict(call, rights)


def run(call: Call) -> Answer:
    """Raises Failure."""
    with _rights(call) as rights:
        return _TOOLS[str(call.step.target).removeprefix(RECORD_TOOLS)](rights, call.given)


@contextmanager
def _rights(call: Call) -> Iterator[Rights]:
    """Gives the run's rights, and turns a refusal into the attempt's failure."""
    ctx = replace(call.run.ctx, cause=call.run.cause())
    try:
        rights = call.run.rights(ctx)
        given = frozenset(each["file_id"] for each in attachments_of(call.run.opening(call.step)))
        yield replace(
            rights,
            source={"kind": "run", "run_id": call.run.id},
            writer_id=call.run.row["starter_id"],
            attachable=given,
        )
    except Refusal as refusal:
        raise Failure(f"{refusal.code}: {refusal.message}", refusal.problems) from None


def _get(rights: Rights, given: JsonObject) -> Answer:
    view, record = reading.read_one(rights, given["record_id"], given["fields"], for_run=True)
    return Answer(_record(record), files=attachments_in(view, [(("fields",), record.fields)]))


def _search(rights: Rights, given: JsonObject) -> Answer:
    args = parse(_Search, given, "the tool's input")
    view = rights.view(args.entity)
    found = searching.search(view, args.filter, args.sort, args.limit)
    records = reading.read(view, found.ns, args.fields, for_run=True)
    output = {"records": [_record(each) for each in records], "total": searching.count(view, args.filter)[0]}
    places = ((("records", at, "fields"), each.fields) for at, each in enumerate(records))
    return Answer(output, files=attachments_in(view, places))


def _create(rights: Rights, given: JsonObject) -> Answer:
    return Answer({"record_id": writing.create(rights, given["entity"], given["fields"])})


def _update(rights: Rights, given: JsonObject) -> Answer:
    version = writing.update(rights, given["record_id"], given["fields"], given.get("version"))
    return Answer({"record_id": given["record_id"], "version": version})


def _record(record: reading.Record) -> JsonObject:
    return {"record_id": record.record_id, "version": record.version, "fields": record.fields}


_TOOLS = {"get": _get, "search": _search, "create": _create, "update": _update}
