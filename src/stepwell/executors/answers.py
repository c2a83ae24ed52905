"""Judging what a tool or agent answered."""

from collections.abc import Sequence
from dataclasses import dataclass

from stepwell.catalog.lookup import Agent, Tool
from stepwell.core import limits
from stepwell.core.errors import Problem, Refusal, sendable
from stepwell.core.jsondata import Json, dumps, require_size, require_storable
from stepwell.core.messages import Message
from stepwell.executors.attempts import Attempt, Call, Failure
from stepwell.executors.replies import json_in
from stepwell.runs.answering import admit, done_by_target
from stepwell.schemas.validation import output_problems

_QUOTED_IN_CAUSE = 300
_QUOTED_TO_AGENT = 20_000


@dataclass(frozen=True)
class Answer:
    output: Json = None
    text: str | None = None
    """What was written, if the output was read from text."""
    fault: Message | None = None
    """Why there is no output."""

    @classmethod
    def written(cls, text: str) -> "Answer":
        if (output := json_in(text)) is not None:
            return cls(output, text)
        start = (
            Message("executors.reply_begins", "It begins: {text}", text=text.strip()[:_QUOTED_IN_CAUSE])
            if text.strip()
            else Message("executors.reply_empty", "It is empty.")
        )
        message = Message(
            "executors.reply_without_json", "The reply holds no valid JSON object. {start}", start=start
        )
        return cls(text=text, fault=message)


def offer(call: Call, callee: Tool | Agent, answer: Answer) -> Sequence[Problem]:
    """Admits the answer, or changes nothing and gives its problems."""
    if answer.fault is not None:
        return [Problem((), answer.fault)]
    try:
        require_storable(answer.output, "the output")
        require_size(answer.output, "The output")
        schema = callee.document.output_schema if isinstance(callee, Tool) else None
        if schema is not None and (problems := output_problems(schema, answer.output)):
            return problems
        admit(call.run, call.step, answer.output, done_by_target(call.step))
    except Refusal as refusal:
        return refusal.problems or [Problem((), refusal.summary)]
    return []


def turn_down(
    call: Call, callee: Tool | Agent, answer: Answer, problems: Sequence[Problem]
) -> Attempt | None:
    """Ends the attempt, or gives the one in which an agent is asked again."""
    if isinstance(callee, Tool):
        if answer.fault is not None:
            call.fail(Failure(answer.fault))
        else:
            call.end("refused", f"The output of {callee.id} was refused.", problems)
        return None
    count = (call.attempt.refused or {}).get("count", 0) + 1
    if count >= callee.document.max_attempts:
        times = "once" if count == 1 else f"{count} times"
        call.fail(Failure(f"The output of {callee.id} was refused {times}: {problems[0]}", problems))
        return None
    reply = dumps(answer.output) if answer.text is None else answer.text
    listed = [sendable(str(problem)) for problem in problems[: limits.LISTED_PROBLEMS]]
    refused = {"count": count, "reply": sendable(reply[:_QUOTED_TO_AGENT]), "problems": listed}
    return call.attempt._replace(refused=refused)
