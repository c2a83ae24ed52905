"""When a quotation or a number is in a text."""

import argparse
import calendar
import json
import re
import statistics
from pathlib import Path
from pydoc_data.topics import topics

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from stepwell.engine.checks.base import CheckContext
from stepwell.engine.checks.text import MentionedIn
from stepwell.engine.matcher.quotations import Sources
from stepwell.engine.values.expressions import CEL

ROOT = Path(__file__).parents[2]
CASES = json.loads((ROOT / "tests" / "cases" / "quotes.json").read_text(encoding="utf-8"))


def problems(text, value, **more):
    rule = {"says": "Quoted", "kind": "mentioned-in", "path": ["this"], "in": ["input"], **more}
    return MentionedIn.model_validate(rule).problems(CheckContext({"this": value, "input": text}, set))


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_the_check_and_the_function_agree_with_each_case(case):
    assert (not problems(case["text"], case["value"])) == case["mentioned"]
    assert (
        CEL.holds("mentions(input, this)", {"input": case["text"], "this": case["value"]})
        == case["mentioned"]
    )


@pytest.mark.parametrize(
    ("text", "found", "missed"),
    [
        (
            "a follow-\nup on deliv-\r\n  ery",
            ["follow-up on delivery", "followup on deliv- ery"],
            ["ery", "deliv"],
        ),
        ("We re-sign it", ["re-\nsign it"], ["resign it"]),
        ("Pages 3-\n5 of COVID-\n19", ["3-5 of covid-19"], ["35", 35]),
        ("Liefer\u00ad\nzeit", ["Lieferzeit"], ["zeit"]),
        ("late—very late—again", ["very late-again", "late—very", "again"], ["latevery"]),
        ("net (of tax)—200 EUR", [200], [-200]),
        ("It is non–refundable", ["non-refundable"], ["refundable"]),
        (
            "**un**able to, **non**-stop, **1**,500",
            ["unable to", "**un**able", 1500],
            ["able to", "stop", 500],
        ),
        (
            "*We* ship **on _Monday_** now",
            ["We ship on Monday now", "*We* ship on Monday", "Monday_** now"],
            [],
        ),
        ("We ship on Monday", [], ["We ship **on Monday**", "We ship, on Monday"]),
        ("x = 2*3*4 + a*b*c + 2**3**4", ["2*3*4", "b*c"], ["234", "abc", 234]),
        ("納期は**月曜日**です。\n30日", ["は月曜日です。30日", 30], ["0日"]),
        ("残高は-200円、3日-5日", [-200, 5], [200, -5, "200円"]),
        ("कमी है, น้ำ", ["कमी"], ["कम", "मी", "น"]),
        ("Acme™ 50 m² and 1½ or 10³", ["Acme", "50 m²"], ["50 m", "m2", "11/2", 1, 10, 103]),
        ("a loss of -$200 or $-30, .5 a day", [-200, -30, 0.5, "-$200"], [200, 30, 5, "$200", "5 a day"]),
        ("5%-10%, $3-$7, 2026-12-29", [10, 7, 12, 2026, "10%"], [-10, -7, -12, "-10%"]),
        ("Total 1\u202f234,50 €", [1234.5, "1 234,50 €"], [234.5, 1, "234,50 €"]),
        ("Chair 2 450.00\n100", [2450, 2, 450, 100], [45, 450100]),
        ("CHF 1’234.50, ₹1,23,456, 1_000", [1234.5, 123456, 1000], [234.5, 456, "234.50"]),
        ("1.500", [1500, 1.5], [500]),
        ("1.500 und 12,50", [1500], [1.5]),
        ("1,500 und 12,50", [1.5], [1500]),
        ("1.500 and 1,234,567", [1.5], [1500]),
        ("Preis: 1.500 €, siehe Abschnitt 3.2, bis 15.03. gültig", [1500], []),
        ("Invoice total $1,500 for items 3,4", [1500], [1.5]),
        ("1,500 kg und 2,5 kg", [1.5], [1500]),
        ("date,amount\r\n2026-03-15,120.50\r\n", [120.5, "2026-03-15", "2026-03-15,120.50"], [15120.5]),
        ('sku,qty,price\nA-1,3,250.00\nB,2,"1,180.00"', [3, 250, "250.00", 1180], [3250, 180, "180.00"]),
        ("Dear Sir,we owe\nthe sum of 1,180.00, thanks", [1180], [180]),
        ('{"ids":[101,102,103]} 订单号4471，300件', [102, "102", 300, 4471], [101102103]),
        ("Saldo: -€ 200 oder -EUR 30", [-200, -30, "-EUR 30"], [200, 30, "€ 200"]),
        ("Add 1/2 cup by 3/4/2026", ["1/2 cup", "2026"], ["2 cup"]),
        ("Attention : danger ! well—we go", ["Attention: danger!", "well — we go"], []),
        ("0,500 l", [0.5], [500]),
        ("am 31.12.2026, v1.2.3, [4,5,6], 2e-7", [2026, 5, 2e-7], [31.12, 1.2, 4.5, 7, -7, 2]),
        ("id 1234567890123456789", [1234567890123456789], [1234567890123456788]),
        ("٣٠ يوما ١٢٫٥", [30, 12.5], [3]),
        (1.234, [1.234, "1.234"], [1234, "234"]),
        ("a b", [], ["", " ", "\u200b", True]),
    ],
)
def test_more_of_the_same_kinds(text, found, missed):
    assert Sources([text]).mention(found + missed) == [True] * len(found) + [False] * len(missed)


def test_a_quotation_lies_within_one_text():
    assert Sources(["one two", "three"]).mention(["two three", "three"]) == [False, True]


def test_within_words_lifts_the_edges_and_nothing_else():
    text = "Die Lieferzeit ist non-stop, 1,500"
    assert not problems(text, ["zeit", "stop", "500"], within_words=True)
    assert len(problems(text, ["zéit", 500], within_words=True)) == 2


@pytest.mark.parametrize(
    ("text", "value", "words"),
    [
        (
            "Note. We ship on Monday at noon.",
            "We ship on Tuesday at noon",
            ['is "We ship on Monday at noon"', 'wrote "Tuesday at noon" and it has "Monday at noon"'],
        ),
        (
            "The supplier is unable to deliver by May.",
            "able to deliver by May",
            ['it has "unable to deliver"'],
        ),
        ("Room 1,180.00, total 1,199.50", 180, ['is "1,180.00"', "whole numbers"]),
        ("The balance is -200 today.", "200 today", ['it has "-200 today"']),
        ("納期は来週の月曜日です", "来週の火曜日", ['wrote "火曜日" and it has "月曜日"']),
        (
            "Terms: " + "pay soon. " * 200 + "The fee is 15 EUR.",
            "Terms: " + "pay soon. " * 200 + "The fee is 51 EUR",
            ['wrote "51 EUR" and it has "15 EUR"'],
        ),
    ],
    ids=range(6),
)
def test_a_miss_shows_the_nearest_passage_and_the_first_difference(text, value, words):
    [problem] = problems(text, value)
    assert all(each in problem.message for each in words), problem.message
    assert len(problem.message) < 800


def test_a_miss_that_is_like_nothing_shows_no_passage():
    [problem] = problems("We ship on Monday.", "Zzyzx qqq")
    assert problem.message.endswith("copy it word for word from there")


# Real prose and real code: the manual, and the language reference and library that come with Python.
PROSE = [
    (ROOT / "docs" / "workflows.md").read_text(encoding="utf-8"),
    *map(topics.get, ("types", "formatstrings")),
]
CODE = [Path(module.__file__).read_text(encoding="utf-8") for module in (argparse, calendar, statistics)]
SOURCES = {text: Sources([text]) for text in PROSE + CODE}
# A word that a hyphen carries over a line's end is one word.
WORDS = {text: [word.span() for word in re.finditer(r"(?:\w-[ ]*\n\s*|\S)+", text)] for text in SOURCES}
PROPERTY = settings(max_examples=400, derandomize=True, deadline=None)


@st.composite
def passages(draw, least=1):
    text = (PROSE + CODE)[draw(st.integers(0, len(SOURCES) - 1))]
    start = draw(st.randoms(use_true_random=True)).randrange(len(WORDS[text]) - 30)
    return text, text[WORDS[text][start][0] : WORDS[text][start + draw(st.integers(least - 1, 29))][1]]


TYPOGRAPHY = [
    str.upper,
    lambda text: " ".join(text.split()),
    lambda text: text.replace(" ", "\u00a0 "),
    lambda text: text.replace("'", "’").replace('"', "”"),
    lambda text: (
        text.replace("’", "'").replace("“", '"').replace("”", '"').replace("—", "-").replace("–", "-")
    ),
    lambda text: text.replace("-", "‑"),
    lambda text: text.replace("...", "…"),
    lambda text: text.replace("fi", "ﬁ").replace("fl", "ﬂ"),
    lambda text: re.sub(r"(?<=[a-z]{3})(?=ing|tion)", "\u00ad", text),
    lambda text: text.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)}),
]


@PROPERTY
@given(passages(), st.lists(st.sampled_from(TYPOGRAPHY), max_size=3))
def test_every_passage_of_whole_words_is_found_whatever_its_typography(drawn, changes):
    text, passage = drawn
    changed = passage
    for change in changes:
        changed = change(changed)
    assert SOURCES[text].mention([passage, changed]) == [True, True]
    assert Sources([f"Before. {changed} (after)"]).mention([passage]) == [True]


def squeezed(text):
    return re.sub(r"[\s*_]+", "", text.lower())


@PROPERTY
@given(passages(least=4), st.integers(1, 3), st.booleans())
def test_no_passage_is_found_with_a_word_cut(drawn, letters, at_start):
    text, passage = drawn
    cut = passage[letters:] if at_start else passage[:-letters]
    at = letters if at_start else len(cut)
    assume(passage[at - 1 : at + 1].isalnum() and squeezed(text).count(squeezed(cut)) == 1)
    assert SOURCES[text].mention([cut]) == [False]


@PROPERTY
@given(
    st.sampled_from(range(len(SOURCES))), st.randoms(use_true_random=True), st.sampled_from(["7", "", "77"])
)
def test_no_passage_is_found_with_a_digit_altered(index, random, instead):
    text = (PROSE + CODE)[index]
    digit = random.choice(list(re.finditer("[0-68-9]", text)))
    start = max(begin for begin, _ in WORDS[text] if begin <= max(digit.start() - 30, WORDS[text][0][0]))
    end = min(end for _, end in WORDS[text] if end > digit.start())
    altered = text[start : digit.start()] + instead + text[digit.end() : end]
    assume(instead or text[digit.start() - 1].isdigit())
    assume(squeezed(text).count(squeezed(text[start : digit.start()])) == 1)
    assert SOURCES[text].mention([text[start:end], altered]) == [True, False]
