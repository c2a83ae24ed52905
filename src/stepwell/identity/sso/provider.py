"""An account's provider: its settings, and how they are stored."""

import re
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

import sqlalchemy as sa
from pydantic import AfterValidator, Field

from stepwell.core.messages import InvalidValue
from stepwell.core.settings import LOOPBACK_HOSTS, Settings
from stepwell.core.shapes import DisplayName, Id, Shape
from stepwell.db.database import lock
from stepwell.identity.principals import Roles
from stepwell.identity.tables import accounts, sso_providers
from stepwell.operations.context import Context

DISCOVERY_PATH = "/.well-known/openid-configuration"
_URL = re.compile(r"(https?)://(\[[0-9a-f:]+\]|[a-z0-9._-]+)(:[0-9]{1,5})?([/?][!-~]*)?", re.ASCII | re.I)
_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)*")


def is_secure_url(text: object) -> bool:
    """Tells whether a secret may be sent to a URL: by HTTPS, or by HTTP on loopback."""
    found = isinstance(text, str) and "#" not in text and _URL.fullmatch(text)
    return bool(found and (found[1].lower() == "https" or found[2] in LOOPBACK_HOSTS))


def _issuer(text: str) -> str:
    issuer = text.strip().removesuffix(DISCOVERY_PATH).rstrip("/")
    if not is_secure_url(issuer) or "?" in issuer:
        raise InvalidValue(
            "sso.not_an_issuer", "expected an https:// URL with no query, such as https://id.example.com"
        )
    return issuer


def _domain(text: str) -> str:
    domain = text.strip().lower().removeprefix("@")
    if not _DOMAIN.fullmatch(domain):
        raise InvalidValue("sso.not_a_domain", "expected what follows the @ of an email, such as example.com")
    return domain


class RolesFrom(Shape):
    claim: DisplayName
    """Such as `groups`. Dots reach into an object, as in `realm_access.roles`."""
    map: Annotated[dict[str, Id | Roles], Field(max_length=500)]
    """The role, or roles, that each of the claim's values gives."""

    def roles_of(self, value: str) -> list[str]:
        given = self.map.get(value, [])
        return [given] if isinstance(given, str) else given

    @property
    def roles(self) -> set[str]:
        return {role for value in self.map for role in self.roles_of(value)}


class ProviderSettings(Shape):
    issuer: Annotated[str, Field(max_length=500), AfterValidator(_issuer)]
    """The provider's URL, under which it has /.well-known/openid-configuration."""
    client_id: DisplayName
    domains: Annotated[list[Annotated[Id, AfterValidator(_domain)]], Field(min_length=1, max_length=100)]
    """A first sign-in needs a verified email in one of these."""
    default_roles: Roles | None = None
    """If given, someone who is not in the account is added at their first sign-in, with these roles."""
    roles_from: RolesFrom | None = None
    """Sets the roles that its `map` names at each sign-in, and leaves the others alone."""
    trust_email: bool = False
    """Counts an email as verified when the provider leaves out `email_verified`."""
    required: bool = False
    """Turns passwords off. An administrator must first have signed in with this issuer, id and secret."""


@dataclass(frozen=True)
class Provider:
    account_id: str
    account_key: str
    settings: ProviderSettings
    encrypted_secret: str
    client_hash: str

    @property
    def host(self) -> str:
        return urlsplit(self.settings.issuer).netloc


def find_provider(ctx: Context, account_key: str) -> Provider | None:
    query = sa.select(sso_providers).join(accounts).where(accounts.c.key == account_key)
    if not account_key.isprintable() or (row := ctx.db.execute(query).first()) is None:
        return None
    settings = ProviderSettings.model_validate(row.settings)
    return Provider(row.account_id, account_key, settings, row.secret, row.client_hash)


def lock_provider(ctx: Context, account_key: str) -> Provider | None:
    """Loads a provider, and holds off other changes to it and to who is bound to it."""
    lock(ctx.db, "sso", account_key)
    return find_provider(ctx, account_key)


def redirect_uri(settings: Settings, account_key: str) -> str:
    """Returns an account's own callback URL, so that a code from its provider never goes to another's."""
    return f"{settings.public_url}/sso/{account_key}/callback"
