"""Keeps `tool:records.update` from overwriting what someone changed after the run read it.

A run's history holds the version of every record that it read or wrote, and a record's history says which
fields each version changed. Comparing the two needs no other state.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import sqlalchemy as sa

from stepwell.core.clock import parse_time
from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.machine.entries import Admitted, Computed, Entry, Opened, Read, WriteConflict, address_of
from stepwell.engine.steps.tool import RECORD_TOOLS
from stepwell.engine.values.bindings import paths_in
from stepwell.executors.calls import Call
from stepwell.outbound.failures import Failure
from stepwell.records.access.rights import Rights
from stepwell.records.entities.documents import Filter
from stepwell.records.query.history import label_as_of
from stepwell.records.write import writing
from stepwell.runs.answering import done_by_target
from stepwell.runs.tables import history

UPDATE = f"{RECORD_TOOLS}update"
_READERS = (f"{RECORD_TOOLS}get", f"{RECORD_TOOLS}search")
_READING = ("read", "opened", "computed")


def require_no_conflict(call: Call, rights: Rights) -> None:
    """Raises Failure if the update would overwrite a change that nobody has agreed to overwrite."""
    run, step, given = call.run, call.step, call.given
    record_id = rights.model.canonical_id(given["record_id"])
    reads = _Reads(call, rights, record_id)
    known = {name: version for name in given["fields"] if (version := reads.known_version(name))}
    if not known:
        return
    changed = writing.changed_since(rights, record_id, given["fields"], given.get("version"), known)
    if not changed:
        return
    accepted = changed.items() <= _accepted(call).items()
    note: WriteConflict = {
        "kind": "overwriting" if accepted else "write_conflict",
        "record_id": record_id,
        "fields": changed,
    }
    run.apply_to(step, note, done_by_target(step))
    if accepted:
        return
    cause = (
        f"CONFLICT: Someone changed {', '.join(changed)} after this run read the record. Nothing was written."
    )
    advice = (
        " Look at the record's history. To overwrite the change, retry the run or send run_again: true;"
        " to keep it, cancel the run or send cannot_do."
    )
    raise Failure(cause if run.graph.goes_on_without(step) else cause + advice)


def _accepted(call: Call) -> JsonObject:
    """Finds the changes that this round reported before it was retried. A batch's retry accepts none."""
    reported: JsonObject = {}
    accepted: JsonObject = {}
    for entry in call.run.entries_of(call.step, "write_conflict", "retried"):
        if entry["kind"] == "write_conflict":
            reported = entry["fields"]
        elif "batch_id" not in entry:
            accepted = reported
    return accepted


@dataclass(frozen=True)
class _Read:
    version: int
    fields: frozenset[str]


class _Reads:
    """What one run has read and written of one record."""

    def __init__(self, call: Call, rights: Rights, record_id: str) -> None:
        run = call.run
        self._call, self._steps, self._record_id = call, run.graph.steps, record_id
        self._standing = {call.step.id, *run.scope()["steps"]}
        self._all: list[_Read] = []
        self._by_step: dict[str, _Read | None] = {}
        """What a tool's latest round read, or the subject as it was when another step last opened."""
        self._written: dict[str, int] = {}
        if run.workflow.document.subject or run.workflow.tool_ids.intersection(_READERS):
            self._follow_history(rights)

    def _entries(self) -> list[Entry]:
        """Gives the entries that tell what the run has read or written."""
        call, run = self._call, self._call.run
        tools = [step.id for step in self._steps.values() if step.target in (*_READERS, UPDATE)]
        at_hand = run.history.at_hand(run.state.length)
        if at_hand is not None and not any("index" in each for each in at_hand):
            return [
                each
                for each in at_hand
                if each["kind"] in _READING or (each["kind"] == "admitted" and each["step_id"] in tools)
            ]
        answered = (history.c.kind == "admitted") & history.c.step_id.in_(tools)
        # Of all the items, only those that name the record can have read or written it.
        ids = {self._record_id, call.given["record_id"]}
        names = (history.c.entry.contains(each, autoescape=True) for each in ids)
        relevant = sa.or_(history.c.item.is_(None), history.c.entry.contains('"shared":['), *names)
        return run.entries(answered | history.c.kind.in_(_READING), relevant)

    def _follow_history(self, rights: Rights) -> None:
        record_id, entries = self._record_id, self._entries()
        subject: _Read | None = None
        inputs: dict[str, Json] = {}
        for entry in cast(list[Read | Opened | Computed | Admitted], entries):
            if _has_label([entry.get(key) for key in ("record", "records", "output")], record_id):
                self._all.append(_Read(*label_as_of(rights, record_id, parse_time(entry["at"]))))
            if entry["kind"] == "read":
                if record := self._among(entry["records"] if "records" in entry else [entry["record"]]):
                    self._all.append(subject := _Read(record["version"], frozenset(record)))
                continue
            step_id = entry["step_id"]
            if entry["kind"] != "admitted":
                inputs[address_of(entry)] = entry.get("given", {})
                if "index" not in entry:
                    self._by_step[step_id] = None if self._steps[step_id].target in _READERS else subject
            elif self._steps[step_id].target == UPDATE:
                if rights.model.canonical_id(entry["output"]["record_id"]) == record_id:
                    self._written |= dict.fromkeys(
                        inputs[address_of(entry)]["fields"], int(entry["output"]["version"])
                    )
            elif record := self._among(entry["output"].get("records", [entry["output"]])):
                read = _Read(
                    record["version"],
                    frozenset([*record["fields"], *_searched_by(inputs.get(address_of(entry), {}))]),
                )
                self._all.append(read)
                self._by_step[step_id] = read

    def known_version(self, name: str) -> int | None:
        """Finds the version up to which the run knows the field, or None if it never read the field.

        If it read the field more than once, the oldest read from which the new value derives counts. Failing
        that, the newest read that a step still relies on counts, and failing that, the first.
        """
        if not (every := [read.version for read in self._all if name in read.fields]):
            return None
        step = self._call.step
        value = _part(_part(step.given, "fields"), name)
        sources = list(self._sources(step.id, value, name, set()))
        seen = [
            version
            for each in self._standing
            if (version := self._version_seen(each, self._steps[each].given, name))
        ]
        return max(min(sources) if sources else max(seen, default=every[0]), self._written.get(name, 0))

    def _sources(self, step_id: str, template: Json, name: str, visited: set[str]) -> Iterator[int]:
        """Yields the field's versions that reach a step's template, directly or through earlier steps."""
        step = self._steps[step_id]
        if version := self._version_seen(step_id, template, name):
            yield version
        if step.target in _READERS:
            return
        for each in self._standing.intersection(step.sources(template)) - visited:
            visited.add(each)
            yield from self._sources(each, self._steps[each].given, name, visited)

    def _version_seen(self, step_id: str, template: Json, name: str) -> int | None:
        """Finds the version of the field that a step read itself, or took from the subject by a binding."""
        if (read := self._by_step.get(step_id)) is None or name not in read.fields:
            return None
        paths = (
            path
            for path in self._steps[step_id].rooted(paths_in(template))
            if path[0] in ("record", "records")
        )
        bound = any(
            (path[1:2] if path[0] == "record" else path[2:3]) in ((), (name,), ("*",)) for path in paths
        )
        return read.version if bound or self._steps[step_id].target in _READERS else None

    def _among(self, records: list[JsonObject]) -> JsonObject | None:
        return next((each for each in records if each["record_id"] == self._record_id), None)


def _has_label(value: Json, record_id: str) -> bool:
    """Tells whether the value holds a reference that shows the record's label."""
    if isinstance(value, dict) and value.keys() == {"record_id", "label"}:
        return value["record_id"] == record_id and value["label"] is not None
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(_has_label(each, record_id) for each in inner)


def _part(template: Json, key: str) -> Json:
    """Gives the part of a template that gives `key`, which is all of it if it is one binding."""
    return template.get(key) if isinstance(template, dict) else template


def _searched_by(given: JsonObject) -> Iterator[str]:
    """Lists the fields by which a search chooses its records, as it reads those too."""
    yield from (each.field for each in Filter.model_validate(given.get("filter") or {}).conditions())
    yield from (each["field"] for each in given.get("sort") or ())
