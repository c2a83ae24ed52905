import pytest

from tests.events.support import PAID, Effects


@pytest.fixture
def effects(world):
    """Also saves the event `paid`."""
    world.operator.call("save_event", event=PAID)
    return Effects(world)
