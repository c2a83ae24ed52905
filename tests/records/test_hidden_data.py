"""Two databases that differ only in what a caller cannot read give that caller the same answers."""

import base64
import csv
import io
import json
import re
from random import Random

import pytest

from stepwell.core.errors import Refusal
from tests.records.transfer.support import export
from tests.support.record_samples import FIELDS, TEXTS, VALUES, some_filter, some_sort, some_tile, some_values
from tests.support.records import add, change, define, field, grant, holder, show, where
from tests.support.world import new_world

# The caller reads the deals that are not lost, and `margin` and `memo` only on those that are won.
GRANTS = [
    grant("deal", "read create", where("stage", "ne", "Lost")),
    grant("deal", "read", where("stage", "eq", "won"), ["margin", "memo"]),
    grant("firm", "read", where("listed", "eq", True)),
]
ASKED = VALUES | {"pin": TEXTS, "parent": ["F0", "F1", "F2", "F3", "H0", "H1"]}
ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def fill(world, shared, secret):
    """`shared` draws what the caller can read, and `secret` the rest. Gives the ids to ask about."""
    admin = world.operator
    firm = [field("code"), field("name"), field("listed", "boolean"), field("alias", sensitive=True)]
    define(world, "firm", *firm, key_field="code", label_field="alias")
    deal = [field("pin", sensitive=True), *FIELDS, field("parent", "reference", entity="firm")]
    define(world, "deal", *deal, label_field="memo")
    if secret.random() < 0.5:
        define(world, "deals", field("name"))
    codes = [f"F{index}" for index in range(2)] + secret.sample(["F2", "F3", "H0", "H1", "H2"], 2)
    firms = [
        add(
            admin,
            "firm",
            code=code,
            listed=index < 2,
            name=(shared if index < 2 else secret).choice(TEXTS),
            alias=secret.choice(TEXTS),
        )
        for index, code in enumerate(codes)
    ]

    def values(random, stage):
        hidden = {"pin": TEXTS} | (
            {} if stage == "won" else {name: VALUES[name] for name in ("margin", "memo")}
        )
        drawn = some_values(random) | {"stage": stage, "parent": random.choice([None, *firms])}
        return drawn | some_values(secret, hidden)

    readable, lost = [], [add(admin, "deal", **values(secret, "Lost"))]
    for _ in range(16):
        lost += [add(admin, "deal", **values(secret, "Lost")) for _ in range(secret.randint(0, 2))]
        stage = shared.choice(["new", "won", None])
        readable.append(add(admin, "deal", **values(shared, stage)))
        change(admin, readable[-1], **values(shared, stage) | {"units": 99})
    # To the caller, a record that is hidden here is one that was deleted there.
    if secret.random() < 0.5:
        admin.call("delete_record", record_id=lost[0])
    return [*readable[:6], lost[0], *firms]


def questions(random, ids):
    yield "list_entities", {}
    yield "list_dashboards", {}
    for key in ("deal", "firm", "deals", "dealz"):
        for operation in ("describe_entity", "get_entity_create_form", "get_entity", "search_records"):
            yield operation, {"entity_id": key}
    for record_id in ids:
        yield "get_record", {"record_id": record_id}
        yield "get_record_history", {"record_id": record_id}
        yield "search_records", {"entity_id": "deal", "filter": where("parent", "eq", record_id)}
    for text in TEXTS:
        yield "search_records", {"entity_id": "firm", "filter": {"search": text}}
    for _ in range(50):
        query = {"filter": some_filter(random, ASKED), "sort": some_sort(random, ASKED)}
        yield (
            "search_records",
            {"entity_id": "deal", **query, "limit": 5, "fields": random.sample(list(ASKED), 2)},
        )
    for name in ("pin", "memo", "parent"):
        yield "get_dashboard", {"dashboard_id": "board", "filter_values": {name: random.choice(ASKED[name])}}


def comparable(answer, names):
    """Ids and the times of writes differ between any two databases, so ids are numbered and times dropped."""
    if isinstance(answer, dict):
        if cursor := answer.get("next_cursor"):
            answer = answer | {"next_cursor": json.loads(base64.urlsafe_b64decode(cursor))}
        times = ("at", "created_at", "updated_at")
        return {key: comparable(value, names) for key, value in answer.items() if key not in times}
    if isinstance(answer, list):
        return [comparable(each, names) for each in answer]
    if isinstance(answer, str) and ID.fullmatch(answer):
        return names.setdefault(answer, f"id {len(names)}")
    if isinstance(answer, str) and re.fullmatch(r"Deal [0-9a-f]{8}", answer):
        return "a label made from the id"
    return answer


def transcript(backend, folder, seed, secret_seed, grants):
    with new_world(backend, folder) as world:
        random = Random(seed)
        ids = fill(world, random, Random(secret_seed))
        ann = holder(world, "ann", *grants)
        filters = [{"name": name, "entity": "deal", "field": name} for name in ("pin", "memo", "parent")]
        answers = [show(ann.via("rest"), *(some_tile(random, ASKED) for _ in range(20)), filters=filters)]
        for index, (operation, arguments) in enumerate(questions(random, ids)):
            try:
                answers.append(ann.via(["mcp", "rest"][index % 2]).call(operation, **arguments))
            except Refusal as refusal:
                assert refusal.code != "INTERNAL"
                answers.append(refusal.as_json(""))
        for key in ("deal", "firm"):
            exported = io.StringIO(export(ann, "csv", key).decode(), newline="")
            answers.append({"exported": list(csv.reader(exported))})
        return comparable(answers, {})


def test_no_read_depends_on_hidden_data(backend, tmp_path):
    seed = {"sqlite": 6, "postgres": 8}[backend]
    first, second = (
        transcript(backend, tmp_path / str(each), seed, each, GRANTS) for each in (2 * seed, 2 * seed + 1)
    )
    for one, other in zip(first, second, strict=True):
        assert one == other
    assert sum(bool(each.get("records")) for each in first[1:]) > 10


@pytest.mark.slow
def test_the_comparison_notices_one_grant_too_many(tmp_path):
    grants = [*GRANTS, grant("deal", "read", where("stage", "eq", "new"), ["margin"])]
    first, second = (transcript("sqlite", tmp_path / str(each), 6, each, grants) for each in (12, 13))
    assert first != second
