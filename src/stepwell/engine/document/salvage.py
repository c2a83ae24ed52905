"""Parses as much of a document as is well shaped, so that one bad key does not hide the other faults."""

import copy

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.shapes import try_parse
from stepwell.engine.document.format import WorkflowDocument
from stepwell.engine.steps.base import STEP_ID
from stepwell.engine.steps.registry import stand_in_for
from stepwell.engine.values.paths import part_at

_ANY_OUTPUT = {"do": "?", "submit": {"type": "object"}}
_TOP: JsonObject = {"id": "workflow:unnamed", "job": "?", "steps": [{"id": "_", **_ANY_OUTPUT}]}
_CHECK = {"says": "?", "kind": "expr", "expr": "true"}
_OPTIONAL = ("title", "if", "timeout", "max_rounds", "join", "checks", "given", "at_once", "keep_going")
_ROUNDS = 6
_ABSENT = object()


def salvage(data: Json) -> tuple[WorkflowDocument, list[Problem], set[Path]]:
    """Gives the document with stand-ins for its misshapen parts, their faults, and their places."""
    document, found = try_parse(WorkflowDocument, data)
    problems: list[Problem] = []
    stand_ins: set[Path] = set()
    data = copy.deepcopy(data) if found else data
    # An object's own rules are applied only once its keys are sound, so each round can bring new faults.
    for _ in range(_ROUNDS):
        if document is not None or not isinstance(data, dict):
            break
        problems += found
        repairs = dict(_repair(data, problem) for problem in found)
        for path in sorted(repairs, key=len, reverse=True):
            _put(data, path, repairs[path])
        stand_ins.update(repairs)
        document, found = try_parse(WorkflowDocument, data)
    if document is None:
        return WorkflowDocument.model_validate(_TOP), problems + found, {()}
    return document, list(dict.fromkeys(problems)), stand_ins


def _repair(data: JsonObject, problem: Problem) -> tuple[Path, Json]:
    """Gives the smallest part to replace or remove, and what takes its place."""
    path = problem.path
    if problem.code == "shape.unknown_key" or path == ("definition", "edges"):
        return path, _ABSENT
    match path:
        case ():
            return (("steps",), _TOP["steps"]) if data.get("steps") is None else (("definition",), _ABSENT)
        case ("steps", int(), "checks", int(), *_):
            return path[:4], _CHECK
        case ("definition", "steps", int(), "config", "rules", int(), *_):
            return path[:6], _CHECK
        case ("steps", int(index), *within):
            return _repair_step(data["steps"][index], path[:2], tuple(within))
        case ("definition", "steps", int(index), *within):
            return _repair_step(data["definition"]["steps"][index], path[:3], tuple(within))
        case ("definition", "edges", int(), *_):
            return path[:3], {"from": "?", "to": "?", "kind": "always"}
        case ("definition", *_):
            return path[:1], {"steps": [{"id": "_", "kind": "end", "config": {"outcome": "?"}}]}
        case ("triggers", int(), *_):
            return path[:2], {"on": "record_created"}
    return path[:1], _TOP.get(str(path[0]), _ABSENT)


def _repair_step(step: Json, at: Path, within: Path) -> tuple[Path, Json]:
    written = step.get("id") if isinstance(step, dict) else None
    step_id = written if isinstance(written, str) and STEP_ID.fullmatch(written) else f"_{at[-1]}"
    if within == ("id",):
        return (*at, "id"), step_id
    if within and within[0] in _OPTIONAL:
        return (*at, within[0]), _ABSENT
    if (stand_in := stand_in_for(within)) is not None:
        return (*at, *within), stand_in
    if at[0] == "steps":
        return at, {"id": step_id, **_ANY_OUTPUT}
    return at, {"id": step_id, "kind": "ask", "config": {"name": "ai", "input": _ANY_OUTPUT}}


def _put(data: Json, path: Path, value: Json) -> None:
    holder = part_at(data, path[:-1])
    if value is _ABSENT:
        holder.pop(path[-1], None)
    else:
        holder[path[-1]] = value
