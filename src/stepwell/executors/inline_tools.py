"""The built-in tools that answer inside their step's transaction."""

from stepwell.catalog.lookup import Agent, Tool
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import message_of
from stepwell.engine.steps.tool import TEXT_SPLIT, WEB_FETCH
from stepwell.executors import record_tools
from stepwell.executors.attempts import Failure
from stepwell.executors.calls import Call
from stepwell.splitting.parts import CannotSplit, split


def runs(callee: Tool | Agent) -> bool:
    return isinstance(callee, Tool) and callee.source == "builtin" and callee.id != WEB_FETCH


def run(call: Call) -> JsonObject:
    """Raises Failure."""
    if call.step.target != TEXT_SPLIT:
        return record_tools.run(call)
    try:
        return {"parts": split(**call.given)}
    except CannotSplit as error:
        raise Failure(message_of(error)) from None
