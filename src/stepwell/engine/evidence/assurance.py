"""Assurance: how much of a run was checked, and against what.

It is worked out from the history when someone asks, so a move costs nothing for it and older runs have it
too. It may say less than was checked, and never more.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple, NotRequired, cast, get_args

from typing_extensions import TypedDict

from stepwell.cel.syntax import ExpressionError
from stepwell.core import limits, work
from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.checks.base import BaseCheck, CheckContext
from stepwell.engine.checks.verdicts import VerdictCheck
from stepwell.engine.evidence.origins import UNCONFIRMED, History, Origins, Part
from stepwell.engine.evidence.replay import RULES_BY_NUMBER
from stepwell.engine.machine.admission import is_absent
from stepwell.engine.machine.entries import (
    Admitted,
    Checked,
    Gathered,
    Origin,
    Started,
    StepEntry,
    address_of,
)
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.scope import RunScope
from stepwell.engine.machine.state import CLOSED, PENDING, STANDS, State
from stepwell.engine.machine.step import Step
from stepwell.engine.values.bindings import paths_in
from stepwell.engine.values.expressions import CEL
from stepwell.engine.values.paths import EACH, STEP_ROOTS

Against = Literal["input", "source", "tool", "judge"]
Outcome = Literal["passed", "failed", "not_applied"]
_AGAINST, _ORIGINS = get_args(Against), get_args(Origin)


class OutputAssurance(TypedDict):
    step_id: str
    against: list[Against]
    """What checks that were applied held it to. With none, and no `origin`, it is only an AI's word."""
    not_applied: list[str]
    origin: NotRequired[list[Origin]]
    """Where it comes from, unless that is an AI alone."""
    failed: NotRequired[list[str]]
    """The checks of a check step that it did not pass."""
    items_given_up: NotRequired[int]
    """How many of its items it went on without."""
    replaced_tool: NotRequired[bool]
    through_assistant: NotRequired[bool]
    skipped: NotRequired[bool]
    """The step has no output, so its checks had nothing to check."""


class ValueAssurance(TypedDict):
    origin: list[Origin]
    against: list[Against]
    """What checks held each unconfirmed part of it to, in whole or in part."""
    lacks: list[Against]
    """The kinds of verdict that optional checks of it had to do without."""


class _Finding(NamedTuple):
    """What one check did for one output."""

    check_id: str
    rule: BaseCheck
    outcome: Outcome
    held: tuple[tuple[Path, Against], ...] = ()
    """Paths within the output, each with what it was held to."""


class Assurance:
    """The assurance of one run, as it stands. It reads only the entries that an answer needs."""

    def __init__(self, graph: Graph, state: State, history: History) -> None:
        self._graph, self._state, self._history = graph, state, history
        self._origins = Origins(graph, state, history)
        self._found: dict[tuple[str, int], list[_Finding]] = {}
        self._budget = work.Budget(limits.MOVE_STEPS)
        """For evaluating checks again. Once it is spent, the remaining ones add nothing to the assurance."""

    def rows(self) -> list[OutputAssurance]:
        """Gives a row for each output that stands, and for each step that its checks found without one."""
        state, order = self._state, self._graph.order
        return [
            self._row(step)
            for step, phase in zip(self._graph.steps.values(), state.phases, strict=True)
            if phase == STANDS
            or (phase == CLOSED and any(state.rounds[order[each.id]] for each in self._checks(step)))
        ]

    def outcomes(self) -> dict[str, list[Outcome]]:
        """Gives what became of each rule of each check step, by that step's id."""
        outcomes: dict[str, list[Outcome]] = {}
        for step in self._graph.steps.values():
            for finding in self._overall(step):
                outcomes.setdefault(finding.check_id, []).append(finding.outcome)
        return outcomes

    def of_values(
        self, template: JsonObject, names: Iterable[str], at: int, reader: Step | None = None
    ) -> dict[str, ValueAssurance]:
        """Describes the named values that a template gave at a position, to one who may see nothing else.

        So it names no step and no check, and counts no check with a condition, which would give that away.
        """
        return {name: self._of_value(template[name], at, reader) for name in names}

    def of_computed(self) -> dict[str, dict[str, ValueAssurance]]:
        """Describes each computed value that stands, by its step's id; under "" for the run's output."""
        places = [
            (step.id, step.given, self._origins.standing(step.id)) for step in self._graph.steps.values()
        ]
        return {
            key: self.of_values(template, entry.get("output", ()), at)
            for key, template, at in [*places, ("", self._graph.output or {}, self._state.length - 1)]
            if (entry := self._history.entry(at))["kind"] == ("computed" if key else "ended")
        }

    def _of_value(self, template: Json, at: int, reader: Step | None) -> ValueAssurance:
        parts = self._origins.parts(paths_in(template), at, reader)
        against, lacks = list[set[Against]](), set[Against]()
        for part in (each for each in parts if each.origin in UNCONFIRMED and not each.is_incidental):
            findings = [
                each
                for each in self._findings_at(part.seq)
                if self._graph.steps[each.check_id].condition is None
            ]
            against.append({to for each in findings for path, to in each.held if _overlap(path, part.within)})
            lacks |= {_verdict_of(each.rule) for each in findings if self._is_absent(each.rule)}
        common = set.intersection(*against) if against else set()
        return {"origin": _origins_of(parts), "against": _in_order(common), "lacks": _in_order(lacks)}

    def _row(self, step: Step) -> OutputAssurance:
        findings, seq = self._overall(step), self._origins.standing(step.id)
        row: OutputAssurance = {
            "step_id": step.id,
            "against": _in_order({to for each in findings for _, to in each.held}),
            "not_applied": [each.rule.says for each in findings if each.outcome == "not_applied"],
        }
        if not seq:
            return {**row, "skipped": True}
        own = self._origins.own_parts(step, seq)
        if (origin := _origins_of(own | self._origins.passed_on(step, seq))) != ["ai"]:
            row["origin"] = origin
        if failed := [each.rule.says for each in findings if each.outcome == "failed"]:
            row["failed"] = failed
        if step.spreads and (given_up := cast(Gathered, self._history.entry(seq))["failed"]):
            row["items_given_up"] = len(given_up)
        for flag in ("replaced_tool", "through_assistant"):
            if any(part.origin == flag for part in own):
                row[flag] = True
        return row

    def _checks(self, step: Step) -> list[Step]:
        return [*self._graph.gates.get(step.id, ()), *self._graph.later_checks.get(step.id, ())]

    def _overall(self, step: Step) -> list[_Finding]:
        """Gives what each check did for the output that stands. Of its items, the least checked counts."""
        findings = self._findings(step, seq := self._origins.standing(step.id))
        if not (step.spreads and seq and step.id in self._graph.gates):
            return findings
        items = [self._findings(item, at) for item, at in self._origins.answers(step, seq)]
        common = [{to for each in found for _, to in each.held} for found in items]
        held = tuple(((), to) for to in set.intersection(*common)) if items else ()
        # A check that had nothing to check in one item was applied all the same, if it had in another.
        merged = [
            next((each for each in of_rule if each.outcome == "passed"), of_rule[0])._replace(held=held)
            for of_rule in zip(*items, strict=True)
        ]
        return merged + findings[len(merged) :]

    def _findings_at(self, seq: int) -> list[_Finding]:
        """Gives what checks did for the output at a position, of a step or of an item, if it stands."""
        entry = cast(StepEntry, self._history.entry(seq))
        step, standing = self._graph.at(address_of(entry)), self._origins.standing(entry["step_id"])
        if step.index is not None and standing:
            stands = seq in cast(Gathered, self._history.entry(standing))["answers"]
        else:
            stands = seq == standing
        return self._findings(step, seq) if stands else []

    def _findings(self, step: Step, seq: int) -> list[_Finding]:
        if (step.address, seq) not in self._found:
            checks = self._checks(step) if step.index is None else self._graph.gates.get(step.id, ())
            self._found[step.address, seq] = [
                each for check in checks for each in self._apply(check, step, seq)
            ]
        return self._found[step.address, seq]

    def _apply(self, check: Step, step: Step, seq: int) -> Iterator[_Finding]:
        at = self._applied_at(check, step, seq)
        context = self._context(step, at, check.rule_paths) if at else None
        problems = cast(Checked, self._history.entry(at)).get("problems", ()) if at else ()
        for rule in check.rules:
            # A long list of problems is cut short, so a rule that it does not name may have failed too.
            if len(problems) >= limits.LISTED_PROBLEMS or any(
                each.get("says") == rule.says for each in problems
            ):
                yield _Finding(check.id, rule, "failed")
            elif context is None or self._is_absent(rule) or not rule.finds_anything(context):
                yield _Finding(check.id, rule, "not_applied")
            # A gate held a vote's form to something, and that form is not in the step's output.
            elif problems or (step.counts_votes and check.id in self._graph.gate_ids):
                yield _Finding(check.id, rule, "passed")
            else:
                held: tuple[tuple[Path, Against], ...] = ()
                with suppress(work.OverWork), work.within(self._budget):
                    held = tuple(self._held(rule, step, context, at))
                yield _Finding(check.id, rule, "passed", held)

    def _applied_at(self, check: Step, step: Step, seq: int) -> int:
        """Gives the position at which a check step was last applied to an output that stands, or 0."""
        if not seq:
            return 0
        if check.id not in self._graph.gate_ids:
            checked = self._origins.last_before("checked", check.id, self._state.length)
            return checked if checked > seq else 0
        seq = self._origins.votes(seq)[-1]
        if step.spreads or step.skips_checks(cast(Admitted, self._history.entry(seq))["output"]):
            return 0
        return seq if check.condition is None or self._was_true(check.condition, step, seq) else 0

    def _was_true(self, condition: str, step: Step, at: int) -> bool:
        origins, paths = self._origins, CEL.reads(condition)
        for other in self._named(path for path in paths if path[0] != "previous"):
            # A loop has since reset that output, and the history does not say when.
            if origins.answer_before(other, at + 1) not in (0, origins.standing(other)):
                return False
        context = self._context(step, at, paths)
        with suppress(ExpressionError, work.OverWork), work.within(self._budget):
            return context.rules.cel.holds(condition, context.scope)
        return False

    def _named(self, paths: Iterable[Path]) -> Iterable[str]:
        """Gives the ids of the steps whose outputs some paths may read."""
        named = {str(path[1]) if path[1:] else EACH for path in paths if path[0] in STEP_ROOTS}
        return self._graph.steps if EACH in named else self._graph.steps.keys() & named

    def _context(self, step: Step, at: int, paths: Iterable[Path]) -> CheckContext:
        """Gives the data at some paths as it was at a position, without the outputs that no longer stand."""
        state, origins, entry = self._state, self._origins, self._history.entry
        then, previous = state.copy(), state.answers.copy()
        then.subject_at = origins.subject_before(at)
        for step_id in self._named(paths):
            index = self._graph.order[step_id]
            previous[index] = origins.answer_before(step_id, at)
            then.phases[index] = state.phases[index] if state.answers[index] <= at else PENDING
        if step.counts_votes and step.index is None and entry(at)["kind"] == "voted":
            then.answers[self._graph.order[step.id]], then.phases[self._graph.order[step.id]] = at, STANDS
        if step.index is None:
            scope = RunScope(self._graph, then, entry, step.id, previous)
        else:
            item_at = cast(Gathered, entry(origins.standing(step.id)))["opened"] + 1 + step.index
            scope = RunScope(self._graph, then, entry, None, previous, item_at=item_at, this_at=at)
        return CheckContext(scope, lambda *_: (), RULES_BY_NUMBER[self._rules_at(at)])

    def _rules_at(self, at: int) -> int:
        if self._history.entry(0).get("rules", 1) == self._state.rules:
            return self._state.rules
        return next(filter(None, (self._history.entry(seq).get("rules") for seq in range(at, -1, -1))), 1)

    def _held(
        self, rule: BaseCheck, step: Step, context: CheckContext, at: int
    ) -> Iterator[tuple[Path, Against]]:
        """Yields the paths within an output that a check held to something, each with what that was."""

        def is_own(path: Path) -> bool:
            return path[0] == "this" or path[:2] == ("steps", step.id)

        for own, others in rule.comparisons(context, is_own):
            against = set[Against]()
            if isinstance(rule, VerdictCheck):
                # An agent that judges its own answer only gives its word again.
                against = {_verdict_of(rule)} if rule.target != step.target else against
            elif own and not any(map(is_own, others)):
                parts, itself = self._origins.parts(others, at, step), self._origins.standing(step.id)
                origins = {part.origin for part in parts}
                # Any one of the others may be what it agreed with, so the weakest of them counts.
                if origins.isdisjoint(UNCONFIRMED) and all(part.seq != itself for part in parts):
                    against = {"input" if each == "input" else "source" for each in origins}
            yield from ((path[1 if path[0] == "this" else 2 :], to) for path in own for to in against)

    def _is_absent(self, rule: BaseCheck) -> bool:
        return is_absent(rule, cast(Started, self._history.entry(0)).get("absent", ()))


def is_unconfirmed(described: OutputAssurance | ValueAssurance) -> bool:
    """Tells whether some of an output or a value is only somebody's word."""
    origin = described.get("origin", ["ai"])
    return "skipped" not in described and not described["against"] and not UNCONFIRMED.isdisjoint(origin)


def _verdict_of(rule: BaseCheck) -> Against:
    return "tool" if cast(VerdictCheck, rule).callee_kind == "tool" else "judge"


def _in_order(against: set[Against]) -> list[Against]:
    return [each for each in _AGAINST if each in against]


def _origins_of(parts: Iterable[Part]) -> list[Origin]:
    origins = {part.origin for part in parts if not part.is_incidental}
    return [each for each in _ORIGINS if each in origins]


def _overlap(one: Path, other: Path) -> bool:
    return all(left == right or EACH in (left, right) for left, right in zip(one, other, strict=False))
