"""The check that is a CEL expression."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

from stepwell.cel.grounds import grounds
from stepwell.cel.syntax import ExpressionError
from stepwell.cel.values import Meter
from stepwell.core.errors import Path
from stepwell.core.jsondata import brief
from stepwell.core.messages import Message, joined, message_of
from stepwell.engine.checks.base import CheckContext, Comparison, EachCheck, Fault, IsOwn
from stepwell.engine.checks.reporting import OWN_PROBLEMS, same_goes_for, some, spell
from stepwell.engine.values.expressions import CEL
from stepwell.engine.values.paths import EACH, STEP_ROOTS, Scope, stem, values_at
from stepwell.engine.values.validators import Expression


class Expr(EachCheck):
    """The CEL expression `expr` is true."""

    kind: Literal["expr"]
    expr: Expression

    def faults(self, context: CheckContext) -> Iterator[Fault]:
        # All items share one limit of work, as they would inside one expression.
        cel, failing = context.rules.cel, list[Path]()
        meter = Meter()
        for at, item in self.items(context):
            try:
                if cel.holds(self.expr, item.scope, meter if self.each else None):
                    continue
                fault = self._is_false(item.scope) if len(failing) < OWN_PROBLEMS else None
            except ExpressionError as error:
                unknown = Message("check.error", "`{expr}` could not be evaluated", expr=self.expr)
                fault = joined(": ", [unknown, message_of(error)])
            failing.append(at)
            if fault and (len(failing) <= OWN_PROBLEMS or meter.left < 0):
                yield at, joined(": ", [spell(list(at)) if at and at[0] != "this" else "", fault])
            if meter.left < 0:
                return
        if rest := failing[OWN_PROBLEMS:]:
            yield stem(self.each or ()), same_goes_for(some(rest, lambda at: spell(list(at))))

    def comparisons(self, context: CheckContext, is_own: IsOwn) -> Iterator[Comparison]:
        scopes = (item.scope for _, item in self.items(context))
        for compared in grounds(self.expr, context.rules.cel.declared, scopes):
            paths = list(map(self.rooted, compared))
            yield list(filter(is_own, paths)), [path for path in paths if not is_own(path)]

    def _is_false(self, scope: Scope) -> Message:
        named = []
        for path in CEL.reads(self.expr):
            # `steps` alone stands for every output, and is read only to ask which steps have one.
            is_every_step = len(path) == 1 and path[0] in STEP_ROOTS
            if not is_every_step and (values := [value for _, value in islice(values_at(path, scope), 100)]):
                value = brief(values if EACH in path else values[0])
                named.append(Message("check.value", "{path} is {value}", path=spell(list(path)), value=value))
        fault = Message("check.false", "`{expr}` is false", expr=self.expr)
        if where := some(named, lambda each: each, OWN_PROBLEMS):
            return Message("check.where", "{fault}, where {values}", fault=fault, values=where)
        return fault
