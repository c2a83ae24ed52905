"""The rules by which text is matched and expressions are evaluated.

They have a number, since a history must replay under the rules that it was made with.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from stepwell.cel.environment import Environment
from stepwell.cel.evaluation import Declarations
from stepwell.cel.functions import FUNCTIONS
from stepwell.cel.values import NUMBERS, Meter, mismatch
from stepwell.core.jsondata import Json
from stepwell.engine.checks.matcher.folding import fold, readings
from stepwell.engine.checks.matcher.quotations import Sources
from stepwell.engine.values.paths import ROOTS


@dataclass(frozen=True)
class Rules:
    number: int
    cel: Environment
    fold: Callable[[str], str]
    """Gives one text for all that count as the same value."""
    readings: Callable[[str], set[str]]
    """Gives the folded texts in which forbidden words are looked for."""
    mentioned: Callable[[Sequence[Json], Sequence[Json], bool], list[bool]]
    """Given values, sources and `within_words`, tells for each value whether a source mentions it."""
    timer_slack: timedelta = timedelta(0)
    """How much too early a wait or a timeout may end."""


def _mentions(meter: Meter, text: Json, value: Json) -> bool:
    if type(text) is not str or type(value) not in (str, *NUMBERS):
        raise mismatch("mentions", text, value)
    is_quote = type(value) is str
    if (key := ("mentions", is_quote, text)) not in meter.prepared:
        meter.spend(100 + len(text) * (1 if is_quote else 2))
        meter.prepared[key] = Sources([text])
    meter.spend(100 + 2 * len(value) + len(text) // 64 if is_quote else 10)
    sources: Sources = meter.prepared[key]
    return sources.mention([value if is_quote else Decimal(value)])[0]


def _mentioned(values: Sequence[Json], sources: Sequence[Json], within_words: bool) -> list[bool]:
    return Sources(sources, within_words).mention(values)


CEL = Environment(Declarations((*ROOTS, "each", "result"), {**FUNCTIONS, ("mentions", 2): _mentions}))
RULES = Rules(2, CEL, fold, readings, _mentioned)
