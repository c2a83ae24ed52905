import pytest

from bench import reading
from tests.support.servers import serving
from tests.support.world import new_world
from tests.workflows.test_builtins import IDS


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    with (
        reading.site() as pages,
        new_world("sqlite", folder, allow_fetch=(pages.address,)) as world,
        serving(world) as server,
    ):
        world.app.start()
        yield server.mcp(world.person("ann")).call, pages


@pytest.mark.slow
@pytest.mark.parametrize("name", IDS)
def test_a_model_reads_little_more_than_the_material_of_a_built_in_workflow(places, name):
    material, read, _ = reading.measure(name, *places)
    assert material > 20_000 and read <= 1.3 * material + 10_000
