"""A check step: it applies rules to another step's output. As a gate it does so as that is submitted."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from stepwell.core.errors import Path, Problem
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Shape
from stepwell.engine.checks.base import CheckContext
from stepwell.engine.checks.kinds import Check
from stepwell.engine.lint.draft import Doubt, Draft
from stepwell.engine.lint.references import Moment, condition_faults, output_faults, path_faults
from stepwell.engine.machine.step import Judges, Step
from stepwell.engine.steps.base import CompiledStep, WrittenGraphStep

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
            for key, source in rule.expressions():
                yield from condition_faults(draft, source, moment, (*rules_at, index, key))
            for within, path in rule.paths():
                yield from path_faults(draft, path, moment, (*rules_at, index, *within))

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
        return iter(())


class CheckConfig(Shape):
    subject: Id
    """The step whose output is `this`."""
    rules: list[Check] = Field(min_length=1, max_length=MAX_CHECKS)


class CheckStep(WrittenGraphStep):
    kind: Literal["check"]
    config: CheckConfig

    def compile(self) -> Checks:
        return Checks(**self.common(), subject=self.config.subject, rules=tuple(self.config.rules))
