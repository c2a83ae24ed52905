import random
import re
from itertools import combinations, pairwise

import pytest

from stepwell.core import yamldata
from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.machine.graph import Edge, Graph
from stepwell.engine.steps.ai import Ai
from stepwell.engine.steps.check import Checks
from stepwell.engine.steps.end import End
from stepwell.web.graph.diagram import diagram
from tests.tasks.office import EXAMPLES
from tests.web.tangle import tangle


def random_graph(seed, size):
    """Any edges at all, so with loops, self-loops, gates and unconnected parts."""
    chance = random.Random(seed)
    ids = [f"s{number}" for number in range(size)]
    kinds = [(chance.choice(["ai", "ai", "end"]), "word " * chance.randint(1, 9)) for _ in ids]
    steps = [
        Ai(id=each, title=title) if kind == "ai" else End(id=each, title=title, outcome=title)
        for each, (kind, title) in zip(ids, kinds, strict=True)
    ]
    edges = [
        Edge(*chance.choices(ids, k=2), "when", "x > 1 " * chance.randint(0, 6))
        for _ in range(chance.randint(0, 2 * size))
    ]
    steps.insert(chance.randint(0, size), Checks(id="gate", title="Gate", subject="s0"))
    return Graph(steps, [*edges, Edge("s0", "gate", "always"), Edge("gate", chance.choice(ids), "always")])


def points(path):
    """Along an SVG path, closely enough to tell whether it passes through a box."""
    corners = [(0, 0)]
    for command, given in re.findall(r"([MHVCq])([^MHVCq]*)", path):
        (x, y), n = corners[-1], [float(each) for each in given.split()]
        ends = {"H": (n[-1], y), "V": (x, n[-1]), "q": (x + n[0 - min(len(n), 2)], y + n[-1])}
        corners.append(ends.get(command) or (n[-2], n[-1]))
    return [
        (x + (to_x - x) * part / 20, y + (to_y - y) * part / 20)
        for (x, y), (to_x, to_y) in pairwise(corners[1:])
        for part in range(21)
    ]


def frame(at, box):
    return at[0], at[1], at[0] + box.width, at[1] + box.height


def overlap(one, other):
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


GRAPHS = {"tangle": compile_workflow(tangle()).graph} | {n: random_graph(n, 1 + n % 14) for n in range(60)}


@pytest.mark.parametrize("name", GRAPHS)
def test_nothing_is_drawn_over_a_step_or_a_label(name):
    drawn = diagram(GRAPHS[name], str)
    links = [link for links in drawn.links.values() for link in links]
    boxes = {node.step.id: frame(node.at, node.box) for node in drawn.nodes}
    labels = {id(link): frame(link.route.label_at, link.box) for link in links if link.lines}
    frames = boxes | labels
    assert not any(overlap(*pair) for pair in combinations(frames.values(), 2))
    for link in links:
        others = [each for key, each in frames.items() if key != id(link)]
        way = points(link.route.line)
        assert not any(overlap((*point, *point), each) for point in way for each in others)
        assert all(0 <= x <= drawn.width and 0 <= y <= drawn.height for x, y in way)
        for (x, y), step in ((way[0], link.source), (way[-1], link.target)):
            assert overlap((x - 7, y - 7, x + 7, y + 7), boxes[step.id])
        assert link.is_loop or boxes[link.source.id][3] < boxes[link.target.id][1]


def test_gates_are_folded_and_every_other_edge_is_drawn():
    graph = GRAPHS["tangle"]
    drawn = diagram(graph, str)
    assert (len(graph.steps), len(drawn.nodes)) == (30, 28)
    assert {node.step.id: node.checks for node in drawn.nodes if node.checks} == {"classify": 1, "draft": 1}
    edges = [index for links in drawn.links.values() for link in links for index in link.edges]
    assert sorted(edges) == [at for at, edge in enumerate(graph.edges) if edge.target not in graph.gate_ids]
    loops = {(link.target.id, link.label) for link in drawn.links["review"] if link.is_loop}
    assert loops == {("draft", "Rework"), ("classify", "More research")}


def test_the_way_through_a_purchase_is_straight_and_fits_a_phone():
    [document] = yamldata.load((EXAMPLES / "purchase.yaml").read_text(encoding="utf-8")).value["workflows"]
    drawn = diagram(compile_workflow(document).graph, str)
    assert len({node.at[0] for node in drawn.nodes if node.step.kind != "end"}) == 1
    assert drawn.width < 450


def test_a_chain_of_the_most_steps_is_straight_however_many_lead_back_or_out():
    ids = [f"s{number}" for number in range(500)]
    edges = [Edge(one, other, "otherwise") for one, other in pairwise(ids)]
    edges += [Edge(each, far, "when", "x") for each in ids[1:-2] for far in (ids[0], ids[-1])]
    drawn = diagram(Graph([Ai(id=each, title=each) for each in ids], edges), str)
    assert len({node.at[0] for node in drawn.nodes[1:-1]}) == 1
    assert drawn.width < 600
