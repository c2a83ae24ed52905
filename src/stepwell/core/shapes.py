"""Our own formats, as strict Pydantic models whose faults read as advice."""

from collections.abc import Iterator
from functools import cache
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from stepwell.core import clock, limits
from stepwell.core.errors import Path, Problem, invalid
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.messages import InvalidValue, Message
from stepwell.core.shape_errors import describe, unknown_key
from stepwell.core.text import hint


class Shape(BaseModel):
    """A model that refuses unknown keys and converts nothing. A field's docstring is its description."""

    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    def as_json(self) -> JsonObject:
        """Returns the keys that were given, as JSON."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


S = TypeVar("S", bound=Shape)


def _duration(text: str) -> str:
    clock.parse_duration(text)
    return text


def _trimmed(name: str) -> str:
    if not name.strip():
        raise InvalidValue("shape.blank_name", "must have more than spaces")
    return name.strip()


Id = Annotated[str, Field(min_length=1, max_length=200)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
DisplayName = Annotated[Name, AfterValidator(_trimmed)]
Key = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,62}$")]
Limit = Annotated[int, Field(ge=1, le=limits.PAGE, description="How many to return at most.")]
Duration = Annotated[str, AfterValidator(_duration)]


def parse(shape: type[S], data: Json, what: str) -> S:
    """Validates data, or raises one VALIDATION_ERROR with every fault."""
    parsed, problems = try_parse(shape, data)
    if parsed is None:
        raise invalid(what, problems)
    return parsed


def try_parse(shape: type[S], data: Json) -> tuple[S | None, list[Problem]]:
    # Pydantic keeps every fault, at hundreds of bytes for each few that were sent.
    if _parts((shape,), data) > limits.PARTS:
        advice = Message(
            "shape.too_many_parts",
            "It has more than the limit of {limit:,} keys and list items. Send less at a time.",
            limit=limits.PARTS,
        )
        return None, [Problem((), advice)]
    try:
        return shape.model_validate(data), []
    except ValidationError as error:
        details = error.errors(include_url=False)
    # Hints are costly, and only the first problems are ever shown.
    problems = (_problem(shape, each, index < limits.LISTED_PROBLEMS) for index, each in enumerate(details))
    return None, list(dict.fromkeys(problems))


def alternatives(annotation: Any) -> Iterator[Any]:
    """Yields the types that an annotation admits, without `Annotated` and unions."""
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from alternatives(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for member in get_args(annotation):
            yield from alternatives(member)
    elif annotation is not type(None):
        yield annotation


def _parts(annotations: tuple[Any, ...], data: Json) -> int:
    """Counts the keys and items that a shape has a say in. What is within free JSON is not counted."""
    if not (isinstance(data, (list, dict)) and (within := _within(annotations))):
        return 0
    if len(data) > limits.PARTS:
        return len(data)
    count, others = len(data), within.get(None, ())
    for key, item in data.items() if isinstance(data, dict) else enumerate(data):
        if count <= limits.PARTS:
            count += _parts(within.get(key, others), item)
    return count


@cache
def _within(annotations: tuple[Any, ...]) -> dict[str | int | None, tuple[Any, ...]]:
    """Maps each key to the annotations under it, and None to those of any item."""
    within: dict[str | int | None, tuple[Any, ...]] = {}
    for option in (each for annotation in annotations for each in alternatives(annotation)):
        inner: dict[Any, Any] = _fields(option)
        if get_origin(option) in (list, dict):
            inner = {} if get_args(option)[-1] is Any else {None: get_args(option)[-1]}
        elif isinstance(option, type) and issubclass(option, Shape):
            inner[None] = Any
        for key, annotation in inner.items():
            within[key] = (*within.get(key, ()), *alternatives(annotation))
    return within


def _problem(shape: type[Shape], error: ErrorDetails, with_hint: bool) -> Problem:
    path, siblings = _locate(shape, error["loc"])
    if error["type"] == "extra_forbidden":
        return Problem(path, unknown_key(hint(str(path[-1]), siblings) if with_hint else ""))
    return Problem(path, describe(error))


def _locate(shape: type[Shape], location: Path) -> tuple[Path, list[str]]:
    """Returns an error's path without Pydantic's union labels, and the keys valid beside its last part."""
    path: list[str | int] = []
    siblings: list[str] = []
    options: list[Any] = [shape]
    for part in location:
        if len(options) > 1:
            options = [next((each for each in options if _is_labelled(each, part)), Any)]
            continue
        path.append(part)
        fields = _fields(options[0])
        siblings = list(fields)
        inner = fields.get(str(part), Any) if fields else (get_args(options[0]) or (Any,))[-1]
        options = list(alternatives(inner)) or [Any]
    return tuple(path), siblings


def _fields(annotation: Any) -> dict[str, Any]:
    fields = getattr(annotation, "model_fields", {})
    return {field.alias or name: field.annotation for name, field in fields.items()}


def _is_labelled(option: Any, label: str | int) -> bool:
    """Tells whether `label` names a union's member, by its tag or by its type's name."""
    tags = [tag for annotation in _fields(option).values() for tag in get_args(annotation)]
    return label in tags or str(label).split("[")[0] == getattr(option, "__name__", None)
