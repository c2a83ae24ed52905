"""The apostrophe that carries awkward text through a file unchanged.

A spreadsheet would run `=1+1`, and an import would trim ` x ` and take `NULL` for empty. They are written
`'=1+1`, `' x '` and `'NULL`. An apostrophe before anything else, as in `'s-Hertogenbosch`, is plain text.
"""

import re

_RISKY_START = re.compile(r"'*+(?:[-=+@\s＝＋－＠]|NULL'*+\Z|null'*+\Z)")
_EMPTY = ("", "NULL", "null")


def unescape(cell: str) -> str | None:
    text = cell.strip()
    if text in _EMPTY:
        return None
    if text[0] == "'" and _is_risky(text):
        return text[1:-1] if _ends_in_space(text) else text[1:]
    return text


def escape(text: str) -> str:
    """Escapes text for CSV, where nothing else tells a spreadsheet that a cell is text."""
    if not _is_risky(text):
        return text
    return f"'{text}'" if _ends_in_space(text) else f"'{text}"


def escape_if_needed(text: str) -> str:
    """Escapes text only if an import would change it, for files that keep text apart from formulas."""
    return text if unescape(text) == text else escape(text)


def _is_risky(text: str) -> bool:
    return _RISKY_START.match(text) is not None or _ends_in_space(text)


def _ends_in_space(text: str) -> bool:
    return text.rstrip("'")[-1:].isspace()
