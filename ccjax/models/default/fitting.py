"""The slow steps: building the space at the start, and rebuilding it from the answers."""

import numpy as np

from ccjax.base import blas
from ccjax.models.base import Parameters
from ccjax.models.default import seeding, space
from ccjax.models.default.beliefs import Beliefs, Fit
from ccjax.state import Problem

_SPARE_RANK = 25
_RANK_WITHOUT_COUNT = 128
_GUESS_TRUST = 0.3
_SPARE_SHARE = 0.4


@blas.one_thread()
def start(problem: Problem) -> Fit:
    """The fit before any answer."""
    features, original, n_clusters = problem.features, problem.original, problem.n_clusters
    order = _order(problem)
    rank = n_clusters + _SPARE_RANK if n_clusters else _RANK_WITHOUT_COUNT
    built = space.build(features, space.choose_representatives(order, []), original, rank)
    count = seeding.guess_count(built)
    if n_clusters:  # A class may come in pieces, which a few questions will merge.
        count = min(max(count, n_clusters), n_clusters + max(int(_SPARE_SHARE * n_clusters), 3))
    return Fit(built, seeding.seeds(built, count, problem.seed), order, original, rank)


@blas.one_thread()
def refit(beliefs: Beliefs, problem: Problem) -> Fit:
    """Learns a metric from the beliefs, on features that a learner may have changed."""
    fit, constraints, features = beliefs.fit, beliefs.constraints, problem.features
    order, original = _order(problem), problem.original
    seeds = [*fit.seeds, *(hub for hub in beliefs.hubs if hub not in fit.seeds)]
    rank = len(beliefs.hubs) + _SPARE_RANK
    mentioned = [*seeds, *(item for group in constraints.groups.values() for item in group)]
    items = space.choose_representatives(order, original[mentioned])
    built = fit.space
    if features is not built.features or not np.array_equal(items, built.items):
        built = space.build(features, items, original, rank)

    shares = np.maximum(beliefs.scores[beliefs.space.rows(items)], 0) + 1e-6
    shares /= shares.sum(axis=1, keepdims=True)
    second, first = np.sort(np.pad(shares, ((0, 0), (1, 0))), axis=1)[:, -2:].T
    known = beliefs.known[items]
    classes = np.where(known >= 0, known, shares.argmax(axis=1))
    trust = np.where(known >= 0, 1, _GUESS_TRUST * (first - second) ** 2)
    return Fit(space.learn_metric(built, classes, trust + 1e-6, rank), seeds, order, original, rank)


@blas.one_thread()
def restore(problem: Problem, parameters: Parameters) -> Fit:
    """The fit that had these parameters."""
    rank = int(parameters["rank"])
    built = space.build(problem.features, parameters["items"], problem.original, rank)
    if "metric" in parameters:
        built = space.with_metric(built, parameters["metric"], rank)
    return Fit(built, parameters["seeds"].tolist(), _order(problem), problem.original, rank)


def _order(problem: Problem) -> np.ndarray:
    return np.random.default_rng(problem.seed).permutation(np.unique(problem.original))
