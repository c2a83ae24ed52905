"""Tools, agents and events as an account sees them, and who may use them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from stepwell.catalog.builtin import BUILT_IN, PERMISSION_FOR, PUBLISHABLE, SENDING
from stepwell.catalog.documents import AgentDocument, EventDocument, ToolDocument, is_name
from stepwell.catalog.tables import entries
from stepwell.core.caller import Caller, Permission
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.db.schema import Row
from stepwell.identity.tables import accounts
from stepwell.operations.context import Context, Services

Source = Literal["own", "builtin", "published"]


@dataclass(frozen=True)
class Tool:
    id: str
    """As the account that looked it up names it: another's has `@account`."""
    source: Source
    account_id: str | None
    """The owner's. A built-in tool has none."""
    document: ToolDocument
    encrypted_secret: str | None = field(default=None, repr=False)
    provider: Caller | None = None
    """The principal that runs it, if a command of this process provides it."""

    @property
    def permission(self) -> Permission | None:
        """The permission that a workflow's author needs for it."""
        return PERMISSION_FOR.get(self.id) if self.source == "builtin" else None

    @property
    def is_publishable(self) -> bool:
        return self.id in PUBLISHABLE if self.source == "builtin" else self.document.public


@dataclass(frozen=True)
class Agent:
    id: str
    account_id: str
    document: AgentDocument
    encrypted_secret: str | None = field(default=None, repr=False)
    provider: Caller | None = None


@dataclass(frozen=True)
class SavedEvent:
    id: str
    account_id: str
    document: EventDocument
    updated_at: datetime
    encrypted_secret: str | None = field(repr=False)


@dataclass(frozen=True)
class EventArrived:
    """Announces an accepted delivery of a saved event."""

    event: SavedEvent
    id: str
    payload: JsonObject
    by: str


class Provided:
    """The tools and agents that this process's `--command` flags provide. They are saved nowhere."""

    def __init__(self, services: Services) -> None:
        self.tools: dict[tuple[str, str], Tool] = {}
        self.agents: dict[tuple[str, str], Agent] = {}
        self.runs: set[str] | None = None
        """If set, they serve only these runs, which were moved through this process."""
        self.folder: str | None = None
        """Names the folder in which its tools run, without giving its whole path away."""


_WITH_ID = entries.c.id == sa.bindparam("id")
_OWN = entries.c.account_id == sa.bindparam("account_id")
_TOOLS = sa.select(entries, accounts.c.key).join(accounts).where(entries.c.kind == "tool")
_OWN_TOOL = _TOOLS.where(_OWN, _WITH_ID)
_TOOL_OF_ACCOUNT = _TOOLS.where(accounts.c.key == sa.bindparam("key"), _WITH_ID, _OWN | entries.c.public)
_AGENT = sa.select(entries).where(entries.c.kind == "agent", _OWN, _WITH_ID)
_EVENTS = sa.select(entries).where(entries.c.kind == "event")
_EVENT = _EVENTS.where(_OWN, _WITH_ID)
_EVENT_AT = _EVENTS.join(accounts).where(accounts.c.key == sa.bindparam("key"), _WITH_ID)


def find_tool(ctx: Context, account_id: str, tool_id: str) -> Tool | None:
    """Finds a tool. One that the account saved before a built-in one had its id keeps that id."""
    if provided := ctx.services.shared(Provided).tools.get((account_id, tool_id)):
        return provided
    name, at, key = tool_id.partition("@")
    query = _TOOL_OF_ACCOUNT if at else _OWN_TOOL
    row = ctx.db.execute(query, {"account_id": account_id, "id": name, "key": key}).first()
    if row is not None:
        return _tool(row, account_id)
    return Tool(tool_id, "builtin", None, BUILT_IN[tool_id]) if tool_id in BUILT_IN else None


def receivers(ctx: Context, account_id: str, tool_ids: Iterable[str], suffix: str) -> list[str]:
    """Lists those of an account's tools that take data off this server, with `suffix` on its own ones."""
    found = []
    for tool_id in sorted(tool_ids):
        tool = find_tool(ctx, account_id, tool_id)
        if tool is None or tool.source != "builtin":
            found.append(tool_id if "@" in tool_id else tool_id + suffix)
        elif tool_id in SENDING:
            found.append(tool_id)
    return found


def find_agent(ctx: Context, account_id: str, agent_id: str) -> Agent | None:
    if provided := ctx.services.shared(Provided).agents.get((account_id, agent_id)):
        return provided
    row = ctx.db.execute(_AGENT, {"account_id": account_id, "id": agent_id}).first()
    return Agent(row.id, account_id, AgentDocument.model_validate(row.document), row.secret) if row else None


def find_event(ctx: Context, account_id: str, event_id: str) -> SavedEvent | None:
    return _event(ctx.db.execute(_EVENT, {"account_id": account_id, "id": event_id}).first())


def event_at(ctx: Context, account_key: str, event_id: str) -> SavedEvent | None:
    """Finds an event by the parts of its address, which may be any text."""
    if not (account_key.isprintable() and is_name(event_id)):
        return None
    return _event(ctx.db.execute(_EVENT_AT, {"key": account_key, "id": event_id}).first())


def saved_ids(ctx: Context, account_id: str, kind: str) -> list[str]:
    query = sa.select(entries.c.id).filter_by(account_id=account_id, kind=kind)
    return list(ctx.db.scalars(query.order_by(entries.c.id)))


def agent_ids(ctx: Context, account_id: str) -> list[str]:
    provided = [name for owner, name in ctx.services.shared(Provided).agents if owner == account_id]
    return provided + [name for name in saved_ids(ctx, account_id, "agent") if name not in provided]


def visible_tools(ctx: Context, account_id: str) -> list[Tool]:
    """Lists the account's own tools, then the built-in ones, then the public ones of other accounts."""
    provided = [
        each for each in ctx.services.shared(Provided).tools.values() if each.account_id == account_id
    ]
    query = _TOOLS.where(_OWN | entries.c.public).order_by(entries.c.id, accounts.c.key)
    saved = [_tool(row, account_id) for row in ctx.db.execute(query, {"account_id": account_id})]
    built_in = [Tool(each.id, "builtin", None, each) for each in BUILT_IN.values()]
    by_id: dict[str, Tool] = {}
    for tool in provided + saved + built_in:
        by_id.setdefault(tool.id, tool)
    return sorted(by_id.values(), key=lambda tool: ("own", "builtin", "published").index(tool.source))


def may_call(author: Caller, callee: Tool | Agent | SavedEvent) -> bool:
    """Tells whether an author's workflows may use it. Its `authors` count only in its owner's account."""
    if isinstance(callee, Tool) and callee.permission:
        return author.can(callee.permission)
    if callee.account_id != author.account_id:
        return isinstance(callee, Tool) and (callee.account_id is None or callee.document.public)
    return author.is_admin or not author.roles.isdisjoint(callee.document.authors)


def why_not(callee: Tool | Agent | SavedEvent) -> Message:
    """Returns the sentence for an author whom `may_call` turns down."""
    if isinstance(callee, Tool) and callee.permission:
        return Message(
            "catalog.needs_permission",
            "{id} may be called only by workflows whose author has the permission {permission}. An "
            "administrator can add it to a role.",
            id=callee.id,
            permission=callee.permission,
        )
    roles = ", ".join(callee.document.authors) or "admin"
    if isinstance(callee, SavedEvent):
        return Message(
            "catalog.not_an_event_author",
            "{id} may be received only by workflows whose author has one of these roles: {roles}. An "
            "administrator can add a role to its `authors`.",
            id=callee.id,
            roles=roles,
        )
    return Message(
        "catalog.not_an_author",
        "{id} may be called only by workflows whose author has one of these roles: {roles}. An "
        "administrator can add a role to its `authors`.",
        id=callee.id,
        roles=roles,
    )


def _tool(row: Row, seen_from: str) -> Tool:
    document = ToolDocument.model_validate(row.document)
    if row.account_id == seen_from:
        return Tool(row.id, "own", row.account_id, document, row.secret)
    return Tool(f"{row.id}@{row.key}", "published", row.account_id, document, row.secret)


def _event(row: Row | None) -> SavedEvent | None:
    if row is None:
        return None
    return SavedEvent(
        row.id, row.account_id, EventDocument.model_validate(row.document), row.updated_at, row.secret
    )
