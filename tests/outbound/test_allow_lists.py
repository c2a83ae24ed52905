"""--allow-outbound and --allow-fetch each open an address to their own kind of request only."""

from tests.support.sites import new_site, reply
from tests.support.steps import outcome, save_tool, start, tool_step
from tests.support.world import new_world


def test_each_list_serves_only_its_own_requests(tmp_path):
    with (
        new_site() as api,
        new_site() as wiki,
        new_world("sqlite", tmp_path, allow_outbound=(api.place,), allow_fetch=(wiki.place,)) as world,
    ):
        world.app.start()
        private, page = api.on("/", reply({"total": 5})), wiki.on("/", reply("A page"))

        def call(url):
            save_tool(world, http={"url": url})
            return outcome(world.operator, start(world.operator, tool_step()))

        # The tool's connection is still open when web.fetch asks for the same address.
        assert call(private) == {"total": 5}
        urls = [private, wiki.on("/away", reply("", 302, location=private)), page]
        run_id = start(world.operator, tool_step("tool:web.fetch", {"urls": urls}))
        *refused, read = outcome(world.operator, run_id)["pages"]
        assert [f"--allow-fetch {api.place}" in each["error"] for each in refused] == [True, True]
        assert (read["text"], len(api.seen)) == ("A page", 1)
        assert f"--allow-outbound {wiki.place}" in call(page)["error"]
