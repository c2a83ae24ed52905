"""A form drawn from a JSON Schema, and read back into a value. The operation that gets the value judges it.

Both ways pass through *entries*: a tree shaped like the value, whose leaves are the texts in the controls.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from stepwell.core.errors import Path, Problem, invalid
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.messages import message_of
from stepwell.engine.document.format import FORMAT
from stepwell.web import inputs
from stepwell.web.forms import Form
from stepwell.web.locale import Locale
from stepwell.web.outline import Outline, label_of, option_key, outline
from stepwell.web.request import PageRequest

_MOST_BLANK_ROWS = 5


@dataclass
class Field:
    name: str
    label: str
    shape: Outline
    needed: bool
    """Whether the browser may insist on it, which it may not inside something that can be left out."""
    entry: Any = ""
    parts: list["Field"] = field(default_factory=list)
    new_row: "Field | None" = None
    proposed: bool = False
    misfit: Json = None
    """What an AI proposed, if the control cannot show it."""


def draw_form(
    request: PageRequest,
    name: str,
    schema: JsonObject | None,
    value: Json = None,
    proposal: JsonObject | None = None,
    *,
    format: int,
) -> Field:
    """Builds a form's fields from what was just sent, or else `value`, or else the defaults.

    The fields that hold what an AI's `proposal` has for them are marked. `format` is the workflow's.
    """
    shape, locale = _whole(schema, format), request.form_locale
    if refusal := request.form.refusal:
        refusal.problems = tuple(_placed(each, name) for each in refusal.problems)
    typed = _entries(request.form, shape, name) if "_locale" in request.form else None
    held = _formatted(shape, value, locale, value is None) if typed is None else typed
    whole = _field(shape, name, "", held, True, locale)
    for key, part in zip(shape.members, whole.parts, strict=True):
        if proposal and key in proposal:
            is_held = part.entry == _formatted(part.shape, proposal[key], locale, False)
            if not inputs.can_show(part.shape, proposal[key], locale):
                part.misfit = proposal[key]
            part.proposed = is_held and (
                part.misfit is None or (bool(part.parts) and not _is_blank(part.entry))
            )
    return whole


def read_form(
    request: PageRequest, name: str, schema: JsonObject | None, *, waived: bool = False
) -> JsonObject:
    """Parses a submitted form. When it is `waived`, blank fields and half-filled rows are left out."""
    shape, problems = _whole(schema), list[Problem]()
    sent = _entries(request.form, shape, name)
    if waived:
        sent = _with_whole_rows(shape, sent)
    value: JsonObject = _parsed(shape, sent, (name,), request.form_locale, problems)
    if problems:
        raise invalid("the form", problems)
    return {key: each for key, each in value.items() if not (waived and _is_blank(sent[key]))}


def _whole(schema: JsonObject | None, format: int = FORMAT) -> Outline:
    shape = outline(schema, format)
    return shape if shape.kind == "object" else Outline("object", required=True)


def _escaped(key: str) -> str:
    """Escapes the characters of a key that would make two fields' names alike."""
    return re.sub(r"[.\[\]%#\r\n]", lambda found: f"%{ord(found[0]):02x}", key)


def _member_name(name: str, key: str) -> str:
    return f"{name}.{_escaped(key)}"


def _placed(problem: Problem, name: str) -> Problem:
    """Gives a problem the path of its field. A check of the whole form is told in its author's words."""
    if problem.path == (name,) and problem.says:
        return Problem.at((), "web.check_fails", "This check fails: {check}", check=problem.says)
    if problem.path[:1] != (name,):
        return problem
    return replace(problem, path=tuple(_escaped(at) if isinstance(at, str) else at for at in problem.path))


def _is_blank(entry: Any) -> bool:
    if isinstance(entry, str):
        return not entry.strip()
    return all(map(_is_blank, entry.values() if isinstance(entry, dict) else entry))


def _entries(form: Form, shape: Outline, name: str) -> Any:
    """Collects what was sent, without blank rows, so that a row has one index in the value and the form."""
    if shape.kind == "object":
        return {key: _entries(form, each, _member_name(name, key)) for key, each in shape.members.items()}
    if shape.kind == "list" and shape.item:
        names = dict.fromkeys(row for row in form.texts(f"{name}[]") if row.startswith(f"{name}["))
        rows = (_entries(form, shape.item, row) for row in names)
        return [row for row in rows if not _is_blank(row)]
    return form.texts(name) if shape.kind == "choices" else form.text(name)


def _formatted(shape: Outline, value: Json, locale: Locale, defaults: bool = True) -> Any:
    """Formats a value for its controls. Defaults fill only a new form: an emptied field stays empty."""
    if value is None and defaults:
        value = shape.default
    if shape.kind == "object":
        given = value if isinstance(value, dict) else {}
        fresh = defaults and not given
        return {key: _formatted(each, given.get(key), locale, fresh) for key, each in shape.members.items()}
    if shape.item is None:
        return inputs.format_value(shape, value, locale)
    items = value if isinstance(value, list) else []
    if shape.kind == "choices":
        return [option_key(each) for each in items]
    return [_formatted(shape.item, each, locale, False) for each in items]


def _parsed(shape: Outline, entry: Any, path: Path, locale: Locale, problems: list[Problem]) -> Json:
    if shape.kind == "object":
        return {
            key: _parsed(each, entry[key], (*path, key), locale, problems)
            for key, each in shape.members.items()
            if not _is_untouched(each, entry[key], locale) or _has_blank_value(each)
        }
    if shape.item:
        return [_parsed(shape.item, row, (*path, at), locale, problems) for at, row in enumerate(entry)]
    if _is_blank(entry):
        return False if shape.kind == "boolean" else None
    try:
        return inputs.parse(shape, entry, locale)
    except inputs.InvalidInput as fault:
        problems.append(Problem(path, message_of(fault)))
        return None


def _is_untouched(shape: Outline, entry: Any, locale: Locale) -> bool:
    """Tells whether a field is blank, or a group that has only its defaults, which are not enough for it."""
    if _is_blank(entry):
        return True
    return not shape.required and _is_half_filled(shape, entry) and entry == _formatted(shape, None, locale)


def _is_half_filled(shape: Outline, entry: Any) -> bool:
    """Tells whether a group lacks a required field."""
    for key, each in shape.members.items():
        if _is_blank(entry[key]) and not each.required:
            continue
        if (_is_blank(entry[key]) and not _has_blank_value(each)) or _is_half_filled(each, entry[key]):
            return True
    return False


def _with_whole_rows(shape: Outline, entry: Any) -> Any:
    if shape.kind == "object":
        return {key: _with_whole_rows(each, entry[key]) for key, each in shape.members.items()}
    if shape.item:
        return [_with_whole_rows(shape.item, row) for row in entry if not _is_half_filled(shape.item, row)]
    return entry


def _has_blank_value(shape: Outline) -> bool:
    can_be_empty = shape.nullable or shape.kind in ("object", "list", "choices")
    return shape.kind == "boolean" or (shape.required and can_be_empty)


def _field(shape: Outline, name: str, label: str, entry: Any, needed: bool, locale: Locale) -> Field:
    needed = needed and shape.required and not shape.nullable
    drawn = Field(name, shape.title or label, shape, needed, entry)
    for key, each in shape.members.items():
        drawn.parts.append(_field(each, _member_name(name, key), label_of(key), entry[key], needed, locale))
    if shape.kind == "list" and shape.item:
        blank = _formatted(shape.item, None, locale)
        fewest = min(max(shape.fewest, 1), _MOST_BLANK_ROWS) if needed else 0
        # Nothing is filled into a row that was not asked for, or it could not be left blank.
        rows = [*entry, *[_formatted(shape.item, None, locale, False)] * (fewest - len(entry))]
        drawn.parts = [
            _field(shape.item, f"{name}[{at}]", drawn.label, row, False, locale)
            for at, row in enumerate(rows)
        ]
        drawn.new_row = _field(shape.item, f"{name}[#]", drawn.label, blank, False, locale)
    return drawn
