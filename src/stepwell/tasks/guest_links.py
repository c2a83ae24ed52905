"""A guest's link. Its code is derived from the server key whenever it is needed, and is stored nowhere."""

import base64
import hmac

import sqlalchemy as sa

from stepwell.core.caller import Caller
from stepwell.core.errors import Refusal, conflict
from stepwell.core.messages import Message
from stepwell.db.schema import Row
from stepwell.identity.tables import accounts
from stepwell.operations.context import NOBODY, Context, Services
from stepwell.tasks.tables import guests
from stepwell.tasks.task import Task

PATH = "/guest/{guest_id}/{code}"
ANSWERED = Message(
    "tasks.guest_answered",
    "Your answer is recorded, and this link no longer works. If you are asked again, a new link is mailed.",
)
_ALTERED = Message(
    "tasks.guest_link_unknown", "This link is not valid. Copy the whole of it from the mail, and try again."
)


def path_of(services: Services, guest_id: str) -> str:
    return PATH.format(guest_id=guest_id, code=_code(services, guest_id))


def _code(services: Services, guest_id: str) -> str:
    """Makes a link's code, of the 43 characters by which the log knows one and hides it."""
    digest = bytes.fromhex(services.vault.fingerprint("guest", guest_id))
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def authenticate_guest(ctx: Context, guest_id: str, code: str) -> Caller:
    """Gives the caller of a link that works. They have no roles and no email, so nothing of a member's."""
    if not hmac.compare_digest(code.encode(), _code(ctx.services, guest_id).encode()):
        raise Refusal("NOT_FOUND", _ALTERED)
    task, _ = guests_task(ctx, guest_id)
    account = ctx.db.execute(sa.select(accounts).filter_by(id=task.row["account_id"])).one()
    return Caller(account.id, account.key, guest_id, "guest", None, frozenset(), frozenset(), "guest")


def guests_task(ctx: Context, guest_id: str, *, lock: bool = False) -> tuple[Task, Row]:
    """Loads the task that a guest can answer now, and their row; or refuses, naming nobody."""
    own = sa.select(guests).filter_by(id=guest_id)
    found = ctx.db.execute(own).first()
    # The run goes on from a guest's answer as it does from a timer, with nobody's rights.
    if found is None or (task := Task.load(ctx.acting_as(NOBODY), found.task_id, lock=lock)) is None:
        raise Refusal("NOT_FOUND", _ALTERED)
    guest = ctx.db.execute(own).one() if lock else found
    if guest.state == "answered":
        raise Refusal("CONFLICT", ANSWERED)
    if not task.is_open or guest.email in task.row["barred"]:
        raise conflict(
            "tasks.guest_link_ended", "Your answer is no longer needed, and this link no longer works."
        )
    if task.row["holder"] is not None:
        raise conflict(
            "tasks.guest_task_held",
            "Someone else is dealing with this. You will get another mail if your answer is needed.",
        )
    return task, guest
