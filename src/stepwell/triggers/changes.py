"""Record triggers. A change is judged in its own transaction, and its run starts in the background."""

from collections import defaultdict

import sqlalchemy as sa

from stepwell.cel.syntax import ExpressionError
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject
from stepwell.db.prepared import Prepared
from stepwell.effects.links import link_this_effect
from stepwell.engine.values.expressions import CEL
from stepwell.operations.context import Context
from stepwell.records.access.rights import Rights
from stepwell.records.query.subjects import subject_values
from stepwell.records.write.writing import RecordWritten
from stepwell.runs.starting import Start, earlier_run, start_run
from stepwell.triggers import chains
from stepwell.triggers.firing import as_author
from stepwell.triggers.tables import triggers

CHANGED = "triggers.changed"
_WATCHING = Prepared(
    sa.select(triggers.c.workflow_id, triggers.c.document).filter_by(
        account_id=sa.bindparam("account_id"), entity=sa.bindparam("entity")
    )
)


def on_change(ctx: Context, change: RecordWritten) -> None:
    kind = "record_created" if change.is_new else "record_updated"
    by_workflow = defaultdict(list)
    for row in _WATCHING.rows(ctx.db, {"account_id": ctx.caller.account_id, "entity": change.entity}):
        if row["document"]["on"] == kind:
            by_workflow[row["workflow_id"]].append(row["document"])
    link = chains.next_link(ctx, ctx.caller.account_id, ctx.caller.label) if by_workflow else {}
    for workflow_id, watching in by_workflow.items():
        cause: JsonObject = {"on": kind, **link}
        try:
            if not _matches(ctx, workflow_id, watching, change):
                continue
        except ExpressionError as error:
            cause["stopped"] = f"The condition of its trigger cannot be evaluated: {error}"
        if trigger := chains.admit(ctx, workflow_id, cause):
            where = {"account_id": ctx.caller.account_id, "workflow_id": workflow_id, "entity": change.entity}
            ctx.queue(CHANGED, {"id": new_id(), **where, "record_id": change.record_id, "trigger": trigger})


def _matches(ctx: Context, workflow_id: str, watching: list[JsonObject], change: RecordWritten) -> bool:
    """Tells whether a change fires a trigger.

    Only a row and fields that the author can read count, since a run's very start would tell of them.
    """
    if (author := as_author(ctx, ctx.caller.account_id, workflow_id)) is None:
        return False
    rights = Rights.of(author.ctx, discloses=author.workflow.document.discloses)
    view = rights.find(change.entity)
    readable = list(view.fields) if view else []
    for record in subject_values(rights, change.entity, [change.record_id], readable):
        changed = change.fields & record.keys()
        for trigger in watching:
            watched = trigger.get("fields") or changed
            touched = change.is_new or changed.intersection(watched)
            if touched and (not trigger.get("if") or CEL.holds(trigger["if"], {"record": record})):
                return True
    return False


def start_once(ctx: Context, firing: JsonObject, stopped: str | None = None) -> None:
    """Starts a firing's run, unless it has one. With `stopped`, a cause, it fails at once and shows that."""
    if (author := as_author(ctx, firing["account_id"], firing["workflow_id"])) is None:
        return
    subject = author.workflow.document.subject
    if subject is None or subject.entity != firing["entity"]:
        return
    key, cause = f"trigger:{firing['id']}", firing["trigger"] | ({"stopped": stopped} if stopped else {})
    if not earlier_run(author.ctx, firing["workflow_id"], key):
        start = Start({}, [firing["record_id"]], request_key=key, trigger=cause)
        link_this_effect(ctx, CHANGED, start_run(author.ctx, author.released, start).id)
