"""Each message comes from the code that really words it, so that a change of its words is noticed."""

import re

import pytest

from stepwell.core import yamldata
from stepwell.core.errors import Problem, Refusal
from stepwell.core.messages import Message
from stepwell.core.shape_errors import REQUIRED
from stepwell.schemas.validation import output_problems
from stepwell.web.locale import Locale
from tests.support.browser import visitor
from tests.support.graphs import list_document

ENGLISH, VIETNAMESE = Locale.negotiate("en", None, None), Locale.negotiate("vi", None, None)


def said(message):
    assert VIETNAMESE.message(message) != ENGLISH.message(message), message
    return ENGLISH.message(message)


@pytest.mark.parametrize(
    ("schema", "value", "words"),
    [
        ({"required": ["a"], "properties": {"a": {"type": "string"}}}, {}, "Fill this in."),
        ({"minimum": 1500.5}, 1, "This must be at least 1,500.5."),
        ({"maximum": -1}, 1, "This must be at most -1."),
        ({"exclusiveMinimum": 0}, 0, "This must be more than 0."),
        ({"exclusiveMaximum": 0}, 0, "This must be less than 0."),
        ({"multipleOf": 0.01}, 0.001, "This must be a multiple of 0.01."),
        ({"minLength": 1000}, "a", "Write at least 1,000 characters."),
        ({"maxLength": 2}, "abc", "Write at most 2 characters."),
        ({"minItems": 1}, [], "Give at least 1."),
        ({"maxItems": 2}, [1, 2, 3], "Give at most 2."),
        ({"type": "integer"}, 1.5, "Write a whole number."),
        ({"const": True}, False, "Tick this to go on."),
        ({"enum": ["a", "b"]}, "c", "Choose one of the options."),
        ({"format": "email"}, "a", "Write an email address, such as name@example.com."),
        ({"format": "uri"}, "a b", "Write a web address, such as https://example.com."),
        ({"pattern": "^a{2}$"}, "b", "This must match the pattern ^a{2}$."),
    ],
)
def test_a_schemas_problems(schema, value, words):
    assert [said(each.message) for each in output_problems(schema, value)] == [words]


def test_numbers_are_the_readers_and_other_messages_are_left_alone():
    [problem] = output_problems({"minimum": 1500.5}, 1)
    assert "1.500,5" in VIETNAMESE.message(problem.message)
    assert VIETNAMESE.message("The total is required to match") == "The total is required to match"


def test_a_records_problems(lite):
    cases = [
        ({"type": "text", "required": True}, None, "Fill this in."),
        ({"type": "email"}, "a", "Write an email address, such as name@example.com."),
        ({"type": "url"}, "a", "Write a web address, such as https://example.com."),
        ({"type": "choice", "options": ["a"]}, "b", "Choose one of the options."),
        ({"type": "decimal", "scale": 2}, "0.001", "Round this to 2 decimal places."),
        ({"type": "decimal", "scale": 2}, "9" * 20, "This number is too large."),
        ({"type": "person"}, "a@b.co", "a@b.co is not in this account. An administrator can invite them."),
    ]
    fields = [{"name": f"f{at}", **case[0]} for at, case in enumerate(cases)]
    lite.operator.call("save_entity", entity={"key": "a", "name": "A", "label_field": "f0", "fields": fields})
    values = {f"f{at}": case[1] for at, case in enumerate(cases)}
    refusal = lite.operator.refused("create_record", entity_id="a", fields=values)
    assert {each.path[1]: said(each.message) for each in refusal.problems} == {
        f"f{at}": case[2] for at, case in enumerate(cases)
    }


def test_a_person_is_not_sent_to_an_operation(lite):
    ann, bob, boss = lite.person("ann"), lite.person("bob"), lite.person("boss", "admin")
    ann.call("save_workflow", workflow=list_document("one"))
    lite.service("sync")
    for refusal in (
        ann.refused("start_workflow", workflow_id="workflow:list", version_id="old"),
        bob.refused("save_workflow", workflow=list_document("two")),
        boss.refused("save_workflow", workflow=list_document("two")),
        boss.via("web").refused("create_key", name="sync", roles=["admin"]),
        boss.refused("create_record", entity_id="workflow_task", fields={}),
        ann.refused("get_task", record_id="x"),
        ann.refused("find_runs", cursor="x"),
    ):
        shown = refusal.problems[0].message if refusal.problems else refusal.summary
        assert "_" in shown and "_" not in said(shown)


def test_a_form_shows_them_in_the_readers_language_and_says_where_in_a_box_of_data(lite, serve):
    ann = lite.person("ann")
    properties = {
        "cost": {"type": "number", "minimum": 5},
        "pair": {"type": "array", "prefixItems": [{"enum": [1, 2]}]},
    }
    schema = {"type": "object", "properties": properties}
    ann.call("save_workflow", workflow=list_document("one") | {"input_schema": schema})
    client = visitor(serve(lite), ann, accept_language="vi")
    text = client.submit("/workflows/workflow:list/start", **{"input.cost": "1", "input.pair": "[3]"}).text
    assert '<span class="message">Giá trị phải từ 5 trở lên.' in text
    assert re.search(r'<code>\[0\]</code> <span class="message">phải là một trong \[1, ?2\]', text)


def test_a_message_is_rendered_from_its_code_with_the_readers_numbers_and_a_users_text_as_it_is():
    with pytest.raises(Refusal) as refused:
        yamldata.load("\n" * 1200 + '"{line}<b>": 1\n"{line}<b>": 2')
    message = refused.value.problems[0].message
    assert message == 'line 1202: the key "{line}<b>" is already given on line 1201. Keep one'
    assert VIETNAMESE.message(message) == 'dòng 1.202: khóa "{line}<b>" đã có ở dòng 1.201. Chỉ giữ lại một'


def test_a_page_has_its_own_wording_except_within_another_message():
    assert [each.message(REQUIRED) for each in (ENGLISH, VIETNAMESE)] == [
        "Fill this in.",
        "Hãy điền mục này.",
    ]
    assert VIETNAMESE.message(Problem(("id",), REQUIRED).with_path) == "id: là bắt buộc"


def test_the_editor_translates_each_problem_at_its_line_and_escapes_what_was_typed(lite, serve):
    client = visitor(serve(lite), lite.person("boss", "admin"), accept_language="vi")
    text = client.submit("/admin/roles/new", source='name: a\n"<b>{advice}": 1').text
    assert (
        'Dòng 2</button><span class="message">&lt;b&gt;{advice}: không có khóa này. Hãy chọn trong:' in text
    )


def test_a_parameter_that_is_not_finite_is_shown_as_it_is():
    assert VIETNAMESE.message(Message("a.b", "{low} {high}", low=0.5, high=float("inf"))) == "0,5 inf"
