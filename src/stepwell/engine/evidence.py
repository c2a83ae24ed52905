"""The evidence file: a run's workflow, input and history under the server's signature."""

import base64
from dataclasses import dataclass
from typing import Annotated

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, JsonObject, dumps, sha256
from stepwell.core.shapes import Shape, parse
from stepwell.engine.admission import chosen_action
from stepwell.engine.compiler import Workflow, compile_workflow
from stepwell.engine.graph import Graph, Step
from stepwell.engine.history import BrokenHistory, replay
from stepwell.engine.separation import barred, signed_digest
from stepwell.engine.state import State
from stepwell.schemas.validation import output_problems

FORMAT = 2
_KEY_PREFIX = "ed25519:"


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
    under_rules_1: int
    """How many entries, from the first on, were made and verified under rules 1."""


def public_key_text(key: Ed25519PrivateKey) -> str:
    return _KEY_PREFIX + base64.b64encode(key.public_key().public_bytes_raw()).decode()


def seal(
    workflow: JsonObject, history: list[JsonObject], exported_at: str, key: Ed25519PrivateKey
) -> JsonObject:
    """The signature covers all the rest, as compact UTF-8 JSON in this order."""
    evidence = {
        "format": FORMAT,
        **{name: history[0][name] for name in ("run_id", "workflow_id", "version_id")},
        "exported_at": exported_at,
        "workflow": workflow,
        "input": history[0]["input"],
        "history": history,
        "public_key": public_key_text(key),
    }
    return {**evidence, "signature": base64.b64encode(key.sign(dumps(evidence).encode())).decode()}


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
        state = _check_history(file)
    except BrokenHistory as error:
        raise _broken(f"{error}.") from None
    _check_signature(evidence)
    signed = [entry for entry in file.history if entry["kind"] == "signed"]
    replaced = [entry for entry in file.history if entry.get("replaced_tool")]
    return Verified(state, signed, replaced, _under_rules_1(file.history))


def _under_rules_1(history: list[JsonObject]) -> int:
    return next((entry["seq"] for entry in history if "rules" in entry), len(history))


def _check_history(file: _File) -> State:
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
    _check_tasks(workflow.graph, file.history)
    _check_tools(workflow, file.history)
    return state


def _check_tasks(graph: Graph, history: list[JsonObject]) -> None:
    shown: dict[str, Json] = {}
    admitted: list[JsonObject] = []
    for entry in history:
        if entry["kind"] == "opened":
            shown[entry["step_id"]] = entry.get("given", {})
        elif entry["kind"] == "admitted":
            step = graph.steps[entry["step_id"]]
            if not isinstance(entry.get("by"), str) or not isinstance(history[0].get("by"), str):
                raise BrokenHistory(entry["seq"], "it does not say who answered")
            if step.human and entry["by"] in barred(step.human, history[0], admitted):
                raise BrokenHistory(entry["seq"], f"not_by bars {entry['by']} from this step")
            _check_signed(step, entry, history[entry["seq"] - 1], shown[step.id])
            admitted.append(entry)


def _check_tools(workflow: Workflow, history: list[JsonObject]) -> None:
    under_rules_1 = _under_rules_1(history)
    for entry in (each for each in history if each["kind"] == "admitted"):
        step, replaced = workflow.graph.steps[entry["step_id"]], entry.get("replaced_tool")
        if step.target is not None and entry["by"] != step.target and not replaced:
            raise BrokenHistory(entry["seq"], f"it is not the answer of {step.target}, and does not say so")
        if replaced and entry["seq"] >= under_rules_1 and step.id not in workflow.overridable:
            raise BrokenHistory(entry["seq"], f'nobody may answer in the place of step "{step.id}"')


def _check_signed(step: Step, entry: JsonObject, before: JsonObject, shown: Json) -> None:
    if (action := chosen_action(step, entry["output"])) and action.sign:
        same = {name: entry[name] for name in ("step_id", "round", "by")}
        expected = {
            **same,
            "kind": "signed",
            "action": action.id,
            "digest": signed_digest(shown, entry["output"]),
        }
        if any(before.get(name) != value for name, value in expected.items()):
            raise BrokenHistory(entry["seq"], "its action needs a signature over what was shown and answered")


def _check_signature(evidence: JsonObject) -> None:
    signed = dumps({name: value for name, value in evidence.items() if name != "signature"}).encode()
    try:
        key = Ed25519PublicKey.from_public_bytes(_decoded(evidence["public_key"].removeprefix(_KEY_PREFIX)))
        key.verify(_decoded(evidence["signature"]), signed)
    except (InvalidSignature, ValueError):
        raise _broken(
            "The signature does not match: something was changed or removed after the export."
        ) from None


def _decoded(text: str) -> bytes:
    """Base64 has spare bits, so only the one true spelling is taken."""
    if base64.b64encode(raw := base64.b64decode(text)).decode() != text:
        raise ValueError(text)
    return raw


def _broken(cause: str) -> Refusal:
    return Refusal("VALIDATION_ERROR", f"This evidence does not hold. {cause}")
