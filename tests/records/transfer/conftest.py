import pytest

from tests.records.transfer.support import ITEM


@pytest.fixture
def admin(lite):
    """For reading files, which the database has no bearing on."""
    lite.operator.call("save_entity", entity=ITEM)
    return lite.operator


@pytest.fixture
def operator(world):
    world.operator.call("save_entity", entity=ITEM)
    return world.operator
