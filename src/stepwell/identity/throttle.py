"""Throttling password guesses. The count is in the database, so every server keeps to it."""

import math

import sqlalchemy as sa

from stepwell.core.errors import Refusal
from stepwell.core.messages import Message
from stepwell.db.database import lock, upsert
from stepwell.db.schema import Time, column, table
from stepwell.operations.context import Context

FREE_ATTEMPTS = 5
_FIRST_WAIT = 5
_LONGEST_WAIT = 300

failures = table(
    "password_failures",
    column("subject", primary_key=True),
    column("tries", sa.Integer),
    column("last_at", Time),
)


def count_attempt(ctx: Context, subject: str) -> int:
    """Returns the seconds left to wait, or 0 if the attempt may go on. The attempt counts as a failure until
    `reset`, so that guesses sent together gain nothing."""
    lock(ctx.db, "password", subject)
    row = ctx.db.execute(sa.select(failures).where(failures.c.subject == subject)).first()
    if row and row.tries >= FREE_ATTEMPTS:
        wait = min(_FIRST_WAIT * 2 ** min(row.tries - FREE_ATTEMPTS, 10), _LONGEST_WAIT)
        left: float = wait - (ctx.now - row.last_at).total_seconds()
        if left > 0:
            return math.ceil(left)
    upsert(ctx.db, failures, subject=subject, tries=row.tries + 1 if row else 1, last_at=ctx.now)
    return 0


def reset(ctx: Context, *subjects: str) -> None:
    ctx.db.execute(failures.delete().where(failures.c.subject.in_(subjects)))


def too_many_attempts(seconds: int) -> Refusal:
    message = Message(
        "identity.too_many_passwords", "Too many wrong passwords. Try again in {seconds} s.", seconds=seconds
    )
    return Refusal("RATE_LIMITED", message, retry_after=seconds)
