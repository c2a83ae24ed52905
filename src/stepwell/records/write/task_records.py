"""The built-in entity whose records mirror tasks, so that grants and dashboards can name them."""

from datetime import datetime

from stepwell.db.schema import to_micros
from stepwell.identity.accounts import AccountCreated
from stepwell.operations.context import Context
from stepwell.records.access.rights import Rights
from stepwell.records.entities.documents import EntityDocument
from stepwell.records.entities.model import DURATION, RUN_ENTITY, TASK_ENTITY, create_model
from stepwell.records.write import rows, run_records
from stepwell.records.write.migration import store_entity

_DOCUMENT = {
    "key": TASK_ENTITY,
    "name": "Workflow task",
    "description": "A step of a run that a person does. Only the task operations change it.",
    "label_field": "title",
    "fields": [
        {"name": "title", "type": "text"},
        {"name": "state", "type": "choice", "options": ["open", "completed", "withdrawn"], "indexed": True},
        {"name": "workflow", "type": "text"},
        {"name": "step", "type": "text"},
        {"name": "holder", "type": "person"},
        {"name": "opened_at", "type": "datetime"},
        {"name": "due_at", "type": "datetime"},
        {"name": "finished_at", "type": "datetime"},
        {"name": DURATION, "type": "integer"},
    ],
}


def set_up(ctx: Context, event: AccountCreated) -> None:
    create_model(ctx)
    for kind, document in ((TASK_ENTITY, _DOCUMENT), (RUN_ENTITY, run_records.DOCUMENT)):
        store_entity(ctx, None, EntityDocument.model_validate(document), built_in=kind)


def task_entity_id(ctx: Context) -> str:
    return Rights.of(ctx).model.entities[TASK_ENTITY].id


def create_task_record(ctx: Context, **fields: str | datetime | None) -> str:
    """Creates a task's record in the caller's account and name, whatever their grants are."""
    rights = Rights.of(ctx)
    entity = rights.model.entities[TASK_ENTITY]
    return rights.model.record_id(entity, rows.insert(rights, entity, _stored(fields)))


def update_task_record(ctx: Context, record_id: str, **fields: str | datetime | None) -> None:
    rights = Rights.of(ctx)
    place = rights.model.locate(record_id)
    row = rows.load(ctx.db, *place) if place else None
    assert place and row, "a task's record is never deleted"
    values = dict(_stored(fields))
    if finished_at := values.get("finished_at"):
        values[DURATION] = run_records.seconds_between(
            rows.values_of(place[0], row)["opened_at"], finished_at
        )
    rows.change(rights, place[0], row, values)


def may_assign(ctx: Context, record_id: str) -> bool:
    """Tells whether one of the caller's `assign` grants reaches the record."""
    return Rights.of(ctx).allows("assign", record_id)


def _stored(fields: dict[str, str | datetime | None]) -> rows.Values:
    return {
        name: to_micros(value) if isinstance(value, datetime) else value or None
        for name, value in fields.items()
    }
