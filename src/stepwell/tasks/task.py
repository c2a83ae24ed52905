"""One task: who may do what with it, and the one way its row changes."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, cast

import sqlalchemy as sa

from stepwell.core.caller import Caller
from stepwell.core.errors import conflict, not_found
from stepwell.core.jsondata import JsonObject
from stepwell.db.schema import Row
from stepwell.engine.machine.entries import Actor, Note, Opened
from stepwell.engine.steps.human import Action, Human
from stepwell.identity.callers import load_caller
from stepwell.identity.tables import memberships, principals
from stepwell.operations.context import Context
from stepwell.records.write.task_records import may_assign, update_task_record
from stepwell.runs.run import Run, done_by
from stepwell.tasks.deputies import current_absences, stood_in_for
from stepwell.tasks.offers import Offer
from stepwell.tasks.tables import inbox, tasks, voters

NEVER = datetime(9000, 1, 1, tzinfo=UTC)
_EMAILS_IN_A_STATEMENT = 1000
_MIRRORED = {"status": "state", "holder": "holder", "finished_at": "finished_at"}


def audience_names(person: Caller) -> list[str]:
    """Lists the names by which an audience can include a person. A service principal has none."""
    return [f"person:{person.email}", *(f"role:{role}" for role in person.roles)] if person.is_person else []


def people_in(
    db: sa.Connection, account_id: str, audience: Iterable[str] | None, most: int | None = None
) -> list[Row]:
    """Lists the active people whom an audience includes, or all of them, in the order of their emails."""
    query = sa.select(principals.c.handle, principals.c.name).order_by(principals.c.handle)
    query = query.where(principals.c.account_id == account_id, principals.c.is_person, principals.c.active)
    if audience is None:
        return list(db.execute(query.limit(most)))
    names = sorted(set(audience))
    roles = [name.removeprefix("role:") for name in names if name.startswith("role:")]
    emails = [name.removeprefix("person:") for name in names if name.startswith("person:")]
    is_member = sa.exists().where(
        memberships.c.principal_id == principals.c.id, memberships.c.role.in_(roles)
    )
    found = list(db.execute(query.where(is_member).limit(most))) if roles else []
    if len(emails) > _EMAILS_IN_A_STATEMENT:
        named = set(emails)
        found += [person for person in db.execute(query) if person.handle in named]
    elif emails:
        found += db.execute(query.where(principals.c.handle.in_(emails)))
    return sorted(set(found))[:most]


def can_see(ctx: Context, row: JsonObject) -> bool:
    """Tells whether the caller may read a task, open or closed."""
    caller, task = ctx.caller, TaskAccess(ctx, row)
    return row["account_id"] == caller.account_id and (
        task.held_by(caller)
        or task.offered_to(caller)
        or task.has_vote_of(caller)
        or task.caller_may_assign()
    )


class TaskAccess:
    """Who may do what with a task. Its row decides that, so the task's run need not be loaded."""

    def __init__(self, ctx: Context, row: JsonObject) -> None:
        self.ctx, self.row = ctx, row
        self.id: str = row["id"]

    @property
    def is_open(self) -> bool:
        return bool(self.row["status"] == "open")

    def bars(self, person: Caller) -> bool:
        return person.email in self.row["barred"]

    def names(self, email: str) -> bool:
        """Tells whether it is offered to someone by their email, and not only through a role."""
        return f"person:{email}" in self.row["audience"] and email not in self.row["barred"]

    def offered_to(self, person: Caller) -> bool:
        return self._offered_directly(person) or bool(self.stands_in_for(person))

    def _offered_directly(self, person: Caller) -> bool:
        return not self.bars(person) and any(name in self.row["audience"] for name in audience_names(person))

    def has_vote_of(self, person: Caller) -> bool:
        if self.row["votes_needed"] is None or not self.bars(person):
            return False
        return bool(
            self.ctx.db.scalar(sa.select(voters.c.email).filter_by(task_id=self.id, email=person.email))
        )

    def stands_in_for(self, person: Caller) -> list[str]:
        """Lists the absent people as whose deputy someone is offered an open task."""
        names_anyone = any(name.startswith("person:") for name in self.row["audience"])
        if not (self.is_open and names_anyone and person.is_person) or self.bars(person):
            return []
        return list(filter(self.names, stood_in_for(self.ctx, self.row["account_id"], person.id)))

    def on_behalf_of(self, person: Caller) -> str | None:
        """Gives the absent person for whom someone would take it. Their own offer comes first."""
        absent = [] if self._offered_directly(person) else self.stands_in_for(person)
        return self.row["holder"] if self.row["holder"] in absent else next(iter(absent), None)

    def stays_with(self, holder: Caller) -> bool:
        """Tells whether its holder still has the ground on which they took it."""
        if self.row["on_behalf_of"] is not None:
            return self.row["on_behalf_of"] in self.stands_in_for(holder)
        return not self.bars(holder) if self.row["appointed"] else self._offered_directly(holder)

    def held_by(self, person: Caller) -> bool:
        return bool(self.row["holder_id"] == person.id)

    def claimable_by(self, person: Caller) -> bool:
        """Tells whether someone can take it: from nobody, or from the absent person whose deputy they are."""
        if self.row["holder"] is not None:
            return self.row["holder"] in self.stands_in_for(person)
        return self.is_open and self.offered_to(person)

    def caller_may_assign(self) -> bool:
        """Tells whether the caller may release it, or hand it to someone."""
        caller = self.ctx.caller
        return self.held_by(caller) or caller.can("instance.admin") or may_assign(self.ctx, self.id)


class Task(TaskAccess):
    """A task's row with its run, valid for one transaction. It changes only under its run's lock."""

    def __init__(self, run: Run, row: JsonObject) -> None:
        super().__init__(run.ctx, row)
        self.run = run
        self.step = cast(Human, run.graph.at(row["step_id"]))

    @classmethod
    def of(cls, run: Run, task_id: str) -> "Task":
        return cls(run, run.ctx.db.execute(sa.select(tasks).filter_by(id=task_id)).one()._asdict())

    @classmethod
    def load(cls, ctx: Context, task_id: str, *, lock: bool = False) -> "Task | None":
        run_id = ctx.db.scalar(sa.select(tasks.c.run_id).filter_by(id=task_id))
        run = Run.load(ctx, run_id, lock=lock) if run_id else None
        return cls.of(run, task_id) if run else None

    @classmethod
    def visible(cls, ctx: Context, task_id: str, *, lock: bool = False) -> "Task":
        if (task := cls.load(ctx, task_id, lock=lock)) and can_see(ctx, task.row):
            return task
        raise not_found("task", "find_work lists your tasks.")

    @property
    def opening(self) -> Opened:
        return cast(Opened, self.run.entry(self.row["opened_by_entry"]))

    @property
    def title(self) -> str:
        # The opening holds all that the task shows, which a list should not have to load.
        if self.row["title"] or self.step.index is None:
            return str(self.row["title"] or self.step.title)
        return self.step.title_in(self.opening)

    @property
    def draft(self) -> JsonObject:
        """The saved values, as the caller may see them. On a task that counts votes they are private."""
        is_private = self.step.counts_votes and self.row["drafted_by"] != self.ctx.caller.email
        return {} if is_private else cast(JsonObject, self.row["saved_values"])

    def actions_for(self, person: Caller) -> list[Action]:
        return [each for each in self.step.actions if each.roles is None or person.roles & set(each.roles)]

    def offered_people(self) -> list[str]:
        """Lists the emails of the people in its audience whom nothing bars."""
        people = people_in(self.ctx.db, self.row["account_id"], self.row["audience"])
        return [person.handle for person in people if person.handle not in self.row["barred"]]

    def deputies(self) -> list[Row]:
        """Lists the absences through which it is offered to a deputy."""
        found = self.ctx.db.execute(current_absences(self.ctx, self.row["account_id"])).all()
        barred = [None, *self.row["barred"]]
        return [each for each in found if self.names(each.person) and each.deputy not in barred]

    def require_open(self) -> None:
        if not self.is_open:
            raise conflict(
                "tasks.closed",
                "This task is already {status}. find_work lists your open tasks.",
                status=self.row["status"],
            )

    def note(self, note: Note, by: Caller | None = None) -> None:
        self.run.apply_to(self.step, note, self.actor(by) if by else None)

    def actor(self, caller: Caller) -> Actor:
        """Names a caller as the history does, with the person for whom they hold the task."""
        absent = self.row["on_behalf_of"] if self.held_by(caller) else None
        return {**done_by(caller), "on_behalf_of": absent} if absent else done_by(caller)

    def set_holder(self, person: Caller | None) -> None:
        if person is None:
            self.change(holder_id=None, holder=None, appointed=False, on_behalf_of=None)
        else:
            grounds = {"appointed": not self.offered_to(person), "on_behalf_of": self.on_behalf_of(person)}
            self.change(holder_id=person.id, holder=person.email, **grounds)

    def change(self, **values: Any) -> None:
        self.row |= values
        self.ctx.db.execute(tasks.update().filter_by(id=self.id).values(values))
        if mirrored := {field: values[name] for name, field in _MIRRORED.items() if name in values}:
            is_local = self.ctx.caller.account_id == self.row["account_id"]
            update_task_record(self.ctx if is_local else as_starter(self.run), self.id, **mirrored)
        self.ctx.db.execute(inbox.delete().filter_by(task_id=self.id))
        if self.is_open:
            self.add_to_inboxes()

    def add_to_inboxes(self) -> None:
        row = self.row
        offers = [*row["audience"], *(f"barred:{email}" for email in row["barred"])]
        guests = {name.removeprefix("guest:") for name in row["audience"] if name.startswith("guest:")}
        # A task that may be offered to nobody has a row, by which administrators find it.
        unheld = [] if guests.difference(row["barred"]) else [Offer.of(row).inbox]
        names = [f"holder:{row['holder']}"] if row["holder"] else [*unheld, *offers]
        place = {"task_id": self.id, "account_id": row["account_id"], "opened_at": row["opened_at"]}
        rows = [{**place, "due_at": row["due_at"] or NEVER, "who": name} for name in names]
        self.ctx.db.execute(inbox.insert(), rows)


def as_starter(run: Run) -> Context:
    """Acts as the run's starter, who creates a task's record and makes the changes that no caller made."""
    started_by = run.started["by"]
    email = started_by if "@" in started_by else None
    starter = replace(run.ctx.caller, account_id=run.row["account_id"], id=run.row["starter_id"], email=email)
    return run.ctx.acting_as(starter)


def lock_current_rights(ctx: Context, principal_id: str) -> Caller | None:
    """Loads a principal's rights, locked so that they cannot change before this transaction ends."""
    ctx.db.execute(sa.select(principals.c.id).filter_by(id=principal_id).with_for_update(read=True))
    return load_caller(ctx.db, principal_id, ctx.caller.channel)
