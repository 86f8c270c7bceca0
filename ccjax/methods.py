"""The parts of the loop, by name. Each is imported when it is first chosen."""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from ccjax.base.errors import InputError

SELECTORS = {
    "default": "ccjax.models.default.questions:most_useful",
    "nearest_furthest": "ccjax.query.nearest_furthest:nearest_furthest",
    "random": "ccjax.query.random:random_pairs",
    "clk": "ccjax.query.clk:within_clk_limit",
    "informative": "ccjax.query.informative:informative",
    "coherent": "ccjax.query.informative:coherent",
}

CLUSTERERS = {
    "default": "ccjax.cluster.default:most_probable",
    "kmedoids": "ccjax.models.constrained:swapped_kmedoids",
    "kmedoids_alternate": "ccjax.models.constrained:alternating_kmedoids",
    "kmeans": "ccjax.models.constrained:cop_kmeans",
    "cosc": "ccjax.models.constrained:cosc_in_objective",
    "cosc_adjacency": "ccjax.models.constrained:cosc_in_adjacency",
    "spectral": "ccjax.models.constrained:wang_davidson",
    "spectral_learning": "ccjax.models.constrained:kamvar",
    "dbscan": "ccjax.models.constrained:density",
    "plain_kmeans": "ccjax.models.baselines:kmeans",
    "plain_spectral": "ccjax.models.baselines:spectral",
    "plain_dbscan": "ccjax.models.baselines:dbscan",
    "agglomerative": "ccjax.models.baselines:agglomerative",
    "divisive": "ccjax.models.baselines:divisive",
}

# Each makes a new learner when called, since a learner holds its weights.
LEARNERS = {
    "triplet": "ccjax.learn.plain:triplet",
    "contrastive": "ccjax.learn.plain:contrastive",
    "centre": "ccjax.learn.plain:centre",
    "siamese": "ccjax.learn.siamese:SiameseLearner",
}


def find(part: str | Callable[..., Any], table: Mapping[str, str], kind: str) -> Any:
    """The part that `table` lists under a name, or the user's own function unchanged."""
    if callable(part):
        return part
    if not isinstance(part, str) or part not in table:
        raise InputError(f"There is no {kind} {part!r}. Choose from {', '.join(table)}.")
    return pkgutil.resolve_name(table[part])
