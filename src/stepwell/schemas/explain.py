"""Explains why a value fails a schema.

The library gives the verdicts, but would list all errors of all branches before returning the first. This
walk goes only where a verdict is "no", and stops when it has enough to say.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import chain, islice

from stepwell.core.errors import Path, Problem, format_path
from stepwell.core.jsondata import Json, JsonObject, brief
from stepwell.core.messages import Message, joined
from stepwell.core.text import hint
from stepwell.schemas.cost import MOST_WORK, CostEstimate
from stepwell.schemas.graph import SchemaGraph, applied_subschemas, in_place_closure, member_schemas
from stepwell.schemas.messages import describe, json_type, not_among, wrong_type
from stepwell.schemas.tree import admitted_types, map_subschemas, named_types

MOST_PROBLEMS = 100
_VERDICT_COST = 40
_MESSAGE_COST = 20_000
_DEEPEST = 100
_BRANCHES = 5
_UNEVALUATED = (
    ("unevaluatedItems", list, Message("schemas.items", "items")),
    ("unevaluatedProperties", dict, Message("schemas.keys", "keys")),
)


class Explainer:
    def __init__(self, graph: SchemaGraph, estimate: CostEstimate) -> None:
        self._graph = graph
        self._estimate = estimate
        self._budget: float = 2 * MOST_WORK

    def problems(self, value: Json) -> list[Problem]:
        found = list(islice(self._explain(self._graph.root, value, (), 0), MOST_PROBLEMS))
        return list(dict.fromkeys(found))

    def _accepts(self, part: Json, value: Json) -> bool:
        """Asks the validator for a verdict. Once the budget is spent it accepts, so the walk ends."""
        self._budget -= _VERDICT_COST + self._estimate.of(value)
        return self._budget < 0 or self._graph.accepts(part, value)

    def _visit(self, part: Json, value: Json, path: Path, depth: int) -> Iterator[Problem]:
        return iter(()) if self._accepts(part, value) else self._explain(part, value, path, depth + 1)

    def _explain(self, part: Json, value: Json, path: Path, depth: int) -> Iterator[Problem]:
        """Yields at least one problem for a value that `part` is known to refuse."""
        if part is False:
            yield Problem.at(path, "schemas.forbidden", "is not allowed; remove it")
            return
        self._budget -= _MESSAGE_COST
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
        declaring = in_place_closure([part]) if closing in part.keys() - {"additionalProperties"} else [part]
        for key, item in value.items():
            if self._budget < 0:
                return
            self._budget -= sum(
                _VERDICT_COST * (1 + len(each.get("patternProperties", ()))) for each in declaring
            )
            for inner in member_schemas(part, key):
                yield from self._visit(inner, item, (*path, key), depth)
            if closing not in part or any(_covers(each, key, part) for each in declaring):
                continue
            if part[closing] is False:
                self._budget -= _MESSAGE_COST
                yield Problem((*path, key), _unknown_key(key, declaring, value))
            else:
                yield from self._visit(part[closing], item, (*path, key), depth)

    def _names(self, part: JsonObject, value: JsonObject, path: Path, depth: int) -> Iterator[Problem]:
        for key in value if "propertyNames" in part else ():
            for problem in self._visit(part["propertyNames"], key, (*path, key), depth):
                message = Message("schemas.property_name", "this key {problem}", problem=problem.message)
                yield Problem(problem.path, message)

    def _items(self, part: JsonObject, value: list[Json], path: Path, depth: int) -> Iterator[Problem]:
        first = part.get("prefixItems", [])
        for at, item in enumerate(value if "items" in part else value[: len(first)]):
            inner = first[at] if at < len(first) else part["items"]
            yield from self._visit(inner, item, (*path, at), depth)
            if self._budget < 0:
                return

    def _contains(self, part: JsonObject, value: list[Json], path: Path) -> Iterator[Problem]:
        if "contains" not in part:
            return
        count = sum(self._accepts(part["contains"], item) for item in value if self._budget >= 0)
        least, most = part.get("minContains", 1), part.get("maxContains", len(value))
        if self._budget >= 0 and not least <= count <= most:
            if count < least:
                bound = Message("schemas.at_least", "at least {number}", number=least)
            else:
                bound = Message("schemas.at_most", "at most {number}", number=most)
            yield Problem.at(
                path,
                "schemas.contains",
                "must have {bound} of its items fit {schema}, but has {actual}",
                bound=bound,
                schema=_excerpt(part["contains"]),
                actual=count,
            )

    def _combined(self, part: JsonObject, value: Json, path: Path, depth: int) -> Iterator[Problem]:
        for inner in applied_subschemas(part, value, self._accepts):
            yield from self._visit(inner, value, path, depth)
        if "not" in part and self._accepts(part["not"], value) and self._budget >= 0:
            yield Problem(path, _forbidden(part["not"], value))
        for keyword in ("anyOf", "oneOf"):
            fitting = [branch for branch in part.get(keyword, ()) if self._accepts(branch, value)]
            if keyword in part and not fitting:
                yield from self._alternatives(part[keyword], value, path, depth)
            elif keyword == "oneOf" and len(fitting) > 1 and self._budget >= 0:
                yield Problem.at(
                    path,
                    "schemas.one_of",
                    "must fit exactly one alternative, but fits both {first} and {second}",
                    first=_excerpt(fitting[0]),
                    second=_excerpt(fitting[1]),
                )

    def _alternatives(self, branches: list[Json], value: Json, path: Path, depth: int) -> Iterator[Problem]:
        """Explains the alternative that was evidently meant, or else each of them."""
        self._budget -= 10 * _VERDICT_COST * len(branches)
        branches = [_dereferenced(branch) for branch in branches if branch is not False]
        if not branches:
            return
        if all(map(_options, branches)) and not any(value in _options(branch) for branch in branches):
            yield Problem(path, not_among([each for branch in branches for each in _options(branch)], value))
            return
        typed = [branch for branch in branches if json_type(value) in admitted_types(branch)]
        if not typed:
            yield Problem(path, wrong_type(set().union(*map(named_types, branches)), value))
            return
        if tag := _discriminator(typed, value):
            key, options = tag
            typed = [branch for branch, own in zip(typed, options, strict=True) if value[key] in own]
            if not typed:
                yield Problem((*path, key), not_among(list(chain(*options)), value[key]))
                return
        if len(typed) == 1:
            yield from self._explain(typed[0], value, path, depth + 1)
        else:
            yield Problem(path, self._each(typed, value, depth))

    def _each(self, branches: list[JsonObject], value: Json, depth: int) -> Message:
        listed: list[Message] = []
        for number, branch in enumerate(branches[:_BRANCHES], 1):
            problems = islice(self._explain(branch, value, (), depth + 1), 3)
            words = joined("; ", [joined(" ", [format_path(each.path), each.message]) for each in problems])
            listed.append(joined(" ", [f"({number})", words if len(words) <= 300 else words[:300]]))
        if len(branches) > _BRANCHES:
            message = Message("schemas.more_alternatives", "{number} more", number=len(branches) - _BRANCHES)
            listed.append(message)
        return Message(
            "schemas.any_of",
            "fits none of its alternatives. Mend one of them: {alternatives}",
            alternatives=reduce(_or_else, listed),
        )


def _or_else(first: Message, second: Message) -> Message:
    return Message("schemas.or_else", "{first}, or {second}", first=first, second=second)


def _forbidden(negated: Json, value: Json) -> Message:
    if isinstance(value, str) and isinstance(negated, dict) and negated.keys() - {"type"} == {"pattern"}:
        return Message(
            "schemas.not_pattern",
            "must not match the pattern {pattern}, but is {value}",
            pattern=negated["pattern"][:300],
            value=brief(value, 60),
        )
    return Message(
        "schemas.not",
        "must not fit {schema}, but is {value}",
        schema=_excerpt(negated),
        value=brief(value, 60),
    )


def _unexplained(part: JsonObject, value: Json) -> Message:
    for keyword, kind, what in _UNEVALUATED:
        if keyword in part and isinstance(value, kind):
            if part[keyword] is False:
                advice = Message("schemas.remove_them", "Remove them")
            else:
                advice = Message(
                    "schemas.they_must_fit", "They must fit {schema}", schema=_excerpt(part[keyword])
                )
            return Message(
                "schemas.unevaluated",
                "has {what} beyond those that the fitting parts of its schema declare. {advice}",
                what=what,
                advice=advice,
            )
    return Message("schemas.unfit", "does not fit its schema, {schema}", schema=_excerpt(part))


def _missing(part: JsonObject, value: JsonObject, path: Path) -> Iterator[Problem]:
    for key in part.get("required", ()):
        if key not in value:
            about = ""
            if inner := _dereferenced(part.get("properties", {}).get(key, {})):
                about = Message("schemas.its_schema", ". Its schema: {schema}", schema=_excerpt(inner))
            yield Problem.at((*path, key), "schemas.required", "is required, but missing{about}", about=about)
    for given, keys in part.get("dependentRequired", {}).items():
        for key in keys if given in value else ():
            if key not in value:
                yield Problem.at(
                    (*path, key),
                    "schemas.dependent_required",
                    "is required when {given} is given, but missing",
                    given=brief(given),
                )


def _covers(part: JsonObject, key: str, closing: JsonObject) -> bool:
    takes_the_rest = "additionalProperties" in part or "unevaluatedProperties" in part
    return (takes_the_rest and part is not closing) or bool(member_schemas(part, key))


def _unknown_key(key: str, declaring: list[JsonObject], value: JsonObject) -> Message:
    unused = [name for part in declaring for name in part.get("properties", ()) if name not in value]
    patterns = [pattern for part in declaring for pattern in part.get("patternProperties", ())]
    advice: list[str] = [hint(key, [name[:100] for name in unused[:200]])] if unused else []
    if patterns:
        message = Message("schemas.other_keys", "Other keys must match {patterns}.", patterns=brief(patterns))
        advice.append(message)
    return Message(
        "schemas.additional_property",
        "is not a key that the schema allows. Remove or rename it. {advice}",
        advice=joined(" ", advice),
    )


def _dereferenced(part: Json) -> Json:
    """Follows parts that are nothing but a reference, and returns the first that is more."""
    while isinstance(part, dict) and part.keys() == {"allOf"} and len(part["allOf"]) == 1:
        if not isinstance(part["allOf"][0], dict):
            break
        part = part["allOf"][0]
    return part


def _options(part: Json) -> list[Json]:
    if not isinstance(part, dict):
        return []
    return [part["const"]] if "const" in part else part.get("enum", [])


def _discriminator(branches: list[JsonObject], value: Json) -> tuple[str, list[list[Json]]] | None:
    """Finds a key of the value whose fixed values tell the alternatives apart, and those values."""
    for key in islice(branches[0].get("properties", ()), 20) if isinstance(value, dict) else ():
        options = [_options(_dereferenced(branch.get("properties", {}).get(key))) for branch in branches]
        if key in value and all(options) and any(own != options[0] for own in options):
            return key, options
    return None


def _excerpt(part: Json) -> str:
    """Quotes a part with its subschemas but not theirs, since the graph may have cycles."""
    if not isinstance(part, dict):
        return brief(part)
    shallow = map_subschemas(part, lambda inner: map_subschemas(_dereferenced(inner), lambda _: "..."))
    return brief(shallow, 160)
