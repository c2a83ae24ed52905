"""A call that a run is waiting for: whom it goes to, and what becomes of its answer or its failure."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

from stepwell.catalog.lookup import Agent, Provided, Tool, may_call, why_not
from stepwell.core import limits
from stepwell.core.attachments import Attached, StoredFile, attachments_of, moved, places_of
from stepwell.core.clock import parse_duration
from stepwell.core.errors import Problem, Refusal, listed, sendable
from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.engine.machine.entries import AttemptFailed, Started
from stepwell.engine.machine.step import Step
from stepwell.engine.steps.tool import BUILT_IN_WRITERS, MAIL_SEND, ToolCall
from stepwell.executors import submissions
from stepwell.executors.answers import Answer, form_problems
from stepwell.executors.attempts import Attempt
from stepwell.executors.prompts import prompt
from stepwell.files.access import look_up, readable_files
from stepwell.operations.context import Context
from stepwell.outbound.failures import Failure
from stepwell.runs.acts import note_act
from stepwell.runs.answering import done_by_target
from stepwell.runs.attachments import in_run
from stepwell.runs.lookups import callee_of
from stepwell.runs.permissions import missing_permission
from stepwell.runs.run import Run, RunMoved
from stepwell.schemas.attachments import Place
from stepwell.schemas.validation import Schema, output_problems

_QUOTED_TO_AGENT = 20_000
LONGEST_ERROR = 4000
_LONGEST_CAUSE = 3000
_IN_DOUBT = (
    "The call may have happened, so it was not repeated. Find out from the tool's side whether it did, "
    "before you send run_again: true, which calls it anew, or cannot_do."
)
_WAS_MADE = " The call itself was made, and trying again makes it a second time."
_IF_HARMLESS = " If a repeat does no harm, an administrator can save the tool with idempotent: true."


@dataclass(frozen=True)
class Call:
    """An attempt that its run is waiting for, in one transaction."""

    attempt: Attempt
    run: Run

    @cached_property
    def step(self) -> Step:
        return self.run.graph.at(self.attempt.step_id)

    @property
    def given(self) -> Json:
        return self.run.opening(self.step).get("given", {})

    @property
    def target(self) -> tuple[Literal["agent", "tool"], str]:
        return "tool" if isinstance(self.step, ToolCall) else "agent", str(self.step.target)

    @property
    def schema(self) -> JsonObject | None:
        """The schema that an agent's answer must fit."""
        return self.step.submit

    @property
    def barred(self) -> set[str]:
        """The ids of the principals who may not take its job."""
        return set()

    @property
    def in_batch(self) -> bool:
        return self.run.lineage[-1].row["batch_id"] is not None

    def attachments(self, callee: Tool | Agent) -> list[Attached]:
        """Lists the attachments in `given`. Raises Failure if its tool asks for one that the run lacks."""
        places = dict(self._bound_attachments())
        if isinstance(callee, Tool):
            places.update(Schema.of(callee.document.input_schema).attachments(self.given))
        attachments, problems = look_up(places.items(), in_run(self.run))
        if problems:
            raise Failure(f"{callee.id} can be given only files that are attached to this run.", problems)
        return attachments

    def _bound_attachments(self) -> list[Place]:
        return places_of(moved(attachments_of(self.run.opening(self.step)), ("given",)))

    def prompt(self) -> str:
        return prompt(self.run, self.step, self.attempt.refused)

    def seconds(self, callee: Tool | Agent) -> float | None:
        """Gives the time that a worker has for it, if that is limited."""
        timeout = callee.document.timeout
        return parse_duration(timeout).total_seconds() if timeout else None

    def callee(self) -> Tool | Agent:
        """Finds the tool or agent as it is now. Raises Failure unless it may be called, with this input."""
        callee = self._find()
        if isinstance(callee, Tool):
            if not isinstance(self.given, dict):
                raise Failure(f"The input of {callee.id} must be an object.")
            if problems := output_problems(callee.document.input_schema, self.given):
                raise Failure(f"The input does not fit the input_schema of {callee.id}.", problems)
            self.attachments(callee)
        return callee

    def is_repeatable(self) -> bool:
        """Says whether the call may be made again after it may have had its effect."""
        try:
            callee = self._find()
        except Failure:
            return self.target[0] == "agent"
        if isinstance(callee, Agent) or not may_change_something(callee):
            return True
        return callee.id != MAIL_SEND if callee.source == "builtin" else callee.document.idempotent

    def note_sent(self, callee: Tool | Agent) -> None:
        """Records that the call is about to be made, if it may change something."""
        if not self.attempt.part and may_change_something(callee):
            note_act(self.run, self.step)

    def offer(self, callee: Tool | Agent, answer: Answer) -> Sequence[Problem]:
        """Admits the answer or holds it for verdicts; or changes nothing, and gives its problems."""
        if problems := form_problems(callee, answer):
            return problems

        def find(ids: Collection[str]) -> dict[str, StoredFile]:
            uploaded = readable_files(self.run.ctx, ids) if callee.document.workers else {}
            return {each["file_id"]: each for each in answer.files} | uploaded | in_run(self.run)(ids)

        more, by = places_of(answer.files), done_by_target(self.step)
        if isinstance(callee, Tool) and callee.document.output_schema:
            more += Schema.of(callee.document.output_schema).attachments(answer.output)
        try:
            submissions.admit_or_hold(
                self.run, self.step, answer.output, by, find, more, self.attempt.refused
            )
        except Refusal as refusal:
            return refusal.as_problems()
        return []

    def turn_down(self, callee: Tool | Agent, answer: Answer, problems: Sequence[Problem]) -> Attempt | None:
        """Ends the attempt, or gives the one in which an agent is asked again."""
        if isinstance(callee, Tool):
            if answer.fault is not None:
                self.fail(Failure(answer.fault))
            else:
                cause, has_effect = f"The output of {callee.id} was refused.", not self.is_repeatable()
                cause += _WAS_MADE if has_effect else ""
                self.end(Failure(cause, problems, in_doubt=has_effect), is_refused=True)
            return None
        count = (self.attempt.refused or {}).get("count", 0) + 1
        if count >= callee.document.max_attempts:
            times = "once" if count == 1 else f"{count} times"
            self.fail(Failure(f"The output of {callee.id} was refused {times}: {problems[0]}", problems))
            return None
        reply = dumps(answer.output) if answer.text is None else answer.text
        said = [sendable(str(problem)) for problem in problems[: limits.LISTED_PROBLEMS]]
        return self.attempt._replace(
            refused={"count": count, "reply": sendable(reply[:_QUOTED_TO_AGENT]), "problems": said}
        )

    def fail(self, failure: Failure) -> None:
        """Ends the attempt. A call in doubt takes no error edge, which would treat it as not made."""
        if failure.in_doubt and not self.is_repeatable():
            self.halt(failure)
        else:
            self.end(Failure(str(failure), failure.problems))

    def halt(self, failure: Failure) -> None:
        """Ends the attempt and leaves the step stuck, whatever edges it has."""
        cause = str(failure)[:_LONGEST_CAUSE]
        if in_doubt := failure.in_doubt and not self.is_repeatable():
            cause = f"{cause.rstrip('.')}. {_IN_DOUBT}{'' if self.step.target == MAIL_SEND else _IF_HARMLESS}"
        self.end(Failure(cause, failure.problems, in_doubt=in_doubt), stay=True)

    def end(self, failure: Failure, *, stay: bool = False, is_refused: bool = False) -> None:
        """Ends the attempt. The step takes its error edges, or is stuck if it has none or is to `stay`."""
        run, step, by = self.run, self.step, done_by_target(self.step)
        reason, found = sendable(str(failure)[:LONGEST_ERROR]), listed(failure.problems)
        if not stay and run.graph.goes_on_without(step):
            run.apply_to(step, {"kind": "failed", "problems": found, "reason": reason}, by)
        else:
            note: AttemptFailed = {"kind": "attempt_failed", "problems": found, "reason": reason}
            if failure.in_doubt:
                note["in_doubt"] = True
            run.apply_to(step, note, by)
            state: Literal["failed", "refused"] = "refused" if is_refused else "failed"
            run.update_open_step(step, state=state, error=reason, problems=found)

    def note(self, setback: str) -> None:
        """Shows on the step, which is still working, why it takes long."""
        self.run.update_open_step(self.step, error=setback)

    def _find(self) -> Tool | Agent:
        run, (kind, target), author = self.run, self.target, self.run.parties.user
        callee = callee_of(run.ctx, run.parties, kind, target)
        provided = run.ctx.services.shared(Provided)
        if callee and callee.provider and provided.runs is not None and run.root_id not in provided.runs:
            raise Failure(
                f"A command provides {target} only for what is submitted through its own process. "
                "Send run_again: true through that one."
            )
        if isinstance(callee, Tool) and callee.provider:
            here = provided.folder
            if (folder := cast(Started, run.entry(0)).get("folder", here)) != here:
                raise Failure(
                    f"The run was started in the folder {folder}, and {target} would run in {here}. "
                    "Send run_again: true from the first, or start a new run here."
                )
        if isinstance(callee, Tool) and callee.source == "builtin":
            if callee.permission and (reason := missing_permission(run, callee.permission)):
                raise Failure(reason)
            return callee
        if author is None:
            raise Failure(f"The workflow's author has been deactivated, so it cannot call {target}.")
        # A published workflow names its publisher's tools, and runs in the account of its starter.
        is_public = isinstance(callee, Tool) and callee.document.public
        if callee is None or not (callee.account_id == run.row["account_id"] or is_public):
            raise Failure(
                f"There is no {kind} {target} any more. Save it, or provide it with --command, and run again."
            )
        if not may_call(author, callee):
            raise Failure(why_not(callee))
        return callee


def may_change_something(callee: Tool | Agent) -> bool:
    if isinstance(callee, Agent):
        return False
    if callee.source == "builtin":
        return callee.id in BUILT_IN_WRITERS
    return callee.document.http is None or callee.document.http.method != "GET"


def note_provided_run(ctx: Context, moved: RunMoved) -> None:
    """Notes that a run was moved through this process, whose commands may then serve it."""
    if (served := ctx.services.shared(Provided).runs) is not None and ctx.caller.channel == "mcp":
        served.add(moved.run.root_id)
