"""The types of the engine's data are tight enough for mypy to catch a misspelt key."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SNIPPET = """\
from stepwell.engine.machine.commands import CloseTask, MakeCall
from stepwell.engine.machine.entries import Aborted
from stepwell.runs.tables import RunRow


def use(entry: Aborted, command: CloseTask, row: RunRow) -> None:
"""
# Each line, and the key to misspell in it.
USES = [
    ('print(entry["reason"])', "reason"),
    ('_: Aborted = {"kind": "aborted", "reason": "", "seq": 1}', "seq"),
    ('print(entry.get("halted"))', "halted"),
    ('print("files" in entry)', "files"),
    ("print(command.completed)", "completed"),
    ("MakeCall(again=True)", "again"),
    ('print(row["starter_id"])', "starter_id"),
    ('print(row.get("needs"))', "needs"),
    ('row["status"] = "failed"', "status"),
]


@pytest.mark.slow
def test_mypy_rejects_a_misspelt_key_of_an_entry_a_command_or_a_row(tmp_path):
    right, wrong = tmp_path / "right.py", tmp_path / "wrong.py"
    right.write_text(SNIPPET + "".join(f"    {line}\n" for line, _ in USES))
    wrong.write_text(SNIPPET + "".join(f"    {line.replace(key, key + 'x')}\n" for line, key in USES))
    # From the root, for the project's settings and the cache that `make lint` leaves.
    command = [sys.executable, "-m", "mypy", "src/stepwell/__init__.py", right, wrong]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    errors = re.findall(r"(?m)(\w+)\.py:(\d+): error: (.*)", done.stdout)
    lines = range(SNIPPET.count("\n") + 1, SNIPPET.count("\n") + 1 + len(USES))
    assert {(file, int(line)) for file, line, _ in errors} == {("wrong", line) for line in lines}, done
    for line, (_, key) in zip(lines, USES, strict=True):
        assert f"{key}x" in str([said for _, at, said in errors if int(at) == line])
