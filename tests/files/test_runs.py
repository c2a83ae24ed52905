"""Attachments in a run: where a schema finds them, how bindings pass them on, and their evidence."""

import json
import struct
import sys
import zipfile
from io import BytesIO
from pathlib import Path

import pytest

from stepwell.core.errors import Refusal
from stepwell.engine.evidence.verify import verify
from stepwell.schemas.validation import Schema
from stepwell.workflows.versions import document_of
from tests.support import commands
from tests.support.effects import HeldEffects
from tests.support.files import FILE, MISSING, TEXT, begin, download, form, ids, save, upload
from tests.support.records import add, define, field
from tests.support.servers import cli, environment
from tests.support.steps import read
from tests.support.world import eventually
from tests.tasks.test_evidence import forged

FILES = {"type": "array", "items": FILE}
DONE = {"id": "done", "set": {"ok": True}}
WORKERS = {"roles": ["admin"]}


def history(actor, run):
    """The run's history, which must verify."""
    evidence = actor.call("get_evidence", run_id=run["run_id"])
    verify(evidence, None)
    return evidence["history"]


def places(entry):
    return [".".join(map(str, each["path"])) for each in entry.get("files", ())]


@pytest.mark.parametrize(
    "schema, value, found",
    [
        (form(a=FILE, b=TEXT), {"a": "x", "b": "x"}, ["a"]),
        (form(a=form(b=FILES)), {"a": {"b": ["x", "y"]}}, ["a.b.0", "a.b.1"]),
        ({**form(a={"$ref": "#/$defs/f"}), "$defs": {"f": FILE}}, {"a": "x"}, ["a"]),
        (form(a=FILE, more={"$ref": "#"}), {"more": {"more": {"a": "x"}}}, ["more.more.a"]),
        ({**form(a=TEXT), "additionalProperties": FILE}, {"a": "x", "b": "x"}, ["b"]),
        ({"patternProperties": {"^f": FILE}}, {"f1": "x", "g": "x"}, ["f1"]),
        (form(a={"prefixItems": [TEXT], "items": FILE}), {"a": ["x", "y"]}, ["a.1"]),
        (form(a={"anyOf": [FILE, {"type": "null"}]}), {"a": "x"}, ["a"]),
        (form(a={"anyOf": [FILE, {"format": "uri"}]}), {"a": "https://example.com/"}, []),
        (form(a={"anyOf": [{"format": "uri"}, FILE]}), {"a": MISSING}, ["a"]),
        ({"oneOf": [form(k={"const": 1}, a=FILE), form(k={"const": 2}, a=TEXT)]}, {"k": 2, "a": MISSING}, []),
        (
            {"if": {"required": ["k"]}, "then": form(a=FILE), "else": form(b=FILE)},
            {"a": "x", "b": "x"},
            ["b"],
        ),
        ({**form(a=FILE), "required": ["b"]}, {"a": "x"}, ["a"]),
        (form(a=FILE), {"a": 1}, []),
    ],
)
def test_where_a_schema_declares_attachments(schema, value, found):
    assert [".".join(map(str, at)) for at, _ in Schema.of(schema).attachments(value)] == found


@pytest.mark.parametrize(
    "binding, found",
    [
        ({"from": ["input", "a"]}, [""]),
        ({"from": ["input"]}, [".a", ".many.0", ".many.1"]),
        ({"all_from": ["input", "many", "*"]}, [".0", ".1"]),
        ([{"from": ["input", "absent"]}, {"from": ["input", "a"]}], [".0"]),
        ({"$expr": "input.many.map(f, {'scan': f})"}, [".0.scan", ".1.scan"]),
        ({"$expr": "size(input.many) > 1 ? input.many[1] : input.a"}, [""]),
        ({"$expr": "(input.many + [input.a]).filter(f, f != input.many[0])"}, [".0", ".1"]),
        ({"$text": "See {{ input.a }}"}, []),
        ({"from": ["input", "text"]}, []),
        ({"$expr": "input.text"}, []),
    ],
)
def test_a_binding_passes_on_attachments_and_not_their_ids(lite, binding, found):
    ann = lite.operator
    takes = form(a=FILE, many=FILES, text=TEXT, absent=FILE)
    steps = (
        {"id": "first", "set": {"v": binding}},
        {"id": "again", "set": {"v": {"from": ["steps", "first", "v"]}}},
    )
    save(ann, "w", *steps, input_schema=takes, output={"v": {"from": ["steps", "again", "v"]}})
    a = upload(ann)
    # Beside the attachment itself, the same id as text could grant nothing more.
    text = {} if binding == {"from": ["input"]} else {"text": a}
    entries = history(ann, begin(ann, "w", a=a, many=[upload(ann), upload(ann)], **text))
    assert [places(each) for each in entries[1:]] == [[f"output.v{each}" for each in found]] * 3


def test_the_history_has_each_files_facts(world):
    ann = world.operator
    save(ann, "w", DONE, input_schema=form(a=FILE))
    run = begin(ann, "w", a=(file_id := upload(ann)))
    facts = ann.call("get_file", file_id=file_id)
    assert history(ann, run)[0]["files"] == [{"path": ["input", "a"], **facts}]
    assert read(ann, run["run_id"])["files"] == [facts]


def test_a_refusal_lists_a_bad_attachment_with_the_other_problems(lite):
    ann = lite.operator
    save(ann, "w", {"id": "give", "do": "Give.", "submit": form(a=FILE, n={"type": "integer"})})
    output = {"a": "JVBERi0x" * 100, "n": "one"}
    refusal = ann.refused("submit_workflow_step", **begin(ann, "w")["next_call"]["arguments"], output=output)
    assert refusal.code == "OUTPUT_REFUSED" and {each.path for each in refusal.problems} == {("a",), ("n",)}
    assert "Upload the file" in refusal.message and len(refusal.message) < 600


def test_too_many_attachments_are_refused(lite):
    save(lite.operator, "w", DONE, input_schema=form(many=FILES))
    given = {"many": [upload(lite.operator)] * 1001}
    assert "1,000" in lite.operator.refused("start_workflow", workflow_id="workflow:w", input=given).message


def test_a_task_has_only_its_own_item_its_proposal_and_its_feedback(world):
    ann, bob, cy = world.person("ann", "admin"), world.person("bob"), world.person("cy")
    each = {
        "assignees": {"people": [{"from": ["item", "who"]}]},
        "show": {"Scan": {"from": ["item", "scan"]}},
    }
    fill = {"assignees": {"people": [bob.email]}, "form": form(a=FILE), "prefill_from": "draft"}
    back = {"id": "back", "label": "Back", "back_to": "fill"}
    check = {"assignees": {"people": [cy.email]}, "form": form(marked=FILE), "actions": [back]}
    save(
        ann,
        "w",
        {"id": "each", "for_each": {"from": ["input", "parts"]}, "human": each},
        {"id": "draft", "do": "Draft.", "submit": form(a=FILE, b=FILE)},
        {"id": "fill", "human": fill},
        {"id": "check", "human": check},
        input_schema=form(parts={"type": "array", "items": form(who=TEXT, scan=FILE)}),
    )

    def task(actor):
        return actor.call("get_task", record_id=actor.call("find_work")["work"][0]["record_id"])

    def answer(actor, **payload):
        actor.call("submit_task", record_id=task(actor)["record_id"], payload=payload)

    one, two, a, b = (upload(ann) for _ in range(4))
    run = begin(ann, "w", parts=[{"who": bob.email, "scan": one}, {"who": cy.email, "scan": two}])
    assert (ids(task(bob)), ids(task(cy))) == ([one], [two])
    answer(bob), answer(cy)
    ann.call("submit_workflow_step", run_id=run["run_id"], step_id="draft", output={"a": a, "b": b})
    assert ids(task(bob)) == [a]
    assert (
        bob.refused("submit_task", record_id=task(bob)["record_id"], payload={"a": b}).code
        == "VALIDATION_ERROR"
    )
    answer(bob, a=(own := upload(bob)))
    assert ids(task(cy)) == []
    answer(cy, _action="back", marked=(marked := upload(cy, "Wrong")))
    assert set(ids(task(bob))) == {a, own, marked} and download(bob, marked) == b"Wrong"
    assert places(history(ann, run)[-1]) == ["feedback.output.marked", "feedback.previous.a"]


def test_attachments_go_into_a_child_and_come_back(world):
    ann, effects = world.operator, HeldEffects(world)
    give = {
        "id": "give",
        "do": "Give.",
        "given": {"seen": {"from": ["input", "any"]}},
        "submit": form(made=FILE),
    }
    save(
        ann,
        "child",
        give,
        input_schema=form(any={}, own=FILE),
        output={"made": {"from": ["steps", "give", "made"]}},
    )
    passed = {"any": {"from": ["input", "a"]}, "own": {"from": ["input", "text"]}}
    child = {"id": "child", "run_workflow": {"workflow_id": "workflow:child", "input": passed}}
    result = {"made": {"from": ["steps", "child", "output", "made"]}}
    save(ann, "w", child, input_schema=form(a=FILE, text=TEXT), output=result)
    a, made = upload(ann), upload(ann, "Made")
    assert "own: must be the file_id" in begin(ann, "w", a=a, text=made)["error"]
    run = begin(ann, "w", a=a)
    assert ids(run) == [a]
    ann.call("submit_workflow_step", **run["next_call"]["arguments"], output={"made": made})
    effects.run()
    assert places(history(ann, run)[-1]) == ["output.made"]
    with zipfile.ZipFile(BytesIO(download(ann, run["run_id"], "export_evidence", "run_id"))) as archive:
        assert set(archive.namelist()) == {"evidence.json", *(f"files/{each}/note.txt" for each in (a, made))}


def test_a_retry_and_a_batch_keep_the_inputs_files(world):
    ann, effects = world.person("ann", "admin"), HeldEffects(world)
    define(world, "doc", field("name"))
    give = {"id": "give", "do": "Give.", "given": {"a": {"from": ["input", "a"]}}, "submit": form(b=TEXT)}
    save(ann, "w", give, input_schema=form(a=FILE), subject={"entity": "doc"})
    given = {"a": upload(ann)}
    ann.call("batch_run_workflow", workflow_id="workflow:w", record_ids=[add(ann, "doc")], input=given)
    effects.run()
    [run] = ann.call("find_runs")["runs"]
    ann.call("submit_workflow_step", run_id=run["run_id"], step_id="give", cannot_do="Not today")
    assert ids(world.operator.call("retry_run", run_id=run["run_id"])) == [given["a"]]


def test_a_trigger_attaches_only_what_the_events_sender_can_read(world):
    author, bob, effects = world.person("author", "admin"), world.person("bob"), HeldEffects(world)
    author.call("save_event", event={"id": "came", "senders": {"roles": ["member"]}})
    save(author, "w", DONE, input_schema=form(a=FILE), triggers=[{"on": "event", "event": "came"}])
    for file_id in (upload(author), own := upload(bob)):
        bob.call("send_event", event="came", payload={"a": file_id})
        effects.run()
    good, bad = (read(author, each["run_id"]) for each in author.call("find_runs")["runs"])
    assert ids(good) == [own] and good["status"] == "completed"
    assert ids(bad) == [] and "must be the file_id" in bad["error"]


def test_a_run_reads_and_writes_file_fields(world):
    ann = world.operator
    define(world, "doc", field("scan", "file"), field("copy", "file"), field("note"))

    def write(name):
        given = {
            "record_id": {"from": ["record", "record_id"]},
            "fields": {"copy": {"from": ["record", name]}},
        }
        return {"id": name, "run_tool": {"tool_id": "tool:records.update", "input": given}}

    search = {"tool_id": "tool:records.search", "input": {"entity": "doc", "fields": ["copy", "note"]}}
    save(ann, "w", write("scan"), {"id": "all", "run_tool": search}, write("note"), subject={"entity": "doc"})
    record = add(ann, "doc", scan=(scan := upload(ann)), note=(other := upload(ann)))
    run = ann.call("start_workflow", workflow_id="workflow:w", record_id=record)
    assert "must be the file_id" in run["step"]["runs_tool"]["error"]
    assert [each for entry in history(ann, run) for each in places(entry)] == [
        "record.scan",
        "given.fields.copy",
        "output.records.0.fields.copy",
    ]
    shown = ann.call("get_record", record_id=record)
    assert shown["fields"] == {"scan": scan, "copy": scan, "note": other} and ids(shown) == [scan]
    assert ids(ann.call("search_records", entity_id="doc")) == [scan]
    assert ids(ann.call("get_record_history", record_id=record)) == [scan]


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_an_export_has_a_files_id_and_can_be_imported_again(lite, format):
    invoke, caller = lite.app.invoker.invoke, lite.operator.via("rest").caller
    for entity in ("doc", "copy"):
        define(lite, entity, field("scan", "file"))
    add(lite.operator, "doc", scan=(scan := upload(lite.operator)))
    invoke(caller, "export_records", {"entity_id": "doc", "format": format}, file=(file := BytesIO()))
    file.seek(0)
    invoke(caller, "import_records", {"entity_id": "copy"}, file=file)
    assert ids(lite.operator.call("search_records", entity_id="copy")) == [scan]


def test_files_read_takes_only_the_runs_files_and_checks_hold_to_its_text(world):
    ann, effects = world.operator, HeldEffects(world)
    chosen = {"$expr": "has(input.text) ? input.text : input.a"}
    is_there = {
        "says": "It is there",
        "kind": "mentioned-in",
        "path": ["this"],
        "in": ["steps", "read", "pages", "*", "text"],
    }
    save(
        ann,
        "w",
        {"id": "read", "run_tool": {"tool_id": "tool:files.read", "input": {"file": chosen}}},
        {"id": "give", "do": "Give.", "submit": form(total={"type": "number"}), "checks": [is_there]},
        input_schema=form(a=FILE, text=TEXT),
    )
    stuck = begin(ann, "w", text=upload(ann))["step"]["runs_tool"]
    assert "only files that are attached to this run" in stuck["error"] and not stuck["allow_override"]
    run_id, broken = (
        begin(ann, "w", a=upload(ann))["run_id"],
        begin(ann, "w", a=upload(ann, b"%PDF-1.7\n", "a.pdf")),
    )
    effects.run()
    assert "damaged or cut short" in read(ann, broken["run_id"])["step"]["runs_tool"]["error"]
    step = {"run_id": run_id, "step_id": "give"}
    assert ann.refused("submit_workflow_step", **step, output={"total": 13}).code == "OUTPUT_REFUSED"
    done = ann.call("submit_workflow_step", **step, output={"total": 12})
    assert done["result"]["read"] == {
        "name": "note.txt",
        "pages": [{"page": 1, "text": "The total is 12."}],
        "complete": True,
    }
    assert done["assurance"][1]["against"] == ["input"]


def test_a_worker_attaches_its_own_file_but_not_anothers(world):
    ann = world.operator
    ann.call("save_role", role={"key": "runner", "permissions": ["job.take"]})
    tool = {
        "id": "tool:make",
        "job": "Make",
        "input_schema": {"type": "object"},
        "output_schema": form(file=FILE),
    }
    ann.call("save_tool", tool={**tool, "workers": {"roles": ["runner"]}})
    save(ann, "w", {"id": "make", "run_tool": {"tool_id": "tool:make"}})
    worker = world.service("w", "runner")
    for file_id, is_admitted in ((upload(ann), False), (made := upload(worker, "Made"), True)):
        begin(ann, "w")
        job_id = worker.call("take_job", tool_id="tool:make")["job_id"]
        assert worker.call("finish_job", job_id=job_id, output={"file": file_id})["admitted"] is is_admitted
    assert download(ann, made) == b"Made"


def test_a_judge_reads_the_output_under_check_and_a_refused_one_keeps_no_file(world):
    ann, reader = world.person("ann", "admin"), world.operator
    reader.call("save_role", role={"key": "judge", "permissions": ["job.take"]})
    reader.call("save_agent", agent={"id": "judge", "description": "Judges", "workers": {"roles": ["judge"]}})
    judged = {
        "says": "It is polite",
        "kind": "judged",
        "agent": "judge",
        "show": {"Letter": {"from": ["this", "a"]}},
    }
    save(ann, "w", {"id": "give", "do": "Give.", "submit": form(a=FILE), "checks": [judged]})
    judge, run = world.service("j", "judge"), begin(ann, "w")
    letters = {text: upload(ann, text) for text in ("Rude", "Polite")}
    for text, file_id in letters.items():
        ann.call("submit_workflow_step", run_id=run["run_id"], step_id="give", output={"a": file_id})
        job = judge.call("take_job", agent_id="judge")
        assert ids(job) == [file_id] and download(judge, file_id) == text.encode()
        judge.call(
            "finish_job", job_id=job["job_id"], output={"reason": "I read it.", "pass": text == "Polite"}
        )
    assert ids(read(reader, run["run_id"])) == [letters["Polite"]]
    assert reader.refused("get_file", file_id=letters["Rude"]).code == "NOT_FOUND"


def test_a_workers_command_finds_its_jobs_files(lite, serve):
    ann = lite.operator
    lite.operator.call(
        "save_tool",
        tool={"id": "tool:list", "job": "List", "input_schema": {"type": "object"}, "workers": WORKERS},
    )
    step = {"id": "list", "run_tool": {"tool_id": "tool:list", "input": {"scan": {"from": ["input", "a"]}}}}
    save(ann, "w", step, input_schema=form(a=FILE, b=FILE))
    run = begin(ann, "w", a=(a := upload(ann, "For the tool")), b=upload(ann))
    script = """import json, os, pathlib
folder = pathlib.Path(os.environ["STEPWELL_FILES"])
found = {each.name: each.read_text() for each in folder.iterdir()}
print(json.dumps({"folder": str(folder), "found": found}))"""
    env = environment(
        None, {"STEPWELL_URL": serve(lite).url, "STEPWELL_TOKEN": lite.service("w", "admin").token()}
    )
    with commands.start(
        "worker", "--tool", "tool:list", "--", sys.executable, "-c", script, env=env
    ) as worker:
        try:
            output = eventually(lambda: read(ann, run["run_id"])["result"])["list"]
        finally:
            worker.kill()
    assert output["found"] == {a: "For the tool"} and not Path(output["folder"]).exists()


def test_a_version_saved_before_attachments_reads_them_as_text(lite, monkeypatch):
    ann = lite.operator
    with monkeypatch.context() as before:
        before.setattr("stepwell.engine.document.linter.needs_format_3", lambda document: False)
        save(ann, "old", DONE, input_schema=form(a=FILE), format=2)
    assert places(history(ann, begin(ann, "old", a="JVBERi0x"))[0]) == []
    saved = save(ann, "new", DONE, input_schema=form(a=FILE), format=2)
    assert lite.services.read(lambda ctx: document_of(ctx.db, saved["version_id"]))["format"] == 3
    with pytest.raises(Refusal, match="file_id"):
        begin(ann, "new", a="JVBERi0x")


class TestEvidence:
    @pytest.fixture
    def run(self, lite):
        ann = lite.operator
        save(ann, "w", {"id": "keep", "set": {"a": {"from": ["input", "a"]}}}, input_schema=form(a=FILE))
        return begin(ann, "w", a=upload(ann, name="../<b>Hoá đơn</b>.txt"))

    def test_the_zip_verifies_and_the_json_says_that_it_lacks_the_files(self, lite, serve, run, tmp_path):
        remote = {"STEPWELL_URL": serve(lite).url, "STEPWELL_TOKEN": lite.service("s", "admin").token()}
        assert cli(None, "evidence", run["run_id"], "--files", tmp_path / "e.zip", env=remote).returncode == 0
        said = cli(None, "verify", tmp_path / "e.zip").stdout
        assert "in the archive, unchanged" in said and "../<b>Hoá đơn</b>.txt (16 bytes" in said
        with zipfile.ZipFile(tmp_path / "e.zip") as archive:
            assert archive.namelist()[1] == f"files/{ids(run)[0]}/..__b_Hoá đơn__b_.txt"
            archive.extract("evidence.json", tmp_path)
        assert (
            json.loads(cli(None, "verify", tmp_path / "evidence.json", "--json").stdout)["files_checked"]
            is False
        )

    @pytest.mark.parametrize(
        "change, cause",
        [
            (
                lambda members, name: members.update({name: b"The total is 13."}),
                "not the file that was attached",
            ),
            (
                lambda members, name: members.update({name: bytes(50_000_000)}),
                "not the file that was attached",
            ),
            (lambda members, name: members.pop(name), "lacks"),
            (lambda members, name: members.update({"files/more.txt": b"a"}), "does not vouch"),
            (lambda members, name: members.pop("evidence.json"), "no evidence.json"),
        ],
    )
    def test_a_changed_zip_does_not_verify(self, lite, run, tmp_path, change, cause):
        with zipfile.ZipFile(
            BytesIO(download(lite.operator, run["run_id"], "export_evidence", "run_id"))
        ) as old:
            members = {name: old.read(name) for name in old.namelist()}
        change(members, list(members)[1])
        with zipfile.ZipFile(tmp_path / "e.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
            for name, content in members.items():
                new.writestr(name, content)
        done = cli(None, "verify", tmp_path / "e.zip")
        assert done.returncode and cause in done.stderr

    def test_a_zip_that_is_cut_short_says_so(self, lite, run, tmp_path):
        (tmp_path / "e.zip").write_bytes(
            download(lite.operator, run["run_id"], "export_evidence", "run_id")[:-40]
        )
        assert "cut short" in cli(None, "verify", tmp_path / "e.zip").stderr

    @pytest.mark.parametrize("name", ["e.zip", "evidence"])
    @pytest.mark.parametrize("disk, disks", [(1, 1), (0, 2)])
    def test_a_zip_that_claims_other_disks_is_damaged(self, lite, run, tmp_path, name, disk, disks):
        whole = download(lite.operator, run["run_id"], "export_evidence", "run_id")
        locator, end = struct.pack("<4sLQL", b"PK\x06\x07", disk, 0, disks), whole.rindex(b"PK\x05\x06")
        (tmp_path / name).write_bytes(whole[:end] + locator + whole[end:])
        done = cli(None, "verify", tmp_path / name)
        said = f"VALIDATION_ERROR: {tmp_path / name} is damaged or cut short. Export it again.\n"
        assert (done.returncode, done.stderr) == (1, said)

    @pytest.mark.parametrize(
        "change, cause",
        [
            (lambda history: history[1]["files"][0].update(sha256="0" * 64), "not what follows"),
            (lambda history: history[1].pop("files"), "not what follows"),
            (lambda history: [each.pop("files", None) for each in history], "does not record the file"),
            (
                lambda history: history[0]["files"].append(
                    {**history[0]["files"][0], "path": ["input", "b"]}
                ),
                "not among",
            ),
            (lambda history: history[0].update(files=[7]), "malformed"),
        ],
    )
    def test_a_history_must_account_for_its_files(self, lite, run, change, cause):
        evidence = lite.operator.call("get_evidence", run_id=run["run_id"])
        change(evidence["history"])
        with pytest.raises(Refusal, match=cause):
            verify(forged(evidence, evidence["history"]), None)
