"""Setting up single sign-on. Whoever does can become anyone in the account, so MCP offers none of this."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import Field
from typing_extensions import TypedDict

from stepwell.core.errors import Problem, conflict, invalid, not_found
from stepwell.core.jsondata import JsonObject, canonical
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Shape
from stepwell.db.database import upsert
from stepwell.identity.methods import HAS_PASSWORD, IS_BOUND, has_administrator, sso_url
from stepwell.identity.principals import find_principal
from stepwell.identity.roles import unknown_roles
from stepwell.identity.sso.provider import (
    Provider,
    ProviderSettings,
    find_provider,
    lock_provider,
    redirect_uri,
)
from stepwell.identity.tables import principals, sso_identities, sso_providers
from stepwell.operations.context import Context
from stepwell.operations.dependents import DependentsWanted
from stepwell.operations.operation import KEEP_RESULT, Idempotency, NoArguments, operation
from stepwell.operations.preconditions import Replaces, require_unchanged


class SsoView(TypedDict):
    provider: JsonObject | None
    """The settings as save_sso takes them, without the secret. Null if there are none."""
    tried: bool
    """Whether you have signed in with this issuer, client id and secret. For a key: any administrator."""
    redirect_uri: str
    """To register at the provider."""
    sign_in_url: str


def _view(ctx: Context) -> SsoView:
    key, settings = ctx.caller.account_key, ctx.services.settings
    provider = find_provider(ctx, key)
    return {
        "provider": provider.settings.model_dump() if provider else None,
        "tried": provider is not None and _is_tried(ctx, provider.client_hash),
        "redirect_uri": redirect_uri(settings, key),
        "sign_in_url": sso_url(settings, key),
    }


_IDEMPOTENCY = Idempotency((), lambda ctx, args, kept: _view(ctx))


def _is_tried(ctx: Context, client_hash: str) -> bool:
    tried = sa.select(sso_identities.c.principal_id)
    tried = tried.filter_by(account_id=ctx.caller.account_id, client_hash=client_hash)
    if ctx.caller.is_person:
        tried = tried.filter_by(principal_id=ctx.caller.id)
    return has_administrator(ctx.db, ctx.caller.account_key, principals.c.id.in_(tried))


@operation("GET /account/sso", needs="admin", mcp="never")
def get_sso(ctx: Context, args: NoArguments) -> SsoView:
    """Show the account's single sign-on settings, and the redirect URI to register at the provider."""
    return _view(ctx)


class SaveSso(ProviderSettings):
    secret: Annotated[str, Field(min_length=1, max_length=2000)] | None = None
    """The client secret. Left out, the stored one stays, if the issuer and the client id do."""
    replaces: Replaces = None


@operation("PUT /account/sso", needs="admin", idempotency=_IDEMPOTENCY, destructive=True, mcp="never")
def save_sso(ctx: Context, args: SaveSso) -> SsoView:
    """Give the account an OpenID Connect provider, or replace its settings."""
    old = lock_provider(ctx, ctx.caller.account_key)
    require_unchanged(args.replaces, old.settings.model_dump() if old else {})
    if problems := _unknown_roles(ctx, args):
        raise invalid("the arguments", problems)
    secret, client_hash = _client(ctx, args, old)
    was_required = old is not None and old.settings.required and old.client_hash == client_hash
    if args.required and not was_required and not _is_tried(ctx, client_hash):
        message = Message(
            "sso.not_tried",
            "could lock everyone out. Save without it, sign in through the provider as an administrator, "
            "and then turn it on",
        )
        raise invalid("the arguments", [Problem(("required",), message)])
    upsert(
        ctx.db,
        sso_providers,
        account_id=ctx.caller.account_id,
        issuer=args.issuer,
        secret=secret,
        client_hash=client_hash,
        required=args.required,
        settings=args.model_dump(exclude={"secret", "replaces"}),
    )
    return _view(ctx)


def _unknown_roles(ctx: Context, settings: ProviderSettings) -> list[Problem]:
    account_id = ctx.caller.account_id
    problems = unknown_roles(ctx.db, account_id, settings.default_roles or (), ("default_roles",))
    mapped = sorted(settings.roles_from.roles) if settings.roles_from else ()
    unknown = unknown_roles(ctx.db, account_id, mapped, ())
    return problems + [Problem(("roles_from", "map"), problem.message) for problem in unknown]


def _client(ctx: Context, args: SaveSso, old: Provider | None) -> tuple[str, str]:
    """Returns the encrypted secret and the client's hash. A stored secret never goes to another issuer."""
    if secret := (args.secret or "").strip():
        vault = ctx.services.vault
        client_hash = vault.fingerprint("sso client", canonical([args.issuer, args.client_id, secret]))
        return vault.encrypt(secret), client_hash
    if old and (old.settings.issuer, old.settings.client_id) == (args.issuer, args.client_id):
        return old.encrypted_secret, old.client_hash
    message = Message("sso.secret_needed", "is needed with a new issuer or client id")
    raise invalid("the arguments", [Problem(("secret",), message)])


@operation("DELETE /account/sso", needs="admin", idempotency=_IDEMPOTENCY, destructive=True, mcp="never")
def delete_sso(ctx: Context, args: NoArguments) -> SsoView:
    """Remove the account's provider, and unbind everyone from it. Passwords work again, and whoever is
    signed in stays so."""
    if lock_provider(ctx, ctx.caller.account_key) is None:
        raise not_found("provider", "This account has no single sign-on.")
    for table in (sso_providers, sso_identities):
        ctx.db.execute(table.delete().where(table.c.account_id == ctx.caller.account_id))
    if ctx.caller.channel != "cli" and not has_administrator(ctx.db, ctx.caller.account_key, HAS_PASSWORD):
        raise conflict(
            "sso.no_password_left",
            "No administrator has a password, so this would lock the account. First have another "
            "administrator, or the server's operator, make a password link for one.",
        )
    return _view(ctx)


class UnbindPerson(Shape):
    person: Id
    """An id or an email."""


class Unbound(TypedDict):
    principal_id: str


@operation(
    "DELETE /account/sso/people/{person}",
    needs="admin",
    idempotency=KEEP_RESULT,
    destructive=True,
    mcp="never",
)
def unbind_person(ctx: Context, args: UnbindPerson) -> Unbound:
    """Forget who someone else is at the provider, as when they were made anew there. Their next sign-in
    finds them by their email again."""
    lock_provider(ctx, ctx.caller.account_key)
    person = find_principal(ctx.db, ctx.caller.account_id, args.person)
    if person is None or not person.is_person:
        raise not_found("person", "list_people shows them.")
    if person.id == ctx.caller.id:
        raise conflict("sso.own_binding", "That could lock you out. Ask another administrator to do it.")
    ctx.db.execute(sso_identities.delete().where(sso_identities.c.principal_id == person.id))
    return {"principal_id": person.id}


class Methods(TypedDict):
    password: bool
    """Whether they have one that works."""
    provider: str | None
    """The host of the account's provider."""
    bound: bool
    required: bool


@operation(None, needs="person", only_channel="web")
def get_sign_in_methods(ctx: Context, args: NoArguments) -> Methods:
    """Show how you can sign in, and so how you can sign."""
    query = sa.select(HAS_PASSWORD, IS_BOUND).select_from(principals).where(principals.c.id == ctx.caller.id)
    password, bound = ctx.db.execute(query).one()
    provider = find_provider(ctx, ctx.caller.account_key)
    return {
        "password": bool(password),
        "provider": provider.host if provider else None,
        "bound": bool(bound),
        "required": provider is not None and provider.settings.required,
    }


def add_dependent(ctx: Context, wanted: DependentsWanted) -> None:
    if wanted.kind == "role" and (provider := find_provider(ctx, ctx.caller.account_key)):
        mapping, defaults = provider.settings.roles_from, provider.settings.default_roles or ()
        if wanted.id in defaults or (mapping and wanted.id in mapping.roles):
            wanted.add("sso", "sso", Message("dependents.sso", "Single sign-on, which gives this role"))
