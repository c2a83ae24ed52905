"""Records at scale, under a row rule, on SQLite: `python -m bench.records`."""

import argparse
import csv
import resource
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from itertools import cycle
from pathlib import Path
from random import Random
from statistics import median

from bench.support import COMMAND, Server, ratio, scratch_folder, seconds, verdict
from stepwell.app import App
from stepwell.core.settings import Settings
from stepwell.db.database import FILE_NAME
from stepwell.identity.callers import load_caller
from stepwell.records.access.rights import Rights

TEAMS = [f"team{number}" for number in range(4)]
CITIES = ["Münster", "Lyon", "São Paulo", "Leeds", "Đà Nẵng", "Austin", "Graz", "Cork"]
FIELDS = [
    {"name": "number", "type": "integer", "required": True},
    {"name": "team", "type": "text"},
    {"name": "customer", "type": "integer", "indexed": True},
    {"name": "name", "type": "text"},
    {"name": "city", "type": "text"},
    {"name": "state", "type": "choice", "options": ["open", "sent", "paid"], "indexed": True},
    {"name": "amount", "type": "decimal", "scale": 2},
    {"name": "placed", "type": "date", "indexed": True},
]
SUM = {"op": "sum", "field": "amount"}
TILES = {
    "a count": ({"kind": "number", "measure": {"op": "count"}}, "SELECT count(*) {rows}"),
    "a sum": ({"kind": "number", "measure": SUM}, "SELECT sum({amount}) {rows}"),
    "sums by state": (
        {"kind": "bar", "measure": SUM, "group_by": {"field": "state"}},
        "SELECT sum({amount}) {rows} GROUP BY {state} ORDER BY 1 DESC",
    ),
    "counts by month": (
        {"kind": "line", "measure": {"op": "count"}, "group_by": {"field": "placed", "bucket": "month"}},
        "SELECT sum(orders) FROM (SELECT {placed} AS day, count(*) AS orders {rows} GROUP BY 1) "
        "GROUP BY substr(day, 1, 7)",
    ),
}


def where(field: str, op: str, value) -> dict:
    return {"field_filters": [{"field": field, "op": op, "value": value}]}


def write_orders(path: Path, count: int) -> None:
    """A customer has 40 orders and a name 4, one to each team, whatever the count."""
    random = Random(1)
    days = [str(date(2022, 1, 1) + timedelta(day)) for day in range(1826)]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(field["name"] for field in FIELDS)
        writer.writerows(
            (
                number,
                TEAMS[number % 4],
                random.randrange(count // 40),
                f"Parts for job{number // 4:07}",
                random.choice(CITIES),
                random.choice(FIELDS[5]["options"]),
                f"{random.randrange(500_000) / 100:.2f}",
                random.choice(days),
            )
            for number in range(count)
        )


def define(data: Path) -> str:
    """Gives the key of an importer whose grant has a row rule."""
    with closing(App(Settings(data))) as app:
        call = partial(app.invoker.invoke, app.operator())
        entity = {"key": "order", "name": "Order", "key_field": "number", "fields": FIELDS}
        call("save_entity", {"entity": entity})
        for role, actions, rows in (
            ("desk", ["read"], where("team", "eq", TEAMS[0])),
            ("loader", ["read", "create", "update"], where("team", "in", TEAMS)),
        ):
            grant = {"entity": "order", "actions": actions, "rows": rows}
            call("save_role", {"role": {"key": role, "grants": [grant]}})
        for at, (name, (tile, _)) in enumerate(TILES.items()):
            tiles = [{"id": "tile", "title": name, "entity": "order", **tile}]
            call("save_dashboard", {"dashboard": {"key": f"board{at}", "name": name, "tiles": tiles}})
        return call("create_key", {"name": "loader", "roles": ["loader"]})["secret"]


def bare_import(orders: Path) -> None:
    """No checks, no conversions and no indexes."""
    path = orders.with_suffix(".db")
    with closing(sqlite3.connect(path)) as db, orders.open(newline="", encoding="utf-8") as file, db:
        db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
        rows = csv.reader(file)
        db.execute(f"CREATE TABLE orders ({', '.join(header := next(rows))})")
        db.executemany(f"INSERT INTO orders VALUES ({', '.join('?' * len(header))})", rows)
    path.unlink()


def fill(data: Path, count: int) -> tuple[float, float]:
    """The seconds of `stepwell import` to a running server, and of the bare import."""
    write_orders(orders := data.with_suffix(".csv"), count)
    key = define(data)
    bare = [seconds(partial(bare_import, orders)) for _ in range(2)]
    with Server(data) as server:
        command = [*COMMAND, "import", "order", orders, "--url", f"http://127.0.0.1:{server.port}"]
        took = seconds(partial(subprocess.check_output, command, env=server.env | {"STEPWELL_TOKEN": key}))
    return took, median([*bare, seconds(partial(bare_import, orders))])


class Desk:
    """Someone who reads a quarter of the orders. Calls skip HTTP, whose fixed cost would hide growth."""

    def __init__(self, data: Path, count: int) -> None:
        self.data, self.count, self.random = data, count, Random(2)
        self.app = App(Settings(data, calls_per_minute=0))
        person = {"email": "desk@example.com", "roles": ["desk"]}
        added = self.app.invoker.invoke(self.app.operator(), "add_person", person)
        self.caller = self.app.services.read(lambda ctx: load_caller(ctx.db, added["principal_id"], "mcp"))
        self.ids = cycle([self.by_key()["records"][0]["record_id"] for _ in range(300)])

    def call(self, operation: str, **arguments) -> dict:
        return self.app.invoker.invoke(self.caller, operation, arguments)

    def search(self, filter: dict, **more) -> dict:
        return self.call("search_records", entity_id="order", filter=filter, **more)

    def get(self) -> None:
        self.call("get_record", record_id=next(self.ids))

    def by_key(self) -> dict:
        return self.search(where("number", "eq", self.random.randrange(0, self.count, 4)))

    def by_customer(self) -> None:
        self.search(where("customer", "eq", self.random.randrange(self.count // 40)))

    def by_state(self) -> None:
        self.search(where("state", "ne", "paid"), sort=[{"field": "placed", "direction": "desc"}])

    def newest(self) -> None:
        self.search({})

    def by_word(self) -> None:
        assert self.search({"search": f"job{self.random.randrange(self.count // 4):07}"})["total"] == 1

    def by_common_word(self) -> None:
        self.search({"search": "munster"})


def reads(small: Desk, large: Desk) -> None:
    sizes = f"at {large.count:,} records as at {small.count:,}"
    for what, read in {
        "get_record": Desk.get,
        "a search by key": Desk.by_key,
        "a search by an indexed field": Desk.by_customer,
        "the newest records": Desk.newest,
        "a sort by an indexed field": Desk.by_state,
        "a search for a rare word": Desk.by_word,
    }.items():
        grown = ratio(partial(read, small), partial(read, large), 201)
        print(verdict(f"times as long for {what} {sizes}", grown, at_most=2))
    grown = ratio(small.by_common_word, large.by_common_word, 21)
    print(f"{grown:,.2f} times as long for a word that one record in eight has {sizes} (no target)")


def tiles(desk: Desk) -> None:
    entity = desk.app.services.read(lambda ctx: Rights.of(ctx).view("order").entity, desk.caller)
    names = {name: field.column for name, field in entity.fields.items()}
    rows = f"FROM {entity.table.name} WHERE {names['team']} = '{TEAMS[0]}'"
    with closing(sqlite3.connect(desk.data / FILE_NAME)) as db:

        def by_hand(sql: str) -> list[int]:
            return [value for (value,) in db.execute(sql.format(rows=rows, **names))]

        for at, (name, (_, sql)) in enumerate(TILES.items()):
            show = partial(desk.call, "get_dashboard", dashboard_id=f"board{at}")
            [tile] = show()["tiles"]
            values = [int(str(row["value"]).replace(".", "")) for row in tile.get("rows", [tile])]
            assert values == by_hand(sql)
            slower = ratio(partial(by_hand, sql), show, 9)
            print(verdict(f"times as long for a tile of {name} as for SQL by hand", slower, at_most=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="Compared with a tenth as many")
    count = parser.parse_args().records
    with scratch_folder() as folder:
        fill(folder / "small", count // 10)
        took, bare = fill(folder / "large", count)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        print(f"{took:.1f} s to import {count:,} records, and {bare:.1f} s for csv plus executemany")
        print(verdict("times as long to import", took / bare, at_most=15))
        megabytes = peak / 1e6 * (1 if sys.platform == "darwin" else 1024)
        print(verdict("MB at the peak of the importing server", megabytes, at_most=300))
        large = Desk(folder / "large", count)
        reads(Desk(folder / "small", count // 10), large)
        tiles(large)


if __name__ == "__main__":
    main()
