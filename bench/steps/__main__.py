"""Steps a second, beside raw SQLite, LangGraph, Temporal and an earlier Stepwell: `python -m bench.steps`."""

import argparse
import shutil
from contextlib import ExitStack
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from bench.steps import baselines, earlier, stepwell
from bench.steps.batch import batches
from bench.steps.cluster import new_cluster
from bench.steps.job import workflow
from bench.support import Server, new_database, scratch_folder, verdict

CLIENTS = (1, 8)
CALLERS = {"plain client": stepwell.plain_client, "SDK client": stepwell.official_client}
NOW, THEN = "Stepwell", earlier.COMMIT


def named(what: str, clients: int, caller: str = "") -> str:
    return ", ".join(filter(None, (what, f"{clients} client{'s' * (clients > 1)}", caller)))


def comparisons():
    """Yields what is measured, against what, and the least ratio that is aimed at."""
    targets = {"Raw SQLite": {}, "LangGraph": {1: 1.5, 8: 2.5}, "Temporal": {1: 7, 8: 7}}
    for caller in CALLERS:
        is_plain = caller == "plain client"
        for other, least in targets.items():
            for clients in CLIENTS:
                yield named(NOW, clients, caller), named(other, clients), is_plain and least.get(clients)
        for clients in CLIENTS:
            yield named(NOW, clients, caller), named(THEN, clients, caller), is_plain and 1
        yield *(named(f"{each} on PostgreSQL", 8, caller) for each in (NOW, THEN)), is_plain and 2.5
    yield f"{NOW}, a batch", f"{THEN}, a batch", 2


def peers() -> dict:
    always = {"Raw SQLite": baselines.raw_sqlite, "LangGraph": baselines.langgraph}
    if shutil.which("temporal"):
        return {**always, "Temporal": baselines.temporal}
    print("Temporal is left out, as its `temporal` command is not on PATH.")
    return always


def releases(folder: Path) -> dict:
    """Gives the folder with the source of each Stepwell, or None for this one."""
    try:
        return {NOW: None, THEN: earlier.export(folder)}
    except earlier.Unavailable as reason:
        print(f"{THEN} is left out, as {reason}.")
        return {NOW: None}


def contenders(stack: ExitStack, options: argparse.Namespace) -> dict:
    """Starts and warms them all, and gives a function for each figure, in the order of their turns."""
    folder = stack.enter_context(scratch_folder())
    measures, sources = {}, releases(folder)

    def add(what: str, clients: int, measure, caller: str = "") -> None:
        measure(clients, min(options.seconds, 0.5))
        measures[named(what, clients, caller)] = partial(measure, clients, options.seconds)

    def serve(name: str, source, database_url: str | None = None) -> Server:
        server = stack.enter_context(Server(folder / name, database_url, source))
        server.connect()("save_workflow", workflow=workflow())
        return server

    others = {name: stack.enter_context(start(folder)) for name, start in peers().items()}
    servers = {name: serve(name, source) for name, source in sources.items()}
    for clients in CLIENTS:
        for caller, measure in CALLERS.items():
            for name, server in servers.items():
                add(name, clients, partial(measure, server), caller)
        for name, measure in others.items():
            add(name, clients, measure)
    measures |= {f"{name}, a batch": batches(server, options.records) for name, server in servers.items()}
    try:
        postgres = options.postgres or stack.enter_context(new_cluster())
    except earlier.Unavailable as reason:
        print(f"PostgreSQL is left out, as {reason}.")
        return measures
    servers = {
        name: serve(f"{name}-postgres", source, stack.enter_context(new_database(postgres)))
        for name, source in sources.items()
    }
    for caller, measure in CALLERS.items():
        for name, server in servers.items():
            add(f"{name} on PostgreSQL", 8, partial(measure, server), caller)
    return measures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=3, help="The length of each turn")
    parser.add_argument("--records", type=int, default=500, help="The size of each batch")
    parser.add_argument("--postgres", metavar="URL", help="A server on which databases may be created")
    options = parser.parse_args()
    with ExitStack() as stack:
        measures = contenders(stack, options)
        # Every other round runs backwards, so that nobody always follows the same load.
        orders = islice(cycle([list(measures), list(reversed(measures))]), options.rounds)
        rounds = [{name: measures[name]() for name in order} for order in orders]
    report(rounds)


def report(rounds: list[dict]) -> None:
    print(f"Steps a second, or a batch's runs: the median of {len(rounds)} rounds, and their range")
    for name in rounds[0]:
        rates = [each[name] for each in rounds]
        print(f"  {name}: {median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})")
    print("Ratios within a round: the median, and the range")
    for ours, other, least in comparisons():
        if ours in rounds[0] and other in rounds[0]:
            ratios = [each[ours] / each[other] for each in rounds]
            what = f"({min(ratios):.2f} to {max(ratios):.2f}) times {other}"
            figure = (
                verdict(what, median(ratios), at_least=least) if least else f"{median(ratios):.3f} {what}"
            )
            print(f"  {ours}: {figure}")


main()
