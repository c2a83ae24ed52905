import pytest

from stepwell.core.errors import Problem, Refusal
from stepwell.core.jsondata import TOO_DEEP
from stepwell.core.limits import LISTED_PROBLEMS
from stepwell.web.locale import Locale


@pytest.mark.parametrize(
    ("accepted", "chosen", "language", "number"),
    [
        ("", None, "en", "1,234.50"),
        ("vi-VN,vi;q=0.9,en;q=0.8", None, "vi", "1.234,50"),
        ("de-DE,de;q=0.9,en;q=0.8", None, "en", "1.234,50"),
        ("en-US", "vi", "vi", "1.234,50"),
        ("vi,en-GB;q=0.5", "en", "en", "1,234.50"),
        ("*,zz", "zz", "en", "1,234.50"),
    ],
)
def test_the_language_and_the_locale(accepted, chosen, language, number):
    locale = Locale.negotiate(accepted, chosen, None)
    assert (locale.language, locale.number("1234.50")) == (language, number)


def test_a_refusals_whole_message_is_translated_with_its_problems():
    refusal = Refusal("CONFLICT", TOO_DEEP, [Problem(("a", 0), TOO_DEEP)] * (LISTED_PROBLEMS + 2))
    said = (locale := Locale.negotiate("vi", None, None)).message(refusal.message).splitlines()
    assert (each := locale.message(TOO_DEEP)) != TOO_DEEP
    assert said == [each, *[f"- a[0]: {each}"] * LISTED_PROBLEMS, "... và 2 lỗi khác."]


def test_numbers_lose_no_digit():
    locale = Locale.negotiate("en", None, None)
    assert locale.number(2**63 - 1) == "9,223,372,036,854,775,807"
    assert locale.number("-0.000000000001") == "-0.000000000001"
    assert locale.number(10**40 + 1) == str(10**40 + 1)
    assert (locale.number(1e300), locale.number(1e-300)) == ("1e+300", "1e-300")


def test_a_time_moves_to_the_zone_and_a_date_does_not():
    locale = Locale.negotiate("en-GB", None, "Asia/Ho_Chi_Minh")
    assert locale.moment("2026-12-25T18:30:00Z") == "26 Dec 2026, 01:30"
    assert locale.date("2026-12-25") == "25 Dec 2026"
    assert locale.moment("9999-12-31T23:00:00Z") == "31 Dec 9999, 23:00"
    assert Locale.negotiate("en-GB", None, "../etc").moment("2026-12-25T18:30:00Z") == "25 Dec 2026, 18:30"
