"""Calling an HTTP tool, and reading any HTTP failure."""

import json
import re
from dataclasses import replace
from urllib.parse import parse_qs, urlencode, urlsplit

import httpx2

from stepwell.catalog.documents import Http, ToolDocument
from stepwell.core import clock
from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.executors.attempts import Failure
from stepwell.outbound.guard import Guard, OutboundError, Reply
from stepwell.outbound.waits import retry_after

REDIRECTS = 5
_DEFAULT_SECONDS = 30
_SHORTEST_KEY = 8
_QUOTED = 500
_WEB_PAGE = re.compile(r"(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)\b", re.IGNORECASE)


def call(guard: Guard, tool: ToolDocument, secret: str | None, given: JsonObject, key: str) -> Json:
    assert tool.http is not None
    url, body = tool.http.url, None
    headers = httpx2.Headers({"Accept": "application/json"})
    if tool.http.method == "GET":
        url = _with_query(url, given)
    else:
        headers["Content-Type"], body = "application/json", dumps(given).encode()
    headers.update(tool.http.headers)
    headers.update({"Idempotency-Key": key, **bearer(secret)})
    reply = guard.request(
        tool.http.method, url, headers=headers, body=body, seconds=seconds_for(tool), redirects=REDIRECTS
    )
    if not reply.is_success:
        raise failure_of(_without_echoes(reply, tool.http), secret)
    if not reply.body.strip():
        return {}
    try:
        return json_of(reply, secret)
    except Failure:
        if _is_plain_text(reply):
            return {"text": reply.text}
        raise


def seconds_for(tool: ToolDocument) -> float:
    return clock.parse_duration(tool.timeout).total_seconds() if tool.timeout else _DEFAULT_SECONDS


def bearer(secret: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {secret}"} if secret else {}


def is_passing(status: int) -> bool:
    return status in (408, 429) or status >= 500


def json_of(reply: Reply, secret: str | None) -> Json:
    try:
        return json.loads(reply.body)
    except (ValueError, RecursionError):
        start = excerpt(reply.text, secret)
        raise Failure(
            f"The reply is not valid JSON ({reply.media_type[:60]}). It begins: {start}",
            in_doubt=reply.in_doubt,
        ) from None


def failure_of(reply: Reply, secret: str | None) -> Failure:
    said, who = excerpt(reply.text, secret), "It"
    if reply.elsewhere:
        who = f"It redirects to {reply.elsewhere[:300]}, where its secret and headers are not sent. That"
    return Failure(
        f"{who} answered HTTP {reply.status}{f': {said}' if said else '.'}",
        passing=is_passing(reply.status),
        retry_after=retry_after(reply.headers, clock.now()),
        in_doubt=reply.in_doubt,
        unavailable=reply.status in (502, 503),
    )


def failure_from(error: OutboundError) -> Failure:
    return Failure(str(error), passing=error.passing, in_doubt=error.in_doubt, unavailable=error.unavailable)


def excerpt(text: str, secret: str | None) -> str:
    """Returns the start of what a server said, without the secret: servers do quote a key they refuse."""
    if secret:
        escaped = dumps(secret)[1:-1]
        for spelling in (secret, escaped, escaped.replace("/", "\\/")):
            text = text.replace(spelling, "[secret]")
    return " ".join(text[: 4 * _QUOTED].split())[:_QUOTED]


def _without_echoes(reply: Reply, http: Http) -> Reply:
    """Hides the tool's own headers and query in an error, which goes to people who may not read them."""
    body = reply.body
    for value in (*http.headers.values(), *httpx2.URL(http.url).params.values()):
        if len(value) >= _SHORTEST_KEY:
            body = body.replace(value.encode(), b"[hidden]")
    return replace(reply, body=body)


def _is_plain_text(reply: Reply) -> bool:
    """Says whether a reply that is not JSON can stand as text. Frameworks label a bare "ok" as HTML or JSON.

    Broken JSON cannot, and nor can a whole web page, which is what a sign-in or a proxy answers with."""
    kind, start = reply.media_type, reply.text.lstrip("\ufeff \t\r\n")
    if _WEB_PAGE.match(start):
        return False
    if kind.endswith("json"):
        return not start.startswith(("{", "["))
    return kind.startswith("text/") or kind.endswith(("xml", "urlencoded"))


def _with_query(url: str, given: JsonObject) -> str:
    """Adds the input to the query, but for keys that the URL fixes. A list repeats its key."""
    parts = urlsplit(url)
    fixed = parse_qs(parts.query, keep_blank_values=True)
    pairs = [
        (name, item if isinstance(item, str) else dumps(item))
        for name, value in given.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None and name not in fixed
    ]
    return parts._replace(query="&".join(filter(None, [parts.query, urlencode(pairs)]))).geturl()
