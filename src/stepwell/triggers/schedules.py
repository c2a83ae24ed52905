"""Schedule triggers. Each has one timer pending, which fires it and sets the next."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import cast
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from cronsim import CronSim

from stepwell.core.clock import TOLERANCE, format_time
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject
from stepwell.db.schema import Row
from stepwell.engine.machine.entries import Trigger
from stepwell.files.access import look_up
from stepwell.operations.context import Context, Services
from stepwell.operations.faults import Fault, isolated
from stepwell.runs.attachments import of_caller
from stepwell.runs.starting import Start, start_run
from stepwell.schemas.validation import Schema
from stepwell.triggers import chains
from stepwell.triggers.firing import as_author
from stepwell.triggers.tables import triggers

DUE = "triggers.due"
_REWOUND_AT_ONCE = 20


def next_time(schedule: JsonObject, after: datetime) -> datetime | None:
    times = CronSim(schedule["cron"], after.astimezone(ZoneInfo(schedule["timezone"])))
    # Asked within the hour that the autumn repeats, it first offers that hour's earlier pass.
    return next((each.astimezone(UTC) for each in times if each.astimezone(UTC) > after), None)


def set_timer(ctx: Context, trigger_id: str, schedule: JsonObject, after: datetime) -> None:
    due = next_time(schedule, after)
    change = triggers.update().filter_by(id=trigger_id).values(due_at=due, counted_from=after)
    account_id = ctx.db.scalar(change.returning(triggers.c.account_id))
    if due is not None:
        ctx.queue(DUE, {"account_id": account_id, "trigger_id": trigger_id, "due": format_time(due)}, due)


def rewind(services: Services) -> None:
    """Works out again the next times that were counted from a clock which has since been set back."""

    def rewind_some(ctx: Context) -> bool:
        ahead = sa.select(triggers).where(triggers.c.counted_from > ctx.now + TOLERANCE)
        found = ctx.db.execute(ahead.limit(_REWOUND_AT_ONCE).with_for_update()).all()
        for trigger in found:
            set_timer(ctx, trigger.id, trigger.document, ctx.now)
        return bool(found)

    while services.write(rewind_some):
        pass


def fire(ctx: Context, timer: JsonObject) -> None:
    """Starts a due run and sets the next timer, counted from now, so missed times give this one run."""
    if trigger := _move_on(ctx, timer):
        _start(ctx, trigger, {"due": timer["due"]})


def give_up(ctx: Context, timer: JsonObject, cause: str) -> None:
    """Shows the cause on a failed run. The schedule goes on even if that cannot be started either."""
    if trigger := _move_on(ctx, timer):
        with suppress(Fault), isolated(ctx):
            _start(ctx, trigger, {"due": timer["due"], "stopped": cause})


def _move_on(ctx: Context, timer: JsonObject) -> Row | None:
    """Sets a trigger's next timer and gives its row, unless this timer is no longer the pending one."""
    trigger = ctx.db.execute(sa.select(triggers).filter_by(id=timer["trigger_id"]).with_for_update()).first()
    if trigger is None or trigger.due_at is None or format_time(trigger.due_at) != timer["due"]:
        return None
    set_timer(ctx, trigger.id, trigger.document, max(ctx.now, trigger.due_at))
    return trigger


def _start(ctx: Context, trigger: Row, details: JsonObject) -> None:
    if author := as_author(ctx, trigger.account_id, trigger.workflow_id):
        firing = {"on": "schedule", "depth": 1, "chain": new_id(), **details}
        cause = cast(Trigger, chains.admit(ctx, trigger.workflow_id, firing))
        given, workflow = trigger.document.get("input", {}), author.workflow
        places = workflow.attachments_in(Schema.of(workflow.document.input_schema or {}), given)
        files, problems = look_up(places, of_caller(author.ctx))
        if problems:
            cause.setdefault("stopped", f"In the input of its trigger, {problems[0]}")
        start_run(author.ctx, author.released, Start(given, trigger=cause, files=files))
