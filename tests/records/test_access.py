from dataclasses import replace

import pytest

from stepwell.core.errors import Refusal
from stepwell.records.access.rights import Rights
from stepwell.records.entities.documents import Filter
from stepwell.records.query import searching, subjects
from stepwell.records.query.reading import read_one
from stepwell.records.write import writing
from tests.support.records import add, change, define, field, found, grant, holder, where

MINE = where("owner", "eq", "$me")


@pytest.fixture
def firm(world):
    define(world, "client", field("code"), field("name"), key_field="code", label_field="name")
    define(
        world,
        "deal",
        field("name"),
        field("country"),
        field("owner", "person"),
        field("client", "reference", entity="client"),
        field("margin", "decimal", scale=2, sensitive=True),
        field("memo", sensitive=True),
    )
    return world


def test_what_is_out_of_reach_is_answered_like_what_does_not_exist(firm):
    ann = holder(firm, "ann", grant("deal", "read update delete", MINE))
    other = firm.add_account("other")
    other.call("save_entity", entity={"key": "deal", "name": "Deal", "fields": []})
    deleted = add(firm.operator, "deal")
    firm.operator.call("delete_record", record_id=deleted)
    ids = ["nonsense", deleted, add(firm.operator, "deal"), add(firm.operator, "client"), add(other, "deal")]
    calls = [("get_record", {}), ("get_record_history", {}), ("delete_record", {})]
    for operation, more in [*calls, ("update_record", {"version": 9, "fields": {"nothing": 1}})]:
        answers = {
            (each.code, each.message) for each in (ann.refused(operation, record_id=id, **more) for id in ids)
        }
        assert [code for code, _ in answers] == ["NOT_FOUND"]
    assert [each["key"] for each in ann.call("list_entities")["entities"]] == ["deal"]
    hidden, missing = (ann.refused("describe_entity", entity_id=key).message for key in ("client", "clients"))
    assert hidden == missing
    assert "client" not in hidden


def test_a_hidden_field_does_not_exist(firm):
    define(firm, "note", field("title"), field("zebra", sensitive=True), label_field="zebra")
    note = add(firm.operator, "note", title="Plain", zebra="stripes")
    change(firm.operator, note, zebra="spots")
    ann = holder(firm, "ann", grant("note", "read create update"))

    def answers():
        arguments = [
            {"filter": where("zebra", "eq", "x")},
            {"sort": [{"field": "zebra"}]},
            {"fields": ["zebr"]},
        ]
        refusals = [ann.refused("search_records", entity_id="note", **each) for each in arguments]
        refusals.append(ann.refused("create_record", entity_id="note", fields={"zebra": 1}))
        version = ann.call("get_record", record_id=note)["version"]
        refusals.append(ann.refused("update_record", record_id=note, version=version, fields={"zebra": "x"}))
        described = [
            ann.call(each, entity_id="note") for each in ("describe_entity", "get_entity_create_form")
        ]
        return [each.message for each in refusals], described

    record = ann.call("get_record", record_id=note)
    assert (record["fields"], record["label"], record["redacted_field_count"]) == (
        {"title": "Plain"},
        "Plain",
        1,
    )
    past = ann.call("get_record_history", record_id=note)["history"]
    assert [entry["changes"] for entry in past] == [
        [],
        [{"field": "title", "before": None, "after": "Plain"}],
    ]
    for search in ("spots", "_2_spots", "2 spots", "2"):
        assert found(ann, "note", "title", {"search": search}) == []
    assert found(firm.operator, "note", "title", {"search": "spot plain"}) == ["Plain"]
    while_hidden = answers()
    change(firm.operator, note, zebra=None)
    define(firm, "note", field("title"))
    assert answers() == while_hidden


def test_a_field_revealed_on_some_rows_is_absent_on_the_rest(firm):
    ann = holder(
        firm, "ann", grant("deal", "read update"), grant("deal", "read update", MINE, ["margin", "memo"])
    )
    mine = add(firm.operator, "deal", name="mine", owner=ann.email, margin=5, memo="urgent")
    theirs = add(firm.operator, "deal", name="theirs", margin=1, memo="urgent")
    record = ann.call("get_record", record_id=theirs)
    assert ("margin" in record["fields"], record["redacted_field_count"]) == (False, 2)
    assert found(ann, "deal", "name", where("margin", "gt", 0)) == ["mine"]
    assert found(ann, "deal", "name", where("margin", "is_empty")) == ["theirs"]
    assert found(ann, "deal", "name", {"search": "urgent"}) == ["mine"]
    assert found(ann, "deal", "name", sort=[{"field": "margin"}]) == ["mine", "theirs"]
    assert change(ann, mine, margin=6)["fields"]["margin"] == "6.00"
    for fields in ({"margin": 1}, {"margin": 2}, {"margin": 2, "owner": ann.email}):
        assert ann.refused("update_record", record_id=theirs, version=1, fields=fields).code == "FORBIDDEN"


def test_a_grant_that_only_reads_does_not_let_its_revealed_field_be_written(firm):
    ann = holder(firm, "ann", grant("deal", "read", reveal=["margin"]), grant("deal", "create update"))
    deal = add(ann, "deal", name="a")
    assert ann.refused("update_record", record_id=deal, version=1, fields={"margin": 1}).code == "FORBIDDEN"
    assert ann.refused("create_record", entity_id="deal", fields={"margin": 1}).code == "FORBIDDEN"
    assert "margin" not in [
        each["name"] for each in ann.call("get_entity_create_form", entity_id="deal")["fields"]
    ]


def test_a_written_record_must_still_match_the_grant_that_allowed_it(firm):
    desks = [grant("deal", "create update delete", where("country", "eq", each)) for each in ("DE", "FR")]
    ann = holder(firm, "ann", grant("deal"), *desks)
    german, other = add(ann, "deal", country="DE"), add(firm.operator, "deal", country="VN")
    for fields in ({"country": "VN"}, {}):
        assert ann.refused("create_record", entity_id="deal", fields=fields).code == "FORBIDDEN"
    for record_id, country in [(german, "FR"), (german, None), (other, "DE")]:
        refusal = ann.refused("update_record", record_id=record_id, version=1, fields={"country": country})
        assert refusal.code == "FORBIDDEN"
    assert ann.refused("delete_record", record_id=other).code == "FORBIDDEN"
    assert found(ann, "deal", "country") == ["DE", "VN"]
    actions = [ann.via("web").call("get_record", record_id=id)["allowed_actions"] for id in (german, other)]
    assert actions == [["update", "delete"], []]


def test_a_reference_reaches_only_readable_records(firm):
    ann = holder(
        firm, "ann", grant("deal", "read create update"), grant("client", rows=where("code", "eq", "A"))
    )
    secret = add(firm.operator, "client", code="S", name="Secret")
    deal = add(firm.operator, "deal", client=secret)
    fields = ann.call("get_record", record_id=deal)["fields"]
    assert fields["client"] == {"record_id": secret, "label": None}
    assert change(ann, deal, **fields)["version"] == 1
    values = (secret, "S", "missing")
    assert (
        len(
            {
                ann.refused("create_record", entity_id="deal", fields={"client": each}).message
                for each in values
            }
        )
        == 1
    )
    assert [found(ann, "deal", "name", where("client", "eq", each)) for each in values] == [[]] * 3


def test_a_rule_may_name_what_its_holder_cannot_read(firm):
    add(firm.operator, "client", code="S")
    for name, client, margin in [("a", "S", 1), ("b", "S", 9), ("c", None, 1)]:
        add(firm.operator, "deal", name=name, client=client, margin=margin)
    conditions = where("client", "eq", "S")["field_filters"] + where("margin", "lt", 5)["field_filters"]
    ann = holder(firm, "ann", grant("deal", rows={"field_filters": conditions}))
    assert found(ann, "deal", "name") == ["a"]


def test_me_is_also_a_service_and_is_nobody_in_an_empty_field(firm):
    holder(
        firm, "ann", grant("deal", "read create", where("created_by", "eq", "$me")), grant("deal", rows=MINE)
    )
    bot = firm.service("Bot", "ann")
    add(bot, "deal", name="by bot")
    add(firm.operator, "deal", name="unowned")
    assert found(bot, "deal", "name") == ["by bot"]


def test_shared_rights_are_those_that_both_hold_less_what_is_not_disclosed(firm):
    ann = holder(firm, "ann", grant("deal", "read create update", MINE, ["margin", "memo"]), grant("client"))
    bob = holder(firm, "bob", grant("deal", "read update", where("country", "eq", "DE"), ["margin"]))
    rows = [("DE", ann.email), ("FR", ann.email), ("DE", bob.email)]
    ids = [add(firm.operator, "deal", country=c, owner=o, margin="1.50", memo="m") for c, o in rows]
    callers, admin = (ann.caller, bob.caller), firm.operator.caller

    def work(ctx):
        rights = Rights.of(ctx, *callers, discloses=["deal.margin", "deal.memo"])
        values = subjects.subject_values(rights, "deal", ids, ["margin", "memo"])
        assert values == [{"record_id": ids[0], "version": 1, "margin": 1.5}]
        assert (
            subjects.matching_ids(rights, "deal", None)
            == subjects.readable_ids(rights, "deal", ids)
            == ids[:1]
        )
        assert rights.find("client") is None
        for refused in (
            lambda: writing.create(rights, "deal", {"country": "DE", "owner": "$me"}),
            lambda: writing.update(rights, ids[0], {"country": "FR"}),
        ):
            with pytest.raises(Refusal, match=r"may create|do not cover"):
                refused()
        assert writing.update(rights, ids[0], {"name": "kept"}) == 2
        undisclosed = Rights.of(ctx, admin, discloses=[])
        assert "margin" not in read_one(undisclosed, ids[0])[1].fields
        assert searching.count(undisclosed.view("deal"), Filter(search="m")) == (0, False)
        whole = Rights.of(ctx, admin).view("deal")
        assert subjects.sensitive_names(whole) == {"margin", "memo"}
        assert subjects.record_schema(whole)["properties"]["margin"] == {"type": "number"}

    firm.services.write(work, callers[0])
    assert found(firm.operator, "deal", "country", where("name", "eq", "kept")) == ["DE"]


def test_writes_announce_the_fields_that_changed(lite):
    define(lite, "deal", field("name"), field("country"))
    events = []
    listeners = {writing.RecordWritten: [lambda ctx, event: events.append(event)]}
    services = replace(lite.services, listeners=listeners)

    def work(ctx):
        record_id = writing.create(Rights.of(ctx), "deal", {"name": "a"})
        for _ in range(2):
            writing.update(Rights.of(ctx), record_id, {"name": "a", "country": "DE"})
        return record_id

    record_id = services.write(work, lite.operator.caller)
    assert events == [
        writing.RecordWritten("deal", record_id, frozenset(["name"]), is_new=True),
        writing.RecordWritten("deal", record_id, frozenset(["country"]), is_new=False),
    ]


def test_a_role_applies_at_the_next_call_and_saving_it_again_changes_nothing(firm):
    ann, admin = holder(firm, "ann", grant("deal", rows=MINE)), firm.operator
    add(admin, "deal", name="a")
    assert found(ann, "deal", "name") == []
    role = {"key": "ann", "name": "Sales", "permissions": ["job.take"], "grants": [grant("deal")]}
    assert [admin.call("save_role", role=role)["changed"] for _ in range(2)] == [True, False]
    assert found(ann, "deal", "name") == ["a"]
    assert ann.call("get_me")["permissions"] == ["job.take"]
    assert role in admin.call("list_roles")["roles"]
    assert admin.refused("save_role", role={"key": "admin"}).code == "FORBIDDEN"
    assert ann.refused("save_role", role=role).code == "FORBIDDEN"


def test_a_faulty_grant_is_refused_by_its_path(lite):
    define(lite, "deal", field("owner", "person"))
    grants = [grant("dael"), grant("deal", rows=where("ownr", "eq", "$me"), reveal=["nothing"])]
    refusal = lite.operator.refused("save_role", role={"key": "sales", "grants": grants})
    assert [each.path for each in refusal.problems] == [
        ("role", "grants", 0, "entity"),
        ("role", "grants", 1, "rows", "field_filters", 0, "field"),
        ("role", "grants", 1, "reveal", 0),
    ]
