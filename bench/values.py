"""What schemas and expressions cost: `python -m bench.values`."""

from time import process_time
from timeit import timeit

import jsonschema_rs

from bench.support import verdict
from stepwell.core.jsondata import size
from stepwell.engine.checks.rules import CEL
from stepwell.schemas.validation import Schema

TEXT = {"type": "string"}
FINDING = {"line": 12, "severity": "low", "quote": "q" * 40}
OUTPUT = {"summary": "s" * 200, "findings": [{"file": f"src/m{at}.py", **FINDING} for at in range(8)]}
EXPRESSIONS = ("sum(this.map(l, l.price)) > 0", "this.all(l, l.sku in this.map(m, m.sku))")


def review(file: dict) -> dict:
    keys = {"file": file, "line": {"type": "integer", "minimum": 1}, "severity": {"enum": ["low", "high"]}}
    finding = {"type": "object", "required": list(keys), "properties": {**keys, "quote": TEXT}}
    properties = {"summary": TEXT, "findings": {"type": "array", "minItems": 1, "items": finding}}
    return {"type": "object", "required": list(properties), "properties": properties}


def ratio(ours, base, calls: int) -> float:
    """Of the best CPU times, taken in turns."""
    rounds = [[timeit(work, timer=process_time, number=calls) for work in (ours, base)] for _ in range(25)]
    return min(each[0] for each in rounds) / min(each[1] for each in rounds)


def validating(written: dict) -> float:
    ours, library = Schema(written), jsonschema_rs.Draft202012Validator(written, validate_formats=True)
    assert ours.problems(OUTPUT) == []
    return ratio(lambda: ours.problems(OUTPUT), lambda: library.is_valid(OUTPUT), 200)


def growth(source: str) -> float:
    lines = [{"sku": f"S-{at}", "price": at + 0.5} for at in range(10_000)]
    large, small = {"this": lines}, {"this": lines[:1000]}
    assert CEL.holds(source, large)
    return ratio(lambda: CEL.holds(source, large), lambda: CEL.holds(source, small), 1)


if __name__ == "__main__":
    print(f"A valid output of {size(OUTPUT):,} bytes:")
    print(verdict("times the library's own call", validating(review(TEXT)), at_most=1.5))
    branching = validating(review({"anyOf": [TEXT, {"type": "null"}]}))
    print(f"{branching:.2f} with alternatives, where its size is taken first")
    for expression in EXPRESSIONS:
        print(verdict(f"times for 10,000 values against 1,000: {expression}", growth(expression), at_most=12))
