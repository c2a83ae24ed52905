"""What can be told about an expression without its data: the paths it names, and what could never work.

Every branch is followed, with the types that each value may have. An operation is a fault only if it fails
for all of them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import reduce
from itertools import product

from stepwell.cel.evaluation import Declarations
from stepwell.cel.syntax import Call, ExpressionError, Int, Literal, Loop, Name, Node, Select, Uint, spell
from stepwell.cel.values import TYPES, Meter, Mismatch, OverBudget, from_json, no_loop, type_name
from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import Declarer, Message, message_of
from stepwell.core.text import hint
from stepwell.schemas.inference import Declared
from stepwell.schemas.messages import either

_PLAIN_SAMPLES: list[Json] = [Decimal(1), "1", True, [], {}, Int(1), Uint(1), b"1"]
_OTHER_SAMPLES = [datetime(2030, 1, 1, tzinfo=UTC), timedelta(1), TYPES["type"], None]
_SAMPLES: dict[str, Json] = {type_name(each): each for each in _PLAIN_SAMPLES + _OTHER_SAMPLES}
"""A value of each type, in the order in which messages name the types."""
_FROM_JSON = {"object": "map", "array": "list", "number": "double", "boolean": "bool", "null": "null_type"}
_WORDS = {"null_type": "null", "int": Message("cel.int", "an int"), "map": Message("cel.map", "an object")}
_NUMBERS = frozenset({"double", "int", "uint"})


@dataclass(frozen=True, slots=True)
class _Inferred:
    """What is known of a value: `paths` may hold it, and a list that the expression made has `items`."""

    types: frozenset[str] = frozenset(_SAMPLES)
    shape: Declared | None = None
    paths: tuple[Path, ...] = ()
    items: "_Inferred | None" = None


def _typed(*types: str) -> _Inferred:
    return _Inferred(frozenset(types))


def _declared(shape: Declared, paths: tuple[Path, ...]) -> _Inferred:
    return _Inferred(frozenset(_FROM_JSON.get(name, name) for name in shape.types), shape, paths)


def _either(options: list[_Inferred]) -> _Inferred:
    if len(options) <= 1:
        return options[0] if options else _Inferred()
    items = [
        option.items or _Inferred(paths=_below(option, "*")) for option in options if "list" in option.types
    ]
    return _Inferred(
        frozenset().union(*(option.types for option in options)),
        paths=tuple(dict.fromkeys(path for option in options for path in option.paths))[:_MOST_PATHS],
        items=_either(items) if any(option.items for option in options) else None,
    )


_TAKES_ITEMS = {".join": frozenset({"string"})} | dict.fromkeys(
    ("sum", "math.greatest", "math.least"), _NUMBERS
)
_GIVES_ITEMS = {".split": _typed("string"), ".flatten": _Inferred()}
_NUMBERS_WORD, _STRINGS_WORD = Message("cel.numbers", "numbers"), Message("cel.strings", "strings")
# Chained loops can double them. What is left out was already noted as read in whole.
_MOST_PATHS = 32


def _below(known: _Inferred, part: str | int) -> tuple[Path, ...]:
    return tuple((*path, part) for path in known.paths)


class TypeChecker:
    """Collects the `paths` that an expression reads and, given the `schemas` of its roots, its `faults`."""

    def __init__(
        self,
        root: Node,
        declared: Declarations,
        schemas: Mapping[str, Json] | None,
        is_condition: bool = True,
    ) -> None:
        self._functions, self._by_step, self._schemas = declared.functions, declared.by_step, schemas
        self._meter = Meter()
        self._roots: dict[str, Declared] = {}
        self.faults: list[Message] = []
        self._add_fault = Declarer(self.faults.append)
        self.paths: dict[Path, None] = {}
        self._results: dict[tuple[object, ...], _Inferred] = {}
        result = self._used(root, {})
        if is_condition:
            self._need_truth(Message("cel.it", "it"), result)

    def _used(self, node: Node, variables: dict[str, _Inferred]) -> _Inferred:
        """Visits a value that is used as a whole, not just on the way to something inside it."""
        return self._note(self._visit(node, variables))

    def _note(self, known: _Inferred) -> _Inferred:
        inner: _Inferred | None = known
        while inner:
            self.paths.update(dict.fromkeys(inner.paths))
            inner = inner.items
        return known

    def _visit(self, node: Node, variables: dict[str, _Inferred]) -> _Inferred:
        if isinstance(node, Literal):
            return _typed(type_name(from_json(node.value)))
        if isinstance(node, Name):
            return variables.get(node.name) or self._root(node.name)
        if isinstance(node, Select):
            found = self._member(node.of, self._visit(node.of, variables), node.key)
            self.paths.update(dict.fromkeys(found.paths if node.testing else ()))
            return _typed("bool") if node.testing else found
        if isinstance(node, Loop):
            return self._loop(node, variables)
        if node.name == "_[_]":
            return self._pick(node, variables)
        if node.name == "@in" and isinstance(key := node.args[0], Literal) and type(key.value) is str:
            return self._key_test(key.value, node, variables)
        return self._call(node, [self._used(arg, variables) for arg in node.args])

    def _root(self, name: str) -> _Inferred:
        if name in TYPES:
            return _typed("type")
        if self._schemas is not None and name not in self._schemas:
            self._add_fault(
                "cel.no_root",
                "{name} has no value here. These do: {roots}",
                name=name,
                roots=", ".join(self._schemas),
            )
        if name in self._by_step:
            return replace(_typed("map"), paths=((name,),))
        return _declared(self._shape(name, (self._schemas or {}).get(name)), ((name,),))

    def _shape(self, name: str, schema: Json) -> Declared:
        if name not in self._roots:
            self._roots[name] = schema if isinstance(schema, Declared) else Declared.of(schema)
        return self._roots[name]

    def _member(self, written: Node, holder: _Inferred, key: str) -> _Inferred:
        paths = _below(holder, key)
        root = next((name for name in self._by_step if holder.paths == ((name,),)), "")
        if (steps := (self._schemas or {}).get(root)) is not None:
            if key not in steps:
                self._add_fault(
                    "cel.no_step",
                    "there is no step {name} with an output. {advice}",
                    name=brief(key),
                    advice=hint(key, steps),
                )
            return _declared(self._shape(f"{root}.{key}", steps.get(key)), paths)
        if "map" not in holder.types:
            path, kind = spell(written), _spoken(holder)
            fault = Message(
                "cel.keyless",
                "{path} is {kind}, so it has no key {key}",
                path=path,
                kind=kind,
                key=brief(key),
            )
            if "list" in holder.types and key in ("length", "size"):
                fault = Message("cel.list_size", "{fault}. Use size(list)", fault=fault)
            elif "list" in holder.types:
                fault = Message(
                    "cel.use_map", "{fault}. Use list.map(x, x.{key}) or list[0]", fault=fault, key=key
                )
            self.faults.append(fault)
        elif holder.shape and key != "*":
            if why := holder.shape.fault(key):
                self._add_fault("cel.in", "in {path}, {why}", path=spell(written), why=why)
            return _declared(holder.shape.child(key), paths)
        return _Inferred(paths=paths)

    def _item(self, holder: _Inferred, at: str | int) -> _Inferred:
        if holder.items:
            return holder.items
        if holder.shape and holder.types - {"null_type"} == {"list"}:
            return _declared(holder.shape.child(at), _below(holder, at))
        if holder.shape and "map" in holder.types and not holder.shape.keys and "list" in holder.types:
            return replace(_declared(holder.shape.child(at), _below(holder, at)), types=frozenset(_SAMPLES))
        return _Inferred(paths=_below(holder, at))

    def _pick(self, node: Call, variables: dict[str, _Inferred]) -> _Inferred:
        of, index = node.args
        holder, indexes = self._visit(of, variables), self._used(index, variables)
        fixed = index.value if isinstance(index, Literal) else None
        if type(fixed) is str:
            return self._member(of, holder, fixed)
        by_position = "list" in holder.types and indexes.types & _NUMBERS
        if not by_position and not (
            "map" in holder.types and (not holder.shape or "string" in indexes.types)
        ):
            self._add_fault(
                "cel.index",
                "{path} is {kind}, which {index} cannot pick from",
                path=spell(of),
                kind=_spoken(holder),
                index=_spoken(indexes),
            )
        return self._item(holder, int(fixed) if type(fixed) is Int and fixed >= 0 else "*")

    def _key_test(self, key: str, node: Call, variables: dict[str, _Inferred]) -> _Inferred:
        """Visits `"key" in object`, which names a key just as `has` does."""
        holder = self._visit(node.args[1], variables)
        if holder.types - {"null_type"} != {"map"}:
            return self._call(node, [_typed("string"), self._used(node.args[1], variables)])
        self.paths.update(dict.fromkeys(self._member(node.args[1], holder, key).paths))
        return _typed("bool")

    def _loop(self, node: Loop, variables: dict[str, _Inferred]) -> _Inferred:
        over = self._visit(node.over, variables)
        if not over.types & {"list", "map"}:
            self.faults.append(no_loop(spell(node.over), _spoken(over)))
        item = _typed("string") if over.paths and "list" not in over.types else self._item(over, "*")
        before = len(self.paths)
        inside = {**variables, node.variable: item}
        test = Message("cel.test", "the test of {macro}", macro=node.macro.replace("map", "filter"))
        self._need_truth(test, self._used(node.test, inside))
        result = self._visit(node.result, inside) if node.result else None
        if result and node.macro == "sortBy":
            self._need_order(self._note(result))
            result = item
        named = list(self.paths)[before:] + list(result.paths if result else ())
        for path in over.paths or item.paths:
            if not any(other[: len(path)] == path for other in named):
                self.paths[path] = None
        return _Inferred(frozenset({"list"}), items=result) if result else _typed("bool")

    def _call(self, node: Call, args: list[_Inferred]) -> _Inferred:
        if node.name in ("_&&_", "_||_"):
            for arg in args:
                self._need_truth(Message("cel.side", "each side of {sign}", sign=node.name[1:3]), arg)
            return _typed("bool")
        if node.name == "_?_:_":
            self._need_truth(Message("cel.before", "the condition before ?"), args[0])
            return _either(args[1:])
        if node.name in ("[]", "{}"):
            return _Inferred(frozenset({"list"}), items=_either(args)) if node.name == "[]" else _typed("map")
        if node.name == "dyn":
            return _Inferred(paths=args[0].paths)
        self._try_constants(node)
        self._compare(node, args)
        self._need_items(node.name, args[0])
        if (key := (node.name, *(arg.types for arg in args))) not in self._results:
            self._results[key] = self._result(node, args)
        if (result := self._results[key]).types != {"list"}:
            return result
        items = _GIVES_ITEMS.get(node.name) or _either([self._item(arg, "*") for arg in args])
        return replace(result, items=items)

    def _need_items(self, name: str, holder: _Inferred) -> None:
        if name in _TAKES_ITEMS and not (items := self._item(holder, "*")).types & _TAKES_ITEMS[name]:
            self._add_fault(
                "cel.list_items",
                "{name} takes a list of {wanted}, but each item is {kind}. Make one with list.map(x, x.key)",
                name=name.removeprefix("."),
                wanted=_NUMBERS_WORD if "int" in _TAKES_ITEMS[name] else _STRINGS_WORD,
                kind=_spoken(items),
            )

    def _need_order(self, key: _Inferred) -> None:
        if key.types <= {"list", "map", "type", "null_type"}:
            self._add_fault(
                "cel.no_order", "the key of sortBy is {kind}, which has no order", kind=_spoken(key)
            )

    def _result(self, node: Call, args: list[_Inferred]) -> _Inferred:
        types: set[str] = set()
        mismatches = []
        for samples in product(*([_SAMPLES[name] for name in _SAMPLES if name in arg.types] for arg in args)):
            try:
                types.add(type_name(self._functions[node.name, len(args)](Meter(), *samples)))
            except Mismatch as error:
                mismatches.append(message_of(error))
            except ExpressionError:
                types.add(node.name if node.name in _SAMPLES else "int")
        if not types:
            self.faults.append(mismatches[0])
        return _typed(*types) if types else _Inferred()

    def _try_constants(self, node: Call) -> None:
        """Reports a pattern, time or zone that is written out and is not valid."""
        last = node.args[-1]
        if not (isinstance(last, Literal) and node.name[-1].isalpha()) or node.name in ("@in", ".substring"):
            return
        receiver = {"round": Decimal(1)}.get(node.name, _SAMPLES["timestamp"] if ".get" in node.name else "")
        try:
            self._functions[node.name, len(node.args)](
                self._meter, *[receiver] * (len(node.args) - 1), from_json(last.value)
            )
        except Mismatch:
            return
        except ExpressionError as error:
            self.faults.append(message_of(error))
        except OverBudget:
            self._add_fault(
                "cel.costly", "its patterns are together past the limit of work for one expression"
            )

    def _compare(self, node: Call, args: list[_Inferred]) -> None:
        """Reports a comparison that CEL allows though it never holds, such as `this.count == "3"`."""
        if node.name not in ("_==_", "_!=_"):
            return
        left, right = (arg.types | _NUMBERS if arg.types & _NUMBERS else arg.types for arg in args)
        if not left & right and {"null_type"} not in (left, right):
            sign, one, other = node.name[1:3], *map(_spoken, args)
            self._add_fault(
                "cel.unequal",
                "{sign} compares {one} with {other}, which are never equal",
                sign=sign,
                one=one,
                other=other,
            )

    def _need_truth(self, what: str, known: _Inferred) -> None:
        if "bool" not in known.types:
            self._add_fault(
                "cel.not_bool",
                "{what} must be true or false, but is {kind}. Compare it with something",
                what=what,
                kind=_spoken(known),
            )


def _spoken(known: _Inferred) -> str:
    names = (name for name in _SAMPLES if name in known.types)
    words = [_WORDS.get(name) or Message("cel.a_type", "a {name}", name=name) for name in names]
    return reduce(either, words) if words else ""
