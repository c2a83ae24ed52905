"""Looks texts and messages up in the `.po` catalogues of `locales/`, each read when it is first needed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from gettext import c2py
from pathlib import Path

from stepwell.core.messages import Template

LOCALES = Path(__file__).parent / "locales"


@dataclass(frozen=True)
class _Catalog:
    forms: dict[tuple[str | None, Template], tuple[str, ...]]
    """The translation of each context and English text: one string, or one for each plural form."""
    plural_form: Callable[[int], int]


def translatable(text: str) -> str:
    """Marks a constant for the catalogues. It is translated where it is shown."""
    return text


def translate(language: str, english: Template, context: str | None = None, count: int = 1) -> str:
    """Returns the template in `language`, or in English if it has no translation."""
    if language != "en" and (forms := _catalog(language).forms.get((context, english))):
        return forms[0 if isinstance(english, str) else _catalog(language).plural_form(int(count))]
    return english if isinstance(english, str) else english[count != 1]


def page_wording(code: str) -> str | None:
    """Gives the English that pages show for a code in place of the API's, if they have their own."""
    return _catalog("en").forms.get((None, code), (None,))[0]


@cache
def _catalog(language: str) -> _Catalog:
    from babel.messages.plurals import get_plural
    from babel.messages.pofile import read_po

    forms = {}
    for path in (LOCALES / language).glob("*.po"):
        with path.open("rb") as file:
            for entry in read_po(file, language):
                strings = (entry.string,) if isinstance(entry.string, str) else tuple(entry.string or ())
                if entry.id and strings and all(strings):
                    english = entry.id if isinstance(entry.id, str) else (entry.id[0], entry.id[1])
                    forms[entry.context, english] = strings
    return _Catalog(forms, c2py(get_plural(language).plural_expr))
