"""Storing one-time links. Whoever holds one can set a password, so each ends once it is not needed."""

import secrets
from datetime import timedelta

import sqlalchemy as sa

from stepwell.core.jsondata import sha256
from stepwell.db.database import lock
from stepwell.identity.methods import CAN_SIGN_IN, has_administrator
from stepwell.identity.tables import DEFAULT_ACCOUNT, links
from stepwell.operations.context import Context

LIFETIME = timedelta(days=7)


def create_link(ctx: Context, page: str, principal_id: str | None) -> str:
    """Stores a link for a person or, given None, for the first administrator. Returns its URL."""
    code = secrets.token_urlsafe(32)
    row = {"hash": sha256(code), "principal_id": principal_id, "expires_at": ctx.now + LIFETIME}
    ctx.db.execute(links.insert().values(**row, by_operator=ctx.caller.channel == "cli"))
    return f"{ctx.services.settings.public_url}/{page}/{code}"


def is_live(ctx: Context, code: str) -> sa.ColumnElement[bool]:
    return (links.c.hash == sha256(code)) & (links.c.expires_at > ctx.now)


def lock_links(ctx: Context, principal_id: str) -> None:
    lock(ctx.db, "links", principal_id)


def revoke_links(ctx: Context, principal_id: str) -> None:
    lock_links(ctx, principal_id)
    ctx.db.execute(links.delete().where(links.c.principal_id == principal_id))


def needs_setup(ctx: Context) -> bool:
    """Tells whether no administrator of the first account can sign in."""
    return not has_administrator(ctx.db, DEFAULT_ACCOUNT, CAN_SIGN_IN)


def revoke_setup_links_if_done(ctx: Context) -> None:
    """Deletes set-up links once there is an administrator. They are in the log, and must not work again if
    the last administrator goes."""
    if not needs_setup(ctx):
        ctx.db.execute(links.delete().where(links.c.principal_id.is_(None)))
