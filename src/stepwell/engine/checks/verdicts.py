"""The checks that someone other than whoever answered decides: a judge, or a tool that runs tests.

The engine calls nobody. Such a check gives the questions that an output raises, the host gets a verdict on
each into the history, and the check then reads those verdicts.
"""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from stepwell.cel.syntax import ExpressionError
from stepwell.core import limits
from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, canonical, dumps, exceeds, sha256
from stepwell.core.messages import Message, joined, message_of
from stepwell.core.shapes import Id
from stepwell.engine.checks.base import BaseCheck, CheckContext, Comparison, EachCheck, Fault, IsOwn
from stepwell.engine.values.bindings import BindingError, paths_in, resolve
from stepwell.engine.values.paths import values_at
from stepwell.engine.values.validators import Expression, Template

MOST_JUDGED = 100
_SHOWN_OF_RESULT = 20_000
_Passes = TypedDict("_Passes", {"pass": bool})


class Ruling(_Passes):
    """What a judge or a tool answered."""

    reason: NotRequired[str]
    result: NotRequired[Json]
    """What a tool gave."""


@dataclass(frozen=True)
class Question:
    """What a judge is shown, or a tool is given, about one output or one item of it."""

    check: "VerdictCheck"
    at: Path
    given: Json

    @cached_property
    def key(self) -> str:
        """Names the question in the history, which does not keep what was shown."""
        return sha256(canonical([self.check.target, self.check.says, self.given]))


class VerdictCheck(BaseCheck):
    callee_kind: ClassVar[Literal["agent", "tool"]]

    optional: bool = False
    """If the account has no such agent or tool when the run starts, the check is not applied."""

    @property
    @abstractmethod
    def target(self) -> str:
        """The id of the agent or tool that gives the verdict."""

    @abstractmethod
    def questions(self, context: CheckContext) -> list[Question]: ...

    @abstractmethod
    def objection(self, verdict: Ruling, context: CheckContext) -> Message | None:
        """Says why a verdict does not let the output pass. That goes whole to whoever answered."""

    def faults(self, context: CheckContext) -> Iterator[Fault]:
        try:
            if exceeds([each.given for each in self.questions(context)], limits.GIVEN_BYTES):
                yield (), Message("check.shows_too_much", "it would be shown more than the limit of 4 MiB")
        except BindingError as error:
            yield (), message_of(error)


class Judged(VerdictCheck, EachCheck):
    """An agent, who sees only `says` and `show`, finds that `says` is true."""

    callee_kind = "agent"

    kind: Literal["judged"]
    show: Template = Field(min_length=1)
    """{name: binding}: all that the judge sees."""
    agent: Id = "judge"

    @property
    def target(self) -> str:
        return self.agent

    def faults(self, context: CheckContext) -> Iterator[Fault]:
        if (count := sum(1 for _ in self.items(context))) > MOST_JUDGED:
            fault = Message(
                "check.too_many_judged", "it has {count:,} items, and a judge takes 100", count=count
            )
            yield (), fault
        else:
            yield from super().faults(context)

    def questions(self, context: CheckContext) -> list[Question]:
        show = self.templates["show"]
        return [Question(self, at, resolve(show, item.scope)) for at, item in self.items(context)]

    def comparisons(self, context: CheckContext, is_own: IsOwn) -> Iterator[Comparison]:
        named = [path for path in paths_in(self.templates) if is_own(self.rooted(path))]
        items = [item for _, item in self.items(context)]
        shown = (path for path in named if any(any(values_at(path, each.scope)) for each in items))
        yield list(map(self.rooted, shown)), []

    def objection(self, verdict: Ruling, context: CheckContext) -> Message | None:
        if verdict["pass"] is True:
            return None
        return Message("check.judge_says", "the judge says: {reason}", reason=verdict["reason"])


class Tested(VerdictCheck):
    """The server calls a tool, and `expr` holds with its output as `result`."""

    callee_kind = "tool"
    own_roots = ("result",)

    kind: Literal["tested"]
    tool_id: Id
    """A tool that is saved with for_checks: true."""
    input: Template = Field(default={})
    """The tool's input, with bindings at any depth."""
    expr: Expression

    @property
    def target(self) -> str:
        return self.tool_id

    def questions(self, context: CheckContext) -> list[Question]:
        return [Question(self, (), resolve(self.templates["input"], context.scope))]

    def comparisons(self, context: CheckContext, is_own: IsOwn) -> Iterator[Comparison]:
        with suppress(ExpressionError):
            # An expression that holds without the result owes nothing to the tool.
            if context.rules.cel.holds(self.expr, context.scope):
                return
        # Tests that are given nothing of the output check the work that it reports.
        yield list(filter(is_own, self.reads())) or [("this",)], []

    def objection(self, verdict: Ruling, context: CheckContext) -> Message | None:
        result, cause = verdict.get("result"), ""
        try:
            holds = "result" not in verdict or context.rules.cel.holds(
                self.expr, context.with_root("result", result).scope
            )
        except ExpressionError as error:
            holds, cause = False, message_of(error) if all(map(context.shows, self.reads())) else cause
        if holds and verdict["pass"] is True:
            return None
        return Message(
            "check.tool_gave",
            "`{expr}` does not hold. {tool} gave:{result}",
            expr=self.expr,
            tool=self.tool_id,
            result=joined("\n", [f"\n{_readable(result)}", cause]),
        )


def _readable(result: Json) -> str:
    """Writes a tool's output a key to a line, with text as it is, and only the end of what is long."""
    items = result.items() if isinstance(result, dict) else [("result", result)]
    texts = {key: value if isinstance(value, str) else dumps(value) for key, value in items}
    text = "\n".join(f"{key}: {texts[key]}" for key in texts)
    return text if len(text) <= _SHOWN_OF_RESULT else "..." + text[-_SHOWN_OF_RESULT:]
