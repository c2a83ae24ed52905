"""Making and upgrading the tables of DBOS, with its own statements in a transaction of ours.

`DBOS.migrate` opens connections of its own. On PostgreSQL it holds a lock of the session, which a pooler
would strand, and it commits step by step. On SQLite its commit may checkpoint the log unsafely.
"""

from importlib.metadata import version

import sqlalchemy as sa

from stepwell.db.database import Database, insert, lock
from stepwell.db.schema import column, table

SCHEMA = "dbos"
"""Where they are on PostgreSQL."""
VERSION_TABLE = "dbos_migrations"
# It adds a key that the first migration already makes on PostgreSQL.
_REDUNDANT = 10

# The releases of DBOS that have migrated this database. Asking DBOS itself means importing it.
dbos_releases = table("dbos_releases", column("release", primary_key=True))


def migrate_dbos(database: Database) -> None:
    """Upgrades the tables once for each release of DBOS. Processes may start together."""
    release = version("dbos")
    with database.read() as db:
        if db.scalar(sa.select(dbos_releases).where(dbos_releases.c.release == release)):
            return
    with database.write() as db:
        lock(db, "migrate")
        upgrade_dbos(db)
        db.execute(insert(db, dbos_releases).values(release=release).on_conflict_do_nothing())


def upgrade_dbos(db: sa.Connection) -> None:
    """Applies the migrations of DBOS that the database lacks."""
    is_sqlite = db.dialect.name == "sqlite"
    number = sa.Column(
        "version", sa.Integer if is_sqlite else sa.BigInteger, primary_key=True, autoincrement=False
    )
    applied = sa.Table(VERSION_TABLE, sa.MetaData(), number, schema=None if is_sqlite else SCHEMA)
    # IF NOT EXISTS would ask for the right to create a schema even where there is one.
    if not is_sqlite and not sa.inspect(db).has_schema(SCHEMA):
        db.execute(sa.schema.CreateSchema(SCHEMA))
    applied.create(db, checkfirst=True)
    migrations = _migrations(is_sqlite)
    if missing := migrations[db.scalar(sa.select(number)) or 0 :]:
        for statement in (each for migration in missing for each in migration if each.strip()):
            db.execute(sa.text(statement))
        db.execute(applied.delete())
        db.execute(applied.insert().values(version=len(migrations)))


def _migrations(is_sqlite: bool) -> list[list[str]]:
    # DBOS is slow to import, and most starts have nothing to migrate.
    from dbos._migration import get_dbos_migrations, sqlite_migrations

    if is_sqlite:
        return [script.split(";") for script in sqlite_migrations]
    # No server runs during an upgrade, so an index need not be built beside writers.
    return [
        [] if number == _REDUNDANT else [script.replace("INDEX CONCURRENTLY", "INDEX")]
        for number, script in enumerate(get_dbos_migrations(SCHEMA, use_listen_notify=True), 1)
    ]
