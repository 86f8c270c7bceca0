"""How much a table's columns and each of its texts should count, judging by the answers alone.

The clusters cannot be the judge here, as they are for an encoder's stages. They follow whichever
source has the clearest structure, also where that has nothing to do with the person's kinds.
"""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

from ccjax.learn.examples import known_relations
from ccjax.learn.losses import SAME, UNKNOWN
from ccjax.state import State

_MOST_ITEMS = 300
_PAIRS_PER_ANSWER = 2.0  # Implied pairs are many, and far from independent.
_PRIOR_WEIGHT, _PRIOR_DEVIATION = 2.0, 1.5  # The latter is of a weight's logarithm.
_LEAST_SHARE = 0.05


def weigh(views: Sequence[np.ndarray], state: State, prior: np.ndarray) -> np.ndarray:
    """The (v,) shares of variance under which distance best tells "same" from "different".

    Args:
      views: Each source's (n, d) features, of unit mean square distance from their centre.
      state: Has the answers.
      prior: (v,) the shares before any answer.
    """
    from sklearn.metrics import euclidean_distances

    mentioned = sorted(item for group in state.constraints.groups.values() for item in group)
    items = state.rng.permutation(np.array(mentioned, int))[:_MOST_ITEMS]
    relations = known_relations(state.constraints, items, items)
    i, j = np.nonzero(np.triu(relations != UNKNOWN, 1))
    same = relations[i, j] == SAME
    if same.all() or not same.any():
        return prior
    distances = np.stack(
        [euclidean_distances(view[items], squared=True)[i, j] for view in views], 1
    )
    count = min(len(same), _PAIRS_PER_ANSWER * len(state.constraints.answers))
    counts = count / 2 / np.where(same, same.sum(), (~same).sum())
    start = _PRIOR_WEIGHT * prior

    def loss(logs: np.ndarray) -> float:
        logits = logs[-1] - distances @ (start * np.exp(logs[:-1]))
        misfit = -counts @ special.log_expit(np.where(same, logits, -logits))
        return misfit + np.sum((logs[:-1] / _PRIOR_DEVIATION) ** 2) / 2

    logs = optimize.minimize(
        loss, np.zeros(len(prior) + 1), bounds=[(-20, 20)] * (len(prior) + 1)
    ).x
    # Squared, since even a minor share of noise misleads the neighbour graph.
    shares = (start * np.exp(logs[:-1])) ** 2
    shares *= shares >= _LEAST_SHARE * shares.sum()
    return shares / shares.sum()
