"""One stored run, and the one way it changes: an event goes through the engine, in the open transaction."""

import heapq
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import count, pairwise
from typing import Any, TypeVar, Unpack, cast

import sqlalchemy as sa

from stepwell.core.attachments import attachments_of
from stepwell.core.caller import Caller, Channel
from stepwell.core.clock import format_time
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.text import fold
from stepwell.db.prepared import Prepared, write_together
from stepwell.db.schema import Row
from stepwell.engine.evidence.assurance import Assurance
from stepwell.engine.machine.admission import is_absent
from stepwell.engine.machine.bounds import BoundedMove, advance_within_bounds
from stepwell.engine.machine.commands import Addressed, Moving, SetTimer
from stepwell.engine.machine.entries import (
    Actor,
    Admitted,
    Closing,
    Entry,
    Event,
    Gathered,
    Note,
    OfRound,
    Opened,
    Started,
    StepEntry,
    Subject,
    about,
    address,
    address_of,
)
from stepwell.engine.machine.scope import RunScope, output_at
from stepwell.engine.machine.state import STANDS, State
from stepwell.engine.machine.step import RunFailure, Step
from stepwell.files.holds import Holder, hold
from stepwell.operations.context import Cause, Context
from stepwell.records.access.rights import Rights
from stepwell.runs import lookups
from stepwell.runs.erased import ERASED
from stepwell.runs.history import APPEND, History, of_step
from stepwell.runs.tables import Need, OpenStepRow, RunRow, history, open_steps, readers, runs
from stepwell.workflows.versions import compiled

TIMER = "runs.timer"
CATCH_UP = "runs.catch_up"
CARRYING = "carrying"
"""Names the handler of a successor's rounds, until it is settled whether an earlier answer is carried."""
ARRIVALS_A_TRANSACTION = 10
_MOVES_A_TRANSACTION = 200
T = TypeVar("T")

_THIS = runs.c.id == sa.bindparam("run_id")
_FIND = Prepared(sa.select(runs).where(_THIS))
_LOCK = Prepared(sa.select(runs).where(_THIS).with_for_update(key_share=True))
_INSERT = Prepared(sa.insert(runs))
_UPDATE = Prepared(sa.update(runs).where(_THIS))
_ADD_READER = Prepared(sa.insert(readers))
_OPEN = Prepared(sa.insert(open_steps))
_CLOSE = Prepared(
    sa.delete(open_steps)
    .filter_by(run_id=sa.bindparam("run_id"), step_id=sa.bindparam("step_id"))
    .returning(open_steps.c.task_id, open_steps.c.child_run_id)
)


@dataclass(frozen=True)
class RunMoved:
    """Announces an event and all that it caused. A listener must not move the run."""

    run: "Run"
    entries: list[Entry]


@dataclass(frozen=True)
class RunContinued:
    """Announces that a run has a successor."""

    predecessor: "Run"
    successor: "Run"


@dataclass(frozen=True)
class Arrival:
    """What has happened to an open step with no caller to move the run: a timer is due, or an event came."""

    at: datetime
    step: Step
    take: Callable[[], None]


class Run:
    """A run within one transaction.

    In a write, load it with `lock=True` even to show it: there PostgreSQL gives each statement a newer
    snapshot, so its row and its open steps could disagree.
    """

    def __init__(self, ctx: Context, row: RunRow) -> None:
        self.ctx, self.row = ctx, row
        self.id = row["id"]
        self.workflow = compiled(ctx.db, row["version_id"])
        self.graph = self.workflow.graph
        self.state = State.from_json(row["state"]) if row["state"] else State.before_start(self.graph)
        self.called: list[Step] = []
        """The steps whose tool or agent this transaction has called, or asked for verdicts."""
        self.history = History(ctx, row)
        self._moves = 0
        self._shared: dict[object, Any] = {}
        self._commands: list[tuple[bool, int, Addressed]] = []
        self._positions, self._draining = count(), False
        self._is_behind, self._arrivals_taken = False, 0
        self._takes_name = False

    @classmethod
    def load(cls, ctx: Context, run_id: str, *, lock: bool = False) -> "Run | None":
        """Loads a run without checking who may see it. Callers go through `access.readable`."""
        rows = (_LOCK if lock else _FIND).rows(ctx.db, {"run_id": run_id})
        return cls(ctx, cast(RunRow, rows[0])) if rows and rows[0]["status"] != ERASED else None

    @classmethod
    def of(cls, ctx: Context, row: Row) -> "Run":
        return cls(ctx, cast(RunRow, row._asdict()))

    def shared(self, make: Callable[["Run"], T]) -> T:
        """Returns the one `make(run)` of this transaction."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return cast(T, self._shared[make])

    # Reading

    def entry(self, seq: int) -> Entry:
        return self.history.entry(seq)

    def entries(self, *where: sa.ColumnElement[bool]) -> list[Entry]:
        return self.history.entries(*where)

    def admissions(self, *where: sa.ColumnElement[bool]) -> list[Admitted]:
        return cast(list[Admitted], self.entries(history.c.kind == "admitted", *where))

    def entries_of(self, step: Step, *kinds: str) -> list[Entry]:
        """Loads the entries of some kinds about the open round of a step or an item."""
        since_opening = history.c.seq >= self.state.open[step.address]
        return self.entries(since_opening, history.c.kind.in_(kinds), of_step(step.id, step.index))

    def of_kinds(self, kinds: Collection[str], step_id: str, round_: int | None = None) -> list[StepEntry]:
        """Loads the entries of some kinds about a step and its items: those of one round, or of all."""
        in_round = sa.true() if round_ is None else history.c.round == round_
        return cast(
            list[StepEntry], self.entries(history.c.kind.in_(kinds), history.c.step_id == step_id, in_round)
        )

    def standing(self) -> list[int]:
        """Gives the positions of the outputs that stand, oldest first, and loads them."""
        answers = zip(self.state.answers, self.state.phases, strict=True)
        seqs = sorted(seq for seq, phase in answers if phase == STANDS)
        # A result's assurance reads the start as well.
        self.history.load([0, *seqs] if self.state.status == "completed" else seqs)
        return seqs

    def output(self, seq: int) -> Json:
        """Gives the output in an entry, of a step with items too."""
        if answers := cast(Gathered, self.entry(seq)).get("answers"):
            self.history.load(answers)
        return output_at(self.entry, seq)

    def outline(self) -> list[tuple[int, str, str | None]]:
        query = sa.select(*history.c["seq", "kind", "step_id", "item"]).filter_by(run_id=self.id)
        rows = self.ctx.db.execute(query.order_by(history.c.seq))
        return [(seq, kind, step_id and address(step_id, item)) for seq, kind, step_id, item in rows]

    def assurance(self) -> Assurance:
        return Assurance(self.graph, self.state, self)

    @property
    def started(self) -> Started:
        return cast(Started, self.entry(0))

    def scope(self, step: Step | None = None) -> RunScope:
        """Gives the run's data; for an open item, with that item."""
        return RunScope(self.graph, self.state, self.entry, item_at=self.state.listed_at(step) if step else 0)

    def open_steps(self) -> list[Step]:
        """Lists what is open, in order. A step with `for_each` is there as its open items."""
        steps = (step for step in map(self.graph.at, self.state.open) if not step.spreads)
        return sorted(steps, key=lambda step: (self.graph.order[step.id], step.index or 0))

    def round_of(self, step_id: str) -> int:
        return self.state.rounds[self.graph.order[step_id]]

    def where(self, step: Step) -> OfRound:
        return self.state.round_of(self.graph, step)

    def is_open(self, address: str, round_: int) -> bool:
        return address in self.state.open and self.round_of(address.partition("[")[0]) == round_

    def opening(self, step: Step) -> Opened:
        """Gives the entry that opened an open step."""
        return cast(Opened, self.entry(self.state.open[step.address]))

    def checks_of(self, step: Step) -> list[JsonObject]:
        """Lists a step's gates as they are written, marking the optional ones that this run does without."""
        absent = self.started.get("absent", ()) if step.id in self.graph.awaiting_verdicts else ()
        rules = (rule for gate in self.graph.gates.get(step.id, ()) for rule in gate.rules)
        return [rule.written | ({"not_applied": True} if is_absent(rule, absent) else {}) for rule in rules]

    def open_step(self, step: Step) -> OpenStepRow:
        """Loads the row of an open step that was handed to a tool, an agent, a person or a child."""
        row = self.ctx.db.execute(sa.select(open_steps).filter_by(run_id=self.id, step_id=step.address)).one()
        return cast(OpenStepRow, row._asdict())

    def cause(self) -> Cause:
        trigger = self.lineage[-1].started.get("trigger", {})
        by = trigger.get("by") or self.started["by"]
        return Cause(self.id, trigger.get("depth", 0), by, trigger.get("chain"))

    @property
    def root_id(self) -> str:
        return self.row["root_run_id"] or self.id

    @property
    def lineage(self) -> "list[Run]":
        """The run and its ancestors, nearest first. Those are not locked, so they are only to be read."""
        return [self, *self._ancestors]

    # Kept without the run itself: a cycle would hold all its outputs until the collector comes.
    @cached_property
    def _ancestors(self) -> "list[Run]":
        parent = self.row["parent_run_id"] and Run.load(self.ctx, self.row["parent_run_id"])
        return parent.lineage if parent else []

    @cached_property
    def predecessors(self) -> "list[Run]":
        """The runs that it continues, nearest first. They have ended."""
        found = [self]
        while found[-1].row["continues"] and (past := Run.load(self.ctx, found[-1].row["continues"])):
            found.append(past)
        return found[1:]

    @property
    def has_done_enough(self) -> bool:
        """Whether this transaction should leave the run's further moves to background work."""
        return self._moves >= _MOVES_A_TRANSACTION or self.ctx.work.is_spent

    @property
    def is_abandoned(self) -> bool:
        """Whether a step above it no longer waits for it, so that its cancelling is on its way."""
        links = ((child.started["parent"], parent) for child, parent in pairwise(self.lineage))
        return not all(parent.is_open(address_of(link), link["round"]) for link, parent in links)

    @property
    def is_under_disclosure(self) -> bool:
        """Whether its input may hold what an ancestor discloses, which must stay out of names and titles."""
        return any(each.workflow.document.discloses for each in self.lineage[1:])

    def rights(self, ctx: Context) -> Rights:
        """Gives the rights by which the run reads and writes records."""
        lineage = [(run.parties, run.workflow) for run in self.lineage]
        return lookups.rights_of(ctx, lineage)

    @cached_property
    def readers(self) -> frozenset[str]:
        """The roles that may read it."""
        return frozenset(self.ctx.db.scalars(sa.select(readers.c.role).filter_by(run_id=self.id)))

    @cached_property
    def parties(self) -> lookups.Parties:
        return lookups.Parties.of(self.ctx, self.row["starter_id"], self.row["author_id"])

    # What the engine looks up

    def exists(self, catalog: str, ids: list[str]) -> Collection[str]:
        return lookups.existing(self.ctx, self.parties, cast(Channel, self.started["channel"]), catalog, ids)

    def subject(self) -> Subject | None:
        if self.workflow.document.subject is None:
            return None
        try:
            rights = self.rights(self.ctx)
        except Refusal as refusal:
            raise RunFailure(refusal.message) from None
        return lookups.read_subject(rights, self.workflow, self.started["record_ids"])

    # Changing

    def start(self, started: Started, roles: frozenset[str], *, takes_name: bool) -> None:
        """Stores a new run, which `roles` may read. With `takes_name`, its workflow's `run_name` names it."""
        self.readers, self._takes_name = roles, takes_name
        self.apply(started)

    def apply(self, event: Event) -> None:
        """Moves the run and stores the move. A refused output raises before anything is written.

        The move's commands are then carried out. A handler may apply further events, whose commands join the
        same queue, so nothing moves the run while a move or a handler is half done.
        """
        event["at"] = format_time(self.ctx.now)
        if self.state.length == 0:
            self.history.remember({0: event})
        values, head = self.history.values, self.row["head"]
        bounded = advance_within_bounds(self.graph, self.state, event, self, values, head)
        self.state, entries, commands = bounded.move
        self._moves += 1
        self.ctx.work.spent += bounded.steps
        self.history.remember({entry["seq"]: entry for entry in entries})
        self._store(bounded)
        self.ctx.announce(RunMoved(self, entries))
        self.signal()
        for each in commands:
            # A call may answer at once and close other steps, so it waits until all else is up to date.
            heapq.heappush(self._commands, (isinstance(each.command, Moving), next(self._positions), each))
        if entries[-1]["seq"] > entries[0]["seq"] and self.state.carrying:
            self._is_behind = True
        self._drain()

    def catch_up(self) -> None:
        """Takes what has arrived for the open steps, earliest first, which is what decides a race."""
        self._is_behind = True
        self._drain()

    def apply_to(self, step: Step, event: Closing | Note, by: Actor | None = None) -> None:
        """Applies an event to the open round of a step."""
        self.apply(about(self.where(step), event, by))

    def add_open_step(self, step: Step, **values: Unpack[OpenStepRow]) -> None:
        key = {"run_id": self.id, "step_id": step.address, "round": self.round_of(step.id)}
        _OPEN.write(self.ctx.db, [{**key, **values}])

    def update_open_step(self, step: Step, **values: Unpack[OpenStepRow]) -> None:
        self.ctx.db.execute(
            open_steps.update().filter_by(run_id=self.id, step_id=step.address).values(dict(values))
        )
        self.signal()

    def remove_open_step(self, step: Step) -> str | None:
        """Deletes a step's row, and gives the id of its task or its child if it had one."""
        gone = _CLOSE.rows(self.ctx.db, {"run_id": self.id, "step_id": step.address})
        return next((row["task_id"] or row["child_run_id"] for row in gone), None)

    def signal(self) -> None:
        """Wakes the calls that wait on the run or on its first ancestor, whose view leads into it."""
        for run_id in {self.id, self.root_id}:
            self.ctx.signal(run_id)

    def _drain(self) -> None:
        """Works off the queue, unless that is under way. Arrivals go ahead of the commands that may move."""
        if self._draining:
            return
        self._draining = True
        try:
            while self._commands or self._is_behind:
                is_up_to_date = not self._commands or isinstance(self._commands[0][2].command, Moving)
                if self._is_behind and is_up_to_date:
                    self._is_behind = self._take_arrival()
                else:
                    self._execute(heapq.heappop(self._commands)[2])
        finally:
            self._draining, self._commands, self._is_behind = False, [], False

    def _take_arrival(self) -> bool:
        """Takes the earliest arrival. Gives False if there is none, or it is left to an effect."""
        handlers = self.ctx.services.step_handlers
        steps = (step for step in self.graph.steps.values() if step.id in self.state.open)
        arrivals = (each for step in steps for each in handlers[step.kind].arrivals(self, step))
        if is_carrying := bool(self.state.carrying):
            arrivals = handlers[CARRYING].arrivals(self, self.graph.at(self.state.carrying[0]))
        if (first := min(arrivals, key=lambda each: each.at, default=None)) is None:
            return False
        if self._arrivals_taken == ARRIVALS_A_TRANSACTION or self.has_done_enough:
            self.ctx.queue(CATCH_UP, {"run_id": self.id, **self.where(first.step)})
            return False
        self._arrivals_taken += not is_carrying
        first.take()
        return True

    def _execute(self, addressed: Addressed) -> None:
        step, command = self.graph.at(addressed.address), addressed.command
        if isinstance(command, SetTimer):
            timer = {"run_id": self.id, "step_id": step.id, "round": addressed.round, "event": command.event}
            self.ctx.queue(TIMER, timer, command.at)
            return
        if isinstance(command, Moving):
            if not self.is_open(step.address, addressed.round):
                return
            self.called.append(step)
        self.ctx.services.step_handlers[step.kind].execute(self, step, command)

    def _store(self, move: BoundedMove) -> None:
        entries, rows, self.row["state"] = move.packed, self.history.rows_of(move), self.state.as_json()
        changes = {"head": self.row["head"], "state": self.row["state"], "size": self.row["size"]}
        # Left out when they are unchanged, which spares their indexes.
        if self.state.status != self.row["status"]:
            changes["status"] = self.row["status"] = self.state.status
        if (needs := self._needs()) != self.row["needs"]:
            changes["needs"] = self.row["needs"] = needs
        if entries[0]["seq"] == 0:
            self._insert(rows)
        else:
            write_together(self.ctx.db, (_UPDATE, [{"run_id": self.id, **changes}]), (APPEND, rows))
        if self.state.has_files:
            ids = {each["file_id"] for entry in entries for each in attachments_of(entry)}
            hold(self.ctx, Holder("run", self.id), ids)

    def _needs(self) -> Need | None:
        if self.state.status == "failed" and self.row["parent_run_id"] is None:
            return "retry"
        handlers, steps = self.ctx.services.step_handlers, map(self.graph.steps.get, self.state.open)
        return "assistant" if any(handlers[step.kind].needs_assistant for step in steps if step) else None

    def _insert(self, entries: list[JsonObject]) -> None:
        # Only now has its record been read, and nothing has used its name yet.
        if self._takes_name and (name := self.workflow.name_in(self.scope())):
            self.row["name"], self.row["folded_name"] = name, fold(name)
        roles = [
            {"run_id": self.id, "account_id": self.row["account_id"], "role": role} for role in self.readers
        ]
        write_together(self.ctx.db, (_INSERT, [dict(self.row)]), (_ADD_READER, roles), (APPEND, entries))


def done_by(caller: Caller) -> Actor:
    """Names a person or service as a history entry does."""
    return {"by": caller.label, "channel": caller.channel, "client": caller.client}
