"""Words a refusal for a page. The patterns serve only messages that have no code yet."""

import re

from stepwell.core.messages import Message, verbatim
from stepwell.web.locale import Locale
from stepwell.web.translations import translatable

_NUMBER = r"(?P<number>-?[\d,]{1,30}(\.\d{1,30})?)"
_COUNT = r"(?P<number>[\d,]{1,30})"
_BUT = "(, but .*|, not .*)?"
_PATTERNS = {
    "is required(, but missing.*)?|must have at least 1 character(, .*)?": translatable("Fill this in."),
    f"must be at least {_NUMBER}{_BUT}": translatable("This must be at least {number}."),
    f"must be at most {_NUMBER}{_BUT}": translatable("This must be at most {number}."),
    f"must be more than {_NUMBER}{_BUT}": translatable("This must be more than {number}."),
    f"must be less than {_NUMBER}{_BUT}": translatable("This must be less than {number}."),
    f"must be a multiple of {_NUMBER}{_BUT}": translatable("This must be a multiple of {number}."),
    f"must have at least {_COUNT} characters{_BUT}": translatable("Write at least {number} characters."),
    f"must have at most {_COUNT} characters{_BUT}": translatable("Write at most {number} characters."),
    f"must have at least {_COUNT} items?{_BUT}": translatable("Give at least {number}."),
    f"must have at most {_COUNT} items?{_BUT}": translatable("Give at most {number}."),
    f"(must be|expected) a whole number{_BUT}": translatable("Write a whole number."),
    f"expected a number with at most {_COUNT} digits after the point{_BUT}": translatable(
        "Round this to {number} decimal places."
    ),
    f"expected a number with at most {_COUNT} digits before the point{_BUT}": translatable(
        "This number is too large."
    ),
    "must be true, but is false": translatable("Tick this to go on."),
    "must be one of .*|.* is not one of the options.*": translatable("Choose one of the options."),
    "(must be in the format email|expected an email address), .*": translatable(
        "Write an email address, such as name@example.com."
    ),
    "must be in the format uri, .*|expected an address that starts with .*": translatable(
        "Write a web address, such as https://example.com."
    ),
    "must match the pattern (?P<pattern>.*?), but is .*": translatable(
        "This must match the pattern {pattern}."
    ),
    "must be unique, .*": translatable("Another record already has this value."),
    "names no record that you can read.*": translatable("Choose one of the records that are suggested."),
    r"(?P<name>\S+) is not a person of this account.*": translatable(
        "{name} is not in this account. An administrator can invite them."
    ),
    # The rest would send a person to an operation, or to one of its arguments.
    "Tasks change only through .*": translatable("A task changes only on its own page, under My Work."),
    ".*is not a next_cursor of this list.*": translatable("This link is out of date. Open the list again."),
}
# These have no code yet either, and are translated by their English.
translatable("day first")
translatable("month first")
translatable("year first")
translatable("with a decimal comma")
translatable("with a decimal point")
translatable("is required. Fill it in")
translatable("must be unique, and another record already has this value")
translatable("names no record that you can read; give its record id, or its key field's value")
translatable("Nothing was changed. A value is already in use:")
translatable("Other records refer to this one. Change or delete them first, then try again.")


def plainly(message: str, locale: Locale, exact: bool = False) -> str:
    for pattern, text in () if exact or verbatim(message).code else _PATTERNS.items():
        if found := re.fullmatch(pattern, message[:1000], re.DOTALL):
            values = found.groupdict()
            if "number" in values:
                values["number"] = locale.number(values["number"].replace(",", ""))
            return locale.translate(text).format(**values)
    return locale.message(message, exact) if isinstance(message, Message) else locale.translate(message)
