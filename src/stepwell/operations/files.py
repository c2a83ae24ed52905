"""What an operation declares, and what its handler gets, when it carries a file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from typing_extensions import TypedDict

from stepwell.core import limits
from stepwell.core.caller import Caller
from stepwell.core.errors import over_limit
from stepwell.core.turns import Turns
from stepwell.operations.context import Context, Services

R = TypeVar("R")
FILES_AT_ONCE = 4
Progress = Callable[[str, float | None], object]
"""A callback that is told the stage of the work and, if known, the share of it that is done."""
QUIET: Progress = lambda stage, share: None  # noqa: E731


@dataclass(frozen=True)
class Upload:
    """The operation reads a file of up to `limit` bytes. Over REST, it is the request's body."""

    limit: int
    precheck: Callable[[Context, Any], object]
    """Raises the refusals that depend only on the arguments, so that nobody uploads in vain."""


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    headers: Mapping[str, str]


@dataclass(frozen=True)
class Download:
    """The operation writes a file. Over REST, it is the reply's body."""

    media_types: tuple[str, ...]
    attachment: Callable[[Any], Attachment]
    """Describes the file, given the operation's result."""


class Image(TypedDict):
    """A picture under a result's key `image`. MCP sends it as one, beside the rest of the result."""

    media_type: str
    base64: str


@dataclass(frozen=True)
class Transfer:
    """What a file's handler gets in place of a `Context`: files are slow, so it opens transactions itself."""

    services: Services
    caller: Caller
    file: IO[bytes]
    progress: Progress
    deduplicate: Callable[[Context, Callable[[], Any]], Any] | None
    """Set if the call has an idempotency key, which only `save` records."""

    def save(self, ctx: Context, work: Callable[[], R]) -> R:
        """Makes the call's change in the write transaction `ctx`, unless a repeat of it got there first."""
        result: R = self.deduplicate(ctx, work) if self.deduplicate else work()
        return result


def require_file_size(size: int, limit: int) -> None:
    if size > limit:
        raise over_limit(
            "transfer.file_too_large",
            "The file is larger than the limit of {limit} MiB. Split it into smaller files.",
            limit=limit // limits.MIB,
        )


async def run_in_file_thread(services: Services, work: Callable[[], R]) -> R:
    """Runs slow work that reads a file in one of a few threads, which leaves the others to ordinary calls."""
    return await to_thread.run_sync(work, limiter=services.shared(file_threads))


async def store_in_turn(services: Services, party: str, work: Callable[[], R]) -> R:
    """Runs slow work that stores a file, as one of a few among the writers. Downloads do not wait for it."""
    async with services.shared(uploaders).place(party):
        return await services.writers.run(party, work)


def uploaders(services: Services) -> Turns:
    return Turns(FILES_AT_ONCE)


def file_threads(services: Services) -> CapacityLimiter:
    return CapacityLimiter(FILES_AT_ONCE)
