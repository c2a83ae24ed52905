"""Who is told of a comment: the run's starter, the holders of its tasks, and those who wrote before."""

from collections.abc import Iterator

import sqlalchemy as sa

from stepwell.comments.access import open_tasks, page_of_thread
from stepwell.comments.tables import comments, unread
from stepwell.core.caller import Caller
from stepwell.core.jsondata import JsonObject
from stepwell.db.database import insert
from stepwell.identity.callers import load_caller
from stepwell.operations.context import Context
from stepwell.runs.run import Run
from stepwell.tasks.mail import writes_mail
from stepwell.tasks.notifications import mail_each

NOTIFY = "comments.notify"


def _taking_part(ctx: Context, run: Run, ids: set[str]) -> Iterator[tuple[Caller, str]]:
    """Yields those of some principals who are people and can read the thread, each with its page."""
    for person in filter(None, (load_caller(ctx.db, each, "web") for each in sorted(ids))):
        if person.is_person and (page := page_of_thread(ctx.acting_as(person), run)):
            yield person, page


def tell_others(ctx: Context, run: Run, number: int) -> None:
    writers = ctx.db.scalars(sa.select(comments.c.author_id).filter_by(run_id=run.id).distinct())
    holders = filter(None, (row["holder_id"] for row in open_tasks(run)))
    others = {run.row["starter_id"], *holders, *writers} - {ctx.caller.id}
    if not (told := [person.id for person, _ in _taking_part(ctx, run, others)]):
        return
    marking = insert(ctx.db, unread).on_conflict_do_update(unread.primary_key, set_={"number": number})
    ctx.db.execute(marking, [{"principal_id": each, "run_id": run.id, "number": number} for each in told])
    ctx.queue(NOTIFY, {"run_id": run.id, "by": ctx.caller.label, "to": told})


@writes_mail
def notify(ctx: Context, notice: JsonObject) -> None:
    """Mails a link. A comment may quote the run's data, which no mail holds."""
    if run := Run.load(ctx, notice["run_id"]):
        subject, text = f"Comment: {run.row['name']}", f"{notice['by']} has written a comment."
        for person, page in _taking_part(ctx, run, set(notice["to"])):
            mail_each(ctx, [str(person.email)], subject, text, page)
