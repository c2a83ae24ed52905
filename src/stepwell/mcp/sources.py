"""Where what a reply leaves out can be read. A read is made again, and a write never is."""

from collections.abc import Callable
from typing import NamedTuple

from stepwell.core import limits
from stepwell.core.errors import Path
from stepwell.core.jsondata import JsonObject
from stepwell.operations.more import call_for
from stepwell.registry import OPERATIONS

BY_NAME = {operation.name: operation for operation in OPERATIONS}


class _Source(NamedTuple):
    """The read that gives what a write answered with."""

    tool: str
    arguments: Callable[[JsonObject], JsonObject]
    """Builds the read's arguments from the write's arguments and result together."""
    only: str | None = None
    """The one key of the result that it gives, if not all."""
    is_list: bool = False
    """Whether it gives the value among others. It is then called as it is, and not through read_more."""


def _keys(*names: str) -> Callable[[JsonObject], JsonObject]:
    return lambda known: {name: known[name] for name in names if name in known}


_SOURCES = {
    BY_NAME["claim_task"].result: _Source("get_task", _keys("record_id")),
    BY_NAME["create_record"].result: _Source("get_record", _keys("record_id")),
    BY_NAME["cancel_batch"].result: _Source("get_batch", _keys("batch_id")),
    BY_NAME["set_calendar"].result: _Source("get_calendar", _keys()),
    BY_NAME["take_job"].result: _Source("job_view", _keys("job_id", "tool_id", "agent_id")),
    BY_NAME["erase_person"].result: _Source(
        "find_runs", lambda known: {"person": known["principal_id"], "limit": limits.PAGE}, only="runs"
    ),
    BY_NAME["save_tool"].result: _Source("list_tools", _keys(), only="tool", is_list=True),
    BY_NAME["save_agent"].result: _Source("list_agents", _keys(), only="agent", is_list=True),
    BY_NAME["save_event"].result: _Source("list_events", _keys(), only="event", is_list=True),
    BY_NAME["add_comment"].result: _Source("list_comments", _keys("run_id"), only="text", is_list=True),
}
"""By the type of a write's result, so one entry serves all the writes that answer alike."""
_ADVICE = {
    "move_runs": "The workflow's page previews a move whole. get_run_history shows what a successor took."
}
_MEND = "It is not stored. Mend what is shown, and the next call shows the rest."


def reading_of(
    name: str, arguments: JsonObject, result: JsonObject, path: Path, offset: int, digest: str
) -> JsonObject:
    """Gives the `read` call for a part of a result, or `advice` if no read gives it."""
    operation = BY_NAME[name]
    if "open_steps" in result and (operation.writes or path[0] == "step"):
        tool, given = _run_source(result, path)
    elif not operation.writes:
        tool, given = name, {key: value for key, value in arguments.items() if key != "wait_seconds"}
    elif (source := _SOURCES.get(operation.result)) and source.only in (None, path[0]):
        tool, given = source.tool, source.arguments(arguments | result)
        if source.is_list:
            return {"read": {"tool": tool, "arguments": given}}
    else:
        return {"advice": _ADVICE.get(name, _MEND)}
    return {"read": call_for(tool, given, path, digest, offset=offset)}


def _run_source(view: JsonObject, path: Path) -> tuple[str, JsonObject]:
    # A step is read by its address, as the run may show another one first by then.
    if (step := view["step"]) and path[0] in ("step", "files"):
        where = {key: step[key] for key in ("run_id", "step_id", "round", "index") if key in step}
        return "step_view", {"run_id": view["run_id"], **where}
    return "whole_run_view", {"run_id": view["run_id"]}
