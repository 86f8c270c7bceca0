"""Judges features by answers that they were not trained on, and notices when they collapse."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ccjax.constraints import Constraints
from ccjax.geometry.distances import normalise
from ccjax.learn.examples import Examples, known_relations
from ccjax.learn.losses import DIFFERENT, SAME, UNKNOWN

_MOST_ITEMS = 256  # Of the held-out and of the answered, each.
_TOUCHING = 0.02  # A squared distance, where the mean is 2.
_MOST_NEW_TOUCHING = 0.1


class Marks(NamedTuple):
    """How some features do on a `Probe`. The first two are NaN when nothing is held out.

    Attributes:
      prediction: For each held-out item, rank the answered items by distance: the mean of one
        over the rank of the first of its own kind. It is 1 if the nearest is always right.
      triplet_loss: The mean over every known triplet whose anchor is held out.
      touching: The share of pairs from different clusters that all but coincide.
    """

    prediction: float
    triplet_loss: float
    touching: float


class Probe:
    """A bounded sample of the answered items, on which old and new features are compared.

    Attributes:
      items: The rows whose features `mark` takes.
      n_tests: How many are held out and have known items both of their own kind and of another.
    """

    def __init__(
        self, examples: Examples, constraints: Constraints, rng: np.random.Generator
    ) -> None:
        held_out = rng.permutation(examples.held_out)[:_MOST_ITEMS]
        self.items = np.concatenate([held_out, rng.permutation(examples.answered)[:_MOST_ITEMS]])
        relations = known_relations(constraints, held_out, self.items)
        np.fill_diagonal(relations, UNKNOWN)
        testable = (relations == SAME).any(axis=1) & (relations == DIFFERENT).any(axis=1)
        self._tests, self._relations = np.flatnonzero(testable), relations[testable]
        self._apart = examples.labels[self.items, None] != examples.labels[self.items]
        self.n_tests = len(self._tests)

    def mark(self, features: np.ndarray, margin: float) -> Marks:
        """Marks the (len(items), d) features of `items`. All is NaN unless they are finite."""
        if not np.isfinite(features).all():
            return Marks(np.nan, np.nan, np.nan)
        points = normalise(features)[0]
        distances = cdist(points, points, "sqeuclidean")
        touching = np.sum((distances < _TOUCHING) & self._apart) / max(self._apart.sum(), 1)
        if not self.n_tests:
            return Marks(np.nan, np.nan, float(touching))
        predictions, losses = [], []
        for row, relations in zip(distances[self._tests], self._relations, strict=True):
            same, different = row[relations == SAME], row[relations == DIFFERENT]
            predictions.append(1 / (1 + np.sum(different <= same.min())))
            losses.append(np.maximum(same[:, None] - different + margin, 0).mean())
        return Marks(float(np.mean(predictions)), float(np.mean(losses)), float(touching))


def verdict(before: Marks, after: Marks) -> str:
    """Whether new features are "kept", or else why not: "diverged", "collapsed" or "worse"."""
    if np.isnan(after.touching):
        return "diverged"
    if after.touching > before.touching + _MOST_NEW_TOUCHING:
        return "collapsed"
    return "worse" if after.prediction < before.prediction else "kept"
