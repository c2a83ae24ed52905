import re
from pathlib import Path

import pytest

from stepwell.core import yamldata

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_names_every_page():
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in prose(PAGES[0])] == []


def test_the_readmes_workflow_does_what_it_says(lite):
    [text] = re.findall(r"(?s)```yaml\n(.*?)```", PAGES[0].read_text(encoding="utf-8"))
    ann, workflow = lite.person("ann"), yamldata.load(text).value
    assert ann.call("save_workflow", workflow=workflow)["warnings"] == []
    run = ann.call("start_workflow", workflow_id=workflow["id"], input={"message": "We ship on Monday."})
    step = run["next_call"]["arguments"]
    refusal = ann.refused("submit_workflow_step", **step, output={"quotes": ["free delivery"]})
    assert "Every quote is in the message" in refusal.message and "free delivery" in refusal.message
    run = ann.call("submit_workflow_step", **step, output={"quotes": ["ship on Monday"]})
    ann.call("submit_task", record_id=run["step"]["task_id"], payload={"_action": "confirm"})
    assert ann.call("get_instance_status", instance_id=run["run_id"])["status"] == "completed"
