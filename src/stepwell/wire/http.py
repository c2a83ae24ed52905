"""Reading a request and writing a reply, the same way on every route."""

import logging
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial

from anyio import to_thread
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as AsgiMessage

from stepwell.core import limits
from stepwell.core.caller import Caller, Channel
from stepwell.core.errors import Code, Refusal, over_limit
from stepwell.core.ids import new_id
from stepwell.core.jsondata import Json, dumps
from stepwell.core.settings import Settings
from stepwell.identity import callers
from stepwell.operations.context import Services
from stepwell.operations.invoke import internal

log = logging.getLogger("stepwell")

API = "/api/v1"
STATUS: dict[Code, int] = {
    "UNAUTHENTICATED": 401,
    "FORBIDDEN": 403,
    "USER_IDENTITY_REQUIRED": 403,
    "SIGNATURE_REQUIRED": 403,
    "NOT_FOUND": 404,
    "CONFLICT": 409,
    "STALE_VERSION": 409,
    "WRONG_STEP": 409,
    "RUN_ENDED": 409,
    "TASK_HELD_BY_OTHER": 409,
    "TASK_NOT_HELD": 409,
    "IDEMPOTENT_RESOURCE_GONE": 410,
    "TOO_LARGE": 413,
    "VALIDATION_ERROR": 422,
    "OUTPUT_REFUSED": 422,
    "HUMAN_ACTION_REQUIRED": 422,
    "HUMAN_ACTION_UNKNOWN": 422,
    "IDEMPOTENCY_KEY_MISMATCH": 422,
    "RATE_LIMITED": 429,
    "INTERNAL": 500,
}


class RequestMiddleware:
    """Middleware that gives each request an id, answers for a route that raised, and logs those that fail."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        identifier, started = new_id(), False
        headers = [(b"x-request-id", identifier.encode())]
        scope["state"] = {"request_id": identifier, "reply_headers": headers}

        async def send_with_headers(message: AsgiMessage) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                message["headers"] = [*message.get("headers", ()), *headers]
                if message["status"] >= 400:
                    # The route and not the path, which may be an invitation link.
                    route = scope["route"].path if "route" in scope else "-"
                    details = {"route": route, "status": message["status"]}
                    log.info("request", extra={"details": details, "request_id": identifier})
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:
            if started:
                raise
            refusal = error if isinstance(error, Refusal) else internal(identifier)
            await refusal_reply(refusal, Request(scope))(scope, receive, send_with_headers)
        return None


def status_of(refusal: Refusal) -> int:
    return 503 if refusal.code == "INTERNAL" and refusal.retry_after else STATUS[refusal.code]


def request_id(request: Request) -> str:
    return str(request.scope["state"]["request_id"])


def own_url(settings: Settings, request: Request) -> str:
    """Returns the server's URL as this client spells it. OAuth clients refuse metadata that names another."""
    host = request.headers.get("host", "").lower()
    return next((url for url in settings.own_urls() if url.endswith(f"://{host}")), settings.public_url)


def add_retry_after(refusal: Refusal, request: Request) -> None:
    """Adds a refusal's Retry-After header to the reply, whoever writes that."""
    if refusal.retry_after is not None:
        request.scope["state"]["reply_headers"].append((b"retry-after", b"%d" % refusal.retry_after))


def json_reply(value: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(dumps(value), status, headers, "application/json")


def refusal_reply(refusal: Refusal, request: Request) -> Response:
    add_retry_after(refusal, request)
    headers = {"WWW-Authenticate": "Bearer"} if refusal.code == "UNAUTHENTICATED" else None
    return json_reply(refusal.as_json(request_id(request)), status_of(refusal), headers)


def bearer(request: Request) -> str | None:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def caller_of(services: Services, secret: str | None, channel: Channel) -> Caller:
    with services.database.shared_reader() as db:
        return callers.authenticate(db, secret, channel)


async def authenticate(services: Services, request: Request, channel: Channel) -> Caller:
    return await look_up(services, partial(caller_of, services, bearer(request), channel))


async def look_up(services: Services, find: Callable[[], Caller]) -> Caller:
    # A SQLite reader waits for nobody, and this one is quicker than the way to a thread and back.
    return find() if services.database.is_sqlite else await to_thread.run_sync(find)


def too_large(limit: int) -> Refusal:
    size = f"{limit // limits.MIB} MiB" if limit >= limits.MIB else f"{limit // limits.KIB} KiB"
    return over_limit(
        "wire.too_large", "The request is larger than the limit of {size}. Send less at a time.", size=size
    )


async def limited_stream(request: Request, limit: int) -> AsyncIterator[bytes]:
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large(limit)
    received = 0
    async for chunk in request.stream():
        if (received := received + len(chunk)) > limit:
            raise too_large(limit)
        yield chunk


async def read_body(request: Request, limit: int = limits.REQUEST_BYTES) -> bytes:
    return b"".join([chunk async for chunk in limited_stream(request, limit)])
