"""What is just within a limit works."""

import pytest

from stepwell.core import limits
from tests.fuzz.mutation import UNPACKABLE, nested
from tests.fuzz.scene import OWN
from tests.support.records import add, define, field, found, show, tile, where

NOTE = OWN["workflows"][0]
NAMES = [f"f{n}" for n in range(limits.FIELDS)]


def test_a_full_record_of_the_widest_entity(world, backend):
    define(world, "wide", *map(field, NAMES))
    # PostgreSQL keeps a value of up to 24 bytes in the row itself, and a row within one page.
    short, long = "Đ" + UNPACKABLE[:5], "Đ" + UNPACKABLE[:40]
    for fields in (dict.fromkeys(NAMES, long), dict.fromkeys(NAMES[:160], short)):
        record = world.operator.call("get_record", record_id=add(world.operator, "wide", **fields))
        assert fields.items() <= record["fields"].items()
    if backend == "postgres":
        refusal = world.operator.refused(
            "create_record", entity_id="wide", fields=dict.fromkeys(NAMES, short)
        )
        assert refusal.code == "TOO_LARGE" and "8 KB a row" in refusal.message


@pytest.mark.parametrize("text", [UNPACKABLE[:500], "ﷺ" * 666], ids=["unpackable", "growing"])
def test_the_longest_indexed_text(world, text):
    define(world, "thing", field("name", unique=True), field("kind", indexed=True), field("body"))
    add(world.operator, "thing", name=text, kind=text, body=UNPACKABLE * 3)
    assert found(world.operator, "thing", "name", where("kind", "starts_with", text)) == [text]
    assert show(world.operator, tile("thing", by="kind"))[0]["rows"]


def test_the_most_steps(lite):
    steps = [NOTE["steps"][0] | {"id": f"s{n}", "if": "false"} for n in range(limits.STEPS)]
    lite.operator.call("save_workflow", workflow=NOTE | {"steps": steps})
    assert lite.operator.call("start_workflow", workflow_id=NOTE["id"])["status"] == "completed"


def test_the_deepest_nesting(world, serve):
    assistant, deep = serve(world).mcp(world.person("ann"), all_tools=True), nested(limits.NESTING, key="a")
    assistant.call("save_workflow", workflow=NOTE)
    run = {"run_id": assistant.call("start_workflow", workflow_id=NOTE["id"], input=deep)["run_id"]}
    assert (
        assistant.call("submit_workflow_step", **run, step_id="write", output=deep)["result"]["write"] == deep
    )
    assert assistant.call("get_evidence", **run)


@pytest.mark.slow
def test_an_entity_cannot_run_out_of_columns(world):
    for letter, count in zip("abcd", (200, 200, 200, 190), strict=True):
        define(world, "wide", *(field(f"{letter}{n}") for n in range(count)))
    refusal = world.operator.refused(
        "save_entity", entity={"key": "wide", "name": "W", "fields": [field("e")]}
    )
    assert refusal.code == "TOO_LARGE" and "790 fields" in refusal.message
