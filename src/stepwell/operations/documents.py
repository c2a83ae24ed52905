"""Saving several documents together, all or nothing, through the operations that save each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from stepwell.core.errors import Code, Path, Problem, Refusal, over_limit
from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.core.messages import Message
from stepwell.core.shape_errors import unknown_key
from stepwell.core.shapes import Shape, parse
from stepwell.core.text import hint
from stepwell.operations.context import Context
from stepwell.operations.operation import Idempotency, Operation, operation

Operations = Mapping[str, Operation[Any, Any]]

# In the order of saving, since each may name the kinds before it. `save_<kind>(<kind>)` saves one.
SECTIONS = {
    "entities": "entity",
    "roles": "role",
    "tools": "tool",
    "agents": "agent",
    "events": "event",
    "workflows": "workflow",
    "dashboards": "dashboard",
}
WORKFLOW_KEYS = ("id", "label", "job", "steps", "definition")
"""A document with one of these is a workflow on its own."""
_CHILD = re.compile(r'"workflow_id":"([^"]*)"')
_MOST_ITEMS = 1000
_MOST_PROBLEMS = 10_000
"""Once there are so many, the remaining documents are not looked at."""


class ApplyDocuments(Shape):
    documents: Annotated[list[Any], Field(min_length=1, max_length=_MOST_ITEMS)]
    """Each is one workflow, or an object with lists of `entities`, `roles`, `tools`, `agents`, `events`,
    `workflows` and `dashboards`."""
    dry_run: bool = False
    """Change nothing, and return the `problems` instead of refusing."""
    take_over: bool = False
    """Also replace workflows that someone else wrote."""


class Saved(TypedDict):
    kind: str
    name: str


class Remark(TypedDict):
    path: list[str | int]
    message: str


class Applied(TypedDict):
    saved: list[Saved]
    problems: list[Remark]
    warnings: list[Remark]


@dataclass(frozen=True)
class _Item:
    kind: str
    value: JsonObject
    at: Path

    @property
    def name(self) -> str:
        return str(self.value.get("id") or self.value.get("key") or "")

    def place(self, problem: Problem) -> Problem:
        inside = problem.path[1:] if problem.path[:1] == (self.kind,) else problem.path
        return replace(problem, path=(*self.at, *inside))


def apply_operation(operations: Operations) -> Operation[ApplyDocuments, Applied]:
    def replay(ctx: Context, args: ApplyDocuments, kept: JsonObject) -> Applied:
        if args.dry_run:
            return apply_documents(ctx, args)
        return {"saved": kept["saved"], "problems": [], "warnings": []}

    @operation(
        "POST /documents", idempotency=Idempotency(("saved",), replay), destructive=True, moves_runs=True
    )
    def apply_documents(ctx: Context, args: ApplyDocuments) -> Applied:
        """Save entities, roles, tools, agents, events, workflows and dashboards together: all of them, or
        none. Each replaces the one with its id or key, and needs the same rights as saving it alone. Confirm
        with your user first."""
        work = _Applier(replace(ctx, after_commit=[]), operations, args.take_over)
        with ctx.db.begin_nested() as everything:
            work.apply(args.documents)
            if args.dry_run:
                everything.rollback()
            elif work.problems:
                code = work.codes.pop() if len(work.codes) == 1 else "VALIDATION_ERROR"
                message = Message(
                    "operations.documents_refused",
                    "Nothing was changed. Correct the documents and try again:",
                )
                raise Refusal(code, message, work.problems)
            else:
                ctx.after_commit.extend(work.ctx.after_commit)
        return {"saved": work.saved, "problems": _remarks(work.problems), "warnings": _remarks(work.warnings)}

    return apply_documents


def _count(document: Json) -> int:
    if not isinstance(document, dict) or document.keys() & WORKFLOW_KEYS:
        return 1
    return sum(
        len(each) if isinstance(each, list) else 1 for key, each in document.items() if key != "$schema"
    )


def _children_first(items: list[_Item]) -> list[_Item]:
    """Puts each workflow after those that it runs. Where they form a cycle, saving them reports that."""
    workflows = {item.name: index for index, item in enumerate(items) if item.kind == "workflow"}
    runs = {
        index: [workflows[each] for each in _CHILD.findall(dumps(item.value)) if each in workflows]
        for index, item in enumerate(items)
    }
    try:
        return [items[index] for index in TopologicalSorter(runs).static_order()]
    except CycleError:
        return items


def _remarks(problems: Sequence[Problem]) -> list[Remark]:
    return [{"path": list(each.path), "message": each.message} for each in problems]


@dataclass
class _Applier:
    ctx: Context
    operations: Operations
    take_over: bool
    saved: list[Saved] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    codes: set[Code] = field(default_factory=set)

    def apply(self, documents: list[Json]) -> None:
        if sum(map(_count, documents)) > _MOST_ITEMS:
            raise over_limit(
                "operations.too_many_documents",
                "The limit is {limit:,} things to save at once. Split them up.",
                limit=_MOST_ITEMS,
            )
        items = self._distinct(
            [item for index, each in enumerate(documents) for item in self._items(each, ("documents", index))]
        )
        self._create_forward_referenced([item for item in items if item.kind == "entity"])
        items = _children_first(items)
        for kind in SECTIONS.values():
            for item in items:
                if item.kind == kind and len(self.problems) < _MOST_PROBLEMS:
                    self._save(item)

    def _fault(self, path: Path, message: Message) -> None:
        self.problems.append(Problem(path, message))
        self.codes.add("VALIDATION_ERROR")

    def _items(self, document: Json, at: Path) -> Iterator[_Item]:
        if not isinstance(document, dict) or not document.keys() - {"$schema"}:
            message = Message(
                "operations.not_a_document",
                "expected one workflow, or an object with any of: {sections}",
                sections=", ".join(SECTIONS),
            )
            self._fault(at, message)
        elif document.keys() & WORKFLOW_KEYS:
            yield _Item("workflow", document, at)
        else:
            for section, listed in document.items():
                if section in SECTIONS:
                    yield from self._section(SECTIONS[section], listed, (*at, section))
                elif section != "$schema":
                    self._fault((*at, section), unknown_key(hint(section, SECTIONS)))

    def _section(self, kind: str, listed: Json, at: Path) -> Iterator[_Item]:
        if not isinstance(listed, list | None):
            message = Message(
                "operations.not_a_list", 'expected a list. In YAML, start each {kind} with "- "', kind=kind
            )
            self._fault(at, message)
            return
        for index, value in enumerate(listed or ()):
            if isinstance(value, dict):
                yield _Item(kind, value, (*at, index))
            else:
                advice = Message("operations.not_an_item", "expected an object: the {kind} itself", kind=kind)
                self._fault((*at, index), advice)

    def _distinct(self, items: list[_Item]) -> list[_Item]:
        first: dict[object, _Item] = {}
        for item in items:
            earlier = first.setdefault((item.kind, item.name or item.at), item)
            if earlier.value != item.value:
                message = Message(
                    "operations.given_twice",
                    'the {kind} "{name}" is given twice, differently. Keep one',
                    kind=item.kind,
                    name=item.name,
                )
                self._fault(item.at, message)
        return list(first.values())

    def _create_forward_referenced(self, entities: list[_Item]) -> None:
        """Makes each entity that an earlier one refers to, without its own references, so order is free."""
        wanted: set[str] = set()
        for item in entities:
            fields = item.value.get("fields")
            fields = [each for each in fields if isinstance(each, dict)] if isinstance(fields, list) else []
            if item.name in wanted and not self._exists(item.name):
                plain = [each for each in fields if "entity" not in each]
                # Whatever is wrong with it is reported when it is saved whole.
                with suppress(Refusal):
                    self._call("save_entity", {"entity": item.value | {"fields": plain}})
            wanted.update(str(each["entity"]) for each in fields if "entity" in each)

    def _exists(self, entity: str) -> bool:
        try:
            self._call("describe_entity", {"entity_id": entity})
        except Refusal as refusal:
            return refusal.code != "NOT_FOUND"
        return True

    def _save(self, item: _Item) -> None:
        more = {"take_over": True} if self.take_over and item.kind == "workflow" else {}
        try:
            result = self._call(f"save_{item.kind}", {item.kind: item.value, **more})
        except Refusal as refusal:
            self.codes.add(refusal.code)
            self.problems += map(item.place, refusal.as_problems())
            return
        self.saved.append({"kind": item.kind, "name": item.name})
        self.warnings += (item.place(Problem.from_json(each)) for each in result.get("warnings", ()))

    def _call(self, name: str, arguments: JsonObject) -> Any:
        called = self.operations[name]
        called.authorize(self.ctx.caller)
        args = parse(called.arguments, arguments, "the document")
        with self.ctx.db.begin_nested():
            return called(self.ctx, args)
