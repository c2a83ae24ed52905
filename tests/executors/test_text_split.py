from stepwell.catalog.tables import entries
from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.rehearsal.runner import rehearse
from stepwell.engine.rehearsal.script import Case
from tests.support.steps import outcome, save_tool, save_workflow, start, tool_step

SPLIT = "tool:text.split"
PARTS = [{"id": "1", "text": "One."}, {"id": "2", "text": "Two."}]


def splitting(by):
    return tool_step(SPLIT, {"text": "One. Two.", "by": by})


def test_it_answers_with_no_background_work_and_can_be_published(world):
    assert outcome(world.operator, start(world.operator, splitting("sentence"))) == {"parts": PARTS}
    assert world.operator.call("publish_workflow", workflow_id="workflow:w")["published_as"]


def test_nobody_answers_in_its_place(world):
    run_id = start(world.operator, splitting("diff_file"))
    assert "not a diff" in outcome(world.operator, run_id)["error"]
    made_up = {"run_id": run_id, "step_id": "quote", "output": {"parts": []}}
    assert world.operator.refused("submit_workflow_step", **made_up).code == "FORBIDDEN"
    step = splitting("line")
    step["run_tool"]["allow_override"] = True
    refusal = world.operator.refused(
        "save_workflow", workflow={"id": "workflow:w", "job": "J", "steps": [step]}
    )
    assert "nobody can answer in place of tool:text.split" in refusal.message


def test_a_tool_that_had_the_id_keeps_it_and_no_new_one_gets_it(world):
    own = {"id": SPLIT, "job": "Split", "input_schema": {"type": "object"}, "workers": {"roles": ["admin"]}}
    assert "built-in" in world.operator.refused("save_tool", tool=own).message
    save_tool(world, workers=own["workers"])
    with world.app.services.database.write() as db:
        db.execute(entries.update().values(id=SPLIT, document=own))
    world.operator.call("save_tool", tool={**own, "job": "Split it our way"})
    save_workflow(world.operator, tool_step(SPLIT, {"ours": 1}))
    run = world.operator.call("start_workflow", workflow_id="workflow:w")
    assert run["step"]["runs_tool"]["state"] == "working"


def faults(by, *answers):
    rule = {
        "says": "All",
        "kind": "covers",
        "path": ["this", "ids"],
        "of": ["steps", "quote", "parts", "*", "id"],
    }
    steps = [splitting(by), {"id": "rate", "do": "Rate.", "submit": {"type": "object"}, "checks": [rule]}]
    workflow = compile_workflow({"id": "workflow:w", "job": "Rate", "steps": steps})
    return [
        each.message
        for each in rehearse(workflow, Case.model_validate({"name": "it", "answers": [*answers]}))
    ]


def test_a_rehearsal_runs_it_unless_the_script_answers():
    one, both = ({"step": "rate", "output": {"ids": ids}} for ids in (["1"], ["1", "2"]))
    assert faults("sentence", one | {"refused_by": "All"}, both) == []
    assert faults("sentence", {"step": "quote", "output": {"parts": PARTS[:1]}}, one) == []
    assert "not a diff" in faults("diff_file", one)[0]
