"""A record's fields as the controls of a form, and back. The operation that gets the values judges them."""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from stepwell.core.errors import Path, Problem, Refusal, invalid, spell_path
from stepwell.core.jsondata import Json, JsonObject, loads
from stepwell.core.messages import Message, message_of
from stepwell.web import entries
from stepwell.web.reader import Reader
from stepwell.web.visit import Visit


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
        return spell_path(self.path)

    @property
    def digest(self) -> str:
        """Tells whether it was changed, without the form carrying each value twice."""
        return hashlib.sha256((self.picked or self.text).encode(errors="replace")).hexdigest()[:16]


def holding(path: Path, field: JsonObject, value: Json, reader: Reader) -> Control:
    if field["type"] == "reference" and isinstance(value, dict):
        label = value.get("label")
        picked = str(value.get("record_id")) if label else ""
        return Control(path, field, " ".join(str(label or "").split()), picked)
    # Browsers send every kind of line end back as one.
    return Control(path, field, re.sub(r"\r\n?", "\n", _spelled(field["type"], value, reader)))


def typed(visit: Visit, path: Path, field: JsonObject) -> Control:
    name = spell_path(path)
    text = visit.form.text(name)
    record_id, _, label = visit.form.text(f"picked.{name}").partition(" ")
    return Control(path, field, text, record_id if text == label else "")


def values_of(controls: Iterable[Control], reader: Reader) -> JsonObject:
    """By field name. A blank control is null."""
    values, problems = {}, []
    for control in controls:
        try:
            values[control.field["name"]] = _parsed(control, reader) if control.text.strip() else None
        except entries.Unreadable as fault:
            problems.append(Problem(control.path, message_of(fault)))
    if problems:
        raise invalid("the form", problems)
    return values


def labelled(visit: Visit, field: JsonObject, value: Json) -> Json:
    """A filter names a record by its id, and people know it by its label."""
    if field["type"] != "reference":
        return value
    record_id = value.get("record_id") if isinstance(value, dict) else value
    with suppress(Refusal):
        return {"record_id": record_id, "label": visit.call("get_record", record_id=record_id)["label"]}
    return record_id


def _spelled(kind: str, value: Json, reader: Reader) -> str:
    if value is None:
        return ""
    with suppress(ValueError, ArithmeticError):
        if kind == "decimal":
            return entries.spell_number(value, reader)
        if kind == "datetime":
            return entries.spell_moment(str(value), reader)
    if isinstance(value, str) and kind != "json":
        return value
    return json.dumps(value, ensure_ascii=False, indent=2)


def _parsed(control: Control, reader: Reader) -> Json:
    text = control.text
    match control.field["type"]:
        case "integer":
            if (number := entries.parse_number(text, reader)) != int(number):
                raise entries.Unreadable(Message("web.not_whole", "Write a whole number."))
            return int(number)
        case "decimal":
            return f"{entries.parse_number(text, reader):f}"
        case "boolean":
            return text == "true"
        case "date":
            return entries.parse_date(text)
        case "datetime":
            return entries.parse_moment(text, reader)
        case "json":
            try:
                return loads(text, "the JSON")
            except Refusal as refusal:
                raise entries.Unreadable(refusal.problems[0].message) from None
        case "long_text" | "choice":
            return text
    return control.picked or text.strip()
