import pytest

from tests.compatibility.surface import breaks, released, today, unlisted


def test_programs_written_against_a_release_keep_working():
    assert unlisted(breaks(released(), today())) == []


def test_a_break_is_accepted_only_if_the_changelog_lists_that_very_one():
    before = released()
    broken = breaks(before, before | {"stepwell serve": before["stepwell serve"] - {"--port", "--host"}})
    changelog = "- `stepwell serve lost\n  --port`: use `--listen`. It has no --host either."
    assert unlisted(broken, changelog) == ["stepwell serve lost --host"]


def test_the_snapshot_has_all_that_is_offered():
    assert today() == released(), "Run `python -m tests.compatibility.surface` to add what is new."


@pytest.mark.parametrize(
    ("place", "lose", "gain", "is_break"),
    [
        ("start_workflow", "mcp-listed", None, True),
        ("start_workflow takes", None, "needs=name", True),
        ("start_workflow takes", "needs=workflow_id", None, False),
        ("start_workflow takes.name", "type=string", "type=integer", True),
        ("start_workflow takes.name", None, "type=integer", False),
        ("start_workflow gives", "has=run_id", None, True),
        ("start_workflow gives.run_id", None, "type=null", True),
        ("POST /api/v1/runs", "status=201", "status=200", True),
        ("stepwell serve", "--port", None, True),
        ("stepwell serve", None, "--colour", False),
    ],
)
def test_what_counts_as_a_break(place, lose, gain, is_break):
    before = released()
    assert lose is None or lose in before[place]
    changed = before | {place: (before[place] | {gain}) - {lose, None}}
    assert bool(breaks(before, changed)) == is_break
    assert breaks(before, {key: facts for key, facts in before.items() if key != place}) == [
        f"{place} is gone"
    ]
