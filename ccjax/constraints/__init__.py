"""What the answers say: must-link groups, cannot-links between them, and what follows."""

import functools

from ccjax.base.lazy import submodule
from ccjax.constraints.answers import Answer, as_answer
from ccjax.constraints.closure import Constraints
from ccjax.constraints.conflicts import Resolver
from ccjax.constraints.links import Links, as_pairs, contract, inconsistent
from ccjax.constraints.log import Entry, Log, Name, Step

__getattr__ = functools.partial(submodule, __name__)
__all__ = [
    "Answer",
    "Constraints",
    "Entry",
    "Links",
    "Log",
    "Name",
    "Resolver",
    "Step",
    "as_answer",
    "as_pairs",
    "contract",
    "inconsistent",
]
