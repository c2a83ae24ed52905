"""Why a value fails a schema.

The library gives the verdicts, but would list all errors of all branches before returning the first. This
walk goes only where a verdict is "no", and stops when it has enough to say.
"""

from collections.abc import Iterator
from itertools import chain, islice

from stepwell.core.errors import Path, Problem, format_path
from stepwell.core.jsondata import Json, JsonObject, brief
from stepwell.core.text import hint
from stepwell.schemas.cost import MOST_WORK, Estimate
from stepwell.schemas.graph import SchemaGraph, with_all_in_place
from stepwell.schemas.messages import describe, json_type, not_among, wrong_type
from stepwell.schemas.patterns import matcher
from stepwell.schemas.tree import with_subschemas

MOST_PROBLEMS = 100
_VERDICT = 40
_WORDING = 20_000
_DEEPEST = 100
_BRANCHES = 5


class Explainer:
    def __init__(self, graph: SchemaGraph, estimate: Estimate) -> None:
        self._graph = graph
        self._estimate = estimate
        self._left: float = 2 * MOST_WORK

    def problems(self, value: Json) -> list[Problem]:
        found = list(islice(self._explain(self._graph.root, value, (), 0), MOST_PROBLEMS))
        return list(dict.fromkeys(found))

    def _accepts(self, part: Json, value: Json) -> bool:
        """Once the allowance is spent, nothing more is found."""
        self._left -= _VERDICT + self._estimate.of(value)
        return self._left < 0 or self._graph.accepts(part, value)

    def _visit(self, part: Json, value: Json, path: Path, depth: int) -> Iterator[Problem]:
        return iter(()) if self._accepts(part, value) else self._explain(part, value, path, depth + 1)

    def _explain(self, part: Json, value: Json, path: Path, depth: int) -> Iterator[Problem]:
        """At least one problem, for a value that `part` is known to refuse."""
        if part is False:
            yield Problem(path, "is not allowed; remove it")
            return
        self._left -= _WORDING
        found = self._findings(part, value, path, depth) if depth < _DEEPEST else iter(())
        yield next(found, None) or Problem(path, _unexplained(part, value))
        yield from found

    def _findings(self, part: JsonObject, value: Json, path: Path, depth: int) -> Iterator[Problem]:
        errors = list(self._graph.own_errors(part, value))
        if mistyped := [error for error in errors if error.kind.name == "type" and "enum" not in part]:
            yield Problem(path, describe(mistyped[0]))
            return
        yield from (Problem(path, describe(error)) for error in errors if error.kind.name != "type")
        if isinstance(value, dict):
            yield from _missing(part, value, path)
            yield from self._members(part, value, path, depth)
            yield from self._names(part, value, path, depth)
        elif isinstance(value, list):
            yield from self._items(part, value, path, depth)
            yield from self._contains(part, value, path)
        yield from self._combined(part, value, path, depth)

    def _members(self, part: JsonObject, value: JsonObject, path: Path, depth: int) -> Iterator[Problem]:
        closing = "additionalProperties" if "additionalProperties" in part else "unevaluatedProperties"
        declaring = with_all_in_place([part]) if closing in part.keys() - {"additionalProperties"} else [part]
        for key, item in value.items():
            if self._left < 0:
                return
            self._left -= sum(_VERDICT * (1 + len(each.get("patternProperties", ()))) for each in declaring)
            for inner in _declared(part, key):
                yield from self._visit(inner, item, (*path, key), depth)
            if closing not in part or any(_covers(each, key, part) for each in declaring):
                continue
            if part[closing] is False:
                self._left -= _WORDING
                yield Problem((*path, key), _unknown_key(key, declaring, value))
            else:
                yield from self._visit(part[closing], item, (*path, key), depth)

    def _names(self, part: JsonObject, value: JsonObject, path: Path, depth: int) -> Iterator[Problem]:
        for key in value if "propertyNames" in part else ():
            for problem in self._visit(part["propertyNames"], key, (*path, key), depth):
                yield Problem(problem.path, f"this key {problem.message}")

    def _items(self, part: JsonObject, value: list[Json], path: Path, depth: int) -> Iterator[Problem]:
        first = part.get("prefixItems", [])
        for at, item in enumerate(value if "items" in part else value[: len(first)]):
            inner = first[at] if at < len(first) else part["items"]
            if not self._accepts(inner, item):
                yield from self._explain(inner, item, (*path, at), depth + 1)
            if self._left < 0:
                return

    def _contains(self, part: JsonObject, value: list[Json], path: Path) -> Iterator[Problem]:
        if "contains" not in part:
            return
        count = sum(self._accepts(part["contains"], item) for item in value if self._left >= 0)
        least, most = part.get("minContains", 1), part.get("maxContains", len(value))
        if self._left >= 0 and not least <= count <= most:
            bound = f"at least {least}" if count < least else f"at most {most}"
            yield Problem(
                path, f"must have {bound} of its items fit {_sketch(part['contains'])}, but has {count}"
            )

    def _combined(self, part: JsonObject, value: Json, path: Path, depth: int) -> Iterator[Problem]:
        applied = list(part.get("allOf", ()))
        if "if" in part:
            applied.append(part.get("then" if self._accepts(part["if"], value) else "else", True))
        if isinstance(value, dict):
            applied += [inner for key, inner in part.get("dependentSchemas", {}).items() if key in value]
        for inner in applied:
            yield from self._visit(inner, value, path, depth)
        if "not" in part and self._accepts(part["not"], value) and self._left >= 0:
            yield Problem(path, _forbidden(part["not"], value))
        for keyword in ("anyOf", "oneOf"):
            fitting = [branch for branch in part.get(keyword, ()) if self._accepts(branch, value)]
            if keyword in part and not fitting:
                yield from self._alternatives(part[keyword], value, path, depth)
            elif keyword == "oneOf" and len(fitting) > 1 and self._left >= 0:
                both = " and ".join(map(_sketch, fitting[:2]))
                yield Problem(path, f"must fit exactly one alternative, but fits both {both}")

    def _alternatives(self, branches: list[Json], value: Json, path: Path, depth: int) -> Iterator[Problem]:
        """Speaks of the alternative that was evidently meant, or else of each."""
        self._left -= 10 * _VERDICT * len(branches)
        branches = [_unwrapped(branch) for branch in branches if branch is not False]
        if not branches:
            return
        if all(map(_options, branches)) and not any(value in _options(branch) for branch in branches):
            yield Problem(path, not_among([each for branch in branches for each in _options(branch)], value))
            return
        typed = [branch for branch in branches if _admits_type(branch, value)]
        if not typed:
            yield Problem(path, wrong_type({name for branch in branches for name in _types(branch)}, value))
            return
        if tag := _tag(typed, value):
            key, options = tag
            typed = [branch for branch, own in zip(typed, options, strict=True) if value[key] in own]
            if not typed:
                yield Problem((*path, key), not_among(list(chain(*options)), value[key]))
                return
        if len(typed) == 1:
            yield from self._explain(typed[0], value, path, depth + 1)
        else:
            yield Problem(path, self._each(typed, value, depth))

    def _each(self, branches: list[JsonObject], value: Json, depth: int) -> str:
        said = []
        for number, branch in enumerate(branches[:_BRANCHES], 1):
            problems = islice(self._explain(branch, value, (), depth + 1), 3)
            words = "; ".join(f"{format_path(each.path)} {each.message}".strip() for each in problems)
            said.append(f"({number}) {words[:300]}")
        more = f", or {len(branches) - _BRANCHES} more" if len(branches) > _BRANCHES else ""
        return f"fits none of its alternatives. Mend one of them: {', or '.join(said)}{more}"


def _forbidden(negated: Json, value: Json) -> str:
    if isinstance(value, str) and isinstance(negated, dict) and negated.keys() - {"type"} == {"pattern"}:
        return f"must not match the pattern {negated['pattern'][:300]}, but is {brief(value, 60)}"
    return f"must not fit {_sketch(negated)}, but is {brief(value, 60)}"


def _unexplained(part: JsonObject, value: Json) -> str:
    for keyword, kind, what in (("unevaluatedItems", list, "items"), ("unevaluatedProperties", dict, "keys")):
        if keyword in part and isinstance(value, kind):
            mend = "Remove them" if part[keyword] is False else f"They must fit {_sketch(part[keyword])}"
            return f"has {what} beyond those that the fitting parts of its schema declare. {mend}"
    return f"does not fit its schema, {_sketch(part)}"


def _missing(part: JsonObject, value: JsonObject, path: Path) -> Iterator[Problem]:
    for key in part.get("required", ()):
        if key not in value:
            inner = _unwrapped(part.get("properties", {}).get(key, {}))
            yield Problem(
                (*path, key),
                "is required, but missing" + (f". Its schema: {_sketch(inner)}" if inner else ""),
            )
    for given, keys in part.get("dependentRequired", {}).items():
        for key in keys if given in value else ():
            if key not in value:
                yield Problem((*path, key), f"is required when {brief(given)} is given, but missing")


def _declared(part: JsonObject, key: str) -> list[Json]:
    named = [part["properties"][key]] if key in part.get("properties", ()) else []
    return named + [
        inner for pattern, inner in part.get("patternProperties", {}).items() if matcher(pattern)(key)
    ]


def _covers(part: JsonObject, key: str, closing: JsonObject) -> bool:
    takes_the_rest = part is not closing and (
        "additionalProperties" in part or "unevaluatedProperties" in part
    )
    return takes_the_rest or bool(_declared(part, key))


def _unknown_key(key: str, declaring: list[JsonObject], value: JsonObject) -> str:
    unused = [name for part in declaring for name in part.get("properties", ()) if name not in value]
    patterns = [pattern for part in declaring for pattern in part.get("patternProperties", ())]
    advice: list[str] = [hint(key, [name[:100] for name in unused[:200]])] if unused else []
    advice += [f"Other keys must match {brief(patterns)}."] if patterns else []
    return " ".join(["is not a key that the schema allows. Remove or rename it.", *advice])


def _unwrapped(part: Json) -> Json:
    """Past the parts that are nothing but a reference."""
    while isinstance(part, dict) and part.keys() == {"allOf"} and len(part["allOf"]) == 1:
        if not isinstance(part["allOf"][0], dict):
            break
        part = part["allOf"][0]
    return part


def _options(part: Json) -> list[Json]:
    if not isinstance(part, dict):
        return []
    return [part["const"]] if "const" in part else part.get("enum", [])


def _types(part: JsonObject) -> list[str]:
    named = part.get("type", [])
    return [named] if isinstance(named, str) else named


def _admits_type(part: JsonObject, value: Json) -> bool:
    kinds = {"number" if name == "integer" else name for name in _types(part)}
    return not kinds or json_type(value) in kinds


def _tag(branches: list[JsonObject], value: Json) -> tuple[str, list[list[Json]]] | None:
    """A key of the value whose fixed values tell the alternatives apart."""
    for key in islice(branches[0].get("properties", ()), 20) if isinstance(value, dict) else ():
        options = [_options(_unwrapped(branch.get("properties", {}).get(key))) for branch in branches]
        if key in value and all(options) and any(own != options[0] for own in options):
            return key, options
    return None


def _sketch(part: Json) -> str:
    """A part with its subschemas, and theirs left out, since the graph may have cycles."""
    if not isinstance(part, dict):
        return brief(part)
    return brief(
        with_subschemas(part, lambda inner: with_subschemas(_unwrapped(inner), lambda _: "...")), 160
    )
