"""Admitting an answer. Every channel ends up here."""

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, require_size
from stepwell.engine.machine.entries import Actor, Admitted
from stepwell.engine.machine.step import Step
from stepwell.runs.run import Run
from stepwell.runs.statistics import count_refusal


def admit(run: Run, step: Step, output: Json, by: Actor) -> None:
    """Admits an output to the open round and moves the run, or raises OUTPUT_REFUSED and writes nothing."""
    require_size(output, "The output")
    event: Admitted = {"kind": "admitted", "output": output}
    if step.target is not None and by != done_by_target(step):
        event = {"kind": "admitted", "replaced_tool": True, "output": output}
    try:
        run.apply_to(step, event, by)
    except Refusal as refusal:
        if refusal.code == "OUTPUT_REFUSED":
            count_refusal(run, step.id, refusal.problems)
        raise


def done_by_target(step: Step) -> Actor:
    """Names a step's own tool or agent as a history entry does."""
    return {"by": str(step.target), "channel": step.kind}
