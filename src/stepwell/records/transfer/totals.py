"""Telling the rows that only add up those above them from the records of a file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from stepwell.records.transfer.sheets import Row
from stepwell.records.types import number_formats
from stepwell.records.types.base import Number

_LABEL = re.compile(
    r"\b(?:(?:sub|sous)?tota(?:l|ls|le|al|lt|ux)|sum|summa|som|suma|\w{0,8}summe|(?:ins)?gesamt\w{0,8}"
    r"|ergebnis|razem|celkem|összesen|yhteensä|toplam|итого|всего|tổng|tong|cộng|合[计計]|总计)\b",
    re.IGNORECASE,
)
_LONGEST_LABEL = 60


def is_labelled(cells: Sequence[Any], key_columns: Iterable[int]) -> bool:
    """Tells whether a row has a word such as "Total", then nothing but numbers, and no key of its own."""
    label = next(filter(None, cells), None)
    if type(label) is not str or len(label) > _LONGEST_LABEL or not _LABEL.search(label):
        return False
    return is_bare(["" if cell is label else cell for cell in cells], key_columns)


def is_bare(cells: Sequence[Any], key_columns: Iterable[int]) -> bool:
    """Tells whether a row has nothing but numbers, none of them a key or in its first column."""
    return not any(cells[at] for at in (0, *key_columns)) and all(_amounts(cell) for cell in cells if cell)


def find_totals(rows: Iterable[Row], labelled: dict[int, bool], columns: Iterable[int]) -> list[int]:
    """Finds the candidate lines that add up all the rows above, or those since the last total.

    `labelled` tells for each candidate whether it has a label. If so one sum is enough, and otherwise each
    of its numbers must be the sum of several.
    """
    whole, part, found = _Sums(), _Sums(), []
    for line, cells in rows:
        amounts = {at: each for at in columns if (each := _amounts(cells[at]))}
        if line in labelled:
            fewest, enough = (1, any) if labelled[line] else (2, all)
            fits = [
                whole.equal(at, each, fewest) or part.equal(at, each, fewest) for at, each in amounts.items()
            ]
            if fits and enough(fits):
                found.append(line)
                part = _Sums()
                continue
        whole.add(amounts)
        part.add(amounts)
    return found


class _Sums:
    """Each column's sum and count of numbers, under each decimal mark."""

    def __init__(self) -> None:
        self._sums: dict[tuple[int, str], Decimal] = defaultdict(Decimal)
        self._counts: dict[tuple[int, str], int] = defaultdict(int)

    def add(self, amounts: dict[int, dict[str, Decimal]]) -> None:
        for at, readings in amounts.items():
            for mark, amount in readings.items():
                self._sums[at, mark] += amount
                self._counts[at, mark] += 1

    def equal(self, at: int, readings: dict[str, Decimal], fewest: int) -> bool:
        for mark, total in readings.items():
            count, exponent = self._counts[at, mark], int(total.as_tuple().exponent)
            # Each row may have been rounded to the total's last digit before the file was saved.
            slack = Decimal(count).scaleb(min(exponent, -2)) / 2
            if total and count >= fewest and abs(self._sums[at, mark] - total) <= slack:
                return True
        return False


def _amounts(cell: Any) -> dict[str, Decimal]:
    if isinstance(cell, Number):
        return dict.fromkeys(("point", "comma"), Decimal(cell.text))
    if type(cell) is str:
        with suppress(ValueError):
            return {mark: Decimal(plain) for mark, plain in number_formats.readings(cell.strip()).items()}
    return {}
