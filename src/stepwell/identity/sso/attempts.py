"""Attempts to sign in at the provider. These are not operations: they wait for it between transactions."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from stepwell.core import clock
from stepwell.core.errors import Problem, invalid, unauthenticated
from stepwell.core.jsondata import JsonObject, brief, require_storable, sha256
from stepwell.core.messages import Message
from stepwell.identity.sessions import FreshSignIn, count_sign_in, open_session
from stepwell.identity.sso.client import Challenge, Client
from stepwell.identity.sso.people import identify
from stepwell.identity.sso.provider import Provider, find_provider, lock_provider
from stepwell.identity.tables import accounts, sso_attempts, sso_providers
from stepwell.operations.context import Context, Services

LIFETIME = timedelta(minutes=15)


@dataclass(frozen=True)
class Attempt(Challenge):
    account_key: str
    client_hash: str
    principal_id: str | None
    """The person who was signed in as it began. Nobody else may come back."""
    carried: JsonObject
    """What the page needs in order to go on. It stays on the server."""


@dataclass(frozen=True)
class Offer:
    """What the sign-in page has for a visitor."""

    provider: Provider | None
    has_others: bool
    """Whether another account has a provider."""
    takes_passwords: bool
    """Whether any account does."""


def offer(ctx: Context, account_key: str) -> Offer:
    others = sa.select(accounts.c.id).join(sso_providers).where(accounts.c.key != account_key)
    lenient = sa.select(accounts.c.id).outerjoin(sso_providers).where(sso_providers.c.required.is_not(True))
    has_others, takes_passwords = (ctx.db.scalar(each.limit(1)) is not None for each in (others, lenient))
    return Offer(find_provider(ctx, account_key), has_others, takes_passwords)


def begin(
    services: Services,
    account_key: str,
    browser: str,
    address: str,
    carried: JsonObject,
    principal_id: str | None = None,
    *,
    fresh: bool = False,
    ask_again: bool = False,
) -> str:
    """Returns the provider's URL for the person to go to. `browser` is a secret of their browser alone.

    Both `fresh` and `ask_again` ask the provider for a new sign-in, but only `fresh` holds it to that."""
    count_sign_in(services, principal_id or address)
    require_storable(carried, "the form")
    if (provider := services.read(lambda ctx: find_provider(ctx, account_key))) is None:
        message = Message("sso.no_provider", "no account of that name has single sign-on. Check the name")
        raise invalid("the form", [Problem(("account",), message)])
    state = secrets.token_urlsafe(32)
    attempt = Attempt(state, clock.now(), fresh, account_key, provider.client_hash, principal_id, carried)
    url = Client(services, provider, attempt).authorization_url(ask_again)
    row = {name: value for name, value in vars(attempt).items() if name != "state"}
    services.write(
        lambda ctx: ctx.db.execute(sso_attempts.insert().values(**row, hash=_hash(state, browser)))
    )
    return url


def take(services: Services, account_key: str, browser: str, state: str) -> Attempt:
    """Ends an attempt and returns it, if this browser began it, for this account."""
    mine = sso_attempts.c.hash == _hash(state, browser)
    row = None
    if services.read(lambda ctx: ctx.db.scalar(sa.select(sso_attempts.c.account_key).where(mine))):
        taken = sso_attempts.delete().where(mine).returning(sso_attempts)
        row = services.write(lambda ctx: ctx.db.execute(taken).first())
    if row is None or row.account_key != account_key:
        raise unauthenticated(
            "sso.unknown_attempt",
            "This sign-in is over, or was begun in another browser or at another address. Start again.",
        )
    return Attempt(state, **{name: value for name, value in row._asdict().items() if name != "hash"})


def sign_in(services: Services, attempt: Attempt, answer: Mapping[str, str]) -> str:
    """Opens a session in the attempt's account, from the provider's `answer`. Returns its secret."""
    claims = _claims(services, attempt, answer)
    return services.write(lambda ctx: open_session(ctx, _identify(ctx, attempt, claims)))


def confirm(services: Services, attempt: Attempt, answer: Mapping[str, str]) -> FreshSignIn:
    """Refuses an answer that does not show that the attempt's person has just signed in."""
    assert attempt.fresh and attempt.principal_id
    claims = _claims(services, attempt, answer)
    return FreshSignIn(services.write(lambda ctx: _identify(ctx, attempt, claims)))


def _claims(services: Services, attempt: Attempt, answer: Mapping[str, str]) -> JsonObject:
    if clock.now() > attempt.started_at + LIFETIME:
        raise unauthenticated("sso.too_late", "Signing in at the provider took too long. Try again.")
    if "error" in answer or not answer.get("code"):
        raise unauthenticated(
            "sso.declined",
            "The provider did not sign you in, and said {error}. Try again, or tell an administrator.",
            error=brief(answer.get("error_description") or answer.get("error", ""), 300),
        )
    provider = _unchanged(attempt, services.read(lambda ctx: find_provider(ctx, attempt.account_key)))
    return Client(services, provider, attempt).claims(answer)


def _identify(ctx: Context, attempt: Attempt, claims: JsonObject) -> str:
    provider = _unchanged(attempt, lock_provider(ctx, attempt.account_key))
    return identify(ctx, provider, claims, attempt.principal_id)


def _unchanged(attempt: Attempt, provider: Provider | None) -> Provider:
    if provider is None or provider.client_hash != attempt.client_hash:
        raise unauthenticated("sso.changed", "The account's provider was changed meanwhile. Try again.")
    return provider


def _hash(state: str, browser: str) -> str:
    return sha256(f"{sha256(state)} {browser}")
