"""From a client's request to a person's answer. Nothing is stored until they allow it."""

import base64
import hmac
import re
import secrets
from datetime import datetime, timedelta

from mcp.server.auth.provider import AuthorizationParams, AuthorizeError, construct_redirect_uri
from pydantic import AnyUrl, BaseModel, ValidationError

from stepwell.core import clock
from stepwell.core.errors import Refusal
from stepwell.core.ids import new_id
from stepwell.core.jsondata import sha256
from stepwell.core.messages import Message
from stepwell.core.settings import Settings
from stepwell.identity.oauth.tables import clients, connections
from stepwell.operations.context import Context, Services

_CHALLENGE = re.compile(r"[\w-]{43}", re.ASCII)
_LONGEST_STATE = 2000
_TIME_TO_ANSWER = timedelta(hours=1)
_CODE_LIFETIME = timedelta(minutes=5)


class Asked(BaseModel):
    client_id: str
    client_name: str
    params: AuthorizationParams
    until: datetime


def resource(server_url: str) -> str:
    """The one audience of the tokens, under one of the server's own URLs."""
    return f"{server_url}/api/v1/mcp"


def wrong_audience(settings: Settings, asked: str | None) -> str | None:
    """Why a token cannot be for `asked`. Its query and a final slash do not make it another endpoint."""
    ours = [resource(url) for url in settings.own_urls()]
    try:
        if not asked or AnyUrl(asked.partition("?")[0].rstrip("/")) in map(AnyUrl, ours):
            return None
    except ValidationError:
        pass
    return f"This server issues tokens only for {ours[0]}. Connect to that address."


def ask(services: Services, client_id: str, client_name: str, params: AuthorizationParams) -> str:
    """The request, sealed, for the consent page to carry. Raises AuthorizeError."""
    if why := wrong_audience(services.settings, params.resource):
        raise AuthorizeError("invalid_target", why)
    if not _CHALLENGE.fullmatch(params.code_challenge):
        raise AuthorizeError("invalid_request", "code_challenge must be a SHA-256 in unpadded base64url.")
    if len(params.state or "") > _LONGEST_STATE:
        raise AuthorizeError("invalid_request", f"state may have at most {_LONGEST_STATE} characters.")
    until = clock.now() + _TIME_TO_ANSWER
    asked = Asked(client_id=client_id, client_name=client_name, params=params, until=until)
    text = base64.urlsafe_b64encode(asked.model_dump_json(exclude={"params": {"resource"}}).encode()).decode()
    return f"{services.vault.fingerprint('consent', text)}.{text}"


def unseal(services: Services, sealed: str) -> Asked:
    seal, _, text = sealed.partition(".")
    if hmac.compare_digest(seal.encode(), services.vault.fingerprint("consent", text).encode()):
        asked = Asked.model_validate_json(base64.urlsafe_b64decode(text))
        if asked.until > clock.now():
            return asked
    raise Refusal(
        "VALIDATION_ERROR",
        Message(
            "identity.request_expired",
            "This request has expired. Start connecting again from your assistant.",
        ),
    )


def allow(ctx: Context, asked: Asked) -> str:
    """Connects the client as the caller. Gives the URL that hands it the code."""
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
    return _answer(ctx.services.settings, asked, code=code)


def deny(settings: Settings, asked: Asked) -> str:
    return _answer(settings, asked, error="access_denied")


def _answer(settings: Settings, asked: Asked, **answer: str) -> str:
    uri, state = str(asked.params.redirect_uri), asked.params.state
    return construct_redirect_uri(uri, **answer, state=state, iss=settings.public_url)
