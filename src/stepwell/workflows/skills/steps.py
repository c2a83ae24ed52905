"""Telling which parts of an outline are the steps, from the surest sign to the least sure.

A wrong draft is worse than none, so a file that holds several procedures has no steps.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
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
_NEVER_STEPS = re.compile(
    r"^(next steps|further reading|related|learn more)\b"
    r"|\b(principles|guidelines|best practices|red flags|pitfalls|mistakes|anti ?patterns|benefits|features)$"
)
_CHOICE = re.compile(
    r"\b(one of|either|options|alternatives|choices|(choose|pick|select) (one|from|between)|mot trong)\b"
)
_OPTION = re.compile(r"(option|alternative|approach|method|variant) \w\b")
_SEQUENCE = re.compile(r"\b(before|during|after|afterwards|first|then|finally|truoc|sau)\b")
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
    numbered, procedures = _numbered_sections(sections), _procedures(sections)
    if _starts_again(numbered) or (not numbered and _are_rivals(sections)):
        return []
    parts = (
        numbered
        or _first(map(_ordered_parts, procedures))
        or _named_in_sequence(sections)
        or _several(_one_sequence(sections))
        or _first(_several(_listed([each], "bullet")) for each in procedures)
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
    title = _plain(section.title)
    is_background = _REFERENCE.match(title) and not _PROCEDURE.search(title)
    return section.level > 1 and bool(
        is_background or (_NEVER_STEPS.search(title) and not NUMBERED.match(section.title))
    )


def _plain(text: str) -> str:
    return " ".join(words(text))


def _numbered_sections(sections: list[Section]) -> list[Section]:
    """Finds the series such as "Phase 1", "Phase 2" that spans the most lines."""
    series = defaultdict(list)
    for section in sections:
        if number := NUMBERED.match(section.title):
            series[section.level, (number["word"] or "").lower()].append(section)
    long_enough = [each for each in series.values() if len(each) > 1]
    return max(long_enough, key=lambda each: sum(one.end - one.start for one in each), default=[])


def _starts_again(series: list[Section]) -> bool:
    """Tells whether a series is several, such as a "Step 1" for creating and another for editing."""
    numbers = [tuple(words(found[0])) for each in series if (found := NUMBERED.match(each.title))]
    return len(set(numbers)) > 1 and numbers[0] in numbers[1:]


def _procedures(sections: list[Section]) -> list[Section]:
    """Finds the sections called "Workflow", "Steps" or the like. The file's title counts last."""
    named = [each for each in sections if _PROCEDURE.search(_plain(each.title))]
    return sorted(named, key=lambda each: each.level == 1)


def _are_rivals(sections: list[Section]) -> bool:
    """Tells whether sections such as "Creation workflow" and "Editing workflow" each have their own steps."""
    named = [each for each in _procedures(sections) if _ordered_parts(each)]
    kinds = [(each.level, words(each.title)[-1]) for each in named]
    return len(set(kinds)) < len(kinds)


def _ordered_parts(section: Section) -> Sequence[Part]:
    """Finds a section's numbered list, or its subheadings if it has none or they spell that list out."""
    children = [child for child in section.children if not _is_reference(child)]
    are_options = any(_OPTION.match(_plain(child.title)) for child in children)
    items = _several(_listed([section], "numbered"))
    spelt_out = [words(each.title)[:1] for each in children] == [words(each.title)[:1] for each in items]
    if are_options or (items and not spelt_out):
        children = []
    return _several(children) or _several(_listed([section], "numbered", "task"))


def _one_sequence(sections: list[Section]) -> list[Item]:
    """Finds the items of checklists and numbered lists, unless those lists may be separate procedures."""
    items = _listed(sections, "task", "numbered")
    listing = [
        section
        for section in sections
        if any(item.kind == "numbered" and item in items and not _is_option(item) for item in section.items)
    ]
    is_clear = len(listing) < 2 or any(_SEQUENCE.search(_plain(each.title)) for each in listing)
    return items if is_clear else []


def _is_option(item: Item) -> bool:
    return item.kind != "task" and _CHOICE.search(_plain(item.lead.rpartition(". ")[2])) is not None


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
    return _with_choices(found)


def _with_choices(items: list[Item]) -> list[Item]:
    """Makes one item of each list of alternatives, with the words that offer them as its title."""
    found = []
    for _, group in groupby(items, key=lambda item: item.list_start):
        first, *rest = group
        if _is_option(first) and rest:
            found.append(replace(first, title=" ".join(first.lead.split()).rstrip(":"), end=rest[-1].end))
        else:
            found += [first, *rest]
    return found


def _first(candidates: Iterable[Sequence[Part]]) -> Sequence[Part]:
    return next((parts for parts in candidates if parts), [])


def _several(parts: Sequence[Part]) -> Sequence[Part]:
    return parts if len(parts) > 1 else []


def _span(part: Part, boxes: list[Item]) -> Span:
    inside = tuple(box.title for box in boxes if part.start < box.start < part.end)
    return Span(part.title, part.start, part.end, inside)


def _other_checklists(root: Section, spans: list[Span]) -> Iterator[Span]:
    """Yields one more step for each checklist beside the steps."""
    for section in root.walk():
        end = section.children[0].start if section.children else section.end
        boxes = tuple(item.title for item in section.items if item.kind == "task")
        if boxes and not any(span.start < end and section.start < span.end for span in spans):
            yield Span(section.title or "Checklist", section.start, end, boxes)
