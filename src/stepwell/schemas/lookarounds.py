"""Rewrites patterns with lookarounds, which a linear-time engine cannot match, as plain patterns."""

from collections.abc import Iterator

from stepwell.core.jsondata import JsonObject
from stepwell.schemas.patterns import MOST_SIZE, is_lookaround, tokens_of

_REPEATS = ("*", "+", "?", "{")


def split_lookaheads(pattern: str) -> JsonObject | None:
    """Returns the keywords that mean exactly what `^(?=a)(?!b)c` does, or None for any other pattern."""
    terms = list(_terms(pattern))
    if terms[:1] != [["^"]] or ["|"] in terms:
        return None
    count = next((at for at, term in enumerate(terms[1:]) if term[0] not in ("(?=", "(?!")), len(terms) - 1)
    tests, rest = terms[1 : count + 1], [token for term in terms[count + 1 :] for token in term]
    inner = [token for test in tests for token in test[1:]]
    if not tests or any(map(is_lookaround, inner + rest)) or "".join(rest).startswith(_REPEATS):
        return None
    return {"pattern": "^" + "".join(rest), "allOf": [_condition(test) for test in tests]}


def without_lookarounds(pattern: str) -> str:
    """Returns the pattern with its lookarounds left out, so that it admits at least what it did."""
    kept: list[str] = []
    depth = 0
    for token in tokens_of(pattern):
        if depth or is_lookaround(token):
            depth += token.startswith("(") - (token == ")")
        else:
            kept.append(token)
    return "".join(kept)


def _condition(lookahead: list[str]) -> JsonObject:
    body = "".join(lookahead[1:-1])
    matches = {"pattern": f"^(?:{body})" if "|" in body else f"^{body.removeprefix('^')}"}
    # `pattern` passes whatever is not a string, so `not` alone would refuse all of that.
    return matches if lookahead[0] == "(?=" else {"not": {"type": "string", **matches}}


def _terms(pattern: str) -> Iterator[list[str]]:
    """Yields the tokens of each group and each other token at the top level. A broken pattern has none."""
    tokens = tokens_of(pattern) if len(pattern) <= MOST_SIZE else []
    if sum(token.startswith("(") for token in tokens) != tokens.count(")"):
        return
    term: list[str] = []
    depth = 0
    for token in tokens:
        term.append(token)
        depth += token.startswith("(") - (token == ")")
        if depth <= 0:
            yield term
            term = []
