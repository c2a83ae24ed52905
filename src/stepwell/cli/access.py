"""Commands that let people and programs in."""

import sys
from typing import Annotated, Literal

from cyclopts import Parameter

from stepwell.cli.connection import connect, open_app
from stepwell.cli.options import LOCAL, TARGET, Local, Target, show
from stepwell.core.jsondata import require_storable
from stepwell.identity.accounts import create_account
from stepwell.identity.credentials import issue_for_person


def account_add(key: str, /, *, local: Local = LOCAL) -> None:
    """Add an account.

    Args:
        key: Its short name: lower-case letters, digits, - and _.
    """
    with open_app(local.settings()) as app:
        app.services.write(lambda ctx: create_account(ctx, key))
    show(local, {"key": key}, f"Added the account {key}. Act on it with --account {key}.")


def person_add(
    email: str,
    /,
    *,
    name: str | None = None,
    role: list[str] | None = None,
    password_stdin: bool = False,
    target: Target = TARGET,
) -> None:
    """Add a person.

    Args:
        email: What they sign in with.
        name: How others see them.
        role: A role to give them; member if there is none. Repeat it for more.
        password_stdin: Read their password from standard input.
    """
    password = sys.stdin.readline().rstrip("\r\n") if password_stdin else None
    arguments = {"email": email, "name": name, "roles": role, "password": password}
    with connect(target) as stepwell:
        person = stepwell.call("add_person", arguments)
    show(target, person, f"Added {person['email']} as {', '.join(person['roles'])}.")


def key_create(name: str, /, *, role: list[str] | None = None, target: Target = TARGET) -> None:
    """Make a service key and print it. It cannot be shown again.

    Args:
        name: The service principal. The same name again gives it another key.
        role: A role for a new principal; member if there is none. Repeat it for more.
    """
    with connect(target) as stepwell:
        key = stepwell.call("create_key", {"name": name, "roles": role})
    show(target, key, key["secret"])


def token_create(
    email: str,
    /,
    *,
    for_: Annotated[Literal["mcp", "api"], Parameter(name="--for")] = "mcp",
    local: Local = LOCAL,
) -> None:
    """Make a token that acts as a person, and print it. It cannot be shown again.

    Args:
        email: The person.
        for_: Where it is valid: MCP, or the REST API.
    """
    require_storable(email, "the email")
    with open_app(local.settings()) as app:
        operator = app.operator(local.account)
        secret = app.services.write(lambda ctx: issue_for_person(ctx, email, for_), operator)
    show(local, {"secret": secret}, secret)
