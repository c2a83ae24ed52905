"""The faults of a schema itself."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import islice

import jsonschema_rs

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject, brief, dumps
from stepwell.core.text import hint
from stepwell.schemas import patterns
from stepwell.schemas.graph import KEYWORDS, MOST_PARTS, SchemaGraph, in_place, new_validator
from stepwell.schemas.lookarounds import split_lookaheads, without_lookarounds
from stepwell.schemas.messages import describe
from stepwell.schemas.tree import Tree, subschemas, with_subschemas

MOST_IN_PLACE = 2000
MOST_LINKS = 32
MOST_DYNAMIC_ANCHORS = 16
TOO_MANY_PARTS = Problem((), f"has more than the limit of {MOST_PARTS:,} subschemas; simplify it")
NOT_A_SCHEMA = 'must be a JSON Schema, such as {"type": "string"}'

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_FORMATS = frozenset(jsonschema_rs.known_formats(jsonschema_rs.Draft202012))
_REPLACED = {
    "additionalItems": '"prefixItems" with "items"',
    "dependencies": '"dependentRequired" or "dependentSchemas"',
    "$recursiveRef": '"$ref"',
    "min": '"minimum", "minLength" or "minItems"',
    "max": '"maximum", "maxLength" or "maxItems"',
    "regex": '"pattern"',
}
# Words that are one slip away from a keyword, yet no slip.
_OTHER_WORDS = frozenset({"cost", "when", "them", "than", "num", "terms", "cuid", "ulid"})
_SHOWN_ITEMS = 200


def written_faults(tree: Tree) -> Iterator[Problem]:
    """What is wrong with each part as it is written."""
    if len(tree.parts) > MOST_PARTS:
        yield TOO_MANY_PARTS
        return
    if sum("$dynamicAnchor" in node for _, node in tree.parts) > MOST_DYNAMIC_ANCHORS:
        yield Problem((), f'has more than the limit of {MOST_DYNAMIC_ANCHORS} "$dynamicAnchor"s; use "$ref"')
    for path, node in tree.parts:
        yield from (fault.under(*path) for fault in (*_malformed(node), *_ignored(node)))
    yield from _pattern_faults(tree)
    for path, reference in tree.dangling:
        yield Problem(path, _dangling(tree, reference))


def graph_faults(graph: SchemaGraph) -> Iterator[Problem]:
    """What is wrong with the way the parts refer to each other."""
    if len(graph.parts) > MOST_PARTS:
        yield TOO_MANY_PARTS
        return
    links = {id(part): [id(inner) for inner in in_place(part)] for part in graph.parts}
    try:
        order = list(TopologicalSorter(links).static_order())
    except CycleError as error:
        advice = 'Refer back only from inside "properties" or "items"'
        path = max((graph.paths[part] for part in error.args[1]), key=len)
        yield Problem(path, f"refers to itself for the same value, so checking would never end. {advice}")
        return
    yield from islice(_fan_out(graph, links, order), 1)
    yield from islice(_nested_contains(graph), 1)


def _fan_out(graph: SchemaGraph, links: dict[int, list[int]], order: list[int]) -> Iterator[Problem]:
    applied: dict[int, int] = {}
    chain: dict[int, int] = {}
    for part in order:
        applied[part] = 1 + sum(applied[inner] for inner in links[part])
        chain[part] = max((chain[inner] + 1 for inner in links[part]), default=0)
        if applied[part] > MOST_IN_PLACE:
            message = f"applies more than the limit of {MOST_IN_PLACE:,} subschemas to one value"
            yield Problem(graph.paths[part], f'{message}; use fewer "$ref", "allOf", "anyOf" and "oneOf"')
        if chain[part] > MOST_LINKS:
            message = (
                f'chains "$ref", "allOf" and the like past the limit of {MOST_LINKS} links for one value'
            )
            yield Problem(graph.paths[part], f"{message}; refer to the last one directly")


def _nested_contains(graph: SchemaGraph) -> Iterator[Problem]:
    """The one pairing whose results the library does not remember: each level doubles the work."""
    pending = [part["contains"] for part in graph.parts if isinstance(part.get("contains"), dict)]
    seen = set(map(id, pending))
    for part in pending:
        if "unevaluatedItems" in part:
            path = (*graph.paths[id(part)], "unevaluatedItems")
            yield Problem(path, 'is too costly to check inside "contains"; use "items"')
        for _, inner in subschemas(part):
            if id(inner) not in seen:
                seen.add(id(inner))
                pending.append(inner)


@cache
def _metaschema() -> jsonschema_rs.Validator:
    return new_validator({"$ref": _DIALECT}, formats=False)


def _malformed(node: JsonObject) -> Iterator[Problem]:
    own = with_subschemas(node, lambda _: True)
    if _metaschema().is_valid(own):
        return
    for keyword, held in own.items():
        if not _metaschema().is_valid({keyword: held}):
            found = [_reworded(error, node) for error in _metaschema().iter_errors({keyword: _trimmed(held)})]
            yield from found or [Problem((keyword,), "holds something that JSON Schema does not allow there")]


def _trimmed(value: Json, items: int = _SHOWN_ITEMS) -> Json:
    """The library lists every error before it returns the first."""
    if isinstance(value, dict):
        return {key: _trimmed(item, 10) for key, item in islice(value.items(), items)}
    return value[:items] if isinstance(value, list) else value


def _reworded(error: jsonschema_rs.ValidationError, node: JsonObject) -> Problem:
    path = tuple(error.instance_path)
    held: Json = node[str(path[0])]
    if path == ("type",):
        names = held if isinstance(held, list) else [held]
        wrong = next((name for name in names if name not in _TYPES), held)
        advice = (
            'Write "null" in quotes.'
            if wrong is None
            else hint(wrong if isinstance(wrong, str) else "", _TYPES)
        )
        return Problem(path, f"{brief(wrong)} is not a type. {advice}")
    if path == ("required",) and not isinstance(held, list):
        return Problem(path, 'must be a list of keys, written beside the "properties" that declares them')
    if path == ("items",) and isinstance(held, list):
        return Problem(
            path, 'must be one schema for all items; for one schema per position, use "prefixItems"'
        )
    if path in (("exclusiveMinimum",), ("exclusiveMaximum",)) and isinstance(held, bool):
        return Problem(path, f'must be the bound itself, as in "{path[0]}": 0')
    if error.kind.name == "type" and set(error.kind.value) == {"boolean", "object"}:
        return Problem(path, f"{NOT_A_SCHEMA}, not {brief(error.instance, 60)}")
    return Problem(path, describe(error))


def _ignored(node: JsonObject) -> Iterator[Problem]:
    """What the author meant as a rule, but a validator would pass over in silence."""
    if isinstance(dialect := node.get("$schema"), str) and dialect.removesuffix("#") != _DIALECT:
        yield Problem(("$schema",), f'is not a dialect that is supported. Remove it, or write "{_DIALECT}"')
    for key in node:
        if key in _REPLACED:
            yield Problem((key,), f"is not a keyword of JSON Schema 2020-12. Use {_REPLACED[key]}")
        elif key not in KEYWORDS and key != "$ref" and (meant := _misspelt(key, KEYWORDS | {"$ref"})):
            yield Problem((key,), f'is not a keyword, so it would check nothing. Did you mean "{meant}"?')
    name = node.get("format")
    if isinstance(name, str) and name not in _FORMATS and (meant := _misspelt(name, _FORMATS)):
        message = f'{brief(name)} is not a format, so it would check nothing. Did you mean "{meant}"?'
        yield Problem(("format",), message)


def _misspelt(name: str, known: frozenset[str]) -> str | None:
    """The known name that differs from `name` by letter case, punctuation and at most one slip."""
    if name.startswith("x-") or name in _OTHER_WORDS or len(name) > 30:
        return None
    return "uri" if name == "url" and "uri" in known else _slips(known).get(_letters(name))


def _letters(name: str) -> str:
    return re.sub(r"[-_$ ]", "", name.lower())


@lru_cache(maxsize=2)
def _slips(known: frozenset[str]) -> dict[str, str]:
    slips: dict[str, str] = {}
    for name in sorted(known):
        word = _letters(name)
        cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)] if len(word) > 3 else []
        for head, tail in cuts:
            slips[head + tail[1:]] = slips[head + tail[1:2] + tail[:1] + tail[2:]] = name
            for letter in "abcdefghijklmnopqrstuvwxyz":
                slips[head + letter + tail] = slips[head + letter + tail[1:]] = name
    return slips | {_letters(name): name for name in known}


def _patterns(tree: Tree) -> Iterator[tuple[Path, str]]:
    for path, node in tree.parts:
        if isinstance(node.get("pattern"), str):
            yield (*path, "pattern"), node["pattern"]
        if isinstance(node.get("patternProperties"), dict):
            yield from (((*path, "patternProperties", key), key) for key in node["patternProperties"])


def _pattern_faults(tree: Tree) -> Iterator[Problem]:
    size = 0
    for path, pattern in _patterns(tree):
        size += max(patterns.measure(pattern).size, 10)
        if fault := patterns.pattern_fault(pattern):
            yield Problem(path, f"the pattern {brief(pattern, 60)} {fault}{_replacement(path, pattern)}")
        elif size > patterns.MOST_SIZE:
            yield Problem(path, f"the schema's patterns are together {patterns.TOO_LARGE}")
        if size > patterns.MOST_SIZE:
            return


def _replacement(path: Path, pattern: str) -> str:
    """Says what to write in place of a pattern whose only fault is its lookarounds."""
    if len(pattern) > patterns.MOST_SIZE or patterns.pattern_fault(plain := without_lookarounds(pattern)):
        return ""
    if path[-1] == "pattern" and (split := split_lookaheads(f"^{pattern}")):
        return f". To test them at the start of the text, write {dumps(split)[1:-1]}"
    return f'. Write {dumps(plain)}, which admits more, and put what is left in a check or under "not"'


def _dangling(tree: Tree, reference: str) -> str:
    if not reference.startswith("#"):
        advice = 'Nothing is fetched: copy it under "$defs" and refer to "#/$defs/name"'
        return f"{brief(reference)} leads outside this schema. {advice}"
    defined = [path for path, _ in tree.parts if len(path) == 2 and path[0] in ("$defs", "definitions")]
    names = [f"#/{holder}/{name}" for holder, name in defined[:_SHOWN_ITEMS]]
    advice = hint(reference, names) if names else 'Define it under "$defs", at the top of this same schema.'
    return f"{brief(reference)} leads to no subschema. {advice}"
