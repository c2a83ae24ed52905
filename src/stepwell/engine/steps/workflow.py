"""A step that runs another workflow as its child, and waits for its end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject, same
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Shape
from stepwell.engine.lint.draft import Doubt, Draft, unknown
from stepwell.engine.lint.known import Known, KnownWorkflow
from stepwell.engine.lint.references import Moment, spelling_faults, template_faults
from stepwell.engine.machine.commands import DropChild, StartChild
from stepwell.engine.machine.entries import Admitted, Origin
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.step import Answered
from stepwell.engine.machine.transitions import CLOSINGS
from stepwell.engine.steps.base import Common, CompiledStep, WrittenGraphStep
from stepwell.engine.steps.tool import input_faults
from stepwell.engine.values.bindings import Form, compile_template
from stepwell.engine.values.paths import EACH

_AI: list[Origin] = ["ai"]
_WEAKEST_FIRST: tuple[Origin, ...] = (
    "ai",
    "replaced_tool",
    "through_assistant",
    "guest",
    "person",
    "event",
    "tool",
    "record",
)


@dataclass(frozen=True, kw_only=True)
class ChildRun(CompiledStep):
    """Its `given` has the child's `input`, and its `record_id` if it has one."""

    kind = "workflow"
    events = frozenset({"admitted", "failed", "timed_out", "child_started", "attempt_failed", "retried"})
    commands = dict.fromkeys(CLOSINGS, DropChild()) | {
        "opened": StartChild(),
        "retried": StartChild(again=True),
    }
    takes_for_each = True
    by_starter = True

    workflow_id: str

    @property
    def doer(self) -> tuple[str, str]:
        return self.kind, self.workflow_id

    def origin(self, admitted: Admitted, within: Path) -> Origin | None:
        return next((each for each in _WEAKEST_FIRST if each in _origins(admitted, within)), None)

    def passes_on(self, admitted: Admitted, within: Path) -> Json:
        return self.given if "input" in _origins(admitted, within) else None

    def evidence_fault(self, answered: Answered) -> str | None:
        entry, child = answered.entry, answered.child
        if child is None or child["kind"] != "admitted":
            return "no child of this step has completed"
        is_same = same(entry["output"], child["output"]) and entry.get("files") == child.get("files")
        if entry["by"] != self.workflow_id or not is_same:
            return "it is not what the step's child gave"
        return None

    def declared_output(self, draft: Draft) -> JsonObject:
        child = draft.workflow(self.workflow_id)
        values: JsonObject = {"properties": {name: {} for name in child.outputs}} if child else {}
        keys = {
            "run_id": {"type": "string"},
            "outcome": {"type": ["string", "null"]},
            "output": {"type": "object", **values},
        }
        return {"type": "object", "properties": keys}

    def faults(self, draft: Draft, at: Path) -> Iterator[Problem]:
        at = (*at, "run_workflow" if draft.form == "list" else "config")
        yield from spelling_faults(draft, draft.written_at(at), at)
        yield from template_faults(draft, self.given, Moment(self.id), at)
        if cycle := _cycle(draft.known, [draft.written["id"], self.workflow_id]):
            yield Problem.at(
                (*at, "workflow_id"),
                "lint.cycle",
                "a workflow cannot run itself, even through others: {cycle}",
                cycle=" > ".join(cycle),
            )
        elif child := draft.workflow(self.workflow_id):
            yield from self._child_faults(draft, child, at)
        elif draft.known:
            what = Message("lint.workflow", "workflow")
            yield unknown((*at, "workflow_id"), what, self.workflow_id, draft.known.workflow_ids())

    def _child_faults(self, draft: Draft, child: KnownWorkflow, at: Path) -> Iterator[Problem]:
        if child.input_schema is not None and isinstance(given := self.given["input"], dict):
            taker = Message("lint.the_child", "the workflow")
            yield from (each.under(*at, "input") for each in input_faults(child.input_schema, given, taker))
        if fault := subject_fault(child.arity, has_record="record_id" in self.given):
            yield Problem((*at, "record_id"), fault)
        if fault := disclosure_fault(child.discloses, draft.discloses):
            yield Problem((*at, "workflow_id"), fault)
        ours = draft.written.get("starters")
        if child.starters and not (
            ours and all(set(ours[key]) <= set(child.starters.get(key, ())) for key in ours)
        ):
            fault = Message(
                "lint.child_starters",
                "not all who can start this workflow are among that one's `starters`, and their runs "
                "would fail here",
            )
            yield Doubt((*at, "workflow_id"), fault)


def subject_fault(arity: str | None, *, has_record: bool) -> Message | None:
    if arity == "multiple":
        return Message("lint.child_of_many", "a workflow that runs on a set of records cannot be a child")
    if arity is None and has_record:
        return Message("lint.child_takes_no_record", "that workflow does not run on a record. Leave it out")
    if arity is not None and not has_record:
        return Message("lint.child_needs_record", "is required, as that workflow runs on a record")
    return None


def disclosure_fault(of_child: Sequence[str], of_parent: Sequence[str]) -> Message | None:
    if missing := [name for name in of_child if name not in of_parent]:
        return Message(
            "lint.child_discloses",
            "that workflow discloses {names}, so this one must list the same in its own `discloses`",
            names=", ".join(missing),
        )
    return None


def child_ids(graph: Graph) -> frozenset[str]:
    return frozenset(step.workflow_id for step in graph.steps.values() if isinstance(step, ChildRun))


def _origins(admitted: Admitted, within: Path) -> set[Origin]:
    """Gives the origins of the values at a path. The outcome hangs on all of the child's work."""
    origins = admitted.get("origins", {"": _AI})
    if within[:1] == ("output",) and within[1:2] not in ((), (EACH,)):
        return set(origins.get(str(within[1]), _AI))
    return set() if within[:1] == ("run_id",) else set().union(*origins.values())


def _cycle(known: Known | None, chain: list[str]) -> list[str] | None:
    """Finds a chain of children that leads back to the first workflow of this one."""
    pending, seen = [chain], set[str]()
    while pending:
        chain = pending.pop()
        child = known.workflow(chain[-1]) if known and chain[-1] not in seen else None
        if chain[0] in (chain[-1], child and child.id):
            return chain
        seen.add(chain[-1])
        pending += [[*chain, each] for each in sorted(child.children if child else ())]
    return None


class RunWorkflow(Shape):
    workflow_id: Id
    input: JsonObject = Field(default={})
    """Its input, with bindings at any depth."""
    record_id: JsonObject | Id | None = None
    """A binding, if it has a subject."""

    def compile(self, common: Common, form: Form) -> ChildRun:
        written = {"input": self.input, **({} if self.record_id is None else {"record_id": self.record_id})}
        return ChildRun(**common, workflow_id=self.workflow_id, given=compile_template(written, form))


class WorkflowStep(WrittenGraphStep):
    kind: Literal["workflow"]
    config: RunWorkflow

    def compile(self) -> ChildRun:
        return self.config.compile(self.common(), "graph")
