"""The slow steps: building the space at the start, and rebuilding it from the answers."""

import numpy as np

from ccjax.base import blas
from ccjax.models.default import seeding, space
from ccjax.models.default.model import Beliefs, Fit

_SPARE_RANK = 25
_RANK_WITHOUT_COUNT = 128
_GUESS_TRUST = 0.3
_SPARE_SHARE = 0.4


@blas.one_thread()
def start(features: np.ndarray, original: np.ndarray, n_clusters: int | None, seed: int) -> Fit:
    """The fit before any answer. `original` (n,) is the first item identical to each item."""
    order = np.random.default_rng(seed).permutation(np.unique(original))
    rank = n_clusters + _SPARE_RANK if n_clusters else _RANK_WITHOUT_COUNT
    built = space.build(features, space.choose_representatives(order, []), original, rank)
    count = seeding.guess_count(built)
    if n_clusters:  # A class may come in pieces, which a few questions will merge.
        count = min(max(count, n_clusters), n_clusters + max(int(_SPARE_SHARE * n_clusters), 3))
    return Fit(built, seeding.seeds(built, count, seed), order, original)


@blas.one_thread()
def refit(beliefs: Beliefs, features: np.ndarray) -> Fit:
    """Learns a metric from the beliefs, on `features` that a learner may have changed."""
    fit, constraints = beliefs.fit, beliefs.constraints
    seeds = [*fit.seeds, *(hub for hub in beliefs.hubs if hub not in fit.seeds)]
    rank = len(beliefs.hubs) + _SPARE_RANK
    mentioned = [*seeds, *(item for group in constraints.groups.values() for item in group)]
    items = space.choose_representatives(fit.order, fit.original[mentioned])
    built = fit.space
    if features is not built.features or not np.array_equal(items, built.items):
        built = space.build(features, items, fit.original, rank)

    shares = np.maximum(beliefs.scores[beliefs.space.rows(items)], 0) + 1e-6
    shares /= shares.sum(axis=1, keepdims=True)
    second, first = np.sort(np.pad(shares, ((0, 0), (1, 0))), axis=1)[:, -2:].T
    known = beliefs.known[items]
    classes = np.where(known >= 0, known, shares.argmax(axis=1))
    trust = np.where(known >= 0, 1, _GUESS_TRUST * (first - second) ** 2)
    return fit._replace(space=space.learn_metric(built, classes, trust + 1e-6, rank), seeds=seeds)
