"""Writers that queue for SQLite share a commit, and nobody learns of it before it is on disk."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from random import Random
from string import ascii_lowercase

import pytest
import sqlalchemy as sa

from stepwell.core.background import Background, background
from stepwell.core.errors import Refusal
from stepwell.db import commits
from stepwell.db.database import FILE_NAME
from stepwell.db.outages import find_outage
from stepwell.operations.faults import isolated
from tests.support.world import eventually, race


class Writers:
    """Queues writes of names, and watches the write connection and the file."""

    def __init__(self, world):
        self.services, self.file = world.services, world.settings.data / FILE_NAME
        self.statements, self.seen_after_commit = [], {}
        with self.services.database.write() as db:
            db.exec_driver_sql(
                "CREATE TABLE names (name PRIMARY KEY, of REFERENCES names DEFERRABLE INITIALLY DEFERRED)"
            )
            driver = db.connection.dbapi_connection
        driver.set_trace_callback(self.statements.append)

    @property
    def commits(self):
        return self.statements.count("COMMIT")

    def stored(self):
        with closing(sqlite3.connect(self.file)) as db:
            return "".join(name for (name,) in db.execute("SELECT name FROM names ORDER BY name"))

    def adding(self, name, then=lambda ctx: None, of=None):
        def work(ctx):
            ctx.db.exec_driver_sql("INSERT INTO names VALUES (?, ?)", (name, of))
            ctx.after_commit.append(lambda: self.seen_after_commit.update({name: self.stored()}))
            then(ctx)

        return lambda: self.services.write(work)

    def run(self, *calls):
        """Gives what each call raised, with what was stored as it ended."""

        def outcome(call):
            try:
                call()
            except Exception as error:
                return error, self.stored()
            return None, self.stored()

        with ThreadPoolExecutor(len(calls)) as pool, self.services.write_turn("the test"):
            self.ended = []
            for call in calls:
                self.ended.append(pool.submit(outcome, call))
                eventually(lambda: self.services.write_lock.waiting == len(self.ended), every=0.001)
        return [each.result() for each in self.ended]

    def run_together(self, first, second, third):
        """Runs three in one transaction, for which a fourth has to be queued. That one commits nothing."""
        return self.run(first, second, third, self.adding("z", raising(Refusal("CONFLICT", "No."))))[:3]


@pytest.fixture
def writers(lite, monkeypatch):
    """No time limit applies unless the test sets one."""
    monkeypatch.setattr(commits, "OPEN_SECONDS", 60)
    monkeypatch.setattr(commits, "PATIENCE_SECONDS", 60)
    return Writers(lite)


def raising(error):
    def then(ctx):
        raise error

    return then


@pytest.mark.parametrize(("count", "sizes"), [(2, [2]), (8, [5, 2, 1]), (20, [8, 7, 3, 2])])
def test_queued_writers_share_a_commit_until_it_is_full_or_most_have_finished(writers, count, sizes):
    names = ascii_lowercase[:count]
    outcomes = writers.run(*map(writers.adding, names))
    assert [each.count("INSERT") for each in " ".join(writers.statements).split("COMMIT")] == [*sizes, 0]
    assert all(
        error is None and name in stored for name, (error, stored) in zip(names, outcomes, strict=True)
    )
    assert all(name in writers.seen_after_commit[name] for name in names)


def test_a_lone_writer_commits_at_once_with_no_savepoint(writers):
    writers.adding("a")()
    assert [each.split()[0] for each in writers.statements] == ["BEGIN", "INSERT", "COMMIT"]


def test_an_old_transaction_takes_no_more_writers(writers, monkeypatch):
    monkeypatch.setattr(commits, "OPEN_SECONDS", 0)
    writers.run(*map(writers.adding, "abc"))
    assert writers.commits == 3


@pytest.mark.parametrize("error", [Refusal("CONFLICT", "No."), ZeroDivisionError()], ids=["refusal", "fault"])
@pytest.mark.parametrize("failing", "abc")
def test_a_failure_undoes_only_its_own_part(writers, error, failing):
    outcomes = writers.run_together(
        *(writers.adding(n, raising(error)) if n == failing else writers.adding(n) for n in "abc")
    )
    assert [raised for raised, _ in outcomes] == [error if name == failing else None for name in "abc"]
    assert writers.stored() == "".join(sorted(writers.seen_after_commit)) == "abc".replace(failing, "")
    assert writers.commits == 1


def test_a_refusal_waits_until_the_write_that_it_saw_is_on_disk(writers):
    def is_still_waiting(ctx):
        with pytest.raises(TimeoutError):
            writers.ended[1].result(0.2)

    first, (error, stored), last = writers.run_together(
        writers.adding("a"), writers.adding("a"), writers.adding("b", is_still_waiting)
    )
    assert isinstance(error, sa.exc.IntegrityError) and stored == "ab"
    assert first == last == (None, "ab")


def test_a_failed_commit_fails_all_and_takes_back_their_refusals(writers):
    refused = writers.adding("b", raising(Refusal("CONFLICT", "No.")))
    outcomes = writers.run_together(writers.adding("a"), refused, writers.adding("c", of="missing"))
    assert [(type(error), stored) for error, stored in outcomes] == [(sqlite3.IntegrityError, "")] * 3
    assert not writers.seen_after_commit
    writers.adding("d")()
    assert writers.stored() == "d"


def test_a_full_disk_that_ends_the_transaction_is_an_outage_for_all_in_it(writers):
    def fill(ctx):
        ctx.db.exec_driver_sql("PRAGMA max_page_count = 1")
        ctx.db.exec_driver_sql("INSERT INTO names VALUES (zeroblob(9000000), NULL)")

    outcomes = writers.run(writers.adding("a"), writers.adding("b", fill), writers.adding("c"))
    assert all("disk may be full" in find_outage(error)[0] for error, _ in outcomes[:2])
    assert outcomes[2] == (None, "c") and list(writers.seen_after_commit) == ["c"]


@pytest.mark.parametrize("afterwards", ["returns", "writes", "refuses"])
def test_a_slow_writer_makes_way_and_is_run_again(writers, monkeypatch, caplog, afterwards):
    monkeypatch.setattr(commits, "OPEN_SECONDS", 0.01)
    monkeypatch.setattr(commits, "PATIENCE_SECONDS", 0.01)
    tries, later = [], []
    # However slow this machine is, the second writer joins the first.
    monkeypatch.setattr(commits, "monotonic", lambda: len(tries))

    def dawdle(ctx):
        ctx.after_transaction.append(later.append)
        tries.append(None)
        assert writers.ended[0].result(60) == (None, "a")
        if afterwards == "refuses" and len(tries) == 1:
            raise Refusal("CONFLICT", "No.")
        if afterwards == "writes":
            with isolated(ctx):
                ctx.db.exec_driver_sql("INSERT INTO names VALUES (?, NULL)", (str(len(tries)),))

    _, slow = writers.run(writers.adding("a"), writers.adding("b", dawdle))
    assert slow == (None, "2ab" if afterwards == "writes" else "ab")
    assert (len(tries), len(later), caplog.records) == (2, 1, [])


def test_an_account_whose_last_write_was_slow_joins_nobody(writers, monkeypatch, lite):
    now, caller = [0], lite.operator.caller
    monkeypatch.setattr(commits, "monotonic", lambda: now[-1])
    writers.services.write(lambda ctx: now.append(100), caller)
    seen = []
    for _ in range(2):
        name = str(len(seen))
        writers.run(
            writers.adding(name),
            lambda: writers.services.write(lambda _: seen.append(writers.stored()), caller),
        )
    assert seen == ["0", "0"]


def test_background_work_commits_what_is_open_and_then_its_own(writers):
    seen = []

    def in_background():
        background.set(Background("", ""))
        writers.adding("b", lambda _: seen.append(writers.stored()))()

    writers.run(writers.adding("a"), in_background, writers.adding("c"))
    assert (seen, writers.commits) == (["a"], 3)


def test_a_writer_commits_itself_if_the_next_never_comes(writers, monkeypatch):
    monkeypatch.setattr(commits, "PATIENCE_SECONDS", 0.01)
    shared = commits.SharedCommits(writers.services.database.writer, queued=lambda: 1)
    turn = writers.services.write_lock.blocking()
    shared.write(lambda db: db.exec_driver_sql("INSERT INTO names VALUES ('a', NULL)"), turn, "")
    assert writers.stored() == "a"


def test_no_write_is_lost_or_doubled_while_writers_displace_each_other(writers, monkeypatch):
    monkeypatch.setattr(commits, "OPEN_SECONDS", 0.003)
    monkeypatch.setattr(commits, "PATIENCE_SECONDS", 0.0005)
    adding = "INSERT INTO names SELECT count(*), NULL FROM names RETURNING name"

    def client(number):
        chance, answers = Random(number), []

        def work(ctx):
            with ctx.db.begin_nested():
                result = ctx.db.exec_driver_sql(adding)
                time.sleep(chance.choice([0, 0, 0.002]))
                name = result.scalar_one()
            time.sleep(chance.choice([0, 0, 0.002]))
            if chance.random() < 0.2:
                raise Refusal("CONFLICT", "No.")
            return name

        for _ in range(40):
            with suppress(Refusal):
                answers.append(writers.services.write(work))
        return answers

    answered = sorted(name for each in race(6, client) for name in each)
    with writers.services.database.read() as db:
        stored = db.exec_driver_sql("SELECT name FROM names ORDER BY name").scalars().all()
    assert answered == stored == list(range(len(stored))) and stored
