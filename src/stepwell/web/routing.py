"""Declaring pages, and the one path that every request for a page takes."""

import asyncio
import hmac
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import ClassVar
from urllib.parse import urlencode

from anyio import to_thread
from python_multipart.exceptions import FormParserError
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from stepwell.core import limits
from stepwell.core.errors import Refusal, forbidden, not_found
from stepwell.core.messages import verbatim
from stepwell.operations.files import run_in_file_thread, store_in_turn
from stepwell.operations.invoke import Invoker, internal
from stepwell.web.forms import UNREADABLE_FORM, Form
from stepwell.web.request import PageRequest
from stepwell.wire.http import limited_stream, status_of

Handler = Callable[[PageRequest], Response]

_MOST_FIELDS = 2 * limits.BATCH_RECORDS
_LATER_CALLS_SECONDS = 0.25
CONTENT_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": f"{CONTENT_POLICY}; form-action 'self'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class PageRoute:
    request_type: ClassVar[type[PageRequest]] = PageRequest
    referrer_policy: ClassVar[str] = "same-origin"

    method: str
    path: str
    handler: Handler
    public: bool = False
    back: Handler | None = None
    body_limit: int = limits.REQUEST_BYTES
    works_on_file: bool = False
    writes: bool | None = None
    """Whether it waits its turn among the writers. By default a POST does, and a GET does not."""

    def bind(self, invoker: Invoker) -> Route:
        async def endpoint(http: Request) -> Response:
            request = self.request_type(http, invoker)
            try:
                response = await self._answer(request)
            except Exception as error:
                refusal = error if isinstance(error, Refusal) else internal(request.request_id)
                request.form.refusal, request.form.is_unsaved = None, True
                response = _as_refused(await to_thread.run_sync(self.error_page, request, refusal), refusal)
            finally:
                await request.form.data.close()
            for name, value in {**_HEADERS, "Referrer-Policy": self.referrer_policy}.items():
                response.headers.setdefault(name, value)
            request.cookies.send(response)
            return response

        return Route(self.path, endpoint, methods=[self.method])

    async def admit(self, request: PageRequest) -> Response | None:
        """Finds out who asks, and reads their form; or gives the response that turns them away."""
        await to_thread.run_sync(request.load_sessions)
        if not (self.public or request.sessions):
            if not (self.back and _is_from_own_page(request)) or "x-live" in request.http.headers:
                return _to_sign_in(request)
            return await _hold_form(request)
        if self.method == "POST":
            await receive_form(
                request, self.body_limit if request.sessions else limits.ANONYMOUS_REQUEST_BYTES
            )
        return None

    def require_own_form(self, request: PageRequest) -> None:
        sent = request.form.text("_csrf").encode(errors="replace")
        if not hmac.compare_digest(sent, request.csrf_token().encode()):
            # What another site may have written does not go back into the page, ready to be sent.
            if not _is_from_own_page(request):
                request.form = Form()
            raise forbidden("web.stale_form", "That form was out of date, so nothing was changed. Try again.")

    def error_page(self, request: PageRequest, refusal: Refusal) -> Response:
        is_erased = verbatim(refusal.summary).code == "runs.erased"
        template = "runs/erased.html" if is_erased else "error.html"
        return request.render(template, refusal=refusal, typed=request.form.labelled())

    async def _answer(self, request: PageRequest) -> Response:
        if (turned_away := await self.admit(request)) is not None:
            return turned_away
        services, handle = request.services, partial(self._handle, request)
        if self.method == "POST" if self.writes is None else self.writes:
            run = partial(store_in_turn, services) if self.works_on_file else services.writers.run
            response = await run(self._party(request), handle)
        else:
            read = partial(run_in_file_thread, services) if self.works_on_file else to_thread.run_sync
            response = await read(handle)
        if request.later_calls:
            calls = asyncio.create_task(_make_later_calls(request))
            # Unless writers are in the way, they are done before the next page is asked for.
            await asyncio.wait([calls], timeout=_LATER_CALLS_SECONDS)
            response.background = BackgroundTask(asyncio.wait, [calls])
        return response

    def _party(self, request: PageRequest) -> str:
        """Names whose turn a write takes: the account's or, before sign-in, that of its part of the site."""
        try:
            return request.caller.account_id
        except Refusal:
            return self.path.split("/")[1]

    def _handle(self, request: PageRequest) -> Response:
        try:
            if self.method == "POST":
                self.require_own_form(request)
            return self.handler(request)
        except Refusal as refusal:
            if self.back is None:
                raise
            request.form.refusal, request.form.is_unsaved = refusal, True
            return _as_refused(self.back(request), refusal)


def get(path: str, handler: Handler, *, public: bool = False, writes: bool = False) -> PageRoute:
    """Declares a page, which is for people who are signed in unless it is `public`."""
    return PageRoute("GET", path, handler, public, writes=writes)


def post(
    path: str, handler: Handler, *, back: Handler | None = None, public: bool = False, writes: bool = True
) -> PageRoute:
    """Declares a form's target. After a refusal, `back` draws its page again, with what was typed."""
    return PageRoute("POST", path, handler, public, back, writes=writes)


def post_file(path: str, handler: Handler, *, back: Handler, limit: int) -> PageRoute:
    """Declares the target of a form that sends a file of up to `limit` bytes."""
    return PageRoute("POST", path, handler, back=back, body_limit=limit + limits.MIB, works_on_file=True)


def not_found_route(invoker: Invoker) -> Route:
    """Answers every path outside the API that no page has."""

    def missing(request: PageRequest) -> Response:
        raise not_found("page")

    route = get("/{rest:path}", missing, public=True).bind(invoker)
    route.path_regex = re.compile(r"^/(?!api/)(?P<rest>.*)$", re.DOTALL)
    return route


def with_body(request: Request, chunks: AsyncIterator[bytes]) -> Request:
    async def receive() -> dict[str, object]:
        chunk = await anext(chunks, None)
        return {"type": "http.request", "body": chunk or b"", "more_body": chunk is not None}

    return Request(request.scope, receive)


async def receive_form(request: PageRequest, limit: int) -> None:
    try:
        limited = with_body(request.http, limited_stream(request.http, limit))
        data = await limited.form(max_files=4, max_fields=_MOST_FIELDS, max_part_size=limits.REQUEST_BYTES)
    except (HTTPException, FormParserError, ClientDisconnect):
        raise Refusal("VALIDATION_ERROR", UNREADABLE_FORM) from None
    request.form = Form(data, request.http.scope["path"])


async def _make_later_calls(request: PageRequest) -> None:
    for operation, arguments in request.later_calls:
        with suppress(Refusal):
            await request.invoker.call(request.caller, operation, arguments, request.request_id)


def _is_from_own_page(request: PageRequest) -> bool:
    """Tells whether the request is same-origin. Over plain HTTP, browsers send only `Origin`."""
    headers = request.http.headers
    origin = headers.get("origin", "").partition("://")[2]
    return headers.get("sec-fetch-site") == "same-origin" or origin == headers.get("host")


async def _hold_form(request: PageRequest) -> Response:
    """Gives back a form that was sent after its session ended. One too large to read stays in the browser."""
    with suppress(Refusal):
        await receive_form(request, limits.ANONYMOUS_REQUEST_BYTES)
    request.form.is_unsaved = True
    return await to_thread.run_sync(request.render, "sign_in/signed_out.html", 401)


def _to_sign_in(request: PageRequest) -> Response:
    wanted = request.current_url()
    if request.http.method == "POST":
        # The address that a form is sent to may not be a page, but the one it came from is.
        wanted = re.sub(r"^https?://[^/]*", "", request.http.headers.get("referer", "")) or "/"
    return request.redirect("/sign-in" if wanted == "/" else f"/sign-in?{urlencode({'next': wanted})}")


def _as_refused(response: Response, refusal: Refusal) -> Response:
    if response.status_code == 200:
        response.status_code = status_of(refusal)
    if refusal.retry_after is not None:
        response.headers["Retry-After"] = str(refusal.retry_after)
    return response
