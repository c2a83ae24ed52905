"""Faults of the server's own: keeping one from undoing other work, and wording it for whoever waits."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from stepwell.core.errors import Refusal
from stepwell.db.database import is_row_too_big
from stepwell.db.outages import find_outage
from stepwell.operations.context import ROW_TOO_BIG, Context

log = logging.getLogger("stepwell")


class Fault(Exception):
    """A part of a transaction failed and was undone. The text is the cause, fit to show."""


@contextmanager
def isolated(ctx: Context) -> Iterator[None]:
    """Runs its block in a savepoint. If the block fails, it raises Fault, and the transaction can go on.

    A `Run` that the block moved must then be loaded again. An outage of the database is raised as it is."""
    try:
        with ctx.db.begin_nested():
            yield
    except Exception as error:
        raise as_fault(error) from error


def as_fault(error: Exception) -> Fault:
    """Logs the error of a savepoint. An outage is raised again, as the transaction cannot go on."""
    if find_outage(error):
        raise error
    if not isinstance(error, Refusal):
        log.error("A part of a transaction failed, and was undone", exc_info=error)
    return Fault(cause_of(error))


def cause_of(error: Exception) -> str:
    """Words an error for a user. The text of an unexpected one may quote others' data, so it is left out."""
    if isinstance(error, Refusal):
        return error.message
    if isinstance(error, sa.exc.DBAPIError) and is_row_too_big(error):
        return ROW_TOO_BIG
    return f"The server met an error of its own ({type(error).__name__}). Ask its operator to read the log."
