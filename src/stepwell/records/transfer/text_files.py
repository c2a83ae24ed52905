"""Reading CSV, TSV and JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any

from stepwell.core import limits
from stepwell.core.errors import Problem, Refusal, sendable
from stepwell.core.messages import Message
from stepwell.records.transfer.options import SEPARATORS, ImportOptions
from stepwell.records.transfer.sheets import MISSING, Row, Sheet, bad_file, bad_line, large_file

ROW_CHARACTERS = limits.REQUEST_BYTES
COLUMNS = 16_384
_ENCODING_SAMPLE = 16 * limits.MIB
_SAMPLE = 16 * limits.KIB
_ACCENTED_WORDS = 5
_NO_TEXT = Message(
    "import.other_format", "If this is not a CSV, TSV, XLSX or JSON Lines file, save it as one of those"
)
_LONG_WORD = re.compile(r"([\w.-]{100})[\w.-]+")
_JSON_LIST = re.compile(r"\s*\[\s*\{")

csv.field_size_limit(max(csv.field_size_limit(), ROW_CHARACTERS))


class WrittenFloat(float):
    """A JSON number with all its digits, which a decimal field needs."""

    text: str

    def __init__(self, text: str) -> None:
        self.text = text


_JSON = json.JSONDecoder(parse_float=WrittenFloat, parse_constant=WrittenFloat)


@contextmanager
def open_text(file: IO[bytes], size: int, options: ImportOptions) -> Iterator[list[Sheet]]:
    """Gives the one sheet. A refusal that quotes text which depends on a guessed encoding names the guess."""
    sheet = _sheet(file, size, options)
    try:
        yield [sheet]
    except Refusal as refusal:
        guessed = options.encoding is None and not str(sheet.encoding).startswith("utf")
        if guessed and sheet.accented and any(not str(each).isascii() for each in refusal.problems):
            guess = Message(
                "import.guessed_encoding",
                "the text was read as {encoding}: {words}. If that looks wrong, give --encoding, such as "
                "windows-1252",
                encoding=sheet.encoding,
                words=sendable(", ".join(sheet.accented)),
            )
            refusal.problems = (Problem(("encoding",), guess), *refusal.problems)
        raise


def _sheet(file: IO[bytes], size: int, options: ImportOptions) -> Sheet:
    block = _telling_block(file)
    encoding = options.encoding or _encoding(block)

    def share_read() -> float:
        return file.tell() / size

    sample = _opening(_Lines(file, encoding))
    sheet = partial(Sheet, share_read=share_read, encoding=encoding, accented=_accented(block, encoding))
    if _JSON_LIST.match(sample):
        raise bad_file(
            "import.json_list",
            "This is one JSON list. Save it as JSON Lines: one object on each line, with no [ ].",
        )
    if sample.lstrip().startswith("{"):
        keys = _json_keys(_Lines(file, encoding))
        return sheet("jsonl", lambda: _json_rows(_Lines(file, encoding), keys))
    separator = SEPARATORS[options.separator] if options.separator else _separator(sample)
    return sheet("csv", lambda: _csv_rows(_Lines(file, encoding), separator))


def _telling_block(file: IO[bytes]) -> bytes:
    """Reads the first block of the file that is not plain ASCII."""
    file.seek(0)
    blocks = iter(partial(file.read, _ENCODING_SAMPLE), b"")
    first = next(blocks, b"")
    return next((block for block in chain([first], blocks) if not block.isascii()), first)


def _encoding(block: bytes) -> str:
    import chardet

    return (chardet.detect(block, max_bytes=_ENCODING_SAMPLE)["encoding"] or "utf-8").lower()


def _accented(block: bytes, encoding: str) -> tuple[str, ...]:
    """Picks the first words that are not ASCII, by which a person can tell a wrong encoding."""
    text = block.decode(encoding, "replace").lstrip("\ufeff")
    if not (first := re.search(r"[^\x00-\x7f]", text)):
        return ()
    words = re.findall(r'[^\s\x00-\x1f,;|"]{1,40}', text[max(0, first.start() - 40) : first.end() + _SAMPLE])
    return tuple(dict.fromkeys(word for word in words if not word.isascii()))[:_ACCENTED_WORDS]


def _separator(sample: str) -> str:
    import clevercsv  # Slow to import, and most servers never read a file.

    # Its search for URLs takes quadratic time in the length of a word, and no word holds a separator.
    sample = _LONG_WORD.sub(r"\1", sample)
    dialect = clevercsv.Detector().detect(sample, delimiters=SEPARATORS.values())
    return (dialect and dialect.delimiter) or ","


class _Lines:
    """A file's lines, counted, with those of the row being read kept in `pending`."""

    def __init__(self, file: IO[bytes], encoding: str) -> None:
        self.number = 0
        self.pending: list[str] = []
        self.iterator = self._read(file, encoding)

    def _read(self, file: IO[bytes], encoding: str) -> Iterator[str]:
        file.seek(0)
        text = _BorrowedText(file, encoding, "surrogateescape", newline="")
        pending, size = self.pending, 0
        try:
            lines = iter(partial(text.readline, ROW_CHARACTERS + 1), "")
            for line in chain([next(lines, "").lstrip("\ufeff")], lines):
                self.number += 1
                size = size + len(line) if pending else len(line)
                if size > ROW_CHARACTERS:
                    start = self.number - len(pending)
                    message = Message(
                        "import.row_too_long",
                        "this row is longer than the limit of 4 MiB. Is a quote left open?",
                    )
                    raise bad_line(start, message)
                if "\0" in line:
                    message = Message(
                        "import.nul", "has a NUL character. Remove it. {advice}", advice=_NO_TEXT
                    )
                    raise bad_line(self.number, message)
                if not line.isascii():
                    line.encode()
                pending.append(line)
                yield line
        except UnicodeError:
            cause = Message(
                "import.wrong_encoding",
                "this is not {encoding} text. Name the file's encoding with --encoding. {advice}",
                encoding=encoding,
                advice=_NO_TEXT,
            )
            raise bad_line(max(self.number, 1), cause) from None


class _BorrowedText(io.TextIOWrapper):
    def close(self) -> None:
        """Leaves the caller's file open, which a plain wrapper would close as it is collected."""


def _opening(lines: _Lines) -> str:
    sample = ""
    for line in lines.iterator:
        lines.pending.clear()
        if line.strip():
            sample += line
        if len(sample) > _SAMPLE:
            break
    return sample[: 2 * _SAMPLE]


def _csv_rows(lines: _Lines, separator: str) -> Iterator[Row]:
    reader = partial(csv.reader, delimiter=separator, skipinitialspace=True, strict=True)
    tidy = partial(re.compile(rf'" +(?=[{re.escape(separator)}\r\n]|$)').sub, '"')
    rows, pending = reader(lines.iterator), lines.pending
    while True:
        start = lines.number + 1
        try:
            cells = next(rows, None)
        except csv.Error:
            # Strict reading catches a quote left open, but also stray spaces after a closing one.
            try:
                cells = next(reader(map(tidy, chain(pending[:], lines.iterator))))
            except csv.Error:
                cause = Message(
                    "import.open_quote",
                    'a quoted cell does not end properly. Close its quote, and write a quote inside it as ""',
                )
                raise bad_line(start, cause) from None
        if cells is None:
            return
        if len(cells) > COLUMNS:
            raise large_file(
                "import.too_many_cells",
                "Line {line} has more cells than the limit of {limit:,}.",
                line=start,
                limit=COLUMNS,
            )
        pending.clear()
        yield start, cells


def _json_objects(lines: _Lines) -> Iterator[tuple[int, dict[str, Any]]]:
    for line in lines.iterator:
        lines.pending.clear()
        if not line.strip():
            continue
        try:
            value = _JSON.decode(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", None) or Message("import.too_deep", "too long or too deep")
            message = Message(
                "import.bad_json_line", "expected one whole JSON object on each line ({cause})", cause=cause
            )
            raise bad_line(lines.number, message) from None
        if not isinstance(value, dict):
            message = Message("import.not_an_object", 'expected a JSON object, such as {{"name": "Ann"}}')
            raise bad_line(lines.number, message)
        yield lines.number, value


def _json_keys(lines: _Lines) -> list[str]:
    keys: dict[str, None] = {}
    for line, value in _json_objects(lines):
        keys.update(dict.fromkeys(value))
        if len(keys) > 5 * limits.FIELDS:
            message = Message(
                "import.too_many_keys",
                "the file has more than {limit:,} different keys. Keep the fields",
                limit=5 * limits.FIELDS,
            )
            raise bad_line(line, message)
    return list(keys)


def _json_rows(lines: _Lines, keys: list[str]) -> Iterator[Row]:
    """Yields the keys as a header, then a row for each object."""
    yield 1, keys
    for line, value in _json_objects(lines):
        if value:
            yield line, [value.get(key, MISSING) for key in keys]
