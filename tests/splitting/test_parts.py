import random
import subprocess

import pytest

from stepwell.splitting.parts import UNITS, CannotSplit, split


def texts(text, by):
    return [part["text"] for part in split(text, by)]


def paths(diff):
    return [part["id"] for part in split(diff, "diff_file")]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("by", "marked"),
    [
        (
            "sentence",
            "Dr. Lee paid $3.50 at 9 a.m. on Jan. 5. ¦See https://a.example/x.html?y=1. ¦Was it much?",
        ),
        ("sentence", "J. K. Rowling joined the U.S. Army, e.g. Fort Hood. ¦It is in the U.S. ¦The end."),
        ("sentence", 'Acme Inc. said "Stop." ¦Then "Why?" he asked... and left! ¦Fig. 2 says no. ¦Fine.'),
        (
            "sentence",
            "It took 30 ms. ¦It rose by 4%.[2] ¦The deploy failed. ¦nginx restarted in 2020. ¦5 died.",
        ),
        ("sentence", "the db is down. ¦we fixed it. ¦is it up? ¦yes"),
        ("sentence", "1. Stop it. ¦2. Start it."),
        ("sentence", "This sentence is wrapped by a mail program before\nParis is named. ¦Another\nfollows."),
        ("sentence", "Summary\n¦All went well.\n\n¦# Next\n¦- One. ¦Two\n¦- Three"),
        ("sentence", "09:01 the first alert fired for the checkout service\n¦09:05 Ann was paged"),
        ("sentence", "今天下雨。¦价格是3.5元！¦他说：“走吧。”¦真的吗?¦是的"),
        ("sentence", "「行きます。」と彼は言った。¦本当ですか？¦はい。"),
        ("sentence", "TS. Nam sống ở TP. Huế. ¦Ông dạy toán."),
        ("paragraph", "One\nline more.\n \t\n¦Two.\n\n\n¦```\na\n\nb\n```\n\n¦Three."),
        ("paragraph", "Title\n¦From a word processor.\n¦Each is a line.\n¦So is this."),
        ("paragraph", "A wrapped one that ends here.\nIt goes on, and\nthen it ends."),
        ("line", "a\n\n¦  b\n¦c"),
        (
            "list_item",
            "# Steps\n¦Do this:\n¦1. One\n   more\n   ¦- in\n     ¦a) deep\n¦2) Two\n\n   also\n\n¦After.",
        ),
        ("list_item", "- Run\n\n```\n- flag\n\n# note\n```\n¦* [ ] It cost\n1.5 million\n¦2.1 Scope\n¦•Dot"),
        ("list_item", "一、准备\n¦1、买菜\n¦（2）做饭\n¦・食べる\n¦①洗う"),
    ],
)
def test_a_text_is_cut_at_the_marks(by, marked, line_end):
    expected = [part.rstrip() for part in marked.split("¦")]
    parts = split("\ufeff" + marked.replace("¦", "").replace("\n", line_end), by)
    assert parts == [{"id": str(number), "text": text} for number, text in enumerate(expected, 1)]


@pytest.mark.parametrize("by", UNITS)
def test_only_white_space_is_lost(by):
    pieces = [*'ab A.!?。」"-+#1)\n\n\r\t', "```", "Dr.", "\n--- x\n+++ x\n", "\n@@ -1 +1 @@\n", "\u2029"]
    for seed in range(500):
        text = "--- x\n+++ x\n" + "".join(random.Random(seed).choices(pieces, k=40))
        assert "".join("".join(texts(text, by)).split()) == "".join(text.split())


def test_a_blank_text_has_no_parts():
    assert [split(" \n", by) for by in UNITS if by != "diff_file"] == [[]] * 4


BEFORE = {"gone.txt": "x\n", "old name.py": "moved\n" * 9, "q.sql": "a\n-- a/x\n", "pic.png": "\0a", "z": "z"}
AFTER = {
    "new name.py": "moved\n" * 9,
    "q.sql": "a\n++ b/x\n",
    "pic.png": "\0b",
    'tệp "1".md': "y\n",
    "z": "y",
}


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def output(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False).stdout


@pytest.mark.parametrize(
    "options", [(), ("--no-prefix",), ("--color",), ("--binary", "-U0"), ("--stat", "-p")], ids=str
)
def test_what_git_writes(tmp_path, options):
    write(tmp_path, BEFORE)
    output(tmp_path, "git", "init")
    output(tmp_path, "git", "add", ".")
    tree = output(tmp_path, "git", "write-tree").strip()
    for name in BEFORE:
        (tmp_path / name).unlink()
    write(tmp_path, AFTER)
    output(tmp_path, "git", "add", ".")
    diff = output(tmp_path, "git", "diff", "--cached", "-M", *options, tree)
    assert paths(diff) == paths(diff.replace("\n", "\r\n")) == sorted(["gone.txt", *AFTER])
    assert "\n".join(texts(diff, "diff_file")).split() == diff.split()


def test_what_diff_writes(tmp_path):
    write(tmp_path / "a", BEFORE)
    write(tmp_path / "b", AFTER)
    assert set(paths(output(tmp_path, "diff", "-ruN", "a", "b"))) == {*BEFORE, *AFTER}
    assert {"a/gone.txt", "pic.png", "q.sql"} < set(paths(output(tmp_path, "diff", "-ru", "a", "b")))


@pytest.mark.parametrize("hunk", ["@@ -1 +1 @@", "@@ -1,2 +1,2 @@", "@@ -1,40 +1,9 @@", "@@ ... @@"])
def test_wrong_counts_do_not_matter(hunk):
    files = [f"--- a/{name}\n+++ b/{name}\n{hunk}\n-old\n+new" for name in ("one.py", "src/two.py")]
    assert split("\n".join(files), "diff_file") == [
        {"id": "one.py", "text": files[0]},
        {"id": "src/two.py", "text": files[1]},
    ]


def test_changed_lines_that_look_like_a_header_stay_in_their_file():
    hunks = "@@ -1,2 +1,2 @@\n a\n--- note\n+++ count\n@@ -9,2 +9,2 @@\n--- x\n+++ x\n b"
    assert paths(f"--- q.sql\n+++ q.sql\n{hunks}") == ["q.sql"]
    assert paths("diff --git a/p b/p\n--- a/p\n+++ b/p\n@@ -1 +1 @@\n--- a/x\n+++ b/x\n@@ -5 +5 @@") == ["p"]


def test_a_file_that_is_changed_twice_is_one_part():
    one, two = (f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-a\r\n+a\n" for name in "xy")
    assert texts(f"Fix it\n{one}{two}{one}", "diff_file") == [f"Fix it\n{one}{one}"[:-1], two[:-1]]


@pytest.mark.parametrize(
    "text", ["", "Please review.", "@@ -1 +1 @@\n-a\n+b\n--- x\n+++ x\n@@ -1 +1 @@\n-a\n+b"]
)
def test_a_change_without_a_file_is_refused(text):
    with pytest.raises(CannotSplit, match="names the file of each change"):
        split(text, "diff_file")
