"""Storing and loading a file's bytes. Nothing here checks who may read them.

A file is written a chunk to a transaction, so that a large one never keeps other writers waiting. It exists
for callers only once its hash is set, which is the last write.
"""

import hashlib
import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import IO, NamedTuple, cast

import sqlalchemy as sa

from stepwell.core import limits
from stepwell.core.attachments import StoredFile
from stepwell.core.caller import Caller
from stepwell.core.errors import bad_input, not_found, over_limit
from stepwell.core.ids import is_id, new_id
from stepwell.extraction.media_types import media_type_of
from stepwell.files.quota import charge
from stepwell.files.tables import chunks, files
from stepwell.operations.context import NOBODY, Context, Services

KEPT_UNHELD = timedelta(days=1)
LONGEST_NAME = 255
IDS_AT_ONCE = 5000
_CHUNK_BYTES = 256 * limits.KIB
_CHUNKS_DELETED_AT_ONCE = 8
# Control characters, lone surrogates, and the marks that reorder text, by which a program poses as a PDF.
_MISLEADING = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FACTS = sa.select(files.c.id.label("file_id"), *files.c["name", "media_type", "size", "sha256"])


def find_files(ctx: Context, ids: Collection[str], *where: sa.ColumnElement[bool]) -> dict[str, StoredFile]:
    """Finds those of the files that are stored whole, by id."""
    query, wanted = _FACTS.where(files.c.sha256.is_not(None), *where), sorted(filter(is_id, ids))
    parts = (wanted[at : at + IDS_AT_ONCE] for at in range(0, len(wanted), IDS_AT_ONCE))
    rows = (row for part in parts for row in ctx.db.execute(query.where(files.c.id.in_(part))))
    return {row.file_id: cast(StoredFile, row._asdict()) for row in rows}


def reserve(ctx: Context, account_id: str, uploader_id: str | None, name: str) -> str:
    """Adds a file that has no content yet, and gives its id."""
    row = {
        "id": new_id(),
        "account_id": account_id,
        "uploader_id": uploader_id,
        "name": _MISLEADING.sub("_", name.strip()[-LONGEST_NAME:]) or "file",
        "created_at": ctx.now,
        "review_at": ctx.now + KEPT_UNHELD,
    }
    ctx.db.execute(files.insert(), row)
    return str(row["id"])


class Content(NamedTuple):
    size: int
    sha256: str
    start: bytes


def write_chunks(source: IO[bytes], write: Callable[[int, bytes], object]) -> Content:
    """Hands each chunk of a file to `write`, with its number."""
    digest, size, start = hashlib.sha256(), 0, b""
    for number, chunk in enumerate(iter(partial(source.read, _CHUNK_BYTES), b"")):
        if (size := size + len(chunk)) > limits.FILE_BYTES:
            raise over_limit("files.too_large", "A file can have at most 50 MiB. Split or compress this one.")
        digest.update(chunk)
        start = start or chunk[: 8 * limits.KIB]
        write(number, chunk)
    if not size:
        raise bad_input("files.empty", "The file is empty. Check that it was saved, and send it again.")
    return Content(size, digest.hexdigest(), start)


def add_chunk(ctx: Context, file_id: str, number: int, chunk: bytes) -> None:
    ctx.db.execute(chunks.insert(), {"file_id": file_id, "number": number, "content": chunk})


def finish(ctx: Context, file_id: str, content: Content) -> StoredFile:
    """Makes a file exist, once its chunks are stored."""
    name, account_id = ctx.db.execute(sa.select(*files.c["name", "account_id"]).filter_by(id=file_id)).one()
    charge(ctx, account_id, content.size)
    facts = {"media_type": media_type_of(name, content.start), "size": content.size, "sha256": content.sha256}
    ctx.db.execute(files.update().filter_by(id=file_id).values(facts))
    return find_files(ctx, [file_id])[file_id]


def fill(
    services: Services,
    file_id: str,
    source: IO[bytes],
    caller: Caller = NOBODY,
    save: Callable[[Context, Callable[[], StoredFile]], StoredFile] = lambda ctx, work: work(),
) -> StoredFile:
    """Stores the content of a reserved file, or leaves nothing of it. `save` wraps the last write."""

    def write(number: int, chunk: bytes) -> None:
        with _in_turn(services):
            services.write(lambda ctx: add_chunk(ctx, file_id, number, chunk))

    stored = None
    try:
        content = write_chunks(source, write)
        stored = services.write(lambda ctx: save(ctx, partial(finish, ctx, file_id, content)), caller)
        return stored
    finally:
        if stored is None or stored["file_id"] != file_id:
            delete(services, file_id)


def delete(services: Services, file_id: str) -> None:
    """Deletes a file that is not stored whole, a few chunks at a time."""
    unfinished = sa.select(files.c.id).where(files.c.id == file_id, files.c.sha256.is_(None))
    own = chunks.c.file_id.in_(unfinished)
    some = sa.select(chunks.c.number).where(own).limit(_CHUNKS_DELETED_AT_ONCE)
    deleting = chunks.delete().where(own, chunks.c.number.in_(some))
    deleted = 1
    while deleted:
        with _in_turn(services):
            deleted = services.write(lambda ctx: ctx.db.execute(deleting).rowcount)
    services.write(lambda ctx: ctx.db.execute(files.delete().where(files.c.id.in_(unfinished))))


@contextmanager
def _in_turn(services: Services) -> Iterator[None]:
    """Paces a file's many reads or writes. All files together keep the database busy for half of the time."""
    with services.shared(_turn):
        began = time.monotonic()
        yield
        time.sleep(min(time.monotonic() - began, 0.05))


def _turn(services: Services) -> Lock:
    return Lock()


def copy_to(services: Services, file: StoredFile, target: IO[bytes]) -> None:
    """Writes a file's bytes. Each chunk is read on its own, so no transaction stays open."""
    of_file, left = sa.select(chunks.c.content).filter_by(file_id=file["file_id"]), file["size"]
    number = 0
    while left:
        with _in_turn(services), services.database.read() as db:
            chunk = db.scalar(of_file.filter_by(number=number))
        if chunk is None:
            raise not_found("file", "It has just been deleted.")
        left -= target.write(chunk)
        number += 1


@contextmanager
def on_disk(services: Services, file: StoredFile) -> Iterator[Path]:
    """Lends a copy of a file, in a private temporary folder."""
    with TemporaryDirectory(prefix="stepwell-") as folder:
        with (path := Path(folder, "file")).open("wb") as copy:
            copy_to(services, file, copy)
        yield path
