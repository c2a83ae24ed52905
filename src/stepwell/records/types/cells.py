"""What field types share with the importer while it reads a column of a file."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, require_storable


class Readings(dict[str, Any]):
    """A cell's value under each convention that can read it, such as day first and month first."""


@dataclass
class ColumnFormat:
    """What is known so far of how one column is written."""

    conventions: list[str]
    """The conventions that fit every cell so far."""
    zone: tzinfo
    currency: str = ""
    used_convention: bool = False
    used_zone: bool = False


def why_unstorable(value: Json) -> str | None:
    try:
        require_storable(value, "")
    except Refusal as refusal:
        return refusal.problems[0].message
    return None
