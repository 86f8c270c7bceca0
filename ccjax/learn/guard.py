"""Judges features by items that they were not trained on, and notices when they collapse."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ccjax.geometry.distances import normalise
from ccjax.learn.examples import Examples
from ccjax.learn.losses import DIFFERENT, SAME, UNKNOWN

_MOST_ITEMS = 200  # Of each of the four sorts in `Examples`.
_N_VOTERS = 5
_MOST_FORGOTTEN = 0.02
_EQUAL_LOSS = 1e-3  # Triplet losses this close are a tie.
_TOUCHING = 0.02  # A squared distance, where the mean is 2.
_MOST_NEW_TOUCHING = 0.1
_MOST_RESCALING = 1000  # The losses ignore scale, so only runaway weights change it this much.


class Marks(NamedTuple):
    """How some features do on a `Probe`. A mark is NaN if there are no items to take it on.

    Attributes:
      prediction: For held-out answered items, the share of their nearest answered training
        items that are of their kind.
      retention: The same for held-out believed items. Questions go where the old features are at
        their worst, so nearly any change gains on `prediction`; damage elsewhere shows here.
      triplet_loss: The mean over the triplets whose anchor is a held-out answered item.
      touching: The share of pairs from different clusters that all but coincide.
      spread: The root mean square distance from the mean.
    """

    prediction: float
    retention: float
    triplet_loss: float
    touching: float
    spread: float


class Probe:
    """A bounded sample of the items, on which old and new features are compared.

    Attributes:
      items: The rows whose features `mark` takes: the held-out ones, then those trained on.
      n_tests: How many held-out answered items have training items of their kind and of another.
    """

    def __init__(self, examples: Examples, rng: np.random.Generator) -> None:
        def sample(*sorts: np.ndarray) -> np.ndarray:
            return np.concatenate([rng.permutation(items)[:_MOST_ITEMS] for items in sorts])

        voters = sample(examples.answered, examples.believed)
        tests = sample(examples.held_out_answered, examples.held_out_believed)
        relations = examples.relations(tests, voters)
        # Wrong beliefs would vouch for the features that were trained on them.
        is_answered = np.isin(tests, examples.held_out_answered)
        relations[np.ix_(is_answered, np.isin(voters, examples.believed))] = UNKNOWN
        testable = (relations == SAME).any(axis=1) & (relations == DIFFERENT).any(axis=1)
        self._relations = relations[testable]
        self.items = np.concatenate([tests[testable], voters])
        self.n_tests = int(np.isin(tests[testable], examples.held_out_answered).sum())
        self._apart = examples.labels[self.items, None] != examples.labels[self.items]

    def mark(self, features: np.ndarray, margin: float) -> Marks:
        """Marks the (len(items), d) features of `items`. All is NaN unless they are finite."""
        if not np.isfinite(features).all():
            return Marks(*[np.nan] * len(Marks._fields))
        points, _, spread = normalise(features)
        distances = cdist(points, points, "sqeuclidean")
        touching = np.sum((distances < _TOUCHING) & self._apart) / max(self._apart.sum(), 1)
        votes, losses = [], []
        for test, relations in enumerate(self._relations):
            row = distances[test, len(self._relations) :]
            same, different = row[relations == SAME], row[relations == DIFFERENT]
            nearest = np.argsort(np.where(relations == UNKNOWN, np.inf, row))
            votes.append(np.mean(relations[nearest[: min(_N_VOTERS, len(same))]] == SAME))
            losses.append(np.maximum(same[:, None] - different + margin, 0).mean())
        split = self.n_tests
        means = (_mean(values) for values in (votes[:split], votes[split:], losses[:split]))
        return Marks._make([*means, float(touching), spread])


def _mean(values: list[np.floating]) -> float:
    return float(np.mean(values)) if values else np.nan


def verdict(before: Marks, after: Marks) -> str:
    """Whether new features are "kept", or else why not: "diverged", "collapsed" or "worse"."""
    if not after.spread < _MOST_RESCALING * before.spread:
        return "diverged"
    shrunk = after.spread < before.spread / _MOST_RESCALING
    if shrunk or after.touching > before.touching + _MOST_NEW_TOUCHING:
        return "collapsed"
    forgot = after.retention < before.retention - _MOST_FORGOTTEN
    # A few held-out items often tie, and then their margins decide.
    bar = before.prediction, -before.triplet_loss - _EQUAL_LOSS
    return "worse" if forgot or (after.prediction, -after.triplet_loss) < bar else "kept"
