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
    f"must be a whole number{_BUT}": translatable("Write a whole number."),
    "must be true, but is false": translatable("Tick this to go on."),
    "must be one of .*": translatable("Choose one of the options."),
    "must be in the format email, .*": translatable("Write an email address, such as name@example.com."),
    "must be in the format uri, .*": translatable("Write a web address, such as https://example.com."),
    "must match the pattern (?P<pattern>.*?), but is .*": translatable(
        "This must match the pattern {pattern}."
    ),
}


def plainly(message: str, locale: Locale, exact: bool = False) -> str:
    for pattern, text in () if exact or verbatim(message).code else _PATTERNS.items():
        if found := re.fullmatch(pattern, message[:1000], re.DOTALL):
            values = found.groupdict()
            if "number" in values:
                values["number"] = locale.number(values["number"].replace(",", ""))
            return locale.translate(text).format(**values)
    return locale.message(message, exact) if isinstance(message, Message) else locale.translate(message)
