"""Exporting a run's evidence."""

import zipfile
from typing import NotRequired, cast

from typing_extensions import TypedDict

from stepwell.core.clock import format_time
from stepwell.core.jsondata import JsonObject, dumps
from stepwell.engine.evidence.archive import EVIDENCE, members_of
from stepwell.engine.evidence.seal import public_key_text, seal
from stepwell.files.store import copy_to
from stepwell.operations.context import Context
from stepwell.operations.files import Attachment, Download, Transfer
from stepwell.operations.operation import NoArguments, operation
from stepwell.runs.access import OneRun, readable
from stepwell.runs.run import Run
from stepwell.workflows.versions import document_of


class EvidenceKey(TypedDict):
    public_key: str


class Evidence(EvidenceKey):
    format: int
    run_id: str
    workflow_id: str
    version_id: str
    exported_at: str
    workflow: JsonObject
    input: JsonObject
    history: list[JsonObject]
    values: NotRequired[JsonObject]
    children: NotRequired[list[JsonObject]]
    continues: NotRequired[JsonObject]
    signature: str


@operation("GET /runs/{run_id}/evidence")
def get_evidence(ctx: Context, args: OneRun) -> Evidence:
    """Export a run's workflow version, input, history, children and predecessors, signed by this server.
    Saved exactly as it is sent, it can be checked anywhere with `stepwell verify`."""
    return cast(Evidence, _sealed(readable(ctx, args.run_id)))


class Exported(TypedDict):
    run_id: str


_ZIP = "application/zip"
_ARCHIVE = Download((_ZIP,), lambda exported: Attachment(f"evidence-{exported['run_id']}.zip", _ZIP, {}))


@operation("GET /runs/{run_id}/evidence.zip", file=_ARCHIVE, mcp="never")
def export_evidence(transfer: Transfer, args: OneRun) -> Exported:
    """Download a ZIP of a run's evidence and all of its attached files, which `stepwell verify` takes."""
    evidence = transfer.services.read(lambda ctx: _sealed(readable(ctx, args.run_id)), transfer.caller)
    with zipfile.ZipFile(transfer.file, "w") as archive:
        archive.writestr(EVIDENCE, dumps(evidence), zipfile.ZIP_DEFLATED)
        for name, file in members_of(evidence).items():
            with archive.open(zipfile.ZipInfo(name, archive.getinfo(EVIDENCE).date_time), "w") as member:
                copy_to(transfer.services, file, member)
    return {"run_id": evidence["run_id"]}


def _sealed(run: Run) -> JsonObject:
    ctx, history = run.ctx, run.history.packed()
    children = [_sealed(readable(ctx, each["run_id"])) for each in history if each["kind"] == "child_started"]
    continues = _sealed(readable(ctx, run.predecessors[0].id)) if run.state.is_successor else None
    workflow, key = document_of(ctx.db, run.row["version_id"]), ctx.services.vault.signing_key()
    return seal(
        workflow, history, format_time(ctx.now), key, children, run.history.values_in(history), continues
    )


@operation("GET /evidence-key")
def get_evidence_key(ctx: Context, args: NoArguments) -> EvidenceKey:
    """Show the public key that this server signs evidence with, for `stepwell verify --public-key`."""
    return {"public_key": public_key_text(ctx.services.vault.signing_key())}
