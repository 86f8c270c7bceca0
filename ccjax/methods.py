"""The parts of the loop, by name. Each is imported when it is first chosen."""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from ccjax.errors import InputError

SELECTORS = {
    "default": "ccjax.query.default:most_useful",
    "nearest_furthest": "ccjax.query.nearest_furthest:nearest_furthest",
    "random": "ccjax.query.random:random_pairs",
}

CLUSTERERS = {
    "default": "ccjax.cluster.default:most_probable",
}

# Each makes a new learner when called, since a learner holds its weights.
LEARNERS = {
    "triplet": "ccjax.learn.plain:triplet",
    "contrastive": "ccjax.learn.plain:contrastive",
    "centre": "ccjax.learn.plain:centre",
}


def find(part: str | Callable[..., Any], table: Mapping[str, str], kind: str) -> Any:
    """The part that `table` lists under a name, or the user's own function unchanged."""
    if callable(part):
        return part
    if not isinstance(part, str) or part not in table:
        raise InputError(f"There is no {kind} {part!r}. Choose from {', '.join(table)}.")
    return pkgutil.resolve_name(table[part])
