"""Ending, from another thread, a piece of work's wait on the outside world."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock


class Interrupted(BaseException):
    """The work is no longer wanted. It is no `Exception`, so nothing takes it for a failure to retry."""


class Interruption:
    def __init__(self) -> None:
        self._has_come = False
        self._stoppers: list[Callable[[], object]] = []
        self._lock = Lock()

    def send(self) -> None:
        with self._lock:
            self._has_come = True
            while self._stoppers:
                self._stoppers.pop()()

    def check(self) -> None:
        if self._has_come:
            raise Interrupted

    @contextmanager
    def stopping(self, stop: Callable[[], object]) -> Iterator[None]:
        """Has `stop` end the block's wait. The block then raises Interrupted, however it ends."""
        with self._lock:
            self._stoppers.append(stop)
        try:
            self.check()
            yield
        finally:
            with self._lock:
                if stop in self._stoppers:
                    self._stoppers.remove(stop)
            self.check()


_NEVER = Interruption()
interruption = ContextVar("interruption", default=_NEVER)
"""The interruption of the work that this thread is doing."""
