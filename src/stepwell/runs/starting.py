"""Starting a run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import cast

import sqlalchemy as sa

from stepwell.catalog.lookup import Provided
from stepwell.core.attachments import Attached, moved
from stepwell.core.errors import Problem, invalid, stale
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject, require_size, same
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Name, Shape
from stepwell.core.text import fold
from stepwell.db.database import lock
from stepwell.db.prepared import Prepared
from stepwell.engine.document.compiler import Workflow
from stepwell.engine.machine.entries import Continues, Retry, Started, Trigger, starters
from stepwell.engine.machine.step import Step
from stepwell.files.access import Finder, look_up
from stepwell.operations.context import Context
from stepwell.operations.operation import Waiting, operation
from stepwell.records.access.rights import Rights, no_such_record
from stepwell.records.query.subjects import readable_ids
from stepwell.runs.attachments import of_caller
from stepwell.runs.erased import refuse_erased_request
from stepwell.runs.lookups import absent_callees
from stepwell.runs.run import Run
from stepwell.runs.tables import RunRow, runs, subjects
from stepwell.runs.view import REPLAY_VIEW, RunView, run_view, view_after_move
from stepwell.schemas.attachments import Place
from stepwell.schemas.validation import Schema
from stepwell.workflows.access import Released, startable
from stepwell.workflows.versions import builtin_documents, compiled, store_version

_INHERITED = ("by", "channel", "client", "folder")
_ADD_SUBJECT = Prepared(subjects.insert())


@dataclass(frozen=True)
class Start:
    """What a run starts with, beside its workflow and its starter."""

    input: JsonObject
    record_ids: Sequence[str] = ()
    name: str | None = None
    request_key: str | None = None
    batch_id: str | None = None
    trigger: Trigger | None = None
    retry: Retry | None = None
    continues: tuple[Run, Continues, Sequence[Attached]] | None = None
    """Its predecessor, what its first entry says of that, and the attachments there."""
    parent: tuple[Run, Step] | None = None
    files: Sequence[Attached] = ()
    """The attachments in `input`."""
    readers: frozenset[str] | None = None
    """The roles that may read it, if they are not those that its workflow names."""
    run_id: str | None = None


def start_run(ctx: Context, released: Released, start: Start) -> Run:
    """Starts a run as the caller, who may start this workflow, with an input that `require_input` passed."""
    if released.account_id is None:
        store_version(ctx.db, builtin_documents()[released.version_id])
    given_name = (start.name or "").strip()
    name = given_name or (_child_name(released, *start.parent) if start.parent else released.label)
    row: RunRow = {
        "id": start.run_id or new_id(),
        "account_id": ctx.caller.account_id,
        "workflow_id": released.id_for(ctx.caller),
        "version_id": released.version_id,
        "author_id": released.author_id,
        "starter_id": ctx.caller.id,
        "name": name,
        "folded_name": fold(name),
        "started_at": ctx.now,
        "request_key": start.request_key,
        "batch_id": start.batch_id,
        "status": None,
        "continued_as": None,
        "continues": start.continues[0].id if start.continues else None,
        "needs": None,
        "retried_by": start.retry["by"] if start.retry else None,
        "parent_run_id": start.parent[0].id if start.parent else None,
        "root_run_id": start.parent[0].root_id if start.parent else None,
        "head": None,
        "state": None,
        "size": 0,
    }
    run = Run(ctx, row)
    run.start(
        _first_entry(run, start), _readers(run, start), takes_name=not (given_name or run.is_under_disclosure)
    )
    if start.record_ids:
        _ADD_SUBJECT.write(ctx.db, [{"record_id": each, "run_id": run.id} for each in start.record_ids])
    return run


def _first_entry(run: Run, start: Start) -> Started:
    ctx = run.ctx
    started: Started = {
        "kind": "started",
        "run_id": run.id,
        "workflow_id": run.row["workflow_id"],
        "version_id": run.row["version_id"],
        "by": ctx.caller.label,
        "channel": ctx.caller.channel,
        "client": ctx.caller.client,
    }
    if start.record_ids:
        started["record_ids"] = list(start.record_ids)
    if start.trigger:
        started["trigger"] = start.trigger
    if start.retry:
        started["retry"] = start.retry
    if run.graph.awaiting_verdicts and (absent := absent_callees(ctx, run.parties, run.workflow)):
        started["absent"] = absent
    if start.parent:
        parent, step = start.parent
        started.update(_origin(parent))
        barred = sorted(starters(parent.started))
        started["parent"] = {"run_id": parent.id, **parent.where(step), "starters": barred}
    elif (provided := ctx.services.shared(Provided)).folder and provided.runs is not None:
        started["folder"] = provided.folder
    files = moved(start.files, (), ("input",))
    if start.continues:
        predecessor, started["continues"], attached = start.continues
        started.update(_origin(predecessor))
        files += moved(attached, (), ("continues",))
    started["input"] = start.input
    if files:
        started["files"] = files
    return started


def _child_name(released: Released, parent: Run, step: Step) -> str:
    number = "" if step.index is None else f" {step.index + 1}"
    return f"{parent.row['name'][:150]}: {released.label[:150]}{number}"


def _readers(run: Run, start: Start) -> frozenset[str]:
    """Gives the roles that may read a new run. A child is a part of its parent, and of its evidence."""
    own = run.workflow.readers if start.readers is None else start.readers
    return own | start.parent[0].readers if start.parent else own


def _origin(run: Run) -> Started:
    """Gives what a child or a successor keeps of a run's start: by whom, and from where."""
    return cast(Started, {key: value for key, value in run.started.items() if key in _INHERITED})


def require_input(
    workflow: Workflow, given: JsonObject, find: Finder, more: Collection[Place] = ()
) -> list[Attached]:
    """Checks an input, and gives its attachments: those that its schema declares, and those at `more`."""
    require_size(given, "The input")
    schema = Schema.of(workflow.document.input_schema or {})
    places = dict([*workflow.attachments_in(schema, given), *more])
    attachments, problems = look_up(places.items(), find)
    if problems := [*schema.problems(given), *problems]:
        raise invalid(
            "the input (get_workflow_form shows its fields)", (each.under("input") for each in problems)
        )
    return attachments


class StartWorkflow(Shape):
    workflow_id: Id
    input: JsonObject | None = None
    """What get_workflow_form asks for."""
    input_payload: JsonObject | None = None
    """Same as `input`."""
    record_id: Id | None = None
    """For a workflow with a `subject`."""
    name: Name | None = None
    """What people see the run called."""
    version_id: Id | None = None
    """Start only if this is still current."""
    request_key: Name | None = None
    """The same one again gives the earlier run."""


@operation("POST /runs", idempotency=REPLAY_VIEW, mcp="listed", moves_runs=True)
def start_workflow(ctx: Context, args: StartWorkflow) -> RunView | Waiting[RunView]:
    """Start a run. Confirm with your user first. Then do the reply's `step`: follow `do`, using `given`, and
    send submit_workflow_step an output that fits `submit` and `checks`. Go on until `status` is not running.
    While a person or tool has the step, `next_call` waits; give your user the `link`."""
    if args.input is not None and args.input_payload is not None:
        message = Message("runs.input_twice", "is another name for input; give only one")
        raise invalid("the arguments", [Problem(("input_payload",), message)])
    given = args.input or args.input_payload or {}
    if args.request_key is not None and (earlier := earlier_run(ctx, args.workflow_id, args.request_key)):
        differs = not same(earlier.started["input"], given)
        return {**run_view(earlier), "already_started": True, "input_differs": differs}
    released = startable(ctx, args.workflow_id)
    if args.version_id not in (None, released.version_id):
        raise stale(
            "runs.stale_version",
            "The current version is {version_id}. Read get_workflow_form again, and start that.",
            version_id=released.version_id,
        )
    workflow = compiled(ctx.db, released.version_id)
    record_ids = _subject_ids(ctx, workflow, args.record_id)
    files = require_input(workflow, given, of_caller(ctx))
    start = Start(given, record_ids, args.name, args.request_key, files=files)
    return view_after_move(start_run(ctx, released, start))


def earlier_run(ctx: Context, workflow_id: str, request_key: str) -> Run | None:
    key = {
        "starter_id": ctx.caller.id,
        "workflow_id": workflow_id.removesuffix(f"@{ctx.caller.account_key}"),
        "request_key": request_key,
    }
    lock(ctx.db, "request", *key.values())
    run_id = ctx.db.scalar(sa.select(runs.c.id).filter_by(**key))
    run = None if run_id is None else Run.load(ctx, run_id, lock=True)
    if run is None:
        refuse_erased_request(ctx.db, **key)
    while run and run.row["continued_as"]:
        run = Run.load(ctx, run.row["continued_as"], lock=True)
    return run


def _subject_ids(ctx: Context, workflow: Workflow, record_id: str | None) -> list[str]:
    subject = workflow.document.subject
    if subject is None and record_id is None:
        return []
    if subject is None:
        problem = Message("runs.takes_no_record", "this workflow does not run on a record; leave it out")
    elif subject.arity == "multiple":
        problem = Message(
            "runs.takes_many_records",
            "this workflow runs on a set of records; start it with batch_run_workflow",
        )
    elif record_id is None:
        problem = Message(
            "runs.needs_record",
            "is required, as this workflow runs on one {entity} record; search_records finds them",
            entity=subject.entity,
        )
    elif not readable_ids(Rights.of(ctx), subject.entity, [record_id]):
        raise no_such_record()
    else:
        return [record_id]
    raise invalid("the arguments", [Problem(("record_id",), problem)])
