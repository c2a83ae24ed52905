"""Handing events to the steps that wait for them.

A step pulls its events: under its run's lock, it looks at those that it has not seen, oldest first. It does
so as it opens, and whenever an effect tells it to. So an effect that runs twice, or late, does no harm.
"""

import sqlalchemy as sa

from stepwell.catalog.lookup import SavedEvent, find_event, may_call, why_not
from stepwell.catalog.saving import EventDeleted
from stepwell.core.errors import Problem, Refusal, listed
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.db.database import upsert
from stepwell.db.schema import Row
from stepwell.engine.machine.commands import AwaitEvent, Command
from stepwell.engine.machine.entries import Actor, address_of
from stepwell.engine.machine.step import Step
from stepwell.events import store
from stepwell.events.tables import deliveries, receipts, waits
from stepwell.operations.context import Context, Services
from stepwell.runs.handlers import StepHandler, Submission
from stepwell.runs.run import Run

FAN_OUT = "events.fan_out"
CATCH_UP = "events.catch_up"
RUNS_AT_ONCE = 100
EVENTS_AT_ONCE = 10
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
        _pull(run, step, wait)

    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        message = Message(
            "events.not_answerable",
            'Step "{step}" waits for the event {event}, and nobody can answer in its place.',
            step=step.id,
            event=run.opening(step)["given"]["event"],
        )
        raise Refusal("FORBIDDEN", message)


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
    query = sa.select(*_ORDER).filter_by(account_id=span["account_id"], event=span["event"])
    within = sa.tuple_(*_ORDER) > tuple(span["after"]), waits.c.key_hash <= span["last_key"]
    return list(ctx.db.execute(query.where(*within).order_by(*_ORDER).limit(limit)))


def fan_out(services: Services, span: JsonObject) -> None:
    """Has some waiting steps catch up, each in a transaction of its own, and queues itself for the rest."""
    rows = services.read(lambda ctx: _waiting(ctx, span, RUNS_AT_ONCE))
    left: list[tuple[str, JsonObject]] = []
    for row in rows:
        try:
            catch_up(services, place := {"run_id": row.run_id, "step_id": row.step_id})
        except Exception:
            # Its own effect reports the fault and tries again, without holding up the other runs.
            left.append((CATCH_UP, place))
    if len(rows) == RUNS_AT_ONCE:
        left.append((FAN_OUT, {**span, "after": list(rows[-1])}))

    def queue(ctx: Context) -> None:
        for name, payload in left:
            ctx.queue(name, payload)

    if left:
        services.write(queue)


def catch_up(services: Services, place: JsonObject) -> None:
    def pull(ctx: Context) -> None:
        if found := _awaited(ctx, place):
            _pull(*found)

    services.write(pull)


def give_up(ctx: Context, place: JsonObject, cause: str) -> None:
    """Fails the run that an event could not move, which would otherwise wait for ever."""
    if found := _awaited(ctx, place):
        reason = f'The run could not go on from step "{found[1].id}". {cause}'
        found[0].apply({"kind": "aborted", "reason": reason})


def _awaited(ctx: Context, place: JsonObject) -> tuple[Run, Step, JsonObject] | None:
    run = Run.load(ctx, place["run_id"], lock=True)
    wait = ctx.db.execute(sa.select(waits).filter_by(**place)).first()
    if run is None or wait is None or not run.is_open(wait.step_id, wait.round):
        return None
    return run, run.graph.at(wait.step_id), wait._asdict()


def _pull(run: Run, step: Step, wait: JsonObject) -> None:
    """Offers a step the events that it has not seen, until it takes one."""
    if reason := _why_barred(run, wait["event"]):
        by: Actor = {"by": sender_of(wait["event"], None), "channel": "event"}
        run.apply_to(step, {"kind": "failed", "reason": reason}, by)
        return
    receiver, place = _receiver(run), {"run_id": run.id, "step_id": wait["step_id"]}
    unseen = _unseen(run, wait, receiver)
    for event in unseen:
        if _offer(run, step, event, receiver):
            return
    if unseen:
        run.ctx.db.execute(waits.update().filter_by(**place).values(seen_until=unseen[-1].received_at))
    if len(unseen) == EVENTS_AT_ONCE:
        run.ctx.queue(CATCH_UP, place)


def _why_barred(run: Run, event_id: str) -> str | None:
    if (event := find_event(run.ctx, run.row["account_id"], event_id)) is None:
        return f"The event {event_id} has been deleted."
    if (author := run.parties.user) is None:
        return "The workflow's author is deactivated, so it may receive no events."
    return None if may_call(author, event) else str(why_not(event))


def _receiver(run: Run) -> str:
    """Names a run together with its successors.

    Those of a run are its retries. Those of a child are the children that the same step of its parent starts
    later, after a send-back or a retry.
    """
    *children, root = run.lineage
    while (retry := root.started.get("retry")) and (earlier := Run.load(run.ctx, retry["run_id"])):
        root = earlier
    first = retry["run_id"] if retry else root.id
    return "/".join([first, *(address_of(child.started["parent"]) for child in reversed(children))])


def _unseen(run: Run, wait: JsonObject, receiver: str) -> list[Row]:
    had = sa.exists().where(receipts.c.receiver == receiver, receipts.c.delivery_id == deliveries.c.id)
    is_keyed = wait["key_hash"] != store.ANY_KEY
    query = sa.select(
        deliveries.c.id, deliveries.c.event, deliveries.c.sender, deliveries.c.received_at
    ).where(
        store.of_event(wait["account_id"], wait["event"]),
        # Only an accepted delivery has a key.
        deliveries.c.key_hash == wait["key_hash"] if is_keyed else deliveries.c.status == "accepted",
        deliveries.c.received_at > wait["seen_until"],
        deliveries.c.id != run.started.get("trigger", {}).get("event_id", ""),
        ~had,
    )
    return list(run.ctx.db.execute(query.order_by(deliveries.c.received_at).limit(EVENTS_AT_ONCE)))


def _without_values(problem: Problem) -> Problem:
    """Says only which rule an event failed, as it may have been meant for somebody else's run."""
    if problem.says is None:
        return Problem(problem.path, Message("events.misfit", "does not fit the step's `submit`"))
    return Problem(
        (), Message("check.fails_unsaid", 'fails the check "{says}"', says=problem.says), problem.says
    )


def _offer(run: Run, step: Step, event: Row, receiver: str) -> bool:
    """Admits an event as the step's output, or notes why it is passed over."""
    db, receipt = run.ctx.db, {"receiver": receiver, "delivery_id": event.id}
    payload = db.scalar(sa.select(deliveries.c.payload).filter_by(id=event.id))
    if payload is None:  # It has just been deleted.
        return False
    by: Actor = {"by": sender_of(event.event, event.sender), "channel": "event"}
    # Written first, since the move may open a step that waits for the same event.
    db.execute(receipts.insert(), {**receipt, "received_at": event.received_at})
    length = run.state.length
    try:
        run.apply_to(step, {"kind": "admitted", "event_id": event.id, "output": payload}, by)
    except Refusal as refusal:
        if refusal.code != "OUTPUT_REFUSED" or run.state.length != length:
            raise
        db.execute(receipts.delete().filter_by(**receipt))
        problems = listed(list(dict.fromkeys(map(_without_values, refusal.problems))))
        run.apply_to(step, {"kind": "passed_over", "event_id": event.id, "problems": problems}, by)
        return False
    return True
