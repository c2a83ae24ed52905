import pytest

from tests.events.support import PAID
from tests.support.effects import HeldEffects


@pytest.fixture
def effects(world):
    """Also saves the event `paid`."""
    world.operator.call("save_event", event=PAID)
    return HeldEffects(world)
