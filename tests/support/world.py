"""A Stepwell on a real database of each kind, and callers to act in it."""

import atexit
import shutil
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Barrier

import pytest
import sqlalchemy as sa

from stepwell.app import App
from stepwell.core.errors import Refusal
from stepwell.core.settings import Settings
from stepwell.identity import accounts, callers, credentials
from tests.support.pooler import new_pooler, postgres_url


@dataclass(frozen=True)
class Actor:
    """Calls operations as one principal, with their rights of the moment."""

    world: "World"
    id: str
    email: str | None = None
    channel: str = "mcp"
    account: str = "default"

    @property
    def caller(self):
        return self.world.services.read(lambda ctx: callers.load_caller(ctx.db, self.id, self.channel))

    def via(self, channel):
        return replace(self, channel=channel)

    def call(self, operation, /, **arguments):
        return self.world.app.invoker.invoke(self.caller, operation, arguments)

    def refused(self, operation, /, **arguments):
        with pytest.raises(Refusal) as caught:
            self.call(operation, **arguments)
        assert caught.value.code != "INTERNAL"
        return caught.value

    def token(self, kind="mcp"):
        """A bearer secret: `mcp` or `api` for a person, and always a key for a service."""
        kind = kind if self.email else "key"
        return self.world.services.write(lambda ctx: credentials.issue(ctx, self.id, kind))[1]


class _CompiledStatements(sa.util.LRUCache):
    """A cache for all worlds, which would each compile the same SQL. A key starts with a dialect."""

    def get(self, key, default=None):
        return super().get((key[0].name, *key[1:]), default)

    def __setitem__(self, key, value):
        super().__setitem__((key[0].name, *key[1:]), value)


_COMPILED = _CompiledStatements(2000)


class World:
    def __init__(self, settings):
        self.settings = settings
        self.app = App(settings)
        self.services = self.app.services
        for engine in (self.services.database.reader, self.services.database.writer):
            engine.update_execution_options(compiled_cache=_COMPILED)
        self.operator = self.operator_of("default")

    def operator_of(self, account):
        return Actor(self, self.app.operator(account).id, None, "cli", account)

    def add_account(self, key):
        """Gives the new account's operator."""
        self.services.write(lambda ctx: accounts.create_account(ctx, key))
        return self.operator_of(key)

    def person(self, name, *roles, account="default", **more):
        email = f"{name}@example.com"
        added = self.operator_of(account).call(
            "add_person", email=email, roles=list(roles or ["member"]), **more
        )
        return Actor(self, added["principal_id"], email, account=account)

    def service(self, name, *roles, account="default"):
        key = self.operator_of(account).call("create_key", name=name, roles=list(roles or ["member"]))
        return Actor(self, self.app.authenticate(key["secret"], "mcp").id, account=account)


def race(count, work):
    """Starts `work(index)` on `count` threads at once. Gives each one's result or its refusal."""
    barrier = Barrier(count)

    def attempt(index):
        barrier.wait()
        try:
            return work(index)
        except Refusal as refusal:
            return refusal

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(attempt, range(count)))


def eventually(look, seconds=60, every=0.03):
    """The first true value of `look()`. The time is a bound on hanging, not a measure of speed."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(every)
    return found


class _Pooled(str):
    pass


POOLED = _Pooled("postgres")
"""The backend PostgreSQL behind PgBouncer. It equals "postgres", as tests must find no difference."""

_until_exit = ExitStack()
atexit.register(_until_exit.close)


@cache
def _pooler():
    """It resets a session after each transaction, so whatever relies on one fails every time."""
    return _until_exit.enter_context(new_pooler(default_pool_size=100, server_reset_query_always=1))


@contextmanager
def new_database(backend, template="template0", options="ENCODING 'UTF8'"):
    """The URL of a new PostgreSQL database, or None for the SQLite file in the data folder."""
    if backend == "sqlite":
        yield None
        return
    name = f"stepwell_{uuid.uuid4().hex}"
    url = postgres_url(name).render_as_string(hide_password=False)
    if backend is POOLED:
        url = _pooler()(url)
    engine = sa.create_engine(postgres_url(), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as db:
        db.exec_driver_sql(f"CREATE DATABASE {name} TEMPLATE {template} {options}")
    try:
        yield url
    finally:
        with engine.connect() as db:
            db.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@cache
def _template(backend):
    """Migrating takes far longer than copying, so each kind of database is migrated once."""
    folder = Path(_until_exit.enter_context(TemporaryDirectory()))
    url = _until_exit.enter_context(new_database(backend))
    App(Settings(data=folder, database_url=url)).close()
    return folder, url and sa.make_url(url).database


@contextmanager
def new_world(backend, folder, **settings):
    migrated, template = _template("sqlite" if backend == "sqlite" else "postgres")
    shutil.copytree(migrated, folder, dirs_exist_ok=True)
    with new_database(backend, template) as url:
        world = World(Settings(data=folder, database_url=url, **settings))
        try:
            yield world
        finally:
            world.app.close()


@pytest.fixture(scope="session", params=["sqlite", "postgres", "postgres-pgbouncer"])
def backend(request):
    """`tiers.py` keeps the last for some of the tests."""
    return POOLED if request.param == "postgres-pgbouncer" else request.param


@pytest.fixture
def world(backend, tmp_path):
    """Background work is queued, and runs only after `world.app.start()`."""
    with new_world(backend, tmp_path / "data") as world:
        yield world


@pytest.fixture
def lite(tmp_path):
    """A world on SQLite alone, for what the database has no bearing on."""
    with new_world("sqlite", tmp_path / "data") as world:
        yield world
