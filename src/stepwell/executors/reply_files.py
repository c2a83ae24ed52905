"""Storing a file that a tool answered with."""

import mimetypes
from pathlib import PurePosixPath
from typing import IO
from urllib.parse import unquote

from stepwell.catalog.documents import ToolDocument
from stepwell.core.attachments import StoredFile
from stepwell.core.errors import Refusal
from stepwell.executors.requests import Request
from stepwell.files.store import fill, reserve
from stepwell.outbound.failures import Failure
from stepwell.outbound.secrets import Secrets


def is_promised(tool: ToolDocument) -> bool:
    """Says whether a tool's output_schema is that of `{file: ID}`."""
    match tool.output_schema:
        case {"properties": {"file": {"format": "attachment"}, **others}}:
            return not others
    return False


def name_of(stated: str | None, url: str, media_type: str) -> str:
    """Names a file as its sender did, or else after its URL, with the ending of its type."""
    if stated:
        return PurePosixPath(stated.replace("\\", "/")).name
    name = unquote(url.partition("?")[0].partition("#")[0].rpartition("/")[2]) or "file"
    ending = media_type != "application/octet-stream" and mimetypes.guess_extension(media_type)
    return name + ending if ending and mimetypes.guess_type(name)[0] != media_type else name


def store(request: Request, name: str, content: IO[bytes], secrets: Secrets, *, in_doubt: bool) -> StoredFile:
    """Blocks, so call it outside the event loop. A failure is `in_doubt` if the call had an effect."""
    content.seek(0)
    if secrets.are_in_file(content):
        raise Failure(
            "It answered with a file that holds its secret, which was not stored.", in_doubt=in_doubt
        )
    content.seek(0)
    services, name = request.services, secrets.hide(name)
    try:
        file_id = services.write(lambda ctx: reserve(ctx, request.account_id, None, name))
        return fill(services, file_id, content)
    except Refusal as refusal:
        raise Failure(f"Its file could not be stored. {refusal.summary}", in_doubt=in_doubt) from None
