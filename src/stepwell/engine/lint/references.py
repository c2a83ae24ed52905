"""The faults of the parts that steps share, above all whether what a path names can be there to read."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

from stepwell.cel.syntax import ExpressionError
from stepwell.core.errors import Path, Problem, format_path
from stepwell.core.jsondata import Json, JsonObject, brief
from stepwell.core.messages import Message, message_of
from stepwell.core.shape_errors import expected
from stepwell.core.text import hint
from stepwell.engine.lint.draft import STEP, Doubt, Draft, unknown
from stepwell.engine.machine.step import ForEach, Step
from stepwell.engine.values.bindings import (
    COMPUTED,
    LITERAL,
    Binding,
    Computed,
    PathBinding,
    as_binding,
    bindings_in,
)
from stepwell.engine.values.expressions import CEL
from stepwell.engine.values.paths import EACH, ITEM_ROOTS, ROOTS, STEP_ROOTS, is_path
from stepwell.engine.values.validators import A_PATH
from stepwell.schemas.inference import Declared
from stepwell.schemas.validation import schema_faults

_MISSING_ROOT = {
    "this": Message(
        "lint.no_this",
        '"this" is an output under check, and there is none here. Name a step: ["steps", "<id>", ...]',
    ),
    "record": Message(
        "lint.record", '"record" needs a `subject` with arity "single". With "multiple" the root is "records"'
    ),
    "records": Message(
        "lint.records",
        '"records" needs a `subject` with arity "multiple". With "single" the root is "record"',
    ),
}
_MISSING_ROOT |= dict.fromkeys(
    ITEM_ROOTS,
    Message(
        "lint.no_item",
        '"item" and "index" are there only in what a step with `for_each` is given, and in its checks. '
        "Its `if` and its edges are for the whole step",
    ),
)
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+")
_SPELLING = {
    "list": Message(
        "lint.in_list", 'In the list form a binding is exactly {{"from": path}} or {{"all_from": path}}'
    ),
    "graph": Message(
        "lint.in_graph",
        'In the graph form a binding is exactly {{"$kind": "binding", "values": path}}, with "take": "all" '
        "for all values",
    ),
}


@dataclass(frozen=True)
class Moment:
    """When something is read: as a step opens, or as it finishes."""

    step_id: str | None
    """None stands for the run's end."""
    finished: bool = False
    this: str | None = None
    """The step whose output is `this`, if there is one."""
    each: Path | None = None
    """The path of the items that are `each`, in a check that has them."""
    own_roots: Mapping[str, Json] = field(default_factory=dict)
    """The schemas of the roots that only this check's expressions have."""
    of_whole: bool = False
    """Whether it is read once for a step with `for_each`, and not for each item."""
    in_gate: bool = False

    @classmethod
    def of(cls, draft: Draft, step: Step) -> "Moment":
        """Gives the moment at which a step is reached. For a gate, that is as its subject finishes."""
        if step.subject is not None and step.id in draft.graph.gate_ids:
            return cls(step.subject, finished=True, this=step.subject, in_gate=True)
        return cls(step.id, this=step.subject, of_whole=True)

    def for_each(self, draft: Draft) -> ForEach | None:
        """Gives the list whose item is there to read, if any."""
        step = None if self.of_whole else draft.steps.get(self.step_id or "")
        return step.for_each if step else None

    def this_schema(self, draft: Draft) -> JsonObject | None:
        outputs = draft.outputs if self.sees_one_answer(draft) else draft.roots["steps"]
        return outputs.get(str(self.this))

    def sees_one_answer(self, draft: Draft) -> bool:
        """Tells whether `this` is an item's output or a vote, and not the output of the step as a whole."""
        step = draft.steps.get(self.this or "")
        return bool(self.for_each(draft) or (self.in_gate and step and step.counts_votes))


def shape_at(draft: Draft, moment: Moment, path: Path) -> Declared:
    """Gives what is declared of the values at a path."""
    root, rest, for_each = str(path[0]), path[1:], moment.for_each(draft)
    if root == "this":
        shape = (
            Declared.of(moment.this_schema(draft))
            if moment.sees_one_answer(draft)
            else draft.declared("steps", moment.this)
        )
    elif root == "index":
        shape = Declared.of({"type": "integer"})
    elif root == "item" and for_each and isinstance(for_each.items, PathBinding) and for_each.items.path:
        return shape_at(draft, replace(moment, of_whole=True), for_each.sources(path)[0])
    elif root in STEP_ROOTS and rest:
        shape, rest = draft.declared(root, str(rest[0])), rest[1:]
    else:
        shape = draft.declared(root) if root in draft.roots and root not in STEP_ROOTS else Declared.of(None)
    return reduce(Declared.child, rest, shape)


def with_each(draft: Draft, moment: Moment, path: Path) -> Moment:
    """Gives the moment of a check that is applied to each value at a path."""
    shape = shape_at(draft, moment, path)
    if "array" in shape.types:
        shape, path = shape.child(EACH), (*path, EACH)
    return replace(moment, each=path, own_roots={"each": shape})


def path_faults(draft: Draft, path: Path, moment: Moment, at: Path) -> Iterator[Problem]:
    if not is_path(list(path)):
        yield Problem.at(at, "lint.not_path", "expected {path}", path=A_PATH)
    elif path[0] == "each" and moment.each is not None:
        yield from path_faults(draft, (*moment.each, *path[1:]), moment, at)
    elif (root := str(path[0])) not in ROOTS:
        advice = hint(root, ROOTS)
        if "." in root:
            advice = Message(
                "lint.dotted",
                "Give each key as an item of its own: {path}",
                path=brief(root.split(".") + list(path[1:])),
            )
        elif root in draft.steps:
            advice = Message("lint.output_at", "A step's output is at {path}", path=brief(["steps", *path]))
        yield Problem.at(
            at, "lint.root", "a path cannot start at {root}. {hint}", root=brief(path[0]), hint=advice
        )
    elif root in STEP_ROOTS:
        yield from _step_path_faults(draft, path, moment, at)
    elif root == "this" and moment.this is not None:
        yield from _key_faults(shape_at(draft, moment, ("this",)), path, 1, at)
    elif root in ITEM_ROOTS and (for_each := moment.for_each(draft)):
        yield from _key_faults(shape_at(draft, moment, (root,)), path, 1, at)
        yield from _secrecy_faults(draft, for_each.sources(path), at)
    elif root not in draft.roots:
        yield Problem(at, _MISSING_ROOT[root])
    else:
        yield from _key_faults(draft.declared(root), path, 1, at)
        yield from _root_faults(draft, path, at)


def template_faults(draft: Draft, template: Json, moment: Moment, at: Path) -> Iterator[Problem]:
    for binding in bindings_in(template):
        place = (*at, *binding.at)
        if isinstance(binding, PathBinding):
            yield from path_faults(draft, binding.path, moment, place)
        elif isinstance(binding, Computed):
            try:
                for source in binding.expressions():
                    yield from condition_faults(draft, source, moment, place, gives_value=True)
            except ExpressionError as error:
                yield Problem(place, message_of(error))


def values_faults(draft: Draft, values: JsonObject | None, moment: Moment, at: Path) -> Iterator[Problem]:
    """Yields the faults of an object of named values, such as a step's `given`."""
    if not values:
        return
    if as_binding(written := draft.written_at(at), draft.form):
        yield Problem.at(at, "lint.unnamed", 'each value needs a name: {{"some name": binding}}')
    else:
        yield from spelling_faults(draft, {key: written[key] for key in written if key in values}, at)
    yield from template_faults(draft, values, moment, at)


def object_schema_faults(schema: JsonObject, at: Path, *, type_required: bool = True) -> Iterator[Problem]:
    if faults := schema_faults(schema, at):
        yield from faults
    elif schema.get("type", None if type_required else "object") != "object":
        message = Message("lint.not_object", 'must be "object". Put the value under a key in "properties"')
        yield Problem((*at, "type"), message)


def email_faults(people: Iterable[Json], at: Path) -> Iterator[Problem]:
    for index, person in enumerate(people):
        if not isinstance(person, Binding) and not (isinstance(person, str) and _EMAIL.fullmatch(person)):
            fault = Message("lint.email", "expected an email address or a binding")
            if isinstance(person, str):
                fault = expected(Message("lint.an_email", "an email address"), person)
            yield Problem((*at, index), fault)


def spelling_faults(draft: Draft, written: Json, at: Path) -> Iterator[Problem]:
    """Finds what was meant as a binding, and would be passed on as plain data."""
    if as_binding(written, draft.form):
        if written.get("take", "all") not in ("all", "first"):
            yield Problem.at((*at, "take"), "lint.take", 'expected "all", or no `take` for the first value')
    elif isinstance(written, dict) and not written.keys().isdisjoint(COMPUTED):
        fault = Message(
            "lint.not_computed",
            'this is passed on as it stands. "$expr" or "$text" is a binding only as an object\'s one key, '
            'with a text in quotes. For data, use {{"$literal": ...}}',
        )
        yield Doubt(at, fault)
    elif _resembles_binding(written):
        fault = Message(
            "lint.not_binding",
            "this is not a binding, so it is passed on as it stands. {spelling}, where path is a list. "
            'For data, use {{"$literal": ...}}',
            spelling=_SPELLING[draft.form],
        )
        yield Doubt(at, fault)
    elif isinstance(written, list) or (isinstance(written, dict) and written.keys() != {LITERAL}):
        for key, item in written.items() if isinstance(written, dict) else enumerate(written):
            yield from spelling_faults(draft, item, (*at, key))


def condition_faults(
    draft: Draft, source: str, moment: Moment, at: Path, *, gives_value: bool = False
) -> Iterator[Problem]:
    this = {} if moment.this is None else {"this": moment.this_schema(draft)}
    for_each = moment.for_each(draft)
    item = {root: shape_at(draft, moment, (root,)) for root in ITEM_ROOTS if for_each}
    roots = draft.roots | this | item | dict(moment.own_roots)
    yield from (Problem(at, fault) for fault in CEL.faults(source, roots, is_condition=not gives_value))
    for path in CEL.reads(source):
        if path[0] == "each" and moment.each is not None:
            path = (*moment.each, *path[1:])
        if path[0] in STEP_ROOTS and len(path) > 1 and path[1] in draft.steps:
            yield from _step_root_faults(draft, str(path[0]), str(path[1]), moment, at)
        yield from _root_faults(draft, path, at)
        if for_each and path[0] in ITEM_ROOTS:
            yield from _secrecy_faults(draft, for_each.sources(path), at)


def trigger_condition_faults(draft: Draft, source: str, at: Path) -> Iterator[Problem]:
    roots = {"record": draft.roots.get("record")}
    yield from (Problem(at, fault) for fault in CEL.faults(source, roots))
    yield from _secrecy_faults(draft, (path for path in CEL.reads(source) if path[0] == "record"), at)


def output_faults(draft: Draft, step_id: str, moment: Moment, at: Path) -> Iterator[Problem]:
    """Yields why a step can have no standing output at that moment."""
    if (step := draft.steps.get(step_id)) is None:
        yield unknown(at, STEP, step_id, draft.steps)
    elif not step.has_output:
        yield Problem.at(
            at,
            "lint.no_output",
            '"{id}" is a step of the kind "{kind}", which has no output',
            id=step_id,
            kind=step.kind,
        )
    elif moment.step_id is None:
        return
    elif step_id == moment.step_id:
        if moment.finished and moment.for_each(draft):
            yield Problem.at(
                at,
                "lint.own_items",
                'a check sees one item of "{id}" at a time. Its output is "this"',
                id=step_id,
            )
        elif not moment.finished:
            yield Problem.at(
                at, "lint.itself", '"{id}" is this very step, which cannot have finished yet', id=step_id
            )
    elif draft.comes_after(step_id, moment.step_id):
        yield Problem.at(
            at,
            "lint.later",
            '"{id}" cannot have finished yet: it comes after "{reader}". Name an earlier step. (A '
            "step that is sent back is told why in its `feedback`.)",
            id=step_id,
            reader=moment.step_id,
        )
    elif draft.order.rules_out(moment.step_id, step_id):
        fault = Message(
            "lint.off_branch",
            '"{id}" never has an output on the branch that leads to "{reader}"',
            id=step_id,
            reader=moment.step_id,
        )
        yield Doubt(at, fault)


def _step_path_faults(draft: Draft, path: Path, moment: Moment, at: Path) -> Iterator[Problem]:
    if len(path) < 2 or path[1] == EACH or not isinstance(path[1], str):
        yield Problem.at(
            at, "lint.which", 'after "steps" comes the id of one step. {advice}', advice=hint("", draft.steps)
        )
        return
    yield from _step_root_faults(draft, str(path[0]), path[1], moment, at)
    yield from _key_faults(draft.declared(str(path[0]), path[1]), path, 2, at)


def _step_root_faults(draft: Draft, root: str, step_id: str, moment: Moment, at: Path) -> Iterator[Problem]:
    """Yields why a step can have nothing under a root. In a loop, any step can have a `previous` output."""
    looks_back = root == "previous" and (
        moment.step_id in draft.order.repeatable or not draft.edges_are_whole
    )
    yield from output_faults(draft, step_id, Moment(None) if looks_back else moment, at)


def _key_faults(shape: Declared, path: Path, start: int, at: Path) -> Iterator[Problem]:
    for index in range(start, len(path)):
        if fault := shape.fault(path[index]):
            yield Problem.at(at, "lint.at", "at {path}, {fault}", path=format_path(path[:index]), fault=fault)
            return
        shape = shape.child(path[index])


def _root_faults(draft: Draft, path: Path, at: Path) -> Iterator[Problem]:
    if path[0] == "input" and draft.input_schema is None and ("input_schema",) not in draft.stand_ins:
        fault = Message(
            "lint.no_input", "this reads the input, but there is no `input_schema` to ask the starter for it"
        )
        yield Doubt(at, fault)
    yield from _secrecy_faults(draft, [path], at)


def _secrecy_faults(draft: Draft, paths: Iterable[Path], at: Path) -> Iterator[Problem]:
    for path in paths:
        if path[0] in ("record", "records") and draft.subject_entity:
            for name in path[1:2] if path[0] == "record" else path[2:3]:
                yield from draft.secrecy_faults(draft.subject_entity, str(name), at)


def _resembles_binding(value: Json) -> bool:
    if not isinstance(value, dict):
        return False
    path = value.get("from", value.get("all_from"))
    parts: Json = path.split(".") if isinstance(path, str) else path
    return value.get("$kind") == "binding" or (is_path(parts) and parts[0] in ROOTS)
