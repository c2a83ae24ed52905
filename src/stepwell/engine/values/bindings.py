"""Bindings: the places in a template that take their value from the run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal

from stepwell.cel.evaluation import Frame
from stepwell.cel.syntax import ExpressionError
from stepwell.core.errors import Path, Refusal, format_path
from stepwell.core.jsondata import Json, JsonObject, require_storable
from stepwell.core.messages import Message, message_of
from stepwell.core.text import shorten
from stepwell.engine.values.expressions import CEL
from stepwell.engine.values.paths import EACH, Scope, values_at
from stepwell.engine.values.placeholders import as_text, pieces_of

Form = Literal["list", "graph"]
LITERAL = "$literal"
ABSENT = object()
"""What a binding gives when it finds nothing."""
_LONGEST_LINE = 200


class BindingError(ExpressionError):
    """A computed binding has no value. Its message has the binding's place, and the cause."""


@dataclass(frozen=True)
class Binding(ABC):
    at: Path = field(default=(), compare=False, kw_only=True)
    """Where its path or its text is written, within the template."""

    @abstractmethod
    def value(self, frame: Frame) -> Json:
        """Gives its value in the frame's scope, or ABSENT. May raise ExpressionError."""

    @abstractmethod
    def reads(self) -> tuple[Path, ...]:
        """Lists the paths that it names."""

    def shows(self) -> tuple[Path, ...]:
        """Lists the paths whose values are all there to see in its own value."""
        return ()


@dataclass(frozen=True)
class PathBinding(Binding):
    path: Path
    take_all: bool = False

    def value(self, frame: Frame) -> Json:
        values = (value for _, value in values_at(self.path, frame.scope))
        return list(values) if self.take_all else next(values, ABSENT)

    def reads(self) -> tuple[Path, ...]:
        return (self.path,)

    def shows(self) -> tuple[Path, ...]:
        return self.reads() if self.take_all or EACH not in self.path else ()


@dataclass(frozen=True)
class Computed(Binding):
    """A binding that is written as `{key: text}`, and whose value comes from expressions."""

    key: ClassVar[str]
    text: str

    @abstractmethod
    def expressions(self) -> list[str]:
        """Lists its CEL sources. Raises ExpressionError if they cannot be told apart."""

    def reads(self) -> tuple[Path, ...]:
        try:
            return tuple(path for source in self.expressions() for path in CEL.reads(source))
        except ExpressionError:
            return ()


class ExprBinding(Computed):
    key = "$expr"

    def expressions(self) -> list[str]:
        return [self.text]

    def value(self, frame: Frame) -> Json:
        return _evaluate(self.text, frame)


class TextBinding(Computed):
    key = "$text"

    @cached_property
    def _pieces(self) -> list[str]:
        return pieces_of(self.text)

    def expressions(self) -> list[str]:
        return self._pieces[1::2]

    def elided(self) -> str:
        """Gives the text with "…" in place of each placeholder."""
        try:
            return "…".join(self._pieces[::2])
        except ExpressionError:
            return self.text

    def value(self, frame: Frame) -> str:
        pieces = enumerate(self._pieces)
        return "".join(as_text(_evaluate(piece, frame)) if index % 2 else piece for index, piece in pieces)

    def as_line(self, scope: Scope) -> str:
        """Fills it in as one short line, which is empty if a placeholder has no value."""
        try:
            return shorten(" ".join(resolve(self, scope).split()), _LONGEST_LINE)
        except BindingError:
            return ""


COMPUTED: dict[str, type[Computed]] = {kind.key: kind for kind in (ExprBinding, TextBinding)}


def _evaluate(source: str, frame: Frame) -> Json:
    value = CEL.value(source, frame)
    try:
        require_storable(value, "the value")
    except Refusal as refusal:
        fault = Message("bindings.unstorable", "its value {fault}", fault=refusal.problems[0].message)
        raise ExpressionError(fault) from None
    return value


def as_binding(value: Json, form: Form, at: Path = ()) -> Binding | None:
    """Reads a binding in one form's spelling. A path in that of the other form is plain data."""
    if not isinstance(value, dict):
        return None
    if len(value) == 1 and (key := next(iter(value))) in COMPUTED:
        return COMPUTED[key](value[key], at=(*at, key)) if isinstance(value[key], str) else None
    if form == "list" and value.keys() in ({"from"}, {"all_from"}):
        [key] = value
        take_all = key == "all_from"
    elif form == "graph" and value.get("$kind") == "binding" and value.keys() <= {"$kind", "values", "take"}:
        key, take_all = "values", value.get("take") == "all"
    else:
        return None
    path = value.get(key)
    return PathBinding(tuple(path), take_all, at=(*at, key)) if isinstance(path, list) else None


def compile_template(written: Json, form: Form, at: Path = ()) -> Json:
    """Gives the same data, with `Binding` nodes in place of bindings, and literals unwrapped."""
    if isinstance(written, list):
        return [compile_template(item, form, (*at, index)) for index, item in enumerate(written)]
    if not isinstance(written, dict):
        return written
    if written.keys() == {LITERAL}:
        return written[LITERAL]
    return as_binding(written, form, at) or {
        key: compile_template(item, form, (*at, key)) for key, item in written.items()
    }


def compile_named(values: JsonObject | None, form: Form) -> JsonObject:
    """Compiles named values, which stay an object whatever their names are."""
    if values and values.keys() == {LITERAL} and isinstance(values[LITERAL], dict):
        return dict(values[LITERAL])
    return {name: compile_template(value, form, (name,)) for name, value in (values or {}).items()}


def bindings_in(template: Json) -> Iterator[Binding]:
    if isinstance(template, Binding):
        yield template
    elif isinstance(template, dict | list | tuple):
        for item in template.values() if isinstance(template, dict) else template:
            yield from bindings_in(item)


def paths_in(template: Json) -> Iterator[Path]:
    """Yields the paths that a template's bindings name."""
    return (path for binding in bindings_in(template) for path in binding.reads())


Adapt = Callable[[Binding, Json], Json]
"""Gives what takes the place of a binding, given its value."""


def resolve(template: Json, scope: Scope, adapt: Adapt = lambda binding, value: value) -> Json:
    """Fills a template. A binding that finds nothing is left out of its object or list, or gives None.

    Its expressions share one limit of steps. Raises BindingError.
    """
    return None if (value := _fill(template, Frame(scope), adapt)) is ABSENT else value


def _fill(template: Json, frame: Frame, adapt: Adapt) -> Json:
    if isinstance(template, Binding):
        try:
            return adapt(template, template.value(frame))
        except ExpressionError as error:
            fault = Message(
                "bindings.failed",
                "{place} cannot be evaluated: {cause}",
                place=format_path(template.at),
                cause=message_of(error),
            )
            raise BindingError(fault) from None
    if isinstance(template, dict):
        filled = ((key, _fill(item, frame, adapt)) for key, item in template.items())
        return {key: value for key, value in filled if value is not ABSENT}
    if isinstance(template, list | tuple):
        return [value for item in template if (value := _fill(item, frame, adapt)) is not ABSENT]
    return template
