"""The ways in for a file: a request's body, an argument, and a URL for one PUT."""

import base64
import secrets
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from io import BytesIO
from typing import IO, Annotated, NotRequired, Self, cast

import sqlalchemy as sa
from pydantic import Field, model_validator
from typing_extensions import TypedDict

from stepwell.core import limits
from stepwell.core.attachments import StoredFile
from stepwell.core.errors import Problem, Refusal, invalid, not_found
from stepwell.core.ids import is_id
from stepwell.core.jsondata import JsonObject, sha256
from stepwell.core.messages import InvalidValue
from stepwell.core.shapes import Shape
from stepwell.files import store
from stepwell.files.access import readable_file
from stepwell.files.quota import require_room_for_file
from stepwell.files.tables import files
from stepwell.identity.callers import load_caller
from stepwell.identity.tables import principals
from stepwell.operations.context import Context, Services
from stepwell.operations.files import Transfer, Upload
from stepwell.operations.operation import Idempotency, operation

ROUTE = "/uploads/{file_id}/{code}"
REPLAY_FILE = Idempotency(("file_id",), lambda ctx, args, kept: readable_file(ctx, kept["file_id"]))
_URL_LIFETIME = timedelta(minutes=10)


class UploadSite:
    """Where this process's upload URLs lead."""

    def __init__(self, services: Services) -> None:
        self.url: Callable[[], str] = lambda: services.settings.public_url


class CreateFile(Shape):
    name: Annotated[str, Field(min_length=1, max_length=store.LONGEST_NAME)]
    """With its extension, such as invoice.pdf."""


@operation(
    "POST /files",
    idempotency=REPLAY_FILE,
    file=Upload(limits.FILE_BYTES, lambda ctx, args: None),
    mcp="never",
)
def create_file(transfer: Transfer, args: CreateFile) -> StoredFile:
    """Store a file of up to 50 MiB, which is the request's body. Give its `file_id` wherever a schema has
    `format: attachment`, or to a record's field of type file. If nothing holds it, it is deleted after a
    day."""
    services, caller = transfer.services, transfer.caller
    file_id = services.write(lambda ctx: _reserve(ctx, args.name), caller)
    return store.fill(services, file_id, transfer.file, caller, transfer.save)


def _reserve(ctx: Context, name: str) -> str:
    require_room_for_file(ctx)
    return store.reserve(ctx, ctx.caller.account_id, ctx.caller.id, name)


class UploadFile(CreateFile):
    text: str | None = None
    base64: str | None = None

    @model_validator(mode="after")
    def _one_content(self) -> Self:
        if self.text is not None and self.base64 is not None:
            raise InvalidValue("files.two_contents", "Give text or base64, not both.")
        return self


class Uploaded(TypedDict):
    file_id: str
    name: NotRequired[str]
    media_type: NotRequired[str]
    size: NotRequired[int]
    sha256: NotRequired[str]
    upload_url: NotRequired[str]


def _upload_again(ctx: Context, args: UploadFile, kept: JsonObject) -> Uploaded:
    """Answers a repeat. The ledger never holds a URL, so one that is still unused is replaced."""
    unused = sa.select(files.c.id).where(files.c.id == kept["file_id"], _is_awaited(ctx))
    if ctx.db.scalar(unused):
        return _with_url(ctx, kept["file_id"])
    return cast(Uploaded, readable_file(ctx, kept["file_id"]))


@operation("POST /uploads", idempotency=Idempotency(("file_id",), _upload_again), mcp="listed")
def upload_file(ctx: Context, args: UploadFile) -> Uploaded:
    """Store a file, for a `format: attachment` or a record's file field, which take its `file_id`. For one on
    disk (up to 50 MiB) give only `name`, and within 10 minutes `curl -T FILE UPLOAD_URL`. Otherwise give
    `text`, or `base64` if small. Confirm first if your user did not name the file."""
    file_id = _reserve(ctx, args.name)
    if args.text is None and args.base64 is None:
        return _with_url(ctx, file_id)
    content = store.write_chunks(BytesIO(_content(args)), partial(store.add_chunk, ctx, file_id))
    return cast(Uploaded, store.finish(ctx, file_id, content))


def _content(args: UploadFile) -> bytes:
    if args.base64 is None:
        return str(args.text).encode()
    try:
        return base64.b64decode("".join(args.base64.split()), validate=True)
    except ValueError:
        problem = Problem.at(
            ("base64",), "files.not_base64", "is not base64, or is cut short. Send all of it, with no prefix"
        )
        raise invalid("the arguments", [problem]) from None


def _with_url(ctx: Context, file_id: str) -> Uploaded:
    code = secrets.token_urlsafe(32)
    ctx.db.execute(files.update().filter_by(id=file_id).values(upload_hash=sha256(code)))
    path = ROUTE.format(file_id=file_id, code=code)
    return {"file_id": file_id, "upload_url": ctx.services.shared(UploadSite).url() + path}


def _is_awaited(ctx: Context) -> sa.ColumnElement[bool]:
    is_active = sa.exists().where(principals.c.id == files.c.uploader_id, principals.c.active)
    return files.c.upload_hash.is_not(None) & (files.c.created_at > ctx.now - _URL_LIFETIME) & is_active


def require_upload_url(ctx: Context, file_id: str, code: str) -> str:
    """Refuses a PUT before its body is read, unless its URL is good and has room. Gives its account's id."""
    awaited = sa.select(files.c.uploader_id).filter_by(id=file_id, upload_hash=sha256(code))
    uploader_id = ctx.db.scalar(awaited.where(_is_awaited(ctx))) if is_id(file_id) else None
    if (uploader := load_caller(ctx.db, uploader_id or "", "rest")) is None:
        raise _spent()
    require_room_for_file(ctx.acting_as(uploader))
    return uploader.account_id


def receive_upload(services: Services, file_id: str, code: str, content: IO[bytes]) -> StoredFile:
    """Stores the whole body of a PUT that `require_upload_url` let in. Only one such PUT gets this far."""
    spend = files.update().filter_by(id=file_id, upload_hash=sha256(code)).values(upload_hash=None)
    if not services.write(lambda ctx: ctx.db.execute(spend).rowcount):
        raise _spent()
    return store.fill(services, file_id, content)


def _spent() -> Refusal:
    return not_found("upload", "Its URL is good for one PUT within 10 minutes. Call upload_file again.")
