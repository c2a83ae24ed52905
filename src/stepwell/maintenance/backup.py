"""A backup is a ZIP file of the whole SQLite database and the server key."""

import errno
import os
import shutil
import sqlite3
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from stepwell.core.errors import Refusal
from stepwell.core.settings import Settings
from stepwell.db.database import FILE_NAME, Database
from stepwell.db.migrate import migrate, stored_format
from stepwell.db.outages import find_outage
from stepwell.effects.dbos_tables import migrate_dbos
from stepwell.engine.evidence.archive import ZIP_ERRORS
from stepwell.operations.server_key import KEY_FILE, given_key, vault_of

_DUMP = "pg_dump --format=custom --file=FILE DATABASE_URL"
_RESTORE = "pg_restore --no-owner --single-transaction --dbname=DATABASE_URL FILE"


def back_up(settings: Settings, file: Path) -> None:
    """Writes a backup without migrating, so that a new release can back up what an older one left."""
    with closing(Database(settings)) as database:
        if not database.is_sqlite:
            advice = f"Run `{_DUMP}`, and keep a copy of the server key with the file."
            raise Refusal("VALIDATION_ERROR", f"PostgreSQL has its own tools for this. {advice}")
        if not (source := database.file).exists():
            raise Refusal("NOT_FOUND", f"There is no database at {source}. Check --data and --database-url.")
        if file.exists():
            raise Refusal("CONFLICT", f"{file} exists already. Give a name for a new file.")
        if not file.parent.is_dir():
            raise Refusal("NOT_FOUND", f"There is no folder {file.parent}. Make it first.")
        with database.read() as db:
            stored_format(db)
            key = vault_of(settings, db).key
    with TemporaryDirectory(prefix=".stepwell-", dir=file.parent) as scratch:
        copy, draft = Path(scratch, FILE_NAME), Path(scratch, "backup")
        with closing(sqlite3.connect(source)) as live, closing(sqlite3.connect(copy)) as snapshot:
            live.backup(snapshot)
        copy.chmod(0o600)
        with zipfile.ZipFile(draft, "x", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(KEY_FILE, f"{key}\n")
            archive.write(copy, FILE_NAME)
        _move_into_place(draft, file)


def restore(settings: Settings, file: Path) -> int | None:
    """Restores all of a backup or nothing. For PostgreSQL, returns how many rows were copied and compared."""
    with closing(Database(settings)) as database:
        if not database.is_sqlite:
            return _restore_to_postgres(settings, database, file)
    _restore_to_sqlite(settings, database.file, file)
    return None


def _restore_to_sqlite(settings: Settings, target: Path, file: Path) -> None:
    key_file = settings.data / KEY_FILE
    # A journal left by another database would be played into this one.
    for taken in filter(Path.exists, (target, Path(f"{target}-wal"), key_file)):
        raise Refusal(
            "CONFLICT",
            f"{taken} exists, and a restore replaces nothing. Give an empty folder with --data, "
            "or stop the server and move the present data away.",
        )
    with _unpacked(settings, file, target.parent) as scratch:
        _move_into_place(scratch / KEY_FILE, key_file)
        _move_into_place(scratch / FILE_NAME, target)


def _restore_to_postgres(settings: Settings, database: Database, file: Path) -> int:
    # It needs the `postgres` extra.
    from stepwell.maintenance.to_postgres import empty_postgres, fill

    key_file = settings.data / KEY_FILE
    with empty_postgres(database) as target, _unpacked(settings, file, settings.data) as scratch:
        if (key := given_key(settings)) and key != given_key(Settings(scratch)):
            raise Refusal(
                "CONFLICT",
                f"{key_file} is not the server key of this backup, and a restore replaces nothing. "
                "Give another folder with --data, and the backup's key is put there.",
            )
        try:
            with closing(Database(Settings(scratch))) as unpacked:
                migrate(unpacked)
                migrate_dbos(unpacked)
                with unpacked.read() as source:
                    rows = fill(source, target)
        except sa.exc.DBAPIError as error:
            if isinstance(error.orig, sqlite3.Error) and not find_outage(error.orig):
                raise _damaged(file) from None
            raise
        # Before the commit, so that there is never a database without its key.
        if not key:
            _move_into_place(scratch / KEY_FILE, key_file)
    return rows


@contextmanager
def _unpacked(settings: Settings, file: Path, within: Path) -> Iterator[Path]:
    """Lends a private folder with the backup's database and key, which have been checked."""
    for folder in (settings.data, within):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".stepwell-", dir=within) as name:
        scratch = Path(name)
        _unpack(file, scratch)
        key = _checked_key(file, Settings(scratch))
        if settings.secret_key and settings.secret_key.strip() != key:
            raise Refusal(
                "CONFLICT",
                "STEPWELL_SECRET_KEY is not the server key of this backup. Unset it: the backup has its key.",
            )
        yield scratch


def _checked_key(file: Path, unpacked: Settings) -> str:
    with suppress(sa.exc.DatabaseError), closing(Database(unpacked)) as database, database.read() as db:
        stored_format(db)
        with suppress(Refusal):
            return vault_of(unpacked, db).key
    raise _damaged(file)


def _unpack(file: Path, folder: Path) -> None:
    with file.open("rb") as stream:
        opening = stream.read(5)
        if opening == b"PGDMP":
            raise Refusal("VALIDATION_ERROR", f"{file} is a PostgreSQL dump. Restore it with `{_RESTORE}`.")
        if not opening.startswith(b"PK"):
            raise _not_a_backup(file)
        try:
            with zipfile.ZipFile(stream) as archive:
                if not {KEY_FILE, FILE_NAME} <= set(archive.namelist()):
                    raise _not_a_backup(file)
                archive.extractall(folder, [KEY_FILE, FILE_NAME])
        except ZIP_ERRORS:
            raise _damaged(file) from None
        except OSError as error:
            # A damaged index points outside the file. A full disk is another matter.
            raise _damaged(file) if error.errno == errno.EINVAL else error from None


def _not_a_backup(file: Path) -> Refusal:
    return Refusal("VALIDATION_ERROR", f"{file} is not a backup. Give a file that `stepwell backup` made.")


def _damaged(file: Path) -> Refusal:
    advice = "Nothing was restored. Copy it here again, or use another backup."
    return Refusal("VALIDATION_ERROR", f"{file} is damaged or cut short. {advice}")


def _move_into_place(draft: Path, place: Path) -> None:
    """Moves a file to its final name, once it is private and on the disk."""
    draft.chmod(0o600)
    with draft.open("r+b") as stream:
        os.fsync(stream.fileno())
    shutil.move(draft, place)
