"""A step that nobody does: its output is the values that it names."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.checks.base import CheckContext
from stepwell.engine.lint.draft import Draft
from stepwell.engine.lint.references import Moment, values_faults
from stepwell.engine.machine.entries import Admitted
from stepwell.engine.machine.step import Computes
from stepwell.engine.steps.base import CompiledStep, WrittenGraphStep
from stepwell.engine.values.bindings import PathBinding, compile_named
from stepwell.engine.values.paths import EACH

Values: TypeAlias = Annotated[JsonObject, Field(min_length=1)]


@dataclass(frozen=True, kw_only=True)
class SetValues(CompiledStep):
    kind = "set"
    is_publishable = True
    has_output = True

    def arrive(self, context: CheckContext, at: str) -> Computes:
        return Computes(self.given)

    def origin(self, admitted: Admitted, within: Path) -> None:
        return None

    def passes_on(self, admitted: Admitted, within: Path) -> Json:
        template = self.given
        while within and isinstance(template, dict) and within[0] != EACH:
            template, within = template.get(within[0]), within[1:]
        if isinstance(template, PathBinding) and not template.take_all:
            return PathBinding((*template.path, *within))
        return template

    def declared_output(self, draft: Draft) -> JsonObject:
        return {"type": "object", "properties": {name: {} for name in self.given}}

    def faults(self, draft: Draft, at: Path) -> Iterator[Problem]:
        at = (*at, "set" if draft.form == "list" else "config")
        return values_faults(draft, self.given, Moment(self.id), at)


class SetStep(WrittenGraphStep):
    kind: Literal["set"]
    config: Values
    """{name: value}, with bindings at any depth: the step's output."""

    def compile(self) -> SetValues:
        return SetValues(**self.common(), given=compile_named(self.config, "graph"))
