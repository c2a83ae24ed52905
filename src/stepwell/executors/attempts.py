"""An attempt to get an answer from a tool or an agent."""

from typing import NamedTuple

from stepwell.core.jsondata import JsonObject, dumps, sha256


class Attempt(NamedTuple):
    run_id: str
    step_id: str
    """The address of the step or item."""
    round: int
    number: int
    refused: JsonObject | None = None
    """What an agent last offered in this attempt: `count`, `reply` and `problems`."""
    part: str = ""
    """Names the question, if the attempt is at a verdict on the step's output and not at the step."""

    @property
    def key(self) -> dict[str, str]:
        """The primary key of its job, and of its question."""
        return {"run_id": self.run_id, "step_id": self.step_id, "part": self.part}

    @property
    def idempotency_key(self) -> str:
        return sha256(dumps([self.run_id, self.step_id, self.round, self.part or self.number]))[-32:]
