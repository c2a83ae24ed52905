"""Admitting an answer. Every channel ends up here."""

from collections.abc import Collection
from typing import TypeVar, cast

from stepwell.core.attachments import moved
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, require_size
from stepwell.engine.machine.admission import refusal
from stepwell.engine.machine.entries import Actor, Admitted, Voted
from stepwell.engine.machine.step import Step
from stepwell.files.access import Finder, look_up
from stepwell.runs.run import Run
from stepwell.runs.statistics import count_refusal
from stepwell.schemas.attachments import Place

A = TypeVar("A", bound=Admitted | Voted)


def admit(run: Run, step: Step, output: Json, by: Actor, find: Finder, more: Collection[Place] = ()) -> None:
    """Admits an output or a vote and moves the run, or raises OUTPUT_REFUSED and writes nothing.

    `find` has the files that its sender may attach: where the step's schema says, and at `more`.
    """
    require_size(output, "The output")
    event: Admitted | Voted = {"kind": "admitted", "output": output}
    if step.counts_votes:
        event = {"kind": "voted", "output": output}
    elif step.target is not None and (by["channel"], by["by"]) != step.doer:
        event = {"kind": "admitted", "replaced_tool": True, "output": output}
    try:
        run.apply_to(step, with_attachments(run, step, event, find, more), by)
    except Refusal as refused:
        if refused.code == "OUTPUT_REFUSED":
            count_refusal(run, step.id, refused.problems)
        raise


def with_attachments(run: Run, step: Step, event: A, find: Finder, more: Collection[Place] = ()) -> A:
    """Adds an output's `files` to its event. Raises OUTPUT_REFUSED unless `find` has them all."""
    places = dict([*run.workflow.attachments_in(step.output_schema, event["output"]), *more])
    if not places:
        return event
    attachments, problems = look_up(places.items(), find)
    if problems:
        raise refusal(step, [*step.problems(event["output"]), *problems])
    return cast(A, {**event, "files": moved(attachments, (), ("output",))})


def done_by_target(step: Step) -> Actor:
    """Names a step's own tool, agent or workflow as a history entry does."""
    kind, doer = step.doer
    return {"by": str(doer), "channel": kind}
