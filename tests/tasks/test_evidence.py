import copy
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import dumps, sha256
from stepwell.engine.evidence.seal import seal
from stepwell.engine.evidence.verify import verify
from stepwell.engine.machine.chain import chain
from tests.support.servers import cli
from tests.support.world import eventually, new_world
from tests.tasks.office import APPROVE, Office, quotes


@pytest.fixture(scope="module")
def signed(backend, tmp_path_factory):
    """A purchase that was sent back, approved, signed and recorded."""
    with new_world(backend, tmp_path_factory.mktemp("data")) as world:
        office = Office(world)
        run = office.request(7000)
        office.manager.call("submit_task", record_id=run["step"]["task_id"], payload={"_action": "rework"})
        run = office.requester.call(
            "submit_workflow_step", run_id=run["run_id"], step_id="quotes", round=2, output=quotes(6000)
        )
        office.manager.call("submit_task", record_id=run["step"]["task_id"], payload=APPROVE)
        task_id = office.read(run)["step"]["task_id"]
        with pytest.raises(Refusal, match="not your password"):
            office.sign(task_id, password="a wrong password")
        office.sign(task_id)
        world.app.start()
        eventually(lambda: office.read(run)["status"] == "completed")
        world.app.close()
        yield (
            cli(world, "evidence", run["run_id"]).stdout,
            world.operator.call("get_evidence_key")["public_key"],
        )


@pytest.fixture
def evidence(signed):
    return json.loads(signed[0])


def leaves(value, path=()):
    items = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else None
    )
    return (
        [path]
        if not value or items is None
        else [leaf for key, item in items for leaf in leaves(item, (*path, key))]
    )


def forged(evidence, history):
    """Chained and signed anew, as by someone with a key of their own."""
    entries = [
        {key: value for key, value in entry.items() if key not in ("previous", "hash")} for entry in history
    ]
    chained = chain(({**entry, "seq": seq} for seq, entry in enumerate(entries)), None)
    history = [{**json.loads(text), "hash": digest} for text, digest in chained]
    return seal(evidence["workflow"], history, evidence["exported_at"], Ed25519PrivateKey.generate())


def test_the_command_passes_honest_evidence_and_says_whether_its_key_was_trusted(signed, evidence, tmp_path):
    (file := tmp_path / "evidence.json").write_text(signed[0], encoding="utf-8")
    trusted, alone = cli(None, "verify", file, "--public-key", signed[1]), cli(None, "verify", file)
    assert (trusted.returncode, trusted.stderr, alone.returncode) == (0, "", 0)
    assert 'finance@example.com signed "approve" on step "finance"' in trusted.stdout
    assert "No trusted public key was given" in alone.stderr and "untrusted" in alone.stdout
    file.write_text(json.dumps(forged(evidence, evidence["history"])))
    assert "not with the trusted one" in cli(None, "verify", file, "--public-key", signed[1]).stderr
    file.write_text('{"run_id": "other",' + signed[0][1:], encoding="utf-8")
    assert "the same key twice" in cli(None, "verify", file).stderr


def test_changing_any_value_fails(evidence):
    for path in leaves(evidence):
        changed = holder = copy.deepcopy(evidence)
        for key in path[:-1]:
            holder = holder[key]
        value = holder[path[-1]]
        holder[path[-1]] = (
            value + "x" if isinstance(value, str) else value + 1 if type(value) in (int, float) else "x"
        )
        with pytest.raises(Refusal, match=r"Entry \d+ does not hold" if path[0] == "history" else "evidence"):
            verify(changed, None)


def test_removing_or_reordering_any_entry_fails(evidence):
    history = evidence["history"]
    for at in range(len(history)):
        with pytest.raises(Refusal, match=f"Entry {at} does not hold"):
            verify({**evidence, "history": history[:at] + history[at + 1 :]}, None)
        with pytest.raises(Refusal):
            verify({**evidence, "history": history[:at]}, None)
    for at in range(len(history) - 1):
        with pytest.raises(Refusal, match=f"Entry {at} does not hold"):
            verify(
                {**evidence, "history": [*history[:at], history[at + 1], history[at], *history[at + 2 :]]},
                None,
            )


@pytest.mark.parametrize(
    ("kind", "step_id", "change", "said"),
    [
        ("admitted", "quotes", {"output": quotes(99_000)}, "within budget"),
        ("admitted", "manager", {"by": "requester@example.com"}, "not_by bars"),
        ("signed", "finance", {"digest": "sha256:0"}, "needs a signature"),
        ("signed", "finance", {"kind": "claimed"}, "needs a signature"),
    ],
)
def test_even_a_rechained_history_must_pass_its_checks(evidence, kind, step_id, change, said):
    assert verify(forged(evidence, evidence["history"]), None).state.status == "completed"
    next(
        each for each in evidence["history"] if (each["kind"], each.get("step_id")) == (kind, step_id)
    ).update(change)
    with pytest.raises(Refusal, match=said):
        verify(forged(evidence, evidence["history"]), None)


@pytest.mark.parametrize(
    "change",
    [
        {"steps": [{"id": "a", "do": "x", "submit": {"type": 5}}]},
        {
            "steps": [
                {
                    "id": "a",
                    "human": {"assignees": {}, "actions": [{"id": "b", "label": "B", "back_to": "c"}]},
                }
            ]
        },
        {"input_schema": {"$ref": "#/nowhere"}},
        {"input_schema": {"$ref": "#"}},
        {"input_schema": {"properties": 5}},
        {"steps": 5},
    ],
)
def test_a_workflow_that_no_server_would_have_saved_is_refused(evidence, change):
    evidence["workflow"] |= change
    evidence["history"][0]["version_id"] = sha256(dumps(evidence["workflow"]))
    with pytest.raises(Refusal):
        verify(forged(evidence, evidence["history"]), None)
