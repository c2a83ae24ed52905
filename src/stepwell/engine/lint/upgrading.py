"""Rewrites the schemas of a workflow document in the one dialect that the engine reads."""

import copy

from stepwell.core.errors import Path
from stepwell.core.jsondata import Json
from stepwell.engine.lint.draft import Draft
from stepwell.schemas.dialects import upgrade


def with_upgraded_schemas(data: Json, draft: Draft) -> Json:
    """Returns a copy of `data`, the document that `draft` was read from."""
    upgraded = copy.deepcopy(data)
    steps = [step for step in draft.steps.values() if step.submit is not None]
    places: list[Path] = [("input_schema",), *(draft.places(step).submit for step in steps)]
    for place in places:
        if not any(place[:length] in draft.stand_ins for length in range(len(place) + 1)):
            holder = upgraded
            for key in place[:-1]:
                holder = holder[key]
            if isinstance(holder.get(place[-1]), dict):
                holder[place[-1]] = upgrade(holder[place[-1]])
    return upgraded
