"""Mailing a starter when a run is stuck or has failed."""

from datetime import timedelta

import sqlalchemy as sa

from stepwell.attention.tables import alerts
from stepwell.batches.tables import batches
from stepwell.core import clock
from stepwell.core.jsondata import JsonObject
from stepwell.db.database import insert
from stepwell.operations.context import Context, Services
from stepwell.operations.pruning import delete_before
from stepwell.runs.control import stuck_steps
from stepwell.runs.run import Run, RunMoved
from stepwell.tasks.mail import writes_mail
from stepwell.tasks.notifications import mail_each

NOTIFY = "attention.notify"
_KEPT = timedelta(days=7)


def on_run_moved(ctx: Context, move: RunMoved) -> None:
    run, event = move.run, move.entries[0]
    if event["kind"] == "retried":
        ctx.db.execute(alerts.delete().filter_by(about_id=run.root_id))
    elif event["kind"] == "attempt_failed":
        in_root = run.lineage[-2].started["parent"] if run.lineage[1:] else event
        _alert(ctx, run, in_root["step_id"])
    elif run.row["needs"] == "retry":
        _alert(ctx, run, "")


def _alert(ctx: Context, run: Run, stuck_at: str) -> None:
    batch_id = run.lineage[-1].row["batch_id"]
    alert = {"about_id": batch_id or run.root_id, "cause": "" if batch_id else stuck_at, "at": ctx.now}
    if ctx.db.scalar(insert(ctx.db, alerts).values(alert).on_conflict_do_nothing().returning(alerts.c.at)):
        ctx.queue(NOTIFY, {"run_id": run.root_id, "is_stuck": bool(stuck_at)})


@writes_mail
def notify(ctx: Context, notice: JsonObject) -> None:
    run = Run.load(ctx, notice["run_id"], lock=True)
    if run is None or run.parties.starter is None or (email := run.parties.starter.email) is None:
        return
    name, link = run.row["name"], f"/instances/{run.id}"
    if batch_id := run.row["batch_id"]:
        label = ctx.db.scalar(sa.select(batches.c.label).filter_by(id=batch_id))
        text = "Runs of your batch have failed or are stuck. Its page lists them, and any that follow."
        mail_each(ctx, [email], f"Trouble in a batch: {label}", text, f"/batches/{batch_id}")
    elif not notice["is_stuck"]:
        mail_each(ctx, [email], f"Failed: {name}", "Your run has failed. Its page says why.", link)
    elif any(stuck_steps(run)):
        mail_each(ctx, [email], f"Stuck: {name}", "A step has failed, and waits for you to retry it.", link)


def prune(services: Services) -> None:
    delete_before(services, alerts.c.at, clock.now() - _KEPT)
