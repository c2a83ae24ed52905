"""A mypy plugin that rejects a misspelt key of a TypedDict in `get` and `in`, where mypy takes any text."""

from functools import partial

from mypy.nodes import StrExpr, TypeInfo
from mypy.plugin import Plugin
from mypy.plugins.default import DefaultPlugin
from mypy.types import TypedDictType, get_proper_type

METHODS = tuple(f"{kind}.{name}" for kind in ("TypedDict", "Mapping") for name in ("get", "__contains__"))


class KnownKeys(Plugin):
    def get_method_hook(self, fullname):
        if fullname.endswith(METHODS):
            return partial(self._check, DefaultPlugin(self.options).get_method_hook(fullname))
        return None

    def _check(self, usual, ctx):
        mapping, [key] = get_proper_type(ctx.type), ctx.args[0] or [None]
        is_literal = isinstance(mapping, TypedDictType) and isinstance(key, StrExpr)
        if is_literal and not any(key.value in each.items for each in (mapping, *self._beside(mapping))):
            # mypy discards the errors of `__contains__`, and goes on to try iterating.
            errors = ctx.api.errors
            discarding, errors._watchers = errors._watchers, []
            ctx.api.fail(f'TypedDict "{mapping.fallback.type.name}" has no key "{key.value}"', ctx.context)
            errors._watchers = discarding
        return usual(ctx) if usual else ctx.default_return_type

    def _beside(self, mapping):
        """The TypedDicts of its module. Their keys count too, as each member of a union is checked alone."""
        names = self._modules[mapping.fallback.type.module_name].names.values()
        return filter(None, (each.node.typeddict_type for each in names if isinstance(each.node, TypeInfo)))


def plugin(version):
    return KnownKeys
