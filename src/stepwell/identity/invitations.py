"""Making and using one-time links: for the first administrator, an invitation, or a new password."""

from dataclasses import dataclass

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.caller import ADMIN
from stepwell.core.errors import Refusal, conflict, forbidden
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.core.shapes import DisplayName, Id, Shape
from stepwell.db.database import lock
from stepwell.identity.accounts import operator
from stepwell.identity.links import create_link, is_live, lock_links, needs_setup, revoke_links
from stepwell.identity.methods import PASSWORDS_ON, passwords_are_off, require_passwords, sso_url
from stepwell.identity.oauth.connections import end_all_access
from stepwell.identity.passwords import Hashed, Password, hash_password
from stepwell.identity.principals import (
    AddPerson,
    Email,
    Roles,
    UpdatePrincipal,
    active_person,
    add_person,
    find_principal,
    principal_view,
    update_principal,
)
from stepwell.identity.sessions import open_session, parse_form, replace_password
from stepwell.identity.tables import DEFAULT_ACCOUNT, accounts, links, principals
from stepwell.operations.context import Context, Services
from stepwell.operations.operation import Idempotency, operation


def setup_link(services: Services) -> str | None:
    """Makes a link whose first user becomes an administrator. Returns None if one can already sign in."""
    return services.write(lambda ctx: create_link(ctx, "setup", None) if needs_setup(ctx) else None)


def is_setup_link(ctx: Context, code: str) -> bool:
    query = sa.select(links.c.hash).where(is_live(ctx, code), links.c.principal_id.is_(None))
    return ctx.db.scalar(query) is not None and needs_setup(ctx)


class _InvitationForm(Shape):
    name: DisplayName
    password: Password


class _SetupForm(_InvitationForm):
    email: Email


def set_up(services: Services, code: str, sent: JsonObject) -> str:
    """Makes the first administrator from `name`, `email` and `password`. Returns their session's secret."""
    form = parse_form(_SetupForm, sent)
    hashed = _hash_if_live(services, code, form.password)

    def create(ctx: Context) -> str:
        lock(ctx.db, "setup")
        if not is_setup_link(ctx, code):
            raise _link_expired()
        ctx.db.execute(links.delete().where(links.c.principal_id.is_(None)))
        ctx = ctx.acting_as(operator(ctx.db, DEFAULT_ACCOUNT))
        # They may be here already without a password, as the local owner that `stepwell mcp` makes.
        if find_principal(ctx.db, ctx.caller.account_id, form.email) is None:
            add_person(ctx, AddPerson(email=form.email, roles=[]))
        roles = [*principal_view(ctx, form.email)["roles"], ADMIN]
        person = update_principal(ctx, UpdatePrincipal(principal=form.email, roles=roles, active=True))
        return _set_password_and_sign_in(ctx, person["principal_id"], form.name, hashed)

    return services.write(create)


@dataclass(frozen=True)
class Invitee:
    principal_id: str
    email: str
    name: str
    account: str
    has_password: bool
    passwords_on: bool


def find_invitee(ctx: Context, code: str) -> Invitee | None:
    query = sa.select(principals, accounts.c.name.label("account"), PASSWORDS_ON.label("passwords_on"))
    query = query.select_from(links).join(principals).join(accounts)
    query = query.where(is_live(ctx, code), principals.c.active, PASSWORDS_ON | links.c.by_operator)
    if (row := ctx.db.execute(query).first()) is None:
        return None
    return Invitee(row.id, row.handle, row.name, row.account, bool(row.password_hash), row.passwords_on)


def accept(services: Services, code: str, sent: JsonObject) -> str:
    """Sets the invitee's `name` and `password`. Returns their session's secret."""
    form = parse_form(_InvitationForm, sent)
    hashed = _hash_if_live(services, code, form.password)

    def use(ctx: Context) -> str:
        if person := find_invitee(ctx, code):
            lock_links(ctx, person.principal_id)
        if (person := find_invitee(ctx, code)) is None:
            raise _link_expired()
        if person.has_password:
            # Whoever else knew the old password could have made tokens with it.
            end_all_access(ctx, person.principal_id)
        return _set_password_and_sign_in(ctx, person.principal_id, form.name, hashed)

    return services.write(use)


class Link(TypedDict):
    principal_id: str
    email: str
    link: str | None
    """For that person alone: it works once, for 7 days. Null when the call is a repeat."""


_IDEMPOTENCY = Idempotency(("principal_id", "email"), lambda ctx, args, kept: {**kept, "link": None})


class InvitePerson(Shape):
    email: Email
    name: DisplayName | None = None
    roles: Roles | None = None
    """`member` unless given."""


@operation("POST /invitations", needs="admin", idempotency=_IDEMPOTENCY, mcp="never")
def invite_person(ctx: Context, args: InvitePerson) -> Link:
    """Add a person, and make the link with which they choose a password. For someone who is already in the
    account, use reset_password. If single sign-on is required, the link only leads to that."""
    if find_principal(ctx.db, ctx.caller.account_id, args.email):
        raise conflict(
            "identity.already_invited",
            "{email} is already in this account. Make them a new password link.",
            email=args.email,
        )
    person = add_person(ctx, AddPerson(**args.model_dump(exclude_none=True)))
    if passwords_are_off(ctx):
        link = sso_url(ctx.services.settings, ctx.caller.account_key)
        return {"principal_id": person["principal_id"], "email": args.email, "link": link}
    return reset_password(ctx, ResetPassword(person=args.email))


class ResetPassword(Shape):
    person: Id
    """An id or an email."""


@operation("POST /password-resets", needs="admin", idempotency=_IDEMPOTENCY, mcp="never")
def reset_password(ctx: Context, args: ResetPassword) -> Link:
    """Make a link with which someone else chooses a new password. It replaces their earlier link, and their
    present password works until they use it. Using it ends their sessions, tokens and connections. If
    single sign-on is required, only a command on the server can make one."""
    if ctx.caller.channel != "cli":
        require_passwords(ctx)
    person = active_person(ctx, args.person, "list_people shows them.")
    # Otherwise whoever held an administrator's token could set the password, and sign as them.
    if person.id == ctx.caller.id:
        raise forbidden("identity.own_link", "Change your own password on your account page.")
    revoke_links(ctx, person.id)
    link = create_link(ctx, "invitations", person.id)
    return {"principal_id": person.id, "email": person.handle, "link": link}


def _hash_if_live(services: Services, code: str, password: str) -> Hashed:
    """Hashes the password only if the link is live, so that a made-up link costs the server nothing."""
    if not services.read(lambda ctx: ctx.db.scalar(sa.select(links.c.hash).where(is_live(ctx, code)))):
        raise _link_expired()
    return hash_password(password)


def _set_password_and_sign_in(ctx: Context, principal_id: str, name: str, hashed: Hashed) -> str:
    replace_password(ctx, principal_id, hashed)
    ctx.db.execute(principals.update().where(principals.c.id == principal_id).values(name=name))
    return open_session(ctx, principal_id)


def _link_expired() -> Refusal:
    message = Message("identity.link_expired", "This link has been used, or has expired. Ask for a new one.")
    return Refusal("NOT_FOUND", message)
