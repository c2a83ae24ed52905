"""Format 1, which had no computed bindings: there `{$expr: ...}` and `{$text: ...}` are plain data.

A version is its document alone, so one that uses them says `format: 2`. The linter adds that as it is saved.
"""

from dataclasses import fields, is_dataclass, replace

from stepwell.core.jsondata import Json
from stepwell.engine.values.bindings import Binding, Computed


def in_format_1(compiled: Json) -> Json:
    """Gives compiled steps, or any part of them, with each computed binding as the data that was written."""
    if isinstance(compiled, Binding):
        return {compiled.key: compiled.text} if isinstance(compiled, Computed) else compiled
    if isinstance(compiled, dict):
        return {key: in_format_1(item) for key, item in compiled.items()}
    if isinstance(compiled, list | tuple):
        return type(compiled)(map(in_format_1, compiled))
    if is_dataclass(compiled) and not isinstance(compiled, type):
        parts = {each.name: in_format_1(getattr(compiled, each.name)) for each in fields(compiled)}
        return replace(compiled, **parts)
    return compiled
