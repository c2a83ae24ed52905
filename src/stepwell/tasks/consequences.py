"""What a task says of the run round it: who sent it back, and whether its own answer failed the run."""

from typing import cast

from typing_extensions import TypedDict

from stepwell.core.jsondata import JsonObject
from stepwell.engine.machine.entries import Admitted, name_of
from stepwell.runs.headings import headings, latest
from stepwell.runs.history import of_step
from stepwell.runs.tables import history
from stepwell.tasks.task import Task


class SentBack(TypedDict):
    step_label: str
    by: str | None
    """Null if a check, a failure or a timeout sent it."""
    action_label: str | None
    form: JsonObject
    """The schema of `feedback.output`."""


def sent_back(task: Task) -> SentBack | None:
    if (feedback := task.opening.get("feedback")) is None:
        return None
    run, output = task.run, feedback["output"]
    sender = run.graph.steps[feedback["from"]]
    # A check passes on the output of the step that it judged.
    speaker = sender if sender.subject in (None, task.step.id) else run.graph.steps[str(sender.subject)]
    said = history.c.kind == "admitted", history.c.step_id == speaker.id
    last = () if speaker.spreads else latest(run, *said, history.c.seq < task.row["opened_by_entry"], most=1)
    spoke = output is not None and not feedback["problems"]
    return {
        "step_label": (speaker if spoke else sender).title,
        "by": name_of(cast(Admitted, run.entry(last[0]))) if last and spoke else None,
        "action_label": speaker.choices.get(speaker.choice(output) or ""),
        "form": (speaker.submit or {}) if output else {},
    }


def failed_the_run(task: Task) -> bool:
    """Tells whether the run failed in the very move that took the task's answer."""
    if task.row["status"] != "completed" or task.run.state.status != "failed":
        return False
    run, its = task.run, of_step(task.step.id, task.step.index)
    after = history.c.kind == "admitted", history.c.seq > task.row["opened_by_entry"]
    [answer] = headings(run, its, *after, most=1)
    return bool(answer["at"] == headings(run, history.c.seq == run.state.length - 1)[0]["at"])
