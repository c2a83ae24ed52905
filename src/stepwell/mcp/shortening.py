"""Fits a result into one reply, and names in `left_out` what it then lacks.

The result's schema divides it into *units*: its texts, lists and free-form objects, or the few large members
of such an object. All of them are cut, and then given back for as long as there is room, the most needed
first. A cut unit keeps the type that the schema demands, and nothing is ever put among a user's own data,
apart from the `opening` of an output.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, JsonObject, dumps, size
from stepwell.core.limits import KIB, REPLY_BYTES
from stepwell.core.repeats import LARGE, Known, members
from stepwell.mcp.sources import BY_NAME, reading_of
from stepwell.operations.more import digest_of, leading
from stepwell.wire.schemas import result_schema

_UNIT_BYTES = 600
"""What is smaller costs less than naming it."""
_MOST_MEMBERS = 6
_MOST_REPEATS = 8
_OPENING_CHARACTERS = 300
_REMINDER_CHARACTERS = 40
_OPENINGS_BYTES = 32 * KIB
_COUNTS_BYTES = 64
"""What an entry of `left_out` grows by when it says how much is shown."""
_ABSENT = object()

_NEEDED: tuple[Path, ...] = (
    ("form",),
    ("actions",),
    ("saved_values",),
    ("step", "do"),
    ("step", "submit"),
    ("step", "checks"),
    ("step",),
    ("shown",),
    ("feedback",),
    ("output",),
    ("result",),
    ("assurance",),
    ("input",),
)
"""What matters most in a run's or a task's view, in order. All else follows, the smaller first."""
_ALWAYS_IN_A_TASK = _NEEDED[:3]

_TOO_LARGE = "Too large for this reply."
_READ_FIRST = " The step needs it: read all of it before you answer."
_REPEATED = "You sent this, or were given it earlier."
_IF_LOST = " The step needs it: unless you still have it, read all of it before you answer."
_OPENINGS = (
    "Outputs that are large, or that you have had, show only their `opening`. To read one in pages, send "
    "its `read_whole_output` as the arguments of read_more."
)


@dataclass
class _Cut:
    """A part of a result, and what is shown in its place."""

    path: Path
    whole: Json
    shown: Json
    is_repeat: bool = False
    offset: int = 0
    """How many of its characters, items or keys are shown as they are."""

    @cached_property
    def digest(self) -> str:
        return digest_of(self.whole)

    @cached_property
    def size(self) -> int:
        return size(self.whole)

    def fill(self, room: int) -> None:
        """Shows as much more as fits. A member of a user's object is shown whole or not at all."""
        if self.shown is not _ABSENT:
            self.shown = leading(self.whole, room + size(self.shown))
            self.offset = len(self.shown)


@dataclass
class _Outputs(_Cut):
    """A run's `result` or `admitted`, in which an output gives way to its opening. A tool's does so first."""

    run: JsonObject = field(default_factory=dict)
    repeated: Collection[str | int] = ()

    def __post_init__(self) -> None:
        for characters in (_OPENING_CHARACTERS, _REMINDER_CHARACTERS, None):
            self.shown = self._with_openings(characters)
            if isinstance(self.whole, list) or size(self.shown) <= _OPENINGS_BYTES:
                break
        self._least = self.shown
        if isinstance(self.whole, list) or size(self.shown) > _OPENINGS_BYTES:
            self.shown = type(self.whole)()

    def fill(self, room: int) -> None:
        room += size(self.shown)
        if (spare := room - size(self._least)) < 0:
            self.shown = leading(self._least, room)
            return
        self.shown = self._least.copy()
        rows = self.run.get("assurance", ())
        answered = {"ai", "person", "guest", "through_assistant", "replaced_tool"}
        of_tools = {row["step_id"] for row in rows if answered.isdisjoint(row.get("origin", ["ai"]))}
        extra = {key: size(each) - size(self.shown[key]) for key, each in members(self.whole)}
        for key in sorted(extra, key=lambda key: (self._round(key)["step_id"] in of_tools, extra[key])):
            if key not in self.repeated and extra[key] <= spare:
                self.shown[key], spare = self.whole[key], spare - extra[key]

    def _round(self, key: str | int) -> JsonObject:
        if isinstance(key, str):
            return {"step_id": key}
        return {name: each for name, each in self.whole[key].items() if name in ("step_id", "round", "index")}

    def _with_openings(self, characters: int | None) -> Json:
        def opening(key: str | int, output: Json) -> Json:
            if characters is None:
                return None
            arguments = {"run_id": self.run["run_id"], **self._round(key)}
            call = {"tool": "read_workflow_run", "arguments": arguments}
            if isinstance(output, dict) and output.keys() == {"opening", "read_whole_output"}:
                text = str(output["opening"])
            else:
                text = dumps(output)
            text = text[: _REMINDER_CHARACTERS if key in self.repeated else characters]
            return min(output, {"opening": text, "read_whole_output": call}, key=size)

        if isinstance(self.whole, dict):
            return {key: opening(key, each) for key, each in self.whole.items()}
        return [{**each, "output": opening(at, each["output"])} for at, each in enumerate(self.whole)]


def shortened(name: str, arguments: JsonObject, result: JsonObject, repeats: list[Path]) -> JsonObject:
    """Gives a result without its repeats, and within the limit of a reply."""
    reply = _Reply(name, arguments, result, repeats)
    return built if size(built := reply.built()) <= REPLY_BYTES else reply.fitted()


def echoes(name: str, arguments: JsonObject, result: JsonObject) -> list[Path]:
    """Finds the large values that a write's result repeats from its arguments."""
    known = Known([arguments])
    return [
        path
        for at, value, schema in _leaves(result, _schema(name), ())
        # Inside a list of a declared shape, a gap would break the schema.
        for path in known.repeats_in(value, at)
        if path == at or not schema.get("items")
    ]


class _Reply:
    def __init__(self, name: str, arguments: JsonObject, result: JsonObject, repeats: list[Path]) -> None:
        self._name, self._arguments, self._result = name, arguments, result
        self._leaves = {at: value for at, value, _ in _leaves(result, _schema(name), ())}
        self._repeats: dict[Path, _Cut] = {}
        """The cuts that are made even where there is room."""
        self._outputs: dict[Path, list[str | int]] = {
            (key,): [path[1] for path in repeats if path[0] == key and path[1:]]
            for key in ("result", "admitted")
            if "open_steps" in result and result.get(key)
        }
        for path, keys in self._outputs.items():
            if keys:
                self._repeats[path] = cut = self._cut(path)
                cut.fill(cut.size)
        others = (self._cut(path, True) for path in set(repeats) if path[:1] not in self._outputs)
        for cut in sorted(others, key=lambda each: (-each.size, str(each.path)))[:_MOST_REPEATS]:
            self._repeats[cut.path] = cut
        self._cuts = self._repeats

    def built(self) -> JsonObject:
        outer = [
            cut
            for path, cut in self._cuts.items()
            if not any(path[:length] in self._cuts for length in range(1, len(path)))
        ]
        if not outer:
            return self._result
        body = self._result
        for cut in outer:
            body = _replaced(body, cut.path, cut.shown)
        named = [self._entry(cut) for cut in sorted(outer, key=lambda each: _rank(each.path))]
        if body.get("complete") is True and any(isinstance(cut.whole, list) for cut in outer):
            body["complete"] = False
            named[-1]["then_complete"] = True
        first: JsonObject = {key: body[key] for key in ("run_id", "status", "next_call") if key in body}
        return {**first, "left_out": named, **body}

    def fitted(self) -> JsonObject:
        for by_members in (True, False):
            cuts = [self._cut(path) for path in self._units(by_members) if self._may_cut(path)]
            self._cuts = self._repeats | {cut.path: cut for cut in cuts}
            if size(self.built()) <= REPLY_BYTES:
                break
        cuts.sort(key=lambda each: (_rank(each.path), each.size))
        # Small things go first, so that the opening of one large one does not crowd them all out.
        rest = [cut for cut in cuts if cut.size > 2 * LARGE or not self._restore(cut)]
        for cut in rest:
            if not self._restore(cut):
                cut.fill(max(REPLY_BYTES - size(self.built()) - _COUNTS_BYTES, 0))
        return self.built()

    def _may_cut(self, path: Path) -> bool:
        if self._name == "get_task" and path[:1] in _ALWAYS_IN_A_TASK:
            return False
        return path not in self._repeats or path in self._outputs

    def _restore(self, cut: _Cut) -> bool:
        """Gives a unit back if it fits, without the repeats that are in it."""
        saved = sum(each.size for path, each in self._repeats.items() if path[: len(cut.path)] == cut.path)
        if cut.path in self._repeats or cut.size - saved > REPLY_BYTES:
            return False
        del self._cuts[cut.path]
        if not (fits := size(self.built()) <= REPLY_BYTES):
            self._cuts[cut.path] = cut
        return fits

    def _units(self, by_members: bool) -> Iterator[Path]:
        for path, value in self._leaves.items():
            if (total := size(value)) < _UNIT_BYTES:
                continue
            if (
                by_members
                and isinstance(value, dict)
                and path not in self._outputs
                and path not in self._repeats
            ):
                large = {
                    key: n for key, each in value.items() if (n := size(each)) >= LARGE and len(key) < 80
                }
                if 0 < len(large) <= _MOST_MEMBERS and total - sum(large.values()) <= 2 * LARGE:
                    yield from ((*path, key) for key in large)
                    continue
            yield path

    def _cut(self, path: Path, is_repeat: bool = False) -> _Cut:
        whole: Json = self._result
        for key in path:
            whole = whole[key]
        if path in self._outputs:
            return _Outputs(path, whole, None, run=self._result, repeated=set(self._outputs[path]))
        return _Cut(path, whole, type(whole)() if path in self._leaves else _ABSENT, is_repeat)

    def _is_needed(self, key: str | int) -> bool:
        """Tells whether the caller is to answer something that they must have read this for."""
        if key == "step":
            return bool((self._result["next_call"] or {}).get("tool") == "submit_workflow_step")
        return key in ("shown", "form") or (self._name == "take_job" and key in ("input", "prompt"))

    def _entry(self, cut: _Cut) -> JsonObject:
        is_needed = self._is_needed(cut.path[0])
        if isinstance(cut, _Outputs):
            why = _OPENINGS
        elif cut.is_repeat:
            why = _REPEATED + _IF_LOST * is_needed
        else:
            why = _TOO_LARGE + _READ_FIRST * is_needed
        entry = {"path": list(cut.path), "why": why, "bytes": cut.size}
        if cut.offset:
            entry["shown"], entry["of"] = cut.offset, len(cut.whole)
        return entry | reading_of(self._name, self._arguments, self._result, cut.path, cut.offset, cut.digest)


def _schema(name: str) -> JsonObject:
    return result_schema(BY_NAME[name].result)


def _leaves(value: Json, schema: JsonObject, at: Path) -> Iterator[tuple[Path, Json, JsonObject]]:
    """Yields the texts, lists and objects of a result that its schema lets be empty."""
    schema = next((each for each in schema.get("anyOf", ()) if each.get("type") != "null"), schema)
    if isinstance(value, dict) and "properties" in schema:
        for key, member in value.items():
            yield from _leaves(member, schema["properties"].get(key, {}), (*at, key))
    elif isinstance(value, str | list | dict):
        yield at, value, schema


def _rank(path: Path) -> int:
    return next((rank for rank, each in enumerate(_NEEDED) if path[: len(each)] == each), len(_NEEDED))


def _replaced(holder: Json, path: Path, value: Json) -> Json:
    """Copies what lies on a path, with another value at its end. An absent item of a list is null."""
    copy, key = holder.copy(), path[0]
    if path[1:]:
        copy[key] = _replaced(holder[key], path[1:], value)
    elif value is _ABSENT and isinstance(copy, dict):
        del copy[key]
    else:
        copy[key] = None if value is _ABSENT else value
    return copy
