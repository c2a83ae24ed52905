"""The parts of OAuth that a client calls by itself: discovery, registration, tokens and revocation."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from urllib.parse import parse_qsl, urlencode

from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.settings import ClientRegistrationOptions
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from stepwell.core import limits
from stepwell.core.errors import Refusal, bad_input
from stepwell.identity.oauth import clients, consent
from stepwell.identity.oauth.provider import Provider
from stepwell.operations.context import Services
from stepwell.web.routing import with_body
from stepwell.wire.http import API, add_retry_after, json_reply, limited_stream, own_url, read_body, status_of

_RESOURCE = "/.well-known/oauth-protected-resource"
_FORM = "application/x-www-form-urlencoded"
# "none" is last, since some clients take the first method listed although they hold a secret.
_AUTH_METHODS = ["client_secret_post", "client_secret_basic", "none"]
# Hosts that run in a browser call these from their own origin. None of them reads a cookie.
_ANY_ORIGIN = Middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["*"], allow_headers=["*"])


def routes(services: Services) -> list[Route]:
    endpoints = _Endpoints(services)
    resource_paths = (f"{API}{_RESOURCE}", f"{_RESOURCE}{API}/mcp", _RESOURCE)
    return [
        *(_route("GET", path, endpoints.resource) for path in resource_paths),
        _route("GET", "/.well-known/oauth-authorization-server", endpoints.server),
        _route("POST", "/oauth/register", endpoints.register),
        _route("POST", "/oauth/token", endpoints.token),
        _route("POST", "/oauth/revoke", endpoints.revoke),
    ]


class _Endpoints:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._provider = Provider(services)
        self._clients = ClientAuthenticator(self._provider)

    async def resource(self, request: Request) -> Response:
        settings = self._services.settings
        return json_reply(
            {
                "resource": consent.resource(own_url(settings, request)),
                "resource_name": "Stepwell",
                "authorization_servers": [settings.public_url],
                "bearer_methods_supported": ["header"],
            }
        )

    async def server(self, request: Request) -> Response:
        url = self._services.settings.public_url
        return json_reply(
            {
                "issuer": url,
                "authorization_endpoint": f"{url}/oauth/authorize",
                "token_endpoint": f"{url}/oauth/token",
                "registration_endpoint": f"{url}/oauth/register",
                "revocation_endpoint": f"{url}/oauth/revoke",
                "response_types_supported": ["code"],
                "response_modes_supported": ["query"],
                "grant_types_supported": ["authorization_code", "refresh_token"],
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": _AUTH_METHODS,
                "revocation_endpoint_auth_methods_supported": _AUTH_METHODS,
                "client_id_metadata_document_supported": True,
                "authorization_response_iss_parameter_supported": True,
            }
        )

    async def register(self, request: Request) -> Response:
        clients.check_registration_rate(self._services, request.client.host if request.client else "")
        handler = RegistrationHandler(self._provider, ClientRegistrationOptions(enabled=True))
        body = limited_stream(request, limits.ANONYMOUS_REQUEST_BYTES)
        return await handler.handle(with_body(request, body))

    async def token(self, request: Request) -> Response:
        fields = await _read_fields(request)
        # The SDK checks no audience, and would refuse a scope that the consent passed over.
        if why := consent.audience_error(self._services.settings, fields.get("resource")):
            return _error("invalid_target", why, 400)
        fields.pop("scope", None)
        handler = TokenHandler(self._provider, self._clients)
        reply: Response = await handler.handle(_with_form(request, fields))
        return reply

    async def revoke(self, request: Request) -> Response:
        handler = RevocationHandler(self._provider, self._clients)
        return await handler.handle(_with_form(request, await _read_fields(request)))


def _route(method: str, path: str, answer: Callable[[Request], Awaitable[Response]]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            if request.method == "OPTIONS":
                return Response(status_code=204, headers={"Allow": f"{method}, OPTIONS"})
            response = await answer(request)
        except Refusal as refusal:
            add_retry_after(refusal, request)
            error = "temporarily_unavailable" if refusal.retry_after else "invalid_request"
            status = 400 if refusal.code == "VALIDATION_ERROR" else status_of(refusal)
            response = _error(error, refusal.message, status)
        response.headers["Cache-Control"] = "no-store"
        return response

    return Route(path, endpoint, methods=[method, "OPTIONS"], middleware=[_ANY_ORIGIN])


def _error(error: str, description: str, status: int) -> Response:
    return json_reply({"error": error, "error_description": description}, status)


async def _read_fields(request: Request) -> dict[str, str]:
    body = await read_body(request, limits.ANONYMOUS_REQUEST_BYTES)
    if request.headers.get("content-type", "").partition(";")[0] == _FORM:
        with suppress(ValueError):
            pairs = parse_qsl(body.decode(), max_num_fields=100)
            if len(dict(pairs)) == len(pairs):
                return dict(pairs)
    raise bad_input("web.oauth_form", "Send the parameters as {form}, each of them once.", form=_FORM)


def _with_form(request: Request, fields: dict[str, str]) -> Request:
    async def body() -> AsyncIterator[bytes]:
        yield urlencode(fields).encode()

    return with_body(request, body())
