"""The rules by which text is matched and expressions are evaluated.

They have a number, since a history must replay under the rules that it was made with.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from stepwell.cel.environment import Environment
from stepwell.core.jsondata import Json
from stepwell.engine.matcher.folding import fold, readings
from stepwell.engine.matcher.quotations import Sources
from stepwell.engine.values.expressions import CEL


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


def _mentioned(values: Sequence[Json], sources: Sequence[Json], within_words: bool) -> list[bool]:
    return Sources(sources, within_words).mention(values)


RULES = Rules(2, CEL, fold, readings, _mentioned)
