"""The `format` that a save adds follows from the schemas as they are stored, not as they were written."""

import pytest

from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.document.linter import lint
from stepwell.schemas.validation import Schema

FILE = {"type": "string", "format": "attachment"}
OLDER = [
    {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": {"a": FILE}},
    {"type": "object", "properties": {"a": FILE}, "dependencies": {"a": ["b"]}},
]
ASK = {"id": "ask", "do": "Answer.", "submit": {"type": "object", "required": ["b"]}}


def workflow(step, **keys):
    return {"id": "workflow:files", "job": "Takes a file.", "steps": [step], **keys}


@pytest.mark.parametrize("schema", OLDER)
def test_an_input_schema_of_an_older_dialect_declares_attachments(schema):
    report = lint(workflow(ASK, input_schema=schema))
    assert report.problems == []
    stored = Schema.of(report.document["input_schema"])
    assert compile_workflow(report.document).attachments_in(stored, {"a": "id"}) == [(("a",), "id")]


@pytest.mark.parametrize("schema", OLDER)
def test_saving_again_what_was_stored_changes_nothing(schema):
    task = {"id": "task", "human": {"assignees": {"starter": True}, "form": schema}}
    for step in (ASK | {"submit": schema}, task):
        stored = lint(workflow(step)).document
        assert stored.get("format") == 3
        assert list(lint(stored).document.items()) == list(stored.items())
