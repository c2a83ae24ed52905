"""The task view: what every task operation answers with."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from stepwell.core.attachments import WithFiles, with_files
from stepwell.core.clock import format_optional, format_time
from stepwell.core.jsondata import JsonObject
from stepwell.engine.evidence.assurance import ValueAssurance
from stepwell.engine.steps.human import Action
from stepwell.records.write.task_records import task_entity_id
from stepwell.runs.access import may_read
from stepwell.runs.replacements import ReplacedTool, replaced_tools
from stepwell.tasks.attachments import files_of
from stepwell.tasks.consequences import SentBack, failed_the_run, sent_back
from stepwell.tasks.guests import GuestView, guest_views
from stepwell.tasks.task import Task
from stepwell.tasks.voting import VoteView, own_values, vote_view, votes_on


class ActionView(TypedDict):
    id: str
    label: str
    quorum: NotRequired[int]
    """How many people must choose it."""


class TaskView(WithFiles):
    record_id: str
    entity_id: str
    run_id: str
    status: Literal["open", "completed", "withdrawn"]
    workflow_name: str
    run_name: str
    step_label: str
    step_description: str | None
    claimed_by: str | None
    held_by_you: bool
    opened_at: str
    due_at: str | None
    can_claim: bool
    can_assign: bool
    can_read_run: bool
    contents_readable: bool
    shown: JsonObject
    assurance: dict[str, ValueAssurance]
    """For each value in `shown`: where it comes from, and what it was checked against."""
    replaced_tools: list[ReplacedTool]
    feedback: JsonObject | None
    sent_back: SentBack | None
    failed_the_run: bool
    """The answer was recorded, but the run could not go on from it. Tell your user."""
    form: JsonObject
    checks: list[str]
    saved_values: JsonObject
    drafted_by: str | None
    """Who saved the draft in `saved_values`, who need not be the holder."""
    prefill: JsonObject | None
    actions: list[ActionView]
    has_actions: bool
    """True with no `actions` when all of them are for other roles."""
    in_person: bool
    signed_action_id: str | None
    formless_action_ids: list[str]
    taken_action_id: str | None
    link: str
    on_behalf_of: NotRequired[str]
    """The absent person as whose deputy its holder acts, or your user would."""
    votes: NotRequired[list[VoteView]]
    """On a task with a quorum, which stays open for the others after a vote that does not decide it."""
    voted_by_you: NotRequired[bool]
    """Your user's vote is cast, and `saved_values` has its form."""
    guests: NotRequired[list[GuestView]]
    """On a task for people with no account, who answer by a mailed link while nobody holds it."""


def _action_view(action: Action) -> ActionView:
    view: ActionView = {"id": action.id, "label": action.label}
    return {**view, "quorum": action.quorum} if action.quorum and action.quorum > 1 else view


def task_view(task: Task) -> TaskView:
    row, caller = task.row, task.ctx.caller
    actions = task.actions_for(caller)
    shown: JsonObject = task.opening.get("given", {})
    view: TaskView = {
        "record_id": task.id,
        "entity_id": task_entity_id(task.ctx),
        "run_id": task.run.id,
        "status": row["status"],
        "workflow_name": task.run.workflow.document.name,
        "run_name": task.run.row["name"],
        "step_label": task.title,
        "step_description": task.step.description,
        "claimed_by": row["holder"],
        "held_by_you": task.held_by(caller),
        "opened_at": format_time(row["opened_at"]),
        "due_at": format_optional(row["due_at"]),
        "can_claim": task.claimable_by(caller),
        "can_assign": task.is_open and task.caller_may_assign(),
        "can_read_run": may_read(caller, task.run),
        "contents_readable": True,
        "shown": shown,
        "assurance": task.run.assurance().of_values(
            task.step.given, shown, row["opened_by_entry"], task.step
        ),
        "replaced_tools": replaced_tools(task.run, row["opened_by_entry"]),
        "feedback": dict(task.opening["feedback"]) if "feedback" in task.opening else None,
        "sent_back": sent_back(task),
        "failed_the_run": failed_the_run(task),
        "form": task.step.submit or {},
        "checks": [rule.says for gate in task.run.graph.gates.get(task.step.id, ()) for rule in gate.rules],
        "saved_values": task.draft,
        "drafted_by": row["drafted_by"] if task.draft or not task.step.counts_votes else None,
        "prefill": row["prefill"],
        "actions": list(map(_action_view, actions)),
        "has_actions": bool(task.step.actions),
        "in_person": task.step.in_person,
        "signed_action_id": next((action.id for action in actions if action.sign), None),
        "formless_action_ids": [action.id for action in actions if action.skip_form],
        "taken_action_id": row["action"],
        "link": f"/tasks/{task.id}",
    }
    if absent := task.on_behalf_of(caller) if view["can_claim"] else row["on_behalf_of"]:
        view["on_behalf_of"] = absent
    if task.step.counts_votes:
        own = own_values(task, votes := votes_on(task))
        view["votes"], view["voted_by_you"] = [vote_view(task, vote) for vote in votes], own is not None
        view["saved_values"] = own or task.draft
    if task.step.assignees.guests:
        view["guests"] = guest_views(task)
    return with_files(view, files_of(task))
