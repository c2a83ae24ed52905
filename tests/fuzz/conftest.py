"""STEPWELL_TEST_FUZZ=20 runs 20 times the cases, and each number gives different ones."""

import logging
import os
import traceback
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import dumps
from tests.fuzz.scene import Scene

LENGTH = int(os.environ.get("STEPWELL_TEST_FUZZ", "1"))


def pytest_collection_modifyitems(items):
    for item in items:
        if "fuzz" in item.fixturenames:
            item.add_marker(pytest.mark.timeout(1200 if LENGTH == 1 else 0))


class Fuzz(logging.Handler):
    """Goes on after a fault, to report one case of each. Cases share a database, so none is shrunk."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self.faults, self.outcomes, self.case = {}, Counter(), None

    def emit(self, record):
        if record.exc_info:
            frames = traceback.extract_tb(record.exc_info[2])
            ours = [each for each in frames if "/stepwell/" in each.filename][-3:]
            self.fault("".join(traceback.format_list(ours)), ascii(record.exc_info[1]))
        else:
            self.fault(record.getMessage())

    def fault(self, kind, detail=""):
        self.faults.setdefault(kind, f"{detail[:400]}\n{ascii(self.case)[:2500]}")

    def run(self, cases, *strategies, salt=""):
        """A decorator that calls its function at once, with each case."""

        def decorate(attempt):
            @seed(f"{LENGTH} {salt or attempt.__name__}")
            @settings(
                max_examples=cases * LENGTH, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
            )
            @given(st.tuples(*strategies))
            def each(drawn):
                attempt(*drawn)

            each()

        return decorate

    def call(self, actor, operation, /, **arguments):
        """The result, or None for a refusal."""
        self.case = operation, arguments
        try:
            result, outcome = actor.call(operation, **arguments), "done"
            dumps(result).encode()
        except Refusal as refusal:
            result, outcome = None, refusal.code
            dumps(refusal.as_json("")).encode()
        self.outcomes[operation, outcome == "done"] += 1
        return result

    def done(self, operation):
        return self.outcomes[operation, True]


@pytest.fixture
def fuzz():
    fuzz = Fuzz()
    logging.root.addHandler(fuzz)
    yield fuzz
    logging.root.removeHandler(fuzz)
    done = sum(count for (_, succeeded), count in fuzz.outcomes.items() if succeeded)
    print(f"\n{fuzz.outcomes.total()} calls, of which {done} succeeded")
    if fuzz.faults:
        pytest.fail("\n\n".join(f"{kind}\n{case}" for kind, case in fuzz.faults.items()), pytrace=False)


@pytest.fixture
def scene(world):
    return Scene(world)
