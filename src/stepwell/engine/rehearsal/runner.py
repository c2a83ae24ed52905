"""Running a workflow on scripted answers, with no server, no clock, and no tool but `tool:text.split`."""

from collections.abc import Collection, Iterator
from typing import cast

from stepwell.core.clock import format_time, parse_time
from stepwell.core.errors import Problem, Refusal
from stepwell.core.jsondata import JsonObject, brief, require_size, same
from stepwell.core.text import hint
from stepwell.engine.checks.verdicts import Question
from stepwell.engine.document.compiler import Workflow
from stepwell.engine.machine.admission import VerdictsNeeded, output_hash
from stepwell.engine.machine.bounds import advance_within_bounds
from stepwell.engine.machine.entries import (
    GUEST,
    Closing,
    Entry,
    Event,
    Note,
    Opened,
    Subject,
    TimerRang,
    Verdict,
    about,
    address_of,
)
from stepwell.engine.machine.state import State
from stepwell.engine.machine.step import Step
from stepwell.engine.machine.transitions import InvalidTransition
from stepwell.engine.rehearsal.script import SCHEMA, Answer, Case
from stepwell.engine.steps.tool import TEXT_SPLIT
from stepwell.engine.values.sharing import Values
from stepwell.schemas.validation import output_problems
from stepwell.splitting.parts import CannotSplit, split

STARTED_AT = "2030-01-01T09:00:00.000000Z"
_SHOWN = 10


def rehearse(workflow: Workflow, case: Case) -> list[Problem]:
    """Lists where a run departs from the case, by path within it. It stops at the first answer that does."""
    if faults := list(_start_faults(workflow, case)):
        return faults
    run = _Rehearsal(workflow, case)
    run.take(
        {
            "kind": "started",
            "run_id": "rehearsal",
            "workflow_id": workflow.document.id,
            "version_id": "",
            "by": case.started_by or "rehearsal",
            "input": case.input,
        }
    )
    run.split_texts()
    for index, answer in enumerate(case.answers):
        if faults := list(run.answer(answer)):
            return [fault.under("answers", index) for fault in faults]
        run.split_texts()
    return [fault.under("expect") for fault in run.surprises()]


def _start_faults(workflow: Workflow, case: Case) -> Iterator[Problem]:
    document = workflow.document
    yield from (fault.under("input") for fault in output_problems(document.input_schema or {}, case.input))
    needed = document.subject and {"single": "record", "multiple": "records"}[document.subject.arity]
    for key, given in (("record", case.record), ("records", case.records)):
        if key == needed and given is None:
            yield Problem((key,), "is required, as the workflow has a subject")
        elif key != needed and given is not None:
            yield Problem((key,), f"the workflow does not read {key}; remove it")


class _Rehearsal:
    """A run in memory, which also gives the machine its facts."""

    def __init__(self, workflow: Workflow, case: Case) -> None:
        self._graph, self._case = workflow.graph, case
        self._state = State.before_start(workflow.graph)
        self._history: list[Entry] = []
        self._now = parse_time(STARTED_AT)
        scripted = {answer.step for answer in case.answers}
        self._splits = {
            key for key, step in self._graph.steps.items() if step.target == TEXT_SPLIT
        } - scripted
        self._stuck: dict[int, str] = {}
        """Why a split has failed, by the entry that opened its step."""

    def entry(self, seq: int) -> Entry:
        return self._history[seq]

    def exists(self, catalog: str, ids: list[str]) -> Collection[str]:
        return set(ids) & set(getattr(self._case.exists, catalog))

    def subject(self) -> Subject | None:
        if self._case.record is not None:
            return {"record": _as_read(self._case.record, 1)}
        if self._case.records is not None:
            return {"records": [_as_read(each, number) for number, each in enumerate(self._case.records, 1)]}
        return None

    def take(self, event: Event) -> None:
        event["at"] = format_time(self._now)
        bounded = advance_within_bounds(self._graph, self._state, event, self, Values(), None)
        self._state, entries, _ = bounded.move
        self._history += entries

    def split_texts(self) -> None:
        """Answers the open steps of `tool:text.split` that the script leaves to it."""
        while due := [
            step
            for step in map(self._graph.at, self._state.open)
            if step.id in self._splits
            and not step.spreads
            and self._state.open[step.address] not in self._stuck
        ]:
            step, seq = due[0], self._state.open[due[0].address]
            given = self._opening(step).get("given") or {}
            try:
                output = {"parts": split(given.get("text"), given.get("by"))}
                require_size(output, "The output")
                self._admit(step, output)
            except (CannotSplit, Refusal) as error:
                self._stuck[seq] = error.message if isinstance(error, Refusal) else str(error)
                if self._graph.goes_on_without(step):
                    self._take_about(step, {"kind": "failed", "reason": self._stuck[seq]})

    def answer(self, answer: Answer) -> Iterator[Problem]:
        if (step := self._graph.steps.get(answer.step)) is None:
            written = (step_id for step_id in self._graph.steps if ":" not in step_id)
            yield Problem(("step",), f"the workflow has no such step. {hint(answer.step, written)}")
        elif step.spreads and answer.index is None and not answer.time_passes:
            yield Problem(("index",), "is required, as the step has for_each")
        elif not step.spreads and answer.index is not None:
            yield Problem(("index",), "the step has no for_each; remove it")
        else:
            yield from self._answer_open(step if answer.index is None else step.item(answer.index), answer)

    def _answer_open(self, step: Step, answer: Answer) -> Iterator[Problem]:
        if step.address not in self._state.open:
            yield Problem(("step",), f'"{step.address}" is not open: {self._situation()}')
        elif answer.time_passes:
            yield from self._pass_time(step)
        elif not step.has_output:
            yield Problem((), "a wait takes no answer. End it with time_passes: true")
        elif answer.cannot_do is not None:
            yield from self._give_up(step, answer.cannot_do)
        else:
            yield from self._submit(step, answer)

    def surprises(self) -> Iterator[Problem]:
        expect, state, gave = self._case.expect, self._state, self._history[-1].get("output", {})
        status = "running" if expect.open and "status" not in expect.model_fields_set else expect.status
        if state.status != status:
            yield Problem(("status",), f"expected {status}, but {self._situation()}")
        elif "outcome" in expect.model_fields_set and state.outcome != expect.outcome:
            yield Problem(("outcome",), f"expected {brief(expect.outcome)}, but it is {brief(state.outcome)}")
        elif expect.output is not None and not same(expect.output, gave):
            yield Problem(("output",), f"expected {brief(expect.output, 400)}, but it is {brief(gave, 400)}")
        elif expect.open is not None and set(expect.open) != {each.partition("[")[0] for each in state.open}:
            yield Problem(("open",), f"expected {brief(expect.open)}, but {self._situation()}")

    def _opening(self, step: Step) -> Opened:
        return cast(Opened, self._history[self._state.open[step.address]])

    def _take_about(self, step: Step, event: Closing | Note) -> None:
        self.take(about(self._state.round_of(self._graph, step), event))

    def _admit(self, step: Step, output: JsonObject | None, by: str | None = None) -> None:
        guests = self._opening(step).get("guests", [])
        by = by or step.target or next(iter(guests), None) or self._case.started_by or "rehearsal"
        channel = GUEST if by in guests else "rehearsal"
        answer = {"kind": "voted" if step.counts_votes else "admitted", "by": by, "channel": channel}
        self._take_about(step, cast(Closing, {**answer, "output": output}))

    def _submit(self, step: Step, answer: Answer) -> Iterator[Problem]:
        gates = self._graph.gates.get(step.id, [])
        known = [rule.says for gate in gates for rule in gate.rules] + [SCHEMA]
        named = [("refused_by", says) for says in answer.refused_by]
        named += [("verdicts", says) for says in answer.verdicts]
        for key, says in named:
            if says not in known:
                yield Problem((key,), f'no check of this step says "{says}". {hint(says, known)}')
                return
        try:
            require_size(answer.output, "The output")
            try:
                self._admit(step, answer.output, answer.by)
            except VerdictsNeeded as needed:
                if faults := list(self._give_verdicts(step, answer, needed.questions)):
                    yield from faults[:1]
                    return
                self._admit(step, answer.output, answer.by)
        except InvalidTransition as error:
            yield Problem(("by",), f"{error}. Give each vote another person's email")
        except Refusal as refusal:
            yield from _unexpected(refusal, answer.refused_by)
            if step.address in self._state.verdicts:
                self._count_refusal(step, answer)
        else:
            if answer.refused_by:
                yield Problem(("refused_by",), "the output was admitted")

    def _give_verdicts(self, step: Step, answer: Answer, questions: list[Question]) -> Iterator[Problem]:
        """Records the script's verdicts. An optional check that it leaves out counts as not applied."""
        for question in questions:
            check = question.check
            if (given := answer.verdicts.get(check.says, check.optional or None)) is None:
                yield Problem(
                    ("verdicts",), f'needs a verdict on "{check.says}": true, false, or a tool\'s output'
                )
            elif not isinstance(given, bool) and check.callee_kind != "tool":
                yield Problem(("verdicts", check.says), "a judge's verdict is true or false")
            verdict: Verdict = {
                "kind": "verdict",
                "by": check.target,
                "says": check.says,
                "question": question.key,
                "output_hash": output_hash(answer.output),
                "pass": given is not False,
                "reason": "the script says so",
            }
            if not isinstance(given, bool):
                verdict["result"] = given
            self._take_about(step, verdict)

    def _count_refusal(self, step: Step, answer: Answer) -> None:
        self._take_about(step, {"kind": "refused", "output_hash": output_hash(answer.output)})
        since = self._history[self._state.open[step.address] :]
        tries = sum(each["kind"] == "refused" and address_of(each) == step.address for each in since)
        if tries >= step.max_tries:
            self._take_about(step, {"kind": "failed", "reason": f"its checks refused {step.max_tries} tries"})

    def _give_up(self, step: Step, reason: str) -> Iterator[Problem]:
        if "failed" not in step.events:
            yield Problem(
                ("cannot_do",), "this step cannot be given up. Give an output; a task's has its _action"
            )
        # A tool or agent that fails stays open for another attempt, unless it has an error edge.
        elif step.target is None or self._graph.goes_on_without(step):
            self._take_about(step, {"kind": "failed", "reason": reason})

    def _pass_time(self, step: Step) -> Iterator[Problem]:
        if not (timer := step.first_timer(self._opening(step))):
            yield Problem(("time_passes",), f'"{step.id}" is not a wait and has no timeout')
            return
        self._now = max(self._now, timer.at)
        self._take_about(step, TimerRang(kind=timer.event))

    def _situation(self) -> str:
        if self._state.status == "running":
            causes = (f". {self._stuck[seq]}" for seq in self._state.open.values() if seq in self._stuck)
            return f"the run is waiting for {', '.join(self._state.open)}{''.join(causes)}"
        return f"the run has {self._state.status}" + (f". {self._state.error}" if self._state.error else "")


def _as_read(fields: JsonObject, number: int) -> JsonObject:
    return {"record_id": f"record-{number}", "version": 1, **fields}


def _unexpected(refusal: Refusal, expected: list[str]) -> Iterator[Problem]:
    if not expected or not refusal.problems:
        for problem in refusal.as_problems()[:_SHOWN]:
            yield Problem(("output", *problem.path), f"refused: {problem.message}")
        return
    actual = dict.fromkeys(problem.says or SCHEMA for problem in refusal.problems)
    for says in expected:
        if says not in actual:
            others = ", ".join(f'"{each}"' for each in actual)
            yield Problem(("refused_by",), f'it passed "{says}", and was refused only by {others}')
