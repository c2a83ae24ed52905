"""Accounts, and the callers that local commands act as."""

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.caller import ADMIN, MEMBER, PERMISSIONS, Caller
from stepwell.core.errors import conflict, not_found
from stepwell.core.ids import new_id
from stepwell.core.shapes import DisplayName, Key, Shape, parse
from stepwell.core.text import hint
from stepwell.db.database import lock
from stepwell.identity.callers import load_caller
from stepwell.identity.principals import OPERATOR, PrincipalView, create_principal, principal_view
from stepwell.identity.roles import store_role
from stepwell.identity.tables import DEFAULT_ACCOUNT, accounts, principals
from stepwell.operations.context import Context, Services
from stepwell.operations.operation import Idempotency, NoArguments, operation
from stepwell.operations.preconditions import ReplacesFields, require_fields_unchanged


class AccountCreated:
    """The event of a new account, announced with its operator as the caller."""


class _NewAccount(Shape):
    key: Key


def create_account(ctx: Context, key: str) -> None:
    """Creates an account with its roles and operator. Only local commands can, so it is no operation."""
    parse(_NewAccount, {"key": key}, "the account's key")
    lock(ctx.db, "account", key)
    if key in account_keys(ctx.db):
        raise conflict("identity.account_exists", 'There is already an account "{key}".', key=key)
    account_id = new_id()
    ctx.db.execute(
        accounts.insert().values(id=account_id, key=key, name=key, mcp_enabled=True, created_at=ctx.now)
    )
    store_role(ctx.db, account_id, ADMIN, "Administrator", PERMISSIONS)
    store_role(ctx.db, account_id, MEMBER, "Member", ("workflow.write", "workflow.publish"))
    create_principal(ctx, account_id, OPERATOR, OPERATOR, [ADMIN])
    ctx.acting_as(operator(ctx.db, key)).announce(AccountCreated())


def ensure_default_account(services: Services) -> None:
    def create(ctx: Context) -> None:
        lock(ctx.db, "account", DEFAULT_ACCOUNT)
        if not account_keys(ctx.db):
            create_account(ctx, DEFAULT_ACCOUNT)

    if not services.read(lambda ctx: account_keys(ctx.db)):
        services.write(create)


def account_keys(db: sa.Connection) -> list[str]:
    return list(db.scalars(sa.select(accounts.c.key).order_by(accounts.c.key)))


def operator(db: sa.Connection, account_key: str) -> Caller:
    """Loads the built-in administrator that local commands act as in an account."""
    query = sa.select(principals.c.id).join(accounts)
    principal_id = db.scalar(query.where(accounts.c.key == account_key, principals.c.handle == OPERATOR))
    caller = load_caller(db, principal_id, "cli") if principal_id else None
    if caller is None:
        raise not_found("account", hint(account_key, account_keys(db)))
    return caller


class AccountView(TypedDict):
    key: str
    name: str
    mcp_enabled: bool


class Me(PrincipalView):
    permissions: list[str]
    account: AccountView


def _account_view(ctx: Context) -> AccountView:
    row = ctx.db.execute(sa.select(accounts).where(accounts.c.id == ctx.caller.account_id)).one()
    return {"key": row.key, "name": row.name, "mcp_enabled": row.mcp_enabled}


@operation("GET /me")
def get_me(ctx: Context, args: NoArguments) -> Me:
    """Show who you are connected as, with your roles, permissions and account."""
    permissions: list[str] = [permission for permission in PERMISSIONS if ctx.caller.can(permission)]
    return {**principal_view(ctx, ctx.caller.id), "permissions": permissions, "account": _account_view(ctx)}


class UpdateAccount(Shape):
    name: DisplayName | None = None
    mcp_enabled: bool | None = None
    """False refuses every MCP call of this account."""
    replaces: ReplacesFields = None


@operation(
    "PATCH /account",
    needs="admin",
    idempotency=Idempotency((), lambda ctx, args, kept: _account_view(ctx)),
    destructive=True,
)
def update_account(ctx: Context, args: UpdateAccount) -> AccountView:
    """Rename the account, or turn MCP on or off for it. Confirm with your user first."""
    lock(ctx.db, "account", ctx.caller.account_id)
    require_fields_unchanged(args.replaces, _account_view(ctx))
    if changes := args.model_dump(exclude={"replaces"}, exclude_none=True):
        ctx.db.execute(accounts.update().where(accounts.c.id == ctx.caller.account_id).values(changes))
    return _account_view(ctx)
