"""Passwords, stored as Argon2 hashes."""

import unicodedata
from functools import cache
from typing import Annotated, NewType

import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from pydantic import Field

from stepwell.identity.tables import principals

Password = Annotated[str, Field(min_length=8, max_length=1000)]
Hashed = NewType("Hashed", str)
_HASHER = PasswordHasher()


def hash_password(password: str) -> Hashed:
    """Hashes a password, slowly by design. Call it outside a transaction, or every writer waits."""
    return Hashed(_HASHER.hash(unicodedata.normalize("NFC", password)))


def set_password(db: sa.Connection, principal_id: str, hashed: Hashed) -> None:
    db.execute(principals.update().where(principals.c.id == principal_id).values(password_hash=hashed))


def matches(stored: str | None, password: str) -> bool:
    """Checks a password, as slowly with no stored hash, so the time does not tell who has an account."""
    try:
        return _HASHER.verify(stored or _decoy(), unicodedata.normalize("NFC", password)) and bool(stored)
    except VerificationError:
        return False


@cache
def _decoy() -> str:
    return _HASHER.hash("")
