"""Service keys and people's tokens. Only their hashes are stored, so each is shown once."""

import secrets
from datetime import datetime
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import Field
from typing_extensions import TypedDict

from stepwell.core.caller import MEMBER
from stepwell.core.clock import format_time
from stepwell.core.errors import conflict, not_found
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject, sha256
from stepwell.core.shapes import DisplayName, Id, Shape
from stepwell.db.database import lock
from stepwell.db.schema import Row
from stepwell.identity.principals import (
    OPERATOR,
    PrincipalView,
    Roles,
    active_person,
    create_principal,
    find_named,
    principal_view,
    principal_views,
    require_service_name,
)
from stepwell.identity.tables import credentials, principals
from stepwell.operations.context import Context
from stepwell.operations.operation import KEEP_RESULT, Idempotency, operation
from stepwell.operations.paging import Page, Paged, page

Kind = Literal["key", "mcp", "api", "session"]
_PREFIXES: dict[Kind, str] = {"key": "afk_", "mcp": "swm_", "api": "swa_", "session": "sws_"}


def issue(
    ctx: Context,
    principal_id: str,
    kind: Kind,
    name: str | None = None,
    *,
    expires_at: datetime | None = None,
    connection_id: str | None = None,
) -> tuple[str, str]:
    """Stores a new credential, and returns its id and its secret."""
    credential_id, secret = new_id(), _PREFIXES[kind] + secrets.token_urlsafe(32)
    if kind == "key":
        name = f"{name or ''} …{secret[-4:]}".lstrip()
    row = {"id": credential_id, "hash": sha256(secret), "principal_id": principal_id, "kind": kind}
    lifetime = {"created_at": ctx.now, "expires_at": expires_at}
    ctx.db.execute(credentials.insert().values(**row, **lifetime, name=name, connection_id=connection_id))
    return credential_id, secret


def issue_for_person(ctx: Context, email: str, kind: Literal["mcp", "api"]) -> str:
    """Issues a token for a local command. No operation gives out another person's token."""
    person = active_person(ctx, email, "Add them first, with `stepwell person add EMAIL`.")
    return issue(ctx, person.id, kind)[1]


class Issued(TypedDict):
    credential_id: str
    secret: str | None
    """Null when the call is a repeat, since the secret is not kept."""


def _replay_issued(ctx: Context, args: Shape, kept: JsonObject) -> Issued:
    return {"credential_id": _require_own_or_admin(ctx, kept["credential_id"]), "secret": None}


_IDEMPOTENCY = Idempotency(("credential_id",), _replay_issued)


def _require_own_or_admin(ctx: Context, credential_id: str) -> str:
    query = sa.select(credentials.c.id).join(principals).where(credentials.c.id == credential_id)
    own, in_account = principals.c.id == ctx.caller.id, principals.c.account_id == ctx.caller.account_id
    if not ctx.db.scalar(query.where(in_account if ctx.caller.is_admin else own)):
        raise not_found("key or token")
    return credential_id


class CreateKey(Shape):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    """The service principal, which is made if it is new. It cannot contain @."""
    roles: Roles | None = None
    """The roles of a new principal; `member` unless given."""
    label: DisplayName | None = None
    """Tells this key from the principal's others. Its `name` in list_keys also has its last characters."""


@operation("POST /keys", needs="admin", idempotency=_IDEMPOTENCY, mcp="never")
def create_key(ctx: Context, args: CreateKey) -> Issued:
    """Make a service key. The same name again gives that principal another key."""
    require_service_name(args.name)
    account_id, handle = ctx.caller.account_id, args.name.strip().lower()
    if handle == OPERATOR:
        raise conflict(
            "identity.reserved_name",
            '"{name}" is the built-in caller of local commands. Choose another name.',
            name=OPERATOR,
        )
    lock(ctx.db, "principal", account_id, handle)
    if find_named(ctx, handle) is None:
        create_principal(ctx, account_id, handle, args.name, [MEMBER] if args.roles is None else args.roles)
    service = principal_view(ctx, handle)
    if service["email"] is not None:
        raise conflict("identity.name_is_a_person", "That is a person's id. Choose another name.")
    if not service["active"]:
        raise conflict(
            "identity.service_deactivated",
            "{name} is deactivated, so a key would not work. Reactivate it first.",
            name=service["name"],
        )
    if args.roles is not None and set(args.roles) != set(service["roles"]):
        raise conflict(
            "identity.other_roles",
            "{name} already has the roles [{roles}], which all its keys share. Leave out the roles, "
            "choose another name, or change them with update_principal.",
            name=args.name,
            roles=", ".join(service["roles"]),
        )
    credential_id, secret = issue(ctx, service["principal_id"], "key", args.label)
    return {"credential_id": credential_id, "secret": secret}


class CreateToken(Shape):
    name: DisplayName
    valid_for: Literal["mcp", "api"] = "mcp"


@operation(None, needs="person", idempotency=_IDEMPOTENCY, only_channel="web")
def create_token(ctx: Context, args: CreateToken) -> Issued:
    """Make a token for yourself. Only in the browser, so that a token cannot make its own successor."""
    credential_id, secret = issue(ctx, ctx.caller.id, args.valid_for, args.name)
    return {"credential_id": credential_id, "secret": secret}


class CredentialView(TypedDict):
    credential_id: str
    kind: str
    name: str | None
    created_at: str


def _credential_view(row: Row) -> CredentialView:
    return {
        "credential_id": row.id,
        "kind": row.kind,
        "name": row.name,
        "created_at": format_time(row.created_at),
    }


class ServiceView(PrincipalView):
    keys: list[CredentialView]


class Keys(Page):
    services: list[ServiceView]


@operation("GET /keys", needs="admin")
def list_keys(ctx: Context, args: Paged) -> Keys:
    """List the service principals and their keys, without the secrets. If `complete` is false, say that the
    list is partial."""
    query = sa.select(principals).filter_by(account_id=ctx.caller.account_id, is_person=False)
    rows, end = page(ctx, query.where(principals.c.handle != OPERATOR), principals.c.handle, args)
    theirs = sa.select(credentials).where(credentials.c.principal_id.in_([row.id for row in rows]))
    keys = ctx.db.execute(theirs.order_by(credentials.c.id)).all()
    services: list[ServiceView] = [
        {**view, "keys": [_credential_view(key) for key in keys if key.principal_id == view["principal_id"]]}
        for view in principal_views(ctx.db, rows)
    ]
    return {"services": services, **end}


class Tokens(Page):
    tokens: list[CredentialView]


@operation("GET /me/tokens", needs="person")
def list_tokens(ctx: Context, args: Paged) -> Tokens:
    """List your own tokens, without the secrets. If `complete` is false, say that the list is partial."""
    query = sa.select(credentials).where(
        credentials.c.principal_id == ctx.caller.id,
        credentials.c.kind.in_(("mcp", "api")),
        credentials.c.connection_id.is_(None),
    )
    rows, end = page(ctx, query, credentials.c.id, args)
    return {"tokens": [_credential_view(row) for row in rows], **end}


class RevokeCredential(Shape):
    credential_id: Id


class Revoked(TypedDict):
    credential_id: str


@operation("DELETE /credentials/{credential_id}", idempotency=KEEP_RESULT, destructive=True)
def revoke_credential(ctx: Context, args: RevokeCredential) -> Revoked:
    """Revoke one of your own tokens or, as an administrator, any key or token of the account. It stops
    working at the next call. Confirm with your user first."""
    credential_id = _require_own_or_admin(ctx, args.credential_id)
    ctx.db.execute(credentials.delete().where(credentials.c.id == credential_id))
    return {"credential_id": credential_id}
