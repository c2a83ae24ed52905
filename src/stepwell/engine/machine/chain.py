"""Chaining a history's entries by hash."""

from collections.abc import Iterable, Iterator

from stepwell.core.jsondata import dumps, sha256
from stepwell.engine.machine.entries import Entry


def chain(entries: Iterable[Entry], head: str | None) -> Iterator[tuple[str, str]]:
    """Yields each entry as compact JSON with the hash of the one before in `previous`, and its own hash."""
    for entry in entries:
        text = dumps({**entry, "previous": head})
        head = sha256(text)
        yield text, head
