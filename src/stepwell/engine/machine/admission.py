"""Whether an output may be admitted: its schema and its gates together, and then the gates' verdicts."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from stepwell.cel.syntax import ExpressionError
from stepwell.core.errors import Problem, Refusal
from stepwell.core.jsondata import Json, canonical, sha256
from stepwell.core.messages import Message, joined, message_of
from stepwell.engine.checks.base import BaseCheck, CheckContext
from stepwell.engine.checks.verdicts import Question, VerdictCheck
from stepwell.engine.machine.entries import Verdict
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.step import Step


class VerdictsNeeded(Exception):
    """An output has passed all else, and cannot be admitted until these questions have a verdict."""

    def __init__(self, questions: list[Question]) -> None:
        super().__init__(f'it has no verdict on "{questions[0].check.says}" for this very output')
        self.questions = questions


def require_admissible(
    graph: Graph, step: Step, context: CheckContext, verdicts: Iterable[Verdict], absent: Collection[str]
) -> None:
    """Raises OUTPUT_REFUSED or VerdictsNeeded. In the context the output is `this`, and already stands.

    `absent` has the judges and tools that optional checks had to do without when the run started.
    """
    output = context.scope["this"]
    problems, applied = step.problems(output), list[BaseCheck]()
    for gate in () if step.skips_checks(output) else graph.gates.get(step.id, ()):
        try:
            if gate.condition is None or context.rules.cel.holds(gate.condition, context.scope):
                applied += (rules := [rule for rule in gate.rules if not is_absent(rule, absent)])
                problems += [problem for rule in rules for problem in rule.problems(context)]
        except ExpressionError as error:
            problems.append(_condition_problem(gate, error, context))
    if not problems and (asking := [rule for rule in applied if isinstance(rule, VerdictCheck)]):
        problems = _objections(
            [each for rule in asking for each in rule.questions(context)], verdicts, context
        )
    if problems:
        raise refusal(step, problems)


def is_absent(rule: BaseCheck, absent: Collection[str]) -> bool:
    """Tells whether a check is optional, and its judge or tool is among those that a run does without."""
    return isinstance(rule, VerdictCheck) and rule.optional and rule.target in absent


def output_hash(output: Json) -> str:
    return sha256(canonical(output))


def refusal(step: Step, problems: Iterable[Problem]) -> Refusal:
    summary = Message(
        "runs.output_refused",
        'The output for step "{step}" was refused, and nothing of it was kept. The step is still open. '
        "Correct every problem below and submit the whole output again:",
        step=step.address,
    )
    return Refusal("OUTPUT_REFUSED", summary, problems)


def _objections(
    questions: list[Question], verdicts: Iterable[Verdict], context: CheckContext
) -> list[Problem]:
    digest, given = output_hash(context.scope["this"]), defaultdict(list)
    for verdict in verdicts:
        if verdict["output_hash"] == digest:
            given[verdict["question"], verdict["by"]].append(verdict)
    if missing := [each for each in questions if not given[each.key, each.check.target]]:
        raise VerdictsNeeded(missing)
    return [
        each.check.failure(each.at, objection)
        for each in questions
        for verdict in given[each.key, each.check.target]
        if (objection := each.check.objection(verdict, context))
    ]


def _condition_problem(gate: Step, error: ExpressionError, context: CheckContext) -> Problem:
    fault = Message("check.condition", 'The condition of the check "{id}" cannot be evaluated', id=gate.id)
    is_shown = all(map(context.shows, context.rules.cel.reads(str(gate.condition))))
    return Problem((), joined(": ", [fault, message_of(error) if is_shown else ""]))
