"""An index in memory that is changed one document at a time, and searched as one caller sees it."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Generic, Literal, TypeAlias, TypeVar

import numpy as np

from stepwell.search.embedder import Embedder
from stepwell.search.keywords import Mask, Numbers, Postings, bm25
from stepwell.search.terms import terms

K = TypeVar("K", bound=Hashable)
Match: TypeAlias = Literal["strong", "possible"]

_STRONG_SHARE = 0.5
_STRONG_COSINE = 0.5
_KEYWORD_WEIGHT, _KEYWORD_MIDPOINT = 0.2, 10


@dataclass(frozen=True)
class Hit(Generic[K]):
    key: K
    score: float
    match: Match


@dataclass(frozen=True)
class Ranking(Generic[K]):
    hits: list[Hit[K]]
    fallback_reason: str | None
    """Why only keywords were used, or None if meaning was too."""


class Index(Generic[K]):
    """A search index in which each document is in one partition, and a search names those it may see."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._lock = Lock()
        self._slots: dict[K, int] = {}
        self._documents: dict[int, tuple[K, tuple[str, ...]]] = {}
        self._free: list[int] = []
        self._terms, self._partitions = Postings(), Postings()
        self._lengths: Numbers = np.zeros(0, np.float32)
        self._embedded: Mask = np.zeros(0, np.bool_)
        self._vectors: Numbers | None = None
        self._waiting: set[int] = set()

    def put(self, key: K, texts: Sequence[str], partition: Hashable) -> None:
        """Adds or replaces a document: a name, a description and any more. The model reads their start."""
        with self._lock:
            slot = self._slots[key] if key in self._slots else self._new_slot(key)
            self._partitions.put(slot, {partition: 1})
            if self._documents.get(slot) != (key, tuple(texts)):
                self._write(slot, key, tuple(texts))

    def remove(self, key: K) -> None:
        with self._lock:
            if (slot := self._slots.pop(key, None)) is not None:
                self._terms.remove(slot)
                self._partitions.remove(slot)
                del self._documents[slot]
                self._free.append(slot)

    def search(
        self, query: str, partitions: Collection[Hashable], limit: int, without: K | None = None
    ) -> Ranking[K]:
        """Ranks documents: by meaning the nearest, and by keywords alone only those that share a term."""
        self._embedder.wake()
        wanted, vector = terms(query), self._embedder.embed(query)
        with self._lock:
            behind = vector is not None and (self._visible(partitions, without) & ~self._embedded).any()
        if behind:
            self._embedder.wait_for_queue()
        with self._lock:
            visible = self._visible(partitions, without)
            scores, shares = bm25(wanted, self._terms, self._lengths, visible)
            strong, found = shares >= _STRONG_SHARE, scores > 0
            reason = self._fallback_reason(query, vector, visible, found)
            if reason is None and vector is not None and self._vectors is not None:
                cosines = np.einsum("ij,j->i", self._vectors, vector)
                scores = cosines + _KEYWORD_WEIGHT * scores / (scores + _KEYWORD_MIDPOINT)
                strong, found = strong | (cosines >= _STRONG_COSINE), visible
            hits = [
                Hit(self._documents[slot][0], float(scores[slot]), "strong" if strong[slot] else "possible")
                for slot in _top_slots(scores, found, limit)
            ]
        return Ranking(hits, reason)

    def _fallback_reason(self, query: str, vector: Numbers | None, visible: Mask, found: Mask) -> str | None:
        if vector is None:
            return self._embedder.unavailable_reason
        if (visible & ~self._embedded).any():
            return "the index for searching by meaning is still being built"
        # A few short English words can pass for Vietnamese, so meaning gets a try if keywords find nothing.
        if not self._embedder.supports_language(query) and (found.any() or not query.isascii()):
            return "the model for searching by meaning does not read this language or spelling"
        return None

    def _visible(self, partitions: Collection[Hashable], without: K | None) -> Mask:
        visible = np.zeros_like(self._embedded)
        for partition in partitions:
            visible[self._partitions.of(partition)[0]] = True
        if without is not None and without in self._slots:
            visible[self._slots[without]] = False
        return visible

    def _new_slot(self, key: K) -> int:
        if not self._free:
            size = len(self._lengths)
            more = size // 4 + 16
            self._lengths = np.pad(self._lengths, (0, more))
            self._embedded = np.pad(self._embedded, (0, more))
            if self._vectors is not None:
                self._vectors = np.pad(self._vectors, ((0, more), (0, 0)))
            self._free = list(reversed(range(size, size + more)))
        self._slots[key] = self._free.pop()
        return self._slots[key]

    def _write(self, slot: int, key: K, texts: tuple[str, ...]) -> None:
        counts = Counter(term for text in texts for term in terms(text))
        self._documents[slot] = (key, texts)
        self._terms.put(slot, counts)
        self._lengths[slot], self._embedded[slot] = counts.total(), False
        if slot not in self._waiting:
            self._waiting.add(slot)
            self._embedder.enqueue(lambda: self._embed(slot))

    def _embed(self, slot: int) -> None:
        with self._lock:
            self._waiting.discard(slot)
            document = self._documents.get(slot)
        vector = self._embedder.embed_document(document[1]) if document else None
        with self._lock:
            if vector is not None and self._documents.get(slot) is document:
                if self._vectors is None:
                    self._vectors = np.zeros((len(self._lengths), len(vector)), np.float32)
                self._vectors[slot], self._embedded[slot] = vector, True


def _top_slots(scores: Numbers, found: Mask, limit: int) -> list[int]:
    """Returns the slots with the highest scores, highest first, and in their own order where they tie."""
    slots = np.flatnonzero(found)
    if len(slots) > limit:
        values = scores[slots]
        least = np.partition(values, -limit)[-limit]
        slots = np.concatenate([slots[values > least], slots[values == least]])[:limit]
    return [int(slot) for slot in slots[np.argsort(-scores[slots], kind="stable")]]
