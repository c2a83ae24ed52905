"""Who is mailed about what. A mail holds names and a link, never the data of a run."""

from collections.abc import Iterable
from typing import Literal

from stepwell.core.caller import ADMIN, Caller
from stepwell.core.jsondata import JsonObject
from stepwell.engine.machine.entries import name_of
from stepwell.engine.steps.human import Human
from stepwell.identity.calendars import calendar_of
from stepwell.operations.context import Context
from stepwell.runs.run import Run, RunMoved
from stepwell.tasks.deputies import current_absences
from stepwell.tasks.guests import expects_guest, queue_invitations
from stepwell.tasks.mail import queue_mail, writes_mail
from stepwell.tasks.tables import absences
from stepwell.tasks.task import Task, people_in

# Queued whatever this process's settings: the server that has a mail server may be another one.
NOTIFY = "tasks.notify"


def queue_notice(task: Task, about: Literal["offer", "overdue", "reminder", "vote", "unreached"]) -> None:
    task.ctx.queue(NOTIFY, {"task_id": task.id, "about": about})
    if about != "unreached":
        queue_invitations(task, about)


def queue_deputy_notice(ctx: Context, person: Caller) -> None:
    ctx.queue(NOTIFY, {"account_id": person.account_id, "away_id": person.id})


def notify_starter(ctx: Context, moved: RunMoved) -> None:
    """Queues a mail to the run's starter when someone else's decision sends the run back or ends it."""
    run, entries, event = moved.run, moved.entries, moved.entries[0]
    if (
        event["kind"] != "cancelled"
        and event["kind"] != "voted"
        and (event["kind"] != "admitted" or not isinstance(run.graph.steps[event["step_id"]], Human))
    ):
        return
    ended, sent_back = entries[-1]["kind"] == "ended", any("feedback" in entry for entry in entries[1:])
    # The end of a child is for its parent to tell, and a failure has a mail of its own.
    is_news = ended and not run.row["parent_run_id"] and run.state.status != "failed"
    if (sent_back or is_news) and name_of(event) != run.started["by"]:
        about = "ended" if ended else "sent_back"
        run.ctx.queue(NOTIFY, {"run_id": run.id, "about": about, "by": name_of(event)})


@writes_mail
def notify(ctx: Context, notice: JsonObject) -> None:
    about = _about_task if "task_id" in notice else _about_run if "run_id" in notice else _about_absence
    about(ctx, notice)


def _about_task(ctx: Context, notice: JsonObject) -> None:
    task = Task.load(ctx, notice["task_id"])
    if task is None or not task.is_open:
        return
    what, link = f"{task.title} ({task.run.row['name']})", f"/tasks/{task.id}"
    people, deputies = task.offered_people(), task.deputies()
    offered = [*people, *(each.deputy for each in deputies)]
    holder = [task.row["holder"]] if task.row["holder"] else []
    holder += [each.deputy for each in deputies if each.person in holder]
    if not holder and len(people) < (task.row["votes_needed"] or 1) and not expects_guest(task):
        admins = (person.handle for person in people_in(ctx.db, task.row["account_id"], [f"role:{ADMIN}"]))
        mail_each(
            ctx, admins, f"Offered to nobody: {what}", "Nobody can do this task until you assign it.", link
        )
    if notice["about"] == "overdue":
        mail_each(ctx, holder + offered, f"Overdue: {what}", "This task is past its due time.", link)
    elif notice["about"] == "reminder":
        mail_each(ctx, holder or offered, f"Reminder: {what}", "This task is still waiting for you.", link)
    elif notice["about"] == "offer":
        mail_each(ctx, holder or offered, f"For you: {what}", "This task is waiting for you.", link)


def _about_absence(ctx: Context, notice: JsonObject) -> None:
    query = current_absences(ctx, notice["account_id"]).where(absences.c.principal_id == notice["away_id"])
    if (absence := ctx.db.execute(query).first()) and absence.deputy:
        until = absence.until.astimezone(calendar_of(ctx.db, notice["account_id"]).zone)
        text = f"Until {until:%Y-%m-%d %H:%M %Z}, tasks that name them are offered to you too."
        mail_each(ctx, [absence.deputy], f"You are the deputy of {absence.person}", text, "/work")


def _about_run(ctx: Context, notice: JsonObject) -> None:
    run = Run.load(ctx, notice["run_id"])
    if run is None or run.parties.starter is None or run.parties.starter.email is None:
        return
    if notice["about"] == "ended":
        headline, text = run.state.outcome or run.state.status.capitalize(), "has ended on the decision of"
    else:
        headline, text = "Sent back", "was sent back by"
    subject, link = f"{headline}: {run.row['name']}", f"/instances/{run.id}"
    mail_each(ctx, [run.parties.starter.email], subject, f"Your run {text} {notice['by']}.", link)


def mail_each(ctx: Context, emails: Iterable[str], subject: str, text: str, link: str) -> None:
    for email in dict.fromkeys(emails):
        queue_mail(ctx, email, subject, f"{subject}\n\n{text}\n\n{ctx.services.settings.public_url}{link}\n")
