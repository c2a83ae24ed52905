"""How a call fails, whether it is a request, a mail or the work of a tool or agent."""

from collections.abc import Sequence

from stepwell.core.errors import Problem


class Failure(Exception):
    """A call gave no output. The text is the cause, in sentences for the user."""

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
