"""Whether an output may be admitted: its schema and its gates, judged together."""

from collections.abc import Callable

from stepwell.cel.syntax import ExpressionError
from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json
from stepwell.core.messages import Message, joined, message_of
from stepwell.engine.bindings import bindings_in
from stepwell.engine.checks.base import CheckContext
from stepwell.engine.graph import Action, Graph, Step
from stepwell.engine.paths import EACH
from stepwell.schemas.validation import Schema, without_required

ACTION = "_action"


def admission_problems(graph: Graph, step: Step, context: CheckContext) -> list[Problem]:
    """Lists what is wrong with an output. In the context it is `this`, and already stands as the step's."""
    output, schema = context.scope["this"], step.output_schema
    gates = graph.gates.get(step.id, [])
    if step.human is not None and step.human.actions:
        if (action := chosen_action(step, output)) is None:
            return [Problem((ACTION,), Message("runs.unknown_action", "must be one of the task's actions"))]
        output = {key: value for key, value in output.items() if key != ACTION}
        if action.skip_form:
            schema, gates = Schema.of(without_required(step.submit or {})), []
    problems = schema.problems(output)
    return problems + [problem for gate in gates for problem in _gate_problems(gate, context)]


def chosen_action(step: Step, output: Json) -> Action | None:
    chosen = output.get(ACTION) if isinstance(output, dict) else None
    return next((each for each in step.human.actions if each.id == chosen), None) if step.human else None


def check_problems(check: Step, context: CheckContext) -> list[Problem]:
    return [problem for rule in check.rules for problem in rule.problems(context)]


def shown_by(step: Step, is_current: Callable[[Path], bool] = lambda _: True) -> Callable[[Path], bool]:
    """Gives a function that tells whether a refusal may quote the values at a path to whoever does the step.

    The starter can read the whole run. A person or an agent gets only the output under check, and what the
    step's bindings showed them, as far as `is_current` says that it has not changed since.
    """
    if step.kind not in ("human", "agent"):
        return lambda _: True

    def shows(path: Path) -> bool:
        bound = (each.path for each in bindings_in(step.given) if each.take_all or EACH not in each.path)
        is_own = path[0] == "this" or path[:2] == ("steps", step.id)
        return is_own or (any(_lies_within(path, each) for each in bound) and is_current(path))

    return shows


def _lies_within(path: Path, outer: Path) -> bool:
    pairs = zip(path, outer, strict=False)
    return len(path) >= len(outer) and all(
        part == other or (other == EACH and isinstance(part, int)) for part, other in pairs
    )


def _gate_problems(gate: Step, context: CheckContext) -> list[Problem]:
    cel = context.rules.cel
    try:
        applies = gate.condition is None or cel.holds(gate.condition, context.scope)
    except ExpressionError as error:
        fault = Message(
            "check.condition", 'The condition of the check "{id}" cannot be evaluated', id=gate.id
        )
        is_shown = all(map(context.shows, cel.reads(str(gate.condition))))
        return [Problem((), joined(": ", [fault, message_of(error) if is_shown else ""]))]
    return check_problems(gate, context) if applies else []
