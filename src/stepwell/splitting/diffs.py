"""The files of a unified diff.

A pasted diff often has wrong line counts, which a parser refuses. Here they serve only to tell a file's
`---` and `+++` from a changed pair of lines that look the same.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from textwrap import dedent

_COLOUR = re.compile(r"\x1b\[[\d;]*+m")
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_ESCAPED = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
# After a name comes a tab and a time. Pasting may have turned the tab into spaces.
_STAMP = re.compile(r"\t| (?=\d{4}-\d\d-\d\d \d\d:\d\d)")
_PREFIX = re.compile("[abciow12]/")
_NOTHING = "/dev/null"


@dataclass
class _File:
    path: str
    from_git: bool = False
    in_header: bool = True
    """Its own `---` and `+++` may still come."""
    is_stamped: bool = False
    lines: list[str] = field(default_factory=list)


def files_of(diff: str) -> dict[str, str]:
    """Gives each file's part by its path, or nothing unless each change names its file.

    What comes before the first file, such as a commit's message, is in that file's part.
    """
    # A CR that only some lines have is a part of the change.
    if diff.count("\n") in (0, diff.count("\r\n")):
        diff = re.sub("\r\n?", "\n", diff)
    parts: dict[str, list[str]] = defaultdict(list)
    for file in _Reader(dedent(diff) if diff.lstrip("\n")[:1].isspace() else diff).files():
        parts[file.path] += file.lines
    return {path: "\n".join(lines).strip("\n") for path, lines in parts.items()}


class _Reader:
    def __init__(self, diff: str) -> None:
        self._written = diff.split("\n")
        self._lines = [_COLOUR.sub("", line).rstrip("\r") for line in self._written] + ["", ""]
        self._file = _File("", in_header=False)
        self._files = [self._file]
        self._left = (0, 0)
        """How many old and new lines the hunk still has, by its own count."""

    def files(self) -> list[_File]:
        for index, written in enumerate(self._written):
            self._read(*self._lines[index : index + 3])
            self._file.lines.append(written)
        before, *files = self._files
        if not files or not all(file.path for file in files) or any(map(_HUNK.match, before.lines)):
            return []
        files[0].lines[:0] = before.lines
        return files

    def _read(self, line: str, second: str, third: str) -> None:
        file = self._file
        if announced := _announced(line, second):
            self._begin(announced)
        elif line.startswith("Binary files ") and line.endswith(" differ") and " and " in line:
            old, _, new = line.removeprefix("Binary files ").removesuffix(" differ").partition(" and ")
            if not (file.from_git and file.in_header):
                self._begin(_File(_path(_unquoted(old), _unquoted(new))))
            self._file.in_header = False
        elif file.in_header and line.startswith(("rename to ", "copy to ")):
            file.path = _unquoted(line.partition(" to ")[2])
        elif line.startswith("@@"):
            counts = _HUNK.match(line)
            self._left = (int(counts[1] or 1), int(counts[2] or 1)) if counts else (0, 0)
            file.in_header = False
        elif not (line.startswith("--- ") and second.startswith("+++ ") and self._names(line, second, third)):
            old_left, new_left = self._left
            self._left = (old_left - (line[:1] not in ("+", "\\")), new_left - (line[:1] not in ("-", "\\")))

    def _names(self, minus: str, plus: str, following: str) -> bool:
        """Takes two lines as the names of a file, unless they are changed lines of the hunk."""
        (old, *stamp), (new, *_) = (_STAMP.split(line[4:], maxsplit=1) for line in (minus, plus))
        old, new, file = _unquoted(old), _unquoted(new), self._file
        is_stamped = any(stamp)
        are_alike = is_stamped or _NOTHING in (old, new) or _unprefixed(old) == _unprefixed(new)
        if not file.in_header:
            if not following.startswith("@@"):
                begins = are_alike and max(self._left) <= 0
            else:
                is_like_the_last = are_alike and not file.from_git and is_stamped == file.is_stamped
                begins = self._left != (1, 1) or is_like_the_last
            if not begins:
                return False
            self._begin(file := _File(""))
        if not (file.from_git and file.path):
            file.path = _path(old, new)
        file.in_header, file.is_stamped = False, is_stamped
        return True

    def _begin(self, file: _File) -> None:
        self._files.append(file)
        self._file, self._left = file, (0, 0)


def _announced(line: str, second: str) -> _File | None:
    """Gives the file that a line begins, if it is one that a program writes before each file."""
    if line.startswith("diff --git "):
        return _File(_git_path(line.removeprefix("diff --git ").strip()), from_git=True)
    if line.startswith(("diff --cc ", "diff --combined ")):
        return _File(_unquoted(line.split(" ", 2)[2]), from_git=True)
    if line.startswith("diff -"):
        return _File(_unquoted(line.split()[-1]))
    if line.startswith("Index: ") and second.startswith("==="):
        return _File(line.removeprefix("Index: ").strip())
    if line.startswith("Only in ") and ": " in line:
        folder, _, name = line.removeprefix("Only in ").partition(": ")
        return _File(f"{folder.rstrip('/')}/{name}", in_header=False)
    return None


def _git_path(names: str) -> str:
    """Reads the two names after `diff --git`, which can hold spaces. But for a rename they are as long."""
    middle = len(names) // 2
    old, new = _unquoted(names[:middle]), _unquoted(names[middle + 1 :])
    if old == new:
        return new
    if "/" in new and old.partition("/")[2] == new.partition("/")[2]:
        return new.partition("/")[2]
    cut = max(names.rfind(" b/"), names.rfind(' "b/'))
    return _unprefixed(_unquoted(names[cut + 1 :] if cut > 0 else names.rpartition(" ")[2]))


def _path(old: str, new: str) -> str:
    """Gives the name that a file has after the change, or had before it was deleted."""
    if _NOTHING in (old, new):
        return _unprefixed(old if new == _NOTHING else new)
    has_prefixes = _PREFIX.match(old) and old[:2] != new[:2]
    return _unprefixed(new) if has_prefixes else new


def _unprefixed(name: str) -> str:
    return name[2:] if _PREFIX.match(name) else name


def _unquoted(name: str) -> str:
    """Reads a name that may be quoted as in C, with its UTF-8 bytes in octal."""
    if not re.fullmatch(_QUOTED, name := name.strip()):
        return name

    def byte(escape: re.Match[bytes]) -> bytes:
        return (
            bytes([int(escape[1], 8) or 0xFF]) if len(escape[1]) == 3 else _ESCAPED.get(escape[1], escape[1])
        )

    return _ESCAPE.sub(byte, name[1:-1].encode()).decode(errors="backslashreplace")
