"""An end: it completes the run with an outcome."""

from dataclasses import dataclass
from typing import Literal

from stepwell.core.shapes import Shape
from stepwell.engine.checks.base import CheckContext
from stepwell.engine.machine.step import Ends
from stepwell.engine.steps.base import CompiledStep, Title, WrittenGraphStep


@dataclass(frozen=True, kw_only=True)
class End(CompiledStep):
    kind = "end"
    is_publishable = True
    ends_run = True

    outcome: str

    @property
    def label(self) -> str:
        return self.outcome

    def arrive(self, context: CheckContext, at: str) -> Ends:
        return Ends(self.outcome)


class EndConfig(Shape):
    outcome: Title
    """The run's outcome label."""


class EndStep(WrittenGraphStep):
    kind: Literal["end"]
    config: EndConfig

    def compile(self) -> End:
        return End(**self.common(), outcome=self.config.outcome)
