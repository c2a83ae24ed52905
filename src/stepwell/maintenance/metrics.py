"""Prometheus metrics. They span accounts, so they have a port of their own."""

import socket
from collections import Counter as Tally
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

import sqlalchemy as sa
import uvicorn
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from stepwell.core.caller import Caller
from stepwell.core.errors import Code
from stepwell.identity.tables import accounts
from stepwell.operations.context import Context, Services
from stepwell.operations.invoke import Invoker
from stepwell.operations.leases import SERVERS, leases_of
from stepwell.runs.tables import open_steps, runs
from stepwell.wire.protocol import limited_config

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


@contextmanager
def serve_metrics(invoker: Invoker, host: str, port: int) -> Iterator[None]:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_DatabaseCollector(invoker.services))
    _count_calls(invoker, registry)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        advice = "Check --metrics-host and --metrics-port."
        raise OSError(f"Cannot serve metrics on {host}, port {port}: {error.strerror}. {advice}") from None

    def scrape(request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(registry), headers={"Content-Type": content_type})

    server = uvicorn.Server(limited_config(Starlette(routes=[Route("/{path:path}", scrape)])))
    thread = Thread(target=server.run, args=([listener],), name="stepwell-metrics", daemon=True)
    with listener:
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()


def _count_calls(invoker: Invoker, registry: CollectorRegistry) -> None:
    labels = ["operation", "channel", "code"]
    calls = Counter("stepwell_calls", "Calls that this server answered", labels, registry=registry)
    about = "How long calls took, without waiting for a run to move"
    took = Histogram("stepwell_call_seconds", about, ["operation"], registry=registry, buckets=_BUCKETS)

    def observe(caller: Caller, name: str, code: Code | None, seconds: float, request_id: str) -> None:
        calls.labels(name, caller.channel, code or "OK").inc()
        took.labels(name).observe(seconds)

    invoker.observers.append(observe)


class _DatabaseCollector(Collector):
    """Reads gauges from the database at each scrape, so all servers agree. Finished work costs nothing."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def collect(self) -> list[Gauge]:
        try:
            gauges = self._services.read(lambda ctx: [*_run_gauges(ctx), *_background_gauges(ctx)])
        except sa.exc.SQLAlchemyError:
            gauges = []
        return [*gauges, Gauge("stepwell_database_up", "Whether the database answers", int(bool(gauges)))]


def _run_gauges(ctx: Context) -> Iterator[Gauge]:
    # Naming the accounts lets it use their index.
    running = runs.c.account_id.in_(sa.select(accounts.c.id)) & (runs.c.status == "running")
    unended = ctx.db.execute(sa.select(sa.func.count()).where(running)).scalar_one()
    yield Gauge("stepwell_runs_running", "Runs that have not ended", unended)
    steps = Gauge("stepwell_open_steps", "Steps that are with a person, tool or agent", labels=["state"])
    by_state = sa.select(open_steps.c.state, sa.func.count()).group_by(open_steps.c.state)
    by_state = by_state.where(open_steps.c.state.is_not(None) | open_steps.c.task_id.is_not(None))
    counts = Tally({state or "task": count for state, count in ctx.db.execute(by_state)})
    for state in ("task", "working", "failed", "refused"):
        steps.add_metric([state], counts[state])
    yield steps


def _background_gauges(ctx: Context) -> Iterator[Gauge]:
    alive = len(leases_of(ctx.services).living(ctx.db, SERVERS))
    yield Gauge("stepwell_servers", "Processes that do background work", alive)
    schema = "dbos" if ctx.db.dialect.name == "postgresql" else None
    work = sa.table("workflow_status", sa.column("status"), schema=schema)
    # Spelt as in DBOS's partial index, which a bound parameter would not match.
    in_flight = sa.text("status IN ('ENQUEUED', 'PENDING')")
    query = sa.select(work.c.status, sa.func.count()).where(in_flight).group_by(work.c.status)
    counts = Tally(dict(ctx.db.execute(query).all()))
    yield Gauge("stepwell_background_running", "Background work in progress", counts["PENDING"])
    yield Gauge(
        "stepwell_background_waiting", "Background work that is due and not begun", counts["ENQUEUED"]
    )
