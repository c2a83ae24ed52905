"""Reading a file into the stage: what each row would do, and what is wrong with it. Nothing is locked."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.core.messages import Message
from stepwell.core.text import fold
from stepwell.operations.files import Progress
from stepwell.records.access.rights import View
from stepwell.records.entities.word_index import words_of, words_of_each
from stepwell.records.transfer.columns import BAD, Column
from stepwell.records.transfer.header import Header
from stepwell.records.transfer.links import ForeignKeyColumn, Unreached, no_target
from stepwell.records.transfer.matching import Match, Matcher
from stepwell.records.transfer.options import ImportOptions
from stepwell.records.transfer.sheets import MISSING, Faults, Row
from stepwell.records.transfer.staging import Stage
from stepwell.records.types.base import Field, Stored
from stepwell.records.types.registry import RECORD_ID
from stepwell.records.write import rows

CHUNK_ROWS = 2000
PREVIEW_ROWS = 10
Outcome = Literal["create", "update", "unchanged"]
Changes = dict[str, tuple[Stored, Stored]]
"""Values before and after, by field name."""
_MAY_BE_AN_ERROR = Message(
    "import.may_be_an_error",
    "would be cleared, but this kind of workbook also shows an error such as #N/A as empty. Save it as XLSX",
)


class PreviewRow(TypedDict):
    line: int
    action: Outcome
    fields: JsonObject
    before: NotRequired[JsonObject]
    """For an update, the stored values of the fields that it changes."""


class Plan:
    def __init__(self, view: View, header: Header, options: ImportOptions, stage: Stage) -> None:
        self.view, self.header, self.stage = view, header, stage
        is_json = header.sheet.format == "jsonl"
        self.columns: dict[str, Column] = {}
        for name, at in header.fields.items():
            if (field := view.fields.get(name, RECORD_ID)).target:
                self.columns[name] = ForeignKeyColumn(header.names[at], field, view, options, is_json)
            else:
                self.columns[name] = Column(view.rights.ctx, header.names[at], field, options, is_json)
        self.fields = [view.fields[name] for name in header.fields if name in view.fields]
        self._names = [field.name for field in self.fields]
        self._sensitive = [field.name for field in self.fields if field.sensitive]
        self._defaults = view.defaults()
        key_field = view.entity.key_field
        self._key = key_field.name if key_field and key_field.name in self.columns else None
        self._references = {
            name: each for name, each in self.columns.items() if isinstance(each, ForeignKeyColumn)
        }
        self._own = {name: each for name, each in self._references.items() if each.is_own}
        self._restart()

    def make(self, progress: Progress) -> None:
        """Reads the file into the stage, and again if an early cell depended on a later one."""
        self._read("Reading", progress)
        undecided = Faults()
        for column in self.columns.values():
            column.settle(undecided)
        if not undecided.count and any(column.guessed for column in self.columns.values()):
            self._read_again(progress)
        if any(column.missed for column in self._own.values()):
            self._read_again(progress)
        for column in self.columns.values():
            column.settle(self.faults)

    def add_fault(self, line: int, field: Field | None, cause: Message) -> None:
        """Adds a fault under the name that the file has for the field, if it has one."""
        column = self.columns.get(field.name, field) if field else None
        self.faults.add(line, column.name if column else None, cause)

    def _restart(self) -> None:
        self.faults = Faults()
        self.counts: Counter[Outcome | None] = Counter()
        self.preview: list[PreviewRow] = []
        self.total_lines: list[int] = []
        # The key is an id that no record has, so that the digest tells nothing of row numbers.
        self.digest = hashlib.blake2b(key=self.view.record_id(0).encode(), digest_size=16)
        """Covers which lines are new, and each value that would be replaced."""
        self.linked: dict[int, Changes] = {}
        """By line, the changes that point to a new record, and so cannot be put into a history yet."""
        self._matcher = Matcher(self.view, self.fields, self._defaults)
        self._lacking = [
            name
            for name, field in self.view.fields.items()
            if field.required and name not in self._defaults and name not in self.columns
        ]
        self._in_file: dict[Stored, int] = {}

    def _read_again(self, progress: Progress) -> None:
        for column in self._own.values():
            column.in_file = self._in_file
        self.stage.clear()
        self._restart()
        self._read("Reading again", progress)

    def _read(self, stage: str, progress: Progress) -> None:
        body = self.header.records(self.faults, [self._key or "", RECORD_ID.name], self.total_lines)
        while chunk := list(islice(body, CHUNK_ROWS)):
            self._take(chunk)
            progress(stage, self.header.sheet.share_read())

    def _take(self, chunk: list[Row]) -> None:
        lines, cells = zip(*chunk, strict=True)
        by_column = list(zip(*cells, strict=True))
        values = {
            name: self.columns[name].read(by_column[at], lines, self.faults)
            for name, at in self.header.fields.items()
        }
        record_ids = values.pop(RECORD_ID.name, None)
        keys = values.get(self._key or "")
        matches = self._matcher.find(record_ids, keys, len(lines))
        if self._own and keys:
            self._in_file.update(
                (key, match.n if match else -line)
                for key, match, line in zip(keys, matches, lines, strict=True)
            )
        outcomes: list[Outcome | None] = []
        new, changed = [], []
        changes: dict[int, Changes] = {}
        given = zip(lines, *values.values(), strict=True)
        for row, match, key in zip(given, matches, keys or [None] * len(lines), strict=True):
            if BAD in row:
                outcomes.append(None)
            elif match:
                if differing := self._changes(row[0], row[1:], match):
                    changes[row[0]] = differing
                    changed.append(self._changed(row[0], differing, match))
                outcomes.append("update" if differing else "unchanged")
            elif (key is None or key is MISSING) and self._matcher.take_equal(row[1:]):
                outcomes.append("unchanged")
            else:
                new.append(row)
                outcomes.append("create")
        self.stage.add(self.stage.rows, self._created(new))
        self.stage.add(self.stage.rows, changed)
        self.stage.add(
            self.stage.matched, [(line, each.n) for line, each in zip(lines, matches, strict=True) if each]
        )
        self.counts.update(outcomes)
        self.digest.update(repr(([row[0] for row in new], changes)).encode())
        self._add_to_preview(lines, outcomes, values, changes)

    def _created(self, new: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        """Builds the staged rows of new records a column at a time, which makes a large import fast."""
        if not new:
            return []
        lines, *given = zip(*new, strict=True)
        while self._lacking:
            cause = Message(
                "import.column_needed",
                "this row is a new record, which needs {name}. Add a column for it",
                name=self._lacking.pop(),
            )
            self.faults.add(lines[0], None, cause)
        cells = dict(zip(self._names, given, strict=True))
        entity, nothing = self.view.entity, [None] * len(new)
        values = {name: self._filled(field, cells.get(name), lines) for name, field in entity.fields.items()}
        words = words_of_each(entity, values, len(new))
        revealing = [""] * len(new)
        for name in self._sensitive:
            pairs = zip(revealing, cells[name], strict=True)
            revealing = [
                names if cell is None or cell is MISSING else f"{names} {name}" for names, cell in pairs
            ]
        stored = []
        for name, field in entity.fields.items():
            stored.append(values[name])
            if field.folded:
                folded = {text: fold(text) for text in set(values[name]) if text and not text.isascii()}
                stored.append(list(map(folded.get, values[name])))
        return list(
            zip(lines, [-line for line in lines], words, revealing, nothing, nothing, *stored, strict=True)
        )

    def _filled(self, field: Field, cells: Sequence[Any] | None, lines: Sequence[int]) -> list[Stored]:
        default = self._defaults.get(field.name)
        if cells is None:
            return [default] * len(lines)
        values = [default if cell is None or cell is MISSING else cell for cell in cells]
        if field.name in self._references or (field.required and None in values):
            values = [self._checked(field, value, line) for value, line in zip(values, lines, strict=True)]
        return values

    def _checked(self, field: Field, value: Any, line: int) -> Stored:
        if type(value) is Unreached:
            self.add_fault(line, field, no_target(value.given))
            return None
        if value is None and field.required:
            self.add_fault(line, field, Message("import.required", "is required. Fill it in"))
        return value

    def _changes(self, line: int, cells: Sequence[Any], match: Match) -> Changes:
        changes = {}
        for field, cell in zip(self.fields, cells, strict=True):
            old = match.values[field.name]
            if field.name in match.hidden:
                if cell is not None and cell is not MISSING:
                    message = Message("import.hidden", "is hidden from you on this record. Leave it empty")
                    self.add_fault(line, field, message)
            elif cell != old and not self._keeps(field, cell, old):
                changes[field.name] = (old, self._checked(field, cell, line))
                if cell is None and self.header.sheet.hides_errors:
                    self.add_fault(line, field, _MAY_BE_AN_ERROR)
        return changes

    def _changed(self, line: int, changes: Changes, match: Match) -> tuple[Any, ...]:
        entity = self.view.entity
        after = match.values | {name: new for name, (_, new) in changes.items()}
        words_differ = any(entity.fields[name].type.searched for name in changes)
        words = words_of(entity, after) if words_differ else None
        revealing = "".join(f" {name}" for name in self._sensitive if name in changes)
        history = None
        if any((after[name] or 0) < 0 for name in self._own):
            self.linked[line] = changes
        else:
            history = dumps(rows.history_changes(self.view.rights, entity, changes))
        return line, match.n, words, revealing, match.version, history, *rows.columns(entity, after).values()

    def _keeps(self, field: Field, cell: Any, old: Stored) -> bool:
        if cell is None:
            # The empty cell that gave a record its default must not clear it the second time.
            return bool(old == self._defaults.get(field.name))
        return cell is MISSING or (type(cell) is Unreached and cell.n == old)

    def _add_to_preview(
        self,
        lines: Sequence[int],
        outcomes: list[Outcome | None],
        values: dict[str, list[Any]],
        changes: dict[int, Changes],
    ) -> None:
        """Keeps the first rows that change a record, and the first that add one."""
        actions: tuple[Outcome, ...] = ("update", "create")
        for action in actions:
            room = PREVIEW_ROWS - sum(row["action"] == action for row in self.preview)
            for at in islice((at for at, each in enumerate(outcomes) if each == action), room):
                given = {name: column[at] for name, column in values.items() if column[at] is not MISSING}
                fields = {name: self.columns[name].shown(at, value) for name, value in given.items()}
                row: PreviewRow = {"line": lines[at], "action": action, "fields": fields}
                if action == "update":
                    row["before"] = {
                        name: self._shown(name, old) for name, (old, _) in changes[lines[at]].items()
                    }
                self.preview.append(row)
        self.preview.sort(key=lambda row: row["line"])

    def _shown(self, name: str, stored: Stored) -> Json:
        field = self.view.fields[name]
        return field.type.export(self.view.rights, field, [stored])[0]
