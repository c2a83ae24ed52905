"""Searches folded text for many passages or words at once."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable

from ahocorasick_rs import AhoCorasick, Implementation

_FEW = 8
# Thai, Lao, Burmese, Khmer, kana and Han are written without spaces, so a word may start anywhere.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"
)
# Folded text holds no white space but the plain space, which frees these to be marks.
BETWEEN_TEXTS, _MAY_START, _MAY_END = "\n", "\t", "\r"


def occurring(quotes: Collection[str], texts: Iterable[str]) -> set[str]:
    """Gives the quotes that lie within one of the texts. No quote may be blank or have a line break."""
    corpus = BETWEEN_TEXTS.join(texts)
    if len(quotes) <= _FEW:
        return {quote for quote in quotes if quote in corpus}
    # Quotes that end in one another ("a", "aa", "aaa") would all match at every position. So each such
    # chain is bisected: a quote that occurs settles its endings, and one that does not, its extensions.
    chains = _suffix_chains(quotes)
    occurs: dict[str, bool] = {}
    for power in reversed(range(max(depth for _, depth in chains.values()).bit_length())):
        batch = [quote for quote, (_, depth) in chains.items() if depth % 2**power == 0]
        batch = [quote for quote in batch if quote not in occurs]
        found = set(_automaton(batch).find_matches_as_strings(corpus, overlapping=True))
        occurs.update((quote, quote in found) for quote in batch)
        for quote, (ending, _) in chains.items():
            if occurs.get(ending) is False:
                occurs[quote] = False
        for quote, (ending, _) in reversed(chains.items()):
            if ending and occurs.get(quote):
                occurs[ending] = True
    return {quote for quote, found_it in occurs.items() if found_it}


def word_finder(words: Iterable[str], readings: Callable[[str], set[str]]) -> Callable[[str], list[str]]:
    """Gives a function that lists those of the words and phrases that some reading of a text holds whole."""
    by_pattern = {_with_word_edges(max(sorted(readings(word)), key=len)): word for word in words}
    by_pattern.pop(_with_word_edges(""), None)
    automaton = _automaton(by_pattern)

    def find(text: str) -> list[str]:
        marked = BETWEEN_TEXTS.join(map(_with_word_edges, sorted(readings(text))))
        return [by_pattern[match] for match in dict.fromkeys(automaton.find_matches_as_strings(marked))]

    return find


def _automaton(patterns: Iterable[str]) -> AhoCorasick:
    return AhoCorasick(patterns, store_patterns=True, implementation=Implementation.ContiguousNFA)


def _suffix_chains(quotes: Iterable[str]) -> dict[str, tuple[str, int]]:
    """Gives each quote's longest ending among the others, and its depth in that chain, endings first."""
    chains: dict[str, tuple[str, int]] = {}
    chain = [""]
    for quote in sorted(set(quotes), key=lambda text: text[::-1]):
        while not quote.endswith(chain[-1]):
            chain.pop()
        chains[quote] = (chain[-1], len(chain))
        chain.append(quote)
    return chains


def _with_word_edges(text: str) -> str:
    """Marks where a word may start and end, so that a plain search finds only whole words."""
    marks = {ord(char): f"{_MAY_END}{char}{_MAY_START}" for char in set(text) if not _continues_word(char)}
    return f"{_MAY_START}{text.translate(marks)}{_MAY_END}"


def _continues_word(char: str) -> bool:
    if char.isascii():
        return char.isalnum() or char == "_"
    return unicodedata.category(char)[0] in "LMN" and not _UNSPACED.match(char)
