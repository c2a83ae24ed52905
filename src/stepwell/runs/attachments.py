"""The files that are attached to a run."""

from collections.abc import Collection
from functools import partial

import sqlalchemy as sa

from stepwell.core.attachments import Attached, StoredFile, attachments_of, moved, places_of
from stepwell.engine.machine.entries import Entry
from stepwell.files.access import FilesWanted, Finder, readable_files
from stepwell.files.holds import held_files
from stepwell.files.tables import holds
from stepwell.identity.callers import load_caller
from stepwell.identity.tables import principals
from stepwell.operations.context import Context
from stepwell.runs.access import readable_by
from stepwell.runs.run import Run
from stepwell.runs.tables import history, runs
from stepwell.schemas.attachments import Place


def in_run(run: Run) -> Finder:
    """Finds what a tool, an agent or a child may attach: only what the run has already."""
    return partial(held_files, run.ctx, "run", run.id)


def of_caller(ctx: Context) -> Finder:
    """Finds what a person or a service may attach: whatever they can read."""
    return partial(readable_files, ctx)


def of_sender(ctx: Context, account_id: str, label: str) -> Finder:
    """Finds what the sender of an event may attach. A webhook is nobody, and so may attach nothing."""

    def find(ids: Collection[str]) -> dict[str, StoredFile]:
        named = sa.select(principals.c.id).filter_by(account_id=account_id, handle=label.lower())
        sender = load_caller(ctx.db, ctx.db.scalar(named) or "", "tool")
        return readable_files(ctx.acting_as(sender), ids) if sender else {}

    return find


def places_under(entry: Entry, *path: str) -> list[Place]:
    """Gives the places of the attachments in one value of an entry, with paths that start at that value."""
    return places_of(moved(attachments_of(entry), path))


def attached_in(run: Run, *kinds: str) -> list[Attached]:
    """Lists the attachments in a run's entries of some kinds."""
    if not run.state.has_files:
        return []
    # The search in the text only spares reading the other entries.
    likely = history.c.entry.contains('"files":['), history.c.kind.in_(kinds)
    return [each for entry in run.entries(*likely) for each in attachments_of(entry)]


def grant_to_readers(ctx: Context, wanted: FilesWanted) -> None:
    holders = sa.select(holds.c.file_id).join(runs, runs.c.id == holds.c.holder_id)
    wanted.grant(ctx.db.scalars(holders.where(wanted.holds_by("run"), readable_by(ctx.caller)).distinct()))
