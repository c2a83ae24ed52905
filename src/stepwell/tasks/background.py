"""Which run the background work of tasks is about, so that it goes with the run or its step."""

import sqlalchemy as sa

from stepwell.core.jsondata import JsonObject
from stepwell.db.prepared import Prepared
from stepwell.effects.dropping import about_this_effect
from stepwell.operations.context import Context
from stepwell.operations.feature import About, about_run
from stepwell.tasks.tables import tasks

_PLACE = Prepared(sa.select(tasks.c.run_id, tasks.c.step_id).where(tasks.c.id == sa.bindparam("task_id")))


def about_timer(ctx: Context, timer: JsonObject) -> About:
    found = _PLACE.rows(ctx.db, {"task_id": timer["task_id"]})
    return About(**found[0]) if found else About()


def about_notice(ctx: Context, notice: JsonObject) -> About:
    return About(about_timer(ctx, notice).run_id) if "task_id" in notice else about_run(ctx, notice)


def about_mail(ctx: Context, _: JsonObject) -> About:
    """Names the run of a mail: that of the notice that writes it, or of its own earlier try."""
    return About(about_this_effect(ctx).run_id)
