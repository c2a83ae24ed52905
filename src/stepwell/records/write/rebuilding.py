"""Changing a large table with no long transaction: a copy is made in batches, and then takes its place.

Until then everyone reads and writes the old table, whose triggers log the rows that change, and those are
copied again. The copy has the new columns and indexes from its start, and each row is checked on its way in.
The last batch and the exchange are in the transaction that saves the entity or role.
"""

import logging
import secrets
import time
from collections.abc import Hashable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import count

import sqlalchemy as sa

from stepwell.core.caller import Caller
from stepwell.core.errors import conflict
from stepwell.operations.context import Context, Services
from stepwell.operations.preparation import preparation
from stepwell.records.entities import batches, spare_tables, storage, tables
from stepwell.records.entities.model import Entity, Model, current_model, first_table_name, model_changed
from stepwell.records.types.base import Expression
from stepwell.records.write.changes import Change, refuse_losses

log = logging.getLogger("stepwell")
_KEPT_UNFINISHED = timedelta(hours=1)
# A reader on PostgreSQL may have seen the old name, and not yet have used it. SQLite's keep their snapshot.
_KEPT_FOR_READERS = {"postgresql": timedelta(minutes=15), "sqlite": timedelta()}
# SQLite's ANALYZE reads every row, so it is given a sample: the copy after this many batches.
_ANALYZED_AT = 50
# Another process asks for SQLite's write lock ten times a second, and would seldom hit a gap between batches.
_PAUSE_SECONDS, _PAUSE_EVERY = 0.11, 0.5


class _InTheWay(Exception):
    """A record has been given a value that the change would harm."""


def identity_of(entity: Entity) -> Hashable:
    """Tells one state of an entity's definition and table from any other."""
    return entity.table.name, entity.next_slot, entity.document.model_dump_json()


def is_current(ctx: Context, entity: Entity) -> bool:
    stored = current_model(ctx, ctx.caller.account_id).entity(entity.id)
    return stored is not None and identity_of(stored) == identity_of(entity)


def rebuild(ctx: Context, model: Model, change: Change) -> None:
    """Gives the entity a new table. `model` has the change, which is not committed yet."""
    indexes = frozenset(storage.wanted_indexes(model, change.new, ctx.db.dialect.name))
    key = ("copy", identity_of(change.old), identity_of(change.new), indexes)
    copy = preparation().once(key, lambda: _Copy(ctx.services, ctx.caller, change).begin(model))
    try:
        is_whole = copy.advance(ctx)
    except _InTheWay:
        is_whole = False
    if not is_whole:
        preparation().again(key, copy.fill)
    copy.take_over(ctx)


class _Copy:
    def __init__(self, services: Services, caller: Caller, change: Change) -> None:
        self._services, self._caller, self._old = services, caller, change.old
        self._name = f"{first_table_name(change.new.id)}_{secrets.token_hex(4)}"
        self._new = replace(change.new, table_name=self._name)
        self._change = Change(self._old, self._new)
        self._log = sa.Table(
            f"{self._name}_log",
            sa.MetaData(),
            sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
            sa.Column("n", sa.BigInteger, index=True),
        )
        same = {each.name: each for each in self._old.table.c if each.name in self._new.table.c}
        self._values: dict[str, Expression] = {**same, **self._change.converted}
        self._has_taken_over = False

    def begin(self, model: Model) -> "_Copy":
        def create(ctx: Context) -> None:
            if not is_current(ctx, self._old):
                return
            storage.create(ctx.db, self._new)
            storage.sync_indexes(ctx.db, model, self._new)
            self._log.create(ctx.db)
            for name in (self._name, self._log.name):
                spare_tables.add(ctx, name, _KEPT_UNFINISHED)
            spare_tables.log_changes(ctx.db, self._old.table.name, self._log.name)

        self._services.write(create, self._caller)
        preparation().at_end.callback(self._end)
        return self.fill()

    def fill(self) -> "_Copy":
        """Copies until it has caught up, or until someone else has changed the entity."""

        def advance(ctx: Context, number: int) -> bool:
            if not is_current(ctx, self._old):
                return True
            is_whole = self.advance(ctx)
            is_sample = number == _ANALYZED_AT or (is_whole and number < _ANALYZED_AT)
            if is_sample if is_sqlite else is_whole:
                storage.analyze(ctx.db, self._new)
            return is_whole

        def losses(ctx: Context) -> None:
            if is_current(ctx, self._old):
                refuse_losses(self._change.losses(ctx))

        is_sqlite, paused = self._services.database.is_sqlite, time.monotonic()
        try:
            for number in count(1):
                if self._services.write(partial(advance, number=number), self._caller):
                    break
                if is_sqlite and time.monotonic() - paused > _PAUSE_EVERY:
                    time.sleep(_PAUSE_SECONDS)
                    paused = time.monotonic()
        except _InTheWay:
            self._services.read(losses, self._caller)
        return self

    def advance(self, ctx: Context) -> bool:
        """Copies a batch of the rows that changed, and then of those not copied yet. Tells if that is all."""
        db, n = ctx.db, self._old.table.c.n
        kept = [spare_tables.keep(ctx, name, _KEPT_UNFINISHED) for name in (self._name, self._log.name)]
        if (copied_to := kept[0]) is None or kept[1] is None:
            raise conflict("entities.copy_dropped", "Nothing was changed: this took too long. Try again.")
        if not self._copy_changed(ctx, copied_to):
            return False
        ns, is_last = batches.first_records(db, self._old, n > copied_to, lock=True)
        if ns:
            self._insert(ctx, ns)
            db.execute(tables.spare_tables.update().filter_by(name=self._name).values(copied_to=ns[-1]))
        return is_last

    def take_over(self, ctx: Context) -> None:
        db, grace = ctx.db, _KEPT_FOR_READERS[ctx.db.dialect.name]
        storage.continue_numbering(db, self._old, self._new)
        db.execute(tables.entities.update().filter_by(id=self._new.id).values(table_name=self._name))
        db.execute(tables.spare_tables.delete().filter_by(name=self._name))
        spare_tables.give_up(ctx, self._log.name, grace)
        spare_tables.add(ctx, self._old.table.name, grace)
        model_changed(ctx)
        ctx.after_commit.append(partial(setattr, self, "_has_taken_over", True))

    def _copy_changed(self, ctx: Context, copied_to: int) -> bool:
        db, log, n = ctx.db, self._log, self._old.table.c.n
        entries = db.execute(sa.select(log).order_by(log.c.id).limit(batches.ROWS)).all()
        if not entries:
            return True
        changed = {entry.n for entry in entries if entry.n <= copied_to}
        ns, is_last = batches.first_records(db, self._old, n.in_(changed), lock=True)
        later = set() if is_last else {each for each in changed if each > ns[-1]}
        db.execute(log.delete().where(log.c.id.in_([entry.id for entry in entries if entry.n not in later])))
        for key in (self._new.table.c.n, self._new.words.c.rowid):
            db.execute(key.table.delete().where(key.in_(changed - later)))
        self._insert(ctx, ns)
        return is_last and len(entries) < batches.ROWS

    def _insert(self, ctx: Context, ns: list[int]) -> None:
        db, table, these = ctx.db, self._new.table, self._old.table.c.n.in_(ns)
        if self._change.harms(ctx, ns):
            raise _InTheWay
        for field in self._new.fields.values():
            if field.unique and field.column in self._values:
                # An outdated row may have a value that another has taken since. It is copied again anyway.
                values = sa.select(self._values[field.column]).select_from(self._old.table).where(these)
                taken = table.c[field.column].in_(values)
                db.execute(table.delete().where(taken, sa.exists().where(self._log.c.n == table.c.n)))
        try:
            db.execute(
                table.insert().from_select(list(self._values), sa.select(*self._values.values()).where(these))
            )
        except sa.exc.IntegrityError:
            raise _InTheWay from None
        if self._change.words_differ:
            self._change.index_words(db, table.c.n.in_(ns))
        else:
            words = sa.select(self._old.words).where(self._old.words.c.rowid.in_(ns))
            db.execute(self._new.words.insert().from_select(["rowid", "words"], words))

    def _end(self) -> None:
        if not self._has_taken_over:
            try:
                self._services.write(self._give_up, self._caller)
            except Exception as fault:
                log.warning(
                    "An unfinished copy of a table is left for later: %s", getattr(fault, "orig", fault)
                )

    def _give_up(self, ctx: Context) -> None:
        for name in (self._name, self._log.name):
            spare_tables.give_up(ctx, name)
