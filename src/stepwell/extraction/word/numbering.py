"""Counts numbered paragraphs. A clause is cited by its number, which the file does not store."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element

from stepwell.extraction.word.markup import Styles, attribute, is_on

_ROMAN = {1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl"}
_ROMAN |= {10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}


class Numbering:
    def __init__(self, root: Element, styles: Styles) -> None:
        self._styles = styles
        self._lists = {attribute(each, "numId"): each for each in root.iterfind("{*}num")}
        self._schemes = {attribute(each, "abstractNumId"): each for each in root.iterfind("{*}abstractNum")}
        # Lists that share a scheme count on from each other, but for the first use of a level that restarts.
        self._counts: dict[Element, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[Element, int]] = set()

    def label(self, properties: Element) -> str:
        """Counts the paragraph that has these properties, and gives its number or bullet, if it has one."""
        style = attribute(properties.find("{*}pStyle"))
        list_id, depth = (
            attribute(properties.find(path)) or attribute(self._styles.find(style, "{*}pPr/" + path))
            for path in ("{*}numPr/{*}numId", "{*}numPr/{*}ilvl")
        )
        if (listed := self._lists.get(list_id)) is None or (scheme := self._scheme(listed)) is None:
            return ""
        levels = {
            int(attribute(each, "ilvl")): each
            for each in (*scheme.iterfind("{*}lvl"), *listed.iterfind("*/{*}lvl"))
        }
        of_style = (at for at, each in levels.items() if style and attribute(each.find("{*}pStyle")) == style)
        level = int(depth) if depth else next(of_style, 0)
        if level not in levels:
            return ""
        self._count(listed, self._counts[scheme], levels, level)
        return _label(levels, level, self._counts[scheme])

    def _scheme(self, listed: Element) -> Element | None:
        scheme = self._schemes.get(attribute(listed.find("{*}abstractNumId")))
        if scheme is not None and (link := attribute(scheme.find("{*}numStyleLink"))):
            linked = (each for each in self._schemes.values() if attribute(each.find("{*}styleLink")) == link)
            return next(linked, None)
        return scheme

    def _count(self, listed: Element, counts: dict[int, int], levels: dict[int, Element], level: int) -> None:
        restarts = {attribute(each, "ilvl"): attribute(each.find("{*}startOverride")) for each in listed}
        for at, each in levels.items():
            restart = restarts.get(str(at))
            start = int(restart or attribute(each.find("{*}start")) or 0)
            if at < level:
                counts.setdefault(at, start)
            elif at == level:
                goes_on = at in counts and (not restart or (listed, at) in self._begun)
                counts[at] = counts[at] + 1 if goes_on else start
            elif level < int(attribute(each.find("{*}lvlRestart")) or at):
                counts.pop(at, None)
        self._begun.add((listed, level))


def _label(levels: dict[int, Element], level: int, counts: dict[int, int]) -> str:
    if attribute(levels[level].find("{*}numFmt")) == "bullet":
        return "•"

    def number(place: re.Match[str]) -> str:
        if (at := int(place[1]) - 1) not in counts or at not in levels:
            return ""
        in_digits = is_on(levels[level].find("{*}isLgl"))
        return _spelt(counts[at], "decimal" if in_digits else attribute(levels[at].find("{*}numFmt")))

    return re.sub(r"%(\d)", number, attribute(levels[level].find("{*}lvlText")))


def _spelt(number: int, form: str) -> str:
    """Spells a number in letters or Roman numerals, and any other form in digits."""
    text = "" if form == "none" else f"{number:02}" if form == "decimalZero" else str(number)
    if form.endswith("Letter") and number > 0:
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif form.endswith("Roman") and number > 0:
        text = ""
        for value, letters in _ROMAN.items():
            text, number = text + letters * (number // value), number % value
    return text.upper() if form.startswith("upper") else text
