"""A check step: it applies rules to another step's output. As a gate it does so as that is submitted."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from stepwell.core.errors import Path, Problem
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Shape
from stepwell.engine.checks.base import BaseCheck, CheckContext, EachCheck
from stepwell.engine.checks.kinds import Check
from stepwell.engine.checks.verdicts import Tested, VerdictCheck
from stepwell.engine.lint.draft import Doubt, Draft
from stepwell.engine.lint.references import (
    Moment,
    condition_faults,
    output_faults,
    path_faults,
    spelling_faults,
    template_faults,
    with_each,
)
from stepwell.engine.machine.step import Judges, Step
from stepwell.engine.steps.base import CompiledStep, WrittenGraphStep
from stepwell.engine.steps.tool import tool_faults

MAX_CHECKS = 100


@dataclass(frozen=True, kw_only=True)
class Checks(CompiledStep):
    kind = "check"
    own_edges = frozenset({"failed"})

    subject: str

    def arrive(self, context: CheckContext, at: str) -> Judges:
        # A lookup is written into the history, so wording the problems again must not repeat it.
        looked_up: dict[tuple[str, ...], Collection[str]] = {}

        def look_up(catalog: str, ids: list[str]) -> Collection[str]:
            looked_up[catalog, *ids] = context.exists(catalog, ids)
            return looked_up[catalog, *ids]

        def worded_for(target: Step) -> list[Problem]:
            return self._problems(
                replace(context, exists=lambda of, ids: looked_up[of, *ids], shows=target.may_quote)
            )

        return Judges(self._problems(replace(context, exists=look_up)), worded_for)

    def _problems(self, context: CheckContext) -> list[Problem]:
        rules = self.rules if "this" in context.scope else ()
        return [problem for rule in rules for problem in rule.problems(context)]

    def relies_on(self) -> Iterator[Path]:
        yield ("steps", self.subject)
        yield from self.reads()

    def faults(self, draft: Draft, at: Path) -> Iterator[Problem]:
        moment, rules_at = Moment.of(draft, self), (*at, "checks")
        if draft.form == "graph":
            rules_at = (*at, "config", "rules")
            yield from self._subject_faults(draft, moment, (*at, "config", "subject"))
        for index, rule in enumerate(self.rules):
            yield from self._rule_faults(draft, rule, moment, (*rules_at, index))

    def _rule_faults(self, draft: Draft, rule: BaseCheck, moment: Moment, at: Path) -> Iterator[Problem]:
        if faults := [
            fault for key, path in rule.paths() for fault in path_faults(draft, path, moment, (*at, *key))
        ]:
            yield from faults
            return
        if isinstance(rule, EachCheck) and rule.each is not None:
            moment = with_each(draft, moment, tuple(rule.each))
        for key, template in rule.templates.items():
            written = rule.as_json().get(key, {})
            yield from spelling_faults(draft, written, (*at, key))
            yield from template_faults(draft, template, moment, (*at, key))
        if isinstance(rule, VerdictCheck):
            yield from self._callee_faults(draft, rule, at)
        if isinstance(rule, Tested):
            tool = draft.tool(rule.tool_id)
            moment = replace(moment, own_roots={"result": tool and tool.output_schema})
        for key, source in rule.expressions():
            yield from condition_faults(draft, source, moment, (*at, key))

    def _callee_faults(self, draft: Draft, rule: VerdictCheck, at: Path) -> Iterator[Problem]:
        subject = draft.steps.get(self.subject)
        if subject and not draft.is_stand_in(subject):
            if "verdict" not in subject.events or (
                draft.edges_are_whole and self.id not in draft.graph.gate_ids
            ):
                yield Problem.at(
                    (*at, "kind"),
                    "lint.verdict_not_gate",
                    "a judged or tested check must be a gate on a step that an AI or an agent answers: "
                    'reached only by "always" from that step, and with no "failed" edge',
                )
            elif any(path[:2] in (("answered",), ("answered", subject.id)) for path in rule.reads()):
                yield Problem.at(
                    at,
                    "lint.own_answer",
                    'a judge or a tool is asked before the output stands, so it cannot read "answered" '
                    "of this step",
                )
            elif subject.target == rule.target:
                fault = Message("lint.own_judge", "this agent would judge its own answer. Name another one")
                yield Doubt((*at, "agent"), fault)
        if rule.optional:
            return
        if rule.callee_kind == "agent":
            yield from draft.target_faults("agent", rule.target, (*at, "agent"))
        else:
            given = rule.templates["input"]
            yield from tool_faults(draft, rule.target, given, (*at, "tool_id"), (*at, "input"))
            if (tool := draft.tool(rule.target)) and not tool.for_checks:
                yield Problem.at(
                    (*at, "tool_id"),
                    "lint.not_for_checks",
                    "a check calls its tool at every submit, so it takes only one that an administrator "
                    "has saved with for_checks: true",
                )

    def _subject_faults(self, draft: Draft, moment: Moment, at: Path) -> Iterator[Problem]:
        if faults := list(output_faults(draft, self.subject, moment, at)):
            yield from faults
        elif draft.edges_are_whole and not draft.order.awaits(self.id, self.subject):
            # With no edge at all it runs at the start, so it can never fail.
            finding = Doubt if draft.graph.forward_in[self.id] else Problem
            fault = Message(
                "lint.early_check",
                'this check can run before "{id}" has an output, and then passes. Add an "always" edge '
                'from "{id}"',
                id=self.subject,
            )
            yield finding(at, fault)

    def private_parts(self, is_public: Callable[[str], bool]) -> Iterator[Message]:
        for rule in self.rules:
            if isinstance(rule, VerdictCheck):
                yield Message(
                    "workflows.private_check",
                    'the {kind} check "{says}"',
                    kind=rule.as_json()["kind"],
                    says=rule.says,
                )


class CheckConfig(Shape):
    subject: Id
    """The step whose output is `this`."""
    rules: list[Check] = Field(min_length=1, max_length=MAX_CHECKS)


class CheckStep(WrittenGraphStep):
    kind: Literal["check"]
    config: CheckConfig

    def compile(self) -> Checks:
        return Checks(
            **self.common(),
            subject=self.config.subject,
            rules=tuple(rule.in_form("graph") for rule in self.config.rules),
        )
