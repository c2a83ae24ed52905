"""Saving, listing and deleting tools, agents and events."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from stepwell.catalog import endpoint_rules, hidden_headers, webhooks
from stepwell.catalog.builtin import BUILT_IN
from stepwell.catalog.documents import AgentDocument, EventDocument, ToolDocument
from stepwell.catalog.endpoints import origin
from stepwell.catalog.tables import entries
from stepwell.core.errors import Problem, Refusal, invalid, not_found
from stepwell.core.jsondata import JsonObject, dumps, require_size
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Shape
from stepwell.core.text import hint
from stepwell.db.database import lock, upsert
from stepwell.db.schema import Row, Select
from stepwell.identity.roles import unknown_roles
from stepwell.operations.context import Context
from stepwell.operations.dependents import dependents
from stepwell.operations.operation import KEEP_RESULT, Idempotency, Operation, operation
from stepwell.operations.paging import Page, Paged, page
from stepwell.operations.preconditions import Replaces, require_unchanged
from stepwell.operations.texts import Editable, forget_texts, only_version
from stepwell.operations.warnings import Strict, Warned, warn
from stepwell.schemas.validation import schema_faults

Kind = Literal["tool", "agent", "event"]
AnyDocument = ToolDocument | AgentDocument | EventDocument
_PLACES = {"tool": ("http", "mcp", "workers"), "agent": ("model", "workers")}
_SECRET_DROPPED = Message(
    "catalog.secret_dropped",
    "the stored one is dropped, since the URL's scheme, host or port has changed. Give it again to keep it",
)


@dataclass(frozen=True)
class CatalogChanged:
    """One of the caller's account's tools or agents was replaced or deleted."""

    id: str
    has_workers: bool


@dataclass(frozen=True)
class EventDeleted:
    """One of the caller's account's events was deleted."""

    id: str


class SaveTool(Shape):
    tool: ToolDocument
    replaces: Replaces = None
    strict: Strict = False


class SaveAgent(Shape):
    agent: AgentDocument
    replaces: Replaces = None
    strict: Strict = False


class SaveEvent(Shape):
    event: EventDocument
    replaces: Replaces = None
    strict: Strict = False


class ToolId(Shape):
    tool_id: Id


class AgentId(Shape):
    agent_id: Id


class EventId(Shape):
    event_id: Id


class ToolRef(Warned):
    tool_id: str


class AgentRef(Warned):
    agent_id: str


class EventRef(Warned):
    event_id: str


class SavedTool(ToolRef):
    tool: JsonObject
    has_secret: bool


class SavedAgent(AgentRef):
    agent: JsonObject
    has_secret: bool


class EventView(EventRef):
    event: JsonObject
    has_secret: bool
    address: str | None
    """The URL of its webhook, if it has one."""


class Tools(Page):
    tools: list[SavedTool]


class Agents(Page):
    agents: list[SavedAgent]


class Events(Page):
    events: list[EventView]


def _tool_view(ctx: Context, row: Row) -> SavedTool:
    return {
        "tool_id": row.id,
        "tool": hidden_headers.hide(row.document),
        "has_secret": row.secret is not None,
    }


def _agent_view(ctx: Context, row: Row) -> SavedAgent:
    return {"agent_id": row.id, "agent": row.document, "has_secret": row.secret is not None}


def _event_view(ctx: Context, row: Row) -> EventView:
    path = webhooks.ROUTE.format(account=ctx.caller.account_key, event=row.id)
    address = ctx.services.settings.public_url + path if row.document.get("webhook") else None
    return {
        "event_id": row.id,
        "event": row.document,
        "has_secret": row.secret is not None,
        "address": address,
    }


def _replay(kind: Kind, view: Callable[[Context, Row], object]) -> Idempotency:
    key = f"{kind}_id"
    return Idempotency((key,), lambda ctx, _, kept: view(ctx, _require(ctx, kind, kept[key])))


@operation(
    "POST /tools", needs="admin", idempotency=_replay("tool", _tool_view), destructive=True, moves_runs=True
)
def save_tool(ctx: Context, args: SaveTool) -> SavedTool:
    """Saves a tool that workflows can call: an HTTP endpoint, a tool of another MCP server, or a command
    that workers run. It replaces the tool with the same id, also for runs under way. Confirm with your user
    first."""
    row, warnings = _save(ctx, "tool", args.tool.with_upgraded_schemas(), args.replaces)
    return {**_tool_view(ctx, row), **warn(warnings, args.strict)}


@operation(
    "POST /agents",
    needs="admin",
    idempotency=_replay("agent", _agent_view),
    destructive=True,
    moves_runs=True,
)
def save_agent(ctx: Context, args: SaveAgent) -> SavedAgent:
    """Saves an agent, which answers AI steps unattended: a chat model, or a command that workers run.
    It replaces the agent with the same id, also for runs under way. Confirm with your user first."""
    row, warnings = _save(ctx, "agent", args.agent, args.replaces)
    return {**_agent_view(ctx, row), **warn(warnings, args.strict)}


@operation("POST /events", needs="admin", idempotency=_replay("event", _event_view), destructive=True)
def save_event(ctx: Context, args: SaveEvent) -> EventView:
    """Saves an event that steps can wait for and that can trigger workflows. It comes in by send_event or by
    a webhook. It replaces the event with the same id, also for runs under way. Confirm with your user
    first."""
    row, warnings = _save(ctx, "event", args.event, args.replaces)
    if webhook := args.event.webhook:
        secret = ctx.services.vault.decrypt(row.secret) if row.secret else None
        if fault := webhooks.secret_fault(webhook, secret):
            raise invalid("the event", [Problem(("event", "secret"), fault)])
        if doubt := webhooks.secret_warning(webhook, args.event.secret):
            warnings.append(Problem(("event", "secret"), doubt))
    return {**_event_view(ctx, row), **warn(warnings, args.strict)}


@operation("GET /tools", needs="admin")
def list_tools(ctx: Context, args: Paged) -> Tools:
    """Lists the account's saved tools, each as save_tool takes it, without its secret. To find a tool for
    a workflow, including built-in and public ones, use find_tool_for_job. If `complete` is false, say that
    the list is partial."""
    rows, end = page(ctx, _own(ctx, "tool"), entries.c.id, args)
    return {"tools": [_tool_view(ctx, row) for row in rows], **end}


@operation("GET /agents", needs="admin")
def list_agents(ctx: Context, args: Paged) -> Agents:
    """Lists the account's agents, each as save_agent takes it, without its secret. If `complete` is false,
    say that the list is partial."""
    rows, end = page(ctx, _own(ctx, "agent"), entries.c.id, args)
    return {"agents": [_agent_view(ctx, row) for row in rows], **end}


@operation("GET /events", needs="admin")
def list_events(ctx: Context, args: Paged) -> Events:
    """Lists the account's events, each as save_event takes it, without its secret. If `complete` is false,
    say that the list is partial."""
    rows, end = page(ctx, _own(ctx, "event"), entries.c.id, args)
    return {"events": [_event_view(ctx, row) for row in rows], **end}


@operation(
    "DELETE /tools/{tool_id}", needs="admin", idempotency=KEEP_RESULT, destructive=True, moves_runs=True
)
def delete_tool(ctx: Context, args: ToolId) -> ToolRef:
    """Deletes a tool and its secret. From then on, steps that call it fail: list_dependents shows whose.
    Confirm with your user first."""
    return {"tool_id": args.tool_id, **warn(_delete(ctx, "tool", args.tool_id), strict=False)}


@operation(
    "DELETE /agents/{agent_id}", needs="admin", idempotency=KEEP_RESULT, destructive=True, moves_runs=True
)
def delete_agent(ctx: Context, args: AgentId) -> AgentRef:
    """Deletes an agent and its secret. From then on, steps that name it fail: list_dependents shows whose.
    Confirm with your user first."""
    return {"agent_id": args.agent_id, **warn(_delete(ctx, "agent", args.agent_id), strict=False)}


@operation(
    "DELETE /events/{event_id}", needs="admin", idempotency=KEEP_RESULT, destructive=True, moves_runs=True
)
def delete_event(ctx: Context, args: EventId) -> EventRef:
    """Deletes an event, its secret and its deliveries. Steps that wait for it fail: list_dependents shows
    whose. Confirm with your user first."""
    return {"event_id": args.event_id, **warn(_delete(ctx, "event", args.event_id), strict=False)}


def _editable(kind: Kind, save: Operation[Any, Any]) -> Editable:
    def versions(ctx: Context, entry_id: str) -> list[str]:
        row = _find(ctx, kind, entry_id)
        return only_version(ctx, row.document if row else None)

    def secret(ctx: Context, entry_id: str) -> str | None:
        row = _find(ctx, kind, entry_id)
        return _decrypted(ctx, row.secret) if row else None

    def conceal(ctx: Context, entry_id: str, text: str) -> str:
        row = _find(ctx, kind, entry_id)
        return hidden_headers.hide_in_text(text, row.document if row else {})

    return Editable(save, "id", versions, secret, conceal)


EDITABLES = (_editable("tool", save_tool), _editable("agent", save_agent), _editable("event", save_event))


def _own(ctx: Context, kind: Kind) -> Select:
    return sa.select(entries).where(entries.c.account_id == ctx.caller.account_id, entries.c.kind == kind)


def _find(ctx: Context, kind: Kind, entry_id: str) -> Row | None:
    return ctx.db.execute(_own(ctx, kind).where(entries.c.id == entry_id)).first()


def _require(ctx: Context, kind: Kind, entry_id: str) -> Row:
    if (row := _find(ctx, kind, entry_id)) is None:
        known = ctx.db.scalars(_own(ctx, kind).with_only_columns(entries.c.id))
        raise not_found(kind, hint(entry_id, known))
    return row


def _delete(ctx: Context, kind: Kind, entry_id: str) -> list[Problem]:
    """Deletes an entry, and returns a warning for each thing that depended on it."""
    lock(ctx.db, "catalog", ctx.caller.account_id, entry_id)
    row = _require(ctx, kind, entry_id)
    broken = dependents(ctx, kind, entry_id)
    ctx.db.execute(entries.delete().filter_by(account_id=row.account_id, kind=kind, id=row.id))
    forget_texts(ctx, kind, row.id)
    ctx.announce(EventDeleted(entry_id) if kind == "event" else CatalogChanged(entry_id, has_workers=False))
    return [
        Problem.at((), "catalog.was_used", "It was used by {dependent}.", dependent=each["description"])
        for each in broken
    ]


def _save(ctx: Context, kind: Kind, document: AnyDocument, replaces: Replaces) -> tuple[Row, list[Problem]]:
    """Saves an entry, and returns it with its warnings."""
    stored = document.as_json()
    stored.pop("secret", None)
    require_size(stored, f"The {kind}")
    if problems := [problem.under(kind) for problem in _faults(ctx, kind, document)]:
        raise invalid(f"the {kind}", problems)
    lock(ctx.db, "catalog", ctx.caller.account_id, document.id)
    earlier = _find(ctx, kind, document.id)
    was = earlier.document if earlier else {}
    require_unchanged(replaces and hidden_headers.hide(replaces), hidden_headers.hide(was))
    secret = _secret_to_store(ctx, document, earlier)
    if isinstance(document, ToolDocument):
        is_same = earlier is not None and _server(ctx, was, earlier.secret) == _server(ctx, stored, secret)
        stored = hidden_headers.restore(stored, was, is_same_server=is_same)
    if earlier and (dumps(earlier.document), earlier.secret) == (dumps(stored), secret):
        return earlier, []
    key = {"account_id": ctx.caller.account_id, "kind": kind, "id": document.id}
    public = stored.get("public", False)
    upsert(ctx.db, entries, **key, document=stored, secret=secret, public=public, updated_at=ctx.now)
    if earlier and not isinstance(document, EventDocument):
        ctx.announce(CatalogChanged(document.id, has_workers=document.workers is not None))
    dropped = earlier and earlier.secret and secret is None and "secret" not in document.model_fields_set
    return _require(ctx, kind, document.id), [Problem((kind, "secret"), _SECRET_DROPPED)] if dropped else []


def _server(ctx: Context, tool: JsonObject, encrypted_secret: str | None) -> object:
    """Gives the origin that an HTTP tool's headers go to."""
    http = tool.get("http") or {}
    return origin(_decrypted(ctx, encrypted_secret) if http.get("auth") == "url" else http.get("url"))


def _decrypted(ctx: Context, secret: str | None) -> str | None:
    with suppress(Refusal):  # It was stored under another server key.
        return ctx.services.vault.decrypt(secret) if secret else None
    return None


def _secret_to_store(ctx: Context, document: AnyDocument, earlier: Row | None) -> str | None:
    kept: str | None = earlier.secret if earlier else None
    if "secret" in document.model_fields_set:
        if document.secret is None:
            return None
        is_same = _decrypted(ctx, kept) == document.secret
        return kept if is_same else ctx.services.vault.encrypt(document.secret)
    if isinstance(document, EventDocument):
        return kept
    # Otherwise changing the URL would be a way to read the secret.
    was = type(document).model_validate(earlier.document).endpoint if earlier else None
    return kept if endpoint_rules.recipients(was) == endpoint_rules.recipients(document.endpoint) else None


def _event_faults(ctx: Context, event: EventDocument) -> Iterator[Problem]:
    yield from unknown_roles(ctx.db, ctx.caller.account_id, event.authors, ("authors",))
    if event.senders:
        yield from unknown_roles(ctx.db, ctx.caller.account_id, event.senders.roles, ("senders", "roles"))
    if event.webhook:
        yield from webhooks.expression_faults(event.webhook)


def _faults(ctx: Context, kind: Kind, document: AnyDocument) -> Iterator[Problem]:
    if isinstance(document, EventDocument):
        yield from _event_faults(ctx, document)
        return
    if sum(getattr(document, place) is not None for place in _PLACES[kind]) != 1:
        yield Problem.at(
            (), "catalog.one_place", "needs exactly one of: {keys}", keys=", ".join(_PLACES[kind])
        )
    if document.id in BUILT_IN and _find(ctx, kind, document.id) is None:
        yield Problem.at(("id",), "catalog.built_in_id", "is the id of a built-in tool. Choose another")
    yield from unknown_roles(ctx.db, ctx.caller.account_id, document.authors, ("authors",))
    if document.workers:
        yield from unknown_roles(ctx.db, ctx.caller.account_id, document.workers.roles, ("workers", "roles"))
        if document.secret:
            yield Problem.at(
                ("secret",),
                "catalog.secret_for_workers",
                "is never sent to workers. Keep it on the worker's machine",
            )
    yield from endpoint_rules.faults(document)
    if isinstance(document, ToolDocument):
        for name in ("input_schema", "output_schema"):
            if (schema := getattr(document, name)) is not None:
                yield from (fault.under(name) for fault in schema_faults(schema))
