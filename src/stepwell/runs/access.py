"""Who may read a run, and who may act on it."""

from typing import NamedTuple

import sqlalchemy as sa

from stepwell.core.caller import Caller
from stepwell.core.clock import format_time
from stepwell.core.errors import Refusal, forbidden, not_found
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Shape
from stepwell.db.schema import Row, Select
from stepwell.identity.tables import roles
from stepwell.operations.context import Context
from stepwell.records.access.roles import RoleChanged
from stepwell.runs.erased import erased_runs
from stepwell.runs.run import Run
from stepwell.runs.tables import readers, runs


class OneRun(Shape):
    run_id: Id


def reads_every_run(caller: Caller) -> bool:
    return caller.can("instance.read.any") or caller.can("instance.admin")


def readable_by(caller: Caller) -> sa.ColumnElement[bool]:
    if reads_every_run(caller):
        return runs.c.account_id == caller.account_id
    as_reader = sa.select(readers.c.role).filter_by(run_id=runs.c.id, account_id=caller.account_id)
    return (runs.c.starter_id == caller.id) | as_reader.where(readers.c.role.in_(caller.roles)).exists()


class Audience(NamedTuple):
    """One ground on which runs are read, with an index that lists those runs in the order of their ids."""

    name: str
    ids: Select
    """Selects the ids, as its one column. Conditions on `runs` can be added."""


def audiences_of(ctx: Context) -> list[Audience]:
    """Splits `readable_by` into its grounds, so that a list costs nothing for the runs of other people."""
    caller, every = ctx.caller, sa.select(runs.c.id)
    if reads_every_run(caller):
        return [Audience(caller.account_id, every.filter_by(account_id=caller.account_id))]
    named = sa.select(readers.c.run_id).filter_by(account_id=caller.account_id)
    by_role = {role: named.filter_by(role=role) for role in sorted(caller.roles)}
    return [
        Audience(caller.id, every.filter_by(starter_id=caller.id)),
        *(
            Audience(f"{caller.account_id} {role}", ids.join_from(readers, runs))
            for role, ids in by_role.items()
            if ctx.db.scalar(ids.limit(1))
        ),
    ]


def audience_names(run: Run) -> list[str]:
    account_id = run.row["account_id"]
    return [account_id, run.row["starter_id"], *(f"{account_id} {role}" for role in sorted(run.readers))]


def may_read(caller: Caller, run: Run) -> bool:
    if run.row["account_id"] != caller.account_id:
        return False
    return run.row["starter_id"] == caller.id or reads_every_run(caller) or bool(caller.roles & run.readers)


def may_act(caller: Caller, run: Run) -> bool:
    in_account = run.row["account_id"] == caller.account_id
    return in_account and (run.row["starter_id"] == caller.id or caller.can("instance.admin"))


def readable(ctx: Context, run_id: str, *, lock: bool = False) -> Run:
    run = Run.load(ctx, run_id, lock=lock)
    if run is None and (erased := find_erased(ctx, run_id)):
        message = Message(
            "runs.erased",
            "Run {id} of {workflow} had the status {status}, and was erased at {at}. get_erased_run shows "
            "what stays of it.",
            id=erased.id,
            workflow=erased.workflow_id,
            status=erased.status,
            at=format_time(erased.erased_at),
        )
        raise Refusal("NOT_FOUND", message)
    if run is None or not may_read(ctx.caller, run):
        raise not_found("run", "read_workflow_run with no run_id lists your runs in progress.")
    return run


def find_erased(ctx: Context, run_id: str) -> Row | None:
    """Finds what stays of an erased run, which is for its starter and for those who read every run."""
    query = sa.select(erased_runs).filter_by(id=run_id, account_id=ctx.caller.account_id)
    own = query if reads_every_run(ctx.caller) else query.filter_by(starter_id=ctx.caller.id)
    return ctx.db.execute(own).first()


def to_act_on(ctx: Context, run_id: str) -> Run:
    """Loads a run that the caller may act on, and locks it until the transaction ends."""
    run = readable(ctx, run_id, lock=True)
    if not may_act(ctx.caller, run):
        raise forbidden(
            "runs.read_only", "You can read this run, but only its starter or instance.admin can act on it."
        )
    return run


def forget_deleted_role(ctx: Context, changed: RoleChanged) -> None:
    """Ends a deleted role's reading, so that a new role with its key does not come by old runs."""
    account_id = ctx.caller.account_id
    if not ctx.db.scalar(sa.select(roles.c.key).filter_by(account_id=account_id, key=changed.role)):
        ctx.db.execute(readers.delete().filter_by(account_id=account_id, role=changed.role))
