"""Consent: a client's request, and a person's answer. Nothing is stored until they allow it."""

import base64
import hmac
import re
import secrets
from datetime import datetime, timedelta

from mcp.server.auth.provider import AuthorizationParams, AuthorizeError, construct_redirect_uri
from pydantic import AnyUrl, BaseModel, ValidationError

from stepwell.core import clock
from stepwell.core.errors import bad_input
from stepwell.core.ids import new_id
from stepwell.core.jsondata import sha256
from stepwell.core.settings import Settings
from stepwell.identity.oauth.tables import clients, connections
from stepwell.operations.context import Context, Services

_CHALLENGE = re.compile(r"[\w-]{43}", re.ASCII)
_LONGEST_STATE = 2000
_REQUEST_LIFETIME = timedelta(hours=1)
_CODE_LIFETIME = timedelta(minutes=5)


class ConsentRequest(BaseModel):
    client_id: str
    client_name: str
    params: AuthorizationParams
    until: datetime


def resource(server_url: str) -> str:
    """Returns the MCP address under one of the server's URLs, which is the only audience of its tokens."""
    return f"{server_url}/api/v1/mcp"


def audience_error(settings: Settings, asked: str | None) -> str | None:
    """Says why no token can be for `asked`, or returns None. A query or a final slash makes no difference."""
    ours = [resource(url) for url in settings.own_urls()]
    try:
        if not asked or AnyUrl(asked.partition("?")[0].rstrip("/")) in map(AnyUrl, ours):
            return None
    except ValidationError:
        pass
    return f"This server issues tokens only for {ours[0]}. Connect to that address."


def seal(services: Services, client_id: str, client_name: str, params: AuthorizationParams) -> str:
    """Checks a request and signs it, for the consent page to carry. Raises AuthorizeError."""
    if why := audience_error(services.settings, params.resource):
        raise AuthorizeError("invalid_target", why)
    if not _CHALLENGE.fullmatch(params.code_challenge):
        raise AuthorizeError("invalid_request", "code_challenge must be a SHA-256 in unpadded base64url.")
    if len(params.state or "") > _LONGEST_STATE:
        raise AuthorizeError("invalid_request", f"state may have at most {_LONGEST_STATE} characters.")
    until = clock.now() + _REQUEST_LIFETIME
    asked = ConsentRequest(client_id=client_id, client_name=client_name, params=params, until=until)
    text = base64.urlsafe_b64encode(asked.model_dump_json(exclude={"params": {"resource"}}).encode()).decode()
    return f"{services.vault.fingerprint('consent', text)}.{text}"


def unseal(services: Services, sealed: str) -> ConsentRequest:
    signature, _, text = sealed.partition(".")
    if hmac.compare_digest(signature.encode(), services.vault.fingerprint("consent", text).encode()):
        asked = ConsentRequest.model_validate_json(base64.urlsafe_b64decode(text))
        if asked.until > clock.now():
            return asked
    raise bad_input(
        "identity.request_expired", "This request has expired. Start connecting again from your assistant."
    )


def allow(ctx: Context, asked: ConsentRequest) -> str:
    """Connects the client as the caller. Returns the URL that hands it the code."""
    code = secrets.token_urlsafe(32)
    bound_to = {"code_challenge", "redirect_uri", "redirect_uri_provided_explicitly"}
    ctx.db.execute(clients.update().where(clients.c.id == asked.client_id).values(approved=True))
    ctx.db.execute(
        connections.insert().values(
            id=new_id(),
            principal_id=ctx.caller.id,
            client_id=asked.client_id,
            client_name=asked.client_name,
            request=asked.params.model_dump(mode="json", include=bound_to),
            code_hash=sha256(code),
            created_at=ctx.now,
            renewed_at=ctx.now,
            expires_at=ctx.now + _CODE_LIFETIME,
        )
    )
    return _redirect_url(ctx.services.settings, asked, code=code)


def deny(settings: Settings, asked: ConsentRequest) -> str:
    return _redirect_url(settings, asked, error="access_denied")


def _redirect_url(settings: Settings, asked: ConsentRequest, **answer: str) -> str:
    uri, state = str(asked.params.redirect_uri), asked.params.state
    return construct_redirect_uri(uri, **answer, state=state, iss=settings.public_url)
