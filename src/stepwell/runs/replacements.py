"""Outputs that someone gave in a tool's place."""

from typing import NotRequired

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.runs.run import Run
from stepwell.runs.tables import history


class ReplacedTool(TypedDict):
    step_id: str
    title: str
    index: NotRequired[int]
    tool_id: str
    by: str
    warning: str


def replaced_tools(run: Run, before: int) -> list[ReplacedTool]:
    """Lists the tool steps whose last output before the history entry `before` is not the tool's own."""
    if not run.workflow.tool_ids:
        return []
    tools = [step.id for step in run.graph.steps.values() if step.target in run.workflow.tool_ids]
    admitted = (history.c.run_id == run.id, history.c.kind == "admitted", history.c.step_id.in_(tools))
    last = sa.select(sa.func.max(history.c.seq)).where(*admitted, history.c.seq < before)
    # The search in the text only spares reading large outputs.
    marked = history.c.entry.contains('"replaced_tool":true')
    entries = run.admissions(
        history.c.seq.in_(last.group_by(history.c.step_id, history.c.item).correlate(None)), marked
    )
    return [
        {
            "step_id": step.id,
            **({"index": entry["index"]} if "index" in entry else {}),  # type: ignore[typeddict-item]
            "title": step.title,
            "tool_id": str(step.target),
            "by": entry["by"],
            "warning": f"This step's output is not from {step.target}. {entry['by']} gave it in the tool's "
            "place, so nothing confirms it. Tell your user.",
        }
        for entry in entries
        if entry.get("replaced_tool")
        for step in [run.graph.steps[entry["step_id"]]]
    ]
