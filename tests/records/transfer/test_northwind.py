"""The Northwind example, through the real commands and the official MCP client."""

import json
from pathlib import Path

import pytest

from tests.records.transfer.support import counts, export, load, where
from tests.support.servers import cli

EXAMPLE = Path(__file__).parents[3] / "examples" / "northwind.yaml"


def total(assistant, entity, filter=None):
    return assistant.call("search_records", entity_id=entity, filter=filter or {})["total"]


def tiles(assistant):
    return {tile["id"]: tile for tile in assistant.call("get_dashboard", dashboard_id="orders")["tiles"]}


@pytest.mark.slow
def test_northwind(world, serve, shared_data):
    def imported(entity, file):
        done = cli(world, "import", entity, file, "--json")
        assert done.returncode == 0, done.stderr
        report = json.loads(done.stdout)
        assert report["left_out"] == []
        return counts(report)

    assert cli(world, "apply", EXAMPLE).returncode == 0
    files = {entity: shared_data / "northwind" / f"{entity}s.csv" for entity in ("customer", "order")}
    assert [imported(*each) for each in files.items()] == [(91, 0, 0), (830, 0, 0)]
    assert [imported(*each) for each in files.items()] == [(0, 0, 91), (0, 0, 830)]
    assert counts(load(world.operator, export(world.operator, "xlsx", "order"), "order")) == (0, 0, 830)

    server = serve(world)
    admin = server.mcp(world.person("admin", "admin"))
    assert (total(admin, "customer"), total(admin, "customer", where("country", "Germany"))) == (91, 11)
    unshipped = {"field_filters": [{"field": "shipped_date", "op": "is_empty"}]}
    narrowed = [None, where("ship_country", "Germany"), where("ship_city", "Münster"), unshipped]
    assert [total(admin, "order", each) for each in narrowed] == [830, 122, 6, 21]
    assert total(admin, "order", {"search": "munster"}) == 6
    shown = tiles(admin)
    assert (shown["count"]["value"], shown["freight"]["value"]) == (830, "64942.69")
    years = {row["label"]: row["value"] for row in shown["years"]["rows"]}
    assert years == {"1996": 152, "1997": 408, "1998": 270}

    person = world.person("desk", "germany_desk")
    desk = server.mcp(person)
    assert (total(desk, "order"), total(desk, "customer")) == (122, 11)
    shown = tiles(desk)
    assert shown["freight"] == {"id": "freight", "title": "Freight", "kind": "number", "available": False}
    assert (shown["count"]["value"], shown["countries"]["rows"]) == (
        122,
        [{"label": "Germany", "value": 122}],
    )
    found = desk.call("search_records", entity_id="order", filter=where("order_id", 10249))
    record = desk.call("get_record", record_id=found["records"][0]["record_id"])
    assert (record["version"], record["redacted_field_count"]) == (1, 1)
    seen = [
        found,
        record,
        desk.call("list_entities"),
        desk.call("describe_entity", entity_id="order"),
        desk.refused("search_records", entity_id="order", filter=where("freigt", 1)),
        server.rest(person).get("/entities/order/export").raise_for_status().text,
    ]
    assert "freight" not in str(seen).lower() and "11.61" not in str(seen)
    hidden, unknown = (
        desk.refused("search_records", entity_id="order", filter=where(name, 1))["message"]
        for name in ("freight", "fraught")
    )
    assert hidden == unknown.replace("fraught", "freight")
