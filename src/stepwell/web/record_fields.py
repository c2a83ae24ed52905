"""A record's fields as the controls of a form, and back. The operation that gets the values judges them."""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from stepwell.core.errors import Path, Problem, Refusal, format_path, invalid
from stepwell.core.jsondata import Json, JsonObject, loads
from stepwell.core.messages import Message, message_of
from stepwell.web import inputs
from stepwell.web.locale import Locale
from stepwell.web.request import PageRequest


@dataclass(frozen=True)
class Control:
    path: Path
    """Where the operation reports problems with its value."""
    field: JsonObject
    """As describe_entity lists it."""
    text: str = ""
    picked: str = ""
    """For a reference: the id of the record that `text` is the label of."""

    @property
    def name(self) -> str:
        return format_path(self.path)

    @property
    def digest(self) -> str:
        """Tells whether it was changed, without the form carrying each value twice."""
        return hashlib.sha256((self.picked or self.text).encode(errors="replace")).hexdigest()[:16]


def holding(path: Path, field: JsonObject, value: Json, locale: Locale) -> Control:
    if field["type"] == "reference" and isinstance(value, dict):
        label = value.get("label")
        picked = str(value.get("record_id")) if label else ""
        return Control(path, field, " ".join(str(label or "").split()), picked)
    # Browsers send every kind of line end back as one.
    return Control(path, field, re.sub(r"\r\n?", "\n", _formatted(field["type"], value, locale)))


def typed(request: PageRequest, path: Path, field: JsonObject) -> Control:
    name = format_path(path)
    text = request.form.text(name)
    record_id, _, label = request.form.text(f"picked.{name}").partition(" ")
    return Control(path, field, text, record_id if text == label else "")


def values_of(controls: Iterable[Control], locale: Locale) -> JsonObject:
    """By field name. A blank control is null."""
    values, problems = {}, []
    for control in controls:
        try:
            values[control.field["name"]] = _parsed(control, locale) if control.text.strip() else None
        except inputs.InvalidInput as fault:
            problems.append(Problem(control.path, message_of(fault)))
    if problems:
        raise invalid("the form", problems)
    return values


def labelled(request: PageRequest, field: JsonObject, value: Json) -> Json:
    """A filter names a record by its id, and people know it by its label."""
    if field["type"] != "reference":
        return value
    record_id = value.get("record_id") if isinstance(value, dict) else value
    with suppress(Refusal):
        return {"record_id": record_id, "label": request.call("get_record", record_id=record_id)["label"]}
    return record_id


def _formatted(kind: str, value: Json, locale: Locale) -> str:
    if value is None:
        return ""
    with suppress(ValueError, ArithmeticError):
        if kind == "decimal":
            return inputs.format_number(value, locale)
        if kind == "datetime":
            return inputs.format_moment(str(value), locale)
    if isinstance(value, str) and kind != "json":
        return value
    return json.dumps(value, ensure_ascii=False, indent=2)


def _parsed(control: Control, locale: Locale) -> Json:
    text = control.text
    match control.field["type"]:
        case "integer":
            if (number := inputs.parse_number(text, locale)) != int(number):
                raise inputs.InvalidInput(Message("web.not_whole", "Write a whole number."))
            return int(number)
        case "decimal":
            return f"{inputs.parse_number(text, locale):f}"
        case "boolean":
            return text == "true"
        case "date":
            return inputs.parse_date(text)
        case "datetime":
            return inputs.parse_moment(text, locale)
        case "json":
            try:
                return loads(text, "the JSON")
            except Refusal as refusal:
                raise inputs.InvalidInput(refusal.problems[0].message) from None
        case "long_text" | "choice":
            return text
    return control.picked or text.strip()
