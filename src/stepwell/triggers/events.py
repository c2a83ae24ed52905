"""Event triggers. An event is judged as it is stored, and its runs start in the background."""

import logging

import sqlalchemy as sa

from stepwell.catalog.lookup import EventArrived, find_event, may_call
from stepwell.cel.syntax import ExpressionError
from stepwell.core import limits
from stepwell.core.attachments import Attached
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject, exceeds, require_storable, size
from stepwell.effects.links import link_this_effect
from stepwell.engine.document.format import OnEvent, WorkflowDocument
from stepwell.engine.machine.step import RunFailure
from stepwell.engine.values.bindings import compile_template, resolve
from stepwell.engine.values.expressions import CEL
from stepwell.operations.context import Context
from stepwell.runs.attachments import of_sender
from stepwell.runs.starting import Start, earlier_run, require_input, start_run
from stepwell.triggers import chains
from stepwell.triggers.firing import Author, as_author
from stepwell.triggers.tables import triggers

log = logging.getLogger("stepwell")

ARRIVED = "triggers.event"


def on_event(ctx: Context, arrived: EventArrived) -> None:
    event = arrived.event
    watching = sa.select(triggers.c.workflow_id).filter_by(account_id=event.account_id, event=event.id)
    link = chains.next_link(ctx, event.account_id, arrived.by)
    for workflow_id in ctx.db.scalars(watching.distinct()).all():
        if (author := _entitled_author(ctx, event.account_id, workflow_id, event.id)) is None:
            continue
        firing = _firing(author.workflow.document, arrived, link)
        if firing and (trigger := chains.admit(ctx, workflow_id, firing["trigger"])):
            where = {"account_id": event.account_id, "workflow_id": workflow_id}
            ctx.queue(ARRIVED, {**where, **firing, "trigger": trigger})


def start_once(ctx: Context, firing: JsonObject, stopped: str | None = None) -> None:
    """Starts a firing's run, unless it has one. With `stopped`, a cause, it fails at once and shows that."""
    cause, workflow_id = firing["trigger"].copy(), firing["workflow_id"]
    if (author := _entitled_author(ctx, firing["account_id"], workflow_id, cause["event"])) is None:
        return
    workflow, key = author.workflow, f"trigger:{cause['event_id']}"
    if not _triggers_of(workflow.document, cause["event"]) or earlier_run(author.ctx, workflow_id, key):
        return
    files: list[Attached] = []
    try:
        files = require_input(workflow, firing["input"], of_sender(ctx, firing["account_id"], cause["by"]))
    except Refusal as refusal:
        faults = "; ".join(map(str, refusal.problems[:5]))
        stopped = stopped or f"The event does not fit the workflow's input_schema: {faults}"
    if stopped:
        cause.setdefault("stopped", stopped)
    start = Start(firing["input"], request_key=key, trigger=cause, files=files)
    link_this_effect(ctx, ARRIVED, start_run(author.ctx, author.released, start).id)


def _entitled_author(ctx: Context, account_id: str, workflow_id: str, event_id: str) -> Author | None:
    """Acts as a workflow's author, if they may use the event. Even a failed run would tell them of it."""
    author, event = as_author(ctx, account_id, workflow_id), find_event(ctx, account_id, event_id)
    if author and event and may_call(author.ctx.caller, event):
        return author
    if author and event:
        log.warning("A trigger of %s did not fire, as its author may not use %s.", workflow_id, event_id)
    return None


def _triggers_of(document: WorkflowDocument, event_id: str) -> list[OnEvent]:
    return [each for each in document.triggers if isinstance(each, OnEvent) and each.event == event_id]


def _firing(document: WorkflowDocument, arrived: EventArrived, link: JsonObject) -> JsonObject | None:
    """Gives the cause and the input of the run that the first matching trigger starts."""
    scope = {"event": arrived.payload}
    cause = {"on": "event", **link, "event": arrived.event.id, "event_id": arrived.id}
    for trigger in _triggers_of(document, arrived.event.id):
        try:
            if trigger.if_ and not CEL.holds(trigger.if_, scope):
                continue
        except ExpressionError as error:
            cause["stopped"] = f"The condition of its trigger cannot be evaluated: {error}"
        try:
            return {"trigger": cause, "input": _input(document, trigger, scope)}
        except RunFailure as error:
            return {"trigger": {**cause, "stopped": f"In the input of its trigger, {error}"}, "input": {}}
    return None


def _input(document: WorkflowDocument, trigger: OnEvent, scope: JsonObject) -> JsonObject:
    """Fills in a trigger's input, or raises RunFailure."""
    if trigger.input is None:
        return dict(scope["event"])
    try:
        given = resolve(compile_template(trigger.input, document.form), scope)
        if exceeds(given, limits.DOCUMENT_BYTES) or size(given) > limits.DOCUMENT_BYTES:
            raise RunFailure("the bindings give more than the limit of 1 MiB.")
        require_storable(given, "the input")
    except ExpressionError as error:
        raise RunFailure(str(error)) from None
    except Refusal as refusal:
        raise RunFailure(str(refusal.problems[0])) from None
    if not isinstance(given, dict):
        raise RunFailure("the binding does not give an object.")
    return given
