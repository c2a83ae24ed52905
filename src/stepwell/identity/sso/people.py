"""Turning what a provider says into a person of its account, with their roles."""

import sqlalchemy as sa

from stepwell.core.caller import ADMIN
from stepwell.core.errors import Refusal, forbidden
from stepwell.core.jsondata import JsonObject
from stepwell.db.database import upsert
from stepwell.db.schema import Row
from stepwell.identity.accounts import operator
from stepwell.identity.links import revoke_setup_links_if_done
from stepwell.identity.methods import CAN_SIGN_IN, has_administrator
from stepwell.identity.principals import (
    AddPerson,
    UpdatePrincipal,
    add_person,
    find_principal,
    principal_view,
    update_principal,
)
from stepwell.identity.sso.claims import display_name, mapped_roles, verified_email
from stepwell.identity.sso.provider import Provider, RolesFrom
from stepwell.identity.tables import principals, sso_identities
from stepwell.operations.context import Context


def identify(ctx: Context, provider: Provider, claims: JsonObject, expected_id: str | None) -> str:
    """Finds or adds the person, binds them, and sets their mapped roles. Call it with the provider locked."""
    ctx = ctx.acting_as(operator(ctx.db, provider.account_key))
    binding = {
        "account_id": provider.account_id,
        "issuer": provider.settings.issuer,
        "subject": claims["sub"],
    }
    bound_id = ctx.db.scalar(sa.select(sso_identities.c.principal_id).filter_by(**binding))
    bound = find_principal(ctx.db, provider.account_id, bound_id) if bound_id else None
    person = bound or _first_sign_in(ctx, provider, claims)
    if expected_id not in (None, person.id):
        raise forbidden(
            "sso.someone_else",
            "You signed in at the provider as {email}, who is not the person signed in here. Nothing was "
            "changed.",
            email=person.handle,
        )
    if not person.active:
        raise _no_access(person.handle)
    upsert(ctx.db, sso_identities, **binding, principal_id=person.id, client_hash=provider.client_hash)
    if provider.settings.roles_from:
        _set_mapped_roles(ctx, person.id, provider.settings.roles_from, claims)
    revoke_setup_links_if_done(ctx)
    return str(person.id)


def _first_sign_in(ctx: Context, provider: Provider, claims: JsonObject) -> Row:
    settings = provider.settings
    email = verified_email(claims, settings)
    if settings.default_roles is not None and not find_principal(ctx.db, provider.account_id, email):
        add_person(ctx, AddPerson(email=email, name=display_name(claims), roles=settings.default_roles))
    if (person := find_principal(ctx.db, provider.account_id, email)) is None:
        raise _no_access(email)
    theirs = sa.select(sso_identities).filter_by(principal_id=person.id, issuer=settings.issuer)
    if ctx.db.execute(theirs).first():
        raise forbidden(
            "sso.bound_to_another",
            "{email} is bound to another user of the provider. If both are you, ask an administrator to "
            "unbind it.",
            email=email,
        )
    return person


def _set_mapped_roles(ctx: Context, principal_id: str, mapping: RolesFrom, claims: JsonObject) -> None:
    held = set(principal_view(ctx, principal_id)["roles"])
    roles = (held - mapping.roles) | mapped_roles(claims, mapping)
    # A mistake in the map must leave someone who can correct it.
    others = principals.c.id != principal_id
    if ADMIN in held - roles and not has_administrator(ctx.db, ctx.caller.account_key, others, CAN_SIGN_IN):
        roles.add(ADMIN)
    if roles != held:
        update_principal(ctx, UpdatePrincipal.model_construct(principal=principal_id, roles=sorted(roles)))


def _no_access(email: str) -> Refusal:
    return forbidden(
        "sso.no_access", "{email} has no access to this account. Ask an administrator for it.", email=email
    )
