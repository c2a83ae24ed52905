"""Refusing a save that would replace something other than what its caller has seen."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from stepwell.core.errors import stale
from stepwell.core.jsondata import Json, JsonObject, same

_ABOUT_DOCUMENT = (
    "What you read before editing, or {} if there was none. If that has changed, nothing is saved."
)
_ABOUT_FIELDS = "Fields with the values that you read. If any of them has changed, nothing is saved."
Replaces = Annotated[JsonObject | None, Field(description=_ABOUT_DOCUMENT)]
ReplacesFields = Annotated[JsonObject | None, Field(description=_ABOUT_FIELDS)]


def require_unchanged(replaces: Json, stored: Json) -> None:
    """Refuses if the caller said what it `replaces`, and that is not what is stored. Call it under a lock."""
    if replaces is not None and not same(replaces, stored):
        raise stale(
            "operations.stale",
            "Nothing was saved, as what is stored is not what `replaces` says. Read it again.",
        )


def require_fields_unchanged(replaces: JsonObject | None, stored: Mapping[str, Json]) -> None:
    require_unchanged(replaces, {name: stored.get(name) for name in replaces or ()})
