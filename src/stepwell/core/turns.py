"""Taking turns at what only a few may use at once, so that no party's queue stands before another's call."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import TypeVar

from stepwell.core.threads import on_thread

R = TypeVar("R")

_Ticket = Future[None] | None
"""Done when its holder has a place. Whoever does not have to wait gets none."""
_party: ContextVar[str | None] = ContextVar("party", default=None)


class NoTurn(TimeoutError):
    pass


class Turns:
    """A number of places, which parties get in rotation. It can be shared by threads and event loops.

    With `spares`, a party gets another place only while it has fewer than are free. So one alone has half of
    them at most, and a newcomer nearly always finds one.
    """

    def __init__(self, places: int, *, spares: bool = True) -> None:
        self._free, self._spares = places, spares
        self._held = dict[str, int]()
        self._queues: OrderedDict[str, deque[Future[None]]] = OrderedDict()
        self._lock = Lock()

    @property
    def waiting(self) -> int:
        with self._lock:
            return sum(map(len, self._queues.values()))

    async def run(self, party: str, work: Callable[[], R]) -> R:
        """Waits for a place, and does the work on a thread that reads do not compete for."""

        def as_party() -> R:
            _party.set(party)
            return work()

        # Not inside `place`, since a generator cannot pass on the frozen exceptions of the MCP SDK.
        ticket = self._join(party)
        try:
            await _admitted(ticket)
            return await on_thread(as_party)
        finally:
            self._leave(party, ticket)

    @asynccontextmanager
    async def place(self, party: str) -> AsyncIterator[None]:
        ticket = self._join(party)
        try:
            await _admitted(ticket)
            yield
        finally:
            self._leave(party, ticket)

    @contextmanager
    def blocking(self, default_party: str = "", patience: float | None = None) -> Iterator[None]:
        """Waits for a place on this thread, for the party that `run` has given the thread to, if any."""
        ticket = self._join(party := _party.get() or default_party)
        try:
            if ticket and not wait([ticket], patience).done:
                raise NoTurn("Its turn did not come.")
            yield
        finally:
            self._leave(party, ticket)

    def _join(self, party: str) -> _Ticket:
        with self._lock:
            # Whoever is queued has no room, or they would have been admitted.
            if self._free and self._has_room(party):
                self._take(party)
                return None
            ticket = Future[None]()
            # A running future cannot be cancelled, so it is done exactly if it was given a place.
            ticket.set_running_or_notify_cancel()
            self._queues.setdefault(party, deque()).append(ticket)
            return ticket

    def _take(self, party: str) -> None:
        self._free -= 1
        self._held[party] = self._held.get(party, 0) + 1

    def _leave(self, party: str, ticket: _Ticket) -> None:
        with self._lock:
            if ticket is None or ticket.done():
                self._release(party)
            else:
                self._dequeue(party, ticket)

    def _release(self, party: str) -> None:
        self._free += 1
        if held := self._held.pop(party) - 1:
            self._held[party] = held
        if party in self._queues:
            self._queues.move_to_end(party)
        self._admit()

    def _admit(self) -> None:
        while self._free and self._queues and (parties := list(filter(self._has_room, self._queues))):
            party = parties[0]
            self._queues.move_to_end(party)
            self._dequeue(party, ticket := self._queues[party][0])
            self._take(party)
            ticket.set_result(None)

    def _has_room(self, party: str) -> bool:
        return not self._spares or self._held.get(party, 0) < self._free

    def _dequeue(self, party: str, ticket: Future[None]) -> None:
        self._queues[party].remove(ticket)
        if not self._queues[party]:
            del self._queues[party]


async def _admitted(ticket: _Ticket) -> None:
    if ticket:
        await asyncio.wrap_future(ticket)
