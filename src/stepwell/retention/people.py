"""Erasing a person. Their row stays, under a stand-in for their email, which records then show."""

import secrets

import sqlalchemy as sa

from stepwell.batches.tables import batches
from stepwell.comments.tables import unread
from stepwell.core.jsondata import dumps
from stepwell.db.database import lock
from stepwell.db.schema import Row
from stepwell.events.tables import deliveries
from stepwell.identity.oauth.tables import connections
from stepwell.identity.tables import credentials, links, memberships, principals, sso_attempts, sso_identities
from stepwell.operations.context import Context
from stepwell.operations.ledger import ledger
from stepwell.records.entities.model import Entity, current_model
from stepwell.records.entities.tables import history
from stepwell.records.write.rows import columns
from stepwell.retention.tables import add_erasure, erasures, lock_erasing
from stepwell.tasks.tables import absences

ROWS_AT_ONCE = 2000
OF_PEOPLE = (
    credentials,
    links,
    memberships,
    sso_identities,
    sso_attempts,
    connections,
    absences,
    unread,
    ledger,
)
"""The tables whose rows go with their `principal_id`."""


def begin_erasing(ctx: Context, person: Row) -> None:
    """Removes who a deactivated person is. `rewrite_records` then takes their email out of records."""
    db, email = ctx.db, person.handle
    lock(db, "principal", person.account_id, email)
    stand_in = f"former-member-{secrets.token_hex(5)}@erased.invalid"
    blank = {"handle": stand_in, "name": "Former member", "password_hash": None, "erased": True}
    db.execute(principals.update().filter_by(id=person.id).values(former_handle=email, **blank))
    for table in OF_PEOPLE:
        db.execute(table.delete().filter_by(principal_id=person.id))
    db.execute(absences.update().filter_by(deputy_id=person.id).values(deputy_id=None))
    here = {"account_id": person.account_id}
    db.execute(deliveries.update().filter_by(**here, sender=email).values(sender=stand_in))
    invitations = ledger.update().filter_by(kept={"principal_id": person.id, "email": email})
    db.execute(invitations.values(kept={"principal_id": person.id, "email": stand_in}))
    cancelled = sa.select(batches.c.id, batches.c.cancelled).filter_by(**here)
    for batch_id, by in db.execute(cancelled.where(batches.c.cancelled.is_not(None))).all():
        if by["by"] == email:
            renamed = by | {"by": stand_in, "client": None}
            db.execute(batches.update().filter_by(id=batch_id).values(cancelled=renamed))
    add_erasure(ctx, person.account_id, "person", person.id, "deleting")


def rewrite_records(ctx: Context, account_id: str, principal_id: str) -> None:
    """Puts the stand-in for a person's email in the next few rows of records, with their histories."""
    lock_erasing(ctx, account_id)
    this = (erasures.c.id == principal_id) & (erasures.c.stage == "deleting")
    query = sa.select(erasures.c.position, *principals.c["former_handle", "handle"])
    if (found := ctx.db.execute(query.where(this, principals.c.id == erasures.c.id)).first()) is None:
        return
    (entity_id, *after), email, stand_in = found.position or [""], found.former_handle, found.handle
    left = ROWS_AT_ONCE
    for entity in sorted(current_model(ctx, account_id).entities.values(), key=lambda each: each.id):
        if entity.id < entity_id:
            continue
        part, *last = after if entity.id == entity_id else ("rows",)
        for name, rewrite in (("rows", _rewrite_rows), ("history", _rewrite_history))[part == "history" :]:
            keys = rewrite(ctx, entity, last if name == part else [], left, email, stand_in)
            if not (left := left - len(keys)):
                ctx.db.execute(erasures.update().where(this).values(position=[entity.id, name, *keys[-1]]))
                return
    ctx.db.execute(principals.update().filter_by(id=principal_id).values(former_handle=None))
    ctx.db.execute(erasures.update().where(this).values(stage="deleted", position=None))


def _rewrite_rows(
    ctx: Context, entity: Entity, after: list[int], most: int, email: str, stand_in: str
) -> list[list[int]]:
    """Rewrites the rows that follow a key, and gives the keys of all that it has looked at."""
    table = entity.table
    following = sa.select(table.c.n).where(table.c.n > (after or [0])[0]).order_by(table.c.n).limit(most)
    if numbers := ctx.db.scalars(following).all():
        these = table.update().where(table.c.n.between(numbers[0], numbers[-1]))
        ctx.db.execute(these.where(table.c.created_by == email).values(created_by=stand_in))
        for field in entity.fields.values():
            if field.type.names_people:
                values = columns(entity, {field.name: stand_in})
                ctx.db.execute(these.where(table.c[field.column] == email).values(values))
    return [[n] for n in numbers]


def _rewrite_history(
    ctx: Context, entity: Entity, after: list[int], most: int, email: str, stand_in: str
) -> list[list[int]]:
    key, own = sa.tuple_(history.c.n, history.c.version), history.c.entity_id == entity.id
    following = sa.select(*key.clauses).where(own, key > tuple(after) if after else sa.true())
    if not (keys := [list(row) for row in ctx.db.execute(following.order_by(*key.clauses).limit(most))]):
        return []
    these = own & (key >= tuple(keys[0])) & (key <= tuple(keys[-1]))
    ctx.db.execute(history.update().where(these, history.c.by == email).values(by=stand_in))
    # A field that has been removed shows nowhere, and may have been of people.
    others = {str(field.slot) for field in entity.fields.values() if not field.type.names_people}
    likely = sa.type_coerce(history.c.changes, sa.Text).contains(dumps(email), autoescape=True)
    for row in ctx.db.execute(sa.select(*history.c["n", "version", "changes"]).where(these, likely)).all():
        changes = row.changes | {
            slot: [stand_in if value == email else value for value in pair]
            for slot, pair in row.changes.items()
            if isinstance(pair, list) and slot not in others
        }
        entry = history.update().where(own).filter_by(n=row.n, version=row.version)
        ctx.db.execute(entry.values(changes=changes))
    return keys
