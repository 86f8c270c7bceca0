"""What the default method's experiments share: labelled arrays, and the loop run on one."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder
from scipy.optimize import linear_sum_assignment
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

import ccjax

Labelled = tuple[np.ndarray, np.ndarray]


def base_config(quick: bool, n_seeds: int) -> ConfigDict:
    config = ConfigDict({"quick": quick, "n_seeds": 1 if quick else n_seeds})
    config.source = placeholder(str)  # A folder of .npz files, each with arrays X and y (junk: -1).
    config.first_seed = 0
    config.known_count = True
    config.error_rate = 0.0
    return config


def load_sets(config: ConfigDict) -> dict[str, Labelled]:
    """Features and true classes by name. A quick run without a source gets overlapping blobs."""
    if config.source is None and config.quick:
        return {"blobs": make_blobs(200, 6, centers=3, cluster_std=6, random_state=0)}
    if not (paths := sorted(Path(config.source or "").glob("*.npz"))):
        raise ccjax.InputError("Give a folder of labelled .npz files, with --config.source=PATH.")
    return {
        path.stem: (np.load(path)["X"].astype(np.float32), np.load(path)["y"]) for path in paths
    }


def is_right(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(n,) under the best matching of clusters to classes. Junk is right outside all of those."""
    matched = _matching(classes, labels)
    believed = np.array([matched.get(label, -1) for label in labels.tolist()])
    return believed == classes


def scores(classes: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The ARI, the accuracy, and the quality: the mean of that and of the classes' mean F1."""
    right, kinds = is_right(classes, labels), np.unique(classes[classes >= 0])
    f1 = sum(
        2 * right[classes == kind].sum() / ((classes == kind).sum() + (labels == label).sum())
        for label, kind in _matching(classes, labels).items()
    )
    return {
        "ari": adjusted_rand_score(classes, labels),
        "accuracy": right.mean(),
        "quality": (right.mean() + f1 / len(kinds)) / 2,
        "count": len(set(labels[classes >= 0]) - {-1}) / len(kinds),
    }


def _matching(classes: np.ndarray, labels: np.ndarray) -> dict[int, int]:
    kinds, clusters = np.unique(classes), np.unique(labels)
    counts = contingency_matrix(classes, labels) * np.outer(kinds >= 0, clusters >= 0)
    pairs = zip(*linear_sum_assignment(counts, maximize=True), strict=True)
    return {int(clusters[b]): int(kinds[a]) for a, b in pairs if counts[a, b]}


def shuffled(labelled: Labelled, seed: int) -> Labelled:
    """The rows in another order, since many files are sorted by class."""
    order = np.random.default_rng(seed).permutation(len(labelled[1]))
    return labelled[0][order], labelled[1][order].astype(int)


def oracle(classes: np.ndarray, error_rate: float, seed: int) -> Callable[[int, int], bool]:
    """Junk differs from everything. Asking about the same pair again would repeat a mistake."""

    def answer(i: int, j: int) -> bool:
        slips = np.random.default_rng([seed, *sorted((i, j))]).random() < error_rate
        return bool(classes[i] == classes[j] >= 0) != slips

    return answer


def pauses(
    labelled: Labelled, config: ConfigDict, seed: int, counts: Sequence[int], **options: Any
) -> Iterator[tuple[ccjax.ActiveClusterer, np.ndarray]]:
    """Yields the loop and the true classes after each of `counts` questions, on shuffled rows."""
    seed += config.first_seed
    features, classes = shuffled(labelled, seed)
    count = len(set(classes.tolist()) - {-1}) if config.known_count else None
    loop = ccjax.ActiveClusterer(features, count, seed, **options)
    for total in counts:
        yield loop.run(oracle(classes, config.error_rate, seed), total - len(loop.answers)), classes
