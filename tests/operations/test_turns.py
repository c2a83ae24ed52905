"""Writers queue apart from readers, and take turns by account."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

import pytest

from stepwell.core.turns import Turns
from stepwell.operations.context import WRITES_AT_ONCE
from stepwell.operations.files import uploaders
from stepwell.records.write.writing import RecordWritten
from tests.events.support import deliver
from tests.events.test_webhooks import save
from tests.support.browser import visitor
from tests.support.locks import long_write
from tests.support.oauth import Host
from tests.support.records import add, define, field
from tests.support.servers import stdio
from tests.support.world import eventually
from tests.tasks.office import Office

# More than there are threads for reads.
MANY = 45
ITEM = {"key": "item", "name": "Item", "fields": [field("name")]}
NEW_ITEM = {"entity_id": "item", "fields": {"name": "a"}}


def writing_over(front_end, world, server, admin):
    """A function of a number, which makes a write of its own and tells whether that was answered."""
    rest, browser = server.rest(admin), visitor(server, admin if front_end == "page" else None)
    match front_end:
        case "rest":
            return lambda n: rest.post("/entities/item/records", json={"fields": {}}).is_success
        case "mcp":
            assistant = server.mcp(admin)
            return lambda n: assistant.call("create_record", **NEW_ITEM)
        case "upload":
            return lambda n: rest.post("/files", params={"name": "a.txt"}, content=b"a").is_success
        case "webhook":
            save(world, "github")
            deliver(server, "github", {})
            return lambda n: deliver(server, "github", {"n": n}).is_success
        case "page":
            form, browser.follow_redirects = browser.hidden(), False
            return lambda n: browser.post("/entities/item/new", data=form | {"_key": f"k{n}"}).is_redirect
        case "sign-in":
            form = browser.hidden("/sign-in") | {"email": "nobody@example.com", "password": "a long password"}
            return lambda n: browser.post("/sign-in", data=form).status_code in (401, 429)
        case "oauth":
            host = Host(server, admin)
            return lambda n: host.register().status_code in (201, 429)


@pytest.mark.slow
@pytest.mark.parametrize("front_end", ["rest", "mcp", "upload", "webhook", "page", "sign-in", "oauth"])
def test_reads_go_on_while_writers_queue(world, serve, front_end, monkeypatch):
    monkeypatch.setattr("stepwell.operations.rates.RateLimit.spend", lambda *_: None)
    define(world, "item", field("name"))
    server, admin = serve(world), world.person("ann", "admin")
    rest, assistant, browser = server.rest(admin), server.mcp(admin), visitor(server, admin)
    file_id = rest.post("/files", params={"name": "a.txt"}, content=b"kept").json()["file_id"]
    write = writing_over(front_end, world, server, admin)
    turns, in_flight = world.services.writers, WRITES_AT_ONCE // 2
    if front_end == "upload":
        turns, in_flight = world.services.shared(uploaders), 2
    with ThreadPoolExecutor(MANY) as pool, long_write(world):
        writes = [pool.submit(write, n) for n in range(MANY)]
        eventually(lambda: turns.waiting == MANY - in_flight or any(each.done() for each in writes))
        assert rest.get(f"{server.url}/healthz").is_success
        assert rest.get("/entities").is_success and assistant.call("list_workflows")
        assert rest.get(f"/files/{file_id}").content == b"kept"
        assert browser.get("/").is_success and browser.submit("/preferences", theme="dark").is_success
        assert not any(each.done() for each in writes)
    assert all(each.result() for each in writes)


def test_reads_go_on_over_stdio_too(lite):
    define(lite, "item", field("name"))
    with stdio(lite) as assistant:
        with long_write(lite):
            start = partial(assistant.portal.start_task_soon, assistant.client.call_tool)
            writes = [start("create_record", NEW_ITEM) for _ in range(MANY)]
            for _ in range(3):
                assert start("list_entities", {}).result(60).structured_content["entities"]
            assert not any(each.done() for each in writes)
        assert not any(each.result().is_error for each in writes)


def test_a_page_does_not_wait_to_mark_its_comments_as_read(lite, serve):
    office = Office(lite)
    run_id = office.request()["run_id"]
    office.manager.call("add_comment", run_id=run_id, text="Why three?")
    browser = visitor(serve(lite), office.requester)
    with long_write(lite):
        assert "Why three?" in browser.get(f"/instances/{run_id}/comments").text
        assert office.requester.call("find_unread_comments")["comments"]
    eventually(lambda: not office.requester.call("find_unread_comments")["comments"])


def test_one_accounts_writers_do_not_stand_before_anothers(world):
    first, second, written, go_on = world.operator, world.add_account("other"), [], Event()
    for each in (first, second):
        each.call("save_entity", entity=ITEM)

    def note(ctx, event):
        # A write that is slow to end may be run again.
        if event.record_id not in seen:
            seen.add(event.record_id)
            written.append(ctx.caller.account_key)
        assert ctx.caller.account_key == "other" or go_on.wait(60)

    seen = set()
    world.services.listeners[RecordWritten].append(note)

    async def main():
        def write(actor):
            return asyncio.create_task(world.app.invoker.call(actor.caller, "create_record", NEW_ITEM))

        async def until(look):
            await asyncio.to_thread(eventually, look)

        many = [write(first) for _ in range(MANY)]
        try:
            await until(lambda: len(written) + world.services.write_lock.waiting == WRITES_AT_ONCE // 2)
            ahead, one = len(written), write(second)
            await until(lambda: one.done() or world.services.write_lock.waiting == WRITES_AT_ONCE // 2)
        finally:
            go_on.set()
        await asyncio.gather(one, *many)
        return ahead

    # It follows those that had begun: one on SQLite, and on PostgreSQL it does not even wait for them.
    assert asyncio.run(main()) == written.index("other") == (1 if world.services.database.is_sqlite else 8)
    assert len(written) == MANY + 1 and add(first, "item")


def test_places_are_limited_go_round_and_survive_cancelled_calls():
    turns, began, go_on = Turns(WRITES_AT_ONCE), [], asyncio.Event()

    async def work(party):
        async with turns.place(party):
            began.append(party)
            await go_on.wait()

    async def main():
        calls = [asyncio.create_task(work(party)) for party in "abcdefg" for _ in range(20)]
        await asyncio.sleep(0)
        assert "".join(began) == "aaaaaaaabbbbccde" and turns.waiting == 140 - WRITES_AT_ONCE
        # One that has a place, and one that waits for it.
        for call in (calls[0], calls[19]):
            call.cancel()
        await asyncio.wait([calls[0], calls[19]])
        go_on.set()
        await asyncio.wait(calls)
        assert began[16:18] == ["f", "g"] and len(began) == 139
        go_on.clear()
        del began[:]
        calls = [asyncio.create_task(work("a")) for _ in range(20)]
        await asyncio.sleep(0)
        assert len(began) == WRITES_AT_ONCE // 2

    asyncio.run(main())
