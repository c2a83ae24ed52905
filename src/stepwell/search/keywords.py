"""BM25 over documents that are known by their slot, a small number."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Slots: TypeAlias = NDArray[np.intp]
Numbers: TypeAlias = NDArray[np.float32]
Mask: TypeAlias = NDArray[np.bool_]

_K1, _B = 1.2, 0.75
_EMPTY = (np.empty(0, np.intp), np.empty(0, np.float32))


class Postings:
    """An inverted index: for each key, the slots that have it and how often."""

    def __init__(self) -> None:
        self._counts: dict[Hashable, dict[int, int]] = {}
        self._arrays: dict[Hashable, tuple[Slots, Numbers]] = {}
        self._keys: dict[int, tuple[Hashable, ...]] = {}

    def put(self, slot: int, counts: Counter[str] | Mapping[Hashable, int]) -> None:
        self.remove(slot)
        self._keys[slot] = tuple(counts)
        for key, count in counts.items():
            self._counts.setdefault(key, {})[slot] = count
            self._arrays.pop(key, None)

    def remove(self, slot: int) -> None:
        for key in self._keys.pop(slot, ()):
            del self._counts[key][slot]
            self._arrays.pop(key, None)
            if not self._counts[key]:
                del self._counts[key]

    def of(self, key: Hashable) -> tuple[Slots, Numbers]:
        if key not in self._counts:
            return _EMPTY
        if key not in self._arrays:
            counts = self._counts[key]
            self._arrays[key] = np.fromiter(counts, np.intp), np.fromiter(counts.values(), np.float32)
        return self._arrays[key]


def bm25(query: list[str], postings: Postings, lengths: Numbers, visible: Mask) -> tuple[Numbers, Numbers]:
    """Returns each slot's score, and the share of the query that it has, with rare terms counting for more.

    Every statistic comes from the slots in `visible`, so the others have no bearing on any score."""
    scores, shares = np.zeros_like(lengths), np.zeros_like(lengths)
    documents = int(np.count_nonzero(visible))
    average = max(float((lengths * visible).sum()) / max(documents, 1), 1)
    damping = _K1 * (1 - _B) + (_K1 * _B / average) * lengths
    whole = 0.0
    for term in dict.fromkeys(query):
        slots, counts = postings.of(term)
        frequency = int(np.count_nonzero(visible[slots]))
        idf = math.log((documents + 1) / (max(frequency, 1) + 0.5))
        whole += idf
        if frequency:
            scores[slots] += idf * (_K1 + 1) * counts / (counts + damping[slots])
            shares[slots] += idf
    return scores * visible, shares / (whole or 1)
