"""What a guest can do: see their one task, upload what its form asks for, and answer."""

from typing import NamedTuple

from typing_extensions import TypedDict

from stepwell.core import limits
from stepwell.core.attachments import StoredFile
from stepwell.core.errors import forbidden, over_limit
from stepwell.core.jsondata import JsonObject
from stepwell.core.shapes import Shape
from stepwell.engine.machine.entries import GUEST
from stepwell.engine.steps.human import Action
from stepwell.engine.values.marks import marked
from stepwell.files import store
from stepwell.files.uploads import REPLAY_FILE, CreateFile
from stepwell.operations.context import Context
from stepwell.operations.files import Transfer, Upload
from stepwell.operations.operation import KEEP_RESULT, operation
from stepwell.runs.attachments import of_caller
from stepwell.runs.markdown import markdown_texts
from stepwell.tasks.guest_links import guests_task
from stepwell.tasks.guests import set_state
from stepwell.tasks.submission import chosen_action, finish
from stepwell.tasks.tables import guests

MAX_UPLOADS = 20


class GuestTask(NamedTuple):
    """All that a guest is shown."""

    email: str
    title: str
    description: str | None
    shown: JsonObject
    """With a mark for each attachment."""
    form: JsonObject
    prefill: JsonObject | None
    actions: list[Action]
    markdown_texts: set[str]
    """For telling which values are Markdown. They are not to be shown themselves."""
    format: int


def shown_to_guest(ctx: Context) -> GuestTask:
    task, guest = guests_task(ctx, ctx.caller.id)
    return GuestTask(
        email=guest.email,
        title=task.title,
        description=task.step.description,
        shown=marked(task.opening).get("given", {}),
        form=task.step.submit or {},
        prefill=task.row["prefill"],
        actions=task.actions_for(ctx.caller),
        markdown_texts=markdown_texts(task.run),
        format=task.run.workflow.document.format,
    )


class GuestAnswer(Shape):
    payload: JsonObject


class Answered(TypedDict):
    answered: bool


@operation(None, idempotency=KEEP_RESULT, only_channel="guest")
def submit_as_guest(ctx: Context, args: GuestAnswer) -> Answered:
    """Finish the task of the guest's link."""
    task, guest = guests_task(ctx, ctx.caller.id, lock=True)
    chosen_action(task, args.payload)
    set_state(task, guest, "answered")
    finish(task, args.payload, {"by": guest.email, "channel": GUEST, "client": None}, of_caller(ctx))
    return {"answered": True}


def require_upload(ctx: Context, *, lock: bool = False) -> None:
    """Refuses unless the guest may upload another file."""
    task, guest = guests_task(ctx, ctx.caller.id, lock=lock)
    if not task.step.output_schema.has_attachments:
        raise forbidden("tasks.guest_no_files", "This form asks for no file.")
    if guest.uploads >= MAX_UPLOADS:
        raise over_limit(
            "tasks.guest_too_many_files",
            "This link has uploaded its limit of {limit} files. Answer with those that the form has, or "
            "contact whoever asked you.",
            limit=MAX_UPLOADS,
        )


@operation(
    None,
    idempotency=REPLAY_FILE,
    file=Upload(limits.FILE_BYTES, lambda ctx, args: require_upload(ctx)),
    only_channel="guest",
)
def upload_as_guest(transfer: Transfer, args: CreateFile) -> StoredFile:
    """Store a file for the form of the guest's task."""

    def reserve(ctx: Context) -> str:
        require_upload(ctx, lock=True)
        ctx.db.execute(guests.update().filter_by(id=ctx.caller.id).values(uploads=guests.c.uploads + 1))
        return store.reserve(ctx, ctx.caller.account_id, ctx.caller.id, args.name)

    services, caller = transfer.services, transfer.caller
    return store.fill(services, services.write(reserve, caller), transfer.file, caller, transfer.save)
