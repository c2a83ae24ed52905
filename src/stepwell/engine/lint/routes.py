"""The faults of edges, and the steps that no run can reach."""

from collections.abc import Iterator, Sequence

from stepwell.cel.syntax import ExpressionError
from stepwell.core.errors import Path, Problem
from stepwell.core.messages import Message, joined
from stepwell.engine.lint.draft import STEP, Doubt, Draft, unknown
from stepwell.engine.lint.references import Moment, condition_faults
from stepwell.engine.machine.graph import Edge, Graph, reachable
from stepwell.engine.machine.step import Step
from stepwell.engine.values.expressions import CEL

_LEAVES_ONLY = {
    "failed": Message("lint.a_check", "a check"),
    "action": Message("lint.a_task", "a human step"),
    "error": Message("lint.an_ask", 'an "ask" step or a child workflow'),
    "timeout": Message("lint.an_open", "a step that stays open"),
}
ONE_ACTION_EACH = Message(
    "lint.action_of_items",
    "each item has its own action, so none can lead the run on. Read `_action` in the step's `items` from "
    "a later step or edge",
)
_EDGE_OF_EVENT = {"failed": "error", "timed_out": "timeout"}
_FINISHED_WELL = ("always", "when", "action", "otherwise")


def route_faults(draft: Draft, written: Sequence[Edge]) -> Iterator[Problem]:
    """Yields the faults of the edges that the author wrote, and of the graph as a whole."""
    graph = draft.graph
    loops = {graph.edges[index] for index in graph.loops}
    for index, edge in enumerate(written):
        at = ("definition", "edges", index)
        for key, name in (("from", edge.source), ("to", edge.target)):
            if name not in draft.steps:
                yield unknown((*at, key), STEP, name, draft.steps)
        if edge.source in draft.steps:
            yield from _edge_faults(draft, edge, at)
        if edge in loops:
            yield from _loop_faults(graph, edge, at)
    if draft.edges_are_whole and not any(map(draft.is_stand_in, graph.steps.values())):
        yield from _never_opening(draft)
        for step in graph.steps.values():
            yield from _race_faults(draft, step) if step.join == "first" else ()


def _race_faults(draft: Draft, join: Step) -> Iterator[Problem]:
    graph, rivals = draft.graph, draft.graph.rivals(join.id)
    for source in graph.sources(join.id):
        if source not in rivals and graph.steps[source].events:
            fault = Message(
                "lint.not_withdrawn",
                '"{id}" also leads to "{other}", so it stays open when another step comes first. Lead its '
                "edges here, and branch afterwards",
                id=source,
                other=next(each for each in graph.onward(source) if each not in (*rivals, join.id)),
            )
            yield Doubt((*draft.places[join.id], "join"), fault)
    for step_id in _winning_unanswered(graph, join):
        yield Problem.at(
            (*draft.places[step_id], "if"),
            "lint.wins_unanswered",
            'whenever this is false, the step is passed over and at once wins the race to "{join}". Put the '
            'condition on a "when" edge into the step instead',
            join=join.id,
        )


def _winning_unanswered(graph: Graph, join: Step) -> list[str]:
    """Lists the steps with an `if` that are all that one branch of a race has to wait for."""
    rivals = {each: graph.steps[each] for each in graph.rivals(join.id)}
    passable = {each for each, step in rivals.items() if step.condition or not step.events}
    starts = [each for each in passable if not (sources := graph.sources(each)) or sources - rivals.keys()]
    from_start = reachable(starts, lambda key: passable.intersection(graph.onward(key)))
    to_join = reachable([join.id], lambda key: passable.intersection(graph.sources(key)))
    free = from_start & to_join
    return [each for each, step in rivals.items() if each in free and step.events]


def _edge_faults(draft: Draft, edge: Edge, at: Path) -> Iterator[Problem]:
    step = draft.steps[edge.source]
    if edge.condition is not None:
        this = step.id if step.has_output else step.subject
        yield from condition_faults(
            draft, edge.condition, Moment(step.id, True, this, of_whole=True), (*at, "if")
        )
    if draft.is_stand_in(step):
        return
    own = {*step.own_edges, *map(_EDGE_OF_EVENT.get, step.events)}
    if (what := _LEAVES_ONLY.get(edge.kind)) and edge.kind not in own:
        yield Problem.at(
            (*at, "kind"),
            "lint.edge_source",
            '"{kind}" edges leave only {what}, and "{id}" is not one',
            kind=edge.kind,
            what=what,
            id=step.id,
        )
    elif edge.kind == "timeout" and step.timeout is None:
        if (*draft.places[step.id], "timeout") not in draft.stand_ins:
            fault = Message("lint.timeout", '"{id}" has no `timeout`. Give it one, such as PT4H', id=step.id)
            yield Problem((*at, "kind"), fault)
    elif edge.action is not None and step.for_each is not None:
        yield Problem((*at, "kind"), ONE_ACTION_EACH)
    elif edge.action is not None and edge.action not in step.choices:
        yield unknown((*at, "action"), Message("lint.action", "action"), edge.action, step.choices)


def _loop_faults(graph: Graph, edge: Edge, at: Path) -> Iterator[Problem]:
    goes_back = Message(
        "lint.endless", 'this goes back to "{id}" every time, so the loop would never end', id=edge.target
    )
    if edge.kind == "always" and not _has_way_out(graph, edge):
        advice = Message("lint.use_when", 'Use "when" with an `if`, or "failed" from a check')
        yield Problem((*at, "kind"), joined(". ", [goes_back, advice]))
    elif edge.kind == "otherwise" and not any(
        each.kind in ("when", "action") for each in _out(graph, edge.source)
    ):
        advice = Message("lint.add_when", 'Add a "when" edge that leaves it')
        yield Doubt((*at, "kind"), joined(". ", [goes_back, advice]))


def _has_way_out(graph: Graph, back: Edge) -> bool:
    """Tells whether a step on a loop can turn the run off it before it comes to the edge back."""
    ahead = graph.downstream(back.target)
    loop = reachable([back.source], lambda key: ahead.intersection(graph.sources(key)))
    return any(_can_leave(graph, graph.steps[key], loop, is_last=key == back.source) for key in loop)


def _can_leave(graph: Graph, step: Step, loop: set[str], *, is_last: bool) -> bool:
    leaving = [edge for edge in _out(graph, step.id) if edge.target not in loop]
    if is_last:
        # A step that follows a loop follows no other edge.
        return any(edge.kind not in _FINISHED_WELL for edge in leaving)
    staying = [edge for edge in _out(graph, step.id) if edge.target in loop]
    must_stay = any(edge.kind in ("always", "otherwise") for edge in staying) or (
        step.choices and set(step.choices) <= {edge.action for edge in staying}
    )
    return not must_stay or any(
        edge.kind != "always" or graph.steps[edge.target].ends_run for edge in leaving
    )


def _never_opening(draft: Draft) -> Iterator[Problem]:
    graph = draft.graph
    starts = [key for key in graph.steps if not graph.forward_in[key]]
    ends = [key for key in starts if graph.steps[key].ends_run and graph.steps[key].condition is None]
    reached = reachable(ends[:1] or starts, lambda key: (edge.target for edge in _takeable(graph, key)))
    why = Message("lint.unreached", "every run ends or turns off before it")
    if ends:
        why = Message(
            "lint.instant", 'no edge leads to the end "{id}", so every run ends as it starts', id=ends[0]
        )
    for key, step in draft.steps.items():
        never = Message("lint.never", '"{key}" can never open', key=key)
        if key not in reached:
            yield Doubt(draft.places[key], joined(": ", [never, why]))
        elif _never_holds(step.condition):
            false = Message("lint.false", "this is always false")
            yield Doubt((*draft.places[key], "if"), joined(": ", [never, false]))


def _takeable(graph: Graph, step_id: str) -> list[Edge]:
    step = graph.steps[step_id]
    edges = [edge for edge in _out(graph, step.id) if not _never_holds(edge.condition)]
    if step.ends_run:
        return [edge for edge in edges if step.condition and edge.kind in ("always", "otherwise")]
    actions = set(step.choices)
    if actions and step.condition is None and actions <= {edge.action for edge in edges}:
        edges = [edge for edge in edges if edge.kind != "otherwise"]
    if any(_always_ends(graph, edge) for edge in edges):
        return [e for e in edges if e.kind not in _FINISHED_WELL or not _is_cut_short(graph, e)]
    return edges


def _always_ends(graph: Graph, edge: Edge) -> bool:
    target = graph.steps[edge.target]
    at_once = target.join != "all" or len(graph.forward_in[target.id]) == 1
    return edge.kind == "always" and target.ends_run and target.condition is None and at_once


def _is_cut_short(graph: Graph, edge: Edge) -> bool:
    """Tells whether an end beside this edge keeps its target from opening. A gate is applied before."""
    return not graph.steps[edge.target].ends_run and edge.target not in graph.gate_ids


def _never_holds(condition: str | None) -> bool:
    try:
        return condition is not None and not CEL.reads(condition) and not CEL.holds(condition, {})
    except ExpressionError:
        return False


def _out(graph: Graph, step_id: str) -> list[Edge]:
    return [graph.edges[index] for index in graph.outgoing[step_id]]
