"""What identity adds to the server."""

from stepwell.identity import accounts, credentials, invitations, links, principals, roles, throttle
from stepwell.identity.oauth import connections
from stepwell.operations.context import Services
from stepwell.operations.dependents import DependentsWanted
from stepwell.operations.feature import Chore, Feature


def prune(services: Services) -> None:
    for expired in (credentials.prune, throttle.prune, links.prune, connections.prune):
        services.write(expired)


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
    ],
    listeners={DependentsWanted: roles.add_holders},
    chores=[Chore("identity.prune", "17 * * * *", prune)],
)
