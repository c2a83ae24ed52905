from io import BytesIO
from zipfile import ZipFile

import pytest

from tests.records.transfer.support import (
    counts,
    export,
    grant,
    load,
    places,
    records,
    refused,
    stored,
    where,
)

DEAL = {
    "key": "deal",
    "name": "Deal",
    "key_field": "id",
    "fields": [
        {"name": "id", "type": "integer", "required": True},
        {"name": "country", "type": "text"},
        {"name": "margin", "type": "integer", "sensitive": True},
        {"name": "parent", "type": "reference", "entity": "deal"},
    ],
}
GERMAN = {"entity": "deal", "actions": ["read", "create", "update"], "rows": where("country", "DE")}


@pytest.fixture
def desk(world):
    world.operator.call("save_entity", entity=DEAL)
    load(world.operator, "id,country,margin,parent\n1,DE,11,2\n2,FR,22,\n", "deal")
    return grant(world, "desk", GERMAN)


def deals(world, *names):
    return stored(world.operator, *names, entity="deal")


@pytest.mark.parametrize("dry_run", [True, False])
def test_row_rules_hold_for_created_and_updated_rows(world, desk, dry_run):
    refusal = refused(desk, "id,country\n1,FR\n3,DE\n4,FR\n5,\n", "deal", dry_run=dry_run)
    assert places(refusal) == [("line 2",), ("line 4",), ("line 5",)]
    assert deals(world, "country") == ["DE", "FR"]
    assert counts(load(desk, "id,country\n3,DE\n", "deal", dry_run=dry_run)) == (1, 0, 0)


def test_a_row_cannot_pass_from_one_grant_to_another(world, desk):
    both = grant(world, "both", GERMAN, {**GERMAN, "rows": where("country", "FR")})
    assert places(refused(both, "id,country\n1,FR\n", "deal")) == [("line 2",)]


def test_a_row_rule_may_search(world, desk):
    finder = grant(world, "finder", {**GERMAN, "rows": {"search": "de"}})
    assert places(refused(finder, "id,country\n3,DE west\n4,FR\n", "deal")) == [("line 3",)]
    assert counts(load(finder, "id,country\n1,DE east\n3,DE west\n", "deal")) == (1, 1, 0)


def test_each_action_needs_its_grant(world, desk):
    reader = grant(world, "reader", {"entity": "deal", "actions": ["read"]})
    editor = grant(world, "editor", {"entity": "deal", "actions": ["read", "update"]})
    adder = grant(world, "adder", {"entity": "deal", "actions": ["read", "create"]})
    content = "id,country\n1,AT\n2,FR\n3,IT\n"
    assert refused(reader, content, "deal").code == "FORBIDDEN"
    assert places(refused(editor, content, "deal")) == [("line 4",)]
    assert places(refused(adder, content, "deal")) == [("line 2",)]
    outsider = world.person("outsider")
    assert refused(outsider, content, "deal").message == refused(outsider, content, "nothing").message


def test_a_hidden_field_is_a_column_that_matches_nothing(world, desk):
    assert load(desk, "id,margin\n1,not a number\n", "deal")["left_out"] == ["margin"]
    assert deals(world, "margin") == [11, 22]
    assert "margin" not in refused(desk, "a,b\n1,2\n", "deal").message


def test_a_field_revealed_on_some_rows_cannot_be_guessed_or_cleared_on_the_rest(world, desk):
    partly = grant(
        world, "partly", {**GERMAN, "reveal": ["margin"]}, {"entity": "deal", "actions": ["read", "update"]}
    )
    right, wrong = (refused(partly, f"id,margin\n2,{guess}\n", "deal").message for guess in (22, 23))
    assert right == wrong
    assert b"22" not in export(partly, "csv", "deal")
    assert counts(load(partly, "id,country,margin\n1,DE,12\n2,BE,\n", "deal")) == (0, 2, 0)
    assert deals(world, "margin") == [12, 22]


def test_a_clash_with_a_hidden_record_names_only_the_field(world, desk):
    same, other = (refused(desk, f"id,country\n2,{country}\n", "deal") for country in ("DE", "FR"))
    assert places(same) == [("line 2", "id")]
    assert same.message == other.message and "FR" not in same.message


def test_references_resolve_among_readable_records(desk):
    hidden, absent = (refused(desk, f"id,country,parent\n3,DE,{key}\n", "deal").message for key in (2, 9))
    assert hidden.replace("9", "2") == absent.replace("9", "2")


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_an_export_holds_what_the_caller_reads_and_imports_unchanged(world, desk, kind):
    exported = export(desk, kind, "deal")
    report = load(desk, exported, "deal", dry_run=True)
    assert counts(report) == (0, 0, 1)
    assert ([each["field"] for each in report["columns"]], report["left_out"]) == (
        ["id", "country", "parent"],
        [],
    )
    parent = records(desk, "deal")[0]["fields"]["parent"]
    cells = exported if kind == "csv" else ZipFile(BytesIO(exported)).read("xl/worksheets/sheet1.xml")
    assert parent["label"] is None and parent["record_id"].encode() in cells


def test_rights_lost_while_the_file_is_read_are_lost(world, desk):
    def revoke(stage, share):
        if stage == "Saving":
            world.operator.call(
                "save_role", role={"key": "desk", "grants": [{**GERMAN, "actions": ["read"]}]}
            )

    assert refused(desk, "id,country\n3,DE\n", "deal", progress=revoke).code == "FORBIDDEN"
