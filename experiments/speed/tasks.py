"""The inputs that the sections share."""

from pathlib import Path
from typing import NamedTuple

import numpy as np


class Task(NamedTuple):
    """Features, their true classes, and random pairs sorted by the true answer."""

    X: np.ndarray
    classes: np.ndarray
    must_link: np.ndarray = np.empty((0, 2), int)
    cannot_link: np.ndarray = np.empty((0, 2), int)

    @property
    def k(self) -> int:
        return int(self.classes.max()) + 1

    def oracle(self, i: int, j: int) -> bool:
        return self.classes[i] == self.classes[j]


def with_pairs(X: np.ndarray, classes: np.ndarray, n_pairs: int) -> Task:
    rng = np.random.default_rng(1)
    first = rng.integers(len(X), size=n_pairs)
    pairs = np.stack([first, (first + rng.integers(1, len(X), n_pairs)) % len(X)], axis=1)
    same = np.equal(*classes[pairs.T])
    return Task(X, classes, pairs[same], pairs[~same])


def blobs(n_items: int, k: int, n_pairs: int, spread: float) -> Task:
    """Unit Gaussians in 128 dimensions, whose centres have deviation `spread` in each."""
    rng = np.random.default_rng(0)
    classes = rng.integers(k, size=n_items)
    X = rng.standard_normal((n_items, 128), np.float32)
    for label, centre in enumerate(rng.normal(0, spread, (k, 128))):
        X[classes == label] += centre
    return with_pairs(X, classes, n_pairs)


def table(source: Path, n_items: int | None, n_pairs: int) -> Task:
    """A random sample of a labelled table's rows."""
    from ccjax import data

    collection = data.load(source)
    rows = np.random.default_rng(0).permutation(len(collection))[:n_items]
    classes = np.unique(collection.classes[rows], return_inverse=True)[1]
    return with_pairs(collection.features[rows].astype(np.float32), classes, n_pairs)


def shuffled(path: Path) -> Task:
    with np.load(path) as arrays:
        rows = np.random.default_rng(0).permutation(len(arrays["y"]))
        X, classes = arrays["X"][rows], np.unique(arrays["y"][rows], return_inverse=True)[1]
    return Task(X.astype(np.float32), classes)
