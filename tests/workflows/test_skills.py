from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepwell.core import yamldata
from stepwell.core.errors import Refusal
from stepwell.workflows.access import builtins
from stepwell.workflows.skills.importer import BUILT_IN, draft_workflow

CASES = Path(__file__).parents[1] / "cases" / "skills"
SKILLS = {"customer-research": 6, "systematic-debugging": 4, "test-driven-development": 7, "vendor-review": 4}
LINES = [
    "# T",
    "## Steps",
    "## Output",
    "### Phase 1: a",
    "### Phase 2",
    "1. b",
    "2) c",
    "- [ ] d",
    "  - [x] e",
]
LINES += ["- f", "g: h", "", "```", "---", "> i", "\tj", "**Step 1:** k", "-", "#", "[ ] l", "===", "- id: b"]
LINES += ["<!--", "m -->", "3.n", "-\xa0[ ] o"]


def imported(text):
    return yamldata.load(draft_workflow(text, "file").as_yaml()).value


def titles(text):
    return [step["title"] for step in imported(text)["steps"]]


def lost_lines(body, document):
    texts = [text for step in document["steps"] for text in (step["do"], *step["given"].values())]
    kept = {line.strip() for text in texts if isinstance(text, str) for line in text.split("\n")}
    return [line for line in body.split("\n") if line.strip() and line.strip() not in kept]


@pytest.fixture(params=SKILLS)
def skill(request, shared_data):
    return request.param, (shared_data / "skills" / request.param / "SKILL.md").read_text(encoding="utf-8")


def test_a_real_skill_loses_no_line_and_runs(skill, lite):
    name, text = skill
    document = imported(text)
    assert (document["id"], len(document["steps"])) == (f"workflow:{name}", SKILLS[name])
    assert lost_lines(text.split("---\n", 2)[2], document) == []
    assert lite.operator.call("save_workflow", workflow=document)["warnings"] == []
    run = lite.operator.call("start_workflow", workflow_id=document["id"], input={"request": "this"})
    while step := run["step"]:
        output = dict.fromkeys(step["submit"]["required"], "done")
        run = lite.operator.call("submit_workflow_step", **run["next_call"]["arguments"], output=output)
    assert (run["status"], len(run["result"])) == ("completed", SKILLS[name])


def test_line_ends_a_byte_order_mark_and_front_matter_make_no_difference(skill):
    _, text = skill
    document, bare = imported(text), imported(text.split("---\n", 2)[2])
    assert imported("\ufeff" + text.replace("\n", "\r\n")) == document
    assert (bare["id"], bare["steps"]) == (document["id"], document["steps"])


def test_systematic_debugging_has_its_four_phases(shared_data):
    text = (shared_data / "skills" / "systematic-debugging" / "SKILL.md").read_text(encoding="utf-8")
    assert [title[:7] for title in titles(text)] == ["Phase 1", "Phase 2", "Phase 3", "Phase 4"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- [ ] Pack\n- [x] **Lock** up", ["Pack", "Lock up"]),
        ("# Trip\n## Before\n* [ ] Pack\n\n## After\n+ [X] Wash", ["Pack", "Wash"]),
        ("[ ] Pack\n[x] Lock\n☐ Go\n-[ ] Rest", ["Pack", "Lock", "Go", "Rest"]),
        ("- House\n  - [ ] Pack\n  - [ ] Lock", ["Pack", "Lock"]),
        ("- [ ] Pack", ["Pack"]),
        ("# Travel checklist\n• Pack\n• Lock", ["Pack", "Lock"]),
        ("1) Pack\n   1. Socks\n2) Lock\n\n## Tips\n1. Rest\n2. Eat", ["Pack", "Lock"]),
        ("# Trip\n## INSTRUCTIONS\n- Pack\n- Lock", ["Pack", "Lock"]),
        ("## Step 1 — Pack\n```\n## Step 2 — No\n```\n## step 2 — Lock", ["Step 1 — Pack", "step 2 — Lock"]),
        ("**Step 1: Pack**\nSocks.\n\n**Step 2: Lock**\nTwice.", ["Step 1: Pack", "Step 2: Lock"]),
        ("Step 1: Pack\nStep 2: Lock", ["Step 1: Pack", "Step 2: Lock"]),
        ("## Bước 1: Đóng gói\n## Bước 2: Khoá cửa", ["Bước 1: Đóng gói", "Bước 2: Khoá cửa"]),
        ("## Phase 1\n### Step 1\n### Step 2\n## Phase 2\n### Step 1", ["Phase 1", "Phase 2"]),
        (
            "# Trip\n## Overview\nHi\n## Gather things\n## Verify the lock",
            ["Gather things", "Verify the lock"],
        ),
        ("## Steps\n1. Pack\n2. Lock\n## Done when\n- [ ] Gone", ["Pack", "Lock", "Done when"]),
        ("##\xa0Steps\n1.\xa0Pack\n\xa0\xa0\xa0-\xa0Socks\n2.\xa0Lock", ["Pack", "Lock"]),
        ("-\xa0[\xa0]\xa0Pack\n-\u3000[ ] Lock", ["Pack", "Lock"]),
        ("1.Pack\n2.Lock", ["Pack", "Lock"]),
        ("##Step 1: Pack\n##Step 2: Lock", ["Step 1: Pack", "Step 2: Lock"]),
        ("<!--\n1. Old\n2. Older\n-->\n- [ ] Pack\n- [ ] Lock", ["Pack", "Lock"]),
        ("---\n1. Pack\n2. Lock\n---\n", ["Pack", "Lock"]),
    ],
)
def test_steps_as_people_write_them(text, expected):
    assert titles(text) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("checklist-loses", ["Read the order", "Pack the goods", "Book the courier"]),
        ("subheadings-win", ["Read the order", "Pack the goods", "Book the courier"]),
        ("alternatives", ["Check the address", "Check the weight", "Offer one of two options"]),
    ],
)
def test_an_ordered_list_wins_and_alternatives_are_one_step(name, expected):
    text = (CASES / f"{name}.md").read_text()
    assert titles(text) == expected
    assert lost_lines(text.split("---\n", 2)[2], imported(text)) == []


def test_boxes_within_a_step_must_each_be_accounted_for():
    first, _ = imported("## 1. Pack\n- [ ] Socks\n- [ ] Hat\n## 2. Go")["steps"]
    assert first["submit"]["required"] == ["result", "box_1", "box_2"]
    assert first["submit"]["properties"]["box_2"]["description"].endswith("Hat")


def test_it_says_where_checks_are_wanted_and_keeps_other_front_matter():
    text = "---\nname: Trip\ndescription: Use when: leaving\nlicense: MIT\n---\n" + "1. Lock every door\n" * 2
    printed = draft_workflow(text, "file").as_yaml()
    document = yamldata.load(printed).value
    assert (document["id"], document["job"]) == ("workflow:trip", "Use when: leaving")
    assert len({step["id"] for step in document["steps"]}) == 2
    assert (printed.count("# Checks wanted"), printed.count("Try covers"), "license: MIT" in printed) == (
        2,
        2,
        True,
    )


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Be kind.",
        "# Style\n## Tone\nWarm.\n## Colours\n- Red\n- Blue",
        "```\n1. a\n2. b\n```",
        "---\nname: a\n---",
        (CASES / "further-reading.md").read_text(),
        "# Style\n## Key principles\n1. Kindness\n2. Brevity",
        "# Post\nUse one of these:\n\n1. A courier\n2. The mail",
        "# Post\n## Workflow\n### Option A: courier\n### Option B: mail",
        "# Docs\n## New ones\n1. Draft\n2. Save\n## Old ones\n1. Open\n2. Edit",
        "# Docs\n## Creation workflow\n1. Draft\n2. Save\n## Editing workflow\n1. Open\n2. Edit",
        "# Docs\n## New\n### Step 1\n### Step 2\n## Old\n### Step 1\n### Step 2",
    ],
)
def test_a_file_without_steps_points_to_the_built_in(text):
    with pytest.raises(Refusal, match=f"No steps.*{BUILT_IN}"):
        draft_workflow(text, "file")
    assert BUILT_IN in builtins()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("- [ ] a\n" * 501, "limit is 500"), ("a" * 2**21, "1 MiB"), ("- [ ] a\0", "NUL")],
    ids=["steps", "size", "nul"],
)
def test_bad_files_are_refused_with_the_cause(text, cause):
    with pytest.raises(Refusal, match=cause):
        draft_workflow(text, "file")


@given(st.lists(st.sampled_from(LINES), max_size=14))
def test_any_file_is_imported_whole_or_has_no_steps(lines):
    text = "\n".join(["Intro", "", *lines])
    try:
        document = imported(text)
    except Refusal as refusal:
        assert "No steps" in refusal.summary
    else:
        assert lost_lines(text, document) == []
