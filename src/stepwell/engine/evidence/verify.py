"""Verifying an evidence file, with no server and no database."""

import base64
from dataclasses import dataclass
from typing import Annotated, cast

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import Field

from stepwell.core import limits
from stepwell.core.attachments import attachments_of
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, JsonObject, brief, dumps, same, sha256
from stepwell.core.shapes import Shape, parse
from stepwell.engine.document.compiler import Workflow, compile_workflow
from stepwell.engine.evidence.assurance import Assurance, OutputAssurance
from stepwell.engine.evidence.carrying import signature_in
from stepwell.engine.evidence.children import report
from stepwell.engine.evidence.replay import BrokenHistory, replay
from stepwell.engine.evidence.seal import FORMAT, KEY_PREFIX
from stepwell.engine.evidence.succession import Replayed, check_succession
from stepwell.engine.machine.entries import (
    ANSWERS,
    Admitted,
    Answer,
    ChildStarted,
    Entry,
    Failed,
    Opened,
    Started,
    address_of,
    round_in,
    starters,
)
from stepwell.engine.machine.state import State
from stepwell.engine.machine.step import Answered
from stepwell.engine.machine.transitions import is_consequence
from stepwell.engine.values.marks import marked, unmarked
from stepwell.engine.values.sharing import unpack
from stepwell.schemas.validation import Schema, output_problems

_BROKEN = "This evidence does not hold. "


class _File(Shape):
    format: int
    run_id: str
    workflow_id: str
    version_id: str
    exported_at: str
    workflow: JsonObject
    input: JsonObject
    history: Annotated[list[JsonObject], Field(min_length=1)]
    values: JsonObject = Field(default={})
    children: list[JsonObject] = Field(default=[])
    continues: JsonObject | None = None
    public_key: str
    signature: str


class _Attached(Shape):
    path: list[str | int]
    file_id: str
    name: str
    media_type: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Verified:
    state: State
    signatures: list[JsonObject]
    votes: list[JsonObject]
    """Each vote, with the `action` that it chose."""
    replaced_tools: list[JsonObject]
    """The entries that admitted someone's answer in a tool's place."""
    verdicts: list[JsonObject]
    """The entries with a judge's or a tool's verdict, which are taken as recorded."""
    under_rules_1: int
    """How many entries, from the first on, were made and verified under rules 1."""
    assurance: list[OutputAssurance]
    children: dict[str, "Verified"]
    """By the id of each run that it started."""
    pasts: list[Replayed]
    """The run itself, and then its predecessors, nearest first."""
    predecessor: "Verified | None"


def verify(evidence: Json, trusted_key: str | None, *, depth: int = 0, successors: int = 0) -> Verified:
    """Raises a Refusal that names the first thing that does not hold."""
    if isinstance(evidence, dict) and isinstance(evidence.get("format"), int) and evidence["format"] > FORMAT:
        raise broken(f"It has format {evidence['format']}, which needs a newer release of Stepwell.")
    file = parse(_File, evidence, "the evidence file")
    if trusted_key not in (None, file.public_key):
        raise broken(f"It is signed with the key {file.public_key}, not with the trusted one.")
    if sha256(dumps(file.workflow)) != file.version_id:
        raise broken("The workflow is not the version that it names.")
    if file.children and depth >= limits.CHILD_DEPTH:
        raise broken(f"Its children nest more than {limits.CHILD_DEPTH} deep.")
    if file.continues and (depth or successors >= limits.SUCCESSORS):
        raise broken(f"It is a child that continues a run, or has over {limits.SUCCESSORS} predecessors.")
    children = {
        str(each.get("run_id")): _verify_part("child", each, file, depth + 1) for each in file.children
    }
    predecessor = (
        _verify_part("predecessor", file.continues, file, 0, successors + 1) if file.continues else None
    )
    pasts = predecessor.pasts if predecessor else []
    try:
        run = _check_history(file, history := _unpacked(file), children, pasts)
    except BrokenHistory as error:
        raise broken(f"{error}.") from None
    _check_signature(evidence)
    return Verified(
        state=run.state,
        signatures=[dict(found) for entry in run.history if (found := signature_in(entry, run.graph))],
        votes=[
            {**entry, "action": run.graph.steps[entry["step_id"]].choice(entry["output"])}
            for entry in history
            if entry["kind"] == "voted"
        ],
        replaced_tools=[entry for entry in history if entry.get("replaced_tool")],
        verdicts=[entry for entry in history if entry["kind"] == "verdict"],
        under_rules_1=next((entry["seq"] for entry in history if "rules" in entry), run.state.length),
        assurance=Assurance(run.graph, run.state, run).rows(),
        children=children,
        pasts=[run, *pasts],
        predecessor=predecessor,
    )


def _verify_part(what: str, part: JsonObject, whole: _File, depth: int, successors: int = 0) -> Verified:
    try:
        return verify(part, whole.public_key, depth=depth, successors=successors)
    except Refusal as refusal:
        raise broken(
            f"In its {what} {brief(part.get('run_id'))}: {refusal.message.removeprefix(_BROKEN)}"
        ) from None


def _unpacked(file: _File) -> list[JsonObject]:
    for digest, value in file.values.items():
        if sha256(dumps(value)) != digest:
            raise broken(f"The value {brief(digest)} does not match its hash.")
    try:
        return [unpack(entry, file.values) for entry in file.history]
    except (LookupError, TypeError, ValueError, AttributeError):
        raise broken("An entry shares a value that the file lacks, or that has no place in it.") from None


def _check_history(
    file: _File, history: list[JsonObject], verified: dict[str, Verified], pasts: list[Replayed]
) -> Replayed:
    try:
        workflow = compile_workflow(file.workflow)
    except KeyError as error:
        raise broken(f"Its workflow names the step {error}, and has no such step.") from None
    state = replay(workflow.graph, history, file.history)
    run = Replayed(file.run_id, workflow.graph, state, cast(list[Entry], history))
    for name in ("run_id", "workflow_id", "version_id", "input"):
        if dumps(history[0].get(name)) != dumps(getattr(file, name)):
            raise BrokenHistory(0, f"its {name} is not the file's")
    if problems := output_problems(workflow.document.input_schema or {}, file.input):
        raise BrokenHistory(0, f"the input does not fit its schema: {problems[0]}")
    children = {run_id: each.pasts[0].history for run_id, each in verified.items()}
    if len(children) < len(file.children):
        raise broken("It holds one child twice.")
    _check_answers(workflow, run.history, children)
    check_succession(run, pasts)
    _check_verdicts([*pasts, run])
    _check_attachments(workflow, history)
    if children:
        raise broken(f"It holds the run {next(iter(children))}, which it did not start.")
    return run


def _check_answers(workflow: Workflow, history: list[Entry], children: dict[str, list[Entry]]) -> None:
    """Applies what the host demands of who answers, and replay therefore does not.

    It takes the history of each child that the run started out of `children`.
    """
    started, rules = cast(Started, history[0]), 1
    openings: dict[str, Opened] = {}
    earlier: list[Answer] = []
    reports: dict[int, Admitted | Failed | None] = {}
    for seq, entry in enumerate(history):
        rules = entry.get("rules", rules)
        if entry["kind"] == "opened":
            openings[address_of(entry)] = entry
        elif entry["kind"] == "child_started":
            opening = openings[address_of(entry)]
            reports[opening["seq"]] = _child_report(
                started, opening, entry, children.pop(entry["run_id"], None)
            )
        elif entry["kind"] == "admitted" or entry["kind"] == "failed" or entry["kind"] == "voted":
            child = reports.get((opening := openings[address_of(entry)])["seq"])
            if "carried" not in entry and entry.get("behind") != (child and child.get("behind")):
                raise BrokenHistory(seq, "it does not name the people behind its step's child")
            if entry["kind"] != "failed" and not is_consequence(entry):
                _check_answer(
                    workflow, Answered(entry, history[seq - 1], opening, started, earlier, child), rules
                )
            earlier.append(entry)


def _check_answer(workflow: Workflow, answered: Answered, rules: int) -> None:
    entry = answered.entry
    seq, step = entry["seq"], workflow.graph.at(address_of(entry))
    if not isinstance(entry.get("by"), str) or not isinstance(answered.started.get("by"), str):
        raise BrokenHistory(seq, "it does not say who answered")
    if entry.get("replaced_tool") and rules > 1 and step.id not in workflow.overridable:
        raise BrokenHistory(seq, f'nobody may answer in the place of step "{step.id}"')
    if "carried" not in entry and (fault := step.evidence_fault(answered)):
        raise BrokenHistory(seq, fault)


def _check_verdicts(runs: list[Replayed]) -> None:
    judged: dict[str, bool] = {}
    verdicts = (entry for run in runs for entry in run.history if entry["kind"] == "verdict")
    for entry in (each for each in verdicts if each.get("channel") == "agent"):
        if judged.setdefault(entry["question"], entry["pass"]) != entry["pass"]:
            raise BrokenHistory(entry["seq"], "the judge had already given another verdict on this question")


def _check_attachments(workflow: Workflow, history: list[JsonObject]) -> None:
    """Demands that each entry lists the attachments that its schema declares, and no file that it lacks."""
    input_schema = Schema.of(workflow.document.input_schema or {})
    for entry in history:
        listed = [parse(_Attached, each, "the evidence file") for each in attachments_of(entry)]
        if listed and len(unmarked(marked(entry))[1]) != len(listed):
            raise BrokenHistory(entry["seq"], "it lists a file that is not among its values")
        if entry["kind"] in ("started", "admitted", "voted") and "stopped" not in entry.get("trigger", ()):
            is_input = entry["kind"] == "started"
            root = "input" if is_input else "output"
            schema = input_schema if is_input else workflow.graph.steps[entry["step_id"]].output_schema
            declared = {(root, *at) for at, _ in workflow.attachments_in(schema, entry[root])}
            if declared - {tuple(each.path) for each in listed}:
                raise BrokenHistory(entry["seq"], "it does not record the file of one of its attachments")


def _child_report(
    started: Started, opening: Opened, note: ChildStarted, child: list[Entry] | None
) -> Admitted | Failed | None:
    """Holds a child's start to the step that started it, and gives what came of it if it has ended."""
    if child is None:
        raise BrokenHistory(note["seq"], "the evidence of the child that it started is missing")
    its, given = cast(Started, child[0]), cast(JsonObject, opening.get("given", {}))
    parent = {"run_id": started["run_id"], **round_in(note), "starters": sorted(starters(started))}
    if (
        its.get("parent") != parent
        or its["by"] != started["by"]
        or not same(its["input"], given.get("input"))
    ):
        raise BrokenHistory(note["seq"], "its child was not started by this step, with what the step gave")
    if (last := child[-1])["kind"] != "ended":
        return None
    return report(its, (cast(Answer, each) for each in child if each["kind"] in ANSWERS), last)


def _check_signature(evidence: JsonObject) -> None:
    signed = dumps({name: value for name, value in evidence.items() if name != "signature"}).encode()
    try:
        key = Ed25519PublicKey.from_public_bytes(_decoded(evidence["public_key"].removeprefix(KEY_PREFIX)))
        key.verify(_decoded(evidence["signature"]), signed)
    except (InvalidSignature, ValueError):
        raise broken(
            "The signature does not match: something was changed or removed after the export."
        ) from None


def _decoded(text: str) -> bytes:
    """Decodes base64. It has spare bits, so only the one true spelling is taken."""
    if base64.b64encode(raw := base64.b64decode(text)).decode() != text:
        raise ValueError(text)
    return raw


def broken(cause: str) -> Refusal:
    return Refusal("VALIDATION_ERROR", _BROKEN + cause)
