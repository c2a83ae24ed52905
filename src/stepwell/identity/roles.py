"""Roles and their permissions. Their grants on records are kept by `records`."""

from collections.abc import Iterable

import sqlalchemy as sa

from stepwell.core.errors import Path, Problem
from stepwell.core.messages import Message
from stepwell.core.text import hint
from stepwell.db.database import upsert
from stepwell.identity.tables import memberships, principals, roles
from stepwell.operations.context import Context
from stepwell.operations.dependents import DependentsWanted


def store_role(db: sa.Connection, account_id: str, key: str, name: str, permissions: Iterable[str]) -> None:
    upsert(db, roles, account_id=account_id, key=key, name=name, permissions=list(permissions))


def role_keys(db: sa.Connection, account_id: str) -> list[str]:
    query = sa.select(roles.c.key).where(roles.c.account_id == account_id)
    return list(db.scalars(query.order_by(roles.c.key)))


def unknown_roles(db: sa.Connection, account_id: str, named: Iterable[str], at: Path) -> list[Problem]:
    known = role_keys(db, account_id)
    problems = []
    for index, role in enumerate(named):
        if role not in known:
            message = Message(
                "identity.unknown_role",
                'there is no role "{role}". {hint}',
                role=role,
                hint=hint(role, known),
            )
            problems.append(Problem((*at, index), message))
    return problems


def add_holders(ctx: Context, wanted: DependentsWanted) -> None:
    if wanted.kind != "role":
        return
    query = sa.select(principals).join(memberships).where(memberships.c.role == wanted.id)
    query = query.where(principals.c.account_id == ctx.caller.account_id).order_by(principals.c.handle)
    for row in ctx.db.execute(query):
        name = row.handle if row.is_person else row.name
        wanted.add("principal", row.id, Message("dependents.holder", "{name}, who has this role", name=name))
