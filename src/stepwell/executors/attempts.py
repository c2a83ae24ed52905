"""An attempt at a tool's or agent's step: whom it calls, and how it fails."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from stepwell.catalog.lookup import Agent, Tool, find_agent, may_call, why_not
from stepwell.core.errors import Problem, listed, sendable
from stepwell.core.jsondata import Json, JsonObject, dumps, sha256
from stepwell.engine.machine.entries import AttemptFailed
from stepwell.engine.machine.step import Step
from stepwell.engine.steps.tool import ToolCall
from stepwell.operations.context import Context
from stepwell.runs.answering import done_by_target
from stepwell.runs.lookups import tool_of
from stepwell.runs.run import Run
from stepwell.schemas.validation import output_problems

_LONGEST_ERROR = 4000
_LONGEST_CAUSE = 3000
_IN_DOUBT = (
    "The call may have happened, so it was not repeated. Find out from the tool's side whether it did, "
    "before you send run_again: true, which calls it anew, or cannot_do. If a repeat does no harm, an "
    "administrator can save the tool with idempotent: true."
)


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
    round: int
    number: int
    refused: JsonObject | None = None
    """What an agent last offered in this attempt: `count`, `reply` and `problems`."""

    @property
    def idempotency_key(self) -> str:
        return sha256(dumps([self.run_id, self.step_id, self.round, self.number]))[-32:]

    def awaited(self, ctx: Context, *, lock: bool = True) -> "Call | None":
        """Loads the call, or gives None once its step is withdrawn or has a newer attempt."""
        run = Run.load(ctx, self.run_id, lock=lock)
        if run is None or not run.is_open(self.step_id, self.round):
            return None
        row = run.open_step(self.step_id)
        return Call(self, run) if (row["attempt"], row["state"]) == (self.number, "working") else None

    def resumed(self, ctx: Context) -> "Call | None":
        """Like `awaited`, for the one sender of a call: a step that is stuck on its silence works again."""
        run = Run.load(ctx, self.run_id, lock=True)
        if run is None or not run.is_open(self.step_id, self.round):
            return None
        if (row := run.open_step(self.step_id))["attempt"] != self.number:
            return None
        if row["state"] != "working":
            run.update_open_step(self.step_id, state="working", error=None, problems=None)
        return Call(self, run)


@dataclass(frozen=True)
class Call:
    """An attempt that its run is waiting for, in one transaction."""

    attempt: Attempt
    run: Run

    @property
    def step(self) -> Step:
        return self.run.graph.steps[self.attempt.step_id]

    @property
    def given(self) -> Json:
        return self.run.opening(self.attempt.step_id).get("given", {})

    @property
    def in_batch(self) -> bool:
        return self.run.row["batch_id"] is not None

    def callee(self) -> Tool | Agent:
        """The tool or agent as it is saved now. Raises Failure unless it may be called, with this input."""
        callee = self._find()
        if isinstance(callee, Tool):
            if not isinstance(self.given, dict):
                raise Failure(f"The input of {callee.id} must be an object.")
            if problems := output_problems(callee.document.input_schema, self.given):
                raise Failure(f"The input does not fit the input_schema of {callee.id}.", problems)
        return callee

    def is_repeatable(self) -> bool:
        """Says whether the call may be made again after it may have had its effect."""
        try:
            callee = self._find()
        except Failure:
            return not isinstance(self.step, ToolCall)
        if isinstance(callee, Agent) or callee.source == "builtin":
            return True
        tool = callee.document
        return tool.idempotent or (tool.http is not None and tool.http.method == "GET")

    def fail(self, failure: Failure) -> None:
        """Ends the attempt. A call in doubt takes no error edge, which would treat it as not made."""
        if failure.in_doubt and not self.is_repeatable():
            self.halt(failure)
        else:
            self.end("failed", str(failure), failure.problems)

    def halt(self, failure: Failure) -> None:
        """Ends the attempt and leaves the step stuck, whatever edges it has."""
        cause = str(failure)[:_LONGEST_CAUSE]
        if in_doubt := failure.in_doubt and not self.is_repeatable():
            cause = f"{cause.rstrip('.')}. {_IN_DOUBT}"
        self.end("failed", cause, failure.problems, stay=True, in_doubt=in_doubt)

    def end(
        self,
        state: Literal["failed", "refused"],
        cause: str,
        problems: Sequence[Problem],
        *,
        stay: bool = False,
        in_doubt: bool = False,
    ) -> None:
        """Ends the attempt. The step takes its error edges, or is stuck if it has none or is to `stay`."""
        run, step, by = self.run, self.step, done_by_target(self.step)
        reason, found = sendable(cause[:_LONGEST_ERROR]), listed(problems)
        if not stay and run.graph.has_edge(step.id, "error"):
            run.apply_to(step, {"kind": "failed", "problems": found, "reason": reason}, by)
        else:
            note: AttemptFailed = {"kind": "attempt_failed", "problems": found, "reason": reason}
            if in_doubt:
                note["in_doubt"] = True
            run.apply_to(step, note, by)
            run.update_open_step(step.id, state=state, error=reason, problems=found)

    def note(self, setback: str) -> None:
        """Shows on the step, which is still working, why it takes long."""
        self.run.update_open_step(self.attempt.step_id, error=setback)

    def _find(self) -> Tool | Agent:
        run, target, author = self.run, str(self.step.target), self.run.parties.author
        callee: Tool | Agent | None = None
        if isinstance(self.step, ToolCall):
            callee = tool_of(run.ctx, run.parties, target)
        elif author:
            callee = find_agent(run.ctx.db, author.account_id, target)
        if callee and callee.account_id is None:
            return callee
        if author is None:
            raise Failure(f"The workflow's author has been deactivated, so it cannot call {target}.")
        # A published workflow names its publisher's tools, and runs in the account of its starter.
        if callee is None or not (callee.account_id == run.row["account_id"] or _is_public(callee)):
            raise Failure(f"There is no {self.step.kind} {target} any more.")
        if not may_call(author, callee):
            raise Failure(why_not(callee))
        return callee


def _is_public(callee: Tool | Agent) -> bool:
    return isinstance(callee, Tool) and callee.document.public
