"""`stepwell evidence` and `stepwell verify`."""

from pathlib import Path

from stepwell.cli.connection import connect, read_text
from stepwell.cli.options import TARGET, Local, Target, note, show
from stepwell.core import limits
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, JsonObject, loads, require_storable
from stepwell.core.messages import verbatim
from stepwell.engine.evidence.assurance import OutputAssurance
from stepwell.engine.evidence.verify import Verified
from stepwell.engine.evidence.verify import verify as verify_evidence
from stepwell.engine.machine.entries import address_of

# A history entry wraps outputs and bindings, which may each nest to the limit.
_NESTING = 3 * limits.NESTING + 2 * limits.CHILD_DEPTH
_AGAINST = {
    "input": "the input",
    "source": "a source",
    "tool": "a tool's verdict",
    "judge": "a judge's verdict",
}
_ORIGINS = {
    "input": "the input",
    "record": "records",
    "tool": "a tool",
    "event": "an event",
    "person": "a person",
    "ai": "an AI",
    "replaced_tool": "someone in a tool's place",
    "through_assistant": "a task answered outside the browser",
}


def evidence(run_id: str, /, *, target: Target = TARGET) -> None:
    """Export the signed history of a run, as JSON."""
    with connect(target) as stepwell:
        show(target, stepwell.call("get_evidence", {"run_id": run_id}))


def verify(file: Path, /, *, public_key: str | None = None, json: bool = False) -> None:
    """Verify an evidence file. This needs no server and no database.

    Parameters
    ----------
    public_key
        The server's key, as `stepwell call get_evidence_key` prints it, from a source that you trust.
    json
        Print the result as JSON.
    """
    document = loads(read_text(file), "the evidence file", object_pairs_hook=_without_repeats)
    require_storable(document, "the evidence file", nesting=_NESTING)
    verified = verify_evidence(document, public_key and public_key.strip())
    key = {"public_key": document["public_key"], "key_trusted": public_key is not None}
    result = {**_summary(document["run_id"], verified), **key}
    show(Local(json=json), result, _text(result))
    if public_key is None:
        note(
            "No trusted public key was given, so this shows only that the file agrees with itself: anyone "
            "could have made it. Pass the server's key with --public-key."
        )


def _summary(run_id: str, verified: Verified) -> JsonObject:
    def keys(entry: JsonObject, *names: str) -> JsonObject:
        return {name: entry[name] for name in names if name in entry}

    state, children = verified.state, [_summary(*each) for each in verified.children.items()]
    return {
        "run_id": run_id,
        "entries": state.length,
        "status": state.status,
        "outcome_label": state.outcome,
        "signatures": [keys(each, "step_id", "index", "action", "by", "at") for each in verified.signatures],
        "replaced_tools": [
            keys(each, "step_id", "round", "index", "by", "at") for each in verified.replaced_tools
        ],
        "assurance": verified.assurance,
        "verdicts_as_recorded": len(verified.verdicts),
        "entries_under_rules_1": verified.under_rules_1,
        **({"children": children} if children else {}),
    }


def _text(result: JsonObject) -> str:
    key = "the trusted key" if result["key_trusted"] else f"its own, untrusted key {result['public_key']}"
    holds = f"The evidence of run {result['run_id']} holds: {result['entries']} entries, signed with {key}."
    return "\n".join("".join(filter(str.isprintable, line)) for line in [holds, *_lines(result)])


def _lines(result: JsonObject) -> list[str]:
    lines = [
        f"The run is {result['status']}"
        + (f": {result['outcome_label']}." if result["outcome_label"] else "."),
        *(
            '{by} signed "{action}" on step "{step}" at {at}.'.format(**each, step=address_of(each))
            for each in result["signatures"]
        ),
        *(
            'The output of step "{step}", round {round}, is not the tool\'s: {by} gave it.'.format(
                **each, step=address_of(each)
            )
            for each in result["replaced_tools"]
        ),
        *map(_assurance_line, result["assurance"]),
    ]
    if verdicts := result["verdicts_as_recorded"]:
        lines.append(
            f"It takes the verdicts of judges and tools ({verdicts}) as recorded, and does not ask again."
        )
    if older := result["entries_under_rules_1"]:
        lines.append(
            f"Its first {older} entries hold under rules 1, by which a quotation could be part of a word or "
            "number, and arithmetic was binary."
        )
    for child in result.get("children", ()):
        lines += [f"Its child {child['run_id']} holds too:", *(f"  {line}" for line in _lines(child))]
    return lines


def _assurance_line(row: OutputAssurance) -> str:
    said = "has no output"
    if "skipped" not in row:
        origins = " and ".join(_ORIGINS[each] for each in row.get("origin", ["ai"])) or "the workflow"
        against = " and ".join(_AGAINST[each] for each in row["against"])
        said = f"is from {origins}" + (f", and was checked against {against}" if against else "")
        if not against and "origin" not in row:
            said = "is an AI's word: no check held it to anything but its form, or an AI's other statements"
    if given_up := row.get("items_given_up"):
        said += f". It went on without {given_up} of its items"
    listed = {"Not applied": row["not_applied"], "Failed": row.get("failed", [])}
    checks = (f' {label}: "{says}".' for label, every in listed.items() for says in every)
    return f'Step "{row["step_id"]}" {said}.' + "".join(checks)


def _without_repeats(pairs: list[tuple[str, Json]]) -> JsonObject:
    """A reader might believe the first of two values, where the signature covers the last."""
    if len(merged := dict(pairs)) < len(pairs):
        message = verbatim("This evidence does not hold. An object in it has the same key twice.")
        raise Refusal("VALIDATION_ERROR", message)
    return merged
