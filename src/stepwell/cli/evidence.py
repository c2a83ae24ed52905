"""`stepwell evidence` and `stepwell verify`."""

import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from stepwell.cli.connection import connect, read_text
from stepwell.cli.files import replacing
from stepwell.cli.options import TARGET, Local, Target, note, show
from stepwell.core import limits
from stepwell.core.attachments import WithFiles, with_files
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, JsonObject, loads, require_storable
from stepwell.engine.evidence import archive
from stepwell.engine.evidence.assurance import OutputAssurance
from stepwell.engine.evidence.verify import Verified, broken
from stepwell.engine.evidence.verify import verify as verify_evidence
from stepwell.engine.machine.entries import address_of

# A history entry wraps outputs and bindings, which may each nest to the limit.
_NESTING = 3 * limits.NESTING + 2 * limits.CHILD_DEPTH + limits.SUCCESSORS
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
    "guest": "a guest, by a mailed link",
}
_SENTENCES = {
    "votes": '{who} voted "{action}" on step "{step}", round {round}, at {at}.',
    "signatures": '{who} signed "{action}" on step "{step}" at {at}.',
    "replaced_tools": 'The output of step "{step}", round {round}, is not the tool\'s: {by} gave it.',
    "carried": 'Step "{step}" carries what {by} answered in run {run_id} at {at}.',
}


def evidence(run_id: str, to: Path | None = None, /, *, files: bool = False, target: Target = TARGET) -> None:
    """Export the signed history of a run, as JSON.

    Args:
        to: With --files, where to write the ZIP. By default it goes to standard output.
        files: Export a ZIP that also has the run's attached files.
    """
    if files != (to is not None) and (not files or sys.stdout.isatty()):
        raise Refusal("VALIDATION_ERROR", "For a ZIP, write: stepwell evidence RUN --files evidence.zip")
    with connect(target) as stepwell:
        if not files:
            return show(target, stepwell.call("get_evidence", {"run_id": run_id}))
        with replacing(to) if to else tempfile.TemporaryFile() as out:
            stepwell.download("export_evidence", {"run_id": run_id}, out)
            if to is None:
                out.seek(0)
                shutil.copyfileobj(out, sys.stdout.buffer)
    return None


def verify(file: Path, /, *, public_key: str | None = None, json: bool = False) -> None:
    """Verify an evidence file, or a ZIP with its attached files. This needs no server and no database.

    Parameters
    ----------
    public_key
        The server's key, as `stepwell call get_evidence_key` prints it, from a source that you trust.
    json
        Print the result as JSON.
    """
    if is_zip := _is_zip(file):
        with archive.opened(file) as opened:
            document, verified = _verified(archive.evidence_in(opened), public_key)
            archive.verify_files(opened, document)
    else:
        document, verified = _verified(read_text(file), public_key)
    key = {"public_key": document["public_key"], "key_trusted": public_key is not None}
    result = {**_summary(document["run_id"], verified), **key}
    if members := archive.members_of(document):
        result |= {**with_files(WithFiles(), members.values()), "files_checked": is_zip}
    show(Local(json=json), result, _text(result))
    if public_key is None:
        note(
            "No trusted public key was given, so this shows only that the file agrees with itself: anyone "
            "could have made it. Pass the server's key with --public-key."
        )


def _is_zip(file: Path) -> bool:
    try:
        return file.suffix.lower() == ".zip" or zipfile.is_zipfile(file)
    except zipfile.BadZipFile:
        return True  # A damaged one, which is refused as it is opened.


def _verified(text: str | bytes, public_key: str | None) -> tuple[JsonObject, Verified]:
    document = loads(text, "the evidence file", object_pairs_hook=_without_repeats)
    require_storable(document, "the evidence file", nesting=_NESTING)
    return document, verify_evidence(document, public_key and public_key.strip())


def _summary(run_id: str, verified: Verified) -> JsonObject:
    def keys(entry: JsonObject, *names: str) -> JsonObject:
        return {name: entry[name] for name in names if name in entry}

    state, children = verified.state, [_summary(*each) for each in verified.children.items()]
    carried = (cast(JsonObject, each) for each in verified.pasts[0].history if "carried" in each)
    succession = verified.predecessor and {
        "continues": _summary(verified.pasts[1].id, verified.predecessor),
        "carried": [
            {**keys(each, "step_id", "index", "by"), **each["carried"]}
            for each in carried
            if each["kind"] in ("admitted", "voted") and "votes" not in each
        ],
    }
    return {
        "run_id": run_id,
        "entries": state.length,
        "status": state.status,
        "outcome_label": state.outcome,
        "signatures": [
            keys(each, "step_id", "index", "action", "by", "on_behalf_of", "at")
            for each in verified.signatures
        ],
        "votes": [
            keys(each, "step_id", "round", "index", "action", "by", "on_behalf_of", "at")
            for each in verified.votes
        ],
        "replaced_tools": [
            keys(each, "step_id", "round", "index", "by", "at") for each in verified.replaced_tools
        ],
        "assurance": verified.assurance,
        "verdicts_as_recorded": len(verified.verdicts),
        "entries_under_rules_1": verified.under_rules_1,
        **({"children": children} if children else {}),
        **(succession or {}),
    }


def _text(result: JsonObject) -> str:
    key = "the trusted key" if result["key_trusted"] else f"its own, untrusted key {result['public_key']}"
    holds = f"The evidence of run {result['run_id']} holds: {result['entries']} entries, signed with {key}."
    lines = [holds, *_lines(result), *_file_lines(result)]
    return "\n".join("".join(filter(str.isprintable, line)) for line in lines)


def _file_lines(result: JsonObject) -> Iterator[str]:
    if result.get("files_checked"):
        yield "Its attached files are in the archive, unchanged:"
    elif "files" in result:
        yield (
            "It records these attached files, but does not hold them. To check them, export it with --files:"
        )
    for file in result.get("files", ()):
        yield "  {name} ({size:,} bytes, SHA-256 {sha256})".format(**file)


def _who(entry: JsonObject) -> str:
    return " for ".join(entry[key] for key in ("by", "on_behalf_of") if key in entry)


def _lines(result: JsonObject) -> Iterator[str]:
    outcome = f": {result['outcome_label']}" if result["outcome_label"] else ""
    yield f"The run is {result['status']}{outcome}."
    for key, sentence in _SENTENCES.items():
        for entry in result.get(key, ()):
            yield sentence.format(**entry, who=_who(entry), step=address_of(entry))
    yield from map(_assurance_line, result["assurance"])
    if verdicts := result["verdicts_as_recorded"]:
        yield f"It takes the verdicts of judges and tools ({verdicts}) as recorded, and does not ask again."
    if older := result["entries_under_rules_1"]:
        yield (
            f"Its first {older} entries hold under rules 1, by which a quotation could be part of a word or "
            "number, and arithmetic was binary."
        )
    others = [("child", each) for each in result.get("children", ())]
    if "continues" in result:
        others.append(("predecessor", result["continues"]))
    for what, other in others:
        yield f"Its {what} {other['run_id']} holds too:"
        yield from (f"  {line}" for line in _lines(other))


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
    """Refuses a repeated key: a reader might believe its first value, and the signature covers the last."""
    if len(merged := dict(pairs)) < len(pairs):
        raise broken("An object in it has the same key twice.")
    return merged
