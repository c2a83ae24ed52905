"""The two tiers of tests, and the summary of what was skipped.

`-m "not slow"` is the quick tier and `-m slow` the other. A test that calls `review` is in both: the quick
tier walks through its pages, and the slow tier also sweeps each of them.
"""

import os
from collections import Counter

import pytest

# CI installs these, so there a test that skips for want of one has failed.
_INSTALLED_IN_CI = ("needs PostgreSQL", "needs Chromium")


def pytest_generate_tests(metafunc):
    if "browse" in metafunc.fixturenames and "review" in metafunc.function.__code__.co_names:
        ways = [pytest.param(False, id="walk"), pytest.param(True, id="sweep", marks=pytest.mark.slow)]
        metafunc.parametrize("sweeping", ways)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    strict = report.skipped and os.environ.get("STEPWELL_TEST_NO_SKIPS")
    if strict and any(each in str(report.longrepr) for each in _INSTALLED_IN_CI):
        report.outcome = "failed"
    return report


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    causes = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    if causes:
        terminalreporter.section("skipped, by cause")
    for cause, count in causes.most_common():
        terminalreporter.line(f"{count:5} {cause}")
