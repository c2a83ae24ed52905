"""This process's search indexes of workflows and tools, kept in step with the database."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from threading import Lock
from typing import TypeAlias

from stepwell.catalog.lookup import Tool, may_call, visible_tools
from stepwell.core.jsondata import dumps
from stepwell.core.text import words
from stepwell.operations.context import Context, Services
from stepwell.search.embedder import Embedder
from stepwell.search.index import Index, Ranking
from stepwell.workflows.access import ROWS, Released, builtins, unhidden_builtins
from stepwell.workflows.changes import revision
from stepwell.workflows.tables import workflows
from stepwell.workflows.versions import builtin_documents

Key: TypeAlias = tuple[str | None, str]
"""The owner (None if it is built in), and the id without `@account`."""


def create_embedder(services: Services) -> Embedder:
    return Embedder(services.settings.search_model)


class WorkflowIndex:
    """The index of workflows. Use it only in a read transaction, since a write may yet be rolled back."""

    def __init__(self, services: Services) -> None:
        self._index = Index[Key](services.shared(create_embedder))
        self._lock = Lock()
        self._revision = 0
        # Workflows that are open to the same callers share a partition, and any of them can speak for it.
        self._partitions: dict[str | None, dict[Hashable, Released]] = defaultdict(dict)
        self._published: dict[Hashable, Released] = {}
        for document in builtin_documents().values():
            built_in = builtins()[document["id"]]
            self._index.put((None, built_in.id), _texts(built_in, document["examples"]), built_in.id)

    def search(self, ctx: Context, query: str, limit: int, without: str | None = None) -> Ranking[Key]:
        """Searches the workflows that the caller can start, but for their account's one named `without`."""
        self.refresh(ctx)
        with self._lock:
            candidates = self._partitions[ctx.caller.account_id] | self._published
        partitions = [partition for partition, any_one in candidates.items() if any_one.open_to(ctx.caller)]
        partitions += [each.id for each in unhidden_builtins(ctx)]
        return self._index.search(query, partitions, limit, (ctx.caller.account_key, without or ""))

    def refresh(self, ctx: Context) -> None:
        if revision(ctx.db) <= self._revision:
            return
        with self._lock:
            changed = ROWS.where(workflows.c.revision > self._revision).order_by(workflows.c.revision)
            for row in ctx.db.execute(changed).all():
                key = row.account_key, row.id
                if released := Released.of(row):
                    self._index.put(key, _texts(released, row.examples), self._partition(released))
                else:
                    self._index.remove(key)
                self._revision = row.revision

    def _partition(self, released: Released) -> Hashable:
        partition = (released.account_id, released.mcp, released.published, dumps(released.starters))
        self._partitions[released.account_id][partition] = released
        if released.published:
            self._published[partition] = released
        return partition


class ToolIndex:
    """The index of tools. An account has few, so each search reads all and indexes those that changed."""

    def __init__(self, services: Services) -> None:
        self._index = Index[Key](services.shared(create_embedder))
        self._own: dict[str, set[Key]] = {}

    def search(self, ctx: Context, query: str, limit: int) -> tuple[Ranking[Key], dict[Key, Tool]]:
        """Searches the tools that a workflow of the caller's may call."""
        account = ctx.caller.account_id
        tools = {(tool.account_id, tool.document.id): tool for tool in visible_tools(ctx, account)}
        for deleted in self._own.get(account, set()) - tools.keys():
            self._index.remove(deleted)
        self._own[account] = {key for key in tools if key[0] == account}
        for key, tool in tools.items():
            self._index.put(key, [tool.document.id.removeprefix("tool:"), tool.document.job], key)
        usable = [key for key, tool in tools.items() if may_call(ctx.caller, tool)]
        return self._index.search(query, usable, limit), tools


def _texts(released: Released, examples: Sequence[str]) -> list[str]:
    texts = [released.label, released.job, *examples]
    name = released.id.removeprefix("workflow:")
    return texts if "".join(words(name)) in "".join(words(released.label)) else [*texts, name]
