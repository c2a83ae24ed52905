"""Handing events to the steps that wait for them.

A step pulls its events: under its run's lock, the oldest that it has not seen is one of its arrivals. The run
looks at those as the step opens, and whenever an effect tells it to.
"""

from collections.abc import Iterator
from functools import partial

import sqlalchemy as sa

from stepwell.catalog.lookup import SavedEvent, find_event, may_call, why_not
from stepwell.catalog.saving import EventDeleted
from stepwell.core.errors import Problem, Refusal, forbidden, listed
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.db.database import upsert
from stepwell.db.schema import Row
from stepwell.engine.machine.commands import AwaitEvent, Command
from stepwell.engine.machine.entries import Actor, Admitted, Failed, address_of
from stepwell.engine.machine.step import Step
from stepwell.events import store
from stepwell.events.tables import deliveries, receipts, waits
from stepwell.operations.context import Context, Services
from stepwell.runs.answering import with_attachments
from stepwell.runs.arrivals import catch_up
from stepwell.runs.attachments import of_sender
from stepwell.runs.handlers import StepHandler, Submission
from stepwell.runs.run import CATCH_UP, Arrival, Run

FAN_OUT = "events.fan_out"
RUNS_AT_ONCE = 100
_PAST_EVERY_KEY = "~"
_ORDER = (waits.c.key_hash, waits.c.run_id, waits.c.step_id)


class ReceiveHandler(StepHandler):
    def execute(self, run: Run, step: Step, command: Command) -> None:
        if not isinstance(command, AwaitEvent):
            run.ctx.db.execute(waits.delete().filter_by(run_id=run.id, step_id=step.id))
            return
        given, account_id = run.opening(step)["given"], run.row["account_id"]
        store.lock_event(run.ctx, account_id, given["event"], shared=True)
        wait = {
            "run_id": run.id,
            "step_id": step.id,
            "round": run.round_of(step.id),
            "account_id": account_id,
            "event": given["event"],
            "key_hash": store.key_hash(given.get("key")),
            "seen_until": run.ctx.now - store.KEPT_FOR,
        }
        upsert(run.ctx.db, waits, **wait)
        run.catch_up()

    def arrivals(self, run: Run, step: Step) -> Iterator[Arrival]:
        yield from super().arrivals(run, step)
        wait = run.ctx.db.execute(sa.select(waits).filter_by(run_id=run.id, step_id=step.id)).one()
        if reason := _why_barred(run, wait.event):
            by: Actor = {"by": sender_of(wait.event, None), "channel": "event"}
            failed: Failed = {"kind": "failed", "reason": reason}
            yield Arrival(run.ctx.now, step, partial(run.apply_to, step, failed, by))
        elif event := _oldest_unseen(run, wait):
            yield Arrival(event.received_at, step, partial(_offer, run, step, event))

    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        raise forbidden(
            "events.not_answerable",
            'Step "{step}" waits for the event {event}, and nobody can answer in its place.',
            step=step.id,
            event=run.opening(step)["given"]["event"],
        )


def sender_of(event_id: str, sender: str | None) -> str:
    """Names who sent an event, as a history does. A webhook's sender has only the event's name."""
    return sender or f"event:{event_id}"


def wake_waiting(ctx: Context, event: SavedEvent, key: str | None) -> None:
    for key_hash in {store.key_hash(key), store.ANY_KEY}:
        _wake(ctx, event.account_id, event.id, key_hash, key_hash)


def on_event_deleted(ctx: Context, deleted: EventDeleted) -> None:
    """Deletes its deliveries, and wakes every step that waits for it, which then fails."""
    account_id = ctx.caller.account_id
    store.lock_event(ctx, account_id, deleted.id)
    ctx.db.execute(deliveries.delete().where(store.of_event(account_id, deleted.id)))
    _wake(ctx, account_id, deleted.id, store.ANY_KEY, _PAST_EVERY_KEY)


def _wake(ctx: Context, account_id: str, event_id: str, first_key: str, last_key: str) -> None:
    span = {"account_id": account_id, "event": event_id, "after": [first_key, "", ""], "last_key": last_key}
    if _waiting(ctx, span, 1):
        ctx.queue(FAN_OUT, span)


def _waiting(ctx: Context, span: JsonObject, limit: int) -> list[Row]:
    query = sa.select(*_ORDER, waits.c.round).filter_by(account_id=span["account_id"], event=span["event"])
    within = sa.tuple_(*_ORDER) > tuple(span["after"]), waits.c.key_hash <= span["last_key"]
    return list(ctx.db.execute(query.where(*within).order_by(*_ORDER).limit(limit)))


def fan_out(services: Services, span: JsonObject) -> None:
    """Has some waiting steps catch up, each in a transaction of its own, and queues itself for the rest."""
    rows = services.read(lambda ctx: _waiting(ctx, span, RUNS_AT_ONCE))
    left: list[tuple[str, JsonObject]] = []
    for row in rows:
        try:
            catch_up(services, place := {"run_id": row.run_id, "step_id": row.step_id, "round": row.round})
        except Exception:
            # Its own effect reports the fault and tries again, without holding up the other runs.
            left.append((CATCH_UP, place))
    if len(rows) == RUNS_AT_ONCE:
        left.append((FAN_OUT, {**span, "after": list(rows[-1][: len(_ORDER)])}))

    def queue(ctx: Context) -> None:
        for name, payload in left:
            ctx.queue(name, payload)

    if left:
        services.write(queue)


def _why_barred(run: Run, event_id: str) -> str | None:
    if (event := find_event(run.ctx, run.row["account_id"], event_id)) is None:
        return f"The event {event_id} has been deleted."
    if (author := run.parties.user) is None:
        return "The workflow's author is deactivated, so it may receive no events."
    return None if may_call(author, event) else str(why_not(event))


def _receiver(run: Run) -> str:
    """Names a run together with its successors.

    Those of a child are the children that the same step of its parent starts
    later, after a send-back or a retry.
    """
    *children, root = run.lineage
    first = [root, *root.predecessors][-1].id
    return "/".join([first, *(address_of(child.started["parent"]) for child in reversed(children))])


def _oldest_unseen(run: Run, wait: Row) -> Row | None:
    had = sa.exists().where(receipts.c.receiver == _receiver(run), receipts.c.delivery_id == deliveries.c.id)
    is_keyed = wait.key_hash != store.ANY_KEY
    query = sa.select(*deliveries.c["id", "event", "sender", "received_at"]).where(
        store.of_event(wait.account_id, wait.event),
        # Only an accepted delivery has a key.
        deliveries.c.key_hash == wait.key_hash if is_keyed else deliveries.c.status == "accepted",
        deliveries.c.received_at > wait.seen_until,
        deliveries.c.id != run.started.get("trigger", {}).get("event_id", ""),
        ~had,
    )
    return run.ctx.db.execute(query.order_by(deliveries.c.received_at).limit(1)).first()


def _without_values(problem: Problem) -> Problem:
    """Says only which rule an event failed, as it may have been meant for somebody else's run."""
    if problem.says is None:
        return Problem(problem.path, Message("events.misfit", "does not fit the step's `submit`"))
    return Problem(
        (), Message("check.fails_unsaid", 'fails the check "{says}"', says=problem.says), problem.says
    )


def _offer(run: Run, step: Step, event: Row) -> None:
    """Admits an event as the step's output, or notes why it is passed over."""
    db, length = run.ctx.db, run.state.length
    payload = db.scalar(sa.select(deliveries.c.payload).filter_by(id=event.id))
    if payload is None:  # It has just been deleted.
        return
    by: Actor = {"by": sender_of(event.event, event.sender), "channel": "event"}
    admitted: Admitted = {"kind": "admitted", "event_id": event.id, "output": payload}
    try:
        find = of_sender(run.ctx, run.row["account_id"], by["by"])
        run.apply_to(step, with_attachments(run, step, admitted, find), by)
    except Refusal as refusal:
        if refusal.code != "OUTPUT_REFUSED" or run.state.length != length:
            raise
        problems = listed(list(dict.fromkeys(map(_without_values, refusal.problems))))
        run.apply_to(step, {"kind": "passed_over", "event_id": event.id, "problems": problems}, by)
        db.execute(
            waits.update().filter_by(run_id=run.id, step_id=step.id).values(seen_until=event.received_at)
        )
    else:
        receipt = {"receiver": _receiver(run), "delivery_id": event.id, "received_at": event.received_at}
        db.execute(receipts.insert(), receipt)
