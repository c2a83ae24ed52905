"""Tasks for people who have no account."""

import json
import logging
from copy import deepcopy

import pytest
import sqlalchemy as sa

from stepwell.core.errors import Refusal
from stepwell.db.schema import metadata
from stepwell.engine.evidence.seal import seal
from stepwell.engine.evidence.verify import verify
from stepwell.engine.machine.chain import chain
from stepwell.maintenance.logs import Formatter
from stepwell.tasks.guest_answers import MAX_UPLOADS, shown_to_guest
from tests.support.files import FILE, TEXT, download, form, upload
from tests.support.graphs import start
from tests.support.mailbox import Mailbox
from tests.support.servers import cli
from tests.support.world import race
from tests.tasks.guests import CUSTOMER, Guest, Post
from tests.tasks.office import evidence_of, human_workflow, work

ASK = {"assignees": {"guests": [CUSTOMER]}, "form": form(note=TEXT)}
BOUND = {"assignees": {"guests": [{"from": ["input", "to"]}]}}
TO = {"input_schema": form(to={})}
ENDED = "Your answer is no longer needed, and this link no longer works."


@pytest.fixture
def ann(world):
    return world.person("ann", "admin")


def ask(actor, task=ASK, **given):
    run = start(actor, human_workflow(("ask", task), **TO), input=given)
    return run, run["step"]["task_id"]


def read(actor, run):
    return actor.call("read_workflow_run", run_id=run["run_id"])


def unoffered(actor):
    return [each["record_id"] for each in actor.call("find_unoffered_tasks")["work"]]


def states(actor, task_id):
    return {each["email"]: each["state"] for each in actor.call("get_task", record_id=task_id)["guests"]}


def test_the_first_guest_to_answer_closes_the_task_and_every_link(world, post, ann):
    run, task_id = ask(ann, ASK | BOUND, to=[f" Cus Tomer <{CUSTOMER.upper()}>", "b@example.org", CUSTOMER])
    assert unoffered(ann) == []
    other, customer = post.guests()
    assert (other.email, customer.email, post.notices) == ("b@example.org", CUSTOMER, [])
    code = customer.id.rpartition("/")[2]
    rows = world.services.read(
        lambda ctx: [ctx.db.execute(sa.select(t)).all() for t in metadata.sorted_tables]
    )
    assert CUSTOMER in str(rows) and code not in str(rows) and code not in str(post.payloads)
    assert code not in Formatter(world.settings).format(logging.makeLogRecord({"msg": f"550 {customer.id}"}))

    assert customer.refused("submit_as_guest", payload={"note": 1}).problems[0].path == ("payload", "note")
    customer.answer(note="Yes")
    assert states(ann, task_id) == {other.email: "sent", CUSTOMER: "answered"}
    evidence = evidence_of(world, run["run_id"])
    [answer] = [each for each in evidence["history"] if each["kind"] == "admitted"]
    assert (answer["by"], answer["channel"], answer["output"]) == (CUSTOMER, "guest", {"note": "Yes"})
    assert evidence["format"] == evidence["workflow"]["format"] == 3
    assert read(ann, run)["assurance"][0]["origin"] == ["guest"]

    assert "Your answer is recorded" in customer.refused("submit_as_guest", payload={}).message
    assert other.refused("submit_as_guest", payload={}).message == ENDED
    assert evidence_of(world, run["run_id"])["history"] == evidence["history"]


def test_of_racing_answers_one_counts(world, post, ann):
    run, task_id = ask(ann, ASK | BOUND, to=[f"{name}@example.org" for name in "abcd"])
    guests = post.guests()
    outcomes = race(8, lambda index: guests[index % 4].answer(note=str(index)))
    assert sorted(getattr(each, "code", "ok") for each in outcomes) == ["CONFLICT"] * 7 + ["ok"]
    assert list(states(ann, task_id).values()).count("answered") == 1
    evidence_of(world, run["run_id"])


def test_a_link_is_refused_once_altered_or_once_its_task_has_timed_out(world, post, ann):
    document = human_workflow(("ask", {"assignees": {"guests": [CUSTOMER, "d@example.org"]}}))
    document["steps"][0]["timeout"] = "P1D"
    start(ann, document)
    customer, other = post.guests()
    (mine, code), theirs = customer.id.rsplit("/", 1), other.id.rsplit("/", 1)[0]
    for link in (f"{mine}/{code[:-1]}", f"{mine}/{code.swapcase()}", f"{theirs}/{code}", f"{mine}/é"):
        assert Guest(world, link).refused("submit_as_guest", payload={}).code == "NOT_FOUND"
    post.deliver(days=1)
    assert customer.refused("submit_as_guest", payload={}).message == ENDED


def test_reminders_and_the_overdue_mail_repeat_the_link_and_name_no_run(post, ann):
    ask(ann, ASK | {"remind": "P2D", "due": "P3D"})
    [(_, subject, link)] = post.deliver()
    assert subject == "For you: Ask" and "Ask people" not in post.mailbox.mails[0][1].get_content()
    assert post.deliver(days=2) == [(CUSTOMER, "Reminder: Ask", link)]
    assert post.deliver(days=1) == [(CUSTOMER, "Overdue: Ask", link)]
    Guest(ann.world, link).answer()
    assert post.deliver(days=9) == []


def test_a_member_who_holds_the_task_suspends_the_link(world, post, ann):
    bob = world.person("bob")
    task = ASK | {"assignees": {"guests": [CUSTOMER], "people": [bob.email]}, "remind": "P1D"}
    _, task_id = ask(ann, task)
    [customer] = post.guests()
    bob.call("save_task_draft", record_id=task_id, values={"note": "Bob's own"})
    assert "bob" not in customer.refused("submit_as_guest", payload={}).message
    assert post.deliver(days=1) == []
    bob.call("release_task", record_id=task_id)
    assert post.guests() == [customer]
    assert "Bob's own" not in str(world.services.read(shown_to_guest, customer.caller))
    customer.answer(note="Mine")
    assert work(bob) == [] and bob.call("get_task", record_id=task_id)["saved_values"] == {"note": "Mine"}


@pytest.mark.parametrize("to", [None, "", 7, "call me", "a@example.org, b@example.org", "a@b\nBcc: c@d"])
def test_a_task_whose_binding_gives_no_address_is_offered_to_nobody(post, ann, to):
    run, task_id = ask(ann, BOUND, to=to)
    assert post.deliver() == [] and unoffered(ann) == [task_id]
    assert [subject.partition(":")[0] for _, subject in post.notices] == ["Offered to nobody"]
    assert set(states(ann, task_id).values()) <= {"not_an_address"}
    ann.call("assign_task", record_id=task_id, person=ann.email)
    ann.call("submit_task", record_id=task_id, payload={})
    assert read(ann, run)["status"] == "completed"


def test_a_task_is_offered_to_nobody_until_mail_reaches_a_guest(world, monkeypatch, ann):
    post = Post(world, monkeypatch, mailbox := Mailbox())
    post.use(None)
    _, task_id = ask(ann, ASK | {"remind": "P1D"})
    assert unoffered(ann) == [task_id] and post.deliver() == []
    assert states(ann, task_id) == {CUSTOMER: "no_mail_server"}
    post.use(f"smtp://127.0.0.1:{mailbox.port}")
    assert post.deliver(days=1) == []
    assert states(ann, task_id) == {CUSTOMER: "delayed"} and unoffered(ann) == [task_id]
    with mailbox.open():
        [(_, _, link)] = post.deliver(minutes=1)
    assert states(ann, task_id) == {CUSTOMER: "sent"} and unoffered(ann) == []
    post.deliver(days=1)
    assert unoffered(ann) == [] and link.rpartition("/")[2] not in str(post.payloads)


def test_administrators_hear_of_an_address_that_the_mail_server_refuses(world, monkeypatch, ann):
    class Refusing(Mailbox):
        async def handle_RCPT(self, *_):
            return "550 No such user"

    post = Post(world, monkeypatch, mailbox := Refusing())
    _, task_id = ask(ann)
    with mailbox.open():
        post.deliver()
    assert states(ann, task_id) == {CUSTOMER: "undeliverable"} and unoffered(ann) == [task_id]
    assert [(to, subject.partition(":")[0]) for to, subject in post.notices] == [
        (ann.email, "Offered to nobody")
    ]


def test_the_author_needs_mail_send_to_save_and_whenever_a_link_is_mailed(world, post, ann):
    def grant(*permissions):
        ann.call("save_role", role={"key": "author", "permissions": ["workflow.write", *permissions]})

    grant()
    author, document = world.person("author", "author"), human_workflow(("ask", ASK))
    [problem] = author.refused("save_workflow", workflow=document).problems
    assert problem.code == "lint.guests_permission"
    grant("mail.send")
    queued = start(author, document)
    grant()
    later = ann.call("start_workflow", workflow_id="workflow:ask")
    assert post.deliver() == []
    task_ids = [run["step"]["task_id"] for run in (queued, later)]
    assert sorted(unoffered(ann)) == sorted(task_ids)
    assert [states(ann, each) for each in task_ids] == [{CUSTOMER: "not_permitted"}] * 2


def test_what_a_task_for_guests_cannot_have(lite):
    def faults(task, **step):
        document = human_workflow(("ask", ASK | task))
        document["steps"][0] |= step
        return [each.code for each in lite.operator.refused("save_workflow", workflow=document).problems]

    for more in ({"sign": True}, {"quorum": 2}):
        assert faults({"actions": [{"id": "ok", "label": "OK", **more}]}) == ["lint.guests_cannot"]
    assert faults({"actions": [{"id": "ok", "label": "OK", "roles": ["admin"]}]}) == ["lint.guests_no_action"]
    assert faults({"assignees": {"guests": ["nobody"]}})
    assert faults({"assignees": {"guests": [{"from": ["steps", "none", "to"]}]}})
    assert faults({"assignees": {"guests": [f"{number}@example.org" for number in range(21)]}})
    judged = {"kind": "judged", "says": "Polite", "show": {"note": {"from": ["this"]}}, "optional": True}
    assert faults({}, checks=[judged]) == ["lint.verdict_not_gate"]
    mixed = human_workflow(("ask", {"assignees": {"starter": True, "guests": [CUSTOMER]}}))
    lite.operator.call("save_workflow", workflow=mixed)
    assert "`guests`" in lite.operator.refused("publish_workflow", workflow_id="workflow:ask").message


def test_too_many_guests_fail_the_run_and_nobody_is_mailed(post, ann):
    to = [f"{number}@example.org" for number in range(21)]
    run = start(ann, human_workflow(("ask", BOUND), **TO), input={"to": to})
    assert run["status"] == "failed" and "at most 20" in str(run) and post.deliver() == []


def test_not_by_bars_an_address_as_guest_and_as_member(world, post, ann):
    bob, cat = world.person("bob"), world.person("cat")
    both = [bob.email.upper(), cat.email]
    steps = [
        ("first", {"assignees": {"guests": [ann.email, bob.email]}, "not_by": ["starter"]}),
        ("second", {"assignees": {"people": both}, "not_by": ["first"]}),
        ("third", {"assignees": {"guests": both}, "not_by": ["first", "second"]}),
    ]
    run = start(ann, human_workflow(*steps))
    [guest] = post.guests()
    assert guest.email == bob.email
    guest.answer()
    assert work(bob) == []
    cat.call("submit_task", record_id=work(cat)[0], payload={})
    assert post.guests() == []
    [third] = unoffered(ann)
    assert states(ann, third) == {bob.email: "barred", cat.email: "barred"}
    evidence_of(world, run["run_id"])


def test_a_link_ends_when_its_address_answers_a_barring_step_as_a_member(world, post, ann):
    bob = world.person("bob")
    steps = [
        {"id": "member", "config": {"assignees": {"people": [bob.email]}}},
        {"id": "guest", "config": {"assignees": {"guests": [bob.email]}, "not_by": ["member"]}},
    ]
    steps = [{"kind": "human", "title": each["id"], **each} for each in steps]
    start(ann, {"id": "workflow:ask", "job": "Ask", "mcp": True, "definition": {"steps": steps, "edges": []}})
    [guest] = post.guests()
    bob.call("submit_task", record_id=work(bob)[0], payload={})
    assert guest.refused("submit_as_guest", payload={}).message == ENDED
    assert len(unoffered(ann)) == 1


def test_a_guest_with_an_administrators_address_is_only_a_guest(world, post, ann):
    actions = [{"id": "ok", "label": "OK"}, {"id": "waive", "label": "Waive", "roles": ["admin"]}]
    first = {"assignees": {"guests": [ann.email]}, "form": form(file=FILE), "actions": actions}
    by, guest = ({"from": ["answered", "first", 0, key]} for key in ("by", "guest"))
    second = {"assignees": {"people": [by], "guests": [guest]}, "show": {"By": by}}
    run = start(ann, human_workflow(("first", first), ("second", second)))
    [as_guest] = post.guests()
    assert as_guest.refused("submit_as_guest", payload={"_action": "waive"}).code == "HUMAN_ACTION_UNKNOWN"
    own = {"_action": "ok", "file": upload(ann)}
    assert as_guest.refused("submit_as_guest", payload=own).problems[0].code == "files.not_attachable"
    as_guest.answer(_action="ok")
    assert work(ann) == [] and [each.email for each in post.guests()] == [ann.email]
    shown = ann.call("get_task", record_id=read(ann, run)["step"]["task_id"])["shown"]
    assert shown == {"By": f"guest:{ann.email}"}


def test_each_round_and_each_item_has_links_of_its_own(world, post, ann):
    review = {"assignees": {"starter": True}, "actions": [{"id": "again", "label": "No", "back_to": "ask"}]}
    each = ASK | {"assignees": {"guests": [{"from": ["item"]}]}}
    document = human_workflow(("ask", each), ("review", review), input_schema=form(to={"type": "array"}))
    document["steps"][0]["for_each"] = {"from": ["input", "to"]}
    run = start(ann, document, input={"to": ["a@example.org", "b@example.org"]})
    first = post.guests()
    for guest in first:
        guest.answer(note=guest.email)
    ann.call("submit_task", record_id=work(ann)[0], payload={"_action": "again"})
    second = post.guests()
    assert [guest.email for guest in second] == [guest.email for guest in first]
    assert first[0].refused("submit_as_guest", payload={}).code == "CONFLICT"
    second[1].answer()
    history = evidence_of(world, run["run_id"])["history"]
    answers = [(e["round"], e["index"], e["by"][0]) for e in history if e.get("channel") == "guest"]
    assert answers == [(1, 0, "a"), (1, 1, "b"), (2, 1, "b")]


def test_a_check_refuses_a_guests_answer_without_quoting_what_is_not_shown(post, ann):
    document = human_workflow(("ask", ASK), input_schema=form(codes={"type": "array"}))
    known = {
        "kind": "subset-of",
        "says": "A known code",
        "path": ["this", "note"],
        "of": ["input", "codes", "*"],
    }
    document["steps"][0]["checks"] = [known]
    start(ann, document, input={"codes": ["opal-17"]})
    [customer] = post.guests()
    said = customer.refused("submit_as_guest", payload={"note": "opal-1"}).message
    assert "A known code" in said and "opal-17" not in said
    customer.answer(note="opal-17")


def test_a_guest_reads_only_shown_files_and_their_own(world, post, ann):
    actions = [{"id": "again", "label": "Again", "back_to": "ask"}]
    task = {
        "assignees": {"guests": [CUSTOMER, "d@example.org"]},
        "show": {"Offer": {"from": ["input", "offer"]}},
        "form": form(file=FILE),
    }
    review = {"assignees": {"starter": True}, "form": form(file=FILE), "actions": actions}
    document = human_workflow(("ask", task), ("review", review), input_schema=form(offer=FILE, costs=FILE))
    offer, costs, remarks = upload(ann, "Offer"), upload(ann), upload(ann)
    start(ann, document, input={"offer": offer, "costs": costs})
    customer, other = post.guests()
    order = customer.upload()
    assert [customer.call("get_file", file_id=each)["size"] for each in (offer, order)] == [5, 6]
    assert customer.refused("get_file", file_id=costs).code == "NOT_FOUND"
    assert other.refused("get_file", file_id=order).code == "NOT_FOUND"
    customer.answer(file=order)
    assert download(ann, order) == b"Signed"
    assert customer.refused("get_file", file_id=offer).code == "CONFLICT"
    ann.call("submit_task", record_id=work(ann)[0], payload={"_action": "again", "file": remarks})
    _, other = post.guests()
    assert {other.refused("get_file", file_id=each).code for each in (order, remarks)} == {"NOT_FOUND"}


def test_a_guest_reads_a_records_file_only_if_shown_and_keeps_a_proposed_one(world, post, ann):
    fields = [{"name": name, "type": "file"} for name in ("scan", "costs")]
    ann.call("save_entity", entity={"key": "deal", "name": "Deal", "fields": fields})
    scan, costs, proposed, private = (upload(ann) for _ in range(4))
    record = ann.call("create_record", entity_id="deal", fields={"scan": scan, "costs": costs})
    task = ASK | {
        "show": {"Scan": {"from": ["record", "scan"]}},
        "form": form(file=FILE),
        "prefill_from": "draft",
    }
    document = human_workflow(("ask", task), subject={"entity": "deal", "arity": "single"})
    document["steps"].insert(
        0, {"id": "draft", "title": "Draft", "do": "Draft.", "submit": form(file=FILE, own=FILE)}
    )
    run = start(ann, document, record_id=record["record_id"])
    output = {"file": proposed, "own": private}
    ann.call("submit_workflow_step", run_id=run["run_id"], step_id="draft", output=output)
    [customer] = post.guests()
    assert customer.call("get_file", file_id=scan)["file_id"] == scan
    assert {customer.refused("get_file", file_id=each).code for each in (costs, private)} == {"NOT_FOUND"}
    customer.answer(**world.services.read(shown_to_guest, customer.caller).prefill)
    assert read(ann, run)["status"] == "completed"


def test_a_guest_who_sends_a_run_back_is_named_as_one(post, ann):
    again = {
        "assignees": {"guests": [ann.email]},
        "actions": [{"id": "no", "label": "No", "back_to": "offer"}],
    }
    start(ann, human_workflow(("offer", {"assignees": {"starter": True}}), ("ask", again)))
    ann.call("submit_task", record_id=work(ann)[0], payload={})
    post.guests()[0].answer(_action="no")
    assert ann.call("get_task", record_id=work(ann)[0])["sent_back"]["by"] == f"guest:{ann.email}"
    post.deliver()
    assert any(subject.startswith("Sent back") for _, subject in post.notices)


def test_a_guest_uploads_only_for_a_form_that_asks_and_only_so_many(post, ann):
    ask(ann)
    with pytest.raises(Refusal, match="asks for no file"):
        post.guests()[0].upload()
    ask(ann, ASK | {"form": form(file=FILE)})
    [customer] = post.guests()
    outcomes = race(MAX_UPLOADS + 2, lambda _: customer.upload())
    assert [each.code for each in outcomes if isinstance(each, Refusal)] == ["TOO_LARGE"] * 2


def test_verify_refuses_an_answer_from_a_guest_who_was_not_asked(world, post, ann):
    run, _ = ask(ann)
    post.guests()[0].answer()
    evidence = evidence_of(world, run["run_id"])
    entries = [{k: v for k, v in e.items() if k not in ("hash", "previous")} for e in evidence["history"]]

    def resealed(by):
        changed = [each | {"by": by} if each["kind"] == "admitted" else each for each in deepcopy(entries)]
        history = [json.loads(text) | {"hash": digest} for text, digest in chain(changed, None)]
        return seal(
            evidence["workflow"], history, evidence["exported_at"], world.services.vault.signing_key()
        )

    verify(resealed(CUSTOMER), None)
    with pytest.raises(Refusal, match="is not a guest of this step"):
        verify(resealed("eve@example.org"), None)


def test_a_rehearsal_answers_as_the_guest(tmp_path):
    output = {"by": {"from": ["answered", "ask", 0, "by"]}}
    cases = [
        {"name": by, "answers": [{"step": "ask", "output": {}, **given}], "expect": {"output": {"by": by}}}
        for by, given in [(f"guest:{CUSTOMER}", {}), ("bob@example.com", {"by": "bob@example.com"})]
    ]
    (tmp_path / "ask.json").write_text(json.dumps(human_workflow(("ask", ASK), output=output)))
    (tmp_path / "ask.test.yaml").write_text(json.dumps({"tests": cases}))
    done = cli(None, "test", "ask.json", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
