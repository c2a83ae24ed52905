"""Tells from a completion's `usage` whether the model's server dropped part of the prompt.

Ollama cuts a prompt that overflows its context down to half of the context (older releases: to all of it),
answers as usual, and reports the tokens that it kept.
"""

import re

from stepwell.core.jsondata import Json

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = f"[^\\s\\x00-@\\[-`{{-\\x7f{_UNSPACED}]"
# Tokenizers split text about here before they merge anything, so each piece takes at least one token:
# a word, three digits, a run of signs that no word takes as its prefix, or a stretch of unspaced script.
_PIECE = re.compile(
    f"{_LETTER}{{1,32}}|[0-9]{{1,3}}|[!-/:-@\\[-`{{-~]{{1,128}}(?!{_LETTER})"
    "|[\u3400-\u9fff]{1,2}|[\u3040-\u30ff]{1,5}"
    f"|[{_UNSPACED}]{{1,10}}"
)
_MARGIN = 0.8
# No context is this small. Such a count is a placeholder, or leaves out cached tokens without saying so.
_SMALLEST_CONTEXT = 256


def fewest_tokens(text: str) -> int:
    """Returns a count that no common tokenizer goes below."""
    return int(sum(1 for _ in _PIECE.finditer(text)) * _MARGIN)


def tokens_kept(prompt: str, completion: Json) -> int | None:
    """Returns how many tokens the server read if they cannot be the whole prompt, and otherwise None."""
    read = _count(completion, "usage", "prompt_tokens")
    cached = max(
        _count(completion, "usage", "prompt_tokens_details", "cached_tokens"),
        _count(completion, "usage", "prompt_cache_hit_tokens"),
        _count(completion, "timings", "cache_n"),
    )
    # These are meant to be part of `prompt_tokens`, which they cannot be if they are more.
    read += cached if cached > read else 0
    # Gateways to Anthropic's models may count these apart.
    read += sum(_count(completion, "usage", f"cache_{use}_input_tokens") for use in ("read", "creation"))
    return read if _SMALLEST_CONTEXT <= read < fewest_tokens(prompt) else None


def _count(value: Json, *keys: str) -> int:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if type(value) is int else 0
