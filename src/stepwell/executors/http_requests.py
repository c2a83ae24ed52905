"""Spreading a tool's input over the path, the query and the body of its request."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO
from urllib.parse import parse_qs, quote, unquote, urlencode, urlsplit

import httpx2

from stepwell.catalog.endpoints import PLACEHOLDER, Http
from stepwell.core.attachments import safe_name
from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, JsonObject, brief, dumps, whole
from stepwell.executors.requests import Request
from stepwell.outbound.failures import Failure
from stepwell.outbound.guard import Parts


def build(
    http: Http, url: str, request: Request, stack: ExitStack
) -> tuple[str, httpx2.Headers, bytes | Parts | None]:
    """Gives a request's URL, headers and body. The files of a multipart body stay open with `stack`."""
    given, in_path = request.given, http.placeholders
    parts, headers = urlsplit(url), httpx2.Headers(http.headers)
    if in_path:
        parts = parts._replace(path="/".join(_segment(each, given) for each in parts.path.split("/")))
    rest = {name: value for name, value in given.items() if name not in in_path and name not in http.query}
    asked = {name: value for name, value in given.items() if name in http.query}
    if http.method == "GET":
        asked |= rest
    # The input cannot add to what the URL fixes, which may be the secret.
    fixed = parse_qs(parts.query, keep_blank_values=True)
    query = _form({name: value for name, value in asked.items() if name not in fixed})
    url = parts._replace(query="&".join(filter(None, [parts.query, query]))).geturl()
    if http.method == "GET" or (http.method == "DELETE" and given and not rest):
        return url, headers, None
    if http.encoding == "multipart":
        # It must name the boundary between the parts.
        headers.pop("Content-Type", None)
        return url, headers, _parts(rest, request, stack)
    is_form = http.encoding == "form"
    headers.setdefault("Content-Type", "application/x-www-form-urlencoded" if is_form else "application/json")
    return url, headers, (_form(rest) if is_form else dumps(rest)).encode()


def _segment(template: str, given: JsonObject) -> str:
    def value_of(found: re.Match[str]) -> str:
        value = given.get(found[1])
        if value is None or value == "" or isinstance(value, dict | list):
            raise Failure(
                f'"{found[1]}" fills the URL\'s path, so it must be text or a number, not {brief(value)}.'
            )
        return quote(_text(whole(value)), safe="")

    segment = PLACEHOLDER.sub(value_of, template)
    if segment != template and unquote(segment) in (".", ".."):
        raise Failure(f'{template} in the URL\'s path cannot be "{segment}", which would name another path.')
    return segment


def _fields(values: JsonObject) -> Iterator[tuple[Path, Json]]:
    """Yields each value with its place. A list repeats its key, and null is left out."""
    for name, value in values.items():
        if isinstance(value, list):
            yield from (((name, at), item) for at, item in enumerate(value) if item is not None)
        elif value is not None:
            yield (name,), value


def _text(value: Json) -> str:
    return value if isinstance(value, str) else dumps(value)


def _form(values: JsonObject) -> str:
    return urlencode([(str(path[0]), _text(value)) for path, value in _fields(values)])


def _parts(values: JsonObject, request: Request, stack: ExitStack) -> Parts:
    """Gives the fields, and then the files. One within an object is named by its place, as `doc[scan]`."""
    fields = dict(_fields(values))
    parts: Parts = [
        (
            str(path[0]),
            (None, _text(value).encode(), "application/json" if isinstance(value, dict | list) else None),
        )
        for path, value in fields.items()
        if path not in request.input_files
    ]
    copies: dict[str, IO[bytes]] = {}
    for path, file in request.input_files.items():
        if path[0] in values:
            if file["file_id"] not in copies:
                copies[file["file_id"]] = stack.enter_context(request.open_file(file))
            within = "" if path in fields else "".join(f"[{key}]" for key in path[1:])
            parts.append(
                (f"{path[0]}{within}", (safe_name(file["name"]), copies[file["file_id"]], file["media_type"]))
            )
    return parts
