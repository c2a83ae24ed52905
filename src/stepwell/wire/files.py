"""Calling the operations that carry a file, the same way for REST and for the pages."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO, TypeVar
from urllib.parse import quote

from anyio import CapacityLimiter, to_thread
from starlette.responses import Response, StreamingResponse

from stepwell.core import limits
from stepwell.core.caller import Caller
from stepwell.core.jsondata import JsonObject
from stepwell.operations.context import Services
from stepwell.operations.files import Download
from stepwell.operations.invoke import Invoker

T = TypeVar("T")
FILES_AT_ONCE = 4


async def run_in_file_thread(services: Services, work: Callable[[], T]) -> T:
    """Runs slow work on a file in one of a few threads, which leaves the others to ordinary calls."""
    return await to_thread.run_sync(work, limiter=services.shared(file_threads))


def file_threads(services: Services) -> CapacityLimiter:
    return CapacityLimiter(FILES_AT_ONCE)


def download(invoker: Invoker, caller: Caller, name: str, arguments: JsonObject, request_id: str) -> Response:
    """Spools the file before replying, so that a slow client holds no transaction and a refusal is whole."""
    declared = invoker.operations[name].file
    assert isinstance(declared, Download)
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        attachment = declared.attachment(invoker.invoke(caller, name, arguments, request_id, file=file))
        stack.pop_all()
    headers = {
        "Content-Disposition": f'attachment; filename="{quote(attachment.name)}"',
        "Content-Length": str(file.seek(0, 2)),
        **attachment.headers,
    }
    return StreamingResponse(_blocks(file), headers=headers, media_type=attachment.media_type)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, 256 * limits.KIB), b"")
