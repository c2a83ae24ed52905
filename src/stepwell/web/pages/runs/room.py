"""What keeps a run's pages small: each has room for so much, and links to what does not fit."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from stepwell.core import limits
from stepwell.core.jsondata import Json, JsonObject, size
from stepwell.engine.values.marks import marked
from stepwell.runs.run import Run
from stepwell.web.value_layout import Node, lay_out

_AROUND_AN_ENTRY = 800
_IN_A_VALUE = 50_000
_IN_AN_ASIDE = 10_000
_VALUES = ("output", "item", "result", "files")
_TEXTS = ("problems", "reason", "error", "title")


class Taken(NamedTuple):
    entries: list[JsonObject]
    """The loaded entries, with a mark for each attachment."""
    is_cut: bool
    """Whether the page cuts one of their values short."""


@dataclass
class Room:
    """What one page may still load and draw. An entry's size is known only once it is loaded."""

    entries: float = 1000
    loaded_bytes: float = 8 * limits.MIB
    drawn_bytes: float = 500 * limits.KIB
    is_whole: bool = False
    """Whether the values that it has room for are drawn whole."""
    has_asides: bool = True
    """Whether the page shows what steps were given."""
    is_short: bool = False
    """Whether it has had to leave anything out."""

    @classmethod
    def for_report(cls) -> "Room":
        return cls(5000, 32 * limits.MIB, 4 * limits.MIB, is_whole=True, has_asides=False)

    @classmethod
    def for_one_whole_round(cls) -> "Room":
        return cls(inf, inf, inf, is_whole=True)

    @property
    def has_any(self) -> bool:
        return min(self.entries, self.loaded_bytes, self.drawn_bytes - _AROUND_AN_ENTRY) > 0

    def lay_out(
        self,
        value: Json,
        schema: JsonObject | None = None,
        whole: bool = False,
        markdown_texts: Container[str] = (),
        is_aside: bool = False,
    ) -> Node:
        """Takes the place of the templates' own `lay_out`, so that they draw what `take` has weighed."""
        most = _IN_AN_ASIDE if is_aside else _IN_A_VALUE
        return lay_out(value, schema, whole or self.is_whole, markdown_texts, most)

    def take(self, run: Run, positions: Iterable[int], undrawn: Container[str] = ()) -> Taken | None:
        """Loads entries that belong together, unless there is no room for them all.

        `undrawn` has the keys whose values the page does not draw.
        """
        entries, weight, is_cut = [], 0, False
        for seq in positions:
            if not self.has_any or weight > self.drawn_bytes:
                self.is_short = True
                return None
            entry: JsonObject = dict(marked(run.entry(seq)))
            self.entries -= 1
            self.loaded_bytes -= size(entry)
            laid = self._values(run, {key: entry[key] for key in entry if key not in undrawn})
            texts = [entry.get(key) for key in _TEXTS], entry.get("feedback", {}).get("problems")
            weight += _AROUND_AN_ENTRY + sum(each.weight for each in laid) + size(texts)
            is_cut |= any(each.is_cut for each in laid)
            entries.append(entry)
        if weight > self.drawn_bytes:
            self.is_short = True
            return None
        self.drawn_bytes -= weight
        return Taken(entries, is_cut)

    def _values(self, run: Run, entry: JsonObject) -> list[Node]:
        values = [entry[key] for key in _VALUES if key in entry]
        if "feedback" in entry and "index" not in entry:
            values += [each["output"] for each in (entry["feedback"], *entry["feedback"].get("votes", ()))]
        laid = list(map(self.lay_out, values))
        if "given" in entry and self.has_asides and not run.graph.steps[entry["step_id"]].is_private:
            laid.append(self.lay_out(entry["given"], is_aside=True))
        return laid
