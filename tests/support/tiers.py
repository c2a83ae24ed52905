"""The two tiers of tests, their workers, and the summary of what was skipped.

`-m "not slow"` is the quick tier and `-m slow` the other. A test that calls `review` sweeps its pages in the
slow tier. Unless it is marked slow, the quick tier also walks through them, without the sweeps. A property
test has all of its cases in the slow tier, and a few of them in the quick one.
"""

import os
from collections import Counter
from math import ceil
from unittest.mock import patch

import pytest
from hypothesis import is_hypothesis_test, settings

# CI installs these, so there a test that skips for want of one has failed.
_INSTALLED_IN_CI = ("needs PostgreSQL", "needs PgBouncer", "needs Chromium")
# These also run through PgBouncer. With STEPWELL_TEST_PGBOUNCER=tests, all do.
_POOLED = "tests/operations tests/maintenance tests/records/transfer/test_importing.py"
_QUICK_SHARE_OF_CASES = 1 / 5


def pytest_generate_tests(metafunc):
    def in_both_tiers(name, quick, slow):
        light = [] if metafunc.definition.get_closest_marker("slow") else [pytest.param(False, id=quick)]
        metafunc.parametrize(
            name, [*light, pytest.param(True, id=slow, marks=pytest.mark.slow)], indirect=True
        )

    if "browse" in metafunc.fixturenames and "review" in metafunc.function.__code__.co_names:
        in_both_tiers("sweeping", "walk", "sweep")
    if is_hypothesis_test(metafunc.function):
        in_both_tiers("all_cases", "few", "all")


@pytest.fixture(autouse=True)
def all_cases(request):
    if getattr(request, "param", True):
        yield
        return
    # Hypothesis has no public way to change the settings that a test was declared with.
    own = request.function._hypothesis_internal_use_settings
    fewer = settings(own, max_examples=ceil(own.max_examples * _QUICK_SHARE_OF_CASES))
    with patch.object(request.function, "_hypothesis_internal_use_settings", fewer):
        yield


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
        return backend != "postgres-pgbouncer" or item.nodeid.startswith(pooled)

    pooled = tuple(os.environ.get("STEPWELL_TEST_PGBOUNCER", _POOLED).split())
    items[:] = filter(is_wanted, items)


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Two more than there are cores, as many tests wait for a timer, a lease or a server."""
    return (yield) + 2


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
