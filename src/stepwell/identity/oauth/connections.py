"""Connected assistants: their tokens, and listing and revoking them.

Every command loads this module, so it does without the MCP SDK, which is slow to import.
"""

import secrets
from datetime import timedelta

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.clock import format_time
from stepwell.core.errors import not_found
from stepwell.core.jsondata import sha256
from stepwell.core.shapes import Id, Shape
from stepwell.db.schema import Row, Select
from stepwell.identity.callers import load_caller
from stepwell.identity.credentials import issue
from stepwell.identity.oauth.tables import connections
from stepwell.identity.tables import credentials
from stepwell.operations.context import Context
from stepwell.operations.operation import KEEP_RESULT, operation
from stepwell.operations.paging import Page, Paged, page

ACCESS_LIFETIME = timedelta(hours=1)
IDLE_LIFETIME = timedelta(days=90)
REFRESH_GRACE = timedelta(minutes=5)


def by_code(ctx: Context, code: str) -> Row | None:
    return ctx.db.execute(_live(ctx).where(connections.c.code_hash == sha256(code))).first()


def by_refresh_token(ctx: Context, token: str) -> Row | None:
    """Finds a connection by any of its refresh tokens, spent ones too, through the prefix that they share."""
    return ctx.db.execute(_live(ctx).where(connections.c.family_hash == sha256(_family(token)))).first()


def by_access_token(ctx: Context, token: str) -> Row | None:
    issued_to = sa.select(credentials.c.connection_id).where(credentials.c.hash == sha256(token))
    return ctx.db.execute(_live(ctx).where(connections.c.id.in_(issued_to))).first()


def exchange(ctx: Context, connection_id: str, refresh_token: str | None) -> tuple[str, str] | None:
    """Trades the newest refresh token or, given None, the code for an access token and a refresh token.

    Hosts refresh from several places at once, so for a short time the previous token is answered too. Any
    other that comes twice has been copied, and nobody can tell by whom: that ends the connection, and
    returns None."""
    mine = connections.c.id == connection_id
    row = ctx.db.execute(_live(ctx).where(mine).with_for_update()).first()
    if row is None or load_caller(ctx.db, row.principal_id, "web") is None:
        return None
    refresh = _next_refresh_token(ctx, refresh_token)
    if row.refresh_hash == (refresh_token and sha256(refresh_token)):
        hashes = {"family_hash": sha256(_family(refresh)), "refresh_hash": sha256(refresh)}
        times = {"renewed_at": ctx.now, "expires_at": ctx.now + IDLE_LIFETIME}
        ctx.db.execute(connections.update().where(mine).values(**hashes, **times))
    elif row.refresh_hash != sha256(refresh) or ctx.now > row.renewed_at + REFRESH_GRACE:
        end(ctx, connection_id)
        return None
    until = ctx.now + ACCESS_LIFETIME
    _, access = issue(ctx, row.principal_id, "mcp", row.client_name, expires_at=until, connection_id=row.id)
    return access, refresh


def end(ctx: Context, connection_id: str) -> None:
    # In this order, an exchange that is under way finishes first, and its token goes too.
    ctx.db.execute(connections.delete().where(connections.c.id == connection_id))
    ctx.db.execute(credentials.delete().where(credentials.c.connection_id == connection_id))


def end_all_access(ctx: Context, principal_id: str) -> None:
    """Deletes a person's connections, tokens and sessions, in the order that `end` explains."""
    ctx.db.execute(connections.delete().where(connections.c.principal_id == principal_id))
    ctx.db.execute(credentials.delete().where(credentials.c.principal_id == principal_id))


class ConnectionView(TypedDict):
    connection_id: str
    name: str
    """As the assistant gave it."""
    client_id: str
    created_at: str
    renewed_at: str
    """When it last got a token, which it does hourly while in use."""


class Connections(Page):
    connections: list[ConnectionView]


@operation("GET /me/connections", needs="person")
def list_connections(ctx: Context, args: Paged) -> Connections:
    """List the assistants that you have connected by signing in. If `complete` is false, say that the list
    is partial."""
    query = _own(ctx).where(connections.c.refresh_hash.is_not(None))
    rows, rest = page(ctx, query, connections.c.id, args, descending=True)
    views: list[ConnectionView] = [
        {
            "connection_id": row.id,
            "name": row.client_name,
            "client_id": row.client_id,
            "created_at": format_time(row.created_at),
            "renewed_at": format_time(row.renewed_at),
        }
        for row in rows
    ]
    return {"connections": views, **rest}


class RevokeConnection(Shape):
    connection_id: Id


class Disconnected(TypedDict):
    connection_id: str


@operation(
    "DELETE /me/connections/{connection_id}", needs="person", idempotency=KEEP_RESULT, destructive=True
)
def revoke_connection(ctx: Context, args: RevokeConnection) -> Disconnected:
    """Disconnect one of your assistants. Its tokens stop working at the next call. Confirm with your user
    first."""
    if ctx.db.execute(_own(ctx).where(connections.c.id == args.connection_id)).first() is None:
        raise not_found("connection", "list_connections shows yours.")
    end(ctx, args.connection_id)
    return {"connection_id": args.connection_id}


def _live(ctx: Context) -> Select:
    return sa.select(connections).where(connections.c.expires_at > ctx.now)


def _own(ctx: Context) -> Select:
    return _live(ctx).where(connections.c.principal_id == ctx.caller.id)


def _next_refresh_token(ctx: Context, previous: str | None) -> str:
    """Derives a token from the previous one, so all who refresh with it get the same and none is stored."""
    if previous is None:
        return f"swr_{secrets.token_urlsafe(24)}.{secrets.token_urlsafe(32)}"
    return f"{_family(previous)}.{ctx.services.vault.fingerprint('refresh', previous)}"


def _family(refresh_token: str) -> str:
    return refresh_token.partition(".")[0]
