"""Telling which parts of an outline are the steps, from the surest sign to the least sure."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from stepwell.core.text import words
from stepwell.workflows.skills.outline import NUMBERED, Item, ItemKind, Section

Part: TypeAlias = Section | Item

_PROCEDURE = re.compile(
    r"^(steps|how to|how it works|quy trinh|cac buoc)\b"
    r"|\b(steps?|workflow|process|procedure|phases|stages|instructions|framework|method|cycle|runbook)$"
)
_REFERENCE = re.compile(
    r"^(overview|introduction|background|purpose|about|usage|when to|examples?|tips|notes?|faq|references?"
    r"|quick reference|resources|see also|troubleshooting|common|glossary|license|(table of )?contents)\b"
)
_VERBS = frozenset(
    words("""
    add analyse analyze ask build check choose collect compare configure confirm create decide define deploy
    draft evaluate find fix gather identify implement install investigate measure open prepare present
    publish read reproduce run send set submit summarise summarize understand update validate verify write
    """)
)


@dataclass(frozen=True)
class Span:
    """The lines of one step, and the boxes to tick within them."""

    title: str
    start: int
    end: int
    boxes: tuple[str, ...]


def find_steps(root: Section) -> list[Span]:
    """Finds the steps of an outline, in the file's order. The list is empty if it has none."""
    sections = list(_outside_reference(root))
    parts = (
        _numbered_sections(sections)
        or _under_procedure(sections)
        or _named_in_sequence(sections)
        or _several(_listed(sections, "task", "numbered"))
        or _listed(sections, "task")
        or _listed([each for each in sections if "checklist" in words(each.title)], "bullet")
    )
    boxes = [item for section in root.walk() for item in section.items if item.kind == "task"]
    spans = [_span(part, boxes) for part in parts]
    return sorted([*spans, *_other_checklists(root, spans)], key=lambda span: span.start)


def _outside_reference(section: Section) -> Iterator[Section]:
    yield section
    for child in section.children:
        if not _is_reference(child):
            yield from _outside_reference(child)


def _is_reference(section: Section) -> bool:
    title = " ".join(words(section.title))
    return section.level > 1 and _REFERENCE.match(title) is not None and not _PROCEDURE.search(title)


def _numbered_sections(sections: list[Section]) -> list[Section]:
    """Finds the series such as "Phase 1", "Phase 2" that spans the most lines."""
    series = defaultdict(list)
    for section in sections:
        if number := NUMBERED.match(section.title):
            series[section.level, (number["word"] or "").lower()].append(section)
    long_enough = [each for each in series.values() if len(each) > 1]
    return max(long_enough, key=lambda each: sum(one.end - one.start for one in each), default=[])


def _under_procedure(sections: list[Section]) -> Sequence[Part]:
    """Finds the parts of a section called "Workflow", "Steps" or the like. The file's title counts last."""
    for section in sorted(sections, key=lambda each: each.level == 1):
        if _PROCEDURE.search(" ".join(words(section.title))) and (
            parts := _several([child for child in section.children if not _is_reference(child)])
            or _several(_listed([section], "numbered", "task"))
            or _several(_listed([section], "bullet"))
        ):
            return parts
    return []


def _named_in_sequence(sections: list[Section]) -> list[Section]:
    """Finds headings that their parent lists in order ("Plan-Do-Check"), or that mostly give orders."""
    for section in sections:
        children = [child for child in section.children if not _is_reference(child)]
        openers = [word for child in children for word in words(child.title)[:1]]
        named, remaining = words(section.title), iter(openers)
        in_order = len(named) > 2 and all(word in remaining for word in named)
        if in_order or (len(children) > 1 and 2 * sum(word in _VERBS for word in openers) > len(children)):
            return children
    return []


def _listed(sections: Iterable[Section], *kinds: ItemKind) -> list[Item]:
    """Finds the outermost items of these kinds. Only a checkbox counts inside an item of another kind."""
    found: list[Item] = []
    for item in (item for section in sections for item in section.items):
        within = bool(found) and item.start < found[-1].end
        if item.kind in kinds and not within and (not item.nested or item.kind == "task"):
            found.append(item)
    return found


def _several(parts: Sequence[Part]) -> Sequence[Part]:
    return parts if len(parts) > 1 else []


def _span(part: Part, boxes: list[Item]) -> Span:
    inside = tuple(box.text for box in boxes if part.start < box.start < part.end)
    return Span(part.title if isinstance(part, Section) else part.text, part.start, part.end, inside)


def _other_checklists(root: Section, spans: list[Span]) -> Iterator[Span]:
    """Yields one more step for each checklist beside the steps."""
    for section in root.walk():
        end = section.children[0].start if section.children else section.end
        boxes = tuple(item.text for item in section.items if item.kind == "task")
        if boxes and not any(span.start < end and section.start < span.end for span in spans):
            yield Span(section.title or "Checklist", section.start, end, boxes)
