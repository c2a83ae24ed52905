"""A record's fields as the controls of a form, and back. The operation that gets the values judges them."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from stepwell.core.errors import Path, Problem, Refusal, format_path, invalid
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.messages import message_of
from stepwell.web import inputs
from stepwell.web.locale import Locale
from stepwell.web.request import PageRequest
from stepwell.web.widgets import Widget, as_text, widget_of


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
    def widget(self) -> Widget:
        return widget_of(self.field)

    @property
    def digest(self) -> str:
        """Tells whether it was changed, without the form carrying each value twice."""
        return hashlib.sha256((self.picked or self.text).encode(errors="replace")).hexdigest()[:16]

    def value(self, locale: Locale) -> Json:
        return (self.picked or self.widget.parse(self.text, locale)) if self.text.strip() else None


def filled(path: Path, field: JsonObject, value: Json, locale: Locale) -> Control:
    """Makes a control that holds a saved value."""
    if value is None:
        return Control(path, field)
    widget, text = widget_of(field), as_text(value)
    with suppress(ValueError, ArithmeticError):
        text = widget.format(value, locale)
    # Browsers send every kind of line end back as one.
    return Control(path, field, re.sub(r"\r\n?", "\n", text), widget.picked(value))


def typed(request: PageRequest, path: Path, field: JsonObject) -> Control:
    """Makes a control that holds what the form sent."""
    name = format_path(path)
    text = request.form.text(name)
    record_id, _, label = request.form.text(f"picked.{name}").partition(" ")
    return Control(path, field, text, record_id if text == label else "")


def values_of(controls: Iterable[Control], locale: Locale) -> JsonObject:
    """Reads the controls' values, by field name. A blank control is null."""
    values, problems = {}, []
    for control in controls:
        try:
            values[control.field["name"]] = control.value(locale)
        except inputs.InvalidInput as fault:
            problems.append(Problem(control.path, message_of(fault)))
    if problems:
        raise invalid("the form", problems)
    return values


def labelled(request: PageRequest, field: JsonObject, value: Json) -> Json:
    """Adds its label to a record that a filter names only by its id."""
    if not widget_of(field).names_record:
        return value
    record_id = value.get("record_id") if isinstance(value, dict) else value
    label = label_of_record(request, record_id)
    return record_id if label is None else {"record_id": record_id, "label": label}


def label_of_record(request: PageRequest, record_id: Json) -> str | None:
    with suppress(Refusal):
        return str(request.call("get_record", record_id=record_id)["label"])
    return None
