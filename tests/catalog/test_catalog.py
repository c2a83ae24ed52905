import pytest
import sqlalchemy as sa

from stepwell.catalog.builtin import BUILT_IN
from stepwell.catalog.lookup import find_agent, find_tool, may_call, visible_tools
from stepwell.catalog.tables import entries
from stepwell.schemas.validation import schema_faults

TOOL = {
    "id": "tool:quote",
    "job": "Quote a price",
    "input_schema": {"type": "object"},
    "http": {"url": "https://tools.example/quote"},
}
AGENT = {"id": "writer", "description": "Writes", "model": {"base_url": "https://m.example/v1", "name": "m"}}


def seen(actor, name, find=find_tool):
    caller = actor.caller
    return actor.world.services.read(lambda ctx: find(ctx, caller.account_id, name))


def rows(world):
    return world.services.read(lambda ctx: ctx.db.execute(sa.select(entries)).all())


def test_a_secret_is_stored_encrypted_and_saving_again_changes_nothing(world):
    saved = world.operator.call("save_tool", tool=TOOL | {"secret": "hunter2\n"}, idempotency_key="k")
    assert saved == {"tool_id": "tool:quote", "tool": TOOL, "has_secret": True}
    assert world.operator.call("list_tools")["tools"] == [saved]
    before = rows(world)
    assert "hunter2" not in str(before)
    assert world.services.vault.decrypt(before[0].secret) == "hunter2"
    world.operator.call("save_tool", tool=TOOL | {"secret": "hunter2"})
    world.operator.call("save_tool", tool=TOOL)
    assert rows(world) == before


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"http": {"url": "https://TOOLS.example:443/v2"}}, True),
        ({"http": {"url": "https://other.example/quote"}}, False),
        ({"http": {"url": "http://tools.example/quote"}}, False),
        ({"http": {"url": "https://tools.example:8443/quote"}}, False),
        ({"secret": None}, False),
    ],
)
def test_a_secret_stays_with_its_origin(lite, change, kept):
    lite.operator.call("save_tool", tool=TOOL | {"secret": "s"})
    assert lite.operator.call("save_tool", tool=TOOL | change)["has_secret"] is kept


def test_faults_are_refused_with_their_path(lite):
    url = TOOL["http"]
    for change, path in [
        ({"id": "quote"}, ("id",)),
        ({"id": "tool:a@b"}, ("id",)),
        ({"id": "tool:records.drop"}, ("id",)),
        ({"http": None}, ()),
        ({"workers": {"roles": ["member"]}}, ()),
        ({"http": {"url": "ftp://tools.example"}}, ("http", "url")),
        ({"http": {"url": "https://tools.example:99999"}}, ("http", "url")),
        ({"http": {"url": "https://me:pw@tools.example"}}, ("http", "url")),
        ({"http": url | {"headers": {"Host": "x"}}}, ("http", "headers")),
        ({"http": url | {"headers": {"X": "a\r\nb: c"}}}, ("http", "headers", "X")),
        ({"secret": "é"}, ("secret",)),
        ({"timeout": "30"}, ("timeout",)),
        ({"authors": ["membr"]}, ("authors", 0)),
        ({"input_schema": {"type": "objekt"}}, ("input_schema", "type")),
        ({"retry": 1}, ("retry",)),
    ]:
        refusal = lite.operator.refused("save_tool", tool=TOOL | change)
        assert [problem.path for problem in refusal.problems] == [("tool", *path)], change
    assert rows(lite) == []


def test_only_administrators_manage_the_catalog(lite):
    ann = lite.person("ann")
    assert ann.refused("save_agent", agent=AGENT).code == "FORBIDDEN"
    assert ann.refused("list_tools").code == "FORBIDDEN"


def test_authors_decide_who_may_call(world):
    ann = world.person("ann")
    world.operator.call("save_tool", tool=TOOL)
    world.operator.call("save_agent", agent=AGENT | {"authors": ["member"]})
    assert not may_call(ann.caller, seen(ann, "tool:quote"))
    assert may_call(world.operator.caller, seen(ann, "tool:quote"))
    assert may_call(ann.caller, seen(ann, "writer", find_agent))
    assert may_call(ann.caller, seen(ann, "tool:web.fetch"))


def test_only_a_public_tool_crosses_accounts(world):
    other = world.add_account("other")
    world.operator.call("save_tool", tool=TOOL)
    world.operator.call("save_agent", agent=AGENT)
    assert seen(other, "tool:quote@default") is None
    assert seen(other, "writer", find_agent) is None
    assert seen(world.operator, "tool:quote@default").source == "own"
    world.operator.call("save_tool", tool=TOOL | {"public": True})
    assert seen(other, "tool:quote") is None
    assert may_call(other.caller, seen(other, "tool:quote@default"))
    account = other.caller.account_id
    visible = world.services.read(lambda ctx: visible_tools(ctx, account))
    assert [tool.id for tool in visible] == [*BUILT_IN, "tool:quote@default"]
    assert other.refused("delete_tool", tool_id="tool:quote@default").code == "NOT_FOUND"


def test_deleting(world):
    world.operator.call("save_agent", agent=AGENT)
    assert 'Did you mean "writer"' in world.operator.refused("delete_agent", agent_id="writr").message
    world.operator.call("delete_agent", agent_id="writer")
    assert world.operator.call("list_agents")["agents"] == []


def test_the_built_in_schemas_are_sound():
    for tool in BUILT_IN.values():
        assert schema_faults(tool.input_schema) == schema_faults(tool.output_schema) == []
