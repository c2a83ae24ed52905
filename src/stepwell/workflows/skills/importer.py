"""From a skill file's text to a workflow document, as YAML for its author to edit."""

import re
import textwrap
import unicodedata
from dataclasses import dataclass

from stepwell.core import limits, yamldata
from stepwell.core.errors import Refusal, bad_input, invalid, over_limit
from stepwell.core.jsondata import JsonObject, require_size, require_storable
from stepwell.core.text import words
from stepwell.engine.document.linter import lint
from stepwell.workflows.skills.outline import NUMBERED, Section, outline
from stepwell.workflows.skills.steps import Span, find_steps

BUILT_IN = "workflow:skill-to-workflow"

_FRONT_MATTER = re.compile(
    r"\s*---[ \t]*\n((?:[ \t]*(?:#.*)?\n)*[\w-]+:.*\n(?:.*\n)*?)(?:---|\.\.\.)[ \t]*\n"
)
_ABOUT_THE_RESULT = re.compile(r"\b(output|deliverables?)\b", re.IGNORECASE)
_LONGEST_JOB = 2000
_ADVICE = {
    "mentioned-in, to hold quotations to their source": {"quote", "cite", "source", "sources", "evidence"},
    "covers, so that none is left out": {"each", "every", "all"},
    "distinct-at-least, so that there are several": {"compare", "comparing", "options", "alternatives"},
    "expr, to test a figure or a result": {"total", "cost", "costs", "score", "pass", "passes", "fails"},
}


@dataclass(frozen=True)
class Draft:
    document: JsonObject
    wanted: dict[str, str]
    """By step id, the checks that would suit it."""
    unused: JsonObject
    """Front matter that a workflow has no key for."""

    def as_yaml(self) -> str:
        lines = []
        if self.unused:
            lines.append("# Front matter that a workflow has no key for:")
            lines += (f"#   {line}" for line in yamldata.dump(self.unused).splitlines())
        notes = {
            yamldata.dump({"steps": [{"id": id_}]}).split("\n")[1]: note for id_, note in self.wanted.items()
        }
        for line in yamldata.dump(self.document).split("\n"):
            lines += [f"  # Checks wanted: {notes[line]}", line] if line in notes else [line]
        return "\n".join(lines)


def draft_workflow(text: str, name: str) -> Draft:
    """Drafts a workflow in which every line of the text is kept. `name` serves if the text has none."""
    if len(text) > limits.DOCUMENT_BYTES:
        raise over_limit(
            "workflows.skill_too_large", "The file is larger than a workflow's limit of 1 MiB. Split it up."
        )
    require_storable(text, "the file")
    front, lines = _split(text)
    root = outline(lines)
    if not (spans := find_steps(root)):
        raise bad_input(
            "workflows.skill_without_steps",
            "No steps were found that are clearly one sequence: numbered headings, a numbered list or a "
            "checklist. Number the steps, or have an assistant work them out with the built-in "
            "{workflow}.",
            workflow=BUILT_IN,
        )
    if len(spans) > limits.STEPS:
        raise over_limit(
            "workflows.skill_too_many_steps",
            "It has {count:,} steps, and the limit is {limit}. Split it up.",
            count=len(spans),
            limit=limits.STEPS,
        )
    steps = _steps(spans, lines, root)
    document = {**_heading(front, root, name), "steps": steps}
    require_size(document, "The workflow")
    if problems := lint(document).problems:
        raise invalid("the file", problems)
    return Draft(document, {step["id"]: _advice(step["do"]) for step in steps}, front)


def _split(text: str) -> tuple[JsonObject, list[str]]:
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
    text = "".join(f"{line.rstrip()}\n" for line in re.split(r"\r\n?|\n", text))
    if (match := _FRONT_MATTER.match(text)) is None:
        return {}, text.split("\n")
    try:
        front = yamldata.load(match[1]).value
    except Refusal:
        front = None
    if not isinstance(front, dict):
        # Skill hosts accept a description with an unquoted ": ", which YAML does not.
        pairs = re.findall(r"^([\w-]+):(.*(?:\n(?![\w-]+:).*)*)", match[1], re.MULTILINE)
        front = {key: " ".join(value.split()) for key, value in pairs}
    return {key.lower(): value for key, value in front.items()}, text[match.end() :].split("\n")


def _heading(front: JsonObject, root: Section, fallback: str) -> JsonObject:
    """Builds the keys before `steps`, and takes those that it uses out of `front`."""
    top = next(
        (each for each in root.children[:1] if each.level == 1 and not NUMBERED.match(each.title)), root
    )
    title = top.title.removeprefix("/")
    name = str(front.pop("name", None) or re.sub(r"\([^()]*\)", "", title) or fallback)
    label = _shortened(title or name, 100) or "Imported"
    opening = [
        text for each in (top, *top.children[:1]) for text in each.paragraphs if not text.endswith(":")
    ]
    job = " ".join(str(front.get("description") or "").split()) or next(filter(None, opening), label)
    if len(job) <= _LONGEST_JOB:
        front.pop("description", None)
    request = {"type": "string", "title": "Request", "description": "What to work on."}
    return {
        "id": f"workflow:{_slug(name, '-', 12) or _slug(fallback, '-', 12) or 'imported'}",
        "label": label,
        "job": _shortened(job, _LONGEST_JOB),
        "mcp": True,
        "input_schema": {"type": "object", "properties": {"request": request}},
    }


def _steps(spans: list[Span], lines: list[str], root: Section) -> list[JsonObject]:
    """Builds the steps. Text between two goes with the later one, and text around them all is guidance."""
    closing = {
        line
        for section in root.walk()
        if section.start >= spans[-1].end and _ABOUT_THE_RESULT.search(section.title)
        for line in range(section.start, section.end)
    }
    after = [lines[line] for line in range(spans[-1].end, len(lines)) if line not in closing]
    guidance = _text(lines[: spans[0].start] + after)
    steps: list[JsonObject] = []
    for index, span in enumerate(spans):
        given: JsonObject = {"request": {"from": ["input", "request"]}}
        if steps:
            given["previous_step"] = {"from": ["steps", steps[-1]["id"], "result"]}
        if guidance:
            given["guidance"] = (
                "It is given with the first step; describe_workflow shows it." if steps else guidance
            )
        if closing and span is spans[-1]:
            given["output"] = _text([lines[line] for line in sorted(closing)])
        own = lines[spans[index - 1].end if index else span.start : span.end]
        title = NUMBERED.sub("", span.title, 1) if NUMBERED.match(span.title) else span.title
        steps.append(
            {
                "id": _unique(_slug(title, "_", 4), index + 1, {step["id"] for step in steps}),
                "title": _shortened(span.title, 100) or f"Step {index + 1}",
                "do": _text(own),
                "given": given,
                "submit": _submit(span.boxes),
            }
        )
    return steps


def _submit(boxes: tuple[str, ...]) -> JsonObject:
    described = {"result": "What you did and what came of it."}
    described |= {f"box_{number}": f"How you know: {box}" for number, box in enumerate(boxes, 1)}
    properties = {
        key: {"type": "string", "minLength": 1, "description": text} for key, text in described.items()
    }
    return {"type": "object", "required": list(properties), "properties": properties}


def _advice(instructions: str) -> str:
    used = set(words(instructions))
    kinds = "".join(f" Try {kind}." for kind, signs in _ADVICE.items() if signs & used)
    return f"any text passes, so ask for what proves the step was done.{kinds}"


def _text(lines: list[str]) -> str:
    return textwrap.dedent("\n".join(lines)).strip()


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3].rsplit(" ", 1)[0] + "..."


def _slug(text: str, separator: str, most: int) -> str:
    return separator.join([word for word in words(text) if word.isascii()][:most])[:50].strip(separator)


def _unique(slug: str, number: int, taken: set[str]) -> str:
    candidate = slug if slug[:1].isalpha() else f"step_{number}"
    while candidate in taken:
        candidate += f"_{number}"
    return candidate
