"""Keeping the table of triggers in step with the released workflows."""

import sqlalchemy as sa

from stepwell.core.ids import new_id
from stepwell.operations.context import Context
from stepwell.triggers.schedules import set_timer
from stepwell.triggers.tables import triggers
from stepwell.workflows.access import Released, find_row
from stepwell.workflows.changes import WorkflowChanged
from stepwell.workflows.versions import compiled


def sync_triggers(ctx: Context, changed: WorkflowChanged) -> None:
    """Updates a workflow's trigger rows. An unchanged trigger keeps its row, and so its next due time."""
    row = find_row(ctx, changed.workflow_id)
    released = Released.of(row) if row else None
    document = compiled(ctx.db, released.version_id).document if released else None
    entity = document.subject.entity if document and document.subject else None
    written = document.triggers if document else []
    wanted = [(each.as_json(), None if each.on == "schedule" else entity) for each in written]
    key = {"account_id": ctx.caller.account_id, "workflow_id": changed.workflow_id}
    for kept in ctx.db.execute(sa.select(triggers).filter_by(**key)).all():
        if (kept.document, kept.entity) in wanted:
            wanted.remove((kept.document, kept.entity))
        else:
            ctx.db.execute(triggers.delete().filter_by(id=kept.id))
    for trigger, watched in wanted:
        trigger_id = new_id()
        values = {"document": trigger, "entity": watched, "event": trigger.get("event")}
        ctx.db.execute(triggers.insert().values(**key, id=trigger_id, **values))
        if trigger["on"] == "schedule":
            set_timer(ctx, trigger_id, trigger, ctx.now)
