"""The built-in tools that answer inside their step's transaction."""

from stepwell.catalog.lookup import Agent, Tool
from stepwell.core.messages import message_of
from stepwell.engine.steps.tool import RECORD_TOOLS, TEXT_SPLIT
from stepwell.executors import record_tools
from stepwell.executors.answers import Answer
from stepwell.executors.calls import Call
from stepwell.outbound.failures import Failure
from stepwell.splitting.parts import CannotSplit, split


def runs(callee: Tool | Agent) -> bool:
    is_built_in = isinstance(callee, Tool) and callee.source == "builtin"
    return is_built_in and (callee.id == TEXT_SPLIT or callee.id.startswith(RECORD_TOOLS))


def run(call: Call) -> Answer:
    """Raises Failure."""
    if call.step.target != TEXT_SPLIT:
        return record_tools.run(call)
    try:
        return Answer({"parts": split(**call.given)})
    except CannotSplit as error:
        raise Failure(message_of(error)) from None
