"""What a change would drop or break. It is reported beside the result, or refused if the caller is strict."""

from collections.abc import Sequence
from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from stepwell.core.errors import Problem, Refusal
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message

Strict = Annotated[bool, Field(description="Save nothing if there would be `warnings`.")]


class Warned(TypedDict):
    warnings: NotRequired[list[JsonObject]]
    """What the change dropped or broke. Tell your user of each."""


def warn(problems: Sequence[Problem], strict: bool) -> Warned:
    if problems and strict:
        message = Message(
            "operations.warnings", "Nothing was changed, as saving would drop or break something."
        )
        raise Refusal("CONFLICT", message, problems)
    return {"warnings": [each.as_json() for each in problems]} if problems else {}
