"""Exporting a run's evidence."""

from typing import NotRequired, cast

from typing_extensions import TypedDict

from stepwell.core.clock import format_time
from stepwell.core.jsondata import JsonObject
from stepwell.core.shapes import Id, Shape
from stepwell.engine.evidence.seal import public_key_text, seal
from stepwell.operations.context import Context
from stepwell.operations.operation import NoArguments, operation
from stepwell.runs.access import readable
from stepwell.runs.run import Run
from stepwell.workflows.versions import document_of


class GetEvidence(Shape):
    run_id: Id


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
    children: NotRequired[list[JsonObject]]
    signature: str


@operation("GET /runs/{run_id}/evidence")
def get_evidence(ctx: Context, args: GetEvidence) -> Evidence:
    """Export a run's workflow version, input, history and children, signed by this server. Saved exactly as
    it is sent, it can be checked anywhere with `stepwell verify`."""
    return cast(Evidence, _sealed(readable(ctx, args.run_id)))


def _sealed(run: Run) -> JsonObject:
    ctx, history = run.ctx, run.entries()
    children = [_sealed(readable(ctx, each["run_id"])) for each in history if each["kind"] == "child_started"]
    workflow = document_of(ctx.db, run.row["version_id"])
    return seal(workflow, history, format_time(ctx.now), ctx.services.vault.signing_key(), children)


@operation("GET /evidence-key")
def get_evidence_key(ctx: Context, args: NoArguments) -> EvidenceKey:
    """Show the public key that this server signs evidence with, for `stepwell verify --public-key`."""
    return {"public_key": public_key_text(ctx.services.vault.signing_key())}
