"""Bindings: the places in a template that take their value from the run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.values.paths import Scope, values_at

Form = Literal["list", "graph"]
LITERAL = "$literal"


@dataclass(frozen=True)
class Binding:
    path: Path
    take_all: bool = False
    at: Path = field(default=(), compare=False)
    """Where its path is written, within the template."""


def as_binding(value: Json, form: Form, at: Path = ()) -> Binding | None:
    """Reads a binding in one form's spelling. That of the other form is plain data."""
    if not isinstance(value, dict):
        return None
    if form == "list" and value.keys() in ({"from"}, {"all_from"}):
        [key] = value
        take_all = key == "all_from"
    elif form == "graph" and value.get("$kind") == "binding" and value.keys() <= {"$kind", "values", "take"}:
        key, take_all = "values", value.get("take") == "all"
    else:
        return None
    return Binding(tuple(value[key]), take_all, (*at, key)) if isinstance(value.get(key), list) else None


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


def resolve(template: Json, scope: Scope) -> Json:
    """Fills a template. A binding with no value is left out of its object or list, or gives None."""
    if isinstance(template, Binding):
        values = [value for _, value in values_at(template.path, scope)]
        return values if template.take_all else next(iter(values), None)
    if isinstance(template, dict):
        resolved = ((key, item, resolve(item, scope)) for key, item in template.items())
        return {key: value for key, item, value in resolved if value is not None or item is None}
    if isinstance(template, list | tuple):
        pairs = ((item, resolve(item, scope)) for item in template)
        return [value for item, value in pairs if value is not None or item is None]
    return template
