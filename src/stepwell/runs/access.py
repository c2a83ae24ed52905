"""Who may read a run, and who may act on it."""

import sqlalchemy as sa

from stepwell.core.caller import Caller
from stepwell.core.errors import Refusal, not_found
from stepwell.core.messages import Message
from stepwell.operations.context import Context
from stepwell.runs.run import Run
from stepwell.runs.tables import runs


def reads_every_run(caller: Caller) -> bool:
    return caller.can("instance.read.any") or caller.can("instance.admin")


def readable_by(caller: Caller) -> sa.ColumnElement[bool]:
    return (
        runs.c.account_id == caller.account_id if reads_every_run(caller) else runs.c.starter_id == caller.id
    )


def may_read(caller: Caller, run: Run) -> bool:
    in_account = run.row["account_id"] == caller.account_id
    return bool(in_account and (run.row["starter_id"] == caller.id or reads_every_run(caller)))


def may_act(caller: Caller, run: Run) -> bool:
    return may_read(caller, run) and (run.row["starter_id"] == caller.id or caller.can("instance.admin"))


def readable(ctx: Context, run_id: str, *, lock: bool = False) -> Run:
    run = Run.load(ctx, run_id, lock=lock)
    if run is None or not may_read(ctx.caller, run):
        raise not_found("run", "read_workflow_run with no run_id lists your runs in progress.")
    return run


def to_act_on(ctx: Context, run_id: str) -> Run:
    """Loads a run that the caller may act on, and locks it until the transaction ends."""
    run = readable(ctx, run_id, lock=True)
    if not may_act(ctx.caller, run):
        message = Message(
            "runs.read_only", "You can read this run, but only its starter or instance.admin can act on it."
        )
        raise Refusal("FORBIDDEN", message)
    return run
