"""read_more: a page of what a reply over MCP left out.

Nothing is stored. The read is made again with the caller's rights of the moment, and a digest of the value
shows that it is still the one that the reply named.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated, Any, NotRequired, cast

from pydantic import Field
from typing_extensions import TypedDict

from stepwell.core import limits
from stepwell.core.errors import Path, Refusal, bad_input, stale
from stepwell.core.jsondata import Json, JsonObject, dumps, sha256, size
from stepwell.core.repeats import members
from stepwell.core.shapes import Id, Shape
from stepwell.operations.arguments import read_arguments
from stepwell.operations.context import Context
from stepwell.operations.operation import Deferred, Operation, Waiting, operation

READ_MORE = "read_more"
PAGE_BYTES = 42 * limits.KIB
_ARGUMENT_BYTES = 2 * limits.KIB
_PATH_BYTES = 2 * limits.KIB
_TABLE_ROWS = 20
_NEEDS_NO_DIGEST = "read_workflow_run"
"""Every set of tools has it. Of other reads, a digest gives only what some reply has named."""


class ReadMore(Shape):
    tool: Id
    arguments: JsonObject
    path: Annotated[list[str | int], Field(max_length=2 * limits.NESTING)] = Field(default=[])
    offset: Annotated[int, Field(ge=0)] = 0
    digest: Id | None = None
    page: Annotated[int, Field(ge=1, le=1_000_000)] = 1


class Part(TypedDict):
    path: list[str | int]
    offset: int
    """How many characters, items or keys of the value at `path` come before this part."""
    columns: NotRequired[list[str]]
    """For a long list of objects with the same keys: those keys. `value` then has a row for each object."""
    value: NotRequired[Json]
    json: NotRequired[str]
    """Instead of `value`, for an object with very long keys: a piece of its JSON text."""


class More(TypedDict):
    next_call: JsonObject | None
    parts: list[Part]


def digest_of(value: Json) -> str:
    return sha256(dumps(value))[-16:]


def call_for(tool: str, arguments: JsonObject, path: Iterable[Json], digest: str, **more: int) -> JsonObject:
    """Builds a call of read_more. Large arguments are for the caller to add, who sent them."""
    rest = {"path": list(path), **{key: value for key, value in more.items() if value}, "digest": digest}
    if size(arguments) > _ARGUMENT_BYTES:
        add = f"Add `arguments`: those that you sent to {tool}."
        return {"tool": READ_MORE, "arguments": {"tool": tool, **rest}, "add": add}
    return {"tool": READ_MORE, "arguments": {"tool": tool, "arguments": arguments, **rest}}


def more_operation(operations: Iterable[Operation[Any, Any]]) -> Operation[ReadMore, More]:
    """Makes read_more, for those of the operations that only read."""
    reads = {each.name: each for each in operations if each.offered_by("mcp") and not each.writes}

    @operation(None, mcp="listed", only_channel="mcp")
    def read_more(ctx: Context, args: ReadMore) -> More | Deferred[More]:
        """Read what a reply's `left_out` names: send its `read` call, then each `next_call` until that is
        null. Each of the `parts` continues the value at its `path`."""
        read = reads.get(args.tool)
        if read is None or read.file or (args.digest is None and args.tool != _NEEDS_NO_DIGEST):
            raise _not_named()
        read.authorize(ctx.caller)
        outcome = read.handler(ctx, read_arguments(read, args.arguments)[0])
        if isinstance(outcome, Deferred):
            return Deferred(lambda: _page(outcome.work(), args))
        return Deferred(lambda: _page(outcome.result if isinstance(outcome, Waiting) else outcome, args))

    return read_more


def _page(result: Json, args: ReadMore) -> More:
    value = result
    for key in args.path:
        if key not in (inner := dict(members(value))):
            raise _changed() if args.digest else _not_named()
        value = inner[key]
    if args.digest not in (None, digest := digest_of(value)):
        raise _changed()
    if size(args.path) > _PATH_BYTES // 2:
        raise _not_named()
    pages = _Pages().of(value, tuple(args.path), args.offset)
    if not (found := list(islice(pages, args.page - 1, args.page + 1))):
        raise _not_named()
    after = call_for(args.tool, args.arguments, args.path, digest, offset=args.offset, page=args.page + 1)
    return {"next_call": after if found[1:] else None, "parts": found[0]}


def _not_named() -> Refusal:
    return bad_input(
        "operations.more_not_named",
        "No reply names this. Send the arguments just as `read` or `next_call` has them.",
    )


def _changed() -> Refusal:
    return stale(
        "operations.more_changed",
        "This has changed since the reply that named it. Read it afresh, with read_workflow_run for a run, "
        "and follow the `left_out` of that reply.",
    )


def leading(value: Json, room: int, offset: int = 0) -> Json:
    """Gives as many characters, items or keys from `offset` on as fit in `room` bytes of JSON."""
    if isinstance(value, str):
        text = value[offset : offset + max(room, 0)]
        while text and (actual := size(text)) > room:
            text = text[: len(text) * room // actual]
        return text
    taken = []
    for key, member in islice(members(value), offset, None):
        room -= size(member) + 1 + (size(key) + 1 if isinstance(key, str) else 0)
        if room < 1:
            break
        taken.append((key, member))
    return dict(taken) if isinstance(value, dict) else [member for _, member in taken]


def _as_table(value: Json) -> JsonObject | None:
    """Gives many like objects with their keys said once. In a log's lines, the keys would be a sixth."""
    if not isinstance(value, list) or len(value) < _TABLE_ROWS or not isinstance(value[0], dict):
        return None
    columns = list(value[0])
    if not columns or any(not isinstance(each, dict) or list(each) != columns for each in value):
        return None
    return {"columns": columns, "value": [list(each.values()) for each in value]}


class _Pages:
    """Cuts a value into pages of parts. Only a member that would fill much of a page is itself divided."""

    def __init__(self) -> None:
        self._parts: list[Part] = []
        self._room = PAGE_BYTES

    def of(self, value: Json, path: Path, offset: int) -> Iterator[list[Part]]:
        yield from self._put(value, path, offset)
        if self._parts:
            yield self._parts

    def _put(self, value: Json, path: Path, offset: int = 0, kind: str = "value") -> Iterator[list[Part]]:
        if not isinstance(value, str | list | dict):
            self._add(path, 0, kind, value)
            return
        keys = [key for key, _ in members(value)]
        if isinstance(value, dict) and size([*path, max(keys, key=size, default="")]) > _PATH_BYTES:
            yield from self._put(dumps(value), path, 0, "json")
            return
        while True:
            if self._room < 2 * _PATH_BYTES:
                yield self._turn()
            part = leading(value, self._room - size(path) - 64, offset)
            if part or not offset:
                self._add(path, offset, kind, part)
            if (offset := offset + len(part)) >= len(value):
                return
            if isinstance(value, str) or size(member := value[cast(Any, keys[offset])]) < PAGE_BYTES // 4:
                yield self._turn()
                continue
            yield from self._put(member, (*path, keys[offset]))
            offset += 1

    def _add(self, path: Path, offset: int, kind: str, value: Json) -> None:
        content = _as_table(value) or {kind: value}
        self._parts.append(part := cast(Part, {"path": list(path), "offset": offset, **content}))
        self._room -= size(part) + 1

    def _turn(self) -> list[Part]:
        page, self._parts, self._room = self._parts, [], PAGE_BYTES
        return page
