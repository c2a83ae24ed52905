"""How pages show and edit each field type. `templates/widgets.html` has the macros that a widget names."""

import json
import re
from decimal import Decimal
from typing import Any

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, JsonObject, loads
from stepwell.core.messages import Message
from stepwell.records.types.base import ME
from stepwell.web import inputs
from stepwell.web.locale import Locale
from stepwell.web.translations import translatable

_ORDERED = ("eq", "ne", "gte", "lte", "gt", "lt")


class Widget:
    """The defaults suit a value that is one line of text."""

    display = "text"
    """The macro that shows a value."""
    control = "line"
    """The macro that edits a value."""
    inputmode: str | None = None
    align = ""
    is_long = False
    """Whether it takes a whole row of a form, and stays out of a table unless asked for."""
    operators: tuple[str, ...] = ("eq", "ne")
    """The conditions that a table offers, beside those on emptiness."""
    is_time = False
    """Whether comparisons read "before" and "after"."""
    displays_operands = False
    """Whether a filter's chip shows its values through `display`."""
    names_record = False
    """Whether a value is a record, which people know by its label."""
    is_upload = False
    """Whether a record's form draws an upload for it, in place of `control`."""
    period: str | None = None
    """The period of a chart's time axis that one value takes up."""
    advice = ""
    """A hint under the control, in which `{zone}` is the form's time zone."""

    def default(self, value: Json, my_email: str | None) -> Json:
        return value

    def format(self, value: Json, locale: Locale) -> str:
        """Converts a value into a control's text. It may raise ValueError, for a value from a bad link."""
        return as_text(value)

    def picked(self, value: Json) -> str:
        """Gives the id that a control keeps beside its text."""
        return ""

    def parse(self, text: str, locale: Locale) -> Json:
        """Converts a control's text, which is not blank, into a value. Raises `inputs.InvalidInput`."""
        return text.strip()

    def searched_key(self, search: str) -> Json:
        """Gives the key that a search stands for, if word search would miss it."""
        return None

    def label(self, value: Json, locale: Locale) -> str:
        """Spells a value as plain text, for a chart."""
        return str(value)

    def order(self, value: Json) -> Any:
        return value


class Text(Widget):
    operators = ("contains", "eq", "ne", "starts_with")


class LongText(Text):
    control = "paragraphs"
    is_long = True

    def parse(self, text: str, locale: Locale) -> str:
        return text


class Email(Text):
    inputmode = "email"


class Url(Text):
    display = "link"
    inputmode = "url"


class Choice(Widget):
    display = "badge"
    control = "options"

    def parse(self, text: str, locale: Locale) -> str:
        return text


class Person(Widget):
    inputmode = "email"
    advice = translatable("The email of someone in this account.")

    def default(self, value: Json, my_email: str | None) -> Json:
        return my_email if value == ME else value


class Number(Widget):
    display = align = "number"
    inputmode = "decimal"
    operators = _ORDERED
    displays_operands = True


class Integer(Number):
    inputmode = "numeric"
    display = "digits"

    def parse(self, text: str, locale: Locale) -> int:
        if (number := inputs.parse_number(text, locale)) != int(number):
            raise inputs.InvalidInput(Message("web.not_whole", "Write a whole number."))
        return int(number)

    def searched_key(self, search: str) -> int | None:
        return int(search) if re.fullmatch("[0-9]{1,18}", search) else None


class FixedPoint(Number):
    def format(self, value: Json, locale: Locale) -> str:
        return inputs.format_number(value, locale)

    def parse(self, text: str, locale: Locale) -> str:
        return f"{inputs.parse_number(text, locale):f}"

    def label(self, value: Json, locale: Locale) -> str:
        return locale.number(value)

    def order(self, value: Json) -> Decimal:
        return Decimal(value)


class Boolean(Widget):
    display = "yes_or_no"
    control = "yes_or_no_options"
    displays_operands = True

    def parse(self, text: str, locale: Locale) -> bool:
        return text == "true"

    def label(self, value: Json, locale: Locale) -> str:
        return locale.translate(translatable("Yes") if value else translatable("No"))


class Date(Widget):
    display = period = "day"
    control = "day_picker"
    operators = _ORDERED
    is_time = displays_operands = True

    def parse(self, text: str, locale: Locale) -> str:
        return inputs.parse_date(text)

    def label(self, value: Json, locale: Locale) -> str:
        return locale.date(value)


class DateTime(Widget):
    display = "time"
    control = "time_picker"
    operators = ("gte", "lt")
    is_time = displays_operands = True
    advice = translatable("In the time zone {zone}.")

    def format(self, value: Json, locale: Locale) -> str:
        return inputs.format_moment(str(value), locale)

    def parse(self, text: str, locale: Locale) -> str:
        return inputs.parse_moment(text, locale)

    def label(self, value: Json, locale: Locale) -> str:
        return locale.moment(value)


class Reference(Widget):
    display = "record_link"
    control = "record_picker"
    names_record = True

    def format(self, value: Json, locale: Locale) -> str:
        return " ".join(str(value.get("label") or "").split()) if isinstance(value, dict) else as_text(value)

    def picked(self, value: Json) -> str:
        return str(value.get("record_id")) if isinstance(value, dict) and value.get("label") else ""


class File(Widget):
    display = "file_link"
    operators = ()
    is_upload = True


class JsonValue(Widget):
    display = "data"
    control = "data_box"
    operators = ()
    is_long = True
    advice = translatable("Write it as JSON.")

    def format(self, value: Json, locale: Locale) -> str:
        return json.dumps(value, ensure_ascii=False, indent=2)

    def parse(self, text: str, locale: Locale) -> Json:
        try:
            return loads(text, "the JSON")
        except Refusal as refusal:
            raise inputs.InvalidInput(refusal.problems[0].message) from None


WIDGETS = {
    "text": Text(),
    "long_text": LongText(),
    "email": Email(),
    "url": Url(),
    "integer": Integer(),
    "boolean": Boolean(),
    "decimal": FixedPoint(),
    "date": Date(),
    "datetime": DateTime(),
    "choice": Choice(),
    "person": Person(),
    "reference": Reference(),
    "file": File(),
    "json": JsonValue(),
}


def widget_of(field: JsonObject, key: str = "type") -> Widget:
    """Finds the widget of the type that `key` names. A form may name an unknown type, which edits as text."""
    return WIDGETS.get(field[key]) or Widget()


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
