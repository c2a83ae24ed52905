import pytest

from tests.support.graphs import list_document, submit

ID = {"workflow_id": "workflow:list"}
PUBLISHED = {"workflow_id": "workflow:list@default"}
TOOL = {
    "id": "tool:quote",
    "job": "Quote a price",
    "input_schema": {"type": "object"},
    "workers": {"roles": ["admin"]},
}


@pytest.fixture
def publisher(world):
    return world.person("ann", "admin")


@pytest.fixture
def outsider(world):
    world.add_account("other")
    return world.person("bob", account="other")


def with_step(**step):
    return {**list_document("one"), "steps": [{"id": "one", "title": "One", **step}]}


def test_another_account_runs_what_is_published_unseen_and_finishes_after_it_is_withdrawn(
    publisher, outsider
):
    private = publisher.call("save_workflow", workflow=list_document("secret"))["version_id"]
    publisher.call("save_workflow", workflow=list_document("one"))
    assert outsider.refused("start_workflow", **PUBLISHED).code == "NOT_FOUND"
    assert publisher.call("publish_workflow", **ID)["published_as"] == PUBLISHED["workflow_id"]
    assert outsider.refused("describe_workflow", **PUBLISHED, version_id=private).code == "NOT_FOUND"
    assert outsider.refused("unpublish_workflow", **PUBLISHED).code == "FORBIDDEN"
    publisher.call("save_workflow", workflow=list_document("later"))
    assert [each["author"] for each in outsider.call("list_workflow_versions", **PUBLISHED)["versions"]] == [
        None
    ] * 2
    run = outsider.call("start_workflow", **PUBLISHED)
    outsider.refused("submit_workflow_step", run_id=run["run_id"], step_id="later", output={})
    publisher.call("unpublish_workflow", **ID)
    assert outsider.refused("start_workflow", **PUBLISHED).code == "NOT_FOUND"
    assert submit(outsider, run, "later")["status"] == "completed"
    assert publisher.call("find_runs")["runs"] == []
    assert publisher.refused("read_workflow_run", run_id=run["run_id"]).code == "NOT_FOUND"
    assert publisher.call("get_workflow_statistics", **ID) == {
        "refusals": [],
        "failed_checks": [],
        "waits": [],
    }


@pytest.mark.parametrize(
    ("document", "named"),
    [
        (with_step(run_tool={"tool_id": "tool:quote", "input": {}}), "tool:quote, which is not public"),
        (
            with_step(run_tool={"tool_id": "tool:records.get", "input": {"record_id": "r", "fields": ["a"]}}),
            "records.get",
        ),
        (with_step(agent="helper", do="Help.", submit={"type": "object"}), 'the agent "helper"'),
        (with_step(human={"assignees": {"roles": ["admin"]}}), "a task that names roles"),
        (
            with_step(
                human={"assignees": {"starter": True}, "due": "P1D", "escalate_to": {"roles": ["admin"]}}
            ),
            "a task that has escalate_to",
        ),
        (list_document("one", run_as="author"), "run_as: author"),
        (list_document("one", starters={"roles": ["admin"]}), "starters"),
        (
            list_document("one", triggers=[{"on": "schedule", "cron": "0 9 * * *", "timezone": "UTC"}]),
            "triggers",
        ),
    ],
)
def test_what_reaches_into_an_account_is_refused_by_name_at_publishing_and_at_later_saves(
    lite, document, named
):
    publisher = lite.person("ann", "admin")
    publisher.call("save_tool", tool=TOOL)
    publisher.call(
        "save_agent", agent={"id": "helper", "description": "Helps", "workers": {"roles": ["admin"]}}
    )
    publisher.call("save_workflow", workflow=document)
    assert named in publisher.refused("publish_workflow", **ID).message
    publisher.call("save_workflow", workflow=with_step(human={"assignees": {"starter": True}}))
    publisher.call("publish_workflow", **ID)
    assert named in publisher.refused("save_workflow", workflow=document).message


def test_a_repeated_publishing_does_not_claim_what_was_withdrawn_since(publisher):
    publisher.call("save_workflow", workflow=list_document("one"))
    once = {**ID, "idempotency_key": "k"}
    assert publisher.call("publish_workflow", **once) == publisher.call("publish_workflow", **once)
    publisher.call("unpublish_workflow", **ID)
    assert publisher.refused("publish_workflow", **once).code == "IDEMPOTENT_RESOURCE_GONE"


def test_a_description_names_where_data_goes(publisher, outsider):
    publisher.call("save_tool", tool={**TOOL, "public": True})
    document = with_step(run_tool={"tool_id": "tool:quote", "input": {}})
    fetch = {"tool_id": "tool:web.fetch", "input": {"urls": ["https://example.com/"]}}
    document["steps"].append({"id": "two", "title": "Two", "run_tool": fetch})
    publisher.call("save_workflow", workflow=document)
    publisher.call("publish_workflow", **ID)
    described = outsider.call("describe_workflow", **PUBLISHED)
    assert (described["source"], described["sends_data_to"]) == (
        "published",
        ["tool:quote@default", "tool:web.fetch"],
    )


def test_only_the_listed_authors_may_save_a_call_of_a_tool(world, publisher):
    publisher.call("save_tool", tool=TOOL)
    document = with_step(run_tool={"tool_id": "tool:quote", "input": {}})
    assert "authors" in world.person("eve").refused("save_workflow", workflow=document).message
