"""tool:web.fetch."""

import asyncio

from stepwell.core import limits
from stepwell.core.errors import sendable
from stepwell.core.jsondata import JsonObject, size
from stepwell.executors.http_tools import REDIRECTS, is_passing
from stepwell.executors.requests import Request
from stepwell.extraction.documents import Unreadable, read_html, read_text
from stepwell.extraction.media_types import HTML, PDF, XHTML, media_type_of
from stepwell.outbound.failures import Failure
from stepwell.outbound.guard import FetchGuard, Guard, OutboundError, Reply

_SECONDS = 20
_ACCEPT = {"Accept": "text/html, text/plain;q=0.9, */*;q=0.5"}


def fetch(request: Request) -> JsonObject:
    """Fetches the pages. One that cannot be had says why, and does not fail the others."""
    guard, urls = request.services.shared(FetchGuard), request.given["urls"]
    replies = list(zip(urls, guard.run(_get_all(guard, urls)), strict=True))
    for url, reply in replies:
        if not request.is_last_try and _is_worth_another_try(reply):
            raise Failure(f"{url[:200]}: {_page(url, reply)['error']}", passing=True)
    pages = [_page(url, reply) for url, reply in replies]
    _fit(pages)
    return {"pages": pages}


async def _get_all(guard: Guard, urls: list[str]) -> list[Reply | OutboundError]:
    async def get(url: str) -> Reply | OutboundError:
        try:
            return await guard.send(
                "GET", url.strip(), _ACCEPT, None, _SECONDS, limits.REQUEST_BYTES, REDIRECTS
            )
        except OutboundError as error:
            return error

    return await asyncio.gather(*map(get, urls))


def _is_worth_another_try(reply: Reply | OutboundError) -> bool:
    if isinstance(reply, OutboundError):
        return reply.passing
    # A site that names a wait is left alone, and the other pages are not held up for it.
    return is_passing(reply.status) and "retry-after" not in reply.headers


def _page(url: str, reply: Reply | OutboundError) -> JsonObject:
    if isinstance(reply, OutboundError):
        return {"url": url, "status": 0, "text": "", "error": sendable(str(reply))}
    page = {"url": url, "status": reply.status, "text": ""}
    if not reply.is_success:
        return page | {"error": f"It answered HTTP {reply.status}."}
    try:
        return page | _content(reply)
    except Unreadable as error:
        return page | {"error": str(error)}


def _content(reply: Reply) -> JsonObject:
    # Servers give PDFs all kinds of types, and may give a login page the type of the PDF behind it.
    found = media_type_of("a.pdf" if reply.media_type == PDF else "", reply.body[: 8 * limits.KIB])
    media_type = (
        found if PDF in (found, reply.media_type) and found in (PDF, HTML, XHTML) else reply.media_type
    )
    if media_type == PDF:
        read = read_text(reply.body, PDF, None, limits.DOCUMENT_BYTES)
        text = "\n\n".join(page["text"] for page in read["pages"])
        return {"text": text} if read["complete"] else {"text": text, "truncated": True}
    if media_type in (HTML, XHTML):
        return {"text": sendable(read_html(reply.body, media_type, reply.charset))}
    if media_type.startswith("text/") or media_type.endswith(("json", "xml")):
        from stepwell.extraction.charsets import decode

        return {"text": sendable(decode(reply.body, reply.charset, is_html=False))}
    return {"error": sendable(f"It is {media_type[:60]}, not text.")}


def _fit(pages: list[JsonObject]) -> None:
    """Cuts the longest pages short, evenly, until the output is within its limit."""
    empty = [{**page, "text": "", "truncated": True} for page in pages]
    room = max(limits.DOCUMENT_BYTES - size({"pages": empty}), 0)
    for place, page in enumerate(sorted(pages, key=lambda each: size(each["text"]))):
        share = room // (len(pages) - place)
        while page["text"] and (taken := size(page["text"])) > share:
            page.update(text=page["text"][: len(page["text"]) * share // taken], truncated=True)
        room = max(room - size(page["text"]), 0)
