"""`stepwell backup` and `stepwell restore`."""

from pathlib import Path

from stepwell.cli.options import STORE, Store, note
from stepwell.maintenance import backup as backups


def backup(file: Path, /, *, store: Store = STORE) -> None:
    """Copy every account's data and the server key to a new file, also while serving.

    Args:
        file: The file to make, such as stepwell-2027-01-31.zip.
    """
    settings = store.settings()
    backups.back_up(settings, file)
    note(f"Backed up {settings.data} to {file}. It holds the server key, so keep it private.")


def restore(file: Path, /, *, store: Store = STORE) -> None:
    """Restore a backup into a data folder that has no data yet.

    Args:
        file: A file that `stepwell backup` made.
    """
    settings = store.settings()
    backups.restore(settings, file)
    note(f"Restored {file} to {settings.data}. Its runs go on once you serve it, so stop the old server.")
