"""From a document, in either form, to the graph that runs.

Stored documents are compiled again for as long as their runs live, so nothing here refuses one: that is
the linter's job, at the save.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta

from stepwell.core.clock import parse_duration
from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.shapes import parse
from stepwell.engine import document_steps as written
from stepwell.engine.bindings import LITERAL, Form, bindings_in, compile_template
from stepwell.engine.checks.rules import CEL
from stepwell.engine.document import WorkflowDocument
from stepwell.engine.graph import Action, Audience, Edge, Graph, Human, Step, StepKind
from stepwell.engine.paths import EACH

RECORD_TOOLS = "tool:records."
WEB_FETCH = "tool:web.fetch"
RECORD_KEYS = ("record_id", "version")
"""What a subject has beside its fields."""


@dataclass(frozen=True)
class Workflow:
    document: WorkflowDocument
    graph: Graph
    record_fields: frozenset[str] | None
    """The subject's fields that the steps and edges name. None if one takes the record whole."""
    tool_ids: frozenset[str]
    agent_ids: frozenset[str]
    overridable: frozenset[str]
    """The ids of the steps where the starter may answer in place of a tool that failed."""


def compile_workflow(data: JsonObject) -> Workflow:
    document = parse(WorkflowDocument, data, "the workflow")
    graph = compile_graph(document)
    fields = _record_fields(graph) if document.subject else frozenset()
    return Workflow(
        document, graph, fields, _targets(graph, "tool"), _targets(graph, "agent"), _overridable(graph)
    )


def compile_graph(document: WorkflowDocument) -> Graph:
    if document.definition is None:
        return _list_graph(document.steps or [])
    edges = (
        Edge(each.from_, each.to, each.kind, each.if_, each.action) for each in document.definition.edges
    )
    return Graph(map(graph_step, document.definition.steps), edges)


def list_step(step: written.ListStep) -> Step:
    """Without its checks, which become a step of their own."""
    if step.human is not None:
        return _task(step, step.human, "list")
    if (tool := step.run_tool) is not None:
        called = _tool(step, tool.tool_id, compile_template(tool.input, "list"), tool.allow_override)
        return replace(called, do=step.do, submit=step.submit)
    asked = _step(step, "ai" if step.agent is None else "agent")
    return replace(asked, do=step.do, submit=step.submit, given=_named(step.given, "list"), target=step.agent)


def graph_step(step: written.GraphStep) -> Step:
    config = step.config
    match config:
        case written.AiConfig():
            agent = None if config.name == "ai" else config.name.removeprefix(written.AGENT_PREFIX)
            compiled = replace(
                _step(step, "ai" if agent is None else "agent"),
                do=config.input.do,
                submit=config.input.submit,
                given=_named(config.input.model_extra, "graph"),
                target=agent,
            )
        case written.ToolConfig():
            called = _tool(step, config.name, compile_template(config.input, "graph"), config.allow_override)
            compiled = replace(called, submit=config.submit)
        case written.GraphTask():
            compiled = _task(step, config, "graph")
        case written.CheckConfig():
            compiled = replace(_step(step, "check"), subject=config.subject, rules=tuple(config.rules))
        case written.WaitConfig():
            until = compile_template(config.until, "graph")
            compiled = replace(_step(step, "wait"), wait_for=_duration(config.for_), wait_until=until)
        case written.EndConfig():
            compiled = replace(_step(step, "end"), outcome=config.outcome)
    return replace(compiled, join=step.join)


def _list_graph(listed: list[written.ListStep]) -> Graph:
    steps: list[Step] = []
    edges: list[Edge] = []
    for step, following in zip(listed, [*listed[1:], None], strict=True):
        steps.append(compiled := list_step(step))
        if step.checks:
            # The gate hangs off to the side, which leaves the step's own edges free to follow its actions.
            gate = Step(
                f"{step.id}:checks", "check", compiled.title, subject=step.id, rules=tuple(step.checks)
            )
            steps.append(replace(gate, max_rounds=step.max_rounds))
            edges.append(Edge(step.id, gate.id, "always"))
        for action in step.human.actions if step.human else ():
            if action.end is not None:
                steps.append(Step(f"{step.id}:end:{action.id}", "end", action.end, outcome=action.end))
                edges.append(Edge(step.id, steps[-1].id, "action", action=action.id))
            elif action.back_to is not None:
                edges.append(Edge(step.id, action.back_to, "action", action=action.id))
        if following is not None:
            edges.append(Edge(step.id, following.id, "otherwise" if step.human else "always"))
    return Graph(steps, edges)


def _step(step: written.ListStep | written.GraphStep, kind: StepKind) -> Step:
    title, timeout = step.title or step.id, _duration(step.timeout)
    return Step(step.id, kind, title, condition=step.if_, timeout=timeout, max_rounds=step.max_rounds)


def _tool(
    step: written.ListStep | written.GraphStep, tool_id: str, given: Json, override: bool | None
) -> Step:
    return replace(_step(step, "tool"), target=tool_id, given=given, allow_override=override)


def _task(
    step: written.ListStep | written.GraphStep, task: written.ListTask | written.GraphTask, form: Form
) -> Step:
    actions = (
        Action(
            each.id, each.label, None if each.roles is None else tuple(each.roles), each.sign, each.skip_form
        )
        for each in task.actions
    )
    human = Human(
        assignees=replace(_audience(task.assignees, form), starter=task.assignees.starter),
        not_by=tuple(task.not_by),
        description=task.description,
        prefill_from=task.prefill_from,
        actions=tuple(actions),
        due=_duration(task.due),
        escalate_to=None if task.escalate_to is None else _audience(task.escalate_to, form),
    )
    return replace(_step(step, "human"), submit=task.form, given=_named(task.show, form), human=human)


def _audience(group: written.Group, form: Form) -> Audience:
    return Audience(tuple(group.roles), tuple(compile_template(group.people, form)))


def _named(values: JsonObject | None, form: Form) -> JsonObject:
    """Stays an object, whatever its keys are called."""
    if values and values.keys() == {LITERAL} and isinstance(values[LITERAL], dict):
        return dict(values[LITERAL])
    return {name: compile_template(value, form, (name,)) for name, value in (values or {}).items()}


def _duration(text: str | None) -> timedelta | None:
    return None if text is None else parse_duration(text)


def _targets(graph: Graph, kind: StepKind) -> frozenset[str]:
    return frozenset(step.target for step in graph.steps.values() if step.kind == kind and step.target)


def _record_fields(graph: Graph) -> frozenset[str] | None:
    fields = set()
    for path in (path for step in graph.steps.values() for path in _paths_read(graph, step)):
        if path[:1] in (("record",), ("records",)):
            within = path[1:] if path[0] == "record" else path[2:]
            if not within or within[0] == "*":
                return None
            fields.add(str(within[0]))
    return frozenset(fields.difference(RECORD_KEYS))


def _overridable(graph: Graph) -> frozenset[str]:
    tools = [step for step in graph.steps.values() if step.kind == "tool"]
    relied_on = set(_relied_on(graph)) if tools else set()

    def allows(step: Step) -> bool:
        by_default = step.target != WEB_FETCH and relied_on.isdisjoint((step.id, EACH))
        allowed = by_default if step.allow_override is None else step.allow_override
        return allowed and not str(step.target).startswith(RECORD_TOOLS)

    return frozenset(step.id for step in tools if allows(step))


def _relied_on(graph: Graph) -> Iterator[str | int]:
    """Yields the ids of the steps whose output anything but the starter's own AI reads, or `*` for all."""
    for step in graph.steps.values():
        yield step.subject or ""
        for path in _paths_read(graph, replace(step, given={}) if step.kind == "ai" else step):
            if path[:1] == ("steps",):
                yield path[1] if len(path) > 1 else EACH
            elif path[:1] == ("this",):
                yield step.id
    # A loop hands the sender's output to its target as feedback.
    for edge in (graph.edges[index] for index in graph.loops):
        if graph.steps[edge.target].kind in ("human", "agent") and edge.kind in ("when", "otherwise"):
            yield edge.source


def _paths_read(graph: Graph, step: Step) -> Iterator[Path]:
    """Yields the paths that a step and the conditions of its outgoing edges name."""
    audiences = (step.human.assignees, step.human.escalate_to) if step.human else ()
    templates = [step.given, step.wait_until, *(each.people for each in audiences if each)]
    yield from (binding.path for binding in bindings_in(templates))
    yield from (path for rule in step.rules for path in rule.reads())
    conditions = [step.condition, *(graph.edges[index].condition for index in graph.outgoing[step.id])]
    yield from (path for source in conditions if source for path in CEL.reads(source))
