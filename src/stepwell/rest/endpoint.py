"""One route of the API, and what its handler is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from stepwell.core.caller import Caller
from stepwell.core.errors import Problem, invalid
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import verbatim
from stepwell.operations.arguments import IDEMPOTENCY_KEY
from stepwell.operations.invoke import Invoker


@dataclass(frozen=True)
class Call:
    request: Request
    caller: Caller
    invoker: Invoker
    request_id: str

    def path_and_query(self) -> JsonObject:
        arguments = dict(self.request.path_params)
        for name, value in self.request.query_params.multi_items():
            if name in arguments:
                advice = 'is given more than once. Give it once; write a list as JSON: ["a","b"]'
                raise invalid("the query", [Problem((name,), verbatim(advice))])
            arguments[name] = value
        return arguments

    def idempotency(self) -> JsonObject:
        key = self.request.headers.get("idempotency-key")
        return {} if key is None else {IDEMPOTENCY_KEY: key}


@dataclass(frozen=True)
class Endpoint:
    route: str
    """The method and the path under /api/v1, as in `GET /runs/{run_id}`."""
    answer: Callable[[Call], Awaitable[Response]]
    describe: Callable[[], JsonObject]
    """Builds its OpenAPI operation, which need not give the path's parameters or the errors."""

    @property
    def method(self) -> str:
        return self.route.split()[0]

    @property
    def path(self) -> str:
        return self.route.split()[1]
