"""Importing and exporting on a server, the same way for REST and for the pages."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO, TypeVar

from anyio import CapacityLimiter, to_thread
from starlette.responses import Response, StreamingResponse

from stepwell.core import limits
from stepwell.core.caller import Caller
from stepwell.core.jsondata import JsonObject
from stepwell.operations.context import Services
from stepwell.operations.invoke import Invoker
from stepwell.records.transfer.exporting import MEDIA_TYPES, export_file, export_records
from stepwell.records.transfer.importing import Report, import_file, import_records

T = TypeVar("T")
FILES_AT_ONCE = 4


async def in_turn(services: Services, work: Callable[[], T]) -> T:
    """Files take long, so they have threads of their own and leave the others to ordinary calls."""
    return await to_thread.run_sync(work, limiter=services.shared(turns))


def turns(services: Services) -> CapacityLimiter:
    return CapacityLimiter(FILES_AT_ONCE)


def import_upload(
    invoker: Invoker, caller: Caller, arguments: JsonObject, file: IO[bytes], request_id: str
) -> Report:
    work = partial(import_file, invoker.services, caller, arguments, file)
    return invoker.perform(caller, import_records.name, work, request_id)


def export_reply(invoker: Invoker, caller: Caller, arguments: JsonObject, request_id: str) -> Response:
    """Written to a file first, so that a slow client holds no transaction and a refusal is a whole reply."""
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        work = partial(export_file, invoker.services, caller, arguments, file)
        result = invoker.perform(caller, export_records.name, work, request_id)
        stack.pop_all()
    headers = {
        "Content-Disposition": f'attachment; filename="{result["key"]}.{result["format"]}"',
        "Content-Length": str(file.seek(0, 2)),
        "X-Record-Count": str(result["exported"]),
    }
    return StreamingResponse(_blocks(file), headers=headers, media_type=MEDIA_TYPES[result["format"]])


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, 256 * limits.KIB), b"")
