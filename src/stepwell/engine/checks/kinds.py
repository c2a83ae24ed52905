"""The kinds of check."""

from typing import Annotated, TypeAlias, get_args

from pydantic import Field

from stepwell.engine.checks.expression import Expr
from stepwell.engine.checks.sets import Covers, DistinctAtLeast, InCatalog, SubsetOf
from stepwell.engine.checks.text import ExcludesWords, MentionedIn
from stepwell.engine.checks.verdicts import Judged, Tested
from stepwell.engine.values.validators import tagged, tags_of

_AnyCheck: TypeAlias = (
    SubsetOf | Covers | MentionedIn | ExcludesWords | DistinctAtLeast | InCatalog | Expr | Judged | Tested
)
KINDS = tags_of("kind", get_args(_AnyCheck))
Check: TypeAlias = Annotated[_AnyCheck, Field(discriminator="kind"), tagged("kind", KINDS)]
