"""The votes on a task. The history has them, and the engine counts them."""

from typing import NotRequired, cast

from typing_extensions import TypedDict

from stepwell.core.jsondata import JsonObject
from stepwell.engine.machine.entries import Voted, people_of
from stepwell.engine.steps.human import ACTION
from stepwell.runs.history import of_step
from stepwell.runs.tables import history
from stepwell.tasks.task import Task


class VoteView(TypedDict):
    by: str
    on_behalf_of: NotRequired[str]
    action_id: str
    action_label: str
    at: str


def votes_on(task: Task) -> list[Voted]:
    if not task.step.counts_votes:
        return []
    its = of_step(task.step.id, task.step.index, task.row["round"])
    return cast(list[Voted], task.run.entries(history.c.kind == "voted", its))


def vote_view(task: Task, vote: Voted) -> VoteView:
    """Describes a vote without its form, so that each voter's figures are their own."""
    chosen = vote["output"][ACTION]
    view: VoteView = {
        "by": vote["by"],
        "action_id": chosen,
        "action_label": task.step.choices[chosen],
        "at": vote["at"],
    }
    return {**view, "on_behalf_of": vote["on_behalf_of"]} if "on_behalf_of" in vote else view


def own_values(task: Task, votes: list[Voted]) -> JsonObject | None:
    """Gives the form of the caller's vote, or of the one that their deputy cast for them."""
    own = next((vote["output"] for vote in votes if task.ctx.caller.email in people_of(vote)), None)
    return own and {key: value for key, value in own.items() if key != ACTION}
