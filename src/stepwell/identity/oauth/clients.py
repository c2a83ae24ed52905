"""OAuth clients: those that register, and those whose id is the URL of their metadata."""

import re
from datetime import timedelta
from urllib.parse import urlsplit

import sqlalchemy as sa
from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import DEFAULT_GRANT_TYPES, OAuthClientInformationFull
from pydantic import AnyUrl, ValidationError

from stepwell.core.errors import Refusal, bad_input
from stepwell.core.jsondata import loads
from stepwell.core.limits import KIB
from stepwell.core.settings import LOOPBACK_HOSTS
from stepwell.db.database import insert
from stepwell.identity.oauth.tables import clients
from stepwell.operations.context import Context, Services
from stepwell.operations.rates import RateLimit
from stepwell.outbound.guard import FetchGuard, OutboundError

# Every other scheme is taken to open an app on the person's device.
_UNSAFE_SCHEME = re.compile(r"about|blob|data|file|filesystem|ftp|javascript|vbscript|wss?")
_ID = re.compile(r"[!-~]{1,1000}")
_DOCUMENT_URL = re.compile(r"https://[^/?#@\\]+/[^#\\]+")
_MOST_REDIRECTS = 20
_LONGEST_REDIRECT = 1000
_METADATA_TTL = timedelta(minutes=15)


class Client(OAuthClientInformationFull):
    def validate_scope(self, requested_scope: str | None) -> None:
        """Ignores the scopes that a host asks for, since a token has its person's rights."""

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """Lets a loopback port differ, since a desktop app listens on whichever is free (RFC 8252)."""
        if redirect_uri and is_loopback(redirect_uri):
            wanted = _without_port(redirect_uri)
            if any(_without_port(each) == wanted for each in self.redirect_uris or ()):
                return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


def is_loopback(uri: AnyUrl) -> bool:
    return uri.scheme == "http" and uri.host in LOOPBACK_HOSTS


def publisher(client_id: str) -> str | None:
    """Returns the host that vouches for a client, if the client has a metadata document."""
    return urlsplit(client_id).hostname if _DOCUMENT_URL.fullmatch(client_id) else None


def find(ctx: Context, client_id: str) -> Client | None:
    query = sa.select(clients).where(clients.c.id == client_id)
    if not _ID.fullmatch(client_id) or (row := ctx.db.execute(query).first()) is None:
        return None
    secret = row.secret and ctx.services.vault.decrypt(row.secret)
    return Client(client_id=row.id, client_secret=secret, **row.details)


def register(services: Services, info: OAuthClientInformationFull) -> None:
    """Stores a client, or raises RegistrationError. Corrects `info` to match, as the client gets it back."""
    uris = info.redirect_uris or []
    if not 0 < len(uris) <= _MOST_REDIRECTS or not all(map(_is_safe_redirect, uris)):
        raise RegistrationError(
            "invalid_redirect_uri",
            f"Give 1 to {_MOST_REDIRECTS} redirect URIs. Each is HTTPS, HTTP on loopback, or an app's own "
            f"scheme, with no fragment or user name, and at most {_LONGEST_REDIRECT} characters.",
        )
    name = "".join(filter(str.isprintable, (info.client_name or "")[:100])).strip()
    info.client_name = name or publisher(info.client_id) or "Unnamed assistant"
    info.grant_types = list(DEFAULT_GRANT_TYPES)
    kept = {"client_name", "redirect_uris", "token_endpoint_auth_method"}
    details = info.model_dump(mode="json", include=kept)
    secret = info.client_secret and services.vault.encrypt(info.client_secret)

    def store(ctx: Context) -> None:
        changes = {"details": details, "stored_at": ctx.now}
        new = insert(ctx.db, clients).values(id=info.client_id, secret=secret, approved=False, **changes)
        ctx.db.execute(new.on_conflict_do_update(index_elements=["id"], set_=changes))

    services.write(store)


def check_registration_rate(services: Services, address: str) -> None:
    services.shared(_rate_limit).spend(address)


def register_from_metadata(services: Services, client_id: str, address: str) -> None:
    """Registers a client whose id is the URL of its metadata, unless that was done lately."""
    if not (_ID.fullmatch(client_id) and _DOCUMENT_URL.fullmatch(client_id)):
        return
    query = sa.select(clients.c.id).where(clients.c.id == client_id)
    if services.read(lambda ctx: ctx.db.scalar(query.where(clients.c.stored_at > ctx.now - _METADATA_TTL))):
        return
    check_registration_rate(services, address)
    try:
        register(services, _fetch_metadata(services, client_id))
    except RegistrationError as error:
        raise _unusable_metadata(error.error_description or "") from None


def _fetch_metadata(services: Services, url: str) -> Client:
    if {".", ".."} & set(url.split("/")):
        raise _unusable_metadata('Its URL must have no "." or ".." in its path.')
    try:
        accept = {"Accept": "application/json"}
        reply = services.shared(FetchGuard).request(
            "GET", url, headers=accept, seconds=5, most_bytes=64 * KIB, redirects=0
        )
    except OutboundError:
        # The cause would tell a stranger about this server's network.
        raise _unusable_metadata("This server could not fetch it from a public address.") from None
    if reply.status != 200:
        raise _unusable_metadata(f"Its server answered {reply.status}.")
    document = loads(reply.body, "the assistant's metadata document")
    if not isinstance(document, dict) or document.get("client_id") != url:
        raise _unusable_metadata("Its client_id must be its own URL.")
    others = document.get("token_endpoint_auth_methods_supported")
    is_public = document.get("token_endpoint_auth_method", "none") == "none"
    if not (is_public or (isinstance(others, list) and "none" in others)) or "client_secret" in document:
        raise _unusable_metadata('Its token_endpoint_auth_method must be "none", and it must hold no secret.')
    try:
        described = {name: document.get(name) for name in ("client_id", "client_name", "redirect_uris")}
        return Client.model_validate(described | {"token_endpoint_auth_method": "none"})
    except ValidationError:
        why = "Its client_name must be text, and its redirect_uris a list of URIs."
        raise _unusable_metadata(why) from None


def _unusable_metadata(why: str) -> Refusal:
    return bad_input(
        "identity.unusable_metadata", "The assistant's metadata document cannot be used. {why}", why=why
    )


def _rate_limit(services: Services) -> RateLimit:
    return RateLimit(services.settings.registrations_per_minute, "client registrations")


def _without_port(uri: AnyUrl) -> tuple[str | None, ...]:
    return uri.scheme, uri.username, uri.password, uri.host, uri.path or "/", uri.query, uri.fragment


def _is_safe_redirect(uri: AnyUrl) -> bool:
    plain = uri.fragment is None and not (uri.username or uri.password) and len(str(uri)) <= _LONGEST_REDIRECT
    return plain and not _UNSAFE_SCHEME.fullmatch(uri.scheme) and (uri.scheme != "http" or is_loopback(uri))
