"""A JSON Schema reduced to what a page needs: a kind of control, a title, and the parts below."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.engine.document.format import FORMAT
from stepwell.schemas import forms
from stepwell.schemas.attachments import ATTACHMENT
from stepwell.schemas.tree import Tree

_DEEPEST = 8
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum")
_FORMATS = {
    "date": "date",
    "date-time": "moment",
    "time": "time",
    "email": "email",
    "uri": "url",
    ATTACHMENT: "file",
}


@dataclass
class Outline:
    kind: str = "any"
    """object, list, choice, choices, boolean, integer, number, date, moment, time, email, url, file, line,
    text or markdown. What has no control of its own is `any`, or `data` if it is an object or a list."""
    title: str | None = None
    description: str | None = None
    default: Json = None
    required: bool = False
    nullable: bool = False
    is_secret: bool = False
    is_unsigned: bool = False
    members: dict[str, "Outline"] = field(default_factory=dict)
    item: "Outline | None" = None
    fewest: int = 0
    options: dict[str, tuple[Json, str | None]] = field(default_factory=dict)
    """Each value and its title, by `option_key`."""


def outline(schema: JsonObject | None, format: int = FORMAT) -> Outline:
    """Outlines a schema from a workflow of some `format`. Before 3, an attachment was plain text."""
    if not schema:
        return Outline(required=True)
    return _outline(Tree(schema), [schema], True, (), count(), format)


def option_key(value: Json) -> str:
    return value if isinstance(value, str) and re.fullmatch(r"[^\W\d][\w -]*", value) else f"={dumps(value)}"


def label_of(key: str) -> str:
    """Makes a label of a key: `cost_centre` gives "Cost centre". Any other kind of key stays as it is."""
    if not re.fullmatch(r"_?[a-z][a-z0-9]*(_[a-z0-9]+|[A-Z][a-z]+)*", key):
        return key
    words = re.sub(r"(?=[A-Z])|_", " ", key).lower().split()
    spelled = " ".join(word.upper() if word in ("id", "url") else word for word in words)
    return spelled[0].upper() + spelled[1:]


def _outline(
    tree: Tree, parts: list[Json], required: bool, above: tuple[int, ...], drawn: Iterator[int], format: int
) -> Outline:
    layers = forms.layers_of(tree, parts)
    found = Outline(
        kind=forms.type_of(tree, layers),
        title=forms.first_of(layers, "title"),
        description=forms.first_of(layers, "description"),
        default=forms.first_of(layers, "default"),
        required=required,
        is_unsigned=any(layer.get(bound, -1) >= 0 for layer in layers for bound in _LOWER_BOUNDS),
        is_secret=bool(forms.first_of(layers, "writeOnly")) or forms.first_of(layers, "format") == "password",
        nullable=any("null" in (each.get("type") or ()) for each in _with_branches(layers)),
    )
    holder = next((id(layer) for layer in layers if layer.get("properties") or layer.get("items")), 0)
    endless = next(drawn) > forms.MOST_FIELDS or len(above) >= _DEEPEST or holder in above
    if options := forms.options_of(tree, layers):
        titles = {
            option_key(each["const"]): each.get("title") for each in _with_branches(layers) if "const" in each
        }
        found.kind, found.nullable = "choice", found.nullable or None in options
        keyed = {option_key(each): each for each in options if each is not None}
        found.options = {
            key: (each, titles.get(key) if len(keyed) > 1 else None) for key, each in keyed.items()
        }
    elif found.kind == "string":
        found.kind = _kind_of_string(layers, format)
    elif found.kind == "array" and not endless and not forms.first_of(layers, "prefixItems"):
        item = _outline(tree, [layer.get("items") for layer in layers], True, (*above, holder), drawn, format)
        if item.kind == "boolean":
            item.kind, item.options = "choice", {option_key(each): (each, None) for each in (True, False)}
        found.kind = "choices" if item.kind == "choice" and len(item.options) > 2 else "list"
        found.item, found.options = item, item.options
        found.fewest = int(forms.first_of(layers, "minItems") or 0)
    elif found.kind in ("object", "any") and not endless:
        needed = [name for layer in layers for name in layer.get("required", ())]
        declared = forms.properties_of(layers)
        for name in dict.fromkeys([*declared, *needed]):
            inner = declared.get(name, [])
            if False not in inner:
                found.members[name] = _outline(tree, inner, name in needed, (*above, holder), drawn, format)
        found.kind = "object" if found.members else "data" if found.kind == "object" else "any"
    elif found.kind not in ("boolean", "integer", "number"):
        found.kind = "data" if found.kind in ("object", "array") else "any"
    return found


def _kind_of_string(layers: list[JsonObject], format: int) -> str:
    short = forms.first_of(layers, "pattern") or (forms.first_of(layers, "maxLength") or 999) <= 200
    plain = "markdown" if forms.is_markdown(layers) else "line" if short else "text"
    kind = _FORMATS.get(forms.first_of(layers, "format"), plain)
    return "text" if kind == "file" and format < 3 else kind


def _with_branches(layers: list[JsonObject]) -> list[JsonObject]:
    branches = [each for layer in layers for each in (*layer.get("anyOf", ()), *layer.get("oneOf", ()))]
    return [*layers, *(each for each in branches if isinstance(each, dict))]
