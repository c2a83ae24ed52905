"""A run in memory, with no host."""

import json

from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.machine.advance import advance
from stepwell.engine.machine.chain import chain
from stepwell.engine.machine.scope import RunScope
from stepwell.engine.machine.state import State
from tests.support.graphs import graph_document


class Walk:
    def __init__(self, steps, edges, **input):
        self.graph = compile_workflow(graph_document(steps, edges, format=2)).graph
        self.state, self.history, self.reads = State.before_start(self.graph), [], 0
        self.take("started", run_id="r", by="ann@example.com", input=input)

    def take(self, kind, **details):
        event = {"kind": kind, "at": "2026-01-01T00:00:00.000000Z", **details}
        self.state, entries, self.commands = advance(self.graph, self.state, event, self)
        head = self.history[-1]["hash"] if self.history else None
        self.history += [{**json.loads(text), "hash": digest} for text, digest in chain(entries, head)]
        return self.open

    def close(self, address, kind, **details):
        return self.take(kind, **self.state.round_of(self.graph, self.graph.at(address)), **details)

    def submit(self, address, go=0):
        return self.close(address, "admitted", output={"go": go})

    @property
    def open(self):
        """The round of each open step or item, by its address."""
        steps = (step for step in map(self.graph.at, self.state.open) if not step.spreads)
        return {step.address: self.state.rounds[self.graph.order[step.id]] for step in steps}

    @property
    def scope(self):
        return RunScope(self.graph, self.state, self.entry)

    def feedback(self, address):
        return self.history[self.state.open[address]]["feedback"]

    def entry(self, seq):
        self.reads += 1
        return self.history[seq]

    def subject(self):
        return None
