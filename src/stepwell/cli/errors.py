"""What the operator is told when a command cannot go on."""

import sqlalchemy as sa

from stepwell.core.errors import Refusal


def explain(error: BaseException | None) -> str | None:
    """Words an error for the operator. Returns None for a fault of our own, which deserves its traceback."""
    match error:
        case Refusal(code="INTERNAL"):
            return explain(error.__cause__) or f"INTERNAL: {error}"
        case Refusal():
            return f"{error.code}: {error}"
        case OSError(filename=str(name)):
            return f"Cannot use {name}: {error.strerror}."
        case OSError():
            return str(error)
        case sa.exc.DBAPIError():
            return f"Cannot use the database: {str(error.orig).strip()}\nCheck --data or --database-url."
    return None
