"""What a handler works with: one transaction, its caller, and the services of the process."""

import math
import random
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from threading import Event, RLock
from typing import Any, Protocol, TypeVar, cast

import sqlalchemy as sa

from stepwell.core import clock, limits
from stepwell.core.background import background
from stepwell.core.caller import Caller
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.core.settings import Settings
from stepwell.core.turns import Turns
from stepwell.core.work import Budget
from stepwell.db.commits import SharedCommits
from stepwell.db.database import Database, is_row_too_big, is_transaction_conflict
from stepwell.operations.signals import Signals
from stepwell.operations.vault import Vault

T = TypeVar("T")
Listener = Callable[["Context", Any], None]

NOBODY = Caller("", "", "", "stepwell", None, frozenset(), frozenset(), "tool")
"""The caller of background work until it takes on someone's rights with `acting_as`."""
_TRIES = 5
_PATIENCE_SECONDS = 300
WRITES_AT_ONCE = 16
# On SQLite a caller's write waits for this many transactions of background work at most.
BACKGROUND_WRITERS = 3
# This leaves most of the pool's connections to callers.
_BACKGROUND_WRITERS_ON_POSTGRES = 8
ROW_TOO_BIG = Message(
    "operations.row_too_big",
    "A record has too many fields filled in for PostgreSQL, whose limit is 8 KB a row: about "
    "160 text fields with accents. Leave some empty, or split the entity in two.",
)


class Queue(Protocol):
    def put(self, ctx: "Context", name: str, payload: JsonObject, at: datetime | None) -> None: ...


@dataclass
class Services:
    """The database, queue and other resources of one process, shared by its threads."""

    settings: Settings
    database: Database
    vault: Vault
    queue: Queue
    listeners: Mapping[type, Sequence[Listener]]
    step_handlers: Mapping[str, Any]
    signals: Signals = field(default_factory=Signals)
    stopping: Event = field(default_factory=Event)
    """Set when background work is to end whatever it waits for."""
    _shared: dict[object, object] = field(default_factory=dict)
    _lock: RLock = field(default_factory=RLock)

    def __post_init__(self) -> None:
        at_once = BACKGROUND_WRITERS if self.database.is_sqlite else _BACKGROUND_WRITERS_ON_POSTGRES
        self.background_writers, self.write_lock = Turns(at_once, spares=False), Turns(1)
        self.writers = Turns(WRITES_AT_ONCE)
        """The places of the calls that write. They wait without a thread, which leaves those to reads."""
        self._commits = SharedCommits(self.database.writer, lambda: self.write_lock.waiting)
        self._last_calls = deque([-math.inf] * 2, maxlen=2)

    def shared(self, make: Callable[["Services"], T]) -> T:
        """Returns the one `make(services)` of this process: a feature's cache, index or client."""
        if make not in self._shared:
            with self._lock:
                if make not in self._shared:
                    self._shared[make] = make(self)
        return cast(T, self._shared[make])

    def read(self, work: Callable[["Context"], T], caller: Caller = NOBODY) -> T:
        self._note_call()
        with self.database.read() as db:
            return work(Context(db, caller, self, clock.now()))

    def write(self, work: Callable[["Context"], T], caller: Caller = NOBODY) -> T:
        """Runs `work` in one transaction, and returns once that is on disk.

        It may run again, after a deadlock or after making way for others, so it does no other I/O."""
        self._note_call()
        for attempt in range(1, _TRIES):
            try:
                return self._transact(work, caller)
            except sa.exc.DBAPIError as error:
                if not is_transaction_conflict(error):
                    raise
                time.sleep(random.random() * attempt / 50)
        return self._transact(work, caller)

    @contextmanager
    def write_turn(self, account_id: str = "") -> Iterator[None]:
        """Waits until this thread may write. Background work gets a few places, at which accounts take turns.
        On SQLite the one write lock then goes round the accounts, with background work as one of them."""
        with ExitStack() as turns:
            if work := background.get():
                turns.enter_context(self.background_writers.blocking(work.account_id))
            if self.database.is_sqlite:
                turns.enter_context(self.write_lock.blocking("" if work else account_id, _PATIENCE_SECONDS))
                self._commits.flush()
            yield

    def is_called_since(self, moment: float) -> bool:
        """Tells whether callers have begun more than one transaction since a time of `time.monotonic`."""
        return self._last_calls[0] > moment

    def _note_call(self) -> None:
        if background.get() is None:
            self._last_calls.append(time.monotonic())

    def _transact(self, work: Callable[["Context"], T], caller: Caller) -> T:
        after_transaction: list[Callable[[Context], object]] = []

        def attempt(db: sa.Connection) -> tuple[Context, T]:
            after_transaction.clear()
            context = Context(db, caller, self, clock.now(), after_transaction=after_transaction)
            return context, work(context)

        try:
            # Background work takes long enough to keep its commits to itself.
            if self.database.is_sqlite and background.get() is None:
                turn = self.write_lock.blocking(caller.account_id, _PATIENCE_SECONDS)
                context, result = self._commits.write(attempt, turn, caller.account_id)
            else:
                with self.write_turn(caller.account_id), self.database.write() as db:
                    context, result = attempt(db)
            for callback in context.after_commit:
                callback()
            return result
        except sa.exc.DBAPIError as error:
            if is_row_too_big(error):
                raise Refusal("TOO_LARGE", ROW_TOO_BIG) from None
            raise
        finally:
            for other_work in after_transaction:
                self.write(other_work, caller)


@dataclass(frozen=True, slots=True)
class Cause:
    """The run on whose behalf a change is made."""

    run_id: str
    depth: int
    """How many triggered runs lead up to the change, this one included."""
    by: str
    """Who set the first of them off."""
    chain: str | None = None
    """Names all the runs that follow from what set the first off."""


@dataclass(frozen=True, slots=True)
class Context:
    db: sa.Connection
    caller: Caller
    services: Services
    now: datetime
    after_commit: list[Callable[[], None]] = field(default_factory=list)
    after_transaction: list[Callable[["Context"], object]] = field(default_factory=list)
    """Writes to make in transactions of their own afterwards, even if this one is refused."""
    cause: Cause | None = None
    work: Budget = field(default_factory=lambda: Budget(limits.MOVE_STEPS // 4))
    """What its moves have cost together. Once it is spent, further moves are left to other transactions."""
    idempotency_key: str | None = None
    """The one that the request came with. If a run's own tool sent the request, it tells which run."""

    def acting_as(self, caller: Caller) -> "Context":
        """Returns a context for the same transaction with another caller's rights."""
        return replace(self, caller=caller)

    def announce(self, event: object) -> None:
        """Lets higher folders react inside this transaction. Listeners are found by the event's type."""
        for listener in self.services.listeners.get(type(event), ()):
            listener(self, event)

    def queue(self, name: str, payload: JsonObject, at: datetime | None = None) -> None:
        """Queues an effect, which runs at least once if this transaction commits, and not before `at`."""
        self.services.queue.put(self, name, payload, at)

    def signal(self, topic: str) -> None:
        """Wakes the calls that are `Waiting` on `topic`, once this transaction commits."""
        self.after_commit.append(partial(self.services.signals.send, topic))
