"""Whether an output may be admitted: its schema and its gates, judged together."""

from stepwell.cel.syntax import ExpressionError
from stepwell.core.errors import Problem, Refusal
from stepwell.core.messages import Message, joined, message_of
from stepwell.engine.checks.base import CheckContext
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.step import Step


def require_admissible(graph: Graph, step: Step, context: CheckContext) -> None:
    """Raises OUTPUT_REFUSED with every problem. In the context the output is `this`, and already stands."""
    output = context.scope["this"]
    gates = () if step.skips_checks(output) else graph.gates.get(step.id, ())
    if problems := step.problems(output) + [
        problem for gate in gates for problem in _gate_problems(gate, context)
    ]:
        summary = Message(
            "runs.output_refused",
            'The output for step "{step}" was refused, and nothing of it was kept. The step is still open. '
            "Correct every problem below and submit the whole output again:",
            step=step.id,
        )
        raise Refusal("OUTPUT_REFUSED", summary, problems)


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
    return [problem for rule in gate.rules for problem in rule.problems(context)] if applies else []
