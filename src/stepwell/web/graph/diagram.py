"""The nodes and links of a workflow's diagram. templates/workflows/graph.html turns them into SVG."""

import textwrap
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from stepwell.core.errors import format_path
from stepwell.engine.machine.graph import Edge, Graph
from stepwell.engine.machine.step import Step
from stepwell.engine.values.bindings import Computed, PathBinding
from stepwell.web.graph.layout import Route, lay_out
from stepwell.web.graph.rows import Arrow, Box
from stepwell.web.translations import translatable

_WIDTH, _HEIGHT, _LINE, _NOTE = 212, 52, 16, 14
_TITLE_CHARACTERS, _LABEL_CHARACTERS = 23, 20
_RACE_WIDTH = 176
_CHARACTER = 6.3
_WORDS = {
    "otherwise": translatable("otherwise"),
    "failed": translatable("if it fails"),
    "timeout": translatable("on timeout"),
    "error": translatable("on error"),
}


@dataclass(frozen=True)
class Node:
    step: Step
    lines: list[str]
    checks: int
    box: Box
    at: tuple[float, float]

    @property
    def source(self) -> str | None:
        """The path or the expression that gives the step's items, unless they are written out."""
        items = self.step.for_each.items if self.step.for_each else None
        if isinstance(items, PathBinding):
            return format_path(items.path)
        return items.text if isinstance(items, Computed) else None


@dataclass(frozen=True)
class Link:
    source: Step
    target: Step
    edges: list[int]
    """The positions of the graph's edges that it stands for."""
    is_loop: bool
    label: str
    lines: list[str]
    box: Box
    route: Route


@dataclass(frozen=True)
class Diagram:
    width: float
    height: float
    nodes: list[Node]
    links: dict[str, list[Link]]
    """By the id of their source."""


def diagram(graph: Graph, say: Callable[[str], str]) -> Diagram:
    """Builds a graph's diagram. A gate is part of its subject, and parallel edges are one line."""
    folded = {gate: str(graph.steps[gate].subject) for gate in graph.gate_ids if graph.forward_in[gate]}
    steps = [step for step in graph.steps.values() if step.id not in folded]
    position = {step.id: index for index, step in enumerate(steps)}
    joined: dict[tuple[int, int, bool], list[int]] = defaultdict(list)
    for index, edge in enumerate(graph.edges):
        if edge.target not in folded:
            source = folded.get(edge.source, edge.source)
            joined[position[source], position[edge.target], index in graph.loops].append(index)

    titles = [_wrap(step.label, _TITLE_CHARACTERS) for step in steps]
    words = [_words(graph, edge, say) for edge in graph.edges]
    labels = [", ".join(words[index] for index in edges if words[index]) for edges in joined.values()]
    label_lines = [_wrap(label, _LABEL_CHARACTERS) for label in labels]
    boxes = tuple(map(_box, steps, titles))
    arrows = tuple(Arrow(*ends, _label_box(lines)) for ends, lines in zip(joined, label_lines, strict=True))
    layout = lay_out(boxes, arrows)

    nodes = [
        Node(step, lines, sum(len(each.rules) for each in (step, *graph.gates.get(step.id, ()))), box, at)
        for step, lines, box, at in zip(steps, titles, boxes, layout.boxes, strict=True)
    ]
    links: dict[str, list[Link]] = {step.id: [] for step in steps}
    for arrow, edges, label, lines, route in zip(
        arrows, joined.values(), labels, label_lines, layout.routes, strict=True
    ):
        start, end = steps[arrow.source], steps[arrow.target]
        links[start.id].append(Link(start, end, edges, arrow.is_loop, label, lines, arrow.label, route))
    return Diagram(layout.width, layout.height, nodes, links)


def _words(graph: Graph, edge: Edge, say: Callable[[str], str]) -> str:
    source = graph.steps[edge.source]
    # The actions of items lead nowhere.
    actions = {} if source.spreads else source.choices
    if edge.kind == "action":
        return actions[str(edge.action)]
    if edge.kind == "otherwise" and not graph.edges_of(edge.source, "when"):
        routed = {graph.edges[index].action for index in graph.outgoing[edge.source]}
        return ", ".join(label for action, label in actions.items() if action not in routed)
    return say(_WORDS[edge.kind]) if edge.kind in _WORDS else (edge.condition or "").replace("this.", "")


def _wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(text[: 4 * width], width, max_lines=2, placeholder="…")


def _text_width(lines: list[str]) -> int:
    return 2 * round(max(map(len, lines), default=0) * _CHARACTER / 2)


def _box(step: Step, lines: list[str]) -> Box:
    more = _LINE * max(len(lines) - 1, 0)
    # Under the title there are two lines about its items, and one about its race.
    more += _NOTE * (2 * step.spreads + (step.join == "first"))
    if step.ends_run:
        return Box(max(_text_width(lines) + 62, _RACE_WIDTH if step.join == "first" else 0), 34 + more)
    return Box(_WIDTH, _HEIGHT + more)


def _label_box(lines: list[str]) -> Box:
    return Box(_text_width(lines) + 14, 14 * len(lines) + 6) if lines else Box(0, 0)
