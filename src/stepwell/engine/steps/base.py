"""What every kind of step is built from: the keys that all share, and the hooks beyond the machine's."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, ClassVar, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from typing_extensions import TypedDict

from stepwell.core import limits
from stepwell.core.clock import parse_duration
from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.messages import InvalidValue, Message
from stepwell.core.shapes import Duration, Shape, try_parse
from stepwell.engine.lint.draft import Draft, sound_schema
from stepwell.engine.machine.step import DEFAULT_MAX_ROUNDS, DEFAULT_MAX_TRIES, ForEach, Join, Step
from stepwell.engine.values.bindings import Form, TextBinding, compile_template, paths_in
from stepwell.engine.values.expressions import CEL
from stepwell.engine.values.validators import Text, refuse, refuse_as

MAX_ROUNDS = 1000
STEP_ID = re.compile(r"\w[\w.-]{0,99}")


def _step_id(text: str) -> str:
    if not STEP_ID.fullmatch(text):
        raise InvalidValue(
            "lint.step_id", 'an id is up to 100 letters, digits, "_", "-" and ".", with no ":" and no spaces'
        )
    return text


StepId: TypeAlias = Annotated[str, AfterValidator(_step_id)]
Title: TypeAlias = Annotated[Text, Field(max_length=200)]


class _PlainTitle(Shape):
    title: Title | None


class _TextTitle(Shape):
    text: Title = Field(alias="$text")


def _title(written: Json) -> Json:
    """Holds a title to the one of its two forms that was meant, so that it has the faults of that alone."""
    if isinstance(written, dict):
        refuse_as(_TextTitle, written)
    else:
        refuse(Problem((), each.message) for each in try_parse(_PlainTitle, {"title": written})[1])
    return written


WrittenTitle: TypeAlias = Annotated[Title | JsonObject | None, BeforeValidator(_title)]


@dataclass(frozen=True, kw_only=True)
class CompiledStep(Step):
    """A step with what the compiler, the linter and publishing ask of it."""

    takes_for_each: ClassVar[bool] = False
    is_publishable: ClassVar[bool] = False

    def faults(self, draft: Draft, at: Path) -> Iterator[Problem]:
        """Yields what the linter finds in the step, which is written at `at`."""
        return iter(())

    def schema_place(self, form: Form) -> Path:
        """Gives the place, within the written step, of the schema that becomes `submit`, if it has one."""
        return ("submit",) if form == "list" else ("config", "submit")

    def declared_output(self, draft: Draft) -> JsonObject | None:
        """Gives the schema against which paths into its output are linted, or None if any path may hold."""
        return sound_schema(self.submit)

    def private_parts(self, is_public: Callable[[str], bool]) -> Iterator[Message]:
        """Yields why it cannot be published. A kind overrides this if only some of its steps can be."""
        if not self.is_publishable:
            yield Message("workflows.private_kind", 'a step of the kind "{kind}"', kind=self.kind)

    def needs_format_3(self) -> bool:
        """Tells whether it has a key or a value that format 2 did not, so that a save says `format: 3`."""
        return False

    def templates(self) -> list[Json]:
        """Lists the parts of the step that can hold bindings."""
        return [self.given]

    def reads(self) -> Iterator[Path]:
        """Yields the paths that its bindings, its checks and its condition name."""
        yield from paths_in([self.templates(), self.for_each and self.for_each.items])
        yield from self.rule_paths
        yield from CEL.reads(self.condition) if self.condition else ()

    def relies_on(self) -> Iterator[Path]:
        """Yields the paths whose values it takes on trust, which the starter therefore may not make up."""
        return self.reads()


class Common(TypedDict):
    """The fields that a step of any kind is compiled with."""

    id: str
    title: str
    condition: str | None
    join: Join
    for_each: ForEach | None
    timeout: timedelta | None
    max_rounds: int
    max_tries: int


class WrittenStep(Shape):
    form: ClassVar[Form] = "list"

    id: StepId
    """Unique. Letters, digits and _."""
    title: WrittenTitle = None
    """A task's can be a $text."""
    if_: Text | None = Field(default=None, alias="if")
    """CEL. When false, the step is passed over and has no output."""
    timeout: Duration | None = None
    """How long it may stay open, such as PT4H."""
    max_rounds: int = Field(default=DEFAULT_MAX_ROUNDS, ge=1, le=MAX_ROUNDS)
    """How often loops may open it before the run fails."""
    max_tries: int = Field(default=DEFAULT_MAX_TRIES, ge=1, le=100)
    """How many outputs its judged and tested checks may refuse before the step is given up."""
    for_each: JsonObject | list[Json] | None = None
    """A binding that gives a list, of up to 1,000. The step is done once for each, with the roots "item" and
    "index". Its checks judge each, and its output is {items: [...], failed: [{index, reason}]}."""
    at_once: int = Field(default=10, ge=1, le=limits.ITEMS_AT_ONCE)
    """How many items are open at a time."""
    keep_going: bool = False
    """An item that is given up is null in `items`, and does not give up the step."""

    @model_validator(mode="after")
    def _with_for_each(self) -> Self:
        fault = Message("lint.needs_for_each", 'belongs only on a step with "for_each"')
        alone = self.model_fields_set & {"at_once", "keep_going"} if self.for_each is None else ()
        refuse(Problem((key,), fault) for key in sorted(alone))
        return self

    @model_validator(mode="after")
    def _plain_title(self) -> Self:
        if self.title_text and not self.is_task:
            refuse([Problem.at(("title",), "lint.text_title", "only a task's title can be a `$text`")])
        return self

    @property
    def is_task(self) -> bool:
        return False

    @property
    def title_text(self) -> TextBinding | None:
        key = TextBinding.key
        return TextBinding(self.title[key], at=(key,)) if isinstance(self.title, dict) else None

    def common(self) -> Common:
        return {
            "id": self.id,
            "title": text.elided() if (text := self.title_text) else str(self.title or self.id),
            "condition": self.if_,
            "join": "all",
            "for_each": None
            if self.for_each is None
            else ForEach(compile_template(self.for_each, self.form), self.at_once, self.keep_going),
            "timeout": optional_duration(self.timeout),
            "max_rounds": self.max_rounds,
            "max_tries": self.max_tries,
        }


class WrittenGraphStep(WrittenStep):
    form = "graph"

    join: Join = "all"
    """all: it waits for every branch that runs. any: it opens at the first. first: it also withdraws the
    steps that lead only to it."""

    def common(self) -> Common:
        return {**super().common(), "join": self.join}


def optional_duration(text: str | None) -> timedelta | None:
    return None if text is None else parse_duration(text)
