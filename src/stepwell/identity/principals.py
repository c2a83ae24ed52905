"""People and service principals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import sqlalchemy as sa
from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from stepwell.core.caller import ADMIN, MEMBER
from stepwell.core.errors import Problem, conflict, forbidden, invalid, not_found
from stepwell.core.ids import new_id
from stepwell.core.messages import InvalidValue, Message
from stepwell.core.shapes import DisplayName, Id, Shape
from stepwell.db.database import lock
from stepwell.db.schema import Row
from stepwell.identity.links import revoke_links, revoke_setup_links_if_done
from stepwell.identity.methods import require_passwords
from stepwell.identity.passwords import Hashed, Password, hash_password, set_password
from stepwell.identity.roles import unknown_roles
from stepwell.identity.tables import memberships, principals
from stepwell.operations.context import Context
from stepwell.operations.operation import Idempotency, operation
from stepwell.operations.paging import Page, Paged, page
from stepwell.operations.preconditions import ReplacesFields, require_fields_unchanged

OPERATOR = "operator"
_EMAIL = re.compile(r"""[^\s@<>()\[\],;:"\\]{1,64}@[^\s@<>()\[\],;:"\\]{1,189}""")


@dataclass(frozen=True)
class RightsChanged:
    """The event of a principal's roles changing, or of their being deactivated or reactivated."""

    principal_id: str


def normal_email(text: str) -> str:
    """Trims and lower-cases an email address, or raises ValueError with a message for the user."""
    email = text.strip().lower()
    if not (_EMAIL.fullmatch(email) and email.isprintable()):
        raise InvalidValue("identity.not_an_email", "expected an email address, such as name@example.com")
    return email


def require_service_name(name: str) -> None:
    """Refuses a name that could pass for an email, since histories name people by theirs."""
    if "@" in name or not name.strip() or not name.isprintable():
        message = Message("identity.bad_service_name", 'expected a name on one line, without "@"')
        raise invalid("the arguments", [Problem(("name",), message)])


Email = Annotated[str, AfterValidator(normal_email)]
Roles = Annotated[list[Id], Field(max_length=100)]


class PrincipalView(TypedDict):
    principal_id: str
    email: str | None
    name: str
    roles: list[str]
    active: bool


def find_principal(db: sa.Connection, account_id: str, reference: str) -> Row | None:
    """Finds a principal by id, by email, or by a service's name."""
    named = (principals.c.id == reference) | (principals.c.handle == reference.strip().lower())
    return db.execute(sa.select(principals).where(principals.c.account_id == account_id, named)).first()


def find_named(ctx: Context, reference: str) -> Row | None:
    """Finds a principal as `find_principal` does, or else a service by the name that it has now."""
    if row := find_principal(ctx.db, ctx.caller.account_id, reference):
        return row
    found = _services_named(ctx, reference)
    if len(found) > 1:
        raise conflict(
            "identity.ambiguous_name",
            "Several services are called {name}. Give the id of one.",
            name=reference,
        )
    return found[0] if found else None


def _services_named(ctx: Context, name: str) -> list[Row]:
    """Lists the services that have a name now, or were made under it."""
    services = sa.select(principals).filter_by(account_id=ctx.caller.account_id, is_person=False)
    wanted = name.strip().lower()
    return [row for row in ctx.db.execute(services) if wanted in (row.handle, row.name.strip().lower())]


def _require_free_name(ctx: Context, principal_id: str, name: str) -> None:
    lock(ctx.db, "principal", ctx.caller.account_id, name.strip().lower())
    holders = {row.id for row in _services_named(ctx, name)}
    if holders and principal_id not in holders:
        message = Message("identity.name_taken", "another service has or had this name. Choose another")
        raise invalid("the arguments", [Problem(("name",), message)])


def active_person(ctx: Context, reference: str, advice: str) -> Row:
    person = find_principal(ctx.db, ctx.caller.account_id, reference)
    if person is None or not person.is_person or not person.active:
        raise not_found("active person", advice)
    return person


def create_principal(ctx: Context, account_id: str, handle: str, name: str, roles: Sequence[str]) -> str:
    lock(ctx.db, "principal", account_id, handle)
    if find_principal(ctx.db, account_id, handle):
        raise conflict(
            "identity.principal_exists",
            "{name} is already in this account. Change them with update_principal.",
            name=handle,
        )
    if ctx.db.scalar(sa.select(principals.c.id).filter_by(account_id=account_id, former_handle=handle)):
        raise conflict(
            "identity.being_erased", "{name} is still being erased. Try again in a minute.", name=handle
        )
    principal_id = new_id()
    row = {"id": principal_id, "account_id": account_id, "handle": handle, "name": name, "active": True}
    ctx.db.execute(principals.insert().values(**row, is_person="@" in handle, created_at=ctx.now))
    _set_roles(ctx, account_id, principal_id, roles)
    return principal_id


def principal_views(db: sa.Connection, rows: Sequence[Row]) -> list[PrincipalView]:
    held = sa.select(memberships).where(memberships.c.principal_id.in_([row.id for row in rows]))
    pairs = db.execute(held.order_by(memberships.c.role)).all()
    return [
        {
            "principal_id": row.id,
            "email": row.handle if row.is_person else None,
            "name": row.name,
            "roles": [pair.role for pair in pairs if pair.principal_id == row.id],
            "active": row.active,
        }
        for row in rows
    ]


def principal_view(ctx: Context, reference: str) -> PrincipalView:
    row = find_named(ctx, reference)
    if row is None:
        raise not_found("person or service principal", "list_people and list_keys show them.")
    return principal_views(ctx.db, [row])[0]


def _set_roles(ctx: Context, account_id: str, principal_id: str, roles: Sequence[str]) -> None:
    if problems := unknown_roles(ctx.db, account_id, roles, ("roles",)):
        raise invalid("the roles", problems)
    ctx.db.execute(memberships.delete().where(memberships.c.principal_id == principal_id))
    for role in set(roles):
        ctx.db.execute(memberships.insert().values(principal_id=principal_id, role=role))


_IDEMPOTENCY = Idempotency(("principal_id",), lambda ctx, _, kept: principal_view(ctx, kept["principal_id"]))


class AddPerson(Shape):
    email: Email
    name: DisplayName | None = None
    roles: Roles = Field(default_factory=lambda: [MEMBER])
    password: Password | None = None
    """Not accepted over MCP. Without one, the person signs in through an invitation."""
    _hashed: Hashed | None = None

    def model_post_init(self, context: object) -> None:
        """Hashes the password while the arguments are read, which is before the transaction opens."""
        if self.password is not None:
            self._hashed = hash_password(self.password)


@operation("POST /people", needs="admin", idempotency=_IDEMPOTENCY, repeatable=True)
def add_person(ctx: Context, args: AddPerson) -> PrincipalView:
    """Add a person to the account. Confirm with your user first."""
    if args.password is not None and ctx.caller.channel == "mcp":
        message = Message("identity.password_over_mcp", "cannot be set over MCP; leave it out")
        raise invalid("the arguments", [Problem(("password",), message)])
    name = args.name or args.email.split("@")[0]
    principal_id = create_principal(ctx, ctx.caller.account_id, args.email, name, args.roles)
    if args._hashed is not None:
        require_passwords(ctx)
        set_password(ctx.db, principal_id, args._hashed)
    ctx.announce(RightsChanged(principal_id))
    return principal_view(ctx, principal_id)


class UpdatePrincipal(Shape):
    principal: Id
    """An id, a person's email, or a service principal's name."""
    name: DisplayName | None = None
    roles: Roles | None = None
    """Replaces their roles."""
    active: bool | None = None
    """False stops their keys, tokens and sessions at once."""
    replaces: ReplacesFields = None


@operation("PATCH /principals/{principal}", needs="admin", idempotency=_IDEMPOTENCY, destructive=True)
def update_principal(ctx: Context, args: UpdatePrincipal) -> PrincipalView:
    """Rename a person or service principal, set their roles, or deactivate them. Confirm with your user
    first."""
    principal_id = principal_view(ctx, args.principal)["principal_id"]
    revoke_setup_links_if_done(ctx)
    if args.active is False:
        revoke_links(ctx, principal_id)
    mine = principals.c.id == principal_id
    locked = sa.select(principals.c.handle, principals.c.erased).where(mine).with_for_update(key_share=True)
    handle, is_erased = ctx.db.execute(locked).one()
    if is_erased:
        raise conflict("identity.erased", "This person has been erased. To have them back, add them anew.")
    if handle == OPERATOR:
        raise forbidden("identity.operator_is_fixed", "The operator is built in and cannot be changed.")
    require_fields_unchanged(args.replaces, principal_view(ctx, principal_id))
    if args.name is not None and "@" not in str(handle):
        require_service_name(args.name)
        _require_free_name(ctx, principal_id, args.name)
    demoted = args.roles is not None and ADMIN not in args.roles
    if principal_id == ctx.caller.id and (demoted or args.active is False):
        raise conflict(
            "identity.would_lock_out", "That would lock you out. Ask another administrator to do it."
        )
    if changes := args.model_dump(include={"name", "active"}, exclude_none=True):
        ctx.db.execute(principals.update().where(mine).values(changes))
    if args.roles is not None:
        _set_roles(ctx, ctx.caller.account_id, principal_id, args.roles)
    ctx.announce(RightsChanged(principal_id))
    return principal_view(ctx, principal_id)


class People(Page):
    people: list[PrincipalView]


@operation("GET /people", needs="admin")
def list_people(ctx: Context, args: Paged) -> People:
    """List the account's people with their roles. If `complete` is false, say that the list is partial."""
    query = sa.select(principals).filter_by(account_id=ctx.caller.account_id, is_person=True, erased=False)
    rows, end = page(ctx, query, principals.c.handle, args)
    return {"people": principal_views(ctx.db, rows), **end}
