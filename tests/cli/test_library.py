import json
import re
from pathlib import Path

from tests.support.servers import cli

MANUAL = (Path(__file__).parents[2] / "docs" / "library.md").read_text(encoding="utf-8")
WORKFLOW, SCRIPT = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)


def write(folder, **files):
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text, encoding="utf-8")


def test_the_manuals_example_passes_once_whichever_file_is_named(tmp_path):
    write(tmp_path, quote_yaml=WORKFLOW, quote_test_yaml=SCRIPT)
    done = cli(None, "test", "quote.test.yaml", "quote.yaml", "--json", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["passed"], done.stderr) == (0, 1, "")


def test_every_failure_is_given_by_file_and_line(tmp_path):
    wrong = SCRIPT.replace("quote: ships on Monday", "quote: ships on Friday")
    line = next(number for number, text in enumerate(wrong.split("\n"), 1) if "Friday" in text)
    write(
        tmp_path,
        a_yaml=WORKFLOW,
        a_test_yaml=wrong,
        b_yml=WORKFLOW.replace("job:", "jbo:"),
        b_test_yml=SCRIPT,
    )
    write(
        tmp_path,
        c_yaml=WORKFLOW,
        d_yaml=WORKFLOW,
        d_test_yaml="tests:\n\t- a",
        e_yaml=WORKFLOW,
        e_test_yaml=SCRIPT,
    )
    done = cli(None, "test", "a.yaml", "b.test.yml", "c.yaml", "d.yaml", "e.yaml", "f.yaml", cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "1 passed, 5 failed")
    starts = (
        f"a.test.yaml:{line}: ",
        "b.yml:3: jbo",
        "c.test.yaml: ",
        "d.test.yaml:2: ",
        "f.yaml: cannot be read",
    )
    assert [start for start in starts if f"\n{start}" not in f"\n{done.stderr}"] == []


def test_a_test_names_its_workflow_in_a_file_of_several(tmp_path):
    script = """
tests:
  - name: a sure agent needs nobody
    workflow: workflow:triage
    record: {subject: Refund, body: I was charged twice}
    answers:
      - {step: sort, output: {category: billing, quote: charged twice, confidence: 0.9}}
      - {step: file_sure, output: {record_id: record-1, version: 2}}
"""
    example = Path(__file__).parents[2] / "examples" / "triage.yaml"
    write(tmp_path, triage_yaml=example.read_text(encoding="utf-8"), triage_test_yaml=script)
    assert cli(None, "test", tmp_path / "triage.yaml").returncode == 0


def test_an_imported_checklist_passes_check(tmp_path):
    (tmp_path / "SKILL.md").write_bytes("\ufeff# Đóng cửa\r\n- [ ] Tắt đèn\r\n- [ ] Khoá cửa\r\n".encode())
    done = cli(None, "skill", "import", tmp_path)
    assert "Checks are still wanted at: tat_den, khoa_cua" in done.stderr
    write(tmp_path, out_yaml=done.stdout, prose_md="Be kind.")
    checked = cli(None, "check", tmp_path / "out.yaml", "--data", tmp_path / "data")
    assert (checked.returncode, checked.stdout) == (0, "Checked workflow workflow:dong-cua\n")
    refused = cli(None, "skill", "import", tmp_path / "prose.md")
    assert (refused.returncode, refused.stdout, "workflow:skill-to-workflow" in refused.stderr) == (
        1,
        "",
        True,
    )


def test_results_are_utf_8_whatever_the_locale(tmp_path):
    write(tmp_path, quote_yaml=WORKFLOW, quote_test_yaml=SCRIPT.replace("an invented date", "ngày bịa"))
    done = cli(None, "test", "quote.yaml", cwd=tmp_path, env={"PYTHONIOENCODING": "cp1252"}, fresh=True)
    assert done.returncode == 0 and "ngày bịa" in done.stdout
