"""`stepwell call`."""

import sys
from typing import Annotated

from cyclopts import Parameter

from stepwell.cli.connection import connect
from stepwell.cli.options import TARGET, Target, show
from stepwell.core.errors import Problem, invalid
from stepwell.core.jsondata import loads


def call(
    operation: str,
    arguments: Annotated[str, Parameter(name="JSON", allow_leading_hyphen=True)] = "{}",
    /,
    *,
    target: Target = TARGET,
) -> None:
    """Call any operation, and print its result as JSON.

    Args:
        operation: Its name, such as list_workflows.
        arguments: A JSON object, or - to read it from standard input.
    """
    sent = loads(sys.stdin.buffer.read() if arguments == "-" else arguments, "the arguments")
    if not isinstance(sent, dict):
        raise invalid("the arguments", [Problem((), "They must be a JSON object.")])
    with connect(target) as stepwell:
        show(target, stepwell.call(operation, sent))
