"""How long ended runs are kept: by their workflow's `retain`, or else by the account's."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core import clock
from stepwell.core.clock import parse_duration
from stepwell.core.jsondata import JsonObject
from stepwell.core.shapes import Shape
from stepwell.db.schema import Select
from stepwell.engine.steps.deadlines import Interval
from stepwell.identity.tables import accounts
from stepwell.operations.context import Context, Services
from stepwell.operations.operation import Idempotency, operation
from stepwell.retention.runs import begin_erasing, has_running_child, with_predecessors
from stepwell.retention.tables import lock_erasing
from stepwell.runs.erased import ERASED
from stepwell.runs.tables import LAST_ENTRY_AT, runs
from stepwell.workflows.retaining import Reach, ReachWanted, default_retain
from stepwell.workflows.tables import workflows

MOST_COUNTED = 20_000


def _governed(account_id: str, workflow_id: str | None) -> Select:
    """Selects the ended runs that go by a workflow's period or, given None, by the account's.

    Children and continued runs are not among them, as they go with another run.
    """
    ended = sa.select(runs.c.id).filter_by(account_id=account_id, parent_run_id=None, continued_as=None)
    ended = ended.where(runs.c.status.not_in(("running", ERASED)))
    if workflow_id is not None:
        return ended.where(runs.c.workflow_id == workflow_id)
    own = sa.select(workflows.c.id).filter_by(account_id=account_id).where(workflows.c.retain.is_not(None))
    return ended.where(runs.c.workflow_id.not_in(own))


def _ended_before(moment: datetime) -> sa.ColumnElement[bool]:
    # An index has `started_at`, so that younger runs cost next to nothing.
    return (runs.c.started_at <= moment) & (moment >= LAST_ENTRY_AT)


def _periods() -> sa.Subquery:
    default = sa.select(accounts.c.id.label("account_id"), sa.null().label("workflow_id"), accounts.c.retain)
    own = sa.select(*workflows.c["account_id", "id", "retain"]).where(workflows.c.retain.is_not(None))
    return default.where(accounts.c.retain.is_not(None)).union_all(own).subquery()


def due_runs(services: Services, at_once: int) -> Iterator[tuple[str, list[str]]]:
    """Yields a few runs at a time whose period has passed, with their account. The periods take turns."""
    with services.database.read() as db:
        turns = [(*period, "") for period in db.execute(sa.select(_periods()))]
    while turns:
        account_id, workflow_id, retain, after = turns.pop(0)
        due = _governed(account_id, workflow_id).where(_ended_before(clock.now() - parse_duration(retain)))
        with services.database.read() as db:
            ids = list(db.scalars(due.where(runs.c.id > after).order_by(runs.c.id).limit(at_once)))
        if ids:
            yield account_id, ids
            turns.append((account_id, workflow_id, retain, ids[-1]))


def begin_erasing_due(ctx: Context, account_id: str, run_ids: list[str]) -> None:
    """Marks those of some runs that are still due: a period may have changed, or a run been continued."""
    lock_erasing(ctx, account_id)
    locked = sa.select(runs.c.workflow_id).where(runs.c.id.in_(run_ids)).order_by(runs.c.id)
    workflow_ids, periods = set(ctx.db.scalars(locked.with_for_update(key_share=True))), _periods()
    for _, workflow_id, retain in ctx.db.execute(sa.select(periods).filter_by(account_id=account_id)).all():
        if workflow_id in (None, *workflow_ids):
            due = _governed(account_id, workflow_id).where(_ended_before(ctx.now - parse_duration(retain)))
            for run_id in ctx.db.scalars(due.where(runs.c.id.in_(run_ids))).all():
                if not has_running_child(ctx, chain := with_predecessors(ctx, run_id)):
                    begin_erasing(ctx, account_id, chain, None)


def _reach(ctx: Context, workflow_id: str | None, period: timedelta) -> Reach:
    is_due = sa.case((_ended_before(ctx.now - period), 1)).label("is_due")
    governed = _governed(ctx.caller.account_id, workflow_id).add_columns(is_due)
    oldest = governed.order_by(runs.c.id).limit(MOST_COUNTED).subquery()
    count, due = ctx.db.execute(sa.select(sa.func.count(), sa.func.count(oldest.c.is_due))).one()
    return {"runs": count, "due": due, "complete": count < MOST_COUNTED}


def tell_reach(ctx: Context, wanted: ReachWanted) -> None:
    wanted.reach.update(_reach(ctx, wanted.workflow_id, wanted.period))


class SetRetention(Shape):
    retain: Interval | None = None
    """Such as P365D. Without it, runs are kept for ever."""
    dry_run: bool = False
    """Change nothing, and only count the runs."""


class Retention(TypedDict):
    retain: str | None
    reach: Reach


def _retention(ctx: Context, retain: str | None) -> Retention:
    nothing: Reach = {"runs": 0, "due": 0, "complete": True}
    return {"retain": retain, "reach": _reach(ctx, None, parse_duration(retain)) if retain else nothing}


def _replay(ctx: Context, args: SetRetention, kept: JsonObject) -> Retention:
    return _retention(ctx, default_retain(ctx))


@operation(
    "PUT /account/retention",
    needs="instance.admin",
    idempotency=Idempotency((), _replay, exempt=lambda args: args.dry_run),
    destructive=True,
)
def set_retention(ctx: Context, args: SetRetention) -> Retention:
    """Set how long after their end the account's runs are erased, unless their workflow has a `retain` of its
    own. Runs that are past it are erased for good from the next full hour on. Call it with dry_run, tell your
    user how many are `due`, and confirm with them first."""
    if not args.dry_run:
        ctx.db.execute(accounts.update().filter_by(id=ctx.caller.account_id).values(retain=args.retain))
    return _retention(ctx, args.retain)
