"""What a task keeps of a predecessor's: its draft, and the answers of those who may still give them."""

from datetime import datetime
from typing import cast

import sqlalchemy as sa

from stepwell.core.caller import Caller
from stepwell.core.clock import parse_time
from stepwell.core.jsondata import JsonObject, same
from stepwell.db.schema import Row
from stepwell.engine.machine.entries import GUEST, Admitted, Voted, address_of
from stepwell.engine.steps.human import Human
from stepwell.files.holds import Holder, hold_each
from stepwell.files.tables import holds
from stepwell.identity.callers import load_caller
from stepwell.identity.principals import find_principal
from stepwell.runs.run import Run
from stepwell.successors.predecessors import Predecessors
from stepwell.tasks.tables import tasks
from stepwell.tasks.task import Task, audience_names


def doer_fault(run: Run, step: Human, answer: Admitted | Voted, audience: list[str]) -> str | None:
    """Says why someone could not give today the answer that they gave, to a task that has this audience."""
    action, name = step.action(answer["output"]), answer["by"]
    roles = set(action.roles) if action and action.roles is not None else None
    if answer["channel"] == GUEST:
        return None if roles is None else f"{name} may no longer take its action"
    if (person := _active(run, name, parse_time(answer["carried"]["at"]))) is None:
        return f"{name} has been deactivated"
    if roles is not None and roles.isdisjoint(person.roles):
        return f"{name} may no longer take its action"
    own = [f"person:{answer['on_behalf_of']}"] if "on_behalf_of" in answer else audience_names(person)
    if set(own).isdisjoint(audience) and not _was_appointed(run, answer, audience):
        return f"it is no longer offered to {answer.get('on_behalf_of', name)}"
    return None


def proposal_fault(run: Run, answer: Admitted | Voted, prefill: JsonObject | None) -> str | None:
    """Says so if a task's form is now filled in with another proposal than an answer was given on."""
    before = _original_task(run, answer).prefill
    return None if same(before or {}, prefill or {}) else "what is proposed for its form has changed"


def _active(run: Run, email: str, since: datetime) -> Caller | None:
    """Loads who has had an email since a time. An erased person's may have gone to someone new."""
    found = find_principal(run.ctx.db, run.row["account_id"], email)
    return load_caller(run.ctx.db, found.id, "tool") if found and found.created_at <= since else None


def _was_appointed(run: Run, answer: Admitted | Voted, audience: list[str]) -> bool:
    """Tells whether an administrator had handed them the task, when it was offered to the same people."""
    task = _original_task(run, answer)
    is_theirs = task.appointed and task.holder == answer["by"] and task.status == "completed"
    return is_theirs and set(task.audience) <= set(audience)


def _original_task(run: Run, answer: Admitted | Voted) -> Row:
    """Loads the task on which a carried answer was first given."""
    past = next(each for each in run.predecessors if each.id == answer["carried"]["run_id"])
    original = cast(Admitted, past.entry(answer["carried"]["seq"]))
    its = {"run_id": past.id, "step_id": address_of(original), "round": original["round"]}
    return run.ctx.db.execute(sa.select(tasks).filter_by(**its)).one()


def take_draft(task: Task) -> None:
    """Gives a successor's new task the draft that was saved on it when its predecessor ended."""
    run, step = task.run, task.step
    for past in run.predecessors:
        if step.id not in past.graph.steps or not (last_round := past.round_of(step.id)):
            continue
        address = run.shared(Predecessors).address_in(past, step)
        query = sa.select(tasks).filter_by(run_id=past.id, step_id=address, round=last_round)
        if (before := run.ctx.db.execute(query).first()) is None:
            continue
        if before.status == "withdrawn" and before.saved_values:
            task.change(saved_values=before.saved_values, drafted_by=before.drafted_by)
            held = sa.select(holds).filter_by(kind="task", holder_id=before.id)
            drafts = (each for each in run.ctx.db.execute(held) if each.part.startswith(("draft", "vote:")))
            hold_each(run.ctx, [(Holder("task", task.id, each.part), each.file_id) for each in drafts])
        return
