"""Style sheets, scripts and the icon."""

import hashlib
from functools import cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

_FILES = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def _read(name: str) -> tuple[bytes, str]:
    content = _FILES[name].read_bytes()
    return content, hashlib.sha256(content).hexdigest()[:12]


def url(name: str) -> str | None:
    """Returns an asset's URL, which changes with its content so that browsers can cache it for good."""
    return f"/static/{name}?v={_read(name)[1]}" if name in _FILES else None


async def serve(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _FILES:
        return PlainTextResponse("There is no such file.", 404)
    content, version = _read(name)
    keep = "public, max-age=31536000, immutable" if request.query_params.get("v") == version else "no-cache"
    headers = {"Cache-Control": keep, "X-Content-Type-Options": "nosniff"}
    return Response(content, media_type=_TYPES[_FILES[name].suffix], headers=headers)
