"""Sending a tool's or agent's secret as its `auth` says, and keeping it out of every failure."""

import re
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import unquote, urlencode, urlsplit

from stepwell.catalog.endpoints import AuthBy, Endpoint, Http
from stepwell.catalog.hidden_headers import credentials_in
from stepwell.catalog.lookup import Agent, Tool
from stepwell.executors.credentials import Credentials, Unauthorized, basic
from stepwell.executors.tokens import Tokens
from stepwell.operations.context import Services
from stepwell.outbound.failures import Failure
from stepwell.outbound.secrets import Secrets

T = TypeVar("T")
_SHORTEST_KEY_IN_URL = 12
_LONGER_THAN_WORDS = 16


def call_with_credentials(services: Services, callee: Tool | Agent, send: Callable[[Credentials], T]) -> T:
    """Gives what `send` does. If a cached OAuth token is turned down, it is called again with a new one."""
    endpoint = callee.document.endpoint
    assert endpoint is not None
    secret = services.vault.decrypt(callee.encrypted_secret) if callee.encrypted_secret else ""
    if not secret and endpoint.auth != "bearer":
        raise Failure(f"{callee.id} has an `auth` but no secret. An administrator must save it with one.")
    credentials = _credentials(endpoint, secret)
    if endpoint.oauth is None:
        return _attempt(send, credentials)
    client = services.shared(Tokens).client(endpoint.oauth, secret)

    def send_with(token: str) -> T:
        secrets = Secrets([*credentials.secrets.values, *client.secrets.values])
        return _attempt(send, Credentials(credentials.url, {"Authorization": f"Bearer {token}"}, secrets))

    token, is_new = client.token()
    try:
        return send_with(token)
    except Unauthorized as failure:
        client.forget(token)
        if is_new or failure.in_doubt:
            raise
    return send_with(client.token()[0])


def _attempt(send: Callable[[Credentials], T], credentials: Credentials) -> T:
    try:
        return send(credentials)
    except Failure as failure:
        failure.args = (credentials.secrets.hide_in_error(str(failure)),)
        raise


def _credentials(endpoint: Endpoint, secret: str) -> Credentials:
    url, headers, hidden = endpoint.url or "", {}, [secret]
    match endpoint.auth:
        case "url":
            url, hidden = secret, _keys_in(secret)
        case "bearer" if secret:
            headers = {"Authorization": f"Bearer {secret}"}
        case AuthBy(header=str(name)):
            headers = {name: secret}
        case AuthBy(basic=str(user)):
            headers = {"Authorization": basic(user, secret)}
        case AuthBy(query=str(name)):
            parts = urlsplit(url)
            url = parts._replace(
                query="&".join(filter(None, [parts.query, urlencode({name: secret})]))
            ).geturl()
    own = credentials_in(endpoint.headers) if isinstance(endpoint, Http) else {}
    # These are credentials only by their look, and a word such as a project's key belongs in the output.
    own_keys = [each for each in own.values() if not each.isalpha() or len(each) >= _LONGER_THAN_WORDS]
    # A header such as "Token abc" may be quoted without its first word.
    hidden += [*own_keys, *(each.partition(" ")[2] for each in (*headers.values(), *own_keys))]
    return Credentials(url, headers, Secrets(hidden))


def _keys_in(url: str) -> list[str]:
    """Lists what is secret in a secret address: all that follows its host, or else the host."""
    parts = urlsplit(url)
    rest = "?".join(filter(None, [parts.path.lstrip("/"), parts.query])) or parts.netloc
    return [rest, *(unquote(each) for each in re.split("[/?&=]", rest) if len(each) >= _SHORTEST_KEY_IN_URL)]
