"""Chains: the runs that follow from one change, event or due time, and where they are stopped."""

from dataclasses import replace
from datetime import timedelta

from stepwell.core import clock, limits
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject
from stepwell.db.database import insert
from stepwell.db.schema import Row
from stepwell.effects.links import sender_of_request
from stepwell.operations.context import Context, Services
from stepwell.operations.pruning import delete_before
from stepwell.runs.run import Run, RunMoved
from stepwell.triggers.tables import chains

MOST_RUNS = 1000
# A chain that has stood still for longer counts afresh. Its depth still bounds it.
_KEPT = timedelta(days=30)
_TOO_DEEP = f"a chain of triggered runs goes {limits.TRIGGER_DEPTH} deep at most"
_TOO_MANY = f"one change sets off {MOST_RUNS:,} runs at most"
_STOPPED = (
    "This run was stopped: {}. Others past that limit are not started. Give the trigger `fields` or an `if`, "
    "so that its own changes do not set it off."
)


def next_link(ctx: Context, account_id: str, by: str) -> JsonObject:
    """Gives the part of a trigger's cause that places its runs in a chain. That is a new one, unless a run
    has made the change, itself or by a tool that calls this server."""
    cause = ctx.cause
    if cause is None and (run_id := sender_of_request(ctx)):
        sender = Run.load(ctx, run_id)
        if sender and sender.row["account_id"] == account_id:
            cause = replace(sender.cause(), by=by)
    if cause is None:
        return {"depth": 1, "by": by, "chain": new_id()}
    return {"depth": cause.depth + 1, "by": cause.by, "chain": cause.chain or new_id()}


def admit(ctx: Context, workflow_id: str, cause: JsonObject) -> JsonObject | None:
    """Counts a firing, and gives its cause. Past a limit, the first firing of each workflow is `stopped`,
    which makes a failed run to show it, and the others give None."""
    is_too_deep = cause["depth"] > limits.TRIGGER_DEPTH
    chain = _count(ctx, cause["chain"], 0 if is_too_deep else 1)
    if not is_too_deep and chain.runs <= MOST_RUNS:
        return cause
    if workflow_id in chain.stopped:
        return None
    ctx.db.execute(chains.update().filter_by(id=chain.id).values(stopped=[*chain.stopped, workflow_id]))
    return {**cause, "stopped": _STOPPED.format(_TOO_DEEP if is_too_deep else _TOO_MANY)}


def count_child(ctx: Context, move: RunMoved) -> None:
    """Counts a child against its chain's runs, though only triggers are stopped for want of them."""
    if move.entries[0]["kind"] == "started" and "parent" in move.entries[0] and ctx.cause and ctx.cause.chain:
        _count(ctx, ctx.cause.chain, 1)


def _count(ctx: Context, chain_id: str, runs: int) -> Row:
    first = insert(ctx.db, chains).values(id=chain_id, runs=runs, stopped=[], grown_at=ctx.now)
    more = {"runs": chains.c.runs + runs, "grown_at": ctx.now}
    upsert = first.on_conflict_do_update(index_elements=["id"], set_=more)
    return ctx.db.execute(upsert.returning(chains)).one()


def prune(services: Services) -> None:
    delete_before(services, chains.c.grown_at, clock.now() - _KEPT)
