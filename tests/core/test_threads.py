"""Handing work to a thread."""

import asyncio
from contextvars import ContextVar
from threading import Barrier, Event, current_thread

import anyio
import pytest

from stepwell.core import threads
from stepwell.core.threads import on_thread


def test_a_thread_is_used_again_and_keeps_no_variables():
    variable = ContextVar("variable")

    def work():
        seen = variable.get()
        variable.set("the work's")
        return seen, current_thread()

    async def main():
        variable.set("the caller's")
        return await on_thread(work), await on_thread(work)

    first, second = asyncio.run(main())
    assert first == second and first[0] == "the caller's" and first[1] is not current_thread()


@pytest.mark.parametrize(("raised", "caught"), [(KeyError, KeyError), (StopIteration, RuntimeError)])
def test_an_exception_reaches_the_caller(raised, caught):
    def work():
        raise raised

    with pytest.raises(caught):
        asyncio.run(asyncio.wait_for(on_thread(work), 60))


def test_no_work_waits_for_a_thread_or_is_lost_to_one_that_is_ending(monkeypatch):
    monkeypatch.setattr(threads, "_IDLE_SECONDS", 0.0001)
    together = Barrier(20, timeout=60)

    def work():
        together.wait()
        return current_thread()

    async def main():
        return [await asyncio.gather(*(on_thread(work) for _ in range(20))) for _ in range(30)]

    for thread in {each for batch in asyncio.run(main()) for each in batch}:
        thread.join(60)
        assert not thread.is_alive()


def test_a_cancelled_scope_waits_for_the_work():
    go_on, ended = Event(), []

    async def main():
        with anyio.CancelScope() as scope:
            scope.cancel()
            asyncio.get_running_loop().call_later(0.01, go_on.set)
            await on_thread(lambda: ended.append(go_on.wait(60)))
        return scope.cancelled_caught, list(ended)

    assert asyncio.run(main()) == (True, [True])
