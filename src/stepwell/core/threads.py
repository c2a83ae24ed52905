"""Handing work from an event loop to a thread, at a fraction of the cost of AnyIO's way.

There is no limit on the number of threads: whoever calls has one of its own.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, Generic, TypeVar

from anyio import CancelScope

R = TypeVar("R")
_IDLE_SECONDS = 10


class _Job(Generic[R]):
    result: R
    error: BaseException | None = None

    def __init__(self, work: Callable[[], R]) -> None:
        self.work: Callable[[], R] = partial(copy_context().run, work)
        self.loop, self.done = asyncio.get_running_loop(), asyncio.Event()


_idle: list[SimpleQueue[_Job[Any]]] = []
"""The inboxes of the threads that have no work. Whoever takes one out of the list has that thread."""


async def on_thread(work: Callable[[], R]) -> R:
    """Does the work with a copy of the context variables. Cancelling waits until it is done."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        Thread(target=_serve, args=(inbox,), name="stepwell-call", daemon=True).start()
    inbox.put(job := _Job(work))
    try:
        await job.done.wait()
    except asyncio.CancelledError:
        with CancelScope(shield=True):
            await job.done.wait()
        raise
    if job.error is not None:
        raise job.error
    return job.result


def _serve(inbox: SimpleQueue[_Job[Any]]) -> None:
    while True:
        try:
            _do(inbox, inbox.get(timeout=_IDLE_SECONDS))
        except Empty:
            # If it is not in the list, work is on its way.
            with suppress(ValueError):
                return _idle.remove(inbox)


def _do(inbox: SimpleQueue[_Job[Any]], job: _Job[Any]) -> None:
    try:
        job.result = job.work()
    except BaseException as error:
        job.error = error
    _idle.append(inbox)
    # The loop may have been closed meanwhile.
    with suppress(RuntimeError):
        job.loop.call_soon_threadsafe(job.done.set)
