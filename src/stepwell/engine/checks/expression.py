"""The check that is a CEL expression."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

from stepwell.cel.syntax import ExpressionError
from stepwell.core.jsondata import brief
from stepwell.core.messages import Message, joined, message_of
from stepwell.engine.checks.base import BaseCheck, CheckContext, Fault
from stepwell.engine.checks.reporting import OWN_PROBLEMS, some, spell
from stepwell.engine.values.paths import EACH, Scope, values_at
from stepwell.engine.values.validators import Expression


class Expr(BaseCheck):
    """The CEL expression `expr` is true."""

    kind: Literal["expr"]
    expr: Expression

    def faults(self, context: CheckContext) -> Iterator[Fault]:
        try:
            if not context.rules.cel.holds(self.expr, context.scope):
                yield (), self._is_false(context.scope)
        except ExpressionError as error:
            fault = Message("check.error", "`{expr}` could not be evaluated", expr=self.expr)
            yield (), joined(": ", [fault, message_of(error)])

    def _is_false(self, scope: Scope) -> Message:
        named = []
        for path in self.reads():
            # `steps` alone stands for every output, and is read only to ask which steps have one.
            if path != ("steps",) and (values := [value for _, value in islice(values_at(path, scope), 100)]):
                value = brief(values if EACH in path else values[0])
                named.append(Message("check.value", "{path} is {value}", path=spell(list(path)), value=value))
        fault = Message("check.false", "`{expr}` is false", expr=self.expr)
        if where := some(named, lambda each: each, OWN_PROBLEMS):
            return Message("check.where", "{fault}, where {values}", fault=fault, values=where)
        return fault
