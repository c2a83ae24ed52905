"""How tasks follow their runs, the clock and people's rights."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import cast

import sqlalchemy as sa

from stepwell.core.attachments import Attached, attachments_of, moved
from stepwell.core.caller import Caller
from stepwell.core.jsondata import JsonObject
from stepwell.engine.machine.entries import ANSWERS, Answer, Gathered, Voted, people_of
from stepwell.engine.steps.deadlines import MAX_REMINDERS
from stepwell.engine.steps.guests import texts_in
from stepwell.engine.steps.human import Audience, Human
from stepwell.engine.values.bindings import BindingError, resolve
from stepwell.identity.callers import load_caller
from stepwell.identity.principals import RightsChanged
from stepwell.operations.context import Context
from stepwell.operations.feature import in_transaction
from stepwell.records.write.task_records import create_task_record
from stepwell.runs.run import Run
from stepwell.runs.tables import history
from stepwell.schemas.inference import Declared
from stepwell.tasks import notifications
from stepwell.tasks.attachments import hold_shown
from stepwell.tasks.deadlines import due_at
from stepwell.tasks.guests import add_guests
from stepwell.tasks.successors import take_draft
from stepwell.tasks.tables import absences, tasks, voters
from stepwell.tasks.task import Task, as_starter
from stepwell.tasks.voting import votes_on

OVERDUE = "tasks.overdue"
REMIND = "tasks.remind"


def open_task(run: Run, step: Human) -> None:
    ctx = run.ctx
    times = {"opened_at": ctx.now, "due_at": due_at(run, step)}
    opening = run.opening(step)
    about = {
        # A grant to read the record is no right to the run's data, so the record's title stays unfilled.
        "title": step.title_text.text if step.title_text else step.title_in(opening),
        "state": "open",
        "workflow": run.row["workflow_id"],
        "step": step.id,
    }
    task_id = create_task_record(as_starter(run), **about, **times)
    title = None
    if step.title_text:
        title = step.title if run.is_under_disclosure else step.title_in(opening)
    prefill, proposed_files = prefill_of(run, step)
    row = {
        "id": task_id,
        "account_id": run.row["account_id"],
        "run_id": run.id,
        "step_id": step.address,
        "round": run.round_of(step.id),
        "opened_by_entry": run.state.open[step.address],
        "status": "open",
        "audience": _names(run, step, step.assignees),
        "escalation": _names(run, step, step.escalate_to or Audience()),
        "barred": _barred(run, step, votes=[]),
        "holder": None,
        "appointed": False,
        "saved_values": {},
        "prefill": prefill,
        "title": title,
        "on_behalf_of": None,
        "votes_needed": step.votes_needed([]) if step.counts_votes else None,
        **times,
    }
    ctx.db.execute(tasks.insert(), row)
    task = Task(run, row)
    task.add_to_inboxes()
    add_guests(task)
    hold_shown(task, proposed_files)
    run.add_open_step(step, attempt=0, task_id=task_id)
    if run.state.is_successor and not run.state.answers[run.graph.order[step.id]]:
        take_draft(task)
        if votes := votes_on(task):
            _note_voters(task, votes, votes)
    notifications.queue_notice(task, "offer")
    if times["due_at"] is not None:
        ctx.queue(OVERDUE, {"task_id": task_id}, max(times["due_at"], ctx.now))
    if step.remind is not None:
        ctx.queue(REMIND, {"task_id": task_id, "number": 1}, ctx.now + step.remind)


def record_vote(task: Task) -> None:
    """Notes that the holder has voted. Unless that has decided the task, it returns to the others."""
    votes = votes_on(task)
    if _note_voters(task, votes, votes[-1:]):
        task.change(action=None)
        task.set_holder(None)
        notifications.queue_notice(task, "vote")


def _note_voters(task: Task, votes: list[Voted], new: list[Voted]) -> int:
    """Notes the voters of some new votes, and gives how many more the task needs."""
    voter = {"task_id": task.id, "account_id": task.row["account_id"], "voted_at": task.ctx.now}
    task.ctx.db.execute(
        voters.insert(), [{**voter, "email": name} for each in new for name in people_of(each)]
    )
    needed = task.step.votes_needed([each["output"] for each in votes])
    task.change(barred=_barred(task.run, task.step, votes), votes_needed=needed)
    return needed


def update_bars(task: Task) -> None:
    """Bars whoever has just answered a step on another branch, and takes the task back from them."""
    task.change(barred=_barred(task.run, task.step, votes_on(task)))
    if {task.row["holder"], task.row["on_behalf_of"]} & {*task.row["barred"]}:
        _release(task, "not_by bars its holder")


def follow_rights(ctx: Context, changed: RightsChanged) -> None:
    review_holds(ctx, changed.principal_id)
    if deputy_id := ctx.db.scalar(
        sa.select(absences.c.deputy_id).filter_by(principal_id=changed.principal_id)
    ):
        review_holds(ctx, deputy_id)


def review_holds(ctx: Context, principal_id: str) -> None:
    """Takes from someone the tasks that they no longer have a ground to hold."""
    person = load_caller(ctx.db, principal_id, ctx.caller.channel)
    for task in _held_by(ctx, principal_id):
        if person is None or not task.stays_with(person):
            _release(task, "it is no longer offered to its holder")


def release_for_absence(ctx: Context, person: Caller) -> None:
    """Releases what someone holds through a role or as a deputy."""
    for task in _held_by(ctx, person.id):
        if not (task.row["appointed"] or task.names(str(person.email))):
            _release(task, "its holder is away")


def _held_by(ctx: Context, principal_id: str) -> Iterator[Task]:
    """Yields the open tasks that someone holds, each under its run's lock."""
    held = sa.select(tasks.c.id).filter_by(holder_id=principal_id, status="open")
    for task_id in ctx.db.scalars(held.order_by(tasks.c.run_id)).all():
        task = Task.load(ctx, task_id, lock=True)
        if task and task.is_open and task.row["holder_id"] == principal_id:
            yield task


@in_transaction
def fall_overdue(ctx: Context, timer: JsonObject) -> None:
    task = Task.load(ctx, timer["task_id"], lock=True)
    if task is None or not task.is_open or task.row["escalation"] is None:
        return
    task.note({"kind": "overdue", "offered_to": task.row["escalation"]})
    task.change(audience=sorted({*task.row["audience"], *task.row["escalation"]}), escalation=None)
    notifications.queue_notice(task, "overdue")


@in_transaction
def remind(ctx: Context, timer: JsonObject) -> None:
    task, number = Task.load(ctx, timer["task_id"], lock=True), timer["number"]
    if task is None or not task.is_open or (task.row["reminders"] or 0) >= number:
        return
    task.change(reminders=number)
    notifications.queue_notice(task, "reminder")
    if number < MAX_REMINDERS:
        ctx.queue(REMIND, {**timer, "number": number + 1}, ctx.now + cast(timedelta, task.step.remind))


def _release(task: Task, reason: str) -> None:
    task.note({"kind": "released", "holder": task.row["holder"], "reason": reason})
    task.set_holder(None)
    notifications.queue_notice(task, "offer")


def widest_audience(run: Run, step: Human) -> list[str]:
    """Lists all to whom a step's task is offered, at once or when it is overdue."""
    return [*_names(run, step, step.assignees), *_names(run, step, step.escalate_to or Audience())]


def _names(run: Run, step: Human, audience: Audience) -> list[str]:
    emails: list[str] = []
    for person in audience.people:
        # It had a value as the step opened, but the rest of that move may have changed what it reads.
        with suppress(BindingError):
            emails += texts_in(resolve(person, run.scope(step)))
    if audience.starter:
        emails.append(run.started["by"])
    people = {f"person:{email.strip().lower()}" for email in emails if "@" in email and len(email) <= 254}
    return sorted(people | {f"role:{role}" for role in audience.roles})


def _barred(run: Run, step: Human, votes: list[Voted]) -> list[str]:
    """Lists those whom `not_by` bars from a step, and those who have cast the votes on its task."""
    named = history.c.kind.in_(ANSWERS), history.c.step_id.in_(step.not_by)
    answers = cast(list[Answer], run.entries(*named)) if step.not_by else []
    return sorted(step.barred(run.started, answers).union(*map(people_of, votes)))


def prefill_of(run: Run, step: Human) -> tuple[JsonObject | None, list[Attached]]:
    """Gives the values that an earlier step proposes for the form, and the attachments among them."""
    if step.prefill_from not in run.scope()["steps"]:
        return None, []
    seq = run.state.answers[run.graph.order[str(step.prefill_from)]]
    if step.index is not None:
        seq = next(iter(cast(Gathered, run.entry(seq))["answers"][step.index :]), 0)
    proposed = seq and run.output(seq)
    if not isinstance(proposed, dict):
        return None, []
    values = {key: proposed[key] for key in Declared.of(step.submit).keys if key in proposed}
    attached = moved(attachments_of(run.entry(seq)), ("output",))
    return values, [each for each in attached if each["path"][0] in values]
