"""Messages: what a refusal or a problem says, in a form that a page can translate."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Generic, Self, TypeAlias, TypeVar

T = TypeVar("T")
Template: TypeAlias = str | tuple[str, str]
"""Text with `{name}` places, or its singular and plural, between which the parameter `count` chooses."""


class Message(str):
    """A string of English that remembers the code, template and parameters that it was made from.

    Programs get the English, and a page renders the message again from its code. Any string operation gives
    plain English, so build a longer message by passing this one as a parameter, or with `joined`.
    """

    __slots__ = ("code", "params", "template")
    code: str
    template: Template
    params: dict[str, Any]

    def __new__(cls, code: str, template: Template, /, **params: Any) -> Self:
        english = template if isinstance(template, str) else template[params["count"] != 1]
        text = english.format_map(params)
        # An empty last parameter, such as a missing hint, leaves no space behind.
        self = super().__new__(cls, text.rstrip() if "" in params.values() else text)
        self.code, self.template, self.params = code, template, params
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[str, Template], dict[str, Any]]:
        return (self.code, self.template), self.params


def wording(code: str, template: Template, /) -> Callable[..., Message]:
    """Declares a message in a table, to be called with its parameters once it is chosen."""
    return partial(Message, code, template)


def verbatim(text: str | Exception) -> Message:
    """Wraps words that need no translation: a user's, a library's, or those that no page shows."""
    return text if isinstance(text, Message) else Message("", "{text}", text=str(text))


def message_of(error: Exception) -> Message:
    """Returns the message that an exception was raised with, as in `ValueError(Message(...))`."""
    return error.args[0] if error.args and isinstance(error.args[0], Message) else verbatim(error)


def joined(separator: str, parts: Iterable[str]) -> Message:
    """Joins the parts that are not empty, so that each is still translated."""
    params = {f"part{index}": part for index, part in enumerate(parts) if part}
    return Message("", separator.join(f"{{{name}}}" for name in params), **params)


class Declarer(Generic[T]):
    """A function that takes the arguments of `Message`, and passes that message to `use`."""

    def __init__(self, use: Callable[[Message], T]) -> None:
        self._use = use

    def __call__(self, code: str, template: Template, /, **params: Any) -> T:
        return self._use(Message(code, template, **params))


class InvalidValue(ValueError):
    """A ValueError whose message is declared in place, with the arguments of `Message`."""

    def __init__(self, code: str, template: Template, /, **params: Any) -> None:
        super().__init__(Message(code, template, **params))
