"""CEL as workflows have it: over the roots of a run, and with `mentions`."""

from decimal import Decimal

from stepwell.cel.environment import Environment
from stepwell.cel.evaluation import Declarations
from stepwell.cel.extensions import EXTENSIONS
from stepwell.cel.functions import FUNCTIONS
from stepwell.cel.values import NUMBERS, Meter, mismatch
from stepwell.core.jsondata import Json
from stepwell.engine.matcher.quotations import Sources
from stepwell.engine.values.paths import ROOTS, STEP_ROOTS


def _mentions(meter: Meter, text: Json, value: Json) -> bool:
    if type(text) is not str or type(value) not in (str, *NUMBERS):
        raise mismatch("mentions", text, value)
    is_quote = type(value) is str
    if (key := ("mentions", is_quote, text)) not in meter.prepared:
        meter.spend(100 + len(text) * (1 if is_quote else 2))
        meter.prepared[key] = Sources([text])
    meter.spend(100 + 2 * len(value) + len(text) // 64 if is_quote else 10)
    sources: Sources = meter.prepared[key]
    return sources.mention([value if is_quote else Decimal(value)])[0]


CEL = Environment(
    Declarations(
        (*ROOTS, "each", "result", "event"),
        {**FUNCTIONS, **EXTENSIONS, ("mentions", 2): _mentions},
        by_step=STEP_ROOTS,
    )
)
