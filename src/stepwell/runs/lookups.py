"""What a run looks up outside itself, with the rights that its people hold at the moment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from stepwell.catalog.builtin import BUILT_IN
from stepwell.catalog.lookup import Agent, Tool, find_agent, find_tool, may_call, visible_tools
from stepwell.core import limits
from stepwell.core.caller import Caller, Channel
from stepwell.core.errors import forbidden
from stepwell.core.jsondata import exceeds
from stepwell.engine.document.compiler import Workflow
from stepwell.engine.machine.entries import Subject
from stepwell.engine.machine.step import RunFailure
from stepwell.identity.callers import load_caller
from stepwell.operations.context import Context
from stepwell.records.access.rights import Rights
from stepwell.records.query.attachments import attachments_in
from stepwell.records.query.subjects import subject_values
from stepwell.workflows.access import startable_ids


@dataclass(frozen=True)
class Parties:
    """A run's starter and its workflow's author. Each is None once deactivated; a built-in has no author."""

    starter: Caller | None
    author: Caller | None
    user: Caller | None
    """Whose tools and agents the workflow uses: its author's or, for a built-in one, its starter's."""

    @classmethod
    def of(cls, ctx: Context, starter_id: str, author_id: str | None) -> "Parties":
        starter = load_caller(ctx.db, starter_id, "tool")
        if author_id == starter_id:
            return cls(starter, starter, starter)
        author = None if author_id is None else load_caller(ctx.db, author_id, "tool")
        return cls(starter, author, starter if author_id is None else author)


def callee_of(ctx: Context, parties: Parties, kind: str, target: str) -> Tool | Agent | None:
    """Finds a tool or an agent that a workflow names, in whichever account the workflow runs."""
    # A built-in workflow means the built-in tool, even where the account has its own of that id.
    user = parties.author if target in BUILT_IN else parties.user
    return (find_tool if kind == "tool" else find_agent)(ctx, user.account_id if user else "", target)


def absent_callees(ctx: Context, parties: Parties, workflow: Workflow) -> list[str]:
    """Lists the judges and tools of optional checks that are not there for a run to use."""

    def is_there(kind: str, target: str) -> bool:
        callee = callee_of(ctx, parties, kind, target)
        fits = isinstance(callee, Agent) or (callee is not None and callee.document.for_checks)
        return bool(fits and callee and parties.user and may_call(parties.user, callee))

    checks = (check for each in workflow.graph.awaiting_verdicts.values() for check in each if check.optional)
    return sorted(
        target
        for kind, target in {(each.callee_kind, each.target) for each in checks}
        if not is_there(kind, target)
    )


def existing(ctx: Context, parties: Parties, channel: Channel, catalog: str, ids: list[str]) -> set[str]:
    """Gives those of the ids that the starter can see, by the channel through which they started."""
    if parties.starter is None:
        return set()
    if catalog == "tool":
        return {tool.id for tool in visible_tools(ctx, parties.starter.account_id)}.intersection(ids)
    return startable_ids(ctx.acting_as(replace(parties.starter, channel=channel)), ids)


def rights_of(ctx: Context, lineage: Sequence[tuple[Parties, Workflow]]) -> Rights:
    """Gives the rights of the first run of a lineage.

    They are those that all hold: its author, and unless it has `run_as: author`, whoever stands above it.
    """
    holders: list[Caller | None] = []
    for parties, workflow in lineage:
        holders.append(parties.author)
        if workflow.document.run_as == "author":
            break
    else:
        holders.insert(0, lineage[0][0].starter)
    if None in holders:
        raise forbidden(
            "runs.no_rights",
            "The run cannot reach records: its starter or its workflow's author is deactivated.",
        )
    return Rights.of(ctx, *filter(None, holders), discloses=lineage[0][1].document.discloses)


def read_subject(rights: Rights, workflow: Workflow, record_ids: list[str]) -> Subject | None:
    """Reads only the fields that the workflow names, since the run's readers will see them."""
    if (subject := workflow.document.subject) is None:
        return None
    view, named = rights.find(subject.entity), workflow.record_fields
    names = [name for name in (view.fields if view else ()) if named is None or name in named]
    records = subject_values(rights, subject.entity, record_ids, names)
    if len(records) < len(record_ids):
        raise RunFailure(
            f"A {subject.entity} record that it runs on is deleted, or cannot be read with the rights of "
            f"run_as: {workflow.document.run_as}."
        )
    if exceeds(records, limits.SUBJECT_BYTES):
        raise RunFailure("The fields that it reads of its records are over the limit of 16 MiB.")
    is_single = subject.arity == "single"
    read: Subject = {"record": records[0]} if is_single else {"records": records}
    places = (((("record",) if is_single else ("records", at)), each) for at, each in enumerate(records))
    if view and (files := attachments_in(view, places)):
        read["files"] = files
    return read
