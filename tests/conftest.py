import gc
from pathlib import Path

import pytest
from argon2 import PasswordHasher
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from stepwell.identity import passwords

# As in the `stepwell` command. At the default, the collector searches the modules again and again.
gc.set_threshold(20_000)
# A real hash costs more than most tests do. The commands that tests start still make real ones.
passwords._HASHER = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)

pytest_plugins = [f"tests.support.{name}" for name in ("tiers", "world", "servers", "browser")]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# It would mix in constants of whichever modules are loaded, so that cases would depend on the tests before.
providers._get_local_constants = lambda: providers._local_constants


def pytest_collection_finish():
    """What is loaded by now stays to the end, so the collector need not search it."""
    gc.freeze()


def pytest_sessionfinish():
    """pytest collects several times as it ends, which takes seconds unless little is left to search."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """Public test data, which is kept beside the project and not in it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test data is not beside the project")
    return folder
