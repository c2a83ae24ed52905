"""Filters, sorts and aggregates give what plain Python gives, under random grants."""

import operator
from collections import defaultdict
from datetime import date, datetime
from decimal import Decimal
from random import Random
from zoneinfo import ZoneInfo

import pytest

from stepwell.core.text import fold, words
from tests.support.record_samples import FIELDS, TEXTUAL, some_filter, some_sort, some_tile, some_values
from tests.support.records import add, define, grant, holder, show

ZONE = "Europe/Berlin"
ORDERS = {"eq": operator.eq, "lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}


def typed(name, value):
    reader = {"margin": Decimal, "seen": datetime.fromisoformat}.get(name)
    return reader(value) if reader and value is not None else value


def holds(row, field, op, value=None):
    actual = row.get(field)
    if actual is None:
        return op in ("ne", "is_empty")
    if op in ORDERS:
        return ORDERS[op](typed(field, actual), typed(field, value))
    return {
        "ne": lambda: actual != value,
        "in": lambda: actual in value,
        "contains": lambda: fold(value) in fold(actual),
        "starts_with": lambda: fold(actual).startswith(fold(value)),
        "is_empty": lambda: False,
        "is_not_empty": lambda: True,
    }[op]()


def matches(row, filter):
    present = [word for name in TEXTUAL for word in words(row.get(name) or "")]
    return (
        all(holds(row, **condition) for condition in filter.get("field_filters", ()))
        and all(any(each.startswith(word) for each in present) for word in words(filter.get("search", "")))
        and ("any_of" not in filter or any(matches(row, each) for each in filter["any_of"]))
    )


def visible(rows, grants):
    """The rows that some grant covers, each with only the sensitive fields that those grants reveal."""
    shown = []
    for row in rows:
        if covering := [each for each in grants if matches(row, each.get("rows", {}))]:
            hidden = {"margin", "memo"} - {name for each in covering for name in each["reveal"]}
            shown.append({name: value for name, value in row.items() if name not in hidden})
    return shown


def ordered(items, value, descending):
    filled = sorted((each for each in items if value(each) is not None), key=value, reverse=descending)
    return filled + [each for each in items if value(each) is None]


def sort_value(name, value):
    value = typed(name, value)
    return fold(value) if isinstance(value, str) else value


def in_order(rows, sort):
    rows = rows if sort and sort[0]["direction"] == "asc" else rows[::-1]
    for key in reversed(sort):
        name = key["field"]
        rows = ordered(
            rows, lambda row, name=name: sort_value(name, row.get(name)), key["direction"] == "desc"
        )
    return rows


def measured(rows, op, field=None):
    values = [typed(field, row[field]) for row in rows if row.get(field) is not None] if field else rows
    if op in ("count", "sum"):
        return len(values) if op == "count" else sum(values)
    return {"min": min, "max": max, "avg": lambda each: sum(each) / len(each)}[op](values) if values else None


def label(row, field, bucket=None):
    value = row.get(field)
    if value is None or bucket is None:
        return value
    day = date.fromisoformat(value) if field == "due" else typed(field, value).astimezone(ZoneInfo(ZONE))
    return day.strftime({"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}[bucket])


def grouped(rows, tile):
    groups, group_by = defaultdict(list), tile["group_by"]
    for row in rows:
        groups[label(row, **group_by)].append(row)
    if "bucket" in group_by:
        dated = sorted(each for each in groups if each is not None)[-tile["limit"] :]
        labels = dated + [each for each in groups if each is None]
    else:
        labels = ordered(groups, lambda each: typed(group_by["field"], each), False)
        labels = ordered(labels, lambda each: measured(groups[each], **tile["measure"]), True)
    return [(each, groups[each]) for each in labels[: tile["limit"]]], len(groups) <= tile["limit"]


def assert_value(actual, rows, measure):
    expected = measured(rows, **measure)
    if measure["op"] != "count":
        actual = typed(measure["field"], actual)
    assert actual == (expected.quantize(Decimal("0.01")) if isinstance(expected, Decimal) else expected)


def all_pages(actor, **query):
    ids, cursor = [], None
    while True:
        page = actor.call("search_records", entity_id="deal", limit=9, cursor=cursor, **query)
        ids += [row["record_id"] for row in page["records"]]
        if (cursor := page["next_cursor"]) is None:
            assert page["total"] == len(ids)
            return ids


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_searches_and_tiles_match_the_model(world, seed):
    random = Random(seed)
    define(world, "deal", *FIELDS)
    rows = [some_values(random) for _ in range(40)]
    rows = [row | {"id": add(world.operator, "deal", **row)} for row in rows]
    sizes = set()
    for turn in range(4):
        reveals = [["margin", "memo"], [], ["memo"]][: turn + 1]
        grants = [grant("deal", rows=some_filter(random) if turn else None, reveal=each) for each in reveals]
        viewer, readable = holder(world, f"viewer{turn}", *grants).via("rest"), visible(rows, grants)
        for _ in range(15):
            filter, sort = some_filter(random), some_sort(random)
            expected = [
                row["id"] for row in in_order([each for each in readable if matches(each, filter)], sort)
            ]
            assert all_pages(viewer, filter=filter, sort=sort) == expected, (grants, filter, sort)
            sizes.add(len(expected))
        tiles = [some_tile(random) for _ in range(15)]
        for tile, result in zip(tiles, show(viewer, *tiles, timezone=ZONE), strict=True):
            matching = [row for row in readable if matches(row, tile["filter"])]
            if "group_by" not in tile:
                assert_value(result["value"], matching, tile["measure"])
                continue
            groups, complete = grouped(matching, tile)
            assert [row["label"] for row in result["rows"]] == [each for each, _ in groups], tile
            assert result["complete"] == complete
            for row, (_, members) in zip(result["rows"], groups, strict=True):
                assert_value(row["value"], members, tile["measure"])
            for row, (_, members) in zip(result["rows"][:1], groups, strict=False):
                assert all_pages(viewer, filter=row["filter"])[::-1] == [each["id"] for each in members]
    assert len(sizes) > 10, "the questions hardly tell the records apart"
