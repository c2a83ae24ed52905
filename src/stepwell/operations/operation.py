"""Declaring an operation. MCP tools, REST routes and `stepwell call` are derived from this."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, Literal, TypeVar, get_args, get_type_hints

from stepwell.core.caller import Caller, Channel, Permission
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.core.shapes import Shape
from stepwell.operations.context import Context, Services
from stepwell.operations.files import Download, Transfer, Upload

A = TypeVar("A", bound=Shape)
R = TypeVar("R")
C = TypeVar("C", Context, Transfer)
Needs = Permission | Literal["admin", "person"] | None
Exposure = Literal["listed", "all", "prompts", "never"]
"""Over MCP an operation is an everyday tool, a tool of `?tools=all`, what answers for prompts, or absent."""
OnArrival = Callable[[Services, Caller, Any], AbstractContextManager[Any]]


class NoArguments(Shape):
    pass


@dataclass(frozen=True)
class Waiting(Generic[R]):
    """A provisional result, which the invoker polls for a better one after the transaction has ended."""

    result: R
    topic: str
    """Its feature stamps it for `StampsWanted`, or the changes of other processes go unnoticed."""
    seconds: float
    poll: Callable[[Context], "R | Waiting[R]"]
    """Runs in a read transaction at each signal, until it returns a plain result or time is up."""
    is_stand_in: bool = False
    """Whether `result` is too poor an answer even for a caller who does not wait, who then polls once."""


@dataclass(frozen=True)
class Deferred(Generic[R]):
    """The slow rest of a call that changes nothing, which the invoker does once the transaction ends."""

    work: Callable[[], R]


@dataclass(frozen=True)
class Idempotency:
    """How a write answers a repeat of its idempotency key. The ledger never holds a reply."""

    keep: tuple[str, ...]
    """The keys of the first result that identify what it made or changed."""
    replay: Callable[[Context, Any, JsonObject], Any] | None = None
    """Reads the resource now, given the arguments and the kept keys. None answers with those keys."""
    exempt: Callable[[Any], bool] = lambda args: False
    """Whether a call with these arguments leaves its key unused, as a dry run may."""


KEEP_RESULT = Idempotency(())
"""For a result that only names what was changed: a repeat is answered with its required keys."""


@dataclass(frozen=True)
class _Options:
    """What `@operation` is given."""

    route: str | None
    """`METHOD /path/{argument}` under /api/v1. Other arguments are the query of a GET, else the body."""
    _: KW_ONLY
    bare_route: str | None = None
    """The route of a call that leaves out the optional argument in the path of `route`."""
    needs: Needs = None
    idempotency: Idempotency | None = None
    """Set on every operation that changes data."""
    destructive: bool = False
    """Whether it can itself replace or remove something."""
    repeatable: bool | None = None
    """Whether the same call again, with no key, changes nothing more. By default, if it is `destructive`."""
    moves_runs: bool = False
    """Whether it can open steps, and so do whatever their tools do, here or elsewhere."""
    reaches_out: bool = False
    """Whether what it is given can leave the account in another way: by mail, a trigger or publishing."""
    mcp: Exposure = "all"
    only_channel: Channel | None = None
    file: Upload | Download | None = None
    for_guests: bool = False
    """Whether a guest can call it too. All else is closed to them, unless theirs is its `only_channel`."""
    on_arrival: OnArrival | None = None
    """Entered before a write queues, and left after it. If it gives a result, only a key needs the write."""
    brief: Mapping[str, str] = field(default_factory=dict)
    """Arguments whose shape a model learns elsewhere, each with the words that it is shown instead."""


@dataclass(frozen=True, kw_only=True)
class Operation(_Options, Generic[A, R]):
    name: str
    description: str
    arguments: type[A]
    result: Any
    """A TypedDict, from which the output schema is derived."""
    handler: Callable[[Any, A], R | Waiting[R] | Deferred[R]]
    """Takes a `Context`, or a `Transfer` if the operation has a `file`."""

    @property
    def writes(self) -> bool:
        return self.idempotency is not None

    def offered_by(self, channel: Channel) -> bool:
        if channel == "guest":
            return self.for_guests or self.only_channel == channel
        return self.only_channel in (None, channel) and not (channel == "mcp" and self.mcp == "never")

    def authorize(self, caller: Caller) -> None:
        if self.needs == "person":
            if not caller.is_person:
                message = Message(
                    "operations.needs_person",
                    "{name} acts for a person, and this is a service key. Connect as a person.",
                    name=self.name,
                )
                raise Refusal("USER_IDENTITY_REQUIRED", message)
        elif self.needs is not None:
            caller.require(self.needs)

    def __call__(self, ctx: Context, args: A) -> R:
        """Runs the operation inside a transaction that is already open, as part of other work."""
        self.authorize(ctx.caller)
        outcome = self.handler(ctx, args)
        assert not isinstance(outcome, Deferred), "slow work must not be done in a transaction"
        return outcome.result if isinstance(outcome, Waiting) else outcome


class operation(_Options):
    """Declares an operation, whose name, description, arguments and result are the decorated handler's."""

    def __call__(self, handler: Callable[[C, A], R | Waiting[R] | Deferred[R]]) -> Operation[A, R]:
        hints = get_type_hints(handler)
        result = (get_args(hints["return"]) or (hints["return"],))[0]
        paragraphs = (inspect.getdoc(handler) or "").split("\n\n")
        options = dict(vars(self))
        if self.idempotency is KEEP_RESULT:
            options["idempotency"] = Idempotency(_required_keys(result))
        if self.repeatable is None:
            options["repeatable"] = self.destructive
        return Operation(
            name=handler.__name__,
            description="\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs),
            arguments=hints["args"],
            result=result,
            handler=handler,
            **options,
        )


def _required_keys(result: Any) -> tuple[str, ...]:
    return tuple(key for key in result.__annotations__ if key in result.__required_keys__)
