"""Authentication: the caller that a credential stands for, with rights read afresh for every call."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from stepwell.core import clock
from stepwell.core.caller import Caller, Channel
from stepwell.core.errors import forbidden, unauthenticated
from stepwell.core.jsondata import sha256
from stepwell.db.prepared import Prepared, Values
from stepwell.identity.tables import accounts, credentials, memberships, principals, roles

_CHANNELS_BY_KIND: dict[str, tuple[Channel, ...]] = {
    "key": ("mcp", "rest"),
    "mcp": ("mcp",),
    "api": ("rest",),
    "session": ("web",),
}

_RIGHTS = (
    sa.select(
        principals.c.id,
        principals.c.account_id,
        principals.c.is_person,
        principals.c.handle,
        principals.c.name,
        accounts.c.key.label("account_key"),
        accounts.c.mcp_enabled,
        roles.c.key.label("role"),
        roles.c.permissions,
    )
    .select_from(principals.join(accounts).outerjoin(memberships))
    .outerjoin(roles, (roles.c.account_id == accounts.c.id) & (roles.c.key == memberships.c.role))
    .where(principals.c.active)
)
_BY_ID = Prepared(_RIGHTS.where(principals.c.id == sa.bindparam("principal_id")))
_BY_CREDENTIAL = Prepared(
    _RIGHTS.add_columns(credentials.c.kind, credentials.c.name.label("client"), credentials.c.expires_at)
    .join(credentials, credentials.c.principal_id == principals.c.id)
    .where(credentials.c.hash == sa.bindparam("hash"))
)


def authenticate(db: sa.Connection, secret: str | None, channel: Channel) -> Caller:
    rows = _BY_CREDENTIAL.rows(db, {"hash": sha256(secret)}) if secret and secret.isascii() else []
    if not rows or channel not in _CHANNELS_BY_KIND[rows[0]["kind"]] or _has_expired(rows[0]):
        raise unauthenticated(
            "identity.bad_credential",
            "Send a valid key or token as `Authorization: Bearer ...`. A person's token works only "
            "where it was issued for: MCP or REST.",
        )
    return _caller(rows, channel, rows[0]["client"])


def load_caller(db: sa.Connection, principal_id: str, channel: Channel) -> Caller | None:
    """Loads a principal with their current rights. Returns None if they have been deactivated."""
    rows = _BY_ID.rows(db, {"principal_id": principal_id})
    return _caller(rows, channel, None) if rows else None


def callers_with_roles(db: sa.Connection, account_id: str, keys: Sequence[str]) -> Iterator[Caller]:
    """Yields the active principals of an account who have one of these roles."""
    members = sa.select(principals.c.id).join(memberships).where(memberships.c.role.in_(keys))
    for principal_id in db.scalars(members.where(principals.c.account_id == account_id).distinct()).all():
        if caller := load_caller(db, principal_id, "tool"):
            yield caller


def _has_expired(credential: Values) -> bool:
    return credential["expires_at"] is not None and credential["expires_at"] <= clock.now()


def _caller(rows: Sequence[Values], channel: Channel, client: str | None) -> Caller:
    who = rows[0]
    if channel == "mcp" and not who["mcp_enabled"]:
        raise forbidden(
            "identity.mcp_off", "MCP is turned off for this account. An administrator can turn it on."
        )
    return Caller(
        account_id=who["account_id"],
        account_key=who["account_key"],
        id=who["id"],
        name=who["name"],
        email=who["handle"] if who["is_person"] else None,
        roles=frozenset(row["role"] for row in rows if row["role"]),
        permissions=frozenset().union(*(row["permissions"] or () for row in rows)),
        channel=channel,
        client=client,
    )
