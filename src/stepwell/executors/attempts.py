"""An attempt to get an answer from a tool or an agent, and how it fails."""

from collections.abc import Sequence
from typing import NamedTuple

from stepwell.core.errors import Problem
from stepwell.core.jsondata import JsonObject, dumps, sha256


class Failure(Exception):
    """A tool or agent gave no output. The text is the cause that its step shows."""

    def __init__(
        self,
        cause: str,
        problems: Sequence[Problem] = (),
        *,
        passing: bool = False,
        retry_after: float = 0,
        in_doubt: bool = False,
        unavailable: bool = False,
    ) -> None:
        super().__init__(cause)
        self.problems = problems
        self.passing = passing
        """Trying again may help, but not for `retry_after` seconds."""
        self.retry_after = retry_after
        self.in_doubt = in_doubt
        """The call may have had its effect all the same."""
        self.unavailable = unavailable
        """Its server is not up, or not ready."""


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
    def idempotency_key(self) -> str:
        return sha256(dumps([self.run_id, self.step_id, self.round, self.part or self.number]))[-32:]
