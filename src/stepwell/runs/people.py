"""Who has had a part in which runs."""

from dataclasses import dataclass, field
from typing import cast

import sqlalchemy as sa

from stepwell.db.database import insert
from stepwell.db.schema import Select, Text, column, table
from stepwell.engine.machine.entries import Actor, Entry, HolderChanged, Started
from stepwell.identity.tables import principals
from stepwell.operations.context import Context
from stepwell.runs.run import RunMoved
from stepwell.runs.tables import runs

# Those whom a run's history names as having done something. Its starter is left out.
run_people = table(
    "run_people",
    column("run_id", Text, sa.ForeignKey(runs.c.id), primary_key=True),
    column("principal_id", primary_key=True),
    sa.Index(None, "principal_id", "run_id"),
)


@dataclass(frozen=True)
class PartsWanted:
    """The event that asks each feature in which runs someone has had a part."""

    principal_id: str
    run_ids: list[Select] = field(default_factory=list)


def parts_of(ctx: Context, principal_id: str) -> list[Select]:
    """Selects the ids of the runs in which someone has had a part, other than by starting them."""
    ctx.announce(wanted := PartsWanted(principal_id))
    return [sa.select(run_people.c.run_id).filter_by(principal_id=principal_id), *wanted.run_ids]


def note_people(ctx: Context, move: RunMoved) -> None:
    """Records who acts in a move. One by the run's starter, a tool or an agent costs no query."""
    row, caller = move.run.row, ctx.caller
    names = {name for entry in move.entries for name in _names(entry) if name}
    emails = {name for name in names if "@" in name and name != caller.label}
    is_other_caller = caller.label in names and caller.id != row["starter_id"]
    if emails or is_other_caller:
        named = principals.c.handle.in_(emails) | (principals.c.id == (caller.id if is_other_caller else ""))
        others = principals.c.account_id == row["account_id"], principals.c.id != row["starter_id"]
        found = sa.select(sa.literal(row["id"]), principals.c.id).where(named, *others)
        adding = insert(ctx.db, run_people).from_select(["run_id", "principal_id"], found)
        ctx.db.execute(adding.on_conflict_do_nothing())


def _names(entry: Entry) -> list[str | None]:
    actor, held, started = cast(Actor, entry), cast(HolderChanged, entry), cast(Started, entry)
    causes = started.get("trigger", {}).get("by"), started.get("retry", {}).get("by")
    return [actor.get("by"), actor.get("on_behalf_of"), held.get("holder"), *causes]
