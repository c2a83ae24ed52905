"""Verifying an evidence file, with no server and no database."""

import base64
from dataclasses import dataclass
from typing import Annotated, cast

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import Field

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, JsonObject, dumps, sha256
from stepwell.core.shapes import Shape, parse
from stepwell.engine.document.compiler import Workflow, compile_workflow
from stepwell.engine.evidence.assurance import Assurance, OutputAssurance
from stepwell.engine.evidence.origins import WholeHistory
from stepwell.engine.evidence.replay import BrokenHistory, replay
from stepwell.engine.evidence.seal import FORMAT, KEY_PREFIX
from stepwell.engine.machine.entries import Admitted, Entry, Opened, Started
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.state import State
from stepwell.engine.machine.step import Answered
from stepwell.schemas.validation import output_problems


class _File(Shape):
    format: int
    run_id: str
    workflow_id: str
    version_id: str
    exported_at: str
    workflow: JsonObject
    input: JsonObject
    history: Annotated[list[JsonObject], Field(min_length=1)]
    public_key: str
    signature: str


@dataclass(frozen=True)
class Verified:
    state: State
    signatures: list[JsonObject]
    replaced_tools: list[JsonObject]
    """The entries that admitted someone's answer in a tool's place."""
    verdicts: list[JsonObject]
    """The entries with a judge's or a tool's verdict, which are taken as recorded."""
    under_rules_1: int
    """How many entries, from the first on, were made and verified under rules 1."""
    assurance: list[OutputAssurance]


def verify(evidence: Json, trusted_key: str | None) -> Verified:
    """Raises a Refusal that names the first thing that does not hold."""
    if isinstance(evidence, dict) and isinstance(evidence.get("format"), int) and evidence["format"] > FORMAT:
        raise _broken(f"It has format {evidence['format']}, which needs a newer release of Stepwell.")
    file = parse(_File, evidence, "the evidence file")
    if trusted_key not in (None, file.public_key):
        raise _broken(f"It is signed with the key {file.public_key}, not with the trusted one.")
    if sha256(dumps(file.workflow)) != file.version_id:
        raise _broken("The workflow is not the version that it names.")
    try:
        graph, state = _check_history(file)
    except BrokenHistory as error:
        raise _broken(f"{error}.") from None
    _check_signature(evidence)
    signed = [entry for entry in file.history if entry["kind"] == "signed"]
    replaced = [entry for entry in file.history if entry.get("replaced_tool")]
    older = next((entry["seq"] for entry in file.history if "rules" in entry), state.length)
    verdicts = [entry for entry in file.history if entry["kind"] == "verdict"]
    assurance = Assurance(graph, state, WholeHistory(cast(list[Entry], file.history)))
    return Verified(state, signed, replaced, verdicts, older, assurance.rows())


def _check_history(file: _File) -> tuple[Graph, State]:
    try:
        workflow = compile_workflow(file.workflow)
    except KeyError as error:
        raise _broken(f"Its workflow names the step {error}, and has no such step.") from None
    state = replay(workflow.graph, file.history)
    for name in ("run_id", "workflow_id", "version_id", "input"):
        if dumps(file.history[0].get(name)) != dumps(getattr(file, name)):
            raise BrokenHistory(0, f"its {name} is not the file's")
    if problems := output_problems(workflow.document.input_schema or {}, file.input):
        raise BrokenHistory(0, f"the input does not fit its schema: {problems[0]}")
    _check_answers(workflow, cast(list[Entry], file.history))
    return workflow.graph, state


def _check_answers(workflow: Workflow, history: list[Entry]) -> None:
    """Applies what the host demands of who answers, and replay therefore does not."""
    started, rules = cast(Started, history[0]), 1
    openings: dict[str, Opened] = {}
    earlier: list[Admitted] = []
    judged: dict[str, bool] = {}
    for seq, entry in enumerate(history):
        rules = entry.get("rules", rules)
        if entry["kind"] == "opened":
            openings[entry["step_id"]] = entry
        elif entry["kind"] == "verdict" and entry.get("channel") == "agent":
            if judged.setdefault(entry["question"], entry["pass"]) != entry["pass"]:
                raise BrokenHistory(seq, "the judge had already given another verdict on this question")
        elif entry["kind"] == "admitted":
            if not isinstance(entry.get("by"), str) or not isinstance(started.get("by"), str):
                raise BrokenHistory(seq, "it does not say who answered")
            step = workflow.graph.steps[entry["step_id"]]
            if entry.get("replaced_tool") and rules > 1 and step.id not in workflow.overridable:
                raise BrokenHistory(seq, f'nobody may answer in the place of step "{step.id}"')
            if fault := step.evidence_fault(
                Answered(entry, history[seq - 1], openings[step.id], started, earlier)
            ):
                raise BrokenHistory(seq, fault)
            earlier.append(entry)


def _check_signature(evidence: JsonObject) -> None:
    signed = dumps({name: value for name, value in evidence.items() if name != "signature"}).encode()
    try:
        key = Ed25519PublicKey.from_public_bytes(_decoded(evidence["public_key"].removeprefix(KEY_PREFIX)))
        key.verify(_decoded(evidence["signature"]), signed)
    except (InvalidSignature, ValueError):
        raise _broken(
            "The signature does not match: something was changed or removed after the export."
        ) from None


def _decoded(text: str) -> bytes:
    """Decodes base64. It has spare bits, so only the one true spelling is taken."""
    if base64.b64encode(raw := base64.b64decode(text)).decode() != text:
        raise ValueError(text)
    return raw


def _broken(cause: str) -> Refusal:
    return Refusal("VALIDATION_ERROR", f"This evidence does not hold. {cause}")
