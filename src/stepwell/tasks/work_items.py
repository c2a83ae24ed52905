"""What a list of work says of each task and record."""

from collections.abc import Sequence
from typing import Literal, NotRequired

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.clock import format_optional, format_time
from stepwell.core.jsondata import JsonObject
from stepwell.engine.machine.entries import people_of
from stepwell.identity.tables import principals
from stepwell.operations.context import Context
from stepwell.records.query.work import WorkRecord
from stepwell.records.write.task_records import task_entity_id
from stepwell.runs.labels import subject_labels
from stepwell.runs.run import Run
from stepwell.runs.tables import runs, subjects
from stepwell.tasks.consequences import sent_back
from stepwell.tasks.tables import tasks
from stepwell.tasks.task import Task
from stepwell.tasks.voting import votes_on

State = Literal["active", "done"]


class Work(TypedDict):
    record_id: str
    entity_id: str
    entity: str
    title: str
    work_state: State
    due_at: str | None
    claimed_by_user_id: str | None
    held_by_you: bool
    step: JsonObject | None
    finishes: Literal["submit_task", "update_record"]
    record: NotRequired[JsonObject]
    """A record's `state` and `updated_at`."""


def as_work(ctx: Context, listed: Sequence[str | WorkRecord], state: State) -> list[Work]:
    """Describes tasks, which are given by their ids, and records."""
    task_ids = [each for each in listed if isinstance(each, str)]
    rows = ctx.db.execute(sa.select(tasks).where(tasks.c.id.in_(task_ids))).all()
    their_runs = ctx.db.execute(sa.select(runs).where(runs.c.id.in_([row.run_id for row in rows])))
    by_id = {row.id: Run.of(ctx, row) for row in their_runs}
    about, entity_id = _about_runs(ctx, list(by_id.values())), task_entity_id(ctx)
    shown = {
        row.id: _task_as_work(Task(by_id[row.run_id], row._asdict()), about[row.run_id], entity_id, state)
        for row in rows
    }
    return [shown[each] if isinstance(each, str) else _record_as_work(ctx, each, state) for each in listed]


def _about_runs(ctx: Context, listed: list[Run]) -> dict[str, JsonObject]:
    """Says, by each run's id, who asks and about what. It loads no history, where inputs may be large."""
    starters = principals.c.id.in_({run.row["starter_id"] for run in listed})
    found = ctx.db.execute(sa.select(*principals.c["id", "handle", "name"]).where(starters))
    people = {row.id: {"handle": row.handle, "name": row.name} for row in found}
    on_one = [run.id for run in listed if (of := run.workflow.document.subject) and of.arity == "single"]
    records = ctx.db.execute(sa.select(subjects).where(subjects.c.run_id.in_(on_one)))
    named: JsonObject = {row.run_id: {"record_id": row.record_id} for row in records}
    named |= subject_labels(ctx, on_one)
    return {
        run.id: {
            "workflow": {"id": run.row["workflow_id"], "name": run.workflow.document.name},
            "run": {"id": run.id, "name": run.row["name"]},
            "requester": people[run.row["starter_id"]],
            "subject": named.get(run.id),
        }
        for run in listed
    }


def _task_as_work(task: Task, about_run: JsonObject, entity_id: str, state: State) -> Work:
    caller = task.ctx.caller
    return {
        "record_id": task.id,
        "entity_id": entity_id,
        "entity": "Workflow task",
        "title": task.title,
        "work_state": state,
        "due_at": format_optional(task.row["due_at"]),
        "claimed_by_user_id": task.row["holder_id"],
        "held_by_you": task.held_by(caller),
        "step": {
            **about_run,
            "step": {"id": task.step.id, "label": task.title},
            "kind": "human",
            "signs": any(action.sign for action in task.actions_for(caller)),
            "opened_at": format_time(task.row["opened_at"]),
            **(_outcome(task) if state == "done" else _open_details(task)),
        },
        "finishes": "submit_task",
    }


def _open_details(task: Task) -> JsonObject:
    """Gives what is unusual about an open task, if anything is."""
    found: JsonObject = {"votes_cast": len(votes_on(task))} if task.step.counts_votes else {}
    if task.row["round"] > 1:
        found["round"] = task.row["round"]
        if back := sent_back(task):
            found["sent_back"] = {"by": back["by"], "step_label": back["step_label"]}
    return found


def _outcome(task: Task) -> JsonObject:
    """Gives when the caller finished a task or voted on it, and what they chose."""
    own = [vote for vote in votes_on(task) if task.ctx.caller.email in people_of(vote)]
    at = own[0]["at"] if own else format_time(task.row["finished_at"])
    action = task.step.choice(own[0]["output"]) if own else task.row["action"]
    return {"finished_at": at, "action_label": task.step.choices.get(action or "")}


def _record_as_work(ctx: Context, record: WorkRecord, state: State) -> Work:
    return {
        "record_id": record.record_id,
        "entity_id": record.entity_id,
        "entity": record.entity_name,
        "title": record.title or record.entity_name,
        "work_state": state,
        "due_at": format_optional(record.due_at),
        "claimed_by_user_id": ctx.caller.id,
        "held_by_you": True,
        "step": None,
        "finishes": "update_record",
        "record": {"state": record.state, "updated_at": format_time(record.updated_at)},
    }
