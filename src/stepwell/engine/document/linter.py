"""The linter: every fault of a workflow document at once, each at its place in the document as written."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json
from stepwell.core.messages import Message
from stepwell.engine.document.compiler import compile_parts, needs_format_2, needs_format_3
from stepwell.engine.document.format import Definition, WorkflowDocument
from stepwell.engine.document.salvage import salvage
from stepwell.engine.document.settings import setting_faults
from stepwell.engine.lint.draft import Doubt, Draft
from stepwell.engine.lint.known import Known
from stepwell.engine.lint.references import (
    Moment,
    condition_faults,
    shape_at,
    spelling_faults,
    template_faults,
    values_faults,
)
from stepwell.engine.lint.routes import route_faults
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.step import ForEach
from stepwell.engine.steps.base import STEP_ID, CompiledStep
from stepwell.engine.values.bindings import ExprBinding, PathBinding
from stepwell.engine.values.paths import EACH, part_at
from stepwell.schemas.dialects import upgrade

MAX_OPENINGS = 20_000
# A hint searches every known name, so the search for faults has to end somewhere.
_MOST_PROBLEMS = 150


@dataclass(frozen=True)
class Report:
    problems: list[Problem]
    warnings: list[Problem]
    document: Json
    """The document as it was judged and is to be stored: with its `format`, and its schemas in 2020-12."""


def lint(data: Json, known: Known | None = None) -> Report:
    """Lints a document. Without `known`, it takes roles, tools, agents and entities on trust."""
    document, misshapen, stand_ins = salvage(data)
    if (upgraded := _upgraded(data, document, stand_ins)) != data:
        document, misshapen, stand_ins = salvage(upgraded)
    # The format comes second, since only an upgraded schema shows whether it declares attachments.
    if (stored := _with_format(upgraded, document)) != upgraded:
        document, misshapen, stand_ins = salvage(stored)
    problems, warnings = dict.fromkeys(misshapen), dict[Problem, None]()
    for finding in _findings(document, stand_ins, known):
        if len(problems) >= _MOST_PROBLEMS:
            break
        if not _is_replaced(finding.path, stand_ins):
            found = warnings if isinstance(finding, Doubt) else problems
            found[Problem(finding.path, finding.message)] = None
    return Report(list(problems), list(warnings), stored)


def _is_replaced(place: Path, stand_ins: set[Path]) -> bool:
    return any(place[:length] in stand_ins for length in range(len(place) + 1))


def _upgraded(data: Json, document: WorkflowDocument, stand_ins: set[Path]) -> Json:
    """Gives a copy of the data with its schemas in the one dialect that the engine reads."""
    upgraded = copy.deepcopy(data)
    places: list[Path] = [("input_schema",)]
    for at, step in document.written_steps:
        if (compiled := step.compile()).submit is not None:
            places.append((*at, *compiled.schema_place(document.form)))
    for place in (each for each in places if not _is_replaced(each, stand_ins)):
        holder = part_at(upgraded, place[:-1])
        if isinstance(holder.get(place[-1]), dict):
            holder[place[-1]] = upgrade(holder[place[-1]])
    return upgraded


def _with_format(data: Json, document: WorkflowDocument) -> Json:
    if needs_format_3(document):
        return {"format": 3} | {key: value for key, value in data.items() if key != "format"}
    return {"format": 2, **data} if needs_format_2(document) and "format" not in data else data


def _findings(document: WorkflowDocument, stand_ins: set[Path], known: Known | None) -> Iterator[Problem]:
    distinct = _with_distinct_ids(document)
    compiled, edges, output = compile_parts(distinct)
    steps = {step.id: step for step in compiled}
    places = {step.id: at for at, step in distinct.written_steps}
    places = {key: places[key.partition(":")[0]] for key in steps}
    sound = [edge for edge in edges if edge.source in steps and edge.target in steps]
    if document.definition is None:
        # Only `back_to` can lead wrongly here, and the task's own rules report that.
        sound = [e for e in sound if e.kind != "action" or places[e.target] <= places[e.source]]
    lost_edges = any(path[:1] == ("definition",) and len(path) == 2 for path in stand_ins)
    draft = Draft(
        written=document.as_json(),
        form=document.form,
        input_schema=document.input_schema,
        subject_entity=document.subject.entity if document.subject else None,
        subject_is_single=document.subject is not None and document.subject.arity == "single",
        discloses=document.discloses,
        graph=Graph(compiled, sound, output),
        edges_are_whole=not lost_edges and (document.definition is None or len(sound) == len(edges)),
        places=places,
        steps={key: step for key, step in steps.items() if STEP_ID.fullmatch(key)},
        declared_output=lambda draft, key: steps[key].declared_output(draft),
        stand_ins=stand_ins,
        known=known,
    )
    yield from setting_faults(draft, document)
    yield from _step_list_faults(document)
    for step in steps.values():
        if step.condition is not None:
            yield from condition_faults(
                draft, step.condition, Moment.of(draft, step), (*places[step.id], "if")
            )
        if step.for_each is not None:
            yield from _for_each_faults(draft, step, step.for_each, (*places[step.id], "for_each"))
        yield from step.faults(draft, places[step.id])
    yield from values_faults(draft, output, Moment(None), ("output",))
    if document.format == 1 and needs_format_2(document):
        fault = Message(
            "lint.format_1", "here `$expr` and `$text` are plain data. For bindings, write `format: 2`"
        )
        yield Doubt(("format",), fault)
    yield from route_faults(draft, edges if document.definition else [])


def _for_each_faults(draft: Draft, step: CompiledStep, for_each: ForEach, at: Path) -> Iterator[Problem]:
    if not step.takes_for_each:
        yield Problem.at(
            at,
            "lint.no_for_each",
            'a step of the kind "{kind}" cannot have it. Put the step in a child workflow, and run that for '
            "each item",
            kind=step.kind,
        )
        return
    items, moment = for_each.items, Moment(step.id, of_whole=True)
    yield from spelling_faults(draft, draft.written_at(at), at)
    if faults := list(template_faults(draft, items, moment, at)):
        yield from faults
    elif not isinstance(items, list | PathBinding | ExprBinding):
        yield Problem.at(at, "lint.not_a_list", "expected a binding that gives a list, or a list")
    elif isinstance(items, PathBinding) and not items.take_all:
        types = shape_at(draft, moment, items.path).types
        if EACH in items.path or (types and "array" not in types):
            yield Problem.at(
                at,
                "lint.one_value",
                "this gives one value, and not the list. End the path at the list, or take all values "
                'with "all_from" (in a graph, "take": "all")',
            )


def _step_list_faults(document: WorkflowDocument) -> Iterator[Problem]:
    first: dict[str, Path] = {}
    written = document.written_steps
    for at, step in written:
        if first.setdefault(step.id, at) != at:
            yield Problem.at(
                (*at, "id"),
                "lint.step_twice",
                '"{id}" is already the id of steps[{index}]. Give each step its own',
                id=step.id,
                index=first[step.id][-1],
            )
    if (openings := sum(step.max_rounds for _, step in written)) > MAX_OPENINGS:
        yield Problem.at(
            written[0][0][:-1],
            "lint.openings",
            "their `max_rounds` add up to {openings:,}, and the limit is {limit:,}. Lower some",
            openings=openings,
            limit=MAX_OPENINGS,
        )


def _with_distinct_ids(document: WorkflowDocument) -> WorkflowDocument:
    """Sets each step with a repeated id apart, under an id that nothing can name."""
    steps: dict[str, Json] = {}
    for at, step in document.written_steps:
        key = f"{step.id} {at[-1]}" if step.id in steps else step.id
        steps[key] = step.model_copy(update={"id": key})
    if document.definition is None:
        return document.model_copy(update={"steps": [*steps.values()]})
    definition = Definition.model_construct(steps=[*steps.values()], edges=document.definition.edges)
    return document.model_copy(update={"definition": definition})
