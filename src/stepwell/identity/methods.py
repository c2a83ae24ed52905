"""Who can sign in by which method: with a password, or through their account's provider."""

import sqlalchemy as sa

from stepwell.core.caller import ADMIN
from stepwell.core.errors import forbidden
from stepwell.core.settings import Settings
from stepwell.identity.tables import accounts, memberships, principals, sso_identities, sso_providers
from stepwell.operations.context import Context

# Conditions on a row of `principals`.
_THEIR_PROVIDER = sso_providers.c.account_id == principals.c.account_id
PASSWORDS_ON = ~sa.exists().where(_THEIR_PROVIDER, sso_providers.c.required).correlate(principals)
HAS_PASSWORD = principals.c.password_hash.is_not(None) & PASSWORDS_ON
"""They have a password, and their account takes it."""
IS_BOUND = (
    sa.exists()
    .where(_THEIR_PROVIDER, sso_identities.c.issuer == sso_providers.c.issuer)
    .where(sso_identities.c.principal_id == principals.c.id)
    .correlate(principals)
)
"""They have signed in through their account's present provider."""
CAN_SIGN_IN = HAS_PASSWORD | IS_BOUND


def has_administrator(db: sa.Connection, account_key: str, *conditions: sa.ColumnElement[bool]) -> bool:
    """Tells whether an account has an active administrator who meets the conditions."""
    members = sa.select(principals.c.id).join(memberships).join(accounts).where(accounts.c.key == account_key)
    query = members.where(principals.c.active, memberships.c.role == ADMIN, *conditions)
    return db.scalar(query.limit(1)) is not None


def sso_url(settings: Settings, account_key: str) -> str:
    """Returns the address of the page that leads to an account's provider."""
    return f"{settings.public_url}/sso?account={account_key}"


def passwords_are_off(ctx: Context) -> bool:
    query = sa.select(sso_providers.c.required).filter_by(account_id=ctx.caller.account_id)
    return bool(ctx.db.scalar(query))


def require_passwords(ctx: Context) -> None:
    if passwords_are_off(ctx):
        raise forbidden(
            "identity.passwords_off", "This account requires single sign-on, so passwords are off. Use that."
        )
