"""What identity adds to the server."""

from datetime import timedelta

from stepwell.core import clock
from stepwell.identity import accounts, credentials, invitations, principals, roles, tables, throttle
from stepwell.identity.oauth import connections
from stepwell.identity.oauth import tables as oauth
from stepwell.identity.sso import operations as sso
from stepwell.operations.context import Context, Services
from stepwell.operations.dependents import DependentsWanted
from stepwell.operations.feature import Chore, Feature
from stepwell.operations.pruning import delete_before


def prune(services: Services) -> None:
    now, day = clock.now(), timedelta(days=1)
    for table in (tables.credentials, tables.links, oauth.connections):
        delete_before(services, table.c.expires_at, now)
    delete_before(services, throttle.failures.c.last_at, now - day)
    delete_before(services, oauth.clients.c.stored_at, now - 30 * day, ~oauth.clients.c.approved)
    # Until then, whoever comes back late is refused on the page they left.
    delete_before(services, tables.sso_attempts.c.started_at, now - day)


def add_dependents(ctx: Context, wanted: DependentsWanted) -> None:
    roles.add_holders(ctx, wanted)
    sso.add_dependent(ctx, wanted)


FEATURE = Feature(
    operations=[
        accounts.get_me,
        accounts.update_account,
        principals.add_person,
        principals.update_principal,
        principals.list_people,
        invitations.invite_person,
        invitations.reset_password,
        credentials.create_key,
        credentials.list_keys,
        credentials.create_token,
        credentials.list_tokens,
        credentials.revoke_credential,
        connections.list_connections,
        connections.revoke_connection,
        sso.get_sso,
        sso.save_sso,
        sso.delete_sso,
        sso.unbind_person,
        sso.get_sign_in_methods,
    ],
    listeners={DependentsWanted: add_dependents},
    chores=[Chore("identity.prune", "17 * * * *", prune)],
)
