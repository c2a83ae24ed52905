"""The `{{ CEL }}` placeholders of a `$text`."""

import re

from stepwell.cel.syntax import ExpressionError
from stepwell.cel.values import from_json
from stepwell.core.jsondata import Json, brief, dumps

_QUOTE = "'{3}|\"{3}|['\"]"
# A brace, or a CEL string, raw or not, in which braces do not count. A string left open takes the rest.
_TOKEN = re.compile(rf"[{{}}]|[rR]({_QUOTE}).*?(?:\1|\Z)|({_QUOTE})(?:\\.?+|[^\\])*?(?:\2|\Z)", re.DOTALL)


def pieces_of(text: str) -> list[str]:
    """Gives plain texts and expressions in turn, with a plain one first and last. Raises ExpressionError."""
    pieces, start = [], 0
    while (opening := text.find("{{", start)) >= 0:
        closing = _closing(text, opening)
        pieces += [text[start:opening], text[opening + 2 : closing].strip()]
        start = closing + 2
    return [*pieces, text[start:]]


def _closing(text: str, opening: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, opening + 2):
        if depth <= 0 and text.startswith("}}", token.start()):
            return token.start()
        depth += {"{": 1, "}": -1}.get(token[0], 0)
    raise ExpressionError.saying(
        "bindings.unclosed",
        'nothing closes {start}. End it with }}}}, or write {{{{ "{{{{" }}}} for the braces themselves',
        start=brief(text[opening : opening + 40]),
    )


def as_text(value: Json) -> str:
    """Writes null as nothing, a number with no exponent, and a list or an object as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return f"{from_json(value):f}" if isinstance(value, float) else dumps(value)
