"""Checks: the rules that an output must pass, beyond its schema."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Annotated, Literal, Self, TypeAlias, cast

from pydantic import Field, model_validator

from stepwell.core.errors import Path, Problem, format_path
from stepwell.core.jsondata import Json, brief, dumps
from stepwell.core.shapes import Shape
from stepwell.engine.expressions import ExpressionError, holds, reads
from stepwell.engine.matching import exact, identity, loose, occurring, whole, word_finder
from stepwell.engine.paths import EACH, Found, Scope, is_path, items_at, values_at
from stepwell.engine.shaping import OnePath, SomePaths, Text, tagged

Exists: TypeAlias = Callable[[str, list[str]], Collection[str]]
"""Given a catalog and ids, returns those of the ids that exist."""

# One check that fails on thousands of values must leave room in the refusal for the others.
_OWN_PROBLEMS = 10
_NAMED_VALUES = 50


class _Rule(Shape):
    says: Text
    """The rule in a sentence. It is shown with the step and quoted when it fails."""


class SubsetOf(_Rule):
    """Every value at `path` is among those at `of`."""

    kind: Literal["subset-of"]
    path: OnePath
    of: SomePaths


class Covers(_Rule):
    """Every value at `of`, or else in `values`, is among those at `path`."""

    kind: Literal["covers"]
    path: OnePath
    of: SomePaths | None = None
    values: list[Json] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.of is None) == (self.values is None):
            raise ValueError('give exactly one of "of" (a path) and "values" (a fixed list)')
        return self


class MentionedIn(_Rule):
    """Every value at `path` is quoted from a text at `in`, ignoring case and spacing."""

    kind: Literal["mentioned-in"]
    path: OnePath
    in_: SomePaths = Field(alias="in")


class ExcludesWords(_Rule):
    """No text under `path` has any of `words` (whole words or phrases, in any case)."""

    kind: Literal["excludes-words"]
    path: OnePath
    words: list[Text] = Field(min_length=1)


class DistinctAtLeast(_Rule):
    """`path` has at least `count` different values."""

    kind: Literal["distinct-at-least"]
    path: OnePath
    count: int = Field(ge=0)


class InCatalog(_Rule):
    """Every value at `path` is an id in `catalog`."""

    kind: Literal["exists"]
    path: OnePath
    catalog: Literal["workflow", "tool"]


class Expr(_Rule):
    """The CEL expression `expr` is true."""

    kind: Literal["expr"]
    expr: Text


KINDS = ("subset-of", "covers", "mentioned-in", "excludes-words", "distinct-at-least", "exists", "expr")
Check: TypeAlias = Annotated[
    SubsetOf | Covers | MentionedIn | ExcludesWords | DistinctAtLeast | InCatalog | Expr,
    Field(discriminator="kind"),
    tagged("kind", KINDS),
]


def paths_of(check: Check) -> Iterator[tuple[Path, Path]]:
    """Where in the check each of its paths is written, and the path."""
    for key, attribute in (("path", "path"), ("of", "of"), ("in", "in_")):
        written = getattr(check, attribute, None) or []
        if is_path(written):
            yield (key,), tuple(written)
        else:
            yield from (((key, index), tuple(path)) for index, path in enumerate(written))


def failures(check: Check, scope: Scope, exists: Exists) -> list[Problem]:
    """Empty if the check passes. A problem's path is within the output."""
    problems = []
    for at, fault in _faults(check, scope, exists):
        path = at[1:] if at[:1] == ("this",) else ()
        problems.append(Problem(path, f'fails the check "{check.says}": {fault}', check.says))
    return problems


def _faults(check: Check, scope: Scope, exists: Exists) -> Iterable[tuple[Path, str]]:
    if isinstance(check, Expr):
        return _expr(check, scope)
    found = items_at(check.path, scope)
    match check:
        case SubsetOf():
            return _subset_of(check, found, scope)
        case Covers():
            return _covers(check, found, scope)
        case MentionedIn():
            return _mentioned_in(check, found, scope)
        case ExcludesWords():
            return _excludes_words(check, found)
        case DistinctAtLeast():
            return _distinct_at_least(check, found)
        case InCatalog():
            return _in_catalog(check, list(found), exists)


def _subset_of(check: SubsetOf, found: Iterable[Found], scope: Scope) -> Iterator[tuple[Path, str]]:
    allowed = {identity(value, exact): value for _, value in _gather(check.of, scope)}
    strangers = [(at, value) for at, value in found if identity(value, exact) not in allowed]
    if strangers:
        choices = _some(list(allowed.values()), lambda value: brief(value, 60), 10) or "nothing"
        yield from _each(check, strangers, f"is not in {_spell(check.of)}, which has {choices}")


def _covers(check: Covers, found: Iterable[Found], scope: Scope) -> Iterator[tuple[Path, str]]:
    wanted = _gather(check.of, scope) if check.of else (((), value) for value in check.values or ())
    present = {identity(value, exact) for _, value in found} | {identity(None, exact)}
    missing = {key: each for each in wanted if (key := identity(each[1], exact)) not in present}
    if missing:
        yield _stem(check.path), f"{_spell(check.path)} is missing {_some([*missing.values()], _located)}"


def _mentioned_in(check: MentionedIn, found: Iterable[Found], scope: Scope) -> Iterator[tuple[Path, str]]:
    # A value with no text in it counts as blank: otherwise `true` would pass for a quotation.
    leaves = [leaf for each in found for leaf in list(_leaves(*each)) or [each]]
    quotes = [_quote(value) for _, value in leaves]
    texts = (
        loose(value) if isinstance(value, str) else dumps(value)
        for each in _gather(check.in_, scope)
        for _, value in _leaves(*each)
    )
    mentioned = occurring(set(quotes) - {""}, texts)
    invented = [leaf for leaf, quote in zip(leaves, quotes, strict=True) if quote not in mentioned]
    return _each(check, invented, f"does not occur in {_spell(check.in_)}; copy it word for word from there")


def _excludes_words(check: ExcludesWords, found: Iterable[Found]) -> Iterator[tuple[Path, str]]:
    find = word_finder(check.words)
    texts = ((at, value) for each in found for at, value in _leaves(*each) if isinstance(value, str))
    return _each(check, [(at, word) for at, text in texts for word in find(text)], "must not be used")


def _distinct_at_least(check: DistinctAtLeast, found: Iterable[Found]) -> Iterator[tuple[Path, str]]:
    seen: set[str] = set()
    repeats = []
    for each in found:
        if (key := identity(each[1], loose)) in seen:
            repeats.append(each)
        seen.add(key)
    if len(seen) < check.count:
        fault = f"{_spell(check.path)} needs {check.count} different values and has {len(seen)}"
        yield _stem(check.path), f"{fault}. Repeated: {_some(repeats, _located)}" if repeats else fault


def _in_catalog(check: InCatalog, found: list[Found], exists: Exists) -> Iterator[tuple[Path, str]]:
    ids = list(dict.fromkeys(value for _, value in found if isinstance(value, str)))
    known = set(exists(check.catalog, ids)) if ids else set()
    unknown = [(at, value) for at, value in found if not (isinstance(value, str) and value in known)]
    return _each(check, unknown, f"is not the id of a {check.catalog} that this run can use")


def _expr(check: Expr, scope: Scope) -> Iterator[tuple[Path, str]]:
    try:
        if not holds(check.expr, scope):
            yield (), f"`{check.expr}` is false{_values_read(check.expr, scope)}"
    except ExpressionError as error:
        yield (), f"`{check.expr}` could not be evaluated: {error}"


def _values_read(source: str, scope: Scope) -> str:
    named = []
    for path in dict.fromkeys(reads(source)):
        # `steps` alone stands for every output, and is read only to ask which steps have one.
        if path != ("steps",) and (values := [value for _, value in islice(values_at(path, scope), 100)]):
            named.append(f"{_spell(list(path))} is {brief(values if EACH in path else values[0])}")
    return f", where {_some(named, str, _OWN_PROBLEMS)}" if named else ""


def _each(
    check: SubsetOf | MentionedIn | ExcludesWords | InCatalog, offenders: list[Found], fault: str
) -> Iterator[tuple[Path, str]]:
    for at, value in offenders[:_OWN_PROBLEMS]:
        yield at, f"{brief(value) if at[0] == 'this' else _located((at, value))} {fault}"
    if rest := offenders[_OWN_PROBLEMS:]:
        yield _stem(check.path), f"the same goes for {_some(rest, _located)}"


def _several(paths: SomePaths) -> list[Path]:
    return [tuple(path) for path in cast(list[Path], [paths] if is_path(paths) else paths)]


def _gather(paths: SomePaths, scope: Scope) -> Iterator[Found]:
    return (each for path in dict.fromkeys(_several(paths)) for each in items_at(path, scope))


def _leaves(at: Path, value: Json) -> Iterator[Found]:
    """The text and the numbers in a value, at any depth."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves((*at, key), item)
    elif value is not None and not isinstance(value, bool):
        yield at, value


def _quote(value: Json) -> str:
    if isinstance(value, str):
        return loose(value)
    return dumps(whole(value)) if type(value) in (int, float) else ""


def _stem(path: Iterable[str | int]) -> Path:
    return tuple(takewhile(lambda part: part != EACH, path))


def _spell(paths: SomePaths) -> str:
    return " or ".join(_place(path).replace(f".{EACH}", f"[{EACH}]") for path in _several(paths))


def _place(path: Path) -> str:
    return (format_path(path[1:]) or "the output") if path[0] == "this" else format_path(path)


def _located(found: Found) -> str:
    at, value = found
    return f"{brief(value)} (at {_place(at)})" if at else brief(value)


def _some(items: Sequence[Json], spell: Callable[[Json], str], most: int = _NAMED_VALUES) -> str:
    named = ", ".join(spell(item) for item in items[:most])
    return named if len(items) <= most else f"{named} and {len(items) - most:,} more"
