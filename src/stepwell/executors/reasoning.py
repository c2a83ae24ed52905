"""The marks that models put around their reasoning when the server leaves it in the reply."""

import re

_TAGS = ("think", "thinking", "thought", "thoughts", "reasoning", "reflection", "analysis", "scratchpad")
_CASED = [spelling for tag in _TAGS for spelling in (tag, tag.title(), tag.upper())]

ENDS = {
    **{f"<{tag}>": f"</{tag}>" for tag in (*_CASED, "seed:think", "mm:think")},
    **{f"[{tag}]": f"[/{tag}]" for tag in ("THINK", "think", "THINKING", "THOUGHT", "REASONING")},
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel|>analysis": "<|channel|>final",
    "<|channel>thought": "<channel|>",
    "Here is my thought process:": "Here is my response:",
}
"""The mark that ends reasoning, by the mark that starts it."""

# Some have no start of their own: the chat template wrote it, or a command such as `ollama run` prints them.
_LONE_ENDS = ("assistantfinal", "[BEGIN FINAL RESPONSE]", "...done thinking.")
MARK = re.compile("|".join(map(re.escape, [*ENDS, *ENDS.values(), *_LONE_ENDS])))
