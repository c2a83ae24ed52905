"""What a form sent, and how a refusal goes back into it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from starlette.datastructures import FormData, UploadFile

from stepwell.core.errors import Problem, Refusal, format_path
from stepwell.core.jsondata import Json, JsonObject, loads, same
from stepwell.core.messages import Message
from stepwell.web.outline import label_of

UNREADABLE_FORM = Message("web.unreadable_form", "The form could not be read. Go back and send it again.")
UNREADABLE_FILTER = Message(
    "web.unreadable_filter", "This link's filter cannot be read. Open the page without it."
)
_SECRET = re.compile(r"_csrf|(new_)?password|secret")
# What forms carry besides what is typed into them.
_CARRIED = re.compile(
    r"(_|was\.|picked\.).*|.*\[\]|action|draft|entity|expected_count|save|updated_at|(record|version|workflow)_id"
)


@dataclass
class Form:
    data: FormData = field(default_factory=FormData)
    sent_to: str | None = None
    refusal: Refusal | None = None
    is_unsaved: bool = False
    """Whether the page answers a form without having saved it."""
    refusal_shown: bool = False
    refused: bool = False
    """Whether the form that is being drawn is the one that was refused."""
    _drawn: int = 0
    _marked: set[Problem] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        for name, text in self.data.multi_items():
            if isinstance(text, str):
                self._texts.setdefault(name, []).append(text.replace("\r\n", "\n"))

    def __contains__(self, name: str) -> bool:
        return name in self.data

    def texts(self, name: str) -> list[str]:
        """Returns a field's values as typed, with the browser's line ends normalised."""
        return self._texts.get(name, [])

    def text(self, name: str) -> str:
        return next(iter(self.texts(name)), "")

    def optional(self, name: str) -> str | None:
        """Returns a field's trimmed value, or None if it was left blank."""
        return self.text(name).strip() or None

    def pick(self, *names: str) -> dict[str, str]:
        return {name: self.text(name) for name in names}

    def file(self, name: str) -> UploadFile | None:
        sent = self.data.get(name)
        return sent if isinstance(sent, UploadFile) and sent.filename else None

    def basis(self) -> Json:
        """Returns what was stored when the form was drawn, which `ui.basis` put into it."""
        return loads(self.text("_basis") or "null", "the form")

    def is_overtaken(self, stored: Json) -> bool:
        """Tells whether someone has saved over the form's basis."""
        return self.basis() is not None and not same(self.basis(), stored)

    def edits(self, **parsers: Callable[[list[str]], Json]) -> JsonObject:
        """Parses the fields that were changed, and adds as `replaces` what `ui.was` says that they held."""
        known = {name: self._was(name) for name in parsers if f"was.{name}" in self}
        changed = [name for name in parsers if name not in known or {*known[name]} != {*self.texts(name)}]
        replaces = {name: parsers[name](known[name]) for name in changed if name in known}
        return {name: parsers[name](self.texts(name)) for name in changed} | {"replaces": replaces}

    def _was(self, name: str) -> list[str]:
        return [each for each in self.text(f"was.{name}").split("\n") if each]

    def without_secrets(self) -> list[tuple[str, str]]:
        sent = self.data.multi_items()
        return [(name, text) for name, text in sent if isinstance(text, str) and not _SECRET.fullmatch(name)]

    def labelled(self) -> list[tuple[str, str]]:
        """Lists what was typed, for when the form is gone. `input.lines[0].cost` becomes "Lines 1 Cost"."""
        return [
            (" ".join(str(int(at) + 1) if at.isdecimal() else label_of(at) for at in _parts(name)), text)
            for name, text in self.without_secrets()
            if text.strip() and not _CARRIED.fullmatch(name)
        ]

    # The rest is for the macros that draw forms.

    def was_sent(self, action: str) -> bool:
        return unquote(urlsplit(action).path) == self.sent_to

    def was_refused(self, action: str) -> bool:
        return self.refusal is not None and self.was_sent(action)

    def begin(self, action: str) -> str:
        self.refused = self.was_refused(action)
        self._drawn += 1
        return ""

    def end(self, shown: bool) -> str:
        self.refusal_shown |= self.refused and shown
        self.refused = False
        return ""

    def field_id(self, name: str) -> str:
        return f"f{self._drawn}-{name.encode(errors='replace').hex()}"

    def typed(self, name: str, stored: object) -> str:
        return next(iter(self.ticked(name, [] if stored is None else [str(stored)])), "")

    def ticked(self, name: str, stored: Sequence[str]) -> Sequence[str]:
        """Returns a field's values. A refused form that has `ui.was` shows its changes on top of `stored`."""
        if not self.refused:
            return stored
        sent, was = self.texts(name), self._was(name)
        if f"was.{name}" not in self:
            return sent
        return [each for each in sent if each not in was] + [
            each for each in stored if each in sent or each not in was
        ]

    def problems(self, name: str) -> list[Problem]:
        """Returns the problems at or under a field's name, and marks them as shown."""
        if self.refusal is None or not self.refused:
            return []
        under = (f"{name}.", f"{name}[")
        found = [each for each in self.refusal.problems if f"{format_path(each.path)}.".startswith(under)]
        self._marked.update(found)
        return found

    def unmarked(self) -> list[Problem]:
        return [each for each in self.refusal.problems if each not in self._marked] if self.refusal else []


def _parts(name: str) -> list[str]:
    """Splits a field's name into its keys, without a first one that names the operation's argument."""
    parts = re.findall(r"[^.\[\]]+", name[:200])
    return parts[1:] or parts
