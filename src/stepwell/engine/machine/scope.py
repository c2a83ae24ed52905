"""A run's data by root, read from its history only when a path asks for it."""

from collections.abc import Callable, Iterator, Mapping

from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.state import STANDS, State
from stepwell.engine.values.paths import ROOTS

EntryAt = Callable[[int], Mapping[str, Json]]


class Outputs(Mapping[str, Json]):
    """The outputs that stand, by step id."""

    def __init__(self, graph: Graph, state: State, entry: EntryAt) -> None:
        self._graph, self._state, self._entry = graph, state, entry

    def __contains__(self, step_id: object) -> bool:
        index = self._graph.order.get(str(step_id))
        return index is not None and self._state.phases[index] == STANDS

    def __getitem__(self, step_id: str) -> Json:
        if step_id not in self:
            raise KeyError(step_id)
        return self._entry(self._state.answers[self._graph.order[step_id]])["output"]

    def __iter__(self) -> Iterator[str]:
        return (step_id for step_id in self._graph.steps if step_id in self)

    def __len__(self) -> int:
        return self._state.phases.count(STANDS)


class RunScope(Mapping[str, Json]):
    def __init__(self, graph: Graph, state: State, entry: EntryAt, this_step: str | None = None) -> None:
        self._state, self._entry, self._this_step = state, entry, this_step
        self._outputs = Outputs(graph, state, entry)

    def __contains__(self, root: object) -> bool:
        if root == "this":
            return self._this_step in self._outputs
        if root in ("record", "records"):
            return bool(self._state.subject_at) and root in self._entry(self._state.subject_at)
        return root in ("input", "steps", "run")

    def __getitem__(self, root: str) -> Json:
        if root not in self:
            raise KeyError(root)
        if root == "steps":
            return self._outputs
        if root == "this":
            return self._outputs[str(self._this_step)]
        if root == "run":
            return _about(self._entry(0))
        return self._entry(0 if root == "input" else self._state.subject_at)[root]

    def __iter__(self) -> Iterator[str]:
        return (root for root in ROOTS if root in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _about(started: Mapping[str, Json]) -> JsonObject:
    about = {"id": started["run_id"], "started_at": started["at"]}
    return {**about, "started_by": started["by"]} if "@" in started["by"] else about
