"""The parts of the loop, by name. Each is imported when it is first chosen."""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from ccjax.errors import InputError

SELECTORS = {
    "default": "ccjax.query.default:most_useful",
    "nearest_furthest": "ccjax.query.nearest_furthest:nearest_furthest",
    "random": "ccjax.query.random:random_pairs",
    "clk": "ccjax.query.clk:within_clk_limit",
    "informative": "ccjax.query.informative:informative",
    "coherent": "ccjax.query.informative:coherent",
}

CLUSTERERS = {
    "default": "ccjax.cluster.default:most_probable",
    "kmedoids": "ccjax.cluster.parts:swapped_kmedoids",
    "kmedoids_alternate": "ccjax.cluster.parts:alternating_kmedoids",
    "kmeans": "ccjax.cluster.parts:cop_kmeans",
    "cosc": "ccjax.cluster.parts:cosc_in_objective",
    "cosc_adjacency": "ccjax.cluster.parts:cosc_in_adjacency",
    "spectral": "ccjax.cluster.parts:wang_davidson",
    "spectral_learning": "ccjax.cluster.parts:kamvar",
    "dbscan": "ccjax.cluster.parts:density",
    "plain_kmeans": "ccjax.cluster.baselines:kmeans",
    "plain_spectral": "ccjax.cluster.baselines:spectral",
    "plain_dbscan": "ccjax.cluster.baselines:dbscan",
    "agglomerative": "ccjax.cluster.baselines:agglomerative",
    "divisive": "ccjax.cluster.baselines:divisive",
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
