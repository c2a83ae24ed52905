"""The faults of a step's `for_each`."""

from collections.abc import Iterator

from stepwell.core.errors import Path, Problem
from stepwell.core.messages import Message
from stepwell.engine.lint.draft import Draft
from stepwell.engine.lint.references import Moment, shape_at, spelling_faults, template_faults
from stepwell.engine.machine.step import ForEach
from stepwell.engine.values.bindings import ExprBinding, PathBinding
from stepwell.engine.values.paths import EACH


def list_faults(draft: Draft, step_id: str, for_each: ForEach, at: Path) -> Iterator[Problem]:
    items, moment = for_each.items, Moment(step_id, of_whole=True)
    yield from spelling_faults(draft, draft.written_at(at), at)
    if faults := list(template_faults(draft, items, moment, at)):
        yield from faults
    elif not isinstance(items, list | PathBinding | ExprBinding):
        yield Problem(at, Message("lint.not_a_list", "expected a binding that gives a list, or a list"))
    elif isinstance(items, PathBinding) and not items.take_all:
        types = shape_at(draft, moment, items.path).types
        if EACH in items.path or (types and "array" not in types):
            fault = Message(
                "lint.one_value",
                "this gives one value, and not the list. End the path at the list, or take all values "
                'with "all_from" (in a graph, "take": "all")',
            )
            yield Problem(at, fault)
