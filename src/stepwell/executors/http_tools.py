"""Calling an HTTP tool, and reading any HTTP failure."""

import json
import re
from contextlib import ExitStack, suppress
from dataclasses import replace
from tempfile import SpooledTemporaryFile

import httpx2

from stepwell.catalog.documents import ToolDocument
from stepwell.catalog.endpoints import Http
from stepwell.core import clock, limits
from stepwell.core.attachments import attached_at
from stepwell.core.jsondata import Json, size
from stepwell.executors import http_requests, reply_files
from stepwell.executors.answers import Answer
from stepwell.executors.credentials import Credentials, Unauthorized
from stepwell.executors.requests import Request
from stepwell.outbound.failures import Failure
from stepwell.outbound.guard import Guard, Reply
from stepwell.outbound.secrets import Secrets
from stepwell.outbound.waits import retry_after

REDIRECTS = 5
_DEFAULT_SECONDS = 30
_SHORTEST_KEY = 8
_QUOTED = 500
_SEARCHED = 20_000
_BLANK = "\ufeff \t\r\n"
_WEB_PAGE = re.compile(r"(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)\b", re.IGNORECASE)


def call(request: Request, tool: ToolDocument, credentials: Credentials) -> Answer:
    assert tool.http is not None
    secrets, is_promised = credentials.secrets, reply_files.is_promised(tool)
    with ExitStack() as stack:
        url, headers, body = http_requests.build(tool.http, credentials.url, request, stack)
        headers.setdefault("Accept", "*/*" if is_promised else "application/json")
        headers.update({"Idempotency-Key": request.idempotency_key, **credentials.headers})
        content = stack.enter_context(SpooledTemporaryFile(limits.DOCUMENT_BYTES))

        def may_be_file(head: Reply) -> bool:
            return head.is_success and (is_promised or head.is_download or not _is_textual(head))

        reply = request.services.shared(Guard).request(
            tool.http.method,
            url,
            headers=headers,
            body=body,
            seconds=seconds_for(tool),
            redirects=REDIRECTS,
            secrets=secrets,
            spool=lambda head: content if may_be_file(head) else None,
        )
        if not reply.is_success:
            raise failure_of(_without_echoes(reply, tool.http), secrets)
        if may_be_file(reply):
            content.seek(0)
            reply = replace(reply, body=content.read(limits.DOCUMENT_BYTES + 1))
        if not (may_be_file(reply) and _is_file(reply, tool)):
            return Answer(secrets.hide_in_data(_output(reply, secrets)))
        name = reply_files.name_of(reply.file_name, "" if tool.http.auth == "url" else url, reply.media_type)
        file = reply_files.store(request, name, content, secrets, in_doubt=reply.in_doubt)
    output = {"file": file["file_id"]}
    if not is_promised and _is_whole_text(reply):
        with_text = output | {"text": secrets.hide(reply.text)}
        output = with_text if size(with_text) <= limits.DOCUMENT_BYTES else output
    return Answer(output, files=[attached_at(("file",), file)])


def seconds_for(tool: ToolDocument) -> float:
    return clock.parse_duration(tool.timeout).total_seconds() if tool.timeout else _DEFAULT_SECONDS


def is_passing(status: int) -> bool:
    return status in (408, 429) or status >= 500


def json_of(reply: Reply, secrets: Secrets) -> Json:
    try:
        return json.loads(reply.body)
    except (ValueError, RecursionError):
        start = excerpt(reply.text, secrets)
        raise Failure(
            f"The reply is not valid JSON ({reply.media_type[:60]}). It begins: {start}",
            in_doubt=reply.in_doubt,
        ) from None


def failure_of(reply: Reply, secrets: Secrets) -> Failure:
    said, who = excerpt(reply.text, secrets), "It"
    if reply.elsewhere:
        who = f"It redirects to {reply.elsewhere[:300]}, where its secret and headers are not sent. That"
    return (Unauthorized if reply.status == 401 and not reply.elsewhere else Failure)(
        f"{who} answered HTTP {reply.status}{f': {said}' if said else '.'}",
        passing=is_passing(reply.status),
        retry_after=retry_after(reply.headers, clock.now()),
        in_doubt=reply.in_doubt,
        unavailable=reply.status in (502, 503),
    )


def excerpt(text: str, secrets: Secrets) -> str:
    """Returns the start of what a server said, without the secrets: servers do quote a key they refuse."""
    return " ".join(secrets.hide_in_error(text[:_SEARCHED]).split())[:_QUOTED]


def _output(reply: Reply, secrets: Secrets) -> Json:
    if not reply.body.strip():
        return {}
    try:
        return json_of(reply, secrets)
    except Failure:
        if _is_plain_text(reply):
            return {"text": reply.text}
        raise


def _is_file(start: Reply, tool: ToolDocument) -> bool:
    """Decides on a reply that may be a file, from as much of it as an output can hold and a byte more."""
    # What answers in a file's place may be a page that asks to sign in.
    if not start.body.strip() or (_WEB_PAGE.match(start.text.lstrip(_BLANK)) and not start.is_download):
        return False
    if reply_files.is_promised(tool) or len(start.body) > limits.DOCUMENT_BYTES:
        return True
    with suppress(ValueError, RecursionError):
        json.loads(start.body)
        return False
    has_room = not tool.output_schema or "file" in tool.output_schema.get("properties", ())
    return has_room or not _is_whole_text(start)


def _is_whole_text(start: Reply) -> bool:
    return len(start.body) <= limits.DOCUMENT_BYTES and _is_plain_text(start) and "\0" not in start.text


def _is_textual(reply: Reply) -> bool:
    kind = reply.media_type
    return kind.startswith("text/") or kind.endswith(("json", "xml", "urlencoded"))


def _without_echoes(reply: Reply, http: Http) -> Reply:
    """Hides the tool's own headers and query in an error, which goes to people who may not read them."""
    body = reply.body
    for value in (*http.headers.values(), *httpx2.URL(http.url or "").params.values()):
        if len(value) >= _SHORTEST_KEY:
            body = body.replace(value.encode(), b"[hidden]")
    return replace(reply, body=body)


def _is_plain_text(reply: Reply) -> bool:
    """Says whether a reply that is not JSON can stand as text. Frameworks label a bare "ok" as HTML or JSON.

    Broken JSON cannot, and nor can a whole web page, which is what a sign-in or a proxy answers with."""
    kind, start = reply.media_type, reply.text.lstrip(_BLANK)
    if _WEB_PAGE.match(start):
        return False
    if kind.endswith("json"):
        return not start.startswith(("{", "["))
    return _is_textual(reply)
