"""How an attachment stays one as bindings pass it on, while text that only equals its id does not become one.

An entry lists its attachments in `files`. To fill in a template, the entries that it reads are *marked*: each
attachment in them becomes a `Mark`. What a binding gives is marked wherever it is the id of a mark that the
binding reads. As the new entry is written, its marks turn back into text and a list of `files`.
"""

from collections.abc import Callable, Iterator, Mapping

from stepwell.core.attachments import Attached, StoredFile, attached_at, attachments_of
from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, strings_in
from stepwell.engine.values.bindings import Binding
from stepwell.engine.values.paths import Scope, values_at
from stepwell.engine.values.sharing import E


class Mark(str):
    """A file's id that is an attachment. Expressions never see one, as they take only plain strings."""

    file: StoredFile


def marked(entry: E) -> E:
    """Gives an entry with a mark in place of each of its attachments."""
    if not (by_path := {tuple(each["path"]): each for each in attachments_of(entry)}):
        return entry

    def mark(text: str, at: Path) -> str:
        if (file := by_path.get(at)) is None or file["file_id"] != text:
            return text
        (made := Mark(text)).file = file
        return made

    result: E = _with_strings(entry, mark)
    return result


def passed_on(marked_scope: Scope, binding: Binding, value: Json) -> Json:
    """Marks a binding's value wherever it repeats an attachment that the binding reads."""
    read = (found for path in binding.reads() for _, found in values_at(path, marked_scope))
    marks = {str(mark): mark for each in read for _, mark in _marks(each)}
    return _with_strings(value, lambda text, at: marks.get(text, text)) if marks else value


def unmarked(value: Json) -> tuple[Json, list[Attached]]:
    """Gives plain data, and the attachments that were marked in it."""
    found = [attached_at(at, mark.file) for at, mark in _marks(value)]
    return _with_strings(value, lambda text, at: str(text)) if found else value, found


def _marks(value: Json) -> Iterator[tuple[Path, Mark]]:
    return ((at, text) for at, text in strings_in(value) if isinstance(text, Mark))


def _with_strings(value: Json, replace: Callable[[str, Path], str], at: Path = ()) -> Json:
    if isinstance(value, list):
        return [_with_strings(item, replace, (*at, index)) for index, item in enumerate(value)]
    if isinstance(value, Mapping):
        return {key: _with_strings(inner, replace, (*at, key)) for key, inner in value.items()}
    return replace(value, at) if isinstance(value, str) else value
