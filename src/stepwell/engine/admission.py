"""Whether an output may be admitted: its schema and its gates, judged together."""

from stepwell.core.errors import Problem
from stepwell.core.jsondata import Json
from stepwell.engine.checks import Exists, failures
from stepwell.engine.expressions import ExpressionError, holds
from stepwell.engine.graph import Action, Graph, Step
from stepwell.engine.paths import Scope
from stepwell.schemas.validation import Schema, without_required

ACTION = "_action"


def admission_problems(graph: Graph, step: Step, scope: Scope, exists: Exists) -> list[Problem]:
    """In `scope` the output is `this`, and already stands as the step's."""
    output, schema = scope["this"], step.output_schema
    gates = graph.gates.get(step.id, [])
    if step.human is not None and step.human.actions:
        if (action := chosen_action(step, output)) is None:
            return [Problem((ACTION,), "must be one of the task's actions")]
        output = {key: value for key, value in output.items() if key != ACTION}
        if action.skip_form:
            schema, gates = Schema.of(without_required(step.submit or {})), []
    problems = schema.problems(output)
    return problems + [problem for gate in gates for problem in _gate_problems(gate, scope, exists)]


def chosen_action(step: Step, output: Json) -> Action | None:
    chosen = output.get(ACTION) if isinstance(output, dict) else None
    return next((each for each in step.human.actions if each.id == chosen), None) if step.human else None


def check_problems(check: Step, scope: Scope, exists: Exists) -> list[Problem]:
    return [problem for rule in check.rules for problem in failures(rule, scope, exists)]


def _gate_problems(gate: Step, scope: Scope, exists: Exists) -> list[Problem]:
    try:
        applies = gate.condition is None or holds(gate.condition, scope)
    except ExpressionError as error:
        return [Problem((), f'The condition of the check "{gate.id}" cannot be evaluated: {error}')]
    return check_problems(gate, scope, exists) if applies else []
